/*
 * snapshot.c: locks tables for a snapshot, and notices when a name no longer gives its rows.
 *
 * TRUNCATE and some rewrites make a table look empty to an older snapshot, so the locks must come
 * first.  But only a query can say which tables to lock, and a query takes the snapshot.  Hence:
 *
 * 1. The tables are listed in a transaction of their own.
 * 2. The real transaction begins with LOCK TABLE for those, which takes no snapshot.
 * 3. The tables are listed again.  That takes the snapshot, and this list is the one that counts.
 * 4. The tables that are new in it are locked, and so are those that LOCK TABLE does not accept.
 * 5. If one has changed since the snapshot, all is done again from 2.
 *
 * An imported snapshot is older than any lock, so it has steps 3 and 4 and the check alone.
 *
 * The checks rest on one fact: a query reads the catalogs under the snapshot, whereas the functions
 * that it calls see the present.
 */
#include "cli/db/snapshot.h"

#include "cli/db/server_error.h"

#include <stdlib.h>

#define MOST_ATTEMPTS 10

/* The SQLSTATEs undefined_table and invalid_schema_name. */
#define VANISHED "42P01 3F000"

/*
 * Finds one of the relations $1 that has lost its name or a column's, or a locked table that has
 * got another file.  The locked tables include partitions, and those that views read.
 */
static const char replaced_sql[] =
    "SELECT name FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace,"
    "       pg_catalog.format('%I.%I', nspname, relname) AS name"
    " WHERE CASE WHEN c.oid NOT IN (SELECT pg_catalog.unnest($1::pg_catalog.oid[])) THEN false"
    "       WHEN pg_catalog.to_regclass(name)::pg_catalog.oid IS DISTINCT FROM c.oid THEN true"
    "       ELSE (SELECT pg_catalog.bool_or(attname::pg_catalog.text IS DISTINCT FROM"
    "                 (pg_catalog.pg_identify_object_as_address(c.tableoid, attrelid, attnum))"
    "                 .object_names[3]) FROM pg_catalog.pg_attribute"
    "              WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped) END"
    "    OR CASE WHEN relkind IN ('r', 'm') AND nspname <> 'pg_catalog' AND c.oid IN ("
    "         SELECT relation FROM pg_catalog.pg_locks WHERE pid = pg_catalog.pg_backend_pid())"
    "       THEN relfilenode <> pg_catalog.pg_relation_filenode(c.oid) END LIMIT 1";

/*
 * Finds a row if the tree under $1 has other members at present than under the snapshot.  The
 * fields say whether the snapshot knows one of those that differ, and list them all.
 */
/* clang-format off */
static const char other_members_sql[] =
    "WITH RECURSIVE earlier (oid) AS ("
    "  SELECT $1::pg_catalog.oid UNION ALL"
    "  SELECT inhrelid FROM earlier JOIN pg_catalog.pg_inherits i ON inhparent = oid"
    "   WHERE NOT " HAUL_IS_BEING_DETACHED_SQL("i") ")"
    " SELECT pg_catalog.bool_or(oid IN (SELECT oid FROM pg_catalog.pg_class)),"
    "        pg_catalog.array_agg(oid) FROM ("
    "   SELECT oid FROM (TABLE earlier UNION ALL"
    "     SELECT relid::pg_catalog.oid FROM pg_catalog.pg_partition_tree($1)) AS either"
    "    GROUP BY oid HAVING pg_catalog.count(*) = 1) AS others"
    " HAVING pg_catalog.count(*) > 0";
/* clang-format on */

/* ---- Changes ---- */

/*
 * Whether a tree gives other rows than its members under the snapshot have.  A partition that is
 * newer than the snapshot does no harm, unless its rows were frozen as they were loaded or it is
 * a foreign table.
 */
static bool
is_repartitioned(PGconn *connection, const haul_snapshot_table *table)
{
    PGresult *others;
    bool differs;

    if (!table->is_tree)
        return false;
    others = haul_query(connection, other_members_sql, 1, table->oid);
    differs = PQntuples(others) > 0 &&
              (haul_truth_at(others, 0, 0) ||
               haul_run(connection, "SELECT FROM %s WHERE tableoid = ANY ('%s') LIMIT 1",
                        table->sql_name, PQgetvalue(others, 0, 1)) > 0);
    PQclear(others);
    return differs;
}

haul_snapshot_change
haul_snapshot_find_change(PGconn *connection, const haul_snapshot_table *table)
{
    if (!haul_query_finds(connection,
                          "SELECT WHERE pg_catalog.to_regclass($1)::pg_catalog.oid = $2", 2,
                          table->sql_name, table->oid))
        return HAUL_SNAPSHOT_SCHEMA_RENAMED;
    return is_repartitioned(connection, table) ? HAUL_SNAPSHOT_REPARTITIONED
                                               : HAUL_SNAPSHOT_UNCHANGED;
}

