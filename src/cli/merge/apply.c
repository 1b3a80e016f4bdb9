/*
 * apply.c: finds the rows that the server refuses, by trying ever fewer at once.
 *
 * The search makes two passes over the staged rows.  Each pass moves a window over its rows, and
 * tries to merge the rows in the window with one statement.  The window doubles after a success and
 * halves after a failure, so a pass costs a bounded number of attempts for each row.
 *
 * 1. haul_apply_in_input_order() rejects a row that fails by itself, unless the row might succeed
 *    after another staged row: one that it refers to by a foreign key, or one whose update removes
 *    from the table a unique value that it needs.  Such a row is postponed.
 * 2. haul_apply_postponed() tries the postponed rows together, and then in the order of
 *    dependency_order.c, where rows that need each other stay in one statement.
 */
#include "cli/merge/apply.h"

#include "cli/merge/dependency_order.h"
#include "cli/merge/swap.h"

#include <inttypes.h>
#include <stdlib.h>

/* How many rows the first pass starts with. */
#define FIRST_WINDOW 4096

/* ---- Rejecting ---- */

/*
 * Deletes a row from the stage, and passes it to the `reject` callback.  `position` is as the stage
 * has it, and so is negative for a duplicate; the callback gets the true position.
 */
static void
reject(haul_applier *self, int64_t position, const haul_row_error *error)
{
    const haul_merge_options *options = &self->plan->options;
    PGconn *connection = self->plan->connection;
    char *sql = haul_string("DELETE FROM pg_temp.pg_haul_stage WHERE pg_haul_position = %" PRId64
                            " RETURNING %s",
                            position, options->saves_rejects ? "pg_haul_original" : "NULL");

    /* A binary result has the bytea's own bytes. */
    PGresult *original =
        haul_check_result(connection, PQexecParams(connection, sql, 0, NULL, NULL, NULL, NULL, 1));

    options->reject(options->owner, position < 0 ? ~position : position, error,
                    PQgetvalue(original, 0, 0), (size_t) PQgetlength(original, 0, 0));
    PQclear(original);
    free(sql);
}

uint64_t
haul_apply_reject(haul_applier *self, const char *which, const haul_row_error *error)
{
    PGresult *positions =
        haul_queryf(self->plan->connection,
                    "SELECT pg_haul_position FROM pg_temp.pg_haul_stage s WHERE %s"
                    " ORDER BY greatest(pg_haul_position, ~pg_haul_position)",
                    which);
    int count = PQntuples(positions);

    haul_remember_result(positions);
    haul_stage_table_index(self->stage);
    for (int i = 0; i < count; i++)
        reject(self, haul_number_at(positions, i, 0), error);
    haul_resource_release(positions);
    return (uint64_t) count;
}

/* ---- Single attempts ---- */

/* Adds the rows of a successful attempt to the counts. */
static void
count_rows(haul_applier *self, const haul_attempt *attempt)
{
    haul_merge_counts *counts = &self->counts;

    self->successes++;
    counts->inserted += attempt->inserted;
    counts->updated += attempt->updated;
    counts->dropped += attempt->dropped;
    if (self->plan->updates)
        counts->unchanged += attempt->untouched;
    else
        counts->passed_over += attempt->untouched;
}

/*
 * Merges and counts the selected rows, `rows` in number, or returns false with the table unchanged.
 * A NULL `which` selects all but the duplicates.  With may_swap, and only under --replace, the rows
 * may exchange unique values.  A row that a trigger drops must make way for its duplicate, so while
 * there are duplicates, a dropped row also undoes the try.
 */
static bool
try_together(haul_applier *self, const char *which, uint64_t rows, bool may_swap)
{
    PGconn *connection = self->plan->connection;
    bool may_undo = self->duplicates > 0 && self->plan->destination->changes_inserts;
    haul_attempt attempt;
    bool merged;

    if (may_undo)
        haul_savepoint_begin(connection);
    attempt = which != NULL ? haul_attempt_merge(self->plan, which, rows)
                            : haul_attempt_merge_all(self->plan, self->stage, rows);
    if (attempt.error != NULL && may_swap && self->old_rows != NULL)
        merged = haul_swap_values(self->plan, self->old_rows, which, rows, &attempt);
    else
        merged = attempt.error == NULL && !(may_undo && attempt.dropped > 0);
    if (may_undo)
        haul_savepoint_end(connection, merged);
    if (merged)
        count_rows(self, &attempt);
    PQclear(attempt.error);
    return merged;
}

