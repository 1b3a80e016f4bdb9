/*
 * reject_file.c: buffered writing to a file of rejects, and checks of what an earlier run wrote.
 */
#include "cli/rejects/reject_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

#define FLUSH_BYTES ((size_t) 64 << 10)

void
haul_reject_file_open_in_place(haul_reject_file *file)
{
    file->descriptor = open(file->path, O_CREAT | O_RDWR | O_APPEND | O_CLOEXEC, 0666);
    if (file->descriptor < 0 || ftruncate(file->descriptor, (off_t) file->held.bytes) != 0)
        haul_throw_errno("could not create \"%s\"", file->path);
    haul_sync_name(file->path);
}

/* Writes what is pending.  The buffer is freed if one long row has grown it. */
static void
flush(haul_reject_file *file)
{
    if (file->output != NULL)
        haul_atomic_file_write_interruptibly(file->output, file->pending.data,
                                             file->pending.length);
    else
        haul_write_all(file->descriptor, file->pending.data, file->pending.length, file->path);
    haul_buffer_reset(&file->pending, 4 * FLUSH_BYTES);
}

void
haul_reject_file_append(haul_reject_file *file, const char *data, size_t length)
{
    haul_put(&file->pending, data, length);
    file->held.bytes += length;

    /* Given NULL for no data, zlib would start the checksum afresh. */
    if (length > 0)
        file->held.crc = crc32_z(file->held.crc, (const Bytef *) data, length);
    if (file->pending.length >= FLUSH_BYTES)
        flush(file);
}

void
haul_reject_file_sync(haul_reject_file *file)
{
    flush(file);
    if (file->output != NULL)
        haul_atomic_file_sync(file->output);
    else if (fsync(file->descriptor) != 0)
        haul_throw_errno("could not write \"%s\"", file->path);
}

bool
haul_reject_file_starts_with(const haul_reject_file *file, const char *data, size_t length)
{
    char *start = haul_alloc(length, 1);
    bool same = pread(file->descriptor, start, length, 0) == (ssize_t) length &&
                memcmp(start, data, length) == 0;

    free(start);
    return same;
}

bool
haul_file_has_extent(const char *path, haul_file_extent extent)
{
    FILE *file = fopen(path, "re");
    Bytef block[BUFSIZ];
    unsigned long crc = 0;
    size_t got;

    if (file == NULL)
        return false;
    while ((got = fread(block, 1, haul_min(sizeof(block), extent.bytes), file)) > 0)
    {
        crc = crc32_z(crc, block, got);
        extent.bytes -= got;
    }
    (void) fclose(file);
    return extent.bytes == 0 && crc == extent.crc;
}
