/*
 * sync.c: adds to a merge the deletion of missing rows, by way of old_rows.c.
 *
 * The slice is the part of the table that the input stands for.  A missing row is one that was in
 * the slice before the merge, and whose key no staged row has.
 *
 * The hazard is a row that only seems to be missing.  Its line may have been rejected, perhaps
 * before its key could be read, so nothing is deleted from a load that rejects a row.  Or a trigger
 * may turn the input's key into the row's, and then the load is refused.
 */
#include "cli/merge/sync.h"

#include "cli/merge/empty.h"

#include <inttypes.h>

/* ---- Before the rows ---- */

/*
 * Throws unless the server takes the slice as a condition between these two brackets.  The server
 * prepares only a single statement.  The query is also run, since a prepared one may have
 * parameters.
 */
static void
check_slice_within(const haul_merge_plan *plan, const char *open, const char *close)
{
    PGconn *connection = plan->connection;
    const char *sql = haul_piece(plan, "SELECT FROM %s WHERE %s\n%s\n%s LIMIT 0",
                                 plan->destination->own_rows, open, plan->options.slice, close);
    PGresult *result = PQprepare(connection, "", sql, 0, NULL);

    if (haul_is_success(result))
    {
        PQclear(result);
        result = PQexec(connection, sql);
    }
    if (haul_state_is(result, "0A 22 3F 42") && !haul_state_is(result, HAUL_INSUFFICIENT_PRIVILEGE))
        haul_throw(HAUL_EXIT_USAGE, "--where takes one SQL condition on the rows of %s: %s",
                   plan->destination->relation.label, haul_server_message(connection, result));
    PQclear(haul_check_result(connection, result));
}

void
haul_sync_check(const haul_merge_plan *plan)
{
    const haul_destination *table = plan->destination;

    /* Text that breaks out of one kind of bracket, such as "a) OR (b", is an error in the other. */
    if (plan->options.slice != NULL)
    {
        check_slice_within(plan, "(", ")");
        check_slice_within(plan, "CASE WHEN", "THEN true END");
    }
    if (table->is_foreign)
        haul_throw(HAUL_EXIT_REFUSED,
                   "--delete-missing cannot keep other writers from the foreign rows of %s\n"
                   "hint: Load the table on its own server.",
                   table->relation.label);
    haul_check_rows_are_in_reach(plan->connection, table, "--delete-missing",
                                 /* by_delete = */ true);
}

/* ---- After the merge ---- */

/*
 * Throws if more staged keys are absent from the table than rows were dropped, since a trigger has
 * then changed some.  A change that escapes this costs no row, or brings a deleted one back, which
 * old_rows.c notices.  A NULL in a key finds no row.
 */
static void
check_keys_are_kept(const haul_applier *applier)
{
    const haul_merge_plan *plan = applier->plan;
    const haul_destination *table = plan->destination;

    if ((table->changes_inserts || table->changes_updates) &&
        haul_run(plan->connection,
                 "SELECT FROM pg_temp.pg_haul_stage s WHERE s.pg_haul_position >= 0 AND %s"
                 " AND NOT EXISTS (SELECT FROM %s t WHERE %s) OFFSET %" PRIu64 " LIMIT 1",
                 haul_key_is_nullable(plan->key, &table->table)
                     ? haul_key_match(plan->scratch, plan->key, "s", "s")
                     : "true",
                 table->own_rows, plan->match, applier->counts.dropped) > 0)
        haul_throw_keys_changed(table);
}

/*
 * Throws if the deletions have emptied the slice, and warns of staged rows that have ended up
 * outside it.  Either suggests that the input was meant for another slice.
 */
static void
check_input_suits_slice(const haul_applier *applier)
{
    const haul_merge_plan *plan = applier->plan;
    const haul_destination *table = plan->destination;
    const char *slice = plan->options.slice;
    uint64_t outside;

    if (slice == NULL)
        return;
    if (applier->counts.deleted > 0 && !plan->options.allow_empty &&
        haul_run(plan->connection, "SELECT FROM %s WHERE " HAUL_SLICE_SQL " LIMIT 1",
                 table->own_rows, slice) == 0)
        haul_throw(HAUL_EXIT_REFUSED,
                   "no row that --where selects would be left, so %s is left as it was\n"
                   "hint: Pass --allow-empty to delete them all.",
                   table->relation.label);
    outside = (uint64_t) haul_take_number(haul_queryf(
        plan->connection,
        "SELECT count(*) FROM (SELECT %s FROM %s WHERE " HAUL_SLICE_SQL " IS NOT TRUE) t"
        " WHERE EXISTS (SELECT FROM pg_temp.pg_haul_stage s WHERE %s)",
        haul_key_names(plan->scratch, plan->key, ""), table->own_rows, slice, plan->match));
    if (outside > 0)
        haul_warning("the input has %" PRIu64 " row%s outside the slice that --where selects",
                     outside, haul_plural(outside));
}

