/*
 * unmatched.h: warns of columns that no field fills, and of fields that fill no column.
 *
 * Detection calls these for a header.  For rows that name their own values, key_map.c calls them
 * once all rows are read.
 */
#ifndef HAUL_INPUT_UNMATCHED_H
#define HAUL_INPUT_UNMATCHED_H

#include "cli/input/file_profile.h"

/*
 * Warns of the columns that `filled` does not flag, after flagging those that --columns accounts
 * for.  A column that a sequence fills is seldom meant to be in a file, and gets no warning.
 */
void haul_warn_unfilled(const haul_file_profile *profile, const haul_column_list *target,
                        bool *filled);

/* Warns of fields that are left out for want of a column, if there are any. */
void haul_warn_dropped(const haul_file_profile *profile, const char *const *names, size_t count);

#endif
