/*
 * attempt.c: runs a merge's statement, and repeats it after losing a race with another session.
 *
 * A join decides by one snapshot which rows to insert, to update and to leave.  Another session can
 * make that wrong in three ways:
 *
 * - The session changed a row before the snapshot, and has not committed.  The merge waits first.
 * - The session inserts a key.  The unique index refuses the staged row, which is then tried again
 *   under a new snapshot.
 * - The session changes or deletes a row, which the UPDATE then misses.  The attempt is undone, and
 *   from then on rows are locked before they are compared, as ExecOnConflictUpdate() locks them.
 */
#include "cli/merge/attempt.h"

#include <inttypes.h>

/*
 * The limit on tries of one join.  Rows are locked after the first lost race, so each further
 * failure needs a row that another session has only just inserted.
 */
#define MOST_TRIES 20

/* A hash table of more rows than this outgrows the processor's cache. */
#define MOST_HASHED_ROWS 100000

/* A number in the first row of a result. */
static uint64_t
count_of(const PGresult *result, int field)
{
    return (uint64_t) haul_number_at(result, 0, field);
}

/* Locks the table's rows that match the selected rows.  Returns how many. */
static uint64_t
lock_rows(const haul_merge_plan *plan, const char *which)
{
    return (uint64_t) haul_take_number(
        haul_queryf(plan->connection,
                    "SELECT count(*) FROM (SELECT FROM %s t JOIN pg_temp.pg_haul_stage s ON %s"
                    " WHERE %s FOR %s OF t) AS locked",
                    plan->destination->own_rows, plan->match, which,
                    plan->updates ? "NO KEY UPDATE" : "KEY SHARE"));
}

/*
 * Whether another session can be seen to change the matched rows.  Under --replace the table's lock
 * keeps writers out, and a foreign server's sessions are out of sight.
 */
static bool
may_race(const haul_merge_plan *plan)
{
    return plan->key != NULL && !plan->replaces && !plan->destination->is_foreign;
}

/*
 * Locking a row waits for its writer.  A row that is being changed has an xmax, but so has any row
 * that was once locked, so rows are locked only if pg_locks shows another writer of the table.
 */
void
haul_attempt_await_writers(const haul_merge_plan *plan)
{
    const haul_destination *destination = plan->destination;

    if (may_race(plan) && !haul_merge_needs_upsert(plan) && destination->may_select &&
        destination->may_update &&
        haul_destination_is_locked_by_others(destination, plan->connection, "{RowExclusiveLock}"))
        lock_rows(plan, "NOT t.xmax = '0'");
}

/*
 * Begins a savepoint, which the caller must end, and runs a statement and any deferred triggers in
 * it.  Empties the scratch arena.  Returns the result, or the first error about a row.
 */
static PGresult *
run_statement(const haul_merge_plan *plan, const char *sql)
{
    PGconn *connection = plan->connection;
    PGresult *result =
        haul_check_row_result(connection, haul_savepoint_exec(connection, "%s", sql));

    if (haul_is_success(result) && plan->fire_triggers != NULL)
    {
        PGresult *verdict =
            haul_check_row_result(connection, PQexec(connection, plan->fire_triggers));
        bool passed = haul_is_success(verdict);

        PQclear(passed ? verdict : result);
        result = passed ? result : verdict;
    }
    haul_arena_reset(plan->scratch);
    return result;
}

/*
 * Whether another session, rather than a trigger, may have made the UPDATE miss rows.  `locked` is
 * how many rows were locked beforehand.  Throws if the cause may be a policy.
 */
static bool
lost_a_race(const haul_merge_plan *plan, const PGresult *result, uint64_t locked)
{
    uint64_t missed = count_of(result, HAUL_MERGED_MISSED);
    uint64_t matched =
        missed + count_of(result, HAUL_MERGED_UPDATED) + count_of(result, HAUL_MERGED_UNTOUCHED);

    if (missed > 0 && plan->destination->has_row_security)
        haul_throw(HAUL_EXIT_REFUSED, "row security does not let this role update some rows of %s",
                   plan->destination->relation.label);
    return missed > 0 && may_race(plan) &&
           (locked != matched || !plan->destination->changes_updates);
}

/* Runs the join until it loses no race.  Returns the counts, or an error about a row. */
static PGresult *
merge_by_join(haul_merge_plan *plan, const char *which, uint64_t rows)
{
    for (int tries = 0; tries < MOST_TRIES; tries++)
    {
        uint64_t locked = plan->locks_first ? lock_rows(plan, which) : 0;
        PGresult *result = run_statement(plan, haul_merge_join_sql(plan, which, rows));
        bool lost = haul_is_success(result) && lost_a_race(plan, result, locked);

        /*
         * Another session may just have inserted the key, so a single row is tried once more under
         * a new snapshot.  apply.c tries a failed set of several rows again in any case.
         */
        bool may_exist_now = rows == 1 && tries == 0 && may_race(plan) &&
                             haul_state_is(result, HAUL_UNIQUE_VIOLATION);

        haul_savepoint_end(plan->connection, haul_is_success(result) && !lost);
        if (!lost && !may_exist_now)
            return result;
        plan->locks_first |= lost;
        PQclear(result);
    }
    haul_throw(HAUL_EXIT_REFUSED,
               "other sessions keep replacing the rows of %s that are to be updated",
               plan->destination->relation.label);
}

