/*
 * rows.h: walks a chunk batch by batch, adding the check of its encoding to the format's parse.
 */
#ifndef HAUL_ROWS_H
#define HAUL_ROWS_H

#include "core/base.h"

typedef struct haul_row_walk
{
    const haul_reader *reader;
    const void *state;

    /* The length of the valid prefix, as haul_host.valid_utf8 gives it; NULL checks nothing. */
    size_t (*valid)(const char *data, size_t length);

    haul_chunk chunk;
    size_t valid_to; /* after a row with an invalid byte: where that byte is */
} haul_row_walk;

/*
 * Empties the batch and its arena, and fills them with the next rows.  The contract is that of
 * haul_reader.parse; a row with an invalid byte is a bad row.
 */
bool haul_next_rows(haul_row_walk *walk, haul_batch *batch, haul_error *error);

#endif
