/*
 * swap.h: for --replace, lets rows exchange unique values.
 */
#ifndef HAUL_SWAP_H
#define HAUL_SWAP_H

#include "cli/merge/attempt.h"
#include "cli/merge/old_rows.h"

/*
 * Repeats the failed attempt in *attempt, after replacing the colliding values in the table with
 * placeholders.  *attempt receives the last outcome, whose error the caller clears.  If no
 * repetition merges all the rows, this returns false, and the table is as it was.
 */
bool haul_swap_values(haul_merge_plan *plan, const haul_old_rows *old_rows, const char *which,
                      uint64_t rows, haul_attempt *attempt);

#endif
