/*
 * export.c: locks the table, shares a snapshot among connections, and writes their COPY
 * statements.
 *
 * The table is locked before the snapshot is taken, because TRUNCATE and some rewrites make a table
 * look empty to an older snapshot.  Its name and columns are read under that lock.  Connections
 * divide the table by ranges of blocks, named through the table that the user gave, so that its
 * privileges and policies apply and not its partitions'.
 */
#include "cli/commands/dump/export.h"

#include "cli/commands/dump/pattern.h"
#include "cli/db/destination.h"
#include "cli/db/large_messages.h"
#include "cli/db/server_error.h"

#include <inttypes.h>
#include <stdlib.h>

/*
 * As HAUL_DUMP_BEGIN_SQL, for when LOCK TABLE cannot be used.  A first statement takes the locks,
 * and READ COMMITTED lets the COPY take its snapshot after that.
 */
#define BEGIN_UNLOCKED_SQL HAUL_DUMP_BEGIN_SQL "SET TRANSACTION ISOLATION LEVEL READ COMMITTED"

/*
 * A query that finds a row if this session has locked a table that its snapshot does not show, or
 * shows with another file.  The catalogs are read under the snapshot, and the functions see the
 * present.  Only an index has the property, true or false.
 */
#define REWRITTEN_SQL                                                                              \
    "SELECT FROM pg_catalog.pg_locks l LEFT JOIN pg_catalog.pg_class c ON c.oid = l.relation"      \
    " WHERE l.pid = pg_catalog.pg_backend_pid() AND l.locktype = 'relation'"                       \
    "   AND pg_catalog.pg_index_has_property(l.relation, 'clusterable') IS NULL"                   \
    "   AND (c.oid IS NULL"                                                                        \
    "        OR c.relfilenode NOT IN (0, coalesce(pg_catalog.pg_relation_filenode(c.oid), 0)))"

/*
 * A query about the table $1, or its partitions if it has any.  The fields are the number of blocks
 * of the largest, the estimated number of rows in all, and whether all are heaps.
 */
#define MEASURE_SQL                                                                                \
    "SELECT max(pg_catalog.pg_relation_size(c.oid))"                                               \
    "         / pg_catalog.current_setting('block_size')::pg_catalog.int8,"                        \
    "       sum(greatest(reltuples, 0)::pg_catalog.float8),"                                       \
    "       bool_and(relkind = 'r' AND amhandler::pg_catalog.text = 'heap_tableam_handler')"       \
    "  FROM pg_catalog.pg_class c LEFT JOIN pg_catalog.pg_am a ON a.oid = relam"                   \
    " WHERE relkind <> 'p' AND c.oid IN (" HAUL_TREE_SQL ")"

/*
 * Adds a connection, and runs `begin` there to import the snapshot.  Returns NULL on success, and
 * otherwise the reason why no connection was added. Another session may already be queued for an
 * exclusive lock, behind the first connection's lock. A further connection that waited behind that
 * session would wait for ever, and the server would see no deadlock; hence NOWAIT.
 */
static const char *
add_connection(haul_export *self, const char *begin)
{
    PGconn *connection = haul_connect_beside(self->connections[0], begin);
    PGresult *result;

    if (connection == NULL)
        return "a further connection led to another server";
    result =
        haul_exec(connection, "LOCK TABLE %s IN ACCESS SHARE MODE NOWAIT", self->relation.own_rows);
    if (haul_state_is(result, HAUL_LOCK_NOT_AVAILABLE))
    {
        PQclear(result);
        haul_disconnect(connection);
        return "another session is waiting to lock the table";
    }
    PQclear(haul_check_result(connection, result));
    self->connections[self->connection_count++] = connection;
    return NULL;
}

char *
haul_export_snapshot(PGconn *connection)
{
    return haul_query_value(connection,
                            "SELECT pg_catalog.format('" HAUL_DUMP_BEGIN_SQL
                            "SET TRANSACTION SNAPSHOT %L',"
                            " pg_catalog.pg_export_snapshot())",
                            0);
}

