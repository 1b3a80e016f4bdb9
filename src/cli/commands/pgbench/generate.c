/*
 * generate.c: fills pgbench's tables, with rows that the command or the server makes.
 *
 * The whole transaction is sent as one query, so that it costs a round trip for each COPY and no
 * more.  If the command is killed, the server is left in the middle of a COPY, or has all of its
 * rows.
 */
#include "cli/commands/pgbench/pgbench.h"

#include "cli/common/progress.h"
#include "cli/db/socket.h"
#include "core/format/binary.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* The size of a COPY message.  The server copies each once more, and this much stays in cache. */
#define MESSAGE_SIZE ((size_t) 64 * 1024)

/* More bytes than any row has in any form. */
#define LONGEST_ROW 64

/* How often a line of progress is printed, as by "pgbench -q". */
#define SECONDS_BETWEEN_LINES 5

/* The tables that have rows, in an order that lets them be filled with foreign keys in place. */
static const struct table_shape
{
    const char *name;
    int64_t rows_per_branch;
    bool null_filler; /* the filler column is NULL, rather than empty */
} tables[] = {
    {"branches", 1, true},
    {"tellers", HAUL_TELLERS_PER_BRANCH, true},
    {"accounts", HAUL_ACCOUNTS_PER_BRANCH, false},
};

/* One row for each of `tables`. */
const char haul_pgbench_facts_sql[] =
    "SELECT c.relkind = 'r',"
    "       EXISTS (SELECT FROM pg_catalog.pg_attribute"
    "               WHERE attrelid = c.oid AND attnum = 1 AND attlen = 8),"
    "       " HAUL_EXTENSION_IS_ON_SQL
    "  FROM (VALUES (1, 'pgbench_branches'), (2, 'pgbench_tellers'), (3, 'pgbench_accounts'))"
    "       AS t (place, name)"
    "  JOIN pg_catalog.pg_class c ON c.oid = t.name::pg_catalog.regclass ORDER BY t.place";

/* The fields of that query. */
enum
{
    CAN_FREEZE,
    ID_IS_BIGINT,
    HAS_EXTENSION
};

static const char *const wire_names[] = {
    [HAUL_PGBENCH_BINARY] = "binary", [HAUL_PGBENCH_TEXT] = "text", [HAUL_PGBENCH_HEX] = "hex"};

/* One table's rows on their way to the server. */
typedef struct row_stream
{
    const struct table_shape *table;
    haul_pgbench_wire wire;   /* HAUL_PGBENCH_NO_WIRE: the server makes them */
    int id_bytes;             /* 4 or 8 */
    int64_t total, sent;      /* rows */
    uint64_t bytes;           /* sent */
    double started, reported; /* when the COPY began, and when progress was last printed */
} row_stream;

/* Writes a number's digits at `to`, and returns their end.  A uint64_t has up to 20 digits. */
haul_inline char *
put_digits(char *to, uint64_t value, unsigned base)
{
    char digits[20];
    char *first = digits + sizeof(digits);
    size_t count;

    do
        *--first = "0123456789abcdef"[value % base];
    while ((value /= base) != 0);
    count = (size_t) (digits + sizeof(digits) - first);
    memcpy(to, first, count);
    return to + count;
}

/*
 * Writes an integer field at `to`, and returns its end.  A binary field is its length and then
 * `bytes` bytes; a text field is followed by a tab.
 */
haul_inline char *
put_integer(char *to, haul_pgbench_wire wire, int64_t value, int bytes)
{
    if (wire == HAUL_PGBENCH_BINARY)
        return haul_write_big_endian(haul_write_big_endian(to, bytes, 4), value, (size_t) bytes);
    if (wire == HAUL_PGBENCH_HEX && value > 9)
        to = put_digits(stpcpy(to, "0x"), (uint64_t) value, 16);
    else
        to = put_digits(to, (uint64_t) value, 10);
    *to = '\t';
    return to + 1;
}

/*
 * Writes what follows the id in every row of one branch, and returns its length: the branch's id,
 * except in pgbench_branches itself; a balance of 0; and the filler, whose binary length is -1 for
 * NULL.
 */
static size_t
make_row_end(const row_stream *rows, int64_t branch, char *start)
{
    char *to = start;

    if (rows->table->rows_per_branch > 1)
        to = put_integer(to, rows->wire, branch, 4);
    to = put_integer(to, rows->wire, 0, 4);
    if (rows->wire == HAUL_PGBENCH_BINARY)
        to = haul_write_big_endian(to, rows->table->null_filler ? -1 : 0, 4);
    else
        to = stpcpy(to, rows->table->null_filler ? "\\N\n" : "\n");
    return (size_t) (to - start);
}

