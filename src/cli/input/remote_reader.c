/*
 * remote_reader.c: reads COPY TO from another server.
 *
 * Rows come in binary if every column has the same built-in type on both sides.  Otherwise they
 * come as text, under settings that make it read the same on any server.
 */
#include "cli/input/remote_reader.h"

#include "cli/input/name_index.h"
#include "core/format/builtin.h"
#include "core/scan/kernel.h"

#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>

#define SUBJECT "the source"

/* The server sends no longer row: its MaxAllocSize. */
#define LONGEST_ROW (((size_t) 1 << 30) - 1)

struct haul_remote_table
{
    haul_remote_options options;
    haul_login login;
    PGconn *connection; /* NULL once the rows are read */
    char *name;         /* for messages */
    char *query;
    haul_relation relation; /* this, `stored` and is_plain are only for --from-table */
    haul_table stored;      /* the catalog's columns, which `table` points into */
    bool is_plain;          /* COPY can name the table, which is faster than a query */
    haul_table table;       /* the query's columns */
};

typedef struct remote_reader
{
    haul_row_reader reader;
    haul_source source; /* the bytes of the COPY */
    haul_remote_table *remote;
    const haul_table *target;
    const bool *supplied; /* as in haul_column_list */

    char *message; /* from libpq, and partly read */
    size_t message_length, message_read;
    bool ended;
    uint64_t rows; /* as the server counts them, once ended */
} remote_reader;

/*
 * Starts the transaction on the other server.  Under READ COMMITTED, COPY takes its snapshot once
 * the source is locked: to an older snapshot, a table that was truncated or rewritten meanwhile
 * looks empty.  row_security = off makes a policy an error, where it would otherwise leave rows out
 * unseen.
 */
static const char begin_sql[] =
    "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY; SET LOCAL DateStyle = ISO;"
    " SET LOCAL IntervalStyle = iso_8601; SET LOCAL extra_float_digits = 3;"
    " SET LOCAL row_security = off; SET LOCAL idle_in_transaction_session_timeout = 0";

/* Finds and locks the table of --from-table, and learns its columns. */
static void
describe_table(haul_remote_table *remote, const char *name)
{
    haul_relation *relation = &remote->relation;
    const haul_table *stored = &remote->stored;
    bool has_children;

    do
    {
        if (!haul_find_relation(remote->connection, name, relation))
            haul_throw(HAUL_EXIT_FAILED, SUBJECT " has no table %s", name);
    } while (!haul_lock_relation(remote->connection, name, relation, HAUL_LOCK_READ));
    remote->name = haul_string(SUBJECT "'s %s", relation->label);
    remote->query = haul_string("TABLE %s", relation->sql_name);
    remote->table = haul_table_of_query(remote->connection, remote->query);

    /* Only the query has generated columns, and only the catalog has NOT NULL and the like. */
    remote->stored = haul_table_of_relation(remote->connection, relation);
    for (size_t i = 0; i < stored->count; i++)
    {
        const char *column = stored->columns[i].name;
        int field = haul_column_named(&remote->table, column);

        remote->table.not_null[field] = stored->not_null[i];
        remote->table.columns[field] = stored->columns[i];
    }
    has_children = relation->kind != 'p' &&
                   haul_run(remote->connection,
                            "SELECT FROM pg_catalog.pg_inherits WHERE inhparent = %s LIMIT 1",
                            relation->oid) > 0;
    if (has_children && relation->manager == HAUL_MANAGER_NONE)
        haul_warning("%s is copied with the rows of its children by inheritance\n"
                     "hint: Choose with --from-query 'TABLE %s' or 'TABLE ONLY %s'.",
                     remote->name, relation->label, relation->label);
    remote->is_plain =
        stored->count == remote->table.count && relation->kind == 'r' && !has_children;
}

haul_remote_table *
haul_remote_table_open(const haul_remote_options *options)
{
    haul_remote_table *remote = haul_alloc(1, sizeof(*remote));

    remote->options = *options;
    remote->login =
        (haul_login){.dbname = options->conninfo, .never_prompt = options->never_prompt};
    remote->connection = haul_connect(&remote->login);
    haul_resource_remember(remote, haul_remote_table_close);
    haul_run(remote->connection, "%s", begin_sql);
    if (options->lock_timeout != NULL)
        PQclear(haul_query(remote->connection,
                           "SELECT pg_catalog.set_config('lock_timeout', $1, true)", 1,
                           options->lock_timeout));
    if (options->table != NULL)
        describe_table(remote, options->table);
    else
    {
        remote->name = haul_string(SUBJECT "'s query");
        remote->query = haul_bare_query(options->query);
        remote->table = haul_table_of_query(remote->connection, remote->query);
    }
    haul_resource_forget(remote);
    return remote;
}

void
haul_remote_table_close(void *self)
{
    haul_remote_table *remote = self;

    if (remote == NULL)
        return;
    haul_resource_forget(remote);
    if (remote->connection != NULL)
        haul_disconnect(remote->connection);
    haul_table_free(&remote->table);
    haul_table_free(&remote->stored);
    haul_relation_free(&remote->relation);
    free(remote->login.password);
    free(remote->query);
    free(remote->name);
    free(remote);
}

