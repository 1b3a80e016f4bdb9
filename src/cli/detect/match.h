/*
 * match.h: decides which column each field of a file fills.
 *
 * Each function sets the profile's column_of, or throws.
 */
#ifndef HAUL_DETECT_MATCH_H
#define HAUL_DETECT_MATCH_H

#include "cli/detect/detector.h"

/* For a file whose fields are known: by header_names and --columns, or else by position. */
void haul_match_header(haul_detector *detector, const haul_column_list *target);

/*
 * For a format that lists the file's names, such as Parquet.  The fields are those that a column
 * takes.  This begins the last pass, since a pipe's names cannot be read twice.
 */
void haul_match_listed(haul_detector *detector, const haul_column_list *target);

/* For a format that has no names, such as binary: the fields are the target's columns. */
void haul_match_columns(haul_detector *detector, const haul_column_list *target);

/* For fields that are to fill the columns of these names. */
void haul_match_names(haul_detector *detector, const haul_column_list *target,
                      const char *const *names);

/* Notes that a field is left out because its name is a generated column's. */
void haul_note_generated(haul_file_profile *profile, const char *name);

#endif
