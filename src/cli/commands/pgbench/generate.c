/*
 * generate.c: fills pgbench's tables, from here or inside the server.
 *
 * The whole transaction is sent as one query, so that it costs a round trip for each COPY and no
 * more.  If the command dies, the server is left in the middle of a COPY, or has all of its rows.
 */
#include "cli/commands/pgbench/pgbench.h"

#include "cli/common/progress.h"
#include "core/format/binary.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* The server copies each message once more; this much stays in its processor's cache. */
#define MESSAGE_SIZE ((size_t) 64 * 1024)
#define LONGEST_ROW 64

#define SECONDS_BETWEEN_LINES 5

/* In the order that lets them be filled with foreign keys in place. */
static const struct table_shape
{
    const char *name;
    int64_t rows_per_branch;
    bool null_filler; /* or else empty */
} tables[] = {
    {"branches", 1, true},
    {"tellers", HAUL_TELLERS_PER_BRANCH, true},
    {"accounts", HAUL_ACCOUNTS_PER_BRANCH, false},
};

/* One row for each of `tables`. */
const char haul_pgbench_survey[] =
    "SELECT c.relkind = 'r',"
    "       EXISTS (SELECT FROM pg_catalog.pg_attribute"
    "               WHERE attrelid = c.oid AND attnum = 1 AND attlen = 8),"
    "       " HAUL_EXTENSION_IS_ON_SQL
    "  FROM (VALUES (1, 'pgbench_branches'), (2, 'pgbench_tellers'), (3, 'pgbench_accounts'))"
    "       AS t (place, name)"
    "  JOIN pg_catalog.pg_class c ON c.oid = t.name::pg_catalog.regclass ORDER BY t.place";

typedef enum survey_column
{
    SURVEY_CAN_FREEZE,
    SURVEY_ID_IS_BIGINT,
    SURVEY_HAS_EXTENSION
} survey_column;

static const char *const wire_names[] = {
    [HAUL_PGBENCH_BINARY] = "binary", [HAUL_PGBENCH_TEXT] = "text", [HAUL_PGBENCH_HEX] = "hex"};

/* One table's rows on their way to the server. */
typedef struct row_stream
{
    const struct table_shape *table;
    haul_pgbench_wire wire; /* HAUL_PGBENCH_NO_WIRE: the server makes them */
    int id_bytes;
    int64_t total;
    int64_t sent;
    uint64_t bytes;
    double started;
    double reported;
} row_stream;

static bool
surveyed(const PGresult *survey, size_t table, survey_column column)
{
    return haul_truth_at(survey, (int) table, (int) column);
}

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

haul_inline char *
put_big_endian(char *to, uint64_t value, int bytes)
{
    haul_store64(to, __builtin_bswap64(value << (64 - 8 * bytes)));
    return to + bytes;
}

/* An integer field, with its length before it or its delimiter after it. */
haul_inline char *
put_integer(char *to, haul_pgbench_wire wire, int64_t value, int bytes)
{
    if (wire == HAUL_PGBENCH_BINARY)
        return put_big_endian(put_big_endian(to, (uint64_t) bytes, 4), (uint64_t) value, bytes);
    if (wire == HAUL_PGBENCH_HEX && value > 9)
        to = put_digits(stpcpy(to, "0x"), (uint64_t) value, 16);
    else
        to = put_digits(to, (uint64_t) value, 10);
    *to = '\t';
    return to + 1;
}

/* What follows the id in every row of one branch. */
static size_t
make_row_end(const row_stream *rows, int64_t branch, char *start)
{
    char *to = start;

    if (rows->table->rows_per_branch > 1)
        to = put_integer(to, rows->wire, branch, 4);
    to = put_integer(to, rows->wire, 0, 4);
    if (rows->wire == HAUL_PGBENCH_BINARY)
        to = put_big_endian(to, rows->table->null_filler ? BINARY_NULL : 0, 4);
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
            if (rows->wire == HAUL_PGBENCH_BINARY)
                to = put_big_endian(to, per_branch > 1 ? 4 : 3, 2);
            to = put_integer(to, rows->wire, ++rows->sent, rows->id_bytes);
            haul_copy_padded(to, row_end, end_length);
            to += end_length;
        }
    }
    return (size_t) (to - message);
}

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
        haul_die_server(connection, PQgetResult(connection), NULL);
}

