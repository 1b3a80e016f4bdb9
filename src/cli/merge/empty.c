/*
 * empty.c: empties a table, and makes sure of two things: no old row is left, and no other table
 * changes by a foreign key's action.  Where both cannot hold, the load is refused.
 */
#include "cli/merge/empty.h"

#include "cli/common/progress.h"
#include "cli/db/server_error.h"

#include <inttypes.h>
#include <stdlib.h>

/* The largest table whose rows --truncate counts: 8 MB.  Readers wait meanwhile. */
#define MOST_BYTES_COUNTED "8388608"

/* ---- By DELETE ---- */

/*
 * How many rows of the table c this session has updated or deleted.  The number may include earlier
 * transactions, so only differences count.
 */
#define CHANGES_SQL                                                                                \
    "(pg_catalog.pg_stat_get_xact_tuples_updated(c.oid) +"                                         \
    " pg_catalog.pg_stat_get_xact_tuples_deleted(c.oid))"

/* A query for CHANGES_SQL of every table that has changed, as a JSON object by OID. */
static const char changes_before_sql[] =
    "SELECT pg_catalog.jsonb_object_agg(c.oid, " CHANGES_SQL ") FROM pg_catalog.pg_class c"
    " WHERE relkind = 'r' AND " CHANGES_SQL " > 0";

/*
 * A WITH clause for `changes`: how many rows of each table, with its partitions, have changed since
 * changes_before_sql returned $1.  Without track_counts, every table counts as changed in more than
 * the $2 deleted rows.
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
 * A query for a table that a cascade may have changed: the table has a foreign key with an action,
 * and both it and the table that it refers to have changed.  If these are one table, the changes
 * must be more than the $2 rows that were deleted.
 */
static const char cascaded_sql[] = CHANGED_TABLES_SQL
    " SELECT conrelid::pg_catalog.regclass FROM pg_catalog.pg_constraint"
    "   JOIN changes child"
    "     ON child.root = coalesce(pg_catalog.pg_partition_root(conrelid), conrelid)"
    "   JOIN changes parent"
    "     ON parent.root = coalesce(pg_catalog.pg_partition_root(confrelid), confrelid)"
    " WHERE contype = 'f' AND (confdeltype NOT IN ('a', 'r') OR confupdtype NOT IN ('a', 'r'))"
    "   AND (child.root <> parent.root OR child.count > $2::bigint) LIMIT 1";

_Noreturn void
haul_throw_rows_kept(const haul_destination *table)
{
    haul_throw(HAUL_EXIT_REFUSED,
               "%s keeps old rows of %s from being deleted, so it is left as it was",
               table->has_row_security ? "row security or a trigger" : "a trigger or a rule",
               table->relation.label);
}

/* Whether the table shows a row.  False if a foreign server or a view's owner may not read it. */
static bool
shows_rows(const haul_destination *table, PGconn *connection)
{
    PGresult *result = haul_savepoint_exec(connection, "SELECT FROM %s LIMIT 1", table->own_rows);

    if (!haul_is_success(result) && !haul_state_is(result, HAUL_INSUFFICIENT_PRIVILEGE))
        haul_throw_server_error(connection, result, NULL);
    haul_savepoint_end(connection, haul_is_success(result));
    return haul_take_count(result) > 0;
}

/*
 * Runs the statement "VERB TABLE CLAUSE" under EXPLAIN ANALYZE, and undoes it.  Returns the plan as
 * JSON from malloc, or NULL if the statement fails.  The settings avoid nodes that run many times,
 * whose counts of rows are rounded averages.
 */
static char *
explain(PGconn *connection, const char *verb, const char *table, const char *clause)
{
    char *plan = haul_take_value(
        haul_savepoint_exec(connection,
                            "SET LOCAL enable_nestloop = off; SET LOCAL jit = off;"
                            " SET LOCAL max_parallel_workers_per_gather = 0;"
                            " EXPLAIN (ANALYZE, VERBOSE, TIMING OFF, FORMAT JSON) %s %s %s",
                            verb, table, clause));

    haul_savepoint_end(connection, /* keep = */ false);
    return plan;
}

/* Joins `node`, a node of a plan, to the row c of pg_class for the table that the node scans. */
#define SCANNED_TABLE_SQL                                                                          \
    " LEFT JOIN (pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace)"    \
    "   ON nspname = node ->> 'Schema' AND relname = node ->> 'Relation Name'"

/* An SQL condition: the values of `node` call a user's function that may read tables. */
#define CALLS_READER_SQL                                                                           \
    "EXISTS (SELECT FROM pg_catalog.jsonb_array_elements_text(node -> 'Output') AS expression,"    \
    "   pg_catalog.regexp_matches(expression, '([[:alnum:]_$]+|(?:\"[^\"]*\")+)[(]', 'g')"         \
    "   AS called, pg_catalog.pg_proc WHERE pg_catalog.quote_ident(proname) = called[1]"           \
    "   AND provolatile <> 'i' AND pronamespace <> 'pg_catalog'::pg_catalog.regnamespace)"