/*
 * Makes an ordinary staged row again of the duplicate that lost to the row at `position`.  Returns
 * the duplicate's position, or -1 if there is none.
 */
static int64_t
restore_duplicate(haul_applier *self, int64_t position)
{
    if (self->duplicates == 0)
        return -1;
    position = haul_take_number(haul_queryf(
        self->plan->connection,
        "WITH restored AS (UPDATE pg_temp.pg_haul_stage SET pg_haul_position = ~pg_haul_position"
        " WHERE pg_haul_position = ~(SELECT loser FROM pg_temp.pg_haul_duplicate"
        "   WHERE winner = %" PRId64 ") RETURNING pg_haul_position)"
        " SELECT coalesce((TABLE restored), -1)",
        position));
    self->duplicates -= position >= 0;
    return position;
}

/*
 * Whether merging another row first could avoid the error.  Under --on-conflict, a collision in a
 * unique index is final unless the table has a deferrable constraint, because the server too would
 * take the rows in input order.
 */
static bool
may_succeed_later(const haul_merge_plan *plan, const PGresult *error)
{
    if (haul_state_is(error, HAUL_FOREIGN_KEY_VIOLATION))
        return plan->destination->refers_to_itself;
    return haul_state_is(error, HAUL_COLLISION) && plan->updates &&
           (plan->replaces || plan->destination->has_deferrable);
}

/*
 * Merges, postpones or rejects one row.  The last good row of a key wins, so if this row is
 * rejected or dropped, its duplicate is tried next.
 */
static void
try_alone(haul_applier *self, int64_t position, bool may_postpone)
{
    while (position >= 0 && !self->has_failed)
    {
        char *which = haul_string("s.pg_haul_position = %" PRId64, position);
        haul_attempt attempt = haul_attempt_merge(self->plan, which, 1);
        bool postpones =
            attempt.error != NULL && may_postpone && may_succeed_later(self->plan, attempt.error);

        if (postpones)
            haul_put(&self->postponed, (const char *) &position, sizeof(position));
        else if (attempt.error != NULL && self->is_tentative)
            self->has_failed = true;
        else if (attempt.error != NULL)
        {
            haul_row_error error = haul_explain_row_error(self->plan->connection, attempt.error);

            reject(self, position, &error);
            haul_row_error_free(&error);
        }
        else
            count_rows(self, &attempt);
        position = postpones || (attempt.error == NULL && attempt.dropped == 0)
                       ? -1
                       : restore_duplicate(self, position);
        PQclear(attempt.error);
        free(which);
    }
}

/* ---- In the input's order ---- */

bool
haul_apply_all(haul_applier *self)
{
    return self->rows == 0 ||
           try_together(self, /* which = */ NULL, self->rows, /* may_swap = */ false);
}

void
haul_apply_in_input_order(haul_applier *self)
{
    uint64_t window = FIRST_WINDOW;

    haul_stage_table_index(self->stage);
    for (int64_t from = 0; !self->has_failed;)
    {
        PGresult *range = haul_queryf(self->plan->connection,
                                      "SELECT count(*), min(p), max(p) FROM (SELECT "
                                      "pg_haul_position FROM pg_temp.pg_haul_stage"
                                      " WHERE pg_haul_position >= %" PRId64
                                      " ORDER BY 1 LIMIT %" PRIu64 ") AS next (p)",
                                      from, window);
        uint64_t rows = (uint64_t) haul_number_at(range, 0, 0);
        int64_t first = haul_number_at(range, 0, 1);
        int64_t last = haul_number_at(range, 0, 2);
        uint64_t before = self->successes;
        char *sql;

        PQclear(range);
        if (rows == 0)
            return;
        sql = haul_string("s.pg_haul_position BETWEEN %" PRId64 " AND %" PRId64, first, last);
        if (rows == 1)
            try_alone(self, first, /* may_postpone = */ true);
        if (rows == 1 || try_together(self, sql, rows, /* may_swap = */ false))
            from = last + 1;
        window = self->successes > before ? 2 * rows : haul_max(rows / 2, 1);
        free(sql);
    }
}

