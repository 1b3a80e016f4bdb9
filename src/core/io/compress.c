/*
 * compress.c: the compressions' names and signatures, and the compressors.
 *
 * Every member carries a checksum of its content, so that damage is found when it is read.
 */
#include "core/io/compress.h"

#include <limits.h>
#include <stdlib.h>

#define ZLIB_CONST
#include <lz4frame.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "core/io/suffix.h"

/* Each library's fastest ordinary level: a higher one would be what the whole COPY waits for. */
#define GZIP_LEVEL 1
#define ZSTD_LEVEL 1

/* zlib's way of asking for the largest window, in a gzip wrapper; and its usual memory level. */
#define GZIP_WINDOW (MAX_WBITS + 16)
#define GZIP_MEMORY 8

/* A skippable frame of zstd or lz4 starts with its magic number and its length. */
#define SKIPPABLE_HEADER_BYTES 8

struct haul_compressor
{
    haul_compression compression;
    z_stream gzip;
    ZSTD_CCtx *zstd;
};

/* haul_compress() for gzip.  zlib counts in 32 bits, so input and output are offered in pieces. */
static bool
compress_gzip(haul_compressor *compressor, const char *data, size_t length, haul_buffer *out,
              haul_error *error)
{
    z_stream *stream = &compressor->gzip;
    int status = deflateReset(stream);
    size_t room = deflateBound(stream, length);

    stream->next_in = (const Bytef *) data;
    stream->next_out = (Bytef *) haul_buffer_reserve(out, room);
    if (stream->next_out == NULL)
        return haul_fail_memory(error);
    while (status == Z_OK)
    {
        size_t left = length - stream->total_in;

        stream->avail_in = (uInt) haul_min(left, UINT_MAX);
        stream->avail_out = (uInt) haul_min(room - stream->total_out, UINT_MAX);
        status = deflate(stream, left <= UINT_MAX ? Z_FINISH : Z_NO_FLUSH);
    }
    if (status != Z_STREAM_END)
        return haul_fail(error, HAUL_ERROR_IO, "could not compress with gzip: %s", zError(status));
    out->length += stream->total_out;
    return true;
}

/* haul_compress() for zstd. */
static bool
compress_zstd(haul_compressor *compressor, const char *data, size_t length, haul_buffer *out,
              haul_error *error)
{
    size_t size = ZSTD_compressBound(length);
    char *room = haul_buffer_reserve(out, size);

    if (room == NULL)
        return haul_fail_memory(error);
    size = ZSTD_compress2(compressor->zstd, room, size, data, length);
    if (ZSTD_getErrorCode(size) == ZSTD_error_memory_allocation)
        return haul_fail_memory(error);
    if (ZSTD_isError(size))
        return haul_fail(error, HAUL_ERROR_IO, "could not compress with zstd: %s",
                         ZSTD_getErrorName(size));
    out->length += size;
    return true;
}

/* haul_compress() for lz4, which keeps no state from one member to the next. */
static bool
compress_lz4(haul_compressor *compressor, const char *data, size_t length, haul_buffer *out,
             haul_error *error)
{
    const LZ4F_preferences_t preferences = {
        .frameInfo = {.blockSizeID = LZ4F_max256KB,
                      .blockMode = LZ4F_blockIndependent,
                      .contentChecksumFlag = LZ4F_contentChecksumEnabled}};
    size_t size = LZ4F_compressFrameBound(length, &preferences);
    char *room = haul_buffer_reserve(out, size);

    if (room == NULL)
        return haul_fail_memory(error);
    size = LZ4F_compressFrame(room, size, length > 0 ? data : "", length, &preferences);
    if (LZ4F_isError(size))
        return haul_fail(error, HAUL_ERROR_IO, "could not compress with lz4: %s",
                         LZ4F_getErrorName(size));
    out->length += size;
    return true;
}

