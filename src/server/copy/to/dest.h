/*
 * dest.h: where COPY TO's bytes go: a file, a program or the client, perhaps compressed.
 */
#ifndef HAUL_SERVER_COPY_TO_DEST_H
#define HAUL_SERVER_COPY_TO_DEST_H

#include "core/io/compress_stream.h"
#include "server/copy/statement.h"
#include "server/runtime/threads.h"

/* The caller sets `statement`, `binary` and `masked`, and zeroes the other fields. */
typedef struct haul_copy_dest
{
    haul_copy_statement *statement;
    bool binary; /* what to tell a client */
    bool masked; /* the bytes come masked: see recode.h */

    FILE *file;                       /* NULL for the client */
    bool large_messages;              /* the client takes many whole rows in a message */
    bool failed;                      /* a write has failed, so none may follow */
    bool holding;                     /* the next write goes to `held` */
    haul_buffer held;                 /* the start of the next message */
    haul_compress_stream *compressor; /* NULL without COMPRESSION */
    haul_thread_share share;          /* the helpers that compress */
} haul_copy_dest;

/* Opens the file, starts the program, or tells the client that rows are coming. */
void haul_copy_dest_open(haul_copy_dest *dest, int columns);

/* Whether each row reaches a client as one message. */
bool haul_copy_dest_has_messages(const haul_copy_dest *dest);

/* Makes the next write wait for the one after it, and share its message. */
void haul_copy_dest_hold_next(haul_copy_dest *dest);

void haul_copy_dest_write(haul_copy_dest *dest, const char *data, size_t length);

/* Writes rows that end at these offsets, which are only looked at if there are messages. */
void haul_copy_dest_write_rows(haul_copy_dest *dest, const haul_buffer *rows,
                               const uint32_t *row_ends, size_t count);

/* Ends the data; then closes the file, or waits for the program and checks how it ended. */
void haul_copy_dest_finish(haul_copy_dest *dest);
void haul_copy_dest_close(haul_copy_dest *dest);

/* Joins threads and frees memory.  The transaction's abort closes what is still open. */
void haul_copy_dest_clean_up(haul_copy_dest *dest);

#endif