/*
 * Whether some row lacks a value, and the role has the privileges to borrow it; see haul_borrowing.
 */
static bool
may_borrow(const haul_merge_plan *plan)
{
    return plan->destination->may_select && plan->destination->may_insert &&
           !haul_merge_rows_are_whole(plan);
}

/*
 * Runs the upsert, and again with more or less borrowing if that may avoid a failure.  Returns the
 * counts, or an error about a row.
 *
 * A trigger must see the defaults that the server would show it, so more is borrowed only if the
 * rows fail with those.  If a trigger moves a row to a new key, the borrowed values are another
 * row's, and nothing may be borrowed.
 */
static PGresult *
merge_by_upsert(const haul_merge_plan *plan, const char *which)
{
    const haul_destination *destination = plan->destination;
    haul_borrowing borrowing = destination->changes_inserts ? HAUL_BORROW_NEEDED : HAUL_BORROW_ALL;

    if (!may_borrow(plan))
        borrowing = HAUL_BORROW_NOTHING;
    for (;;)
    {
        PGresult *result = run_statement(plan, haul_merge_upsert_sql(plan, which, borrowing));
        bool succeeded = haul_is_success(result);
        bool misborrowed = succeeded && count_of(result, HAUL_MERGED_MISBORROWED) > 0;

        haul_savepoint_end(plan->connection, succeeded && !misborrowed);
        if (borrowing != HAUL_BORROW_NOTHING &&
            (misborrowed || haul_state_is(result, HAUL_UNIQUE_VIOLATION)))
            borrowing = HAUL_BORROW_NOTHING;
        else if (borrowing == HAUL_BORROW_NEEDED && !succeeded)
            borrowing = HAUL_BORROW_ALL;
        else
            return result;
        PQclear(result);
    }
}

/*
 * Whether the error is a NOT NULL violation in a column that no staged row has, and whose value the
 * role cannot borrow.  INSERT ... ON CONFLICT then fails for every row, whereas the join's UPDATE
 * needs no value for that column.
 */
static bool
cannot_be_proposed(const haul_merge_plan *plan, const PGresult *error)
{
    const char *name = PQresultErrorField(error, PG_DIAG_COLUMN_NAME);
    int column = name != NULL ? haul_column_named(&plan->destination->table, name) : HAUL_NO_COLUMN;

    return haul_state_is(error, HAUL_NOT_NULL_VIOLATION) && column != HAUL_NO_COLUMN &&
           !plan->present[column] && !may_borrow(plan) && !plan->destination->has_row_security;
}

/*
 * Merges the selected rows by the statement that suits the table.  Returns the HAUL_MERGED_ counts,
 * or an error about a row.
 */
static PGresult *
merge_rows(haul_merge_plan *plan, const char *which, uint64_t rows)
{
    if (haul_merge_needs_upsert(plan))
    {
        PGresult *result = merge_by_upsert(plan, which);

        if (!cannot_be_proposed(plan, result))
            return result;
        PQclear(result);
    }
    return merge_by_join(plan, which, rows);
}

/* Throws if this transaction has, or may have, inserted into a child by inheritance. */
static void
check_not_routed(const haul_merge_plan *plan)
{
    const haul_relation *relation = &plan->destination->relation;
    char *child = haul_query_value(
        plan->connection,
        HAUL_DESCENDANTS_SQL
        " SELECT oid::pg_catalog.regclass FROM descendants JOIN pg_catalog.pg_class USING (oid)"
        " WHERE oid <> $1 AND (pg_catalog.pg_stat_get_xact_tuples_inserted(oid) > 0"
        "   OR relkind = 'f' OR NOT pg_catalog.current_setting('track_counts')::bool) LIMIT 1",
        1, relation->oid);

    if (child != NULL)
        haul_throw(
            HAUL_EXIT_REFUSED,
            "a trigger sends rows from %s to %s, a child by inheritance, where they cannot be "
            "matched\nhint: Load each child by its own name.",
            relation->label, child);
}

haul_attempt
haul_attempt_merge(haul_merge_plan *plan, const char *which, uint64_t rows)
{
    PGresult *result = merge_rows(plan, which, rows);
    haul_attempt attempt = {0};

    if (!haul_is_success(result))
        return (haul_attempt){.error = result};
    attempt.inserted = count_of(result, HAUL_MERGED_INSERTED);
    attempt.updated = count_of(result, HAUL_MERGED_UPDATED);
    rows -= haul_min(rows, attempt.inserted + attempt.updated);
    attempt.untouched = haul_min(rows, count_of(result, HAUL_MERGED_UNTOUCHED));
    attempt.dropped = rows - attempt.untouched;

    /* An insert that seems dropped may be one that a trigger has sent to a child. */
    if (attempt.dropped > count_of(result, HAUL_MERGED_MISSED) && plan->key != NULL &&
        plan->destination->has_children)
        check_not_routed(plan);
    PQclear(result);
    return attempt;
}

