/*
 * copy_stream.c: the COPY protocol, and the book-keeping that leads from an error back to a line.
 */
#include "cli/send/copy_stream.h"

#include "cli/send/copy_sql.h"
#include "cli/db/server_error.h"
#include "cli/send/steps.h"
#include "core/format/binary.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

/* Small enough for a socket that is ready for writing to take it whole; see put(). */
#define MESSAGE_BYTES ((size_t) 64 << 10)

#define LOCAL_SOCKET_BYTES (1 << 20)

static void
count_notice(void *argument, const PGresult *result)
{
    haul_copier *copier = argument;

    copier->notices++;
    copier->relay(NULL, result);
}

void
haul_copier_init(haul_copier *copier, PGconn *connection)
{
    int domain = 0;
    socklen_t length = sizeof(domain);
    int bytes = LOCAL_SOCKET_BYTES;

    *copier = (haul_copier){.connection = connection};
    copier->relay = PQsetNoticeReceiver(connection, count_notice, copier);

    /* TCP sizes its own buffers.  A local socket's is so small that both sides keep waiting. */
    if (getsockopt(PQsocket(connection), SOL_SOCKET, SO_DOMAIN, &domain, &length) == 0 &&
        domain == AF_UNIX)
        (void) setsockopt(PQsocket(connection), SOL_SOCKET, SO_SNDBUF, &bytes, sizeof(bytes));
}

/*
 * libpq keeps an error to itself until the data ends, and the server discards what still comes.
 * So that a load which fails at its start does not go on for an hour, this looks for input before
 * libpq can swallow it.  It is only a hint: one that is missed costs time, and a false one a new
 * statement.
 */
static void
await_socket(haul_copier *copier)
{
    struct pollfd socket = {.fd = PQsocket(copier->connection), .events = POLLIN | POLLOUT};

    while (socket.fd >= 0 && (socket.revents & ~POLLIN) == 0)
    {
        uint64_t notices = copier->notices;

        if (poll(&socket, 1, -1) < 0 && errno != EINTR)
            return;
        if ((socket.revents & POLLIN) == 0)
            continue;
        if (PQconsumeInput(copier->connection) == 0)
            return;
        (void) PQisBusy(copier->connection);
        copier->server_spoke |= copier->notices == notices;
    }
}

/* A connection that is lost shows when the statement ends. */
static void
put(haul_copier *copier, const char *data, size_t length)
{
    for (size_t done = 0; done < length; done += MESSAGE_BYTES)
    {
        await_socket(copier);
        if (PQputCopyData(copier->connection, data + done,
                          (int) haul_min(length - done, MESSAGE_BYTES)) != 1)
            copier->server_spoke = true;
    }
}

static PGresult *
failure_of(PGconn *connection, PGresult *result)
{
    return result != NULL ? result : haul_need(PQmakeEmptyPGresult(connection, PGRES_FATAL_ERROR));
}

/* Returns NULL, or the error of the checks that follow a statement. */
static PGresult *
check(haul_copier *copier)
{
    PGresult *result;

    if (copier->check == NULL)
        return NULL;
    result = failure_of(copier->connection, PQexec(copier->connection, copier->check));
    if (PQresultStatus(result) != PGRES_COMMAND_OK)
        return result;
    PQclear(result);
    return NULL;
}

PGresult *
haul_copier_end(haul_copier *copier)
{
    static const char trailer[] = {(char) 0xff, (char) 0xff};
    PGconn *connection = copier->connection;
    PGresult *result;
    PGresult *rest;

    if (copier->statement == NULL)
        return NULL;
    free(copier->statement);
    copier->statement = NULL;
    if (copier->is_binary)
        (void) PQputCopyData(connection, trailer, sizeof(trailer));
    if (PQputCopyEnd(connection, NULL) != 1)
        return failure_of(connection, NULL);

    result = failure_of(connection, PQgetResult(connection));
    while (PQstatus(connection) == CONNECTION_OK && (rest = PQgetResult(connection)) != NULL)
        PQclear(rest);
    if (PQresultStatus(result) != PGRES_COMMAND_OK)
        return result;
    copier->copied.sent[copier->wire] += copier->rows;
    copier->copied.stored += strtoull(PQcmdTuples(result), NULL, 10);
    PQclear(result);
    haul_steps_collect(connection);
    return check(copier);
}

/* Runs sql after the prelude.  Returns NULL if it gave the expected result, or else the error. */
static PGresult *
execute(haul_copier *copier, const char *sql, ExecStatusType expected)
{
    char *text = haul_string("%s%s", copier->prelude != NULL ? copier->prelude : "", sql);
    PGresult *result = failure_of(copier->connection, PQexec(copier->connection, text));

    free(text);
    copier->prelude = NULL;
    haul_line_map_reset(&copier->lines, 0);
    if (PQresultStatus(result) != expected)
        return result;

    /* The row of an INSERT may have been dropped by a trigger. */
    copier->copied.stored += strtoull(PQcmdTuples(result), NULL, 10);
    PQclear(result);
    return NULL;
}

