/*
 * sheet_cells.h: undoes the escapes of a sheet's CSV in a parsed batch.  Any thread.
 */
#ifndef HAUL_WORKBOOK_SHEET_CELLS_H
#define HAUL_WORKBOOK_SHEET_CELLS_H

#include "cli/input/file_profile.h"

/*
 * Restores a field's cells in the first `rows` rows.  Returns the row of the first formula without
 * a result, which the report then describes; or else `rows`.
 */
size_t haul_unescape_sheet_cells(const haul_file_profile *profile, size_t field,
                                 const haul_chunk *chunk, haul_batch *batch, size_t rows,
                                 haul_rows_report *report);

#endif
