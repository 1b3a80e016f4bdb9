/*
 * remote_reader.c: reads COPY TO from another server.
 *
 * Rows come in binary if every column has the same built-in type on both sides.  Otherwise they
 * come as text, under settings that make it read the same on any server.
 */
#include "cli/input/remote_reader.h"

#include "cli/commands/load/load.h"
#include "cli/detect/sniff.h"
#include "core/format/builtin.h"
#include "core/scan/kernel.h"

#include <inttypes.h>
#include <stdlib.h>

#define SUBJECT "the source"
#define LONGEST_ROW (((size_t) 1 << 30) - 1)

struct haul_remote
{
    haul_source source;
    haul_login login;
    PGconn *connection;
    const char *query;
    haul_table table;
    const char *plain_table; /* if COPY can name it directly, which is faster than a query */
    haul_input input;

    char *message; /* from libpq, and partly read */
    size_t message_length, message_read;
    bool ended;
    uint64_t rows; /* as the server counts them, once ended */
};

/*
 * The COPY takes its own snapshot, once the source is locked: to an older one, a table that was
 * truncated or rewritten meanwhile looks empty.  row_security = off makes a policy an error, where
 * it would otherwise leave rows out unseen.
 */
static const char begin_sql[] =
    "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY; SET LOCAL DateStyle = ISO;"
    " SET LOCAL IntervalStyle = iso_8601; SET LOCAL extra_float_digits = 3;"
    " SET LOCAL row_security = off; SET LOCAL idle_in_transaction_session_timeout = 0";

static void
describe_table(haul_remote *remote, const char *name)
{
    haul_relation relation;
    haul_table stored;
    bool has_children;

    do
    {
        if (!haul_find_relation(remote->connection, name, &relation))
            haul_die(HAUL_EXIT_FAILED, SUBJECT " has no table %s", name);
    } while (!haul_lock_relation(remote->connection, name, &relation, HAUL_LOCK_READ));
    remote->input.name = haul_string(SUBJECT "'s %s", relation.label);
    remote->query = haul_string("TABLE %s", relation.sql_name);
    remote->table = haul_describe_query(remote->connection, remote->query);

    /* Only the query has the generated columns, and only the table knows the rest. */
    stored = haul_describe_table(remote->connection, &relation);
    for (size_t i = 0; i < stored.count; i++)
    {
        const char *column = stored.columns[i].name;
        int field = haul_column_named(&remote->table, column, strlen(column));

        remote->table.not_null[field] = stored.not_null[i];
        remote->table.columns[field] = stored.columns[i];
    }
    has_children = relation.kind != 'p' &&
                   haul_run(remote->connection,
                            "SELECT FROM pg_catalog.pg_inherits WHERE inhparent = %s LIMIT 1",
                            relation.oid) > 0;
    if (has_children)
        haul_warning("%s is copied with the rows of its children by inheritance\n"
                     "hint: Choose with --from-query 'TABLE %s' or 'TABLE ONLY %s'.",
                     remote->input.name, relation.label, relation.label);
    if (stored.count == remote->table.count && relation.kind == 'r' && !has_children)
        remote->plain_table = relation.sql_name;
}

haul_remote *
haul_remote_connect(const haul_request *request)
{
    haul_remote *remote = haul_alloc(1, sizeof(*remote));

    remote->login =
        (haul_login){.dbname = request->from, .never_prompt = request->login.never_prompt};
    remote->connection = haul_connect(&remote->login);
    haul_run(remote->connection, "%s", begin_sql);
    if (request->lock_timeout != NULL)
        PQclear(haul_query(remote->connection,
                           "SELECT pg_catalog.set_config('lock_timeout', $1, true)", 1,
                           request->lock_timeout));
    if (request->from_table != NULL)
        describe_table(remote, request->from_table);
    else
    {
        remote->input.name = SUBJECT "'s query";
        remote->query = haul_bare_query(request->from_query);
        remote->table = haul_describe_query(remote->connection, remote->query);
    }
    return remote;
}

char *
haul_remote_create_sql(const haul_remote *remote, const char *table)
{
    haul_buffer sql = {0};

    haul_putf(&sql, "CREATE TABLE %s (", table);
    for (size_t i = 0; i < remote->table.count; i++)
        haul_putf(&sql, "%s%s %s%s", i > 0 ? ", " : "", remote->table.attributes[i].sql_name,
                  remote->table.columns[i].type_name, remote->table.not_null[i] ? " NOT NULL" : "");
    haul_putf(&sql, ")");
    return sql.data;
}

/* Describing the source has locked what it reads. */
void
haul_remote_check_apart(const haul_remote *remote, const haul_load *load)
{
    static const char identity[] =
        "SELECT extract(epoch FROM pg_catalog.pg_postmaster_start_time()) || "
        "pg_catalog.current_database()";
    static const char family_sql[] =
        "SELECT pg_catalog.string_agg(oid::pg_catalog.text, ',') FROM (SELECT $1::pg_catalog.oid"
        " UNION SELECT relid FROM pg_catalog.pg_partition_tree($1::pg_catalog.oid)"
        " UNION SELECT pg_catalog.pg_partition_ancestors($1::pg_catalog.oid)) AS family (oid)";
    static const char locks_sql[] =
        "SELECT FROM pg_catalog.pg_locks WHERE pid = pg_catalog.pg_backend_pid() AND relation IN";
    char *there = haul_query_value(remote->connection, identity, 0);
    char *here = haul_query_value(load->connection, identity, 0);

    /* Listing partitions locks them, so the source's connection must not be the one to do it. */
    char *oids = haul_query_value(load->connection, family_sql, 1, load->destination.relation.oid);

    if (strcmp(here, there) == 0 && haul_run(remote->connection, "%s (%s)", locks_sql, oids) > 0)
        haul_die(HAUL_EXIT_USAGE,
                 SUBJECT " reads %s, which --truncate would lock\nhint: Use --replace.",
                 load->destination.relation.label);
    free(oids);
    free(here);
    free(there);
}

