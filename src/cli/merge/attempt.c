/*
 * attempt.c: runs a merge's statement, and again if another session has come between.
 *
 * A join decides by one snapshot which rows to insert, to update and to leave.  Another session can
 * make that wrong in three ways:
 *
 * - It changed a row before the snapshot, and has not committed.  The merge waits for it first.
 * - It inserts a key.  The unique index refuses the row, which is then tried with a new snapshot.
 * - It changes or deletes a row.  The UPDATE misses that row.  The attempt is undone, and from then
 *   on the rows are locked before they are looked at, as INSERT ... ON CONFLICT would lock them.
 */
#include "cli/merge/attempt.h"

#include "cli/db/savepoint.h"
#include "cli/merge/stage.h"

#include <inttypes.h>
#include <stdlib.h>

/* Each try that fails has lost a race for a row that did not exist a moment before. */
#define MOST_TRIES 20

/* Locks the table's rows that match the staged rows of a condition.  Returns how many. */
static uint64_t
lock_rows(const haul_merge *merge, const char *which)
{
    char *sql = haul_string("SELECT count(*) FROM (SELECT FROM %s t JOIN " HAUL_STAGE_TABLE
                            " s ON %s WHERE %s FOR %s OF t) AS locked",
                            merge->destination->own_rows, merge->match, which,
                            merge->updates ? "NO KEY UPDATE" : "KEY SHARE");
    PGresult *result = haul_query(merge->connection, sql, 0);
    uint64_t count = (uint64_t) haul_number_at(result, 0, 0);

    PQclear(result);
    free(sql);
    return count;
}

/* Under --replace no other session writes, and a foreign server's sessions cannot be seen. */
static bool
may_race(const haul_merge *merge)
{
    return merge->key != NULL && !merge->replaces && !merge->destination->is_foreign;
}

/* A row that is being changed has an xmax, but so has any that was once locked. */
void
haul_attempt_await_writers(const haul_merge *merge)
{
    const haul_destination *destination = merge->destination;
    char *writer;

    if (!may_race(merge) || haul_merge_needs_upsert(merge) || !destination->may_select ||
        !destination->may_update)
        return;
    writer = haul_query_value(merge->connection,
                              "SELECT 1 FROM pg_catalog.pg_locks"
                              " WHERE relation IN (" HAUL_TREE_SQL ") AND mode = 'RowExclusiveLock'"
                              "   AND pid IS DISTINCT FROM pg_catalog.pg_backend_pid() LIMIT 1",
                              1, destination->relation.oid);
    if (writer != NULL)
        lock_rows(merge, "NOT t.xmax = '0'");
    free(writer);
}

static uint64_t
count_of(const PGresult *result, int field)
{
    return (uint64_t) haul_number_at(result, 0, field);
}

/* Runs a statement, which it frees, under a savepoint that the caller must end. */
static PGresult *
run(const haul_merge *merge, char *sql)
{
    PGresult *result;

    haul_savepoint_begin(merge->connection);
    result = haul_savepoint_run(merge->connection, sql);
    if (haul_is_success(result) && merge->trial != NULL)
    {
        PGresult *verdict = haul_savepoint_run(merge->connection, merge->trial);
        bool passed = haul_is_success(verdict);

        PQclear(passed ? verdict : result);
        result = passed ? result : verdict;
    }
    free(sql);
    return result;
}

/* Whether the rows that an UPDATE missed may have been changed by others, and not by a trigger. */
static bool
lost_a_race(const haul_merge *merge, const PGresult *result, uint64_t locked)
{
    uint64_t missed = count_of(result, HAUL_MERGED_MISSED);
    uint64_t matched =
        missed + count_of(result, HAUL_MERGED_UPDATED) + count_of(result, HAUL_MERGED_LEFT_ALONE);

    if (missed > 0 && merge->destination->has_row_security)
        haul_die(HAUL_EXIT_REFUSED, "row security does not let this role update some rows of %s",
                 merge->destination->relation.label);
    return missed > 0 && may_race(merge) &&
           (locked != matched || !merge->destination->changes_updates);
}

static PGresult *
merge_by_join(haul_merge *merge, const char *which, uint64_t rows)
{
    for (int tries = 0; tries < MOST_TRIES; tries++)
    {
        uint64_t locked = merge->locks_first ? lock_rows(merge, which) : 0;
        PGresult *result = run(merge, haul_merge_join_sql(merge, which, rows));
        bool lost = haul_is_success(result) && lost_a_race(merge, result, locked);

        /* Several rows that fail are tried again in any case, in smaller numbers. */
        bool may_exist_now =
            rows == 1 && tries == 0 && may_race(merge) && haul_state_is(result, "23505");

        haul_savepoint_end(merge->connection, haul_is_success(result) && !lost);
        if (!lost && !may_exist_now)
            return result;
        merge->locks_first |= lost;
        PQclear(result);
    }
    haul_die(HAUL_EXIT_REFUSED,
             "other sessions keep replacing the rows of %s that are to be updated",
             merge->destination->relation.label);
}

static bool
may_borrow(const haul_merge *merge)
{
    return merge->destination->may_select && merge->destination->may_insert &&
           !haul_merge_rows_are_whole(merge);
}

/*
 * A trigger must see the defaults that the server would show it, so more is borrowed only if the
 * rows fail with those.  If it moves a row to a new key, the borrowed values are another row's.
 */
