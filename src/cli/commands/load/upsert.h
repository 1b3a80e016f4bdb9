/*
 * upsert.h: tries to carry out --on-conflict by COPY, with no stage.
 */
#ifndef HAUL_LOAD_UPSERT_H
#define HAUL_LOAD_UPSERT_H

#include "cli/commands/load/pass.h"

/*
 * Loads all the inputs by COPY ... ON_CONFLICT, or by a plain COPY if their rows are all new, where
 * that gives what the merge would.  Sets the plan's counts and *merged, and notes the files in the
 * load history.
 *
 * Returns false, with the table and the counts as they were, if the merge must do the work.  That
 * is also the answer to any bad row.  Throws only for a failure that would end the merge too.
 */
bool haul_upsert_try(const haul_planned_load *load, haul_merge_counts *merged);

#endif
