/*
 * replace.c: the table must end with the delivery's rows and no others, and no other table may
 * change by a foreign key's action.  Where both cannot hold, the load is refused.
 */
#include "cli/merge/replace.h"

#include "cli/db/savepoint.h"
#include "cli/common/progress.h"

#include <inttypes.h>
#include <stdlib.h>

/* The largest table whose rows --truncate counts.  Readers wait meanwhile. */
#define MOST_BYTES_COUNTED "8388608"

/* ---- Emptying ---- */

/* How many rows of the table c this session has updated or deleted lately. */
#define CHANGES_SQL                                                                                \
    "(pg_catalog.pg_stat_get_xact_tuples_updated(c.oid) +"                                         \
    " pg_catalog.pg_stat_get_xact_tuples_deleted(c.oid))"

static const char changes_before_sql[] =
    "SELECT pg_catalog.jsonb_object_agg(c.oid, " CHANGES_SQL ") FROM pg_catalog.pg_class c"
    " WHERE relkind = 'r' AND " CHANGES_SQL " > 0";

/*
 * A WITH clause for `changes`: how many rows of each table, with its partitions, have changed since
 * $1.  Without track_counts, every table counts as changed in more than the $2 deleted rows.
 */
#define CHANGED_TABLES_SQL                                                                         \
    "WITH changes AS (SELECT coalesce(pg_catalog.pg_partition_root(c.oid), c.oid) AS root,"        \
    "     pg_catalog.sum(n) AS count"                                                              \
    "   FROM pg_catalog.pg_class c, LATERAL (SELECT CASE"                                          \
    "     WHEN pg_catalog.current_setting('track_counts')::bool THEN " CHANGES_SQL " -"            \
    "       coalesce(($1::pg_catalog.jsonb ->> c.oid::pg_catalog.text)::bigint, 0)"                \
    "     ELSE $2::bigint + 1 END) AS since (n)"                                                   \
    "   WHERE relkind = 'r' AND n > 0 GROUP BY 1)"

/*
 * A table with a cascading foreign key that has changed, along with the table that it refers to.
 * If these are one table, the changes must be more than the $2 rows that were deleted.
 */
static const char cascaded_sql[] = CHANGED_TABLES_SQL
    " SELECT conrelid::pg_catalog.regclass FROM pg_catalog.pg_constraint"
    "   JOIN changes child"
    "     ON child.root = coalesce(pg_catalog.pg_partition_root(conrelid), conrelid)"
    "   JOIN changes parent"
    "     ON parent.root = coalesce(pg_catalog.pg_partition_root(confrelid), confrelid)"
    " WHERE contype = 'f' AND (confdeltype NOT IN ('a', 'r') OR confupdtype NOT IN ('a', 'r'))"
    "   AND (child.root <> parent.root OR child.count > $2::bigint) LIMIT 1";

/* Whether the table shows a row.  A foreign server or a view's owner may be unable to read it. */
static bool
shows_rows(const haul_destination *table, PGconn *connection)
{
    char *sql = haul_string("SELECT FROM %s LIMIT 1", table->own_rows);
    PGresult *result;
    bool found;

    haul_savepoint_begin(connection);
    result = PQexec(connection, sql);
    if (!haul_is_success(result) && !haul_state_is(result, "42501"))
        haul_die_server(connection, result, NULL);
    haul_savepoint_end(connection, haul_is_success(result));
    found = PQntuples(result) > 0;
    PQclear(result);
    free(sql);
    return found;
}

/*
 * Runs a statement under EXPLAIN ANALYZE and undoes it.  Returns the plan as JSON from malloc, or
 * NULL if the statement fails.  The settings avoid nodes that run many times, whose counts of rows
 * are rounded averages.
 */
static char *
explain(PGconn *connection, const char *format, const char *table)
{
    char *statement = haul_string(format, table);
    char *sql = haul_string("SET LOCAL enable_nestloop = off; SET LOCAL jit = off;"
                            " SET LOCAL max_parallel_workers_per_gather = 0;"
                            " EXPLAIN (ANALYZE, VERBOSE, TIMING OFF, FORMAT JSON) %s",
                            statement);
    PGresult *result;
    char *plan;

    haul_savepoint_begin(connection);
    result = PQexec(connection, sql);
    plan = PQntuples(result) > 0 ? haul_string("%s", PQgetvalue(result, 0, 0)) : NULL;
    PQclear(result);
    haul_savepoint_end(connection, false);
    free(sql);
    free(statement);
    return plan;
}

/* Joins `node`, a node of a plan, to the row c of pg_class for the table that the node scans. */
#define SCANNED_TABLE_SQL                                                                          \
    " LEFT JOIN (pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace)"    \
    "   ON nspname = node ->> 'Schema' AND relname = node ->> 'Relation Name'"

/*
 * Whether the rows that a view shows after a DELETE are old ones, going by its plan $3.  The answer
 * is NULL if the plan reads no stored row, as for a constant or a total.  It is false if an outer
 * join reads rows, but only from tables that a successful DELETE had no business with.
 */
