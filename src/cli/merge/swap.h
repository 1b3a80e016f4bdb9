/*
 * swap.h: for --replace, lets rows exchange unique values.
 */
#ifndef HAUL_SWAP_H
#define HAUL_SWAP_H

#include "cli/merge/attempt.h"
#include "cli/merge/old_rows.h"

/* Whether an error is the violation of a unique or an exclusion constraint. */
bool haul_is_collision(const PGresult *error);

/*
 * Repeats an attempt that failed with `error`, after moving the rows' old values out of the way.
 * This takes over the error.  If no repetition succeeds, the result has that same error, and the
 * table is as it was.
 */
haul_attempt haul_swap_values(haul_merge_plan *plan, const haul_old_rows *old_rows,
                              const char *which, uint64_t rows, PGresult *error);

#endif