/* What is known of each compression.  A signature is the magic number that starts a member. */
static const struct
{
    const char *name;
    const char *suffix;
    const char *signature;
    bool (*compress)(haul_compressor *, const char *, size_t, haul_buffer *, haul_error *);
} methods[] = {
    [HAUL_COMPRESSION_NONE] = {"none"},
    [HAUL_COMPRESSION_GZIP] = {"gzip", ".gz", "\x1f\x8b\x08", compress_gzip},
    [HAUL_COMPRESSION_ZSTD] = {"zstd", ".zst", "\x28\xb5\x2f\xfd", compress_zstd},
    [HAUL_COMPRESSION_LZ4] = {"lz4", ".lz4", "\x04\x22\x4d\x18", compress_lz4},
};

const char *
haul_compression_name(haul_compression compression)
{
    return methods[compression].name;
}

const char *
haul_compression_signature(haul_compression compression)
{
    return methods[compression].signature;
}

bool
haul_compression_named(const char *name, haul_compression *compression)
{
    for (size_t i = 0; i < haul_lengthof(methods); i++)
        if (strcmp(methods[i].name, name) == 0)
        {
            *compression = (haul_compression) i;
            return true;
        }
    return false;
}

haul_compression
haul_compression_of_content(const char *data, size_t length)
{
    bool skipped = false;

    /* zstd and lz4 have the same skippable frames, so the frame after those decides. */
    for (size_t at = 0; at + sizeof(uint32_t) <= length;)
    {
        uint32_t magic = haul_read32(data + at);

        if (magic == HAUL_LZ4_LEGACY_MAGIC ||
            magic == haul_read32(methods[HAUL_COMPRESSION_LZ4].signature))
            return HAUL_COMPRESSION_LZ4;
        if ((magic & ZSTD_MAGIC_SKIPPABLE_MASK) != ZSTD_MAGIC_SKIPPABLE_START)
            break;
        skipped = true;
        if (at + SKIPPABLE_HEADER_BYTES > length)
            break;
        at += SKIPPABLE_HEADER_BYTES + (size_t) haul_read32(data + at + sizeof(magic));
    }
    if (skipped)
        return HAUL_COMPRESSION_ZSTD;

    for (size_t i = HAUL_COMPRESSION_GZIP; i < haul_lengthof(methods); i++)
    {
        size_t size = strlen(methods[i].signature);

        if (length >= size && memcmp(data, methods[i].signature, size) == 0)
            return (haul_compression) i;
    }
    return HAUL_COMPRESSION_NONE;
}

haul_compression
haul_compression_of_path(const char *path, size_t *stem)
{
    *stem = strlen(path);
    for (size_t i = HAUL_COMPRESSION_GZIP; i < haul_lengthof(methods); i++)
        if (haul_has_suffix(path, *stem, methods[i].suffix))
        {
            *stem -= strlen(methods[i].suffix);
            return (haul_compression) i;
        }
    return HAUL_COMPRESSION_NONE;
}

haul_compressor *
haul_compressor_create(haul_compression compression)
{
    haul_compressor *compressor = calloc(1, sizeof(*compressor));
    bool ready = true;

    if (compressor == NULL)
        return NULL;
    compressor->compression = compression;
    if (compression == HAUL_COMPRESSION_GZIP)
        ready = deflateInit2(&compressor->gzip, GZIP_LEVEL, Z_DEFLATED, GZIP_WINDOW, GZIP_MEMORY,
                             Z_DEFAULT_STRATEGY) == Z_OK;
    else if (compression == HAUL_COMPRESSION_ZSTD)
    {
        ZSTD_CCtx *zstd = ZSTD_createCCtx();

        compressor->zstd = zstd;
        ready = zstd != NULL &&
                !ZSTD_isError(ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, ZSTD_LEVEL)) &&
                !ZSTD_isError(ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1));
    }
    if (ready)
        return compressor;
    haul_compressor_free(compressor);
    return NULL;
}

void
haul_compressor_free(haul_compressor *compressor)
{
    if (compressor == NULL)
        return;
    if (compressor->compression == HAUL_COMPRESSION_GZIP)
        deflateEnd(&compressor->gzip);
    ZSTD_freeCCtx(compressor->zstd);
    free(compressor);
}

bool
haul_compress(haul_compressor *compressor, const char *data, size_t length, haul_buffer *out,
              haul_error *error)
{
    return methods[compressor->compression].compress(compressor, data, length, out, error);
}
