/*
 * compress.h: gzip, zstd and lz4: recognising them, and decompressing a source.
 *
 * A member (gzip's word; zstd and lz4 say frame) is a piece of a stream that can be decompressed by
 * itself.  All three formats allow any number of members, one after another.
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

/* The first four bytes that "lz4 -l" writes.  Such a stream is recognised only to be refused. */
#define HAUL_LZ4_LEGACY_MAGIC 0x184C2102

/* The name of a compression, as options and messages write it. */
const char *haul_compression_name(haul_compression compression);

/* Sets *compression to the compression of that name.  Returns false if there is none. */
bool haul_compression_named(const char *name, haul_compression *compression);

/* The compression that an input's first bytes show. */
haul_compression haul_compression_of_content(const char *data, size_t length);

/* The compression that a path's suffix shows.  *stem is the path's length without that suffix. */
haul_compression haul_compression_of_path(const char *path, size_t *stem);

/* The functions below take any compression but HAUL_COMPRESSION_NONE. */

/* The suffix of a file's name, with its dot. */
const char *haul_compression_suffix(haul_compression compression);

/* The magic number that starts every member that compress_stream.c makes, as a C string. */
const char *haul_compression_signature(haul_compression compression);

/*
 * Returns a source of what `compressed` decompresses to, or NULL when memory runs out.  With
 * own_thread, decompression runs on a thread of its own if one can be started.  Unless
 * compressed->any_thread is set, `compressed` is still read only by the thread that reads the
 * result.  Closing the result joins the thread, and leaves `compressed` open.
 */
haul_source *haul_decompress(haul_source *compressed, haul_compression compression,
                             bool own_thread);

#endif
