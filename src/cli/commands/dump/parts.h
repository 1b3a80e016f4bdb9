/*
 * parts.h: the files of one table or query, which are written one after another.
 *
 * There is one file, unless --split-size or --partition-by asks for parts.  Only one is open at a
 * time, and nothing is kept of those before it.  All calls but the last may throw.
 */
#ifndef HAUL_DUMP_PARTS_H
#define HAUL_DUMP_PARTS_H

#include "cli/commands/dump/file_writer.h"

/* The caller sets the first two fields, and zeroes the others. */
typedef struct haul_dump_parts
{
    const haul_dump_encoder *encoder;
    haul_dump_target *target;

    haul_buffer subfolder; /* of the current file: empty, or a path that ends in a slash */
    uint64_t next_number;  /* of a part in that subfolder */

    haul_file_writer file; /* its `output` is NULL between files */
    haul_setup setup;      /* a copy of the encoder's, for each file's writer after the first */
    uint64_t size;         /* of the current part, as --split-size counts */
} haul_dump_parts;

/*
 * Ends any file that is open, and begins the first file of a partition.  The partition's path is
 * empty or ends in a slash, and must be new.
 */
void haul_dump_parts_begin(haul_dump_parts *self, const char *partition);

/*
 * Writes encoded rows, and may leave their buffer empty.  With --split-size, `ends` holds the
 * offset of each row's end as a uint32_t.
 */
void haul_dump_parts_add(haul_dump_parts *self, haul_buffer *rows, const haul_buffer *ends);

/* Ends the last file. */
void haul_dump_parts_finish(haul_dump_parts *self);

void haul_dump_parts_free(haul_dump_parts *self);

#endif