const haul_table *
haul_remote_table_columns(const haul_remote_table *remote)
{
    return &remote->table;
}

void
haul_remote_table_check_apart(const haul_remote_table *remote, PGconn *connection,
                              const haul_relation *locked, bool truncates)
{
    static const char family_sql[] =
        "SELECT pg_catalog.string_agg(oid::pg_catalog.text, ',') FROM (SELECT $1::pg_catalog.oid"
        " UNION SELECT relid FROM pg_catalog.pg_partition_tree($1::pg_catalog.oid)"
        " UNION SELECT pg_catalog.pg_partition_ancestors($1::pg_catalog.oid)) AS family (oid)";
    static const char locks_sql[] =
        "SELECT FROM pg_catalog.pg_locks WHERE pid = pg_catalog.pg_backend_pid() AND relation IN";
    char *there = haul_server_identity(remote->connection);

    /* Listing partitions locks them, so the source's connection must not be the one to do it. */
    char *oids = haul_query_value(connection, family_sql, 1, locked->oid);

    /* Describing the query has locked what it reads, so the remote connection's locks show that. */
    if (haul_reaches_server(connection, there) &&
        haul_run(remote->connection, "%s (%s)", locks_sql, oids) > 0)
        haul_throw(HAUL_EXIT_USAGE, SUBJECT " reads %s, which %s", locked->label,
                   truncates ? "--truncate would lock\nhint: Use --replace."
                             : "--rebuild-indexes would lock");
    free(oids);
    free(there);
}

/* ---- The reader ---- */

/* Waits for the COPY's next message, or for its end.  Throws if either side has failed. */
static void
next_message(remote_reader *self)
{
    PGconn *connection = self->remote->connection;
    struct pollfd watched = {.fd = PQsocket(connection), .events = POLLIN};
    PGresult *result;
    int length;

    PQfreemem(self->message);
    while ((length = PQgetCopyData(connection, &self->message, true)) == 0)
    {
        haul_check_failure();

        /* Read even after a timeout: poll() cannot see bytes that TLS has already decrypted. */
        (void) poll(&watched, 1, HAUL_FAILURE_POLL_MILLISECONDS);
        if (!PQconsumeInput(connection))
            break;
    }
    self->message_read = 0;
    self->message_length = length > 0 ? (size_t) length : 0;
    if (length > 0)
        return;

    /* -1 is the end of the data, and the result says whether that was all. */
    result = length == -1 ? PQgetResult(connection) : NULL;
    if (PQresultStatus(result) != PGRES_COMMAND_OK)
        haul_throw_server_error(connection, result, SUBJECT " failed");
    self->rows = strtoull(PQcmdTuples(result), NULL, 10);
    self->ended = true;
    PQclear(result);
}

/* A haul_source.read that fills the caller's memory with the COPY's messages. */
static haul_read_result
remote_read(haul_source *source, char *data, size_t size, bool wait, size_t *got, haul_error *error)
{
    remote_reader *self = (remote_reader *) ((char *) source - offsetof(remote_reader, source));
    size_t filled = 0;

    while (filled < size && !self->ended)
    {
        size_t length = haul_min(self->message_length - self->message_read, size - filled);

        if (length > 0)
            memcpy(data + filled, self->message + self->message_read, length);
        filled += length;
        self->message_read += length;
        if (self->message_read == self->message_length)
            next_message(self);
    }
    *got = filled;
    return filled > 0 ? HAUL_READ_DATA : HAUL_READ_END;
}

/* The routine->rows(). What a server has written needs no checking or normalizing. */
static haul_rows_end
remote_rows(haul_row_reader *reader, haul_row_walk *walk, haul_batch *batch,
            haul_rows_report *report)
{
    *report = (haul_rows_report){.field = HAUL_NO_COLUMN};
    if (haul_next_rows(walk, batch, &report->error) || report->error.kind == HAUL_ERROR_END_MARKER)
        return HAUL_ROWS_GOOD;
    return HAUL_ROWS_THEN_BAD;
}

static bool
remote_restore(const haul_row_reader *reader, const char *row, size_t length, haul_buffer *out)
{
    return haul_buffer_append(out, row, length);
}

static void
remote_progress(const haul_row_reader *reader, uint64_t *done, uint64_t *total)
{
    *done = *total = 0;
}

/* Warns of the target's columns that a remote table lacks.  A query lacks them on purpose. */
static void
remote_warn(haul_row_reader *reader)
{
    const remote_reader *self = (remote_reader *) reader;
    const haul_table *target = self->target;
    bool *filled = haul_alloc(target->count, sizeof(bool));
    haul_buffer names = {0};

    for (size_t field = 0; field < reader->setup.column_count; field++)
        if (reader->column_of[field] != HAUL_NO_COLUMN)
            filled[reader->column_of[field]] = true;
    for (size_t column = 0; column < target->count; column++)
        if (!filled[column] && !target->attributes[column].is_numbered &&
            (self->supplied == NULL || !self->supplied[column]))
            haul_putf(&names, "%s%s", names.length > 0 ? ", " : "",
                      target->attributes[column].sql_name);
    if (names.length > 0 && self->remote->options.table != NULL)
        haul_warning("%s lacks columns, which get their defaults: %s\n"
                     "hint: If that is meant, list the columns to load with --from-query.",
                     reader->name, names.data);
    haul_buffer_free(&names);
    free(filled);
}

