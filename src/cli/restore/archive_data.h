/*
 * archive_data.h: an archive's rows and large objects, decompressed.
 *
 * They are read here because pg_restore would read the whole table of contents again for each
 * table, and pass every byte through a pipe.  Each call opens its own files, so any thread may
 * call.
 */
#ifndef HAUL_RESTORE_ARCHIVE_DATA_H
#define HAUL_RESTORE_ARCHIVE_DATA_H

#include "cli/restore/archive.h"

/* Where the data goes.  The functions may throw. */
typedef struct haul_archive_sink
{
    void *context;

    /* Takes the next bytes, for which `stored` more bytes of the archive were read. */
    void (*put)(void *context, const char *data, size_t length, size_t stored);

    /* For large objects only: the bytes that follow are this object's. */
    void (*begin_object)(void *context, uint32_t oid);
} haul_archive_sink;

/* Passes all of a "TABLE DATA" or a "BLOBS" entry's data to the sink, or throws. */
void haul_archive_read_data(const haul_archive *archive, const haul_toc_entry *entry,
                            const haul_archive_sink *sink);

/* Throws if the entry's data is missing from the archive. */
void haul_archive_check_data(const haul_archive *archive, const haul_toc_entry *entry);

#endif