static void
next_message(haul_remote *remote)
{
    int length = PQgetCopyData(remote->connection, &remote->message, false);
    PGresult *result;

    remote->message_read = 0;
    remote->message_length = length > 0 ? (size_t) length : 0;
    if (length >= 0)
        return;
    result = length == -1 ? PQgetResult(remote->connection) : NULL;
    if (PQresultStatus(result) != PGRES_COMMAND_OK)
        haul_die_server(remote->connection, result, SUBJECT " failed");
    remote->rows = strtoull(PQcmdTuples(result), NULL, 10);
    remote->ended = true;
    PQclear(result);
}

static haul_read_result
remote_read(haul_source *source, char *data, size_t size, bool wait, size_t *got, haul_error *error)
{
    haul_remote *remote = (haul_remote *) source;
    size_t filled = 0;

    while (filled < size && !remote->ended)
    {
        size_t length = haul_min(remote->message_length - remote->message_read, size - filled);

        if (length > 0)
            memcpy(data + filled, remote->message + remote->message_read, length);
        filled += length;
        remote->message_read += length;
        if (remote->message_read == remote->message_length)
        {
            PQfreemem(remote->message);
            next_message(remote);
        }
    }
    *got = filled;
    return filled > 0 ? HAUL_READ_DATA : HAUL_READ_END;
}

static bool
is_generated(const haul_table *table, const char *name)
{
    for (size_t i = 0; i < table->generated_count; i++)
        if (strcmp(table->generated[i], name) == 0)
            return true;
    return false;
}

/* Matches the columns by name, and lists them.  Returns whether they can all come in binary. */
static bool
match_columns(haul_remote *remote, const haul_load *load, haul_buffer *list)
{
    const haul_table *target = &load->destination.table;
    haul_setup *setup = &remote->input.setup;
    bool binary = true;

    setup->columns = haul_alloc(remote->table.count, sizeof(haul_column));
    remote->input.column_of = haul_alloc(remote->table.count, sizeof(int));
    for (size_t i = 0; i < remote->table.count; i++)
    {
        const haul_attribute *theirs = &remote->table.attributes[i];
        const char *name = remote->table.columns[i].name;
        int column = haul_column_named(target, name, strlen(name));

        if (column == HAUL_NO_COLUMN && is_generated(target, name))
            continue;
        if (column == HAUL_NO_COLUMN)
            haul_die(HAUL_EXIT_DATA,
                     "%s has a column \"%s\", but %s does not\n"
                     "hint: Choose among %s with --from-query.",
                     remote->input.name, name, load->destination.relation.label,
                     haul_column_names(target));
        binary = binary && theirs->has_binary &&
                 (theirs->base_type == target->attributes[column].base_type ||
                  (remote->table.columns[i].type == HAUL_TYPE_ENUM &&
                   target->columns[column].type == HAUL_TYPE_ENUM));
        haul_putf(list, "%s%s", list->length > 0 ? ", " : "", theirs->sql_name);
        remote->input.column_of[setup->column_count] = column;
        setup->columns[setup->column_count++] = target->columns[column];
    }
    if (setup->column_count == 0)
        haul_die(HAUL_EXIT_DATA, "%s has no column that can be loaded", remote->input.name);
    return binary;
}

haul_input *
haul_remote_open(haul_remote *remote, const haul_load *load)
{
    haul_input *input = &remote->input;
    haul_buffer list = {0};
    haul_error error;
    char *sql;

    bool binary = match_columns(remote, load, &list);

    remote->source = (haul_source){.read = remote_read};
    input->source = &remote->source;
    input->format = binary ? &haul_binary_format : &haul_text_format;

    /* A rejected row must be fit to mend, and to be recognised when it is loaded again. */
    if (load->request.rejects != NULL)
        input->format = &haul_csv_format;
    input->summary = input->format->name;
    input->reader = input->format->reader;
    input->verbatim = true;
    input->longest_row = LONGEST_ROW;
    input->setup.host = &haul_kernel_find("auto")->host;
    input->state = input->reader->open(&input->setup, &error);
    if (input->state == NULL)
        haul_die_of(&error, input->name);

    if (remote->plain_table != NULL)
        sql = haul_string("COPY %s (%s) TO STDOUT (FORMAT %s)", remote->plain_table, list.data,
                          input->format->name);
    else
        sql = haul_string("COPY (SELECT %s FROM (%s) AS source) TO STDOUT (FORMAT %s)", list.data,
                          remote->query, input->format->name);
    haul_start_copy(remote->connection, sql);
    free(sql);
    haul_buffer_free(&list);
    return input;
}

void
haul_remote_finish(haul_remote *remote, uint64_t rows)
{
    if (!remote->ended || remote->rows != rows)
        haul_die(HAUL_EXIT_REFUSED, SUBJECT " sent %" PRIu64 " rows, but %" PRIu64 " arrived",
                 remote->rows, rows);
    haul_disconnect(remote->connection);
}
