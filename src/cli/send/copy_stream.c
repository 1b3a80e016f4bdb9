/*
 * copy_stream.c: the COPY protocol, and the book-keeping that leads from an error back to a line.
 */
#include "cli/send/copy_stream.h"

#include "cli/db/socket.h"
#include "cli/send/steps.h"
#include "core/format/binary.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>

/* Small enough for a socket that is ready for writing to take it whole; see put_data(). */
#define MESSAGE_BYTES ((size_t) 64 << 10)

/* The notice receiver.  The count lets await_socket() tell a notice from an error. */
static void
count_notice(void *argument, const PGresult *result)
{
    haul_copy_stream *stream = argument;

    stream->notices++;
    stream->relay_notice(NULL, result);
}

void
haul_copy_stream_open(haul_copy_stream *stream, PGconn *connection, haul_step_totals *steps)
{
    *stream = (haul_copy_stream){.connection = connection, .steps = steps};
    stream->relay_notice = PQsetNoticeReceiver(connection, count_notice, stream);
    haul_widen_socket(connection);
}

void
haul_copy_stream_close(haul_copy_stream *stream)
{
    PQsetNoticeReceiver(stream->connection, stream->relay_notice, NULL);
    haul_line_map_free(&stream->lines);
    haul_buffer_free(&stream->line);
    free(stream->statement);
    free(stream->after_each);
}

/*
 * Waits until the socket can be written to, and notes whether the server has spoken meanwhile.
 *
 * libpq keeps an error to itself until the data ends, and the server discards what still comes.  So
 * that a load which fails at its start does not go on for an hour, this looks for input before
 * libpq can swallow it.  server_spoke is only a hint: one that is missed costs time, and a false
 * one a new statement.
 */
static void
await_socket(haul_copy_stream *stream)
{
    struct pollfd socket = {.fd = PQsocket(stream->connection), .events = POLLIN | POLLOUT};

    while (socket.fd >= 0 && (socket.revents & ~POLLIN) == 0)
    {
        uint64_t notices = stream->notices;

        if (poll(&socket, 1, -1) < 0 && errno != EINTR)
            return;
        if ((socket.revents & POLLIN) == 0)
            continue;
        if (PQconsumeInput(stream->connection) == 0)
            return;
        (void) PQisBusy(stream->connection);
        stream->server_spoke |= stream->notices == notices;
    }
}

/* Sends bytes of the open COPY.  A connection that is lost shows when the statement ends. */
static void
put_data(haul_copy_stream *stream, const char *data, size_t length)
{
    for (size_t done = 0; done < length; done += MESSAGE_BYTES)
    {
        await_socket(stream);
        if (PQputCopyData(stream->connection, data + done,
                          (int) haul_min(length - done, MESSAGE_BYTES)) != 1)
            stream->server_spoke = true;
    }
}

/*
 * If the result has the expected status, this adds its row count to totals.stored, clears it, and
 * returns NULL.  Any other result is returned as the error.  For a NULL result, a new one with the
 * connection's error is returned.
 */
static PGresult *
take_result(haul_copy_stream *stream, PGresult *result, ExecStatusType expected)
{
    if (result == NULL)
        return haul_need(PQmakeEmptyPGresult(stream->connection, PGRES_FATAL_ERROR));
    if (PQresultStatus(result) != expected)
        return result;
    stream->totals.stored += haul_take_count(result);
    return NULL;
}

/* Runs after_each, which stores no rows.  Returns NULL, or its error. */
static PGresult *
run_checks(haul_copy_stream *stream)
{
    if (stream->after_each == NULL)
        return NULL;
    return take_result(stream, PQexec(stream->connection, stream->after_each), PGRES_COMMAND_OK);
}

PGresult *
haul_copy_stream_end(haul_copy_stream *stream)
{
    static const char trailer[] = {(char) 0xff, (char) 0xff}; /* a field count of -1 */
    PGconn *connection = stream->connection;
    PGresult *error;
    PGresult *rest;

    if (stream->statement == NULL)
        return NULL;
    free(stream->statement);
    stream->statement = NULL;
    if (stream->is_binary)
        (void) PQputCopyData(connection, trailer, sizeof(trailer));
    if (PQputCopyEnd(connection, NULL) != 1)
        return take_result(stream, NULL, PGRES_COMMAND_OK);

    error = take_result(stream, PQgetResult(connection), PGRES_COMMAND_OK);
    while (PQstatus(connection) == CONNECTION_OK && (rest = PQgetResult(connection)) != NULL)
        PQclear(rest);
    if (error != NULL)
        return error;
    stream->totals.sent[stream->wire] += stream->rows;
    if (stream->steps != NULL)
        haul_step_totals_collect(stream->steps, connection);
    return run_checks(stream);
}