/* Returns the name, from malloc, of a locked table that has changed since the snapshot; or NULL. */
static char *
find_changed_table(const haul_snapshot_request *request, size_t count)
{
    haul_buffer oids = {0};
    char *name;

    for (size_t i = 0; i < count; i++)
        haul_put_array_item(&oids, request->table_at(request->context, i).oid);
    name = haul_query_value(request->connection, replaced_sql, 1, haul_array_text(&oids));
    haul_buffer_free(&oids);
    for (size_t i = 0; i < count && name == NULL; i++)
    {
        haul_snapshot_table table = request->table_at(request->context, i);

        if (is_repartitioned(request->connection, &table))
            name = haul_string("%s", table.sql_name);
    }
    return name;
}

/* ---- The first connection's locks ---- */

/* Runs statements that name tables, and frees them.  Returns a message if such a table is gone. */
static char *
run_locking_sql(PGconn *connection, haul_buffer *sql)
{
    PGresult *result;
    char *problem = NULL;

    if (sql->length == 0)
        return NULL;
    result = haul_exec(connection, "%s", sql->data);
    haul_buffer_free(sql);
    if (haul_state_is(result, VANISHED))
        problem = haul_string("a table was dropped or renamed after the snapshot was taken: %s",
                              PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
    else if (!haul_is_success(result))
        haul_throw_server_error(connection, result, "could not lock the tables");
    PQclear(result);
    return problem;
}

/* Locks the tables that LOCK TABLE accepts, with the partitions of trees. */
static char *
lock_by_command(const haul_snapshot_request *request, size_t count)
{
    haul_buffer sql = {0};

    for (size_t i = 0; i < count; i++)
    {
        haul_snapshot_table table = request->table_at(request->context, i);

        if (table.takes_lock_command)
            haul_putf(&sql, "%s %s", sql.length == 0 ? "LOCK TABLE" : ",", table.own_rows);
    }
    if (sql.length > 0)
        haul_putf(&sql, " IN ACCESS SHARE MODE");
    return run_locking_sql(request->connection, &sql);
}

/*
 * Locks the other relations, with all that they read, by a query.  This also fails at once on one
 * that the role may not read.
 */
static char *
lock_by_query(const haul_snapshot_request *request, size_t count)
{
    haul_buffer sql = {0};

    for (size_t i = 0; i < count; i++)
    {
        haul_snapshot_table table = request->table_at(request->context, i);

        if (!table.takes_lock_command)
            haul_putf(&sql, "SELECT FROM %s LIMIT 0;", table.own_rows);
    }
    return run_locking_sql(request->connection, &sql);
}

/* Does step 4 and the check of step 5.  Returns as haul_snapshot_lock_tables() does. */
static char *
lock_and_check(const haul_snapshot_request *request, size_t count)
{
    char *problem = lock_by_command(request, count);
    char *name;

    if (problem == NULL)
        problem = lock_by_query(request, count);
    if (problem != NULL || (name = find_changed_table(request, count)) == NULL)
        return problem;
    problem =
        haul_string("%s was truncated, altered or replaced after the snapshot was taken", name);
    free(name);
    return problem;
}

char *
haul_snapshot_lock_tables(const haul_snapshot_request *request)
{
    size_t count = 0;

    for (int attempt = 1;; attempt++)
    {
        bool is_last = request->is_imported || attempt == MOST_ATTEMPTS;
        bool only_lists = count == 0 && !is_last; /* step 1 */
        char *problem;

        request->begin(request->context);
        problem = lock_by_command(request, count);
        count = problem == NULL ? request->list(request->context) : 0;
        if (problem == NULL && (!only_lists || count == 0))
        {
            problem = lock_and_check(request, count);
            is_last |= problem == NULL;
        }
        if (is_last)
            return problem;
        free(problem);
        haul_run(request->connection, "ROLLBACK");
    }
}

/* ---- A further connection's locks ---- */

/*
 * A session that wants an exclusive lock queues behind the first connection.  A further connection
 * that waited for that session, on this table or on anything else that the session holds, would
 * wait for ever, and the server would see no deadlock.
 *
 * Planning a query locks the table's indexes, and what its policies and its condition read.
 * pg_table_size() tries the TOAST table and its index.
 */
bool
haul_snapshot_lock_at_once(PGconn *connection, const haul_snapshot_table *table)
{
    PGresult *result;
    char *timeout;
    bool is_refused;

    if (!table->takes_lock_command)
        return false;
    timeout = haul_query_value(connection, "SHOW lock_timeout", 0);
    result = haul_exec(connection,
                       "LOCK TABLE %1$s IN ACCESS SHARE MODE NOWAIT; SET LOCAL lock_timeout = 100;"
                       "SELECT FROM (SELECT FROM %1$s %2$s\n) AS rows LIMIT 0;"
                       "SELECT pg_catalog.pg_table_size(%3$s); SET LOCAL lock_timeout = '%4$s'",
                       table->own_rows, table->condition, table->oid, timeout);
    free(timeout);
    is_refused = haul_state_is(result, HAUL_LOCK_NOT_AVAILABLE);
    PQclear(is_refused ? result : haul_check_result(connection, result));
    return !is_refused;
}
