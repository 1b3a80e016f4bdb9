/*
 * file_writer.h: one file of a dump: what comes before and after its rows, its character encoding
 * and its compression.  All calls are for one thread, and all but the last may throw.
 */
#ifndef HAUL_DUMP_FILE_WRITER_H
#define HAUL_DUMP_FILE_WRITER_H

#include "cli/commands/dump/encoder.h"
#include "cli/commands/dump/layout.h"
#include "core/io/compress_stream.h"

/* The rows that are encoded at once, and that make one member of a compressed file. */
#define HAUL_DUMP_CHUNK_BYTES ((size_t) 512 << 10)

/* A buffer that a long row has made larger than this is freed after use. */
#define HAUL_DUMP_KEPT_BYTES (8 * HAUL_DUMP_CHUNK_BYTES)

#define HAUL_DUMP_MOST_HELPERS 8

/* The caller sets the fields from `encoder` to `output`, and zeroes the others. */
typedef struct haul_file_writer
{
    haul_stream stream; /* for the format's writer; first, so that its address is this struct's */

    const haul_dump_encoder *encoder;
    void *state;              /* of the format's writer, open and not yet begun */
    haul_dump_target *target; /* whose count of bytes grows */
    haul_atomic_file *output;

    haul_buffer pending; /* written to the stream, and not yet to the file */
    bool has_rows;
    bool awaits_start;                /* the first rows of text or CSV are yet to be written */
    haul_recoder recoder;             /* used if the layout names a charset */
    haul_compress_stream *compressor; /* or NULL */
} haul_file_writer;

/*
 * Writes the signature of a compressed dump to target->output.  Call this before connecting, so
 * that a failure leaves a truncated stream: no bytes at all would pass for no rows.
 */
void haul_dump_write_signature(haul_dump_target *target);

/* Writes what comes before the rows, and returns its length in the file before compression. */
size_t haul_file_writer_begin(haul_file_writer *self);

/* The length that encoded rows would have in the file before compression. */
size_t haul_file_writer_measure(haul_file_writer *self, const char *rows, size_t length);

/* Writes the whole encoded rows in [from, to).  If that is all, the buffer may be left empty. */
void haul_file_writer_add(haul_file_writer *self, haul_buffer *rows, size_t from, size_t to);

/* Writes the rest of the file, which the caller then publishes. */
void haul_file_writer_finish(haul_file_writer *self);

/* Frees what the file writer holds, and zeroes it.  The caller keeps `state` and `output`. */
void haul_file_writer_free(haul_file_writer *self);

#endif