static void
send_rows(PGconn *connection, row_stream *rows)
{
    static const char binary_header[BINARY_HEADER_LENGTH] = BINARY_SIGNATURE;
    char *message = haul_alloc(MESSAGE_SIZE + HAUL_PADDING, 1);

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

static void
begin_script(haul_buffer *script)
{
    haul_putf(script, "BEGIN; TRUNCATE pgbench_accounts, pgbench_branches, pgbench_history, "
                      "pgbench_tellers;");
}

static char *
copy_script(const haul_pgbench *run, const PGresult *survey, haul_pgbench_wire wire)
{
    haul_buffer script = {0};

    begin_script(&script);

    /* A server that reads nothing from the command would not notice that it has been killed. */
    if (wire == HAUL_PGBENCH_NO_WIRE)
        haul_putf(&script, "SET LOCAL client_connection_check_interval = 100;");
    for (size_t i = 0; i < haul_lengthof(tables); i++)
    {
        /* Before 14, FREEZE leaves the visibility map unset, and VACUUM must rewrite every page. */
        bool freeze =
            surveyed(survey, i, SURVEY_CAN_FREEZE) && PQserverVersion(run->connection) >= 140000;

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

/* Whether an error means that this session lacks the plug-in, whatever its settings say. */
static bool
means_no_plugin(const PGresult *result)
{
    return haul_state_is(result, "0A000") || haul_state_is(result, "22023") ||
           haul_state_is(result, "42601") || haul_state_is(result, "55000");
}

static void
fill_table(PGconn *connection, row_stream *rows)
{
    PGresult *result;

    rows->started = rows->reported = haul_now();
    if (rows->wire != HAUL_PGBENCH_NO_WIRE)
        send_rows(connection, rows);
    if (PQputCopyEnd(connection, NULL) != 1)
        haul_die_server(connection, PQgetResult(connection), NULL);
    result = PQgetResult(connection);
    if (PQresultStatus(result) != PGRES_COMMAND_OK)
        haul_die_server(connection, result, NULL);
    rows->sent = strtoll(PQcmdTuples(result), NULL, 10);
    if (rows->sent > 0)
        print_progress(rows);
    PQclear(result);
}

/* Returns false, with nothing changed, if the server was to make the rows and cannot. */
static bool
fill_by_copy(haul_pgbench *run, const PGresult *survey, haul_pgbench_wire wire)
{
    PGconn *connection = run->connection;
    char *script = copy_script(run, survey, wire);
    PGresult *event;

    if (!PQsendQuery(connection, script))
        haul_die_server(connection, NULL, NULL);
    free(script);
    for (size_t i = 0; i < haul_lengthof(tables); i++)
    {
        row_stream rows = {.table = &tables[i],
                           .wire = wire,
                           .id_bytes = surveyed(survey, i, SURVEY_ID_IS_BIGINT) ? 8 : 4,
                           .total = run->scale * tables[i].rows_per_branch};

        event = next_event(connection);
        if (i == 0 && wire == HAUL_PGBENCH_NO_WIRE && means_no_plugin(event))
        {
            haul_notice("the extension cannot make the rows: %s",
                        PQresultErrorField(event, PG_DIAG_MESSAGE_PRIMARY));
            PQclear(event);
            haul_run(connection, "ROLLBACK");
            return false;
        }
        if (PQresultStatus(event) != PGRES_COPY_IN)
            haul_die_server(connection, event, NULL);
        PQclear(event);
        fill_table(connection, &rows);
    }
    if ((event = next_event(connection)) != NULL)
        haul_die_server(connection, event, NULL);
    run->generated = wire == HAUL_PGBENCH_NO_WIRE ? "extension" : wire_names[wire];
    return true;
}

/* A stock server has no COPY that makes rows by itself. */
static void
fill_by_insert(haul_pgbench *run)
{
    haul_buffer script = {0};

    begin_script(&script);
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

/* The binary form has no way to say that an id is too large for its column. */
static void
check_ids_fit(const haul_pgbench *run, const PGresult *survey)
{
    for (size_t i = 0; i < haul_lengthof(tables); i++)
        if (run->scale * tables[i].rows_per_branch > INT32_MAX &&
            !surveyed(survey, i, SURVEY_ID_IS_BIGINT))
            haul_die(HAUL_EXIT_USAGE, "--scale %" PRId64 " is too large for the ids of pgbench_%s",
                     run->scale, tables[i].name);
}

void
haul_pgbench_generate(haul_pgbench *run, const PGresult *survey, bool on_server)
{
    check_ids_fit(run, survey);
    if ((on_server || run->wire == HAUL_PGBENCH_NO_WIRE) &&
        surveyed(survey, 0, SURVEY_HAS_EXTENSION) &&
        fill_by_copy(run, survey, HAUL_PGBENCH_NO_WIRE))
        return;
    if (on_server)
        fill_by_insert(run);
    else
        fill_by_copy(run, survey,
                     run->wire != HAUL_PGBENCH_NO_WIRE ? run->wire : HAUL_PGBENCH_TEXT);
}