/* Ends any open statement, and runs before_next and sql.  Returns NULL, or an error. */
static PGresult *
execute(haul_copy_stream *stream, const char *sql, ExecStatusType expected)
{
    PGresult *error = haul_copy_stream_end(stream);
    const char *before = stream->before_next != NULL ? stream->before_next : "";

    if (error != NULL)
        return error;
    stream->before_next = NULL;
    haul_line_map_reset(&stream->lines, 0);
    return take_result(stream, haul_exec(stream->connection, "%s%s", before, sql), expected);
}

/* Makes sql the open statement, unless it is already.  Returns NULL, or an error. */
static PGresult *
begin_copy(haul_copy_stream *stream, const haul_send_plan *plan, haul_wire wire, const char *sql)
{
    static const char signature[BINARY_HEADER_LENGTH] = BINARY_SIGNATURE;
    PGresult *error;

    if (stream->statement != NULL && strcmp(stream->statement, sql) == 0)
        return NULL;
    if ((error = execute(stream, sql, PGRES_COPY_IN)) != NULL)
        return error;

    stream->statement = haul_string("%s", sql);
    stream->wire = wire;
    stream->is_binary =
        wire == HAUL_WIRE_BINARY || (wire == HAUL_WIRE_VERBATIM && plan->verbatim_is_binary);
    stream->rows = 0;
    stream->server_spoke = stream->is_within_line = false;
    if (stream->is_binary)
        put_data(stream, signature, sizeof(signature));
    else if (wire == HAUL_WIRE_VERBATIM && *plan->verbatim_header != '\0')
    {
        put_data(stream, plan->verbatim_header, strlen(plan->verbatim_header));
        haul_line_map_reset(&stream->lines, 1);
    }
    return NULL;
}

/* Whether a row may lack its line end.  In the text format, a backslash can escape one. */
static bool
lacks_line_end(const char *row, size_t length)
{
    size_t end = length;

    while (end > 0 && (row[end - 1] == '\n' || row[end - 1] == '\r'))
        end--;
    return end == length || (end > 0 && row[end - 1] == '\\');
}

/* Sends each run of good rows in one piece, and notes their lines. */
static void
put_rows(haul_copy_stream *stream, const haul_encoded_chunk *chunk, size_t from, size_t to)
{
    const haul_row_span *end = chunk->rows + to;
    bool verbatim = chunk->wire == HAUL_WIRE_VERBATIM;

    for (const haul_row_span *row = chunk->rows + from; row < end; row++)
    {
        const haul_row_span *first = row;

        for (; row < end && row->state == HAUL_SPAN_GOOD; row++)
            haul_line_map_add(&stream->lines, chunk->lines_before + row[-1].line + 1,
                              verbatim ? row->line - row[-1].line : 1);
        stream->rows += (uint64_t) (row - first);
        put_data(stream, chunk->sent + first[-1].wire_end, row[-1].wire_end - first[-1].wire_end);
        if (verbatim && !stream->is_binary && row > first)
            stream->is_within_line =
                lacks_line_end(chunk->sent + row[-2].wire_end, row[-1].wire_end - row[-2].wire_end);
    }
}

/* Copies a row of text to stream->line without its default markers, and flags their columns. */
static void
strip_markers(haul_copy_stream *stream, const haul_send_plan *plan, const char *line,
              bool *left_out)
{
    size_t marker_length = strlen(plan->default_marker);

    stream->line.length = 0;
    for (size_t column = 0; column < plan->column_count; column++)
    {
        size_t length = 0;

        while (line[length] != '\t' && line[length] != '\n')
            length++;
        left_out[column] =
            length == marker_length && memcmp(line, plan->default_marker, length) == 0;
        if (!left_out[column])
            haul_put(&stream->line, line, length + 1);
        line += length + 1;
    }
    if (stream->line.length > 0)
        stream->line.data[stream->line.length - 1] = '\n';
}

