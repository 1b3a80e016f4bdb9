/*
 * export.c: the server's side of a dump: one snapshot, and one COPY on each connection.
 *
 * The table is locked before the snapshot is taken, because TRUNCATE and some rewrites make a table
 * look empty to an older snapshot.  Its name and columns are read under that lock.  Connections
 * share it out by ranges of blocks, named through the table that the user gave, so that its
 * privileges and policies apply and not its partitions'.
 */
#include "cli/commands/dump/dump.h"

#include <inttypes.h>
#include <stdlib.h>

/* Values are written so that any server reads them back exactly, whatever its own settings. */
#define BEGIN                                                                                      \
    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"                                             \
    "SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres;"                               \
    "SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex;"                              \
    "SET LOCAL synchronize_seqscans = off; SET LOCAL idle_in_transaction_session_timeout = 0;"

/* Where LOCK will not do, a first query takes the locks, and the one COPY a later snapshot. */
#define BEGIN_UNLOCKED BEGIN "SET TRANSACTION ISOLATION LEVEL READ COMMITTED"

/* The longest leaf in blocks, the rows in all, and whether every leaf is a local heap. */
#define MEASURE                                                                                    \
    "SELECT max(pg_catalog.pg_relation_size(c.oid))"                                               \
    "         / pg_catalog.current_setting('block_size')::pg_catalog.int8,"                        \
    "       sum(greatest(reltuples, 0)::pg_catalog.float8),"                                       \
    "       bool_and(relkind = 'r' AND amhandler::pg_catalog.text = 'heap_tableam_handler')"       \
    "  FROM pg_catalog.pg_class c LEFT JOIN pg_catalog.pg_am a ON a.oid = relam"                   \
    " WHERE relkind <> 'p' AND"                                                                    \
    "       (c.oid = $1 OR c.oid IN (SELECT relid FROM pg_catalog.pg_partition_tree($1)))"

#define FORBIDDEN                                                                                  \
    "SELECT attname FROM pg_catalog.pg_attribute"                                                  \
    " WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped AND attgenerated = ''"               \
    "   AND NOT pg_catalog.has_column_privilege(attrelid, attnum, 'SELECT') ORDER BY attnum"

/* As in COPY, a table's children by inheritance are not part of it; its partitions are. */
static const char *
only(const haul_dump *dump)
{
    return dump->relation.kind == 'p' ? "" : "ONLY ";
}

/* Locking a table and reading its ctid both take more than the right to some of its columns. */
static bool
may_lock(const haul_dump *dump)
{
    return strchr("rp", dump->relation.kind) != NULL &&
           haul_run(dump->connections[0],
                    "SELECT WHERE pg_catalog.has_table_privilege(%s::pg_catalog.oid, 'SELECT')",
                    dump->relation.oid) == 1;
}

/*
 * Adds a connection, or returns why not.  Somebody may already be queued for an exclusive lock,
 * behind the first connection's.  A further connection that waited behind them would wait for ever,
 * and the server would see no deadlock.
 */
static const char *
join(haul_dump *dump, const char *snapshot)
{
    char *begin = haul_string(BEGIN "SET TRANSACTION SNAPSHOT %s", snapshot);
    char *lock = haul_string("LOCK TABLE %s%s IN ACCESS SHARE MODE NOWAIT", only(dump),
                             dump->relation.sql_name);
    PGconn *connection = haul_connect_beside(dump->connections[0], begin);
    PGresult *result = connection != NULL ? PQexec(connection, lock) : NULL;
    const char *obstacle = NULL;

    if (connection == NULL)
        obstacle = "a further connection led to another server";
    else if (PQresultStatus(result) == PGRES_COMMAND_OK)
        dump->connections[dump->connection_count++] = connection;
    else if (haul_state_is(result, "55P03"))
    {
        obstacle = "another session is waiting to lock the table";
        haul_disconnect(connection);
    }
    else
        haul_die_server(connection, result, NULL);
    PQclear(result);
    free(lock);
    free(begin);
    return obstacle;
}

static void
add_connections(haul_dump *dump)
{
    char *name =
        haul_query_value(dump->connections[0], "SELECT pg_catalog.pg_export_snapshot()", 0);
    char *snapshot = haul_quote_literal(name);
    const char *obstacle = NULL;

    while (obstacle == NULL && dump->connection_count < (size_t) dump->jobs)
        obstacle = join(dump, snapshot);
    if (obstacle != NULL)
        haul_notice("using %zu connection%s: %s", dump->connection_count,
                    haul_plural(dump->connection_count), obstacle);
    free(snapshot);
    free(name);
}

