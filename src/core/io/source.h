/*
 * source.h: the interface through which input bytes are read, and an overview of io/.
 *
 * Sources stack: a decompressor (decompress.c) is a source that reads another, and filter_thread.c
 * moves such a filter to a thread of its own.  source.c has the plain file; the extension and the
 * command add sources for clients, programs and conversions of encoding.  read/chunker.c reads the
 * top of the stack.
 *
 * compress.c recognises each compression by its name, suffix or content.  On the way out,
 * compress_stream.c compresses members on many threads, and delivers them in order.
 *
 * The hazard here is that some of the server's sources must be read on the main thread, and may
 * raise an error, which is a longjmp, from inside read().  See any_thread.
 */
#ifndef HAUL_SOURCE_H
#define HAUL_SOURCE_H

#include "core/base.h"

typedef enum haul_read_result
{
    HAUL_READ_DATA,
    HAUL_READ_END,
    HAUL_READ_STALLED, /* nothing arrived for a moment, and the caller did not want to wait */
    HAUL_READ_FAILED
} haul_read_result;

typedef struct haul_source haul_source;

struct haul_source
{
    /*
     * Reads at least one byte and at most size, and sets *got.  Without `wait`, a source that has
     * no bytes yet may return HAUL_READ_STALLED.  HAUL_READ_FAILED comes with error filled in.  Not
     * called again after the end or a failure.
     *
     * A source of the extension that is not any_thread may longjmp, for example when the query is
     * cancelled.  Callers therefore hold no lock, and keep their state consistent across this call.
     */
    haul_read_result (*read)(haul_source *source, char *data, size_t size, bool wait, size_t *got,
                             haul_error *error);

    /* Frees this source, but not the one beneath it.  May be NULL. */
    void (*close)(haul_source *source);

    /* The source never stalls and never calls the server, so helpers may read it, one at a time. */
    bool any_thread;
};

/* A regular file, from the descriptor's current position.  The caller closes the descriptor. */
typedef struct haul_file_source
{
    haul_source source;
    int file;
} haul_file_source;

void haul_file_source_init(haul_file_source *source, int file);

#endif