/*
 * A query for whether the rows that a view still shows after a DELETE are old rows that should have
 * gone.  $3 is the output of EXPLAIN ANALYZE for a SELECT from the view, which says where the rows
 * came from; $1 and $2 are as for CHANGED_TABLES_SQL.
 *
 * The answer is NULL if no table, function or foreign server gave a row, as when the view shows a
 * constant or a total that passes through no function of a user's.
 * It is false if the view has an outer join, the DELETE removed some rows,
 * and the rows that are left all come from tables that the DELETE did not change.  Otherwise it is
 * true.
 */
static const char shows_old_rows_sql[] = CHANGED_TABLES_SQL
    " SELECT pg_catalog.bool_or($2::bigint = 0 OR NOT $3::pg_catalog.jsonb"
    "     @? 'strict $.** ? (@.\"Join Type\" like_regex \"^(Left|Right|Full)$\")'"
    "   OR EXISTS (SELECT FROM changes"
    "     WHERE root = coalesce(pg_catalog.pg_partition_root(c.oid), c.oid)))"
    " FROM pg_catalog.jsonb_path_query($3::pg_catalog.jsonb,"
    "   'strict $.** ? (@.\"Actual Rows\" > 0)') AS node" SCANNED_TABLE_SQL
    " WHERE c.oid IS NOT NULL OR node ->> 'Node Type' ~ '(Function|Foreign|Custom) Scan|ProjectSet'"
    "   OR " CALLS_READER_SQL;

/* Explains a query of all that the role may read of a view, as the planner drops the rest. */
static char *
explain_view(const haul_destination *view, PGconn *connection)
{
    haul_arena arena = {0};
    haul_strings names = {0};
    char *plan;

    for (size_t i = 0; i < view->table.count; i++)
        if (view->table.attributes[i].may_select)
            haul_arena_push(&arena, &names, "%s", view->table.attributes[i].sql_name);
    plan = explain(
        connection,
        haul_arena_format(&arena, "SELECT %s FROM", haul_strings_join(&arena, &names, ", ")),
        view->own_rows, "");
    haul_arena_free(&arena);
    return plan;
}

/*
 * Deletes a view's rows, and returns how many.  The view's trigger or rule may delete from any
 * table, so cascades and rows that are left can only be looked for afterwards.
 */
