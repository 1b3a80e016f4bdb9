/*
 * compress.h: gzip, zstd and lz4 streams, in and out.
 */
#ifndef HAUL_COMPRESS_H
#define HAUL_COMPRESS_H

#include "core/io/source.h"

typedef enum haul_compression
{
    HAUL_COMPRESSION_NONE,
    HAUL_COMPRESSION_GZIP,
    HAUL_COMPRESSION_ZSTD,
    HAUL_COMPRESSION_LZ4
} haul_compression;

/* The names that haul_compression_named() knows, for messages. */
#define HAUL_COMPRESSION_NAMES "none, gzip, zstd, lz4"

/* How "lz4 -l" starts.  Such a stream is recognised only to be refused by name. */
#define HAUL_LZ4_LEGACY_MAGIC 0x184C2102

const char *haul_compression_name(haul_compression compression);
bool haul_compression_named(const char *name, haul_compression *compression);

/* What a file's first bytes say, and what its name does; *stem is the name's length without it. */
haul_compression haul_compression_of_content(const char *data, size_t length);
haul_compression haul_compression_of_path(const char *path, size_t *stem);

/* The rest is for any compression but HAUL_COMPRESSION_NONE. */

/* The bytes that every member of haul_compress() starts with. */
const char *haul_compression_signature(haul_compression compression);

/*
 * A source of what `compressed` decompresses to, any number of members long; NULL when memory runs
 * out.  With own_thread, the work is done on a thread of its own if one can be started, while
 * `compressed` is still read only by the caller, unless it is any_thread.  Closing joins the
 * thread.
 */
haul_source *haul_decompress(haul_source *compressed, haul_compression compression,
                             bool own_thread);

/* One thread's compressor.  NULL when memory runs out. */
typedef struct haul_compressor haul_compressor;

haul_compressor *haul_compressor_create(haul_compression compression);
void haul_compressor_free(haul_compressor *compressor);

/*
 * Appends data to out as one whole member, so that threads can each compress their own chunks.  A
 * stream needs at least one member, even if it is empty: no bytes at all read as a truncated one.
 */
bool haul_compress(haul_compressor *compressor, const char *data, size_t length, haul_buffer *out,
                   haul_error *error);

#endif