/* Makes sure that sql is the open statement. */
static PGresult *
begin(haul_copier *copier, const haul_feed *feed, haul_wire wire, const char *sql)
{
    static const char signature[BINARY_HEADER_LENGTH] = BINARY_SIGNATURE;
    PGresult *error;

    if (copier->statement != NULL && strcmp(copier->statement, sql) == 0)
        return NULL;
    if ((error = haul_copier_end(copier)) != NULL ||
        (error = execute(copier, sql, PGRES_COPY_IN)) != NULL)
        return error;

    copier->statement = haul_string("%s", sql);
    copier->wire = wire;
    copier->is_binary =
        wire == HAUL_WIRE_BINARY || (wire == HAUL_WIRE_VERBATIM && feed->verbatim_is_binary);
    copier->rows = 0;
    copier->server_spoke = false;
    if (copier->is_binary)
        put(copier, signature, sizeof(signature));
    else if (wire == HAUL_WIRE_VERBATIM && *feed->verbatim_header != '\0')
    {
        put(copier, feed->verbatim_header, strlen(feed->verbatim_header));
        haul_line_map_reset(&copier->lines, 1);
    }
    return NULL;
}

/* Sends each run of good rows in one piece. */
static void
put_rows(haul_copier *copier, const haul_parcel *parcel, size_t from, size_t to)
{
    const haul_row *end = parcel->rows + to;
    bool verbatim = parcel->wire == HAUL_WIRE_VERBATIM;

    for (const haul_row *row = parcel->rows + from; row < end; row++)
    {
        const haul_row *first = row;

        for (; row < end && row->state == HAUL_ROW_GOOD; row++)
            haul_line_map_add(&copier->lines, parcel->lines_before + row[-1].line + 1,
                              verbatim ? row->line - row[-1].line : 1);
        copier->rows += (uint64_t) (row - first);
        put(copier, parcel->sent + first[-1].wire_end, row[-1].wire_end - first[-1].wire_end);
    }
}

/* Copies a line of text to the outbox without its markers, and flags the strands that had one. */
static void
strip_markers(haul_copier *copier, const haul_feed *feed, const char *line, bool *left_out)
{
    size_t marker_length = strlen(feed->default_marker);

    copier->outbox.length = 0;
    for (size_t strand = 0; strand < feed->strand_count; strand++)
    {
        size_t length = 0;

        while (line[length] != '\t' && line[length] != '\n')
            length++;
        left_out[strand] =
            length == marker_length && memcmp(line, feed->default_marker, length) == 0;
        if (!left_out[strand])
            haul_put(&copier->outbox, line, length + 1);
        line += length + 1;
    }
    if (copier->outbox.length > 0)
        copier->outbox.data[copier->outbox.length - 1] = '\n';
}

static PGresult *
insert_defaults(haul_copier *copier, const haul_feed *feed)
{
    char *sql =
        haul_string("INSERT INTO %s DEFAULT VALUES", feed->load->destination.relation.sql_name);
    PGresult *error = haul_copier_end(copier);

    if (error == NULL && (error = execute(copier, sql, PGRES_COMMAND_OK)) == NULL)
    {
        copier->copied.sent[HAUL_WIRE_TEXT]++;
        error = check(copier);
    }
    free(sql);
    return error;
}

/* Before PostgreSQL 16, a column gets its default only if the statement leaves it out. */
static PGresult *
send_without_markers(haul_copier *copier, const haul_feed *feed, const haul_parcel *parcel,
                     size_t from, size_t to)
{
    size_t width = feed->strand_count;
    bool *left_out = haul_alloc(2 * width, sizeof(bool));
    bool *before = left_out + width;
    char *sql = NULL;
    PGresult *error = NULL;

    for (const haul_row *row = parcel->rows + from; error == NULL && row < parcel->rows + to; row++)
    {
        if (row->state != HAUL_ROW_GOOD)
            continue;
        copier->parts_by_defaults = true;
        strip_markers(copier, feed, parcel->sent + row[-1].wire_end, left_out);
        if (sql == NULL || memcmp(left_out, before, width) != 0)
        {
            free(sql);
            sql = haul_copy_sql(feed, HAUL_WIRE_TEXT, left_out);
            memcpy(before, left_out, width);
        }
        if (copier->outbox.length == 0)
            error = insert_defaults(copier, feed);
        else if ((error = begin(copier, feed, HAUL_WIRE_TEXT, sql)) == NULL)
        {
            haul_line_map_add(&copier->lines, parcel->lines_before + row[-1].line + 1, 1);
            copier->rows++;
            (void) PQputCopyData(copier->connection, copier->outbox.data,
                                 (int) copier->outbox.length);
        }
    }
    free(sql);
    free(left_out);
    return error;
}

PGresult *
haul_copier_send(haul_copier *copier, const haul_feed *feed, const haul_parcel *parcel, size_t from,
                 size_t to)
{
    PGresult *error;

    if (parcel->has_defaults && !feed->server_takes_marker)
        return send_without_markers(copier, feed, parcel, from, to);
    error = begin(copier, feed, parcel->wire, feed->copy_sql[parcel->wire]);
    if (error != NULL)
        return error;
    put_rows(copier, parcel, from, to);

    /* Rows that refer to later ones need their statement whole, so there no hint is acted on. */
    if (PQstatus(copier->connection) != CONNECTION_OK ||
        (copier->server_spoke && !feed->load->destination.refers_to_itself))
        return haul_copier_end(copier);
    return NULL;
}

uint64_t
haul_copier_blame(const haul_copier *copier, const PGresult *error)
{
    return haul_line_map_find(&copier->lines, haul_refused_line(error));
}