static const char shows_old_rows_sql[] = CHANGED_TABLES_SQL
    " SELECT pg_catalog.bool_or($2::bigint = 0 OR NOT $3::pg_catalog.jsonb"
    "     @? 'strict $.** ? (@.\"Join Type\" like_regex \"^(Left|Right|Full)$\")'"
    "   OR EXISTS (SELECT FROM changes WHERE root = coalesce(pg_catalog.pg_partition_root(c.oid), "
    "c.oid)))"
    " FROM pg_catalog.jsonb_path_query($3::pg_catalog.jsonb,"
    "   'strict $.** ? (@.\"Actual Rows\" > 0)') AS node" SCANNED_TABLE_SQL
    " WHERE c.oid IS NOT NULL OR node ->> 'Node Type' ~ '^(Function|Foreign|Custom) Scan'";

/* A view's trigger or rule may delete from any table, so what it did can only be seen afterwards.
 */
static uint64_t
delete_through_view(const haul_destination *view, PGconn *connection)
{
    char *before = haul_query_value(connection, changes_before_sql, 0);
    uint64_t deleted = haul_run(connection, "DELETE FROM %s", view->own_rows);
    char *count = haul_string("%" PRIu64, deleted);
    char *child = haul_query_value(connection, cascaded_sql, 2, before, count);

    if (child != NULL)
        haul_die(HAUL_EXIT_REFUSED,
                 "emptying the view %s would change %s, through a foreign key\n"
                 "hint: Replace the table behind the view, whose rows can be updated in place.",
                 view->relation.label, child);
    if (view->may_select && shows_rows(view, connection))
    {
        char *plan = explain(connection, "SELECT * FROM %s", view->own_rows);
        char *are_old = haul_query_value(connection, shows_old_rows_sql, 3, before, count, plan);

        if (plan == NULL || (are_old != NULL && *are_old == 't'))
            haul_destination_die_kept(view);
        if (are_old != NULL)
            haul_warning("the view %s still shows rows of a table that deleting from it does not "
                         "change",
                         view->relation.label);
        free(are_old);
        free(plan);
    }
    free(count);
    free(before);
    return deleted;
}

/* Unlike TRUNCATE or a swap of tables, this leaves every snapshot its rows. */
static uint64_t
delete_rows(const haul_destination *table, PGconn *connection)
{
    uint64_t deleted;

    if (table->relation.kind == 'v')
        return delete_through_view(table, connection);
    deleted = haul_run(connection, "DELETE FROM %s", table->own_rows);
    if ((table->changes_deletes || table->has_row_security || table->is_foreign) &&
        table->may_select && shows_rows(table, connection))
        haul_destination_die_kept(table);
    return deleted;
}

/* Whether the role can count the rows at little cost.  If so, the table is locked for TRUNCATE. */
static bool
is_cheap_to_count(const haul_destination *table, PGconn *connection)
{
    char *is_small;
    bool cheap;

    if (!table->may_select || table->hides_rows || table->is_foreign || table->relation.kind == 'v')
        return false;
    haul_lock_relation(connection, table->relation.sql_name, &table->relation, HAUL_LOCK_TRUNCATE);
    is_small = haul_query_value(connection,
                                "SELECT 1 FROM (" HAUL_TREE_SQL ") AS tree HAVING pg_catalog.sum("
                                "pg_catalog.pg_relation_size(oid)) <= " MOST_BYTES_COUNTED,
                                1, table->relation.oid);
    cheap = is_small != NULL;
    free(is_small);
    return cheap;
}

/* Empties the table.  TRUNCATE does not say how many rows it removes, so they are counted first. */
static void
truncate_rows(const haul_destination *table, PGconn *connection, haul_counts *tally)
{
    if (table->is_referred_to)
        haul_die(HAUL_EXIT_FAILED,
                 "cannot truncate %s, because a foreign key of another table refers to it\n"
                 "hint: Use --replace, which updates the rows in place.",
                 table->relation.label);
    tally->deleted_is_unknown = !is_cheap_to_count(table, connection);
    if (!tally->deleted_is_unknown)
    {
        char *sql = haul_string("SELECT count(*) FROM %s", table->own_rows);
        PGresult *count = haul_query(connection, sql, 0);

        tally->deleted = (uint64_t) haul_number_at(count, 0, 0);
        PQclear(count);
        free(sql);
    }
    haul_run(connection, "TRUNCATE %s", table->own_rows);
}

/* A child that the plan $2, of a statement on the table $1, has found a row in. */
static const char child_with_rows_sql[] =
    "SELECT c.oid FROM pg_catalog.jsonb_path_query($2::pg_catalog.jsonb,"
    "   'strict $.** ? (@.\"Rows Removed by Filter\" > 0)') AS node" SCANNED_TABLE_SQL
    " WHERE c.oid IS DISTINCT FROM $1 LIMIT 1";