/* ---- Merging and deleting ---- */

/* The missing rows, as they were found before the merge. */
typedef struct missing_rows
{
    haul_old_rows *rows;
    uint64_t count;
} missing_rows;

static missing_rows
find_missing(const haul_merge_plan *plan)
{
    haul_old_rows *rows = haul_old_rows_begin(plan);

    return (missing_rows){rows, haul_old_rows_record_missing(rows)};
}

static bool
has_rejected(const haul_merge_plan *plan)
{
    return plan->options.has_rejected(plan->options.owner);
}

/*
 * Deletes the missing rows before the merge, which frees their unique values.  Returns false, with
 * none deleted, if a row of the same table refers to one; the merge may yet change that row.
 */
static bool
delete_first(const haul_merge_plan *plan, missing_rows missing)
{
    int64_t most = plan->options.most_deletes;

    if (most >= 0 && missing.count > (uint64_t) most)
        haul_throw(HAUL_EXIT_REFUSED,
                   "the input lacks %" PRIu64 " row%s of %s, and --max-deletes allows %" PRId64
                   "; nothing is changed",
                   missing.count, haul_plural(missing.count), plan->destination->relation.label,
                   most);
    return haul_old_rows_delete(missing.rows, "false", !plan->destination->refers_to_itself);
}

/*
 * Merges the rows, and deletes the missing ones beforehand if it may.  Sets *missing, and returns
 * whether none of those is left.
 *
 * A rejected row cannot be taken back.  So under --rejects the merge is tentative, and at the first
 * bad row it is undone with the deletion and the tables of old_rows.c, and starts afresh.
 */
static bool
delete_and_merge(haul_applier *applier, missing_rows *missing)
{
    const haul_merge_plan *plan = applier->plan;
    haul_applier before = *applier;
    bool may_delete = !has_rejected(plan);
    bool may_undo = may_delete && plan->options.saves_rejects;
    bool deleted;

    if (may_undo)
        haul_savepoint_begin(plan->connection);
    *missing = find_missing(plan);
    deleted = missing->count == 0 || (may_delete && delete_first(plan, *missing));
    applier->is_tentative = may_undo && missing->count > 0;
    if (!haul_apply_all(applier))
        haul_apply_around_bad_rows(applier);
    if (may_undo)
        haul_savepoint_end(plan->connection, /* keep = */ !applier->has_failed);
    if (!applier->has_failed)
        return deleted;

    haul_buffer_free(&applier->postponed);
    *applier = before;
    haul_stage_table_forget_index(applier->stage);
    *missing = find_missing(plan);
    haul_apply_around_bad_rows(applier);
    return false;
}

void
haul_sync_rows(haul_applier *applier)
{
    const haul_merge_plan *plan = applier->plan;
    missing_rows missing;
    bool deleted = delete_and_merge(applier, &missing);

    check_keys_are_kept(applier);
    if (!deleted && has_rejected(plan))
        haul_warning("not deleting the %" PRIu64 " row%s of %s that no good row of the input "
                     "matches, because rows were rejected\nhint: Correct those, and load the whole "
                     "input again.",
                     missing.count, haul_plural(missing.count), plan->destination->relation.label);
    else if (!deleted && plan->destination->changes_inserts)
        haul_throw(HAUL_EXIT_REFUSED,
                   "the missing rows of %s cannot be deleted first, and afterwards a BEFORE INSERT "
                   "trigger may have given their keys to rows of the input\n"
                   "hint: Load once without --delete-missing, and then with it.",
                   plan->destination->relation.label);
    else if (!deleted)
        haul_old_rows_delete(missing.rows, "false", /* must = */ true);
    applier->counts.deleted = haul_old_rows_finish(missing.rows);
    check_input_suits_slice(applier);
}