static uint64_t
delete_through_view(const haul_destination *view, PGconn *connection)
{
    char *before = haul_query_value(connection, changes_before_sql, 0);
    uint64_t deleted = haul_run(connection, "DELETE FROM %s", view->own_rows);
    char *count = haul_string("%" PRIu64, deleted);
    char *child = haul_query_value(connection, cascaded_sql, 2, before, count);

    if (child != NULL)
        haul_throw(HAUL_EXIT_REFUSED,
                   "emptying the view %s would change %s, through a foreign key\n"
                   "hint: Replace the table behind the view, whose rows can be updated in place.",
                   view->relation.label, child);
    if (view->may_count && shows_rows(view, connection))
    {
        char *plan = explain_view(view, connection);
        char *are_old = haul_query_value(connection, shows_old_rows_sql, 3, before, count, plan);

        if (plan == NULL || (are_old != NULL && *are_old == 't'))
            haul_throw_rows_kept(view);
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

/* ---- By TRUNCATE ---- */

/*
 * Whether the role can count the rows at little cost.  The table is locked for TRUNCATE before its
 * size is measured.
 */
static bool
is_cheap_to_count(const haul_destination *table, PGconn *connection)
{
    if (!table->may_select || table->hides_rows || table->is_foreign || table->relation.kind == 'v')
        return false;
    haul_lock_relation(connection, table->relation.sql_name, &table->relation, HAUL_LOCK_TRUNCATE);
    return haul_query_finds(connection,
                            "SELECT FROM (" HAUL_TREE_SQL ") AS tree HAVING pg_catalog.sum("
                            "pg_catalog.pg_relation_size(oid)) <= " MOST_BYTES_COUNTED,
                            1, table->relation.oid);
}

int64_t
haul_count_before_truncate(PGconn *connection, const haul_destination *table)
{
    if (!is_cheap_to_count(table, connection))
        return -1;
    return haul_take_number(haul_queryf(connection, "SELECT count(*) FROM %s", table->own_rows));
}

void
haul_truncate_together(PGconn *connection, const char *tables)
{
    PGresult *result = haul_exec(connection, "TRUNCATE %s", tables);

    /* The server's own hint is CASCADE, which the command never uses. */
    if (haul_was_raised_in(result, "heap_truncate_check_FKs"))
        haul_throw(HAUL_EXIT_FAILED,
                   "cannot truncate the tables, because one that is not loaded refers to them\n"
                   "detail: %s\nhint: Add a file for that table, or use --on-conflict update.",
                   PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL));
    PQclear(haul_check_result(connection, result));
}

/* Truncates the table.  Returns how many rows it had if those are cheap to count first, or -1. */
static int64_t
truncate_rows(const haul_destination *table, PGconn *connection)
{
    int64_t rows;

    if (table->is_referred_to)
        haul_throw(HAUL_EXIT_FAILED,
                   "cannot truncate %s, because a foreign key of another table refers to it\n"
                   "hint: Use --replace, which updates the rows in place.",
                   table->relation.label);
    rows = haul_count_before_truncate(connection, table);
    haul_run(connection, "TRUNCATE %s", table->own_rows);
    return rows;
}

/* ---- Children by inheritance ---- */

/* A child that the plan $2, of a statement on the table $1, has found a row in. */
static const char child_with_rows_sql[] =
    "SELECT c.oid FROM pg_catalog.jsonb_path_query($2::pg_catalog.jsonb,"
    "   'strict $.** ? (@.\"Rows Removed by Filter\" > 0)') AS node" SCANNED_TABLE_SQL
    " WHERE c.oid IS DISTINCT FROM $1 LIMIT 1";

/* A child of $1 that has pages, unless the statistics say that all its rows have been deleted. */
static const char child_in_use_sql[] = HAUL_DESCENDANTS_SQL
    " SELECT oid FROM descendants JOIN pg_catalog.pg_class USING (oid) WHERE oid <> $1"
    "   AND (relkind = 'f' OR pg_catalog.pg_relation_size(oid) > 0"
    "     AND (pg_catalog.pg_stat_get_live_tuples(oid) > 0"
    "       OR pg_catalog.pg_stat_get_tuples_deleted(oid) = 0)) LIMIT 1";

/*
 * Whether the children by inheritance are empty, for a role that cannot read the table.  EXPLAIN
 * ANALYZE of a DELETE that matches no row counts the rows that each scan filters out.  Where that
 * DELETE cannot be used, the server's statistics decide, with a warning.
 */
static bool
unread_children_are_empty(const haul_destination *table, PGconn *connection)
{
    const haul_relation *relation = &table->relation;
    char *plan = table->changes_deletes || table->has_row_security
                     ? NULL
                     : explain(connection, "DELETE FROM", relation->sql_name,
                               "WHERE pg_catalog.random() < 0");
    bool are_empty =
        plan != NULL ? !haul_query_finds(connection, child_with_rows_sql, 2, relation->oid, plan)
                     : !haul_query_finds(connection, child_in_use_sql, 1, relation->oid);

    if (are_empty && plan == NULL)
        haul_warning("only the server's statistics say that the children of %s by inheritance are "
                     "empty\nhint: Truncate the children, or let this role read the table.",
                     relation->label);
    free(plan);
    return are_empty;
}

void
haul_check_rows_are_in_reach(PGconn *connection, const haul_destination *table, const char *option,
                             bool by_delete)
{
    if (haul_destination_has_inherited_rows(table, connection) &&
        ((table->may_count && !table->hides_rows) || !unread_children_are_empty(table, connection)))
        haul_throw(HAUL_EXIT_REFUSED,
                   "%s %s rows of its children by inheritance, and %s changes no other table\n"
                   "hint: Truncate the children first, or load each by its own name.",
                   table->relation.label,
                   table->may_select && !table->hides_rows ? "shows" : "may show", option);
    if (by_delete && table->hides_rows)
        haul_throw(
            HAUL_EXIT_REFUSED,
            "row security may hide rows of %s from this role, and %s would leave them\n"
            "hint: Load as a role that it does not apply to, or use --on-conflict update alone.",
            table->relation.label, option);
}

int64_t
haul_empty_table(PGconn *connection, const haul_destination *table, bool truncate)
{
    int64_t deleted;

    haul_progress_phase("emptying");
    haul_check_rows_are_in_reach(connection, table, truncate ? "--truncate" : "--replace",
                                 /* by_delete = */ !truncate);
    if (truncate)
        return truncate_rows(table, connection);
    if (table->is_referred_to)
        return 0;
    if (table->relation.kind == 'v')
        return (int64_t) delete_through_view(table, connection);

    /* Unlike TRUNCATE, DELETE leaves the rows visible to older snapshots. */
    deleted = (int64_t) haul_run(connection, "DELETE FROM %s", table->own_rows);
    if ((table->changes_deletes || table->has_row_security || table->is_foreign) &&
        table->may_count && shows_rows(table, connection))
        haul_throw_rows_kept(table);
    return deleted;
}