/* ---- In the order that the rows need ---- */

/* The condition that s is at one of `count` positions, `stride` bytes apart; from malloc. */
static char *
positions_sql(const void *positions, size_t count, size_t stride)
{
    haul_buffer sql = {0};

    haul_putf(&sql, "s.pg_haul_position = ANY ('{");
    for (size_t i = 0; i < count; i++)
        haul_putf(&sql, "%s%" PRId64, i > 0 ? "," : "",
                  *(const int64_t *) ((const char *) positions + i * stride));
    haul_putf(&sql, "}'::bigint[])");
    return sql.data;
}

char *
haul_apply_postponed_sql(const haul_applier *self)
{
    return positions_sql(self->postponed.data, self->postponed.length / sizeof(int64_t),
                         sizeof(int64_t));
}

/*
 * Moves the window over rows in dependency order, and keeps each group (a cycle of rows that need
 * each other) in one window.  If a group fails by itself, its rows are tried one by one.
 */
static void
apply_in_order(haul_applier *self, const haul_ordered_row *order, size_t count, bool may_postpone)
{
    size_t window = 1;

    for (size_t from = 0, to; from < count;)
    {
        uint64_t before = self->successes;
        bool is_one_group;
        bool merged = false;

        /* The window ends before a group that it would cut, unless that group is its first. */
        to = haul_min(from + window, count);
        while (to < count && order[to].group == order[to - 1].group &&
               order[to].group != order[from].group)
            to--;
        while (to < count && order[to].group == order[from].group)
            to++;
        is_one_group = order[to - 1].group == order[from].group;

        if (to - from > 1)
        {
            char *which = positions_sql(&order[from].position, to - from, sizeof(*order));

            merged = try_together(self, which, to - from, is_one_group);
            free(which);
        }
        for (size_t i = from; !merged && is_one_group && i < to; i++)
            try_alone(self, order[i].position, may_postpone);
        window = self->successes > before ? 2 * (to - from) : haul_max((to - from) / 2, 1);
        if (merged || is_one_group)
            from = to;
    }
}

void
haul_apply_postponed(haul_applier *self, bool is_last_chance)
{
    size_t count = self->postponed.length / sizeof(int64_t);
    char *which = haul_apply_postponed_sql(self);

    self->postponed.length = 0;
    if (count > 0 && !try_together(self, which, count, /* may_swap = */ true))
    {
        haul_ordered_row *order = haul_resource_keep(haul_order_by_dependency(self->plan, which));

        apply_in_order(self, order, count, !is_last_chance);
        haul_resource_release(order);
    }
    free(which);
}

void
haul_apply_around_bad_rows(haul_applier *self)
{
    haul_apply_in_input_order(self);
    if (!self->has_failed)
        haul_apply_postponed(self, /* is_last_chance = */ true);
}

void
haul_apply_postponed_updates(haul_applier *self)
{
    char *postponed = haul_apply_postponed_sql(self);
    PGresult *rows = haul_queryf(self->plan->connection,
                                 "SELECT pg_haul_position, EXISTS (SELECT FROM %s t WHERE %s)"
                                 " FROM pg_temp.pg_haul_stage s WHERE %s",
                                 self->plan->destination->own_rows, self->plan->match, postponed);
    haul_buffer updates = {0};
    size_t count;
    char *which;

    self->postponed.length = 0;
    for (int row = 0; row < PQntuples(rows); row++)
    {
        int64_t position = haul_number_at(rows, row, 0);

        haul_put(haul_truth_at(rows, row, 1) ? &updates : &self->postponed,
                 (const char *) &position, sizeof(position));
    }
    count = updates.length / sizeof(int64_t);
    which = positions_sql(updates.data, count, sizeof(int64_t));
    if (count > 0 && !try_together(self, which, count, /* may_swap = */ true))
        haul_put(&self->postponed, updates.data, updates.length);
    haul_buffer_free(&updates);
    PQclear(rows);
    free(which);
    free(postponed);
}