/* Exports the snapshot, and adds connections up to `jobs` or the first obstacle. */
static void
add_connections(haul_export *self)
{
    char *begin = haul_export_snapshot(self->connections[0]);
    const char *obstacle = NULL;

    while (obstacle == NULL && self->connection_count < (size_t) self->jobs)
        obstacle = add_connection(self, begin);
    if (obstacle != NULL)
        haul_notice("using %zu connection%s: %s", self->connection_count,
                    haul_plural(self->connection_count), obstacle);
    if (self->relation.manager == HAUL_MANAGER_TIMESCALEDB)
        self->times = haul_divide_hypertable(&self->table.arena, self->connections[0],
                                             self->relation.oid, self->connection_count);
    free(begin);
}

/*
 * Begins the transaction for rows that LOCK TABLE cannot lock.  Reading the rows twice needs one
 * snapshot throughout, which haul_export_aggregate() then has to check.
 */
static void
begin_unlocked(haul_export *self)
{
    self->is_locked_late = self->finds_precision;
    haul_run(self->connections[0], self->is_locked_late ? HAUL_DUMP_BEGIN_SQL : BEGIN_UNLOCKED_SQL);
}

/*
 * Finds the table, and begins the transaction with the table locked.  Returns whether further
 * connections can share the snapshot, which is so only after LOCK TABLE.  That statement and ctid
 * both need an ordinary or partitioned table, and SELECT on the whole of it.
 */
static bool
lock_table(haul_export *self)
{
    PGconn *connection = self->connections[0];
    haul_relation *relation = &self->relation;

    for (;; haul_run(connection, "ROLLBACK"))
    {
        if (!haul_find_relation(connection, self->table_name, relation))
            haul_throw(HAUL_EXIT_FAILED, "table \"%s\" does not exist%s", self->table_name,
                       haul_parse_name_pattern(&self->table.arena, self->table_name).has_wildcards
                           ? "\nhint: A pattern needs -o FOLDER/."
                           : "");
        if (strchr("rp", relation->kind) != NULL &&
            haul_run(connection,
                     "SELECT WHERE pg_catalog.has_table_privilege(%s::pg_catalog.oid, 'SELECT')",
                     relation->oid) == 1)
        {
            haul_run(connection, HAUL_DUMP_BEGIN_SQL "LOCK TABLE %s IN ACCESS SHARE MODE",
                     relation->own_rows);
            if (haul_still_names(connection, self->table_name, relation))
                return true;
        }
        else
        {
            begin_unlocked(self);
            if (haul_lock_relation(connection, self->table_name, relation, HAUL_LOCK_READ))
                return false;
        }
    }
}

/*
 * Leaves out the columns that the role may not read, with a warning.  If the role may read none,
 * all are kept, so that COPY reports the error.
 */
static void
drop_forbidden_columns(haul_export *self)
{
    haul_table *table = &self->table;
    haul_strings names = {0};
    size_t kept = 0;

    for (size_t i = 0; i < table->count; i++)
        if (!table->attributes[i].may_select)
            haul_arena_push(&table->arena, &names, "%s", table->attributes[i].sql_name);
        else
        {
            table->columns[kept] = table->columns[i];
            table->attributes[kept++] = table->attributes[i];
        }
    self->lacks_columns = kept > 0 && kept < table->count;
    if (!self->lacks_columns)
        return;
    table->count = kept;
    haul_warning("%s is dumped without the columns that you may not read: %s\n"
                 "hint: To choose the columns yourself, use --query.",
                 self->relation.label, haul_strings_join(&table->arena, &names, ", "));
}

void
haul_export_describe(haul_export *self)
{
    self->table = haul_table_of_relation(self->connections[0], &self->relation);
    if (self->table.count == 0)
        haul_throw(HAUL_EXIT_FAILED, "%s has no columns to dump", self->relation.label);
    drop_forbidden_columns(self);
}

/*
 * Reads the table's columns and size, and warns of what the dump will lack.  Returns whether ranges
 * of ctid, or of a hypertable's time, can divide the table.
 */
static bool
describe_table(haul_export *self)
{
    PGconn *connection = self->connections[0];
    const haul_relation *relation = &self->relation;
    PGresult *size = haul_query(connection, MEASURE_SQL, 1, relation->oid);
    bool divisible = haul_truth_at(size, 0, 2);

    self->blocks = (uint64_t) haul_number_at(size, 0, 0);
    self->expected_rows = strtod(PQgetvalue(size, 0, 1), NULL);
    PQclear(size);
    haul_export_describe(self);
    if (relation->manager != HAUL_MANAGER_NONE)
        return relation->manager == HAUL_MANAGER_TIMESCALEDB;
    if (relation->kind != 'p' &&
        haul_run(connection, "SELECT FROM pg_catalog.pg_inherits WHERE inhparent = %s LIMIT 1",
                 relation->oid) > 0)
        haul_warning("%s is dumped without the rows of its children by inheritance\n"
                     "hint: Choose with --query 'TABLE %s' or 'TABLE ONLY %s'.",
                     relation->label, relation->label, relation->label);
    return divisible;
}

