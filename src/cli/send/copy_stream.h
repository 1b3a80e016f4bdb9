/*
 * copy_stream.h: streams rows into COPY statements on one connection.
 *
 * A statement stays open from one parcel to the next, for as long as the wire stays the same.
 */
#ifndef HAUL_SEND_COPY_STREAM_H
#define HAUL_SEND_COPY_STREAM_H

#include "cli/send/line_map.h"
#include "cli/send/encoded_chunk.h"

/* Rows that finished statements were given, and stored. */
typedef struct haul_copied
{
    uint64_t sent[HAUL_WIRE_COUNT];
    uint64_t stored;
} haul_copied;

typedef struct haul_copier
{
    PGconn *connection;
    const char *prelude; /* statements to send along with the next COPY, or NULL */
    const char *check;   /* statements that follow each COPY, and can fail it; or NULL */
    haul_copied copied;  /* the caller takes these and clears them */

    char *statement; /* the open one, or NULL */
    haul_wire wire;
    bool is_binary;
    bool parts_by_defaults; /* it has begun statements for rows that leave out other columns */
    uint64_t rows;
    haul_line_map lines;
    haul_buffer outbox;

    bool server_spoke; /* unasked, and not with a notice: most likely with an error */
    uint64_t notices;
    PQnoticeReceiver relay;
} haul_copier;

void haul_copier_init(haul_copier *copier, PGconn *connection);

/* These two return NULL or, once the statement has failed and ended, its error. */
PGresult *haul_copier_send(haul_copier *copier, const haul_feed *feed, const haul_parcel *parcel,
                           size_t from, size_t to);
PGresult *haul_copier_end(haul_copier *copier);

/* The line of the file that the last statement's error is about, or 0. */
uint64_t haul_copier_blame(const haul_copier *copier, const PGresult *error);

#endif
