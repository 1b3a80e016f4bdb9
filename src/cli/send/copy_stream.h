/*
 * copy_stream.h: streams rows into COPY statements on one connection.
 *
 * A statement stays open from one chunk to the next, for as long as its SQL stays the same.  The
 * functions that return a PGresult return NULL on success, and otherwise an error that the caller
 * must clear.
 */
#ifndef HAUL_SEND_COPY_STREAM_H
#define HAUL_SEND_COPY_STREAM_H

#include "cli/send/encoded_chunk.h"
#include "cli/send/line_map.h"

/* How many rows some finished statements were given, and how many they stored. */
typedef struct haul_copy_totals
{
    uint64_t sent[HAUL_WIRE_COUNT];
    uint64_t stored;
} haul_copy_totals;

typedef struct haul_copy_stream
{
    PGconn *connection;
    struct haul_step_totals *steps; /* or NULL */

    /* The caller may set these. */
    const char *before_next; /* SQL to run once, just before the next COPY; or NULL */
    char *after_each; /* statements that follow each COPY, and can fail it; from malloc, or NULL */
    haul_copy_totals totals; /* since the caller last cleared them */

    /* The open statement, or the last one. */
    char *statement; /* NULL if none is open */
    haul_wire wire;
    bool is_binary;
    bool is_within_line; /* the last row had no line end, as may be at the end of a file */
    uint64_t rows;
    haul_line_map lines;
    bool server_spoke; /* the server sent something other than a notice, probably an error */

    /* Before PostgreSQL 16: rows with defaults have needed statements that leave out columns. */
    bool splits_by_defaults;

    haul_buffer line;              /* one row with defaults, without those columns */
    uint64_t notices;              /* how many the server has sent */
    PQnoticeReceiver relay_notice; /* the connection's own receiver */
} haul_copy_stream;

/* The stream must stay where it is until it is closed, which leaves any statement unfinished. */
void haul_copy_stream_open(haul_copy_stream *stream, PGconn *connection,
                           struct haul_step_totals *steps);
void haul_copy_stream_close(haul_copy_stream *stream);

/* Sends the good rows of [from, to).  Returns NULL, or the error of a statement that has ended. */
PGresult *haul_copy_stream_send(haul_copy_stream *stream, const haul_encoded_chunk *chunk,
                                size_t from, size_t to);

/* Ends the open statement, if there is one.  Returns NULL, or its error. */
PGresult *haul_copy_stream_end(haul_copy_stream *stream);

/* The line of the input that the last statement's error is about, or 0. */
uint64_t haul_copy_stream_error_line(const haul_copy_stream *stream, const PGresult *error);

#endif
