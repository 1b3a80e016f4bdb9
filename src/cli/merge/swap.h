/*
 * swap.h: for --replace, lets rows exchange unique values.
 */
#ifndef HAUL_SWAP_H
#define HAUL_SWAP_H

#include "cli/merge/attempt.h"
#include "cli/merge/old_rows.h"

/*
 * Repeats a failed attempt after moving the rows' old values out of the way, and leaves the last
 * outcome in *attempt.  If no repetition succeeds, this returns false, and the table is as it was.
 */
bool haul_swap_values(haul_merge_plan *plan, const haul_old_rows *old_rows, const char *which,
                      uint64_t rows, haul_attempt *attempt);

#endif
