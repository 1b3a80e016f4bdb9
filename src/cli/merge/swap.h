/*
 * swap.h: for --replace, lets rows exchange unique values.
 */
#ifndef HAUL_SWAP_H
#define HAUL_SWAP_H

#include "cli/merge/attempt.h"
#include "cli/merge/prune.h"

/* Whether an error is a unique or an exclusion constraint's. */
bool haul_is_collision(const PGresult *error);

/*
 * Tries an attempt again that failed with that error, which it takes over.  If this one fails too,
 * the table is as it was.
 */
haul_attempt haul_swap_values(haul_merge *merge, const haul_pruner *pruner, const char *which,
                              uint64_t rows, PGresult *error);

#endif
