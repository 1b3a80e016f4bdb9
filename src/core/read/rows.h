/*
 * rows.h: walks a chunk batch by batch, adding the check of its encoding to the format's parse.
 */
#ifndef HAUL_ROWS_H
#define HAUL_ROWS_H

#include "core/base.h"

/* A position in a chunk, and the reader that parses it.  The caller sets all but valid_to. */
typedef struct haul_row_walk
{
    const haul_reader *reader;
    const void *state; /* the reader's */

    /* Checks the encoding, in the manner of haul_host.valid_utf8.  NULL checks nothing. */
    size_t (*valid)(const char *data, size_t length);

    haul_chunk chunk; /* its offset and line advance with each batch */
    size_t valid_to;  /* after a row with an invalid byte: where that byte is */
} haul_row_walk;

/*
 * Empties the batch and its arena, and fills them with the next rows.  The contract is that of
 * haul_reader.parse; a row with an invalid byte is a bad row.
 */
bool haul_next_rows(haul_row_walk *walk, haul_batch *batch, haul_error *error);

#endif