/* Begins the transaction with the table locked.  False if its name has meanwhile changed hands. */
static bool
begin_locked(haul_dump *dump, bool has_own_snapshot)
{
    PGconn *connection = dump->connections[0];
    const haul_relation *relation = &dump->relation;
    haul_relation now;

    if (!has_own_snapshot)
    {
        haul_run(connection, BEGIN_UNLOCKED);
        return haul_lock_relation(connection, dump->table_name, relation, HAUL_LOCK_READ);
    }
    haul_run(connection, BEGIN "LOCK TABLE %s%s IN ACCESS SHARE MODE", only(dump),
             relation->sql_name);
    return haul_find_relation(connection, dump->table_name, &now) &&
           strcmp(now.oid, relation->oid) == 0 && strcmp(now.sql_name, relation->sql_name) == 0;
}

/* Finds and locks the table.  Returns whether the snapshot is one that others can share. */
static bool
lock_table(haul_dump *dump)
{
    for (;; haul_run(dump->connections[0], "ROLLBACK"))
    {
        bool shares;

        if (!haul_find_relation(dump->connections[0], dump->table_name, &dump->relation))
            haul_die(HAUL_EXIT_FAILED, "table \"%s\" does not exist", dump->table_name);
        shares = may_lock(dump);
        if (begin_locked(dump, shares))
            return shares;
    }
}

/* Leaves out the columns that the user may not read, unless that is all: then COPY refuses. */
static void
drop_forbidden_columns(haul_dump *dump)
{
    haul_table *table = &dump->table;
    PGresult *forbidden = haul_query(dump->connections[0], FORBIDDEN, 1, dump->relation.oid);
    haul_buffer names = {0};
    size_t kept = 0;
    int next = 0;

    dump->lacks_columns = PQntuples(forbidden) > 0 && (size_t) PQntuples(forbidden) < table->count;
    for (size_t i = 0; dump->lacks_columns && i < table->count; i++)
        if (next < PQntuples(forbidden) &&
            strcmp(table->columns[i].name, PQgetvalue(forbidden, next, 0)) == 0)
            haul_putf(&names, "%s%s", next++ > 0 ? ", " : "", table->attributes[i].sql_name);
        else
        {
            table->columns[kept] = table->columns[i];
            table->attributes[kept++] = table->attributes[i];
        }
    if (dump->lacks_columns)
    {
        table->count = kept;
        haul_warning("%s is dumped without the columns that you may not read: %s\n"
                     "hint: To choose the columns yourself, use --query.",
                     dump->relation.label, names.data);
    }
    haul_buffer_free(&names);
    PQclear(forbidden);
}

static void
describe_table(haul_dump *dump)
{
    PGconn *connection = dump->connections[0];
    const haul_relation *relation = &dump->relation;

    dump->table = haul_describe_table(connection, relation);
    if (dump->table.count == 0)
        haul_die(HAUL_EXIT_FAILED, "%s has no columns to dump", relation->label);
    drop_forbidden_columns(dump);
    if (relation->kind != 'p' &&
        haul_run(connection, "SELECT FROM pg_catalog.pg_inherits WHERE inhparent = %s LIMIT 1",
                 relation->oid) > 0)
        haul_warning("%s is dumped without the rows of its children by inheritance\n"
                     "hint: Choose with --query 'TABLE %s' or 'TABLE ONLY %s'.",
                     relation->label, relation->label, relation->label);
}

static bool
measure(haul_dump *dump)
{
    PGresult *result = haul_query(dump->connections[0], MEASURE, 1, dump->relation.oid);
    bool divisible = haul_truth_at(result, 0, 2);

    dump->blocks = strtoull(PQgetvalue(result, 0, 0), NULL, 10);
    dump->expected_rows = strtod(PQgetvalue(result, 0, 1), NULL);
    PQclear(result);
    return divisible;
}

void
haul_export_begin(haul_dump *dump)
{
    PGconn *connection = haul_connect(&dump->login);
    bool divisible = false;

    dump->connections[dump->connection_count++] = connection;
    if (dump->query != NULL)
    {
        haul_run(connection, BEGIN_UNLOCKED);
        dump->table = haul_describe_query(connection, dump->query);
    }
    else
    {
        divisible = lock_table(dump);
        describe_table(dump);
        divisible = measure(dump) && divisible;
    }
    if (dump->jobs > 1 && divisible)
        add_connections(dump);
    else if (dump->jobs > 1)
        haul_notice("using one connection: only a local table that you may read whole is divided");
}

