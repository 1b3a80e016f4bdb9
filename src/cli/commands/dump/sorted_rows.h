/*
 * sorted_rows.h: reads the COPYs of a partitioned dump, each sorted by its keys, as one.
 */
#ifndef HAUL_DUMP_SORTED_ROWS_H
#define HAUL_DUMP_SORTED_ROWS_H

#include "cli/commands/dump/export.h"

/* One connection's COPY, and the message that is being read. */
typedef struct haul_sorted_copy
{
    PGconn *connection; /* NULL once the COPY has ended */
    char *message;      /* from libpq, or NULL */
    size_t length, offset;
    size_t header_left; /* bytes of the COPY's own binary header that are yet to be dropped */
} haul_sorted_copy;

typedef struct haul_sorted_rows
{
    const haul_dump_encoder *encoder;
    haul_sorted_copy copies[HAUL_MAX_CONNECTIONS];
    size_t copy_count;
    size_t current;     /* the copy whose rows of the current key are being read */
    haul_buffer field;  /* the current key as the wire has it */
    haul_buffer key;    /* the same, as partition.h describes it */
    uint64_t row_count; /* of the COPYs that have ended */
} haul_sorted_rows;

/* Sets self up for an export that has started. */
void haul_sorted_rows_open(haul_sorted_rows *self, const haul_export *export,
                           const haul_dump_encoder *encoder);

/* Moves to the least key that is left, and sets self->key.  Returns false after the last row. */
bool haul_sorted_rows_next_key(haul_sorted_rows *self);

/* Returns the next row of the current key, which lasts until the next call; or NULL. */
const char *haul_sorted_rows_next(haul_sorted_rows *self, size_t *length);

/* Frees what self holds.  Zeroed, it holds nothing. */
void haul_sorted_rows_free(haul_sorted_rows *self);

#endif
