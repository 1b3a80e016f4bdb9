/*
 * book.h: what a workbook says of itself: its sheets, its date system and its cells' formats.
 */
#ifndef HAUL_WORKBOOK_BOOK_H
#define HAUL_WORKBOOK_BOOK_H

#include "cli/common/arena.h"
#include "cli/input/workbook/number_format.h"
#include "cli/input/workbook/part.h"

/* A sheet of cells.  Sheets of charts and of macros are not listed. */
typedef struct haul_sheet_entry
{
    const char *name;
    const char *part;
    bool is_hidden;
} haul_sheet_entry;

/* All of this is in the arena that haul_book_read() was given. */
typedef struct haul_book
{
    const haul_sheet_entry *sheets;
    size_t sheet_count;
    const haul_number_format *formats; /* by the number of a cell's style */
    size_t format_count;
    const char *strings_part; /* or NULL */
    haul_date_system date_system;
    bool awaits_calculation; /* its writer has asked that formulas be calculated on opening */
} haul_book;

/* Reads a workbook's description.  This throws only when memory runs out. */
bool haul_book_read(haul_book *book, const haul_package *package, haul_arena *arena,
                    haul_error *error);

#endif
