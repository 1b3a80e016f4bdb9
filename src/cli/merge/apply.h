/*
 * apply.h: sees to it that each staged row is merged, skipped or rejected, and counts it.
 *
 * A caller tries haul_apply_all().  If the server refuses that, the caller goes on to
 * haul_apply_around_bad_rows(), or takes that function's two steps with work of its own between.
 *
 * `which` is an SQL condition on the staged row s, and the rows for which it holds are the
 * "selected" ones.  Any function that rejects a row throws if the merge's `reject` callback does.
 */
#ifndef HAUL_APPLY_H
#define HAUL_APPLY_H

#include "cli/merge/old_rows.h"

/* The state of one haul_merge_apply().  merge.c sets the fields above `counts`. */
typedef struct haul_applier
{
    haul_merge_plan *plan;
    haul_stage_table *stage;
    uint64_t rows;           /* in the stage, without the duplicates */
    uint64_t duplicates;     /* staged rows that lost to another of the same key */
    haul_old_rows *old_rows; /* under --replace; otherwise NULL */

    /* No row is to be rejected: the search ends at the first that would be, and sets has_failed. */
    bool is_tentative;

    haul_merge_counts counts;
    bool has_failed;
    uint64_t successes;    /* how many attempts have been kept */
    haul_buffer postponed; /* int64_t: the positions of rows that may need others to go first */
} haul_applier;

/* Rejects the selected rows, duplicates included, in input order.  Returns how many. */
uint64_t haul_apply_reject(haul_applier *self, const char *which, const haul_row_error *error);

/*
 * Merges all the staged rows but the duplicates in one statement, and adds them to the counts.
 * Returns false, with the table unchanged, if the server refuses some row, or if a trigger drops a
 * row while there are duplicates.
 */
bool haul_apply_all(haul_applier *self);

/* Merges the rows in input order, and then those that were postponed.  Rejects the others. */
void haul_apply_around_bad_rows(haul_applier *self);

/*
 * Goes once through the rows in input order, and merges those that the server takes.  A row that
 * fails is postponed if merging another row first could help, and is otherwise rejected.
 */
void haul_apply_in_input_order(haul_applier *self);

/*
 * Merges the postponed rows in the order that they need.  Those that still fail are rejected if
 * this is the last chance, and may otherwise be postponed again.
 */
void haul_apply_postponed(haul_applier *self, bool is_last_chance);

/*
 * Tries in one statement the postponed rows that match a row of the table, since only such rows can
 * exchange unique values.  If the statement fails, the rows stay postponed.
 */
void haul_apply_postponed_updates(haul_applier *self);

/* The condition that the staged row s is postponed; from malloc. */
char *haul_apply_postponed_sql(const haul_applier *self);

#endif