/* Fills a message with the next rows, and returns its length. */
static size_t
make_message(row_stream *rows, char *message)
{
    int64_t per_branch = rows->table->rows_per_branch;
    char *full = message + MESSAGE_SIZE - LONGEST_ROW;
    char *to = message;

    while (rows->sent < rows->total && to < full)
    {
        int64_t branch = rows->sent / per_branch + 1;
        char row_end[LONGEST_ROW] = {0};
        size_t end_length = make_row_end(rows, branch, row_end);

        while (rows->sent < branch * per_branch && to < full)
        {
            /* A binary row starts with its number of fields, in 2 bytes. */
            if (rows->wire == HAUL_PGBENCH_BINARY)
                to = haul_write_big_endian(to, per_branch > 1 ? 4 : 3, 2);
            to = put_integer(to, rows->wire, ++rows->sent, rows->id_bytes);
            haul_copy_padded(to, row_end, end_length);
            to += end_length;
        }
    }
    return (size_t) (to - message);
}

/* Prints a line of progress in pgbench's words. */
static void
print_progress(row_stream *rows)
{
    double elapsed = (rows->reported = haul_now()) - rows->started;
    double share = (double) rows->sent / (double) rows->total;

    haul_progress_erase();
    (void) fprintf(stderr,
                   "%" PRId64 " of %" PRId64 " tuples (%d%%) of pgbench_%s done "
                   "(elapsed %.2f s, remaining %.2f s)\n",
                   rows->sent, rows->total, (int) (share * 100), rows->table->name, elapsed,
                   elapsed / share - elapsed);
}

static void
send_bytes(PGconn *connection, const char *data, size_t length)
{
    if (PQputCopyData(connection, data, (int) length) != 1)
        haul_throw_server_error(connection, PQgetResult(connection), NULL);
}

/* Makes and sends all of a table's rows.  Binary data has a header, and a trailer of -1. */
static void
send_rows(PGconn *connection, row_stream *rows)
{
    static const char binary_header[BINARY_HEADER_LENGTH] = BINARY_SIGNATURE;
    char *message = haul_alloc(MESSAGE_SIZE + HAUL_PADDING, 1);

    haul_widen_socket(connection);
    haul_progress_start(rows->table->name);
    if (rows->wire == HAUL_PGBENCH_BINARY)
        send_bytes(connection, binary_header, sizeof(binary_header));
    while (rows->sent < rows->total)
    {
        size_t length = make_message(rows, message);

        send_bytes(connection, message, length);
        rows->bytes += length;
        haul_progress_update((uint64_t) rows->sent, rows->bytes,
                             (double) rows->sent / (double) rows->total);
        if (haul_now() - rows->reported >= SECONDS_BETWEEN_LINES)
            print_progress(rows);
    }
    if (rows->wire == HAUL_PGBENCH_BINARY)
        send_bytes(connection, "\377\377", 2);
    haul_progress_stop();
    free(message);
}

/* How either way of filling the tables begins. */
#define BEGIN_SQL                                                                                  \
    "BEGIN; TRUNCATE pgbench_accounts, pgbench_branches, pgbench_history, pgbench_tellers;"

/* The whole transaction that adds any keys and fills the tables by COPY, from malloc. */
static char *
copy_script(const haul_pgbench *run, const PGresult *facts, haul_pgbench_wire wire,
            const char *keys_sql)
{
    haul_buffer script = {0};

    haul_putf(&script, BEGIN_SQL "%s", keys_sql != NULL ? keys_sql : "");

    /* A server that reads nothing from the command would not notice that it has been killed. */
    if (wire == HAUL_PGBENCH_NO_WIRE)
        haul_putf(&script, "SET LOCAL client_connection_check_interval = 100;");
    for (size_t i = 0; i < haul_lengthof(tables); i++)
    {
        /* Before 14, FREEZE leaves the visibility map unset, and VACUUM must rewrite every page. */
        bool freeze =
            haul_truth_at(facts, (int) i, CAN_FREEZE) && PQserverVersion(run->connection) >= 140000;

        haul_putf(&script, "COPY pgbench_%s FROM STDIN (FREEZE %s, FORMAT ", tables[i].name,
                  freeze ? "on" : "off");
        if (wire == HAUL_PGBENCH_NO_WIRE)
            haul_putf(&script, "'pgbench', rows '%s', scale %" PRId64 ");", tables[i].name,
                      run->scale);
        else
            haul_putf(&script, "%s);", wire == HAUL_PGBENCH_BINARY ? "binary" : "text");
    }
    haul_putf(&script, "COMMIT");
    return script.data;
}

/* Skips the results of commands, and returns the first other one: NULL at the end of the script. */
static PGresult *
next_event(PGconn *connection)
{
    PGresult *result;

    while (PQresultStatus(result = PQgetResult(connection)) == PGRES_COMMAND_OK)
        PQclear(result);
    return result;
}

/*
 * The errors which mean that this session lacks the plug-in, whatever its settings say:
 * feature_not_supported, invalid_parameter_value, syntax_error, object_not_in_prerequisite_state.
 */
#define NO_PLUGIN_STATES "0A000 22023 42601 55000"

/*
 * Sends a table's rows to the COPY that has begun, unless the server makes them, and ends the COPY.
 */