static PGresult *
merge_by_upsert(const haul_merge *merge, const char *which)
{
    const haul_destination *destination = merge->destination;
    haul_borrowing borrowing = destination->changes_inserts ? HAUL_BORROW_NEEDED : HAUL_BORROW_ALL;

    if (!may_borrow(merge))
        borrowing = HAUL_BORROW_NOTHING;
    for (;;)
    {
        PGresult *result = run(merge, haul_merge_upsert_sql(merge, which, borrowing));
        bool succeeded = haul_is_success(result);
        bool misled = succeeded && count_of(result, HAUL_MERGED_MISLED) > 0;

        haul_savepoint_end(merge->connection, succeeded && !misled);
        if (borrowing != HAUL_BORROW_NOTHING && (misled || haul_state_is(result, "23505")))
            borrowing = HAUL_BORROW_NOTHING;
        else if (borrowing == HAUL_BORROW_NEEDED && !succeeded)
            borrowing = HAUL_BORROW_ALL;
        else
            return result;
        PQclear(result);
    }
}

/*
 * Whether the server wants a value for a column that no row has, and that the role cannot borrow.
 * No INSERT can propose such rows, but an UPDATE needs no such value.
 */
static bool
cannot_be_proposed(const haul_merge *merge, const PGresult *error)
{
    const char *name = PQresultErrorField(error, PG_DIAG_COLUMN_NAME);
    int column = name != NULL ? haul_column_named(&merge->destination->table, name, strlen(name))
                              : HAUL_NO_COLUMN;

    return haul_state_is(error, "23502") && column != HAUL_NO_COLUMN && !merge->given[column] &&
           !may_borrow(merge) && !merge->destination->has_row_security;
}

static PGresult *
merge_rows(haul_merge *merge, const char *which, uint64_t rows)
{
    if (haul_merge_needs_upsert(merge))
    {
        PGresult *result = merge_by_upsert(merge, which);

        if (!cannot_be_proposed(merge, result))
            return result;
        PQclear(result);
    }
    return merge_by_join(merge, which, rows);
}

/* Dies if this transaction has, or may have, inserted into a child by inheritance. */
static void
check_not_routed(const haul_merge *merge)
{
    const haul_relation *relation = &merge->destination->relation;
    char *child = haul_query_value(
        merge->connection,
        HAUL_HEIRS_SQL
        " SELECT oid::pg_catalog.regclass FROM heirs JOIN pg_catalog.pg_class USING (oid)"
        " WHERE oid <> $1 AND (pg_catalog.pg_stat_get_xact_tuples_inserted(oid) > 0"
        "   OR relkind = 'f' OR NOT pg_catalog.current_setting('track_counts')::bool) LIMIT 1",
        1, relation->oid);

    if (child != NULL)
        haul_die(HAUL_EXIT_REFUSED,
                 "a trigger sends rows from %s to %s, a child by inheritance, where they cannot be "
                 "matched\nhint: Load each child by its own name.",
                 relation->label, child);
}

haul_attempt
haul_attempt_merge(haul_merge *merge, const char *which, uint64_t rows)
{
    PGresult *result = merge_rows(merge, which, rows);
    haul_attempt attempt = {0};

    if (!haul_is_success(result))
        return (haul_attempt){.error = result};
    attempt.inserted = count_of(result, HAUL_MERGED_INSERTED);
    attempt.updated = count_of(result, HAUL_MERGED_UPDATED);
    rows -= haul_min(rows, attempt.inserted + attempt.updated);
    attempt.left_alone = haul_min(rows, count_of(result, HAUL_MERGED_LEFT_ALONE));
    attempt.dropped = rows - attempt.left_alone;

    if (attempt.dropped > count_of(result, HAUL_MERGED_MISSED) && merge->key != NULL &&
        merge->destination->has_children)
        check_not_routed(merge);
    PQclear(result);
    return attempt;
}

/* Tries the spares whose winners are at those places.  A bad row must not hide the others. */
static void
check_spares(const haul_merge *merge, haul_stage_table *table, int64_t first, int64_t last)
{
    PGresult *result = run(
        merge, haul_merge_spares_sql(merge, first, last,
                                     may_borrow(merge) ? HAUL_BORROW_NEEDED : HAUL_BORROW_NOTHING));
    bool failed = !haul_is_success(result);
    char *sql;

    if (failed ? haul_state_is(result, "21000") : haul_truth_at(result, 0, 0))
        haul_die(
            HAUL_EXIT_REFUSED,
            "a trigger on %s gives different keys to rows that have the same key in the input"
            "\nhint: Deliver the keys as the table stores them, or load without --on-conflict.",
            merge->destination->relation.label);
    haul_savepoint_end(merge->connection, false);
    PQclear(result);
    if (!failed || first == last)
        return;

    haul_stage_table_index(table);
    sql = haul_string("SELECT min(winner), max(winner) FROM " HAUL_SPARE_TABLE
                      " WHERE winner BETWEEN %" PRId64 " AND %" PRId64,
                      first, last);
    result = haul_query(merge->connection, sql, 0);
    first = haul_number_at(result, 0, 0);
    last = haul_number_at(result, 0, 1);
    PQclear(result);
    free(sql);
    if (first < last)
    {
        check_spares(merge, table, first, first + (last - first) / 2);
        check_spares(merge, table, first + (last - first) / 2 + 1, last);
    }
}

void
haul_attempt_check_spares(const haul_merge *merge, haul_stage_table *table)
{
    if (haul_merge_needs_upsert(merge) && merge->destination->changes_inserts)
        check_spares(merge, table, 0, INT64_MAX);
}
