/*
 * compute_ahead.h: reads an input's chunks ahead, and gives them out with the values of --set.
 *
 * A connection cannot run a query during a COPY, so computing and sending take turns.  Each turn
 * has many megabytes, which the extension needs to reach its speed.  Main thread.
 */
#ifndef HAUL_LOAD_COMPUTE_AHEAD_H
#define HAUL_LOAD_COMPUTE_AHEAD_H

#include "cli/commands/load/evaluate.h"

typedef struct haul_compute_setup
{
    const haul_expressions *expressions;
    const haul_send_settings *settings;
    haul_connection_pool *pool;
    haul_row_reader *reader; /* the input's own */
    uint64_t after_line;     /* only the rows that begin after this line are computed */

    const haul_argument *arguments;
    size_t argument_count;

    /* For each field, the value of a cell that asks for a default; or else such a cell. */
    const haul_cell *fallbacks;
    size_t batch_fields; /* how many fields the consumer's batches have, which decides their rows */
} haul_compute_setup;

typedef struct haul_compute_ahead haul_compute_ahead;

/* Copies the setup, and keeps its pointers. */
haul_compute_ahead *haul_compute_ahead_create(const haul_compute_setup *setup);
void haul_compute_ahead_free(haul_compute_ahead *self);

/*
 * As haul_row_reader_next_chunk().  Without `wait`, the caller has chunks to send, and this starts
 * no new turn.  Otherwise it may drain the pool's senders, and so throw for an earlier row.
 */
bool haul_compute_ahead_next(haul_compute_ahead *self, haul_piece *piece, bool wait);

/* Replaces each of the cells that asks for a default. */
void haul_apply_fallback(haul_cell *cells, size_t count, haul_cell fallback);

#endif
