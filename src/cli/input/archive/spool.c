/*
 * spool.c: keeps bytes in a temporary file, as blocks that are each compressed by themselves.
 *
 * The file then takes about as much room as the archives that the bytes came from.  It has no name,
 * so nothing is left however the command ends, and it is not made before the first block is full.
 */
#include "cli/input/archive/spool.h"

#include "cli/common/atomic_file.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>

#define BLOCK_BYTES ((size_t) 128 << 10)
#define ZSTD_LEVEL 1

struct haul_byte_spool
{
    pthread_mutex_t mutex; /* guards the rest */
    int file;              /* or -1 */
    uint64_t size;
    haul_buffer ends; /* a uint64_t for each full block: where in the file it ends */
    ZSTD_CCtx *compressor;
    ZSTD_DCtx *decompressor;
    uint64_t cached_block; /* the number of the block in `cache`, or UINT64_MAX */
    char cache[BLOCK_BYTES];
    char tail[BLOCK_BYTES]; /* the block that is not full yet */
    char packed[ZSTD_COMPRESSBOUND(BLOCK_BYTES)];
};

haul_byte_spool *
haul_byte_spool_create(void)
{
    haul_byte_spool *spool = haul_alloc(1, sizeof(*spool));

    (void) pthread_mutex_init(&spool->mutex, NULL);
    spool->file = -1;
    spool->cached_block = UINT64_MAX;
    spool->compressor = haul_need(ZSTD_createCCtx());
    spool->decompressor = haul_need(ZSTD_createDCtx());
    return spool;
}

void
haul_byte_spool_free(haul_byte_spool *spool)
{
    if (spool->file >= 0)
        (void) close(spool->file);
    ZSTD_freeCCtx(spool->compressor);
    ZSTD_freeDCtx(spool->decompressor);
    haul_buffer_free(&spool->ends);
    (void) pthread_mutex_destroy(&spool->mutex);
    free(spool);
}

uint64_t
haul_byte_spool_size(haul_byte_spool *spool)
{
    uint64_t size;

    (void) pthread_mutex_lock(&spool->mutex);
    size = spool->size;
    (void) pthread_mutex_unlock(&spool->mutex);
    return size;
}

/* Where a block starts in the file.  All blocks before it must be full. */
static uint64_t
start_of(const haul_byte_spool *spool, uint64_t block)
{
    return block > 0 ? haul_read64(spool->ends.data + (block - 1) * sizeof(uint64_t)) : 0;
}

/* Moves the full tail to the file, under haul_try(). */
static void
write_tail(void *argument)
{
    haul_byte_spool *spool = argument;
    size_t length = ZSTD_compressCCtx(spool->compressor, spool->packed, sizeof(spool->packed),
                                      spool->tail, BLOCK_BYTES, ZSTD_LEVEL);
    uint64_t end = start_of(spool, spool->size / BLOCK_BYTES - 1) + length;

    if (ZSTD_isError(length))
        haul_throw(HAUL_EXIT_FAILED, "could not compress: %s", ZSTD_getErrorName(length));
    if (spool->file < 0)
        spool->file = haul_scratch_file();
    haul_write_all(spool->file, spool->packed, length, "a temporary copy of the members");
    haul_put(&spool->ends, (const char *) &end, sizeof(end));
}

static bool
try_write_tail(haul_byte_spool *spool, haul_error *error)
{
    haul_failure failure = {0};

    if (haul_try(write_tail, spool, &failure))
        return true;
    haul_fail(error, HAUL_ERROR_IO, "%s", failure.message);
    (void) snprintf(error->hint, sizeof(error->hint),
                    "Set TMPDIR to a folder that has room for a copy of the archive.");
    return false;
}

bool
haul_byte_spool_append(haul_byte_spool *spool, const char *data, size_t length, haul_error *error)
{
    bool done = true;

    (void) pthread_mutex_lock(&spool->mutex);
    while (done && length > 0)
    {
        size_t used = spool->size % BLOCK_BYTES;
        size_t step = haul_min(length, BLOCK_BYTES - used);

        memcpy(spool->tail + used, data, step);
        spool->size += step;
        data += step;
        length -= step;
        done = used + step < BLOCK_BYTES || try_write_tail(spool, error);
    }
    (void) pthread_mutex_unlock(&spool->mutex);
    return done;
}

/* The bytes of a block, or NULL on failure. */
static const char *
block_at(haul_byte_spool *spool, uint64_t block)
{
    uint64_t start;
    ssize_t length;

    if (block == spool->ends.length / sizeof(uint64_t))
        return spool->tail;
    if (block == spool->cached_block)
        return spool->cache;
    spool->cached_block = UINT64_MAX;
    start = start_of(spool, block);
    length = pread(spool->file, spool->packed, start_of(spool, block + 1) - start, (off_t) start);
    if (length < 0)
        return NULL;
    if (ZSTD_decompressDCtx(spool->decompressor, spool->cache, BLOCK_BYTES, spool->packed,
                            (size_t) length) != BLOCK_BYTES)
    {
        haul_set_cause("its temporary copy is damaged");
        return NULL;
    }
    spool->cached_block = block;
    return spool->cache;
}

ssize_t
haul_byte_spool_read(haul_byte_spool *spool, char *data, size_t size, uint64_t offset)
{
    const char *block;

    size = haul_min(size, BLOCK_BYTES - offset % BLOCK_BYTES);
    (void) pthread_mutex_lock(&spool->mutex);
    haul_assert(size > 0 && offset + size <= spool->size);
    if ((block = block_at(spool, offset / BLOCK_BYTES)) != NULL)
        memcpy(data, block + offset % BLOCK_BYTES, size);
    (void) pthread_mutex_unlock(&spool->mutex);
    return block != NULL ? (ssize_t) size : -1;
}

/* ---- A range as a file ---- */

typedef struct spooled_file
{
    haul_location location;
    haul_byte_spool *spool;
    uint64_t offset;
} spooled_file;

static ssize_t
spooled_read_at(haul_location *location, char *data, size_t size, uint64_t offset)
{
    const spooled_file *self = (const spooled_file *) location;

    if (offset >= location->status.size)
        return 0;
    return haul_byte_spool_read(self->spool, data, haul_min(size, location->status.size - offset),
                                self->offset + offset);
}

static void
spooled_close(haul_location *location)
{
    free(location);
}

haul_location *
haul_byte_spool_open(haul_byte_spool *spool, uint64_t offset, uint64_t size)
{
    static const haul_location_routine routine = {.read_at = spooled_read_at,
                                                  .close = spooled_close};
    spooled_file *self = haul_alloc(1, sizeof(*self));

    *self = (spooled_file){{&routine, {HAUL_LOCATION_FILE, size}, .descriptor = -1}, spool, offset};
    return &self->location;
}