/*
 * Keeps the planner from joining that many staged rows to the table by hashing, or lets it again.
 * A large hash join misses the processor's cache for each row, and writes both tables out in
 * batches, yet the planner prefers it to a merge join along the keys' indexes.  The setting is left
 * alone where it would change the plans of triggers too.
 */
static void
avoid_hashing(const haul_merge_plan *plan, uint64_t rows, bool avoid)
{
    if (rows > MOST_HASHED_ROWS && plan->key != NULL && !plan->destination->has_triggers &&
        !plan->destination->is_foreign)
        haul_run(plan->connection, "SET LOCAL enable_hashjoin TO %s", avoid ? "off" : "DEFAULT");
}

/* The condition that s is in the list of haul_stage_table_list_matched(). */
#define IS_MATCHED_SQL                                                                             \
    "EXISTS (SELECT FROM pg_temp.pg_haul_matched m WHERE m.pg_haul_position = s.pg_haul_position)"

/*
 * Whether nothing could tell if the new rows had a statement of their own.  Triggers could, and so
 * could an updated row that refers to a new one.
 */
static bool
may_insert_apart(const haul_merge_plan *plan)
{
    const haul_destination *table = plan->destination;

    return plan->key != NULL && !table->has_triggers && !table->refers_to_itself &&
           !table->has_insert_rules && !table->has_row_security && !table->is_foreign;
}

/*
 * The join copies and sorts the new rows, and inserts them from a WITH query, which the extension
 * leaves to the server.  So if most rows are new, the join gets only the others, and a plain INSERT
 * follows.  If another session takes a key in between, the unique index fails the attempt.
 */
haul_attempt
haul_attempt_merge_all(haul_merge_plan *plan, const haul_stage_table *stage, uint64_t rows)
{
    haul_attempt attempt = {0};
    int64_t matched;

    avoid_hashing(plan, rows, true);
    matched = may_insert_apart(plan) ? haul_stage_table_list_matched(stage, rows) : -1;
    if (matched < 0)
        attempt = haul_attempt_merge(plan, HAUL_NO_DUPLICATE_SQL, rows);
    avoid_hashing(plan, rows, false);
    if (matched < 0)
        return attempt;

    haul_savepoint_begin(plan->connection);
    if (matched > 0)
        attempt = haul_attempt_merge(plan, IS_MATCHED_SQL, (uint64_t) matched);
    if (attempt.error == NULL)
    {
        const char *which =
            matched > 0 ? HAUL_NO_DUPLICATE_SQL " AND NOT " IS_MATCHED_SQL : HAUL_NO_DUPLICATE_SQL;
        PGresult *result = run_statement(plan, haul_merge_insert_sql(plan, which));

        haul_savepoint_end(plan->connection, haul_is_success(result));
        if (haul_is_success(result))
            attempt.inserted += haul_take_count(result);
        else
            attempt = (haul_attempt){.error = result};
    }
    haul_savepoint_end(plan->connection, attempt.error == NULL);
    return attempt;
}

/*
 * Tests the duplicates whose winners are at the positions from `first` to `last`.  A bad row makes
 * the whole test fail, so the range is then halved until the bad row stands alone and all the
 * others have been tested.
 */
static void
check_duplicates(const haul_merge_plan *plan, haul_stage_table *stage, int64_t first, int64_t last)
{
    PGresult *result = run_statement(
        plan, haul_merge_duplicates_sql(
                  plan, first, last, may_borrow(plan) ? HAUL_BORROW_NEEDED : HAUL_BORROW_NOTHING));
    bool failed = !haul_is_success(result);

    if (failed ? haul_state_is(result, HAUL_CARDINALITY_VIOLATION) : haul_truth_at(result, 0, 0))
        haul_throw(
            HAUL_EXIT_REFUSED,
            "a trigger on %s gives different keys to rows that have the same key in the input"
            "\nhint: Deliver the keys as the table stores them, or load without --on-conflict.",
            plan->destination->relation.label);
    haul_savepoint_end(plan->connection, /* keep = */ false);
    PQclear(result);
    if (!failed || first == last)
        return;

    haul_stage_table_index(stage);
    result = haul_queryf(plan->connection,
                         "SELECT min(winner), max(winner) FROM pg_temp.pg_haul_duplicate"
                         " WHERE winner BETWEEN %" PRId64 " AND %" PRId64,
                         first, last);
    first = haul_number_at(result, 0, 0);
    last = haul_number_at(result, 0, 1);
    PQclear(result);
    if (first < last)
    {
        check_duplicates(plan, stage, first, first + (last - first) / 2);
        check_duplicates(plan, stage, first + (last - first) / 2 + 1, last);
    }
}

void
haul_attempt_check_duplicates(const haul_merge_plan *plan, haul_stage_table *stage)
{
    if (haul_merge_needs_upsert(plan) && plan->destination->changes_inserts)
        check_duplicates(plan, stage, 0, INT64_MAX);
}