static void
fill_table(PGconn *connection, row_stream *rows)
{
    rows->started = rows->reported = haul_now();
    if (rows->wire != HAUL_PGBENCH_NO_WIRE)
        send_rows(connection, rows);
    if (PQputCopyEnd(connection, NULL) != 1)
        haul_throw_server_error(connection, PQgetResult(connection), NULL);
    rows->sent = (int64_t) haul_take_count(haul_check_result(connection, PQgetResult(connection)));
    if (rows->sent > 0)
        print_progress(rows);
}

/*
 * The errors which mean that a key cannot be added, as for want of its tablespace or of the primary
 * key that it refers to: the class syntax_error_or_access_rule_violation.
 */
#define NO_KEYS_STATES "42"

/*
 * Fills the tables by COPY.  Returns false, with nothing changed, if the extension was to make the
 * rows and cannot, or if the keys cannot be added.
 */
static bool
fill_by_copy(haul_pgbench *run, const PGresult *facts, haul_pgbench_wire wire, const char *keys_sql)
{
    PGconn *connection = run->connection;
    char *script = copy_script(run, facts, wire, keys_sql);
    PGresult *event;

    haul_check_libpq(connection, PQsendQuery(connection, script));
    free(script);
    for (size_t i = 0; i < haul_lengthof(tables); i++)
    {
        row_stream rows = {.table = &tables[i],
                           .wire = wire,
                           .id_bytes = haul_truth_at(facts, (int) i, ID_IS_BIGINT) ? 8 : 4,
                           .total = run->scale * tables[i].rows_per_branch};

        event = next_event(connection);
        if (i == 0 && (keys_sql != NULL ? haul_state_is(event, NO_KEYS_STATES " " NO_PLUGIN_STATES)
                                        : wire == HAUL_PGBENCH_NO_WIRE &&
                                              haul_state_is(event, NO_PLUGIN_STATES)))
        {
            if (keys_sql == NULL)
                haul_notice("the extension cannot make the rows: %s",
                            PQresultErrorField(event, PG_DIAG_MESSAGE_PRIMARY));
            PQclear(event);
            haul_run(connection, "ROLLBACK");
            return false;
        }
        if (PQresultStatus(event) != PGRES_COPY_IN)
            haul_throw_server_error(connection, event, NULL);
        PQclear(event);
        fill_table(connection, &rows);
    }
    if ((event = next_event(connection)) != NULL)
        haul_throw_server_error(connection, event, NULL);
    run->generated = wire == HAUL_PGBENCH_NO_WIRE ? "extension" : wire_names[wire];
    return true;
}

/* Fills the tables by INSERT ... SELECT, since a stock server has no COPY that makes rows. */
static void
fill_by_insert(haul_pgbench *run)
{
    haul_buffer script = {0};

    haul_putf(&script, BEGIN_SQL);
    for (size_t i = 0; i < haul_lengthof(tables); i++)
    {
        haul_putf(&script, "INSERT INTO pgbench_%s SELECT id, ", tables[i].name);
        if (tables[i].rows_per_branch > 1)
            haul_putf(&script, "(id - 1) / %" PRId64 " + 1, ", tables[i].rows_per_branch);
        haul_putf(&script, "0, %s FROM (SELECT pg_catalog.generate_series(1, %" PRId64 ")) s (id);",
                  tables[i].null_filler ? "NULL" : "''", run->scale * tables[i].rows_per_branch);
    }
    haul_run(run->connection, "%s COMMIT", script.data);
    haul_buffer_free(&script);
    run->generated = "insert";
}

/* Throws if an id would be too large for its column, which the binary form has no way to say. */
static void
check_ids_fit(const haul_pgbench *run, const PGresult *facts)
{
    for (size_t i = 0; i < haul_lengthof(tables); i++)
        if (run->scale * tables[i].rows_per_branch > INT32_MAX &&
            !haul_truth_at(facts, (int) i, ID_IS_BIGINT))
            haul_throw(HAUL_EXIT_USAGE,
                       "--scale %" PRId64 " is too large for the ids of pgbench_%s", run->scale,
                       tables[i].name);
}

bool
haul_pgbench_generate(haul_pgbench *run, const PGresult *facts, bool on_server,
                      const char *keys_sql)
{
    haul_pgbench_wire wire = on_server ? HAUL_PGBENCH_NO_WIRE : run->wire;

    check_ids_fit(run, facts);
    if (haul_truth_at(facts, 0, HAS_EXTENSION))
    {
        /* Keys that cannot be added are left to their own step, which fails as pgbench's does. */
        if (keys_sql != NULL && fill_by_copy(run, facts, wire, keys_sql))
            return true;
        if (fill_by_copy(run, facts, wire, /* keys_sql = */ NULL))
            return false;
    }
    if (on_server)
        fill_by_insert(run);
    else
        fill_by_copy(run, facts, wire != HAUL_PGBENCH_NO_WIRE ? wire : HAUL_PGBENCH_TEXT,
                     /* keys_sql = */ NULL);
    return false;
}