/* Inserts a row that has only defaults, which COPY cannot.  Returns NULL, or an error. */
static PGresult *
insert_defaults(haul_copy_stream *stream, const haul_send_plan *plan)
{
    char *sql = haul_string("INSERT INTO %s DEFAULT VALUES", plan->settings->target->sql_name);
    PGresult *error = execute(stream, sql, PGRES_COMMAND_OK);

    free(sql);
    stream->totals.sent[HAUL_WIRE_TEXT] += error == NULL;
    return error != NULL ? error : run_checks(stream);
}

/*
 * Sends rows with default markers to a server before PostgreSQL 16, where a column gets its default
 * only if the statement leaves it out.  Each run of rows that have markers in the same columns is
 * one statement.  Returns NULL, or an error.
 */
static PGresult *
send_without_markers(haul_copy_stream *stream, const haul_encoded_chunk *chunk, size_t from,
                     size_t to)
{
    const haul_send_plan *plan = chunk->plan;
    size_t width = plan->column_count;
    bool *left_out = haul_alloc(2 * width, sizeof(bool));
    bool *before = left_out + width;
    char *sql = NULL;
    PGresult *error = NULL;

    for (const haul_row_span *row = chunk->rows + from; error == NULL && row < chunk->rows + to;
         row++)
    {
        if (row->state != HAUL_SPAN_GOOD)
            continue;
        stream->splits_by_defaults = true;
        strip_markers(stream, plan, chunk->sent + row[-1].wire_end, left_out);
        if (sql == NULL || memcmp(left_out, before, width) != 0)
        {
            free(sql);
            sql = haul_copy_sql(plan, stream->connection, HAUL_WIRE_TEXT, left_out);
            memcpy(before, left_out, width);
        }
        if (stream->line.length == 0)
            error = insert_defaults(stream, plan);
        else if ((error = begin_copy(stream, plan, HAUL_WIRE_TEXT, sql)) == NULL)
        {
            haul_line_map_add(&stream->lines, chunk->lines_before + row[-1].line + 1, 1);
            stream->rows++;
            (void) PQputCopyData(stream->connection, stream->line.data, (int) stream->line.length);
        }
    }
    free(sql);
    free(left_out);
    return error;
}

/*
 * Throws unless a chunk can go to an upsert's one statement.  There, a default would replace the
 * value that the table's row is to keep.
 */
static void
check_suits_upsert(const haul_copy_stream *stream, const haul_encoded_chunk *chunk)
{
    haul_upsert_statement *upsert = chunk->plan->settings->upsert;

    if (chunk->has_defaults)
        haul_throw(HAUL_EXIT_REFUSED, "some rows lack columns that others have");
    upsert->needs_text = upsert->has_begun && upsert->options != NULL &&
                         (stream->statement == NULL || stream->is_within_line ||
                          strcmp(stream->statement, chunk->plan->copy_sql[chunk->wire]) != 0);
    if (upsert->needs_text)
        haul_throw(HAUL_EXIT_REFUSED, "the rows do not fit in one COPY");
    upsert->has_begun = true;
}

PGresult *
haul_copy_stream_send(haul_copy_stream *stream, const haul_encoded_chunk *chunk, size_t from,
                      size_t to)
{
    const haul_send_plan *plan = chunk->plan;
    PGresult *error;

    if (plan->settings->upsert != NULL)
        check_suits_upsert(stream, chunk);
    if (chunk->has_defaults && !plan->server_takes_marker)
        return send_without_markers(stream, chunk, from, to);
    error = begin_copy(stream, plan, chunk->wire, plan->copy_sql[chunk->wire]);
    if (error != NULL)
        return error;
    put_rows(stream, chunk, from, to);

    /*
     * A false server_spoke would split the statement.  A table that refers to itself cannot afford
     * that, since a row may refer to a later one, so there the hint is ignored.
     */
    if (PQstatus(stream->connection) != CONNECTION_OK ||
        (stream->server_spoke && !plan->settings->destination->refers_to_itself))
        return haul_copy_stream_end(stream);
    return NULL;
}

uint64_t
haul_copy_stream_error_line(const haul_copy_stream *stream, const PGresult *error)
{
    return haul_line_map_find(&stream->lines, haul_server_error_line(error));
}
