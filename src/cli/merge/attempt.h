/*
 * attempt.h: merges some of the staged rows under a savepoint: all of them, or none.
 */
#ifndef HAUL_ATTEMPT_H
#define HAUL_ATTEMPT_H

#include "cli/merge/merge_sql.h"
#include "cli/merge/stage_table.h"

typedef struct haul_attempt
{
    PGresult *error; /* about a row, if that undid the attempt; the caller clears it */
    uint64_t inserted, updated;
    uint64_t left_alone; /* the key is in the table, and there was nothing to update */
    uint64_t dropped;    /* by a trigger or a foreign server */
} haul_attempt;

/* Before the first attempt: waits for the sessions that are changing rows that the stage matches.
 */
void haul_attempt_await_writers(const haul_merge *merge);

/* Merges the staged rows s of a condition, of which there are that many. */
haul_attempt haul_attempt_merge(haul_merge *merge, const char *which, uint64_t rows);

/*
 * After the last attempt: dies if a trigger would have given a spare another key than the row that
 * it lost to, so that the server would have kept both.
 */
void haul_attempt_check_spares(const haul_merge *merge, haul_stage_table *table);

#endif
