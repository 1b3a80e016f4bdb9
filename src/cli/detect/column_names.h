/*
 * column_names.h: the names of the columns that a file's fields ask for, by its header and by
 * --columns.
 */
#ifndef HAUL_DETECT_COLUMN_NAMES_H
#define HAUL_DETECT_COLUMN_NAMES_H

#include "cli/detect/detector.h"

/* Sets the profile's mappings from --columns, a list with commas between. */
void haul_parse_mappings(haul_file_profile *profile);

/* Valid and distinct column names, as close to those written as can be.  written may be NULL. */
const char **haul_valid_names(haul_arena *arena, const char *const *written, size_t count);

/*
 * The name of the column that each field is to fill, going by --columns, or NULL for a field that
 * is left out.  `place` is where messages say that the file has its names: "header" or "file".
 */
const char **haul_mapped_names(haul_detector *detector, const char *place);

#endif
