/*
 * source.h: the bytes of a COPY FROM, decompressed and in the database's encoding.
 *
 * Input is read ahead of the rows that are being stored, so a failure to read is not raised when
 * it happens.  It ends the source, and haul_copy_source_raise() is called once every row before it
 * has had its chance to fail first, as it would have in stock COPY.
 */
#ifndef HAUL_SERVER_COPY_FROM_SOURCE_H
#define HAUL_SERVER_COPY_FROM_SOURCE_H

#include <stdatomic.h>

#include "lib/stringinfo.h"

#include "core/io/compress.h"

/* How long a source that was told not to wait still gives a sender to catch up. */
#define HAUL_LINGER_MILLISECONDS 2

/* Returns the client's CopyData messages as a source.  `message` is a buffer for this COPY alone.
 */
haul_source *haul_client_source(StringInfo message);

/* Raises the server's error for the client's failure, if it has failed. */
void haul_client_raise(haul_source *source);

/* Ends the reading of the client.  A message that has been begun is dropped after the abort. */
void haul_client_close(void);

/*
 * Converts `raw` from that encoding or, if `conversion` is InvalidOid, only validates it.  `ascii`
 * returns the length of the ASCII at the start of some text.
 */
haul_source *haul_recoding_source(haul_source *raw, int encoding, Oid conversion,
                                  size_t (*ascii)(const char *, size_t));

/* Raises the server's error for the bad bytes, if the recoding source has met any. */
void haul_recoding_raise(haul_source *source);

/* A chain of sources, each of which reads the one before.  It starts zeroed. */
typedef struct haul_copy_source
{
    haul_source counting; /* the file, program or client, counted into bytes_read */
    haul_source *top;     /* what the format reads */
    atomic_uint_least64_t bytes_read;
    bool ended;       /* the file, program or client has nothing more */
    int64 stalled_at; /* when a stream last said that it had stalled, or was waited for */

    int file;   /* -1 for the client */
    int64 size; /* of a regular file, or -1 */
    haul_file_source plain;
    int read_errno;
    haul_source *client;
    haul_source *decompressor;
    bool has_thread; /* for the decompressor, from the cluster's allowance */
    haul_source *recoder;
} haul_copy_source;

/* Reads from the descriptor `file` or, if that is -1, from the client through `message`. */
void haul_copy_source_open(haul_copy_source *self, int file, StringInfo message,
                           haul_compression compression);

/* Puts haul_recoding_source() on top. */
void haul_copy_source_recode(haul_copy_source *self, int encoding, Oid conversion,
                             size_t (*ascii)(const char *, size_t));

/* Raises the failure of self->top, which described it in `error`. */
__attribute__((noreturn)) void haul_copy_source_raise(haul_copy_source *self,
                                                      const haul_error *error);

/* Reads and drops whatever the client still has to send.  Nothing else may be reading. */
void haul_copy_source_skip_rest(haul_copy_source *self);

/* Joins the decompressor's thread.  Raises nothing. */
void haul_copy_source_close(haul_copy_source *self);

#endif