/* A child of $1 that has pages, unless the statistics say that all its rows have been deleted. */
static const char child_in_use_sql[] =
    HAUL_HEIRS_SQL " SELECT oid FROM heirs JOIN pg_catalog.pg_class USING (oid) WHERE oid <> $1"
                   "   AND (relkind = 'f' OR pg_catalog.pg_relation_size(oid) > 0"
                   "     AND (pg_catalog.pg_stat_get_live_tuples(oid) > 0"
                   "       OR pg_catalog.pg_stat_get_tuples_deleted(oid) = 0)) LIMIT 1";

/*
 * Whether the children by inheritance are empty, for a role that cannot read the table.  A DELETE
 * that matches no row counts the rows that it passes.  Without that, there are only the statistics.
 */
static bool
unread_children_are_empty(const haul_destination *table, PGconn *connection)
{
    const haul_relation *relation = &table->relation;
    char *plan = table->changes_deletes || table->has_row_security
                     ? NULL
                     : explain(connection, "DELETE FROM %s WHERE pg_catalog.random() < 0",
                               relation->sql_name);
    char *child = plan != NULL
                      ? haul_query_value(connection, child_with_rows_sql, 2, relation->oid, plan)
                      : haul_query_value(connection, child_in_use_sql, 1, relation->oid);
    bool are_empty = child == NULL;

    if (are_empty && plan == NULL)
        haul_warning("only the server's statistics say that the children of %s by inheritance are "
                     "empty\nhint: Truncate the children, or let this role read the table.",
                     relation->label);
    free(child);
    free(plan);
    return are_empty;
}

void
haul_replace_begin(haul_load *load)
{
    const haul_destination *table = &load->destination;
    const char *option = load->request.truncate ? "--truncate" : "--replace";

    haul_progress_phase("emptying");
    if (haul_destination_has_inherited_rows(table, load->connection) &&
        ((table->may_count && !table->hides_rows) ||
         !unread_children_are_empty(table, load->connection)))
        haul_die(HAUL_EXIT_REFUSED,
                 "%s %s rows of its children by inheritance, and %s changes no other table\n"
                 "hint: Truncate the children first, or load each by its own name.",
                 table->relation.label,
                 table->may_select && !table->hides_rows ? "shows" : "may show", option);
    if (load->request.truncate)
        truncate_rows(table, load->connection, &load->tally);
    else if (table->hides_rows)
        haul_die(HAUL_EXIT_REFUSED,
                 "row security may hide rows of %s from this role, and --replace would leave them\n"
                 "hint: Load as a role that it does not apply to, or use --on-conflict update.",
                 table->relation.label);
    else if (!table->is_referred_to)
        load->tally.deleted = delete_rows(table, load->connection);
}

/* ---- Merging ---- */

/* Returns false if the rows that should go are still referred to; see haul_prune(). */
static bool
prune(haul_applier *applier, const char *unless, bool must)
{
    int64_t count = haul_prune(applier->pruner, unless, must);

    if (count > 0)
        applier->load->tally.deleted += (uint64_t) count;
    return count >= 0;
}

/*
 * The last resort for rows that still collide, perhaps only with old versions of each other.  These
 * go if nothing refers to them, as they would once the rows were rejected.
 */
static void
insert_anew(haul_applier *applier)
{
    char *waiting = haul_apply_waiting_sql(applier);

    prune(applier, waiting, false);
    haul_apply_settle(applier, true);
    free(waiting);
}

/* A trigger can give two rows one key, so that the second takes the place of the first. */
static void
check_count(const haul_load *load)
{
    const haul_destination *table = &load->destination;
    uint64_t loaded = load->tally.loaded;

    if ((table->changes_inserts || table->changes_updates) && loaded > 0 &&
        haul_run(load->connection, "SELECT FROM %s OFFSET %" PRIu64 " LIMIT 1", table->own_rows,
                 loaded - 1) == 0)
        haul_die(HAUL_EXIT_REFUSED, "a trigger on %s gives different rows of the input one key",
                 table->relation.label);
}

/*
 * Deleting comes first, as it frees unique values.  But an old row may refer to one that is to go
 * until it is updated, and a rejected row's old version must go too.
 */
void
haul_replace_by_merging(haul_applier *applier)
{
    haul_fault duplicate = {.state = "23505",
                            .message = "duplicate key: an earlier row has the same one"};
    haul_pruner *pruner;
    bool pruned;

    if (applier->spares > 0)
        applier->spares -= haul_apply_reject(applier, HAUL_STAGE_PLACE " < 0", &duplicate);
    applier->pruner = pruner = haul_pruner_create(applier->merge);
    pruned = prune(applier, "false", !applier->merge->destination->refers_to_itself);
    if (!pruned)
        haul_pruner_remember(pruner);
    if (!haul_apply_all(applier))
    {
        haul_pruner_remember(pruner);
        haul_apply_sift(applier);
        if (applier->waiting.length > 0)
            prune(applier, "false", false);
        haul_apply_settle(applier, false);
        if (applier->waiting.length > 0)
        {
            haul_apply_updates(applier);
            prune(applier, "false", false);
            insert_anew(applier);
        }
        pruned = false;
    }
    if (!pruned)
        prune(applier, "false", true);
    haul_pruner_finish(pruner);
    check_count(applier->load);
}