/* Checks the count of rows, and disconnects: the commit must not wait for the source's locks. */
static uint64_t
remote_finish(haul_row_reader *reader, uint64_t rows)
{
    const remote_reader *self = (remote_reader *) reader;

    if (!self->ended || self->rows != rows)
        haul_throw(HAUL_EXIT_REFUSED, SUBJECT " sent %" PRIu64 " rows, but %" PRIu64 " arrived",
                   self->rows, rows);
    haul_disconnect(self->remote->connection);
    self->remote->connection = NULL;
    return 0;
}

static void
remote_close(haul_row_reader *reader)
{
    PQfreemem(((remote_reader *) reader)->message);
    free((int *) reader->column_of);
    free((void *) reader->written_names);
}

static const haul_row_reader_routine remote_routine = {
    remote_rows, remote_restore, NULL, remote_progress, remote_warn, remote_finish, remote_close};

/*
 * Makes a field of each remote column, matched with the destination's by name, and appends their
 * names to `list`.  Returns whether they can all come in binary.
 */
static bool
match_columns(haul_row_reader *reader, const haul_remote_table *remote,
              const haul_destination *destination, const haul_column_list *wanted,
              haul_buffer *list)
{
    const haul_table *target = &destination->table;
    haul_name_index generated = {target->generated_count, target->generated};
    haul_setup *setup = &reader->setup;
    int *column_of = haul_alloc(remote->table.count, sizeof(int));
    const char **names = haul_alloc(remote->table.count, sizeof(char *));
    bool binary = wanted->supplied == NULL; /* --set reads text */

    setup->columns = haul_alloc(remote->table.count, sizeof(haul_column));
    reader->column_of = column_of;
    reader->written_names = names;
    for (size_t i = 0; i < remote->table.count; i++)
    {
        const haul_column_info *theirs = &remote->table.attributes[i];
        const char *name = remote->table.columns[i].name;
        int column = haul_column_named(target, name);
        bool is_unwanted = column == HAUL_NO_COLUMN && !haul_field_is_read(wanted, name);

        if (is_unwanted && haul_look_up(&generated, name, /* loosely = */ false) != HAUL_NO_COLUMN)
            continue;
        if (is_unwanted)
            haul_throw(HAUL_EXIT_DATA,
                       "%s has a column \"%s\", but %s does not\n"
                       "hint: Choose among %s with --from-query.",
                       remote->name, name, destination->relation.label, haul_column_names(target));
        binary = binary && theirs->has_binary &&
                 (theirs->base_type == target->attributes[column].base_type ||
                  (remote->table.columns[i].type == HAUL_TYPE_ENUM &&
                   target->columns[column].type == HAUL_TYPE_ENUM));
        haul_putf(list, "%s%s", list->length > 0 ? ", " : "", theirs->sql_name);
        column_of[setup->column_count] = column;
        names[setup->column_count] = name;
        setup->columns[setup->column_count++] =
            column != HAUL_NO_COLUMN ? target->columns[column] : remote->table.columns[i];
    }
    if (setup->column_count == 0)
        haul_throw(HAUL_EXIT_DATA, "%s has no column that can be loaded", remote->name);
    return binary;
}

haul_row_reader *
haul_remote_table_read(haul_remote_table *remote, const haul_destination *destination,
                       const haul_column_list *wanted)
{
    remote_reader *self = haul_alloc(1, sizeof(*self));
    haul_row_reader *reader = &self->reader;
    const haul_format *format;
    haul_buffer list = {0};
    char *sql;

    *self = (remote_reader){.reader = {.routine = &remote_routine,
                                       .name = remote->name,
                                       .setup.host = &haul_kernel_find("auto")->host,
                                       .verbatim = true,
                                       .counts_lines = remote->options.as_csv},
                            .source.read = remote_read,
                            .remote = remote,
                            .target = &destination->table,
                            .supplied = wanted->supplied};
    haul_resource_remember(reader, haul_row_reader_close);
    format = match_columns(reader, remote, destination, wanted, &list) ? &haul_binary_format
                                                                       : &haul_text_format;
    if (remote->options.as_csv)
        format = &haul_csv_format;
    reader->format = format;
    reader->summary = format->name;
    haul_row_reader_start(reader, &self->source, NULL, LONGEST_ROW);

    if (remote->is_plain)
        sql = haul_string("COPY %s (%s) TO STDOUT (FORMAT %s)", remote->relation.sql_name,
                          list.data, format->name);
    else
        sql = haul_string("COPY (SELECT %s FROM (%s) AS source) TO STDOUT (FORMAT %s)", list.data,
                          remote->query, format->name);
    haul_start_copy(remote->connection, sql);
    free(sql);
    haul_buffer_free(&list);
    haul_resource_forget(reader);
    return reader;
}
