/*
 * chunk_worker.h: one thread's working memory for a chunk.  Private to tuple_chunk.c and
 * deferral.c.
 */
#ifndef HAUL_TUPLE_CHUNK_WORKER_H
#define HAUL_TUPLE_CHUNK_WORKER_H

#include "core/tuple/tuple_chunk.h"

struct haul_tuple_chunk_worker
{
    haul_batch *batch;

    /*
     * The checked columns before conversion; NULL if there are none.  A cell is marked as stored if
     * its value is known to pass the domain's constraints.
     */
    haul_batch *unconverted;

    const haul_row_checks *checks; /* for which the worker was made; or NULL */
    haul_row_checker *checker;
    haul_tuple_former *former;
    size_t overhead; /* this and the next are from haul_layout_*() */
    size_t longest_value;
    size_t most_result_bytes; /* for the present chunk */
    int64_t clock;            /* when the present stage began */
    uint8_t *has_null;        /* for each row of the batch: some cell is not stored */
    size_t deferring_count;   /* the columns that may have deferred values in this batch */
    uint16_t deferring[];
};

haul_inline void
haul_flag_row(haul_tuple_chunk *result, size_t row, uint8_t flag)
{
    result->flags[row] = flag;
    result->flagged++;
}

/* Records the batch's deferred values, in order of row and column, and flags their rows. */
void haul_record_deferred(const haul_tuple_chunk_plan *plan, haul_tuple_chunk_worker *worker,
                          haul_tuple_chunk *result);

#endif
