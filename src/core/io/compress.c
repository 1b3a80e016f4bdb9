/*
 * compress.c: the compressions' names, suffixes and signatures.
 */
#include "core/io/compress.h"

#include <zstd.h>

#include "core/io/suffix.h"

/* A skippable frame of zstd or lz4 starts with its magic number and its length. */
#define SKIPPABLE_HEADER_BYTES 8

/* What is known of each compression.  A signature is the magic number that starts a member. */
static const struct
{
    const char *name;
    const char *suffix;
    const char *signature;
} methods[] = {
    [HAUL_COMPRESSION_NONE] = {"none"},
    [HAUL_COMPRESSION_GZIP] = {"gzip", ".gz", "\x1f\x8b\x08"},
    [HAUL_COMPRESSION_ZSTD] = {"zstd", ".zst", "\x28\xb5\x2f\xfd"},
    [HAUL_COMPRESSION_LZ4] = {"lz4", ".lz4", "\x04\x22\x4d\x18"},
};

const char *
haul_compression_name(haul_compression compression)
{
    return methods[compression].name;
}

const char *
haul_compression_suffix(haul_compression compression)
{
    return methods[compression].suffix;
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
