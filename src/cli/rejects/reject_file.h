/*
 * reject_file.h: one file of rejected rows or of their reasons, with its buffer and checksum.
 */
#ifndef HAUL_REJECTS_REJECT_FILE_H
#define HAUL_REJECTS_REJECT_FILE_H

#include "cli/common/atomic_file.h"
#include "cli/common/text.h"

/* How much a file holds, and the CRC-32 of those bytes. */
typedef struct haul_file_extent
{
    uint64_t bytes;
    uint64_t rows;
    unsigned long crc;
} haul_file_extent;

/* A file is written through `output`, or else in place through `descriptor`. */
typedef struct haul_reject_file
{
    char *path;
    const struct haul_origin *origin; /* of its latest row; NULL if this run has added none */
    haul_atomic_file *output;
    int descriptor;        /* or -1 */
    haul_buffer pending;   /* appended, and not yet written */
    haul_file_extent held; /* including what is pending */
} haul_reject_file;

/* Opens or creates the file at its path, and cuts it to the length that `held` gives. */
void haul_reject_file_open_in_place(haul_reject_file *file);

void haul_reject_file_append(haul_reject_file *file, const char *data, size_t length);

/* Writes what is pending, and waits until the disk has it. */
void haul_reject_file_sync(haul_reject_file *file);

/* Whether a file that is written in place starts with those bytes. */
bool haul_reject_file_starts_with(const haul_reject_file *file, const char *data, size_t length);

/*
 * Whether the first extent.bytes bytes of the file at that path exist, and have the extent's CRC.
 */
bool haul_file_has_extent(const char *path, haul_file_extent extent);

#endif
