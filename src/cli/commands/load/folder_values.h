/*
 * folder_values.h: keeps the values of KEY=VALUE folders from being lost in silence.
 */
#ifndef HAUL_LOAD_FOLDER_VALUES_H
#define HAUL_LOAD_FOLDER_VALUES_H

#include "cli/input/file_place.h"
#include "cli/input/row_reader.h"

/*
 * Whether one of a field's cells surely says something else than the folder of its column's name.
 * Values of other types than strings, integers and dates have too many spellings, so for those only
 * a NULL differs.  Any thread.
 */
bool haul_cells_contradict(const haul_column *column, const haul_cell *cells, size_t count,
                           haul_cell folder);

/* Appends "KEY=VALUE/", escaped as input/record.h requires. */
void haul_put_folder(haul_buffer *path, const haul_hive_pair *pair);

#endif