/* Reads a query's columns, and gives them other names in SQL, since their own may repeat. */
static void
describe_query(haul_export *self)
{
    haul_table *table = &self->table;
    haul_strings aliases = {0};

    *table = haul_table_of_query(self->connections[0], self->query);
    for (size_t i = 0; i < table->count; i++)
    {
        haul_arena_push(&table->arena, &aliases, "c%zu", i);
        table->attributes[i].sql_name = aliases.items[i];
    }
    self->query_aliases = haul_strings_join(&table->arena, &aliases, ", ");
}

void
haul_export_begin(haul_export *self)
{
    PGconn *connection = haul_connect(&self->login);
    bool divisible = false;

    self->connections[self->connection_count++] = connection;
    if (self->query != NULL)
    {
        begin_unlocked(self);
        describe_query(self);
    }
    else
    {
        bool can_share = lock_table(self);

        divisible = describe_table(self) && can_share;
    }
    if (self->jobs > 1 && divisible)
        add_connections(self);
    else if (self->jobs > 1)
        haul_notice("using one connection: only a local table that you may read whole is divided");
}

/* Returns the fields of the wire: any key, and the columns in the forms that the encoder wants. */
static const char *
column_list(haul_export *self, const haul_dump_encoder *encoder)
{
    haul_arena *arena = &self->table.arena;
    haul_strings list = {0};

    if (encoder->has_keys)
        haul_arena_push(arena, &list, "%s", self->partitioning.key_sql);

    /* A cast to text is not always the output function, and IS NULL looks inside rows. */
    for (size_t i = 0; i < self->table.count; i++)
        haul_arena_push(
            arena, &list,
            haul_dump_encoder_wants_text(encoder, i)
                ? "CASE pg_catalog.num_nulls(%1$s) WHEN 0 THEN pg_catalog.format('%%s', %1$s) END"
                : "%s",
            self->table.attributes[i].sql_name);
    return haul_strings_join(arena, &list, ", ");
}

static bool
has_condition(const haul_export *self)
{
    return self->condition != NULL && *self->condition != '\0';
}

/* Appends a SELECT of a list from all the export's rows. */
static void
put_select(const haul_export *self, const char *list, haul_buffer *sql)
{
    if (self->query != NULL)
        haul_putf(sql, "SELECT %s FROM (%s) AS q (%s)", list, self->query, self->query_aliases);
    else
        haul_putf(sql, "SELECT %s FROM %s", list, self->relation.own_rows);
    if (has_condition(self))
        haul_putf(sql, " %s\n", self->condition);
}

/*
 * Appends the WHERE clause of connection number `share`.  The last range of blocks is open, as the
 * table may have grown since it was measured.
 */
static void
put_range(const haul_export *self, size_t share, haul_buffer *sql)
{
    size_t shares = self->connection_count;

    if (self->relation.manager == HAUL_MANAGER_TIMESCALEDB)
    {
        haul_putf(sql, " WHERE %s", share < self->times.count ? self->times.items[share] : "false");
        return;
    }
    haul_putf(sql, " WHERE ctid >= '(%" PRIu64 ",0)'", self->blocks * share / shares);
    if (share + 1 < shares)
        haul_putf(sql, " AND ctid < '(%" PRIu64 ",0)'", self->blocks * (share + 1) / shares);
}

/*
 * Appends what connection number `share` copies: the table or the query itself if that will do, or
 * a SELECT.
 */
