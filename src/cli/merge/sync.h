/*
 * sync.h: for --delete-missing, merges the staged rows and deletes the rows that the input lacks.
 */
#ifndef HAUL_MERGE_SYNC_H
#define HAUL_MERGE_SYNC_H

#include "cli/merge/apply.h"

/*
 * Throws unless the slice is one condition on the table's rows, and all the missing rows can be
 * found and deleted.  This needs no staged row, so a load can fail before it reads any.
 */
void haul_sync_check(const haul_merge_plan *plan);

/*
 * Merges the staged rows, which must be the whole input, and deletes the missing rows.  If any row
 * of the load is rejected, the missing rows are kept, with a warning.
 */
void haul_sync_rows(haul_applier *applier);

#endif