/* A query's columns are renamed, since their own names may repeat. */
static void
put_columns(const haul_dump *dump, bool as_expressions, haul_buffer *sql)
{
    for (size_t i = 0; i < dump->table.count; i++)
    {
        char *name = dump->query != NULL ? haul_string("c%zu", i)
                                         : haul_string("%s", dump->table.attributes[i].sql_name);

        haul_putf(sql, "%s", i > 0 ? ", " : "");

        /* A cast to text is not always the output function, and IS NULL looks inside rows. */
        if (as_expressions && haul_recode_wants_text(dump, i))
            haul_putf(sql,
                      "CASE pg_catalog.num_nulls(%s) WHEN 0 THEN pg_catalog.format('%%s', %s) END",
                      name, name);
        else
            haul_putf(sql, "%s", name);
        free(name);
    }
}

/* The last range is open, as the table may have grown since it was measured. */
static void
put_range(const haul_dump *dump, size_t part, haul_buffer *sql)
{
    size_t parts = dump->connection_count;

    haul_putf(sql, " WHERE ctid >= '(%" PRIu64 ",0)'", dump->blocks * part / parts);
    if (part + 1 < parts)
        haul_putf(sql, " AND ctid < '(%" PRIu64 ",0)'", dump->blocks * (part + 1) / parts);
}

static void
put_source(const haul_dump *dump, size_t part, haul_buffer *sql)
{
    bool as_it_is = dump->connection_count == 1 && !dump->lacks_columns;

    for (size_t i = 0; i < dump->table.count; i++)
        as_it_is = as_it_is && !haul_recode_wants_text(dump, i);
    if (as_it_is && dump->query != NULL)
        haul_putf(sql, "(%s)", dump->query);
    else if (as_it_is && dump->relation.kind == 'r')
        haul_putf(sql, "%s", dump->relation.sql_name);
    else
    {
        haul_putf(sql, "(SELECT ");
        put_columns(dump, true, sql);
        if (dump->query != NULL)
        {
            haul_putf(sql, " FROM (%s) AS q (", dump->query);
            put_columns(dump, false, sql);
            haul_putf(sql, ")");
        }
        else
            haul_putf(sql, " FROM %s%s", only(dump), dump->relation.sql_name);
        if (dump->connection_count > 1)
            put_range(dump, part, sql);
        haul_putf(sql, ")");
    }
}

/* The header is the client's to write, once. */
static void
put_options(const haul_dump *dump, haul_buffer *sql)
{
    static const char *const wires[] = {[HAUL_DUMP_TEXT] = "text", [HAUL_DUMP_BINARY] = "binary"};
    bool final = dump->wire == HAUL_DUMP_FINAL;

    haul_putf(sql, "FORMAT %s", final ? dump->format->name : wires[dump->wire]);
    for (size_t i = 0; final && i < dump->setup.option_count; i++)
        if (strcmp(dump->setup.options[i].name, "header") != 0)
        {
            haul_putf(sql, ", ");
            haul_put_name(sql, dump->setup.options[i].name);
            haul_putf(sql, " ");
            haul_put_literal(sql, dump->setup.options[i].value);
        }
}

/* It shares its SQLSTATE with every other lack of privilege, and its text may be translated. */
static bool
is_row_security_error(const PGresult *result)
{
    const char *function = PQresultErrorField(result, PG_DIAG_SOURCE_FUNCTION);

    return function != NULL && strcmp(function, "check_enable_rls") == 0;
}

void
haul_export_start(haul_dump *dump)
{
    for (size_t part = 0; part < dump->connection_count; part++)
    {
        PGconn *connection = dump->connections[part];
        haul_buffer sql = {0};
        PGresult *result;

        haul_putf(&sql, "COPY ");
        put_source(dump, part, &sql);
        haul_putf(&sql, " TO STDOUT (");
        put_options(dump, &sql);
        haul_putf(&sql, ")");

        haul_run(connection, "SET LOCAL row_security = %s", dump->row_security ? "on" : "off");
        result = PQexecParams(connection, sql.data, 0, NULL, NULL, NULL, NULL, 0);
        if (is_row_security_error(result))
            haul_die(HAUL_EXIT_FAILED,
                     "%s\nhint: Row security would leave rows out. To dump just those that you "
                     "may see, pass --enable-row-security.",
                     PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
        if (PQresultStatus(result) != PGRES_COPY_OUT)
            haul_die_server(connection, result, NULL);
        PQclear(result);
        haul_buffer_free(&sql);
    }
}
