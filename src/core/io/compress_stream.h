/*
 * compress_stream.h: compresses output on helper threads, and delivers it in order.
 *
 * The output is cut into members (gzip's word; zstd and lz4 say frames), each compressed by itself
 * in a job of a pipeline.  A series of members would look complete if it ended after any one of
 * them, so the last byte of each is held back until more follows or the stream is finished: the
 * output of a failed run always reads as truncated.
 *
 * Every call and every callback is on the owner's thread.  A callback may leave by a jump, as the
 * server's errors do, since no lock is held; after that, or after a failure, the only valid call
 * is haul_compress_stream_destroy().
 */
#ifndef HAUL_COMPRESS_STREAM_H
#define HAUL_COMPRESS_STREAM_H

#include "core/io/compress.h"
#include "core/pipeline/pipeline.h"

typedef struct haul_compress_stream haul_compress_stream;

typedef struct haul_compress_owner
{
    void *self;                   /* the first argument of the callbacks */
    haul_compression compression; /* not HAUL_COMPRESSION_NONE */

    /*
     * How many input bytes haul_compress_stream_write() puts in one member.  Each member is
     * compressed without the history of the others, so short members compress badly.
     */
    size_t member_bytes;

    /* The owner has already written haul_compression_signature(), which is then left out once. */
    bool signature_sent;

    /* Takes compressed bytes, in order.  Only the last call's bytes end at a member's end. */
    void (*deliver)(void *self, const char *data, size_t length);

    /*
     * Chooses the number of helpers, with haul_pipeline_set_helpers().  Called after each member is
     * submitted, except by haul_compress_stream_finish(), so that a short output starts no thread.
     */
    void (*adjust_helpers)(void *self, haul_pipeline *pipeline);

    /* Optional.  Called after each wait, which lasts 50 ms or the compression of one member. */
    void (*check_interrupts)(void *self);
} haul_compress_owner;

/* Returns NULL when memory runs out. */
haul_compress_stream *haul_compress_stream_create(const haul_compress_owner *owner);

/* Adds a copy of some bytes to the stream. */
bool haul_compress_stream_write(haul_compress_stream *stream, const char *data, size_t length,
                                haul_error *error);

/* Adds a buffer as one member without copying it, and leaves an empty buffer in its place. */
bool haul_compress_stream_take(haul_compress_stream *stream, haul_buffer *data, haul_error *error);

/*
 * Compresses and delivers all that remains, and waits for that.  If nothing was written, it
 * delivers one empty member, since an output of no bytes would read as a truncated stream.
 */
bool haul_compress_stream_finish(haul_compress_stream *stream, haul_error *error);

/* Joins the helpers and frees the stream, which may be NULL.  Calls no callback. */
void haul_compress_stream_destroy(haul_compress_stream *stream);

#endif
