/*
 * input.h: the bytes of a COPY FROM, decompressed and in the database's encoding.
 *
 * Input is read ahead of the rows that are being stored, so a failure to read is not raised when
 * it happens.  It ends the source, and haul_input_raise() is called once every row before it has
 * had its chance to fail first, as it would have in stock COPY.
 */
#ifndef HAUL_INPUT_H
#define HAUL_INPUT_H

#include <stdatomic.h>

#include "commands/copyfrom_internal.h"

#include "core/io/compress.h"

/* How long a source that was told not to wait still gives a sender to catch up. */
#define HAUL_LINGER_MILLISECONDS 2

/* A source of the server's, which may have its own words for its failure. */
typedef struct haul_server_source
{
    haul_source source;

    /* Raises the error, if it was this source that failed. */
    void (*raise)(struct haul_server_source *source);
} haul_server_source;

/* The client's CopyData messages.  `parser` is used for its message buffer. */
haul_server_source *haul_client_source(CopyFromState parser);

/* After an error: waits for the rest of a message that has been begun, and drops the message. */
void haul_client_finish_message(haul_server_source *source);

/* Converts from the parser's file encoding or, if no conversion is due, only validates. */
haul_server_source *haul_recoding_source(haul_source *raw, CopyFromState parser,
                                         size_t (*ascii)(const char *, size_t));

typedef struct haul_input
{
    haul_source counting; /* the file, program or client, counted into bytes_read */
    haul_source *source;  /* what the format reads */
    atomic_uint_least64_t bytes_read;
    bool ended;
    int64 stalled_at; /* when a stream last said that it had stalled, or was waited for */

    int file;   /* -1 for the client */
    int64 size; /* of a regular file, or -1 */
    haul_file_source plain;
    int read_errno;
    haul_server_source *client;
    haul_source *decompressor;
    bool has_thread; /* for the decompressor, from the cluster's allowance */
    haul_server_source *recoder;
} haul_input;

/* `opener` has opened the file or program, or has invited the client to send. */
void haul_input_open(haul_input *input, CopyFromState opener, haul_compression compression);

/* Puts haul_recoding_source() on top. */
void haul_input_recode(haul_input *input, CopyFromState parser,
                       size_t (*ascii)(const char *, size_t));

/* Raises the failure of input->source, which described it in `error`. */
__attribute__((noreturn)) void haul_input_raise(haul_input *input, const haul_error *error);

/* Reads and drops whatever the client still has to send.  Nothing else may be reading. */
void haul_input_skip_rest(haul_input *input);

/* Joins the decompressor's thread.  Raises nothing. */
void haul_input_close(haul_input *input);

#endif
