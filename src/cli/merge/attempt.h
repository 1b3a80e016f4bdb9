/*
 * attempt.h: merges some of the staged rows under a savepoint: all of them, or none.
 */
#ifndef HAUL_ATTEMPT_H
#define HAUL_ATTEMPT_H

#include "cli/merge/merge_sql.h"

/*
 * The outcome of an attempt: an error, or else what became of the rows.  The caller clears the
 * error.
 */
typedef struct haul_attempt
{
    PGresult *error; /* the error about a row that undid the attempt, or NULL */
    uint64_t inserted, updated;
    uint64_t untouched; /* the key is in the table, and there was nothing to update */
    uint64_t dropped;   /* by a trigger or a foreign server */
} haul_attempt;

/* Waits for the sessions that are changing matched rows.  Call this before the first attempt. */
void haul_attempt_await_writers(const haul_merge_plan *plan);

/*
 * Merges the staged rows s for which the condition `which` holds, `rows` in number.  An error that
 * is about a row is returned, and any other is thrown.  This empties the plan's scratch arena, and
 * may set its locks_first.
 */
haul_attempt haul_attempt_merge(haul_merge_plan *plan, const char *which, uint64_t rows);

/* As haul_attempt_merge(), for all the staged rows but the duplicates.  Call this only once. */
haul_attempt haul_attempt_merge_all(haul_merge_plan *plan, const haul_stage_table *stage,
                                    uint64_t rows);

/*
 * Throws if a trigger would have given a duplicate another key than the row that it lost to, since
 * the server would then have kept both.  Call this after the last attempt.
 */
void haul_attempt_check_duplicates(const haul_merge_plan *plan, haul_stage_table *stage);

#endif
