/*
 * workbook.h: reads a sheet of an .xlsx workbook as if it were a CSV file; and an overview of
 * workbook/.
 *
 *     part.c            a member of the zip archive, as events of XML, under limits
 *     book.c            the list of sheets, the date system and the cells' formats
 *     shared_strings.c  the text that cells name by number
 *     number_format.c   a number as its format means it: a date, a time, a code with zeros
 *     sheet_events.c    cells, as lines of the CSV that sheet_text.h describes
 *     sheet.c           a source of those lines
 *     workbook.c        the choice of a sheet and of its columns
 *
 * So titles, headers, totals, types and rejects are dealt with by the code for delimited files.
 * sheet_cells.c then undoes the CSV's escapes.
 */
#ifndef HAUL_WORKBOOK_WORKBOOK_H
#define HAUL_WORKBOOK_WORKBOOK_H

#include "cli/input/input_file.h"

/* Claims a workbook, and sets the profile's `sheet`.  Throws for one that cannot be read. */
extern const haul_unpacker haul_workbook_unpacker;

/*
 * Settles a sheet's columns, once it is known on which line its header is; 0 means that there is
 * none.  Returns whether the sheet's text has changed.  The columns that only the title uses are
 * left out if `title_is_sure`.
 */
bool haul_workbook_fit_columns(haul_input_file *file, uint64_t header_line, bool title_is_sure);

/* Tells of the hidden rows and merged cells of a sheet that has been loaded. */
void haul_workbook_finish(const haul_file_profile *profile);

/*
 * The names of a workbook's visible sheets that hold values, in the arena; a notice names each that
 * is hidden.  The list is empty if the file is not named as a workbook.  Throws if it is
 * unreadable.
 */
haul_strings haul_workbook_sheets(haul_arena *arena, const char *path);

/*
 * What the load history calls the sheet that --sheet names: its name as the workbook spells it, or
 * NULL if a load without --sheet takes the same one.  Throws if the workbook is unreadable.
 */
const char *haul_workbook_sheet_key(haul_arena *arena, const char *path, const char *name);

#endif