static void
put_source(haul_export *self, const haul_dump_encoder *encoder, size_t share, haul_buffer *sql)
{
    size_t shares = self->connection_count;
    bool is_plain =
        shares == 1 && !self->lacks_columns && !has_condition(self) && !encoder->has_keys;

    for (size_t i = 0; i < self->table.count; i++)
        is_plain = is_plain && !haul_dump_encoder_wants_text(encoder, i);
    if (is_plain && self->query != NULL)
        haul_putf(sql, "(%s)", self->query);
    else if (is_plain && self->relation.kind == 'r' &&
             self->relation.manager != HAUL_MANAGER_TIMESCALEDB)
        haul_putf(sql, "%s (%s)", self->relation.sql_name, column_list(self, encoder));
    else
    {
        haul_putf(sql, "(");
        put_select(self, column_list(self, encoder), sql);
        if (shares > 1)
            put_range(self, share, sql);

        /* The rows of a query or a view keep their order within each partition. */
        if (encoder->has_keys)
            haul_putf(sql, " ORDER BY 1%s",
                      self->query != NULL || self->relation.kind == 'v'
                          ? ", pg_catalog.row_number() OVER ()"
                          : "");
        haul_putf(sql, ")");
    }
}

/*
 * Appends the rest of the COPY.  A header is left out, since the format's writer adds one for the
 * whole file.
 */
static void
put_options(PGconn *connection, const haul_dump_encoder *encoder, haul_buffer *sql)
{
    static const char *const wires[] = {[HAUL_DUMP_TEXT] = "text", [HAUL_DUMP_BINARY] = "binary"};
    const haul_option *options = encoder->setup.options;
    bool final = encoder->wire == HAUL_DUMP_FINAL;

    /* The wire is final only for the built-in formats, whose options have COPY's own names. */
    haul_putf(sql, " TO STDOUT (FORMAT %s", final ? encoder->format->name : wires[encoder->wire]);
    for (size_t i = 0; final && i < encoder->setup.option_count; i++)
        if (strcmp(options[i].name, "header") != 0)
        {
            haul_putf(sql, ", \"%s\" ", options[i].name);
            haul_put_sql_literal(connection, sql, options[i].value);
        }
    haul_putf(sql, ")");
}

/* Sends a statement that reads the export's rows, without waiting for its result. */
static void
send_statement(const haul_export *self, PGconn *connection, haul_buffer *sql)
{
    haul_run(connection, "SET LOCAL row_security = %s", self->row_security ? "on" : "off");
    haul_check_libpq(connection,
                     PQsendQueryParams(connection, sql->data, 0, NULL, NULL, NULL, NULL, 0));
    haul_buffer_free(sql);
}

/* Returns the first result of send_statement(), or throws if that has another status. */
static PGresult *
await_result(PGconn *connection, ExecStatusType status)
{
    PGresult *result = PQgetResult(connection);

    /* This error shares its SQLSTATE with every other lack of privilege. */
    if (haul_was_raised_in(result, "check_enable_rls"))
        haul_throw(HAUL_EXIT_FAILED, "%s\n" HAUL_ROW_SECURITY_HINT,
                   PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
    if (PQresultStatus(result) != status)
        haul_throw_server_error(connection, result, NULL);
    return result;
}

PGresult *
haul_export_aggregate(haul_export *self, const char *aggregates)
{
    PGconn *connection = self->connections[0];
    haul_buffer sql = {0};
    PGresult *result;

    /* Without aggregates, the statement only takes its locks. */
    put_select(self, aggregates, &sql);
    haul_putf(&sql, " LIMIT %d", *aggregates != '\0');
    send_statement(self, connection, &sql);
    result = await_result(connection, PGRES_TUPLES_OK);
    haul_check_libpq(connection, PQgetResult(connection) == NULL);
    if (self->is_locked_late && haul_query_finds(connection, REWRITTEN_SQL, 0))
        haul_throw(HAUL_EXIT_FAILED,
                   "a table was emptied, rewritten or replaced as the dump began\n"
                   "hint: Run the dump again.");
    return result;
}

/* A server that sorts does not answer until it has rows, so all are asked before any is awaited. */
void
haul_export_start(haul_export *self, const haul_dump_encoder *encoder)
{
    for (size_t share = 0; share < self->connection_count; share++)
    {
        PGconn *connection = self->connections[share];
        haul_buffer sql = {0};

        haul_putf(&sql, "COPY ");
        put_source(self, encoder, share, &sql);
        put_options(connection, encoder, &sql);
        haul_ask_for_large_messages(connection);
        send_statement(self, connection, &sql);
    }
    for (size_t share = 0; share < self->connection_count; share++)
        PQclear(await_result(self->connections[share], PGRES_COPY_OUT));
}
