/*
 * job.h: turns a run of heap tuples into a format's bytes, on any thread.
 */
#ifndef HAUL_WRITE_JOB_H
#define HAUL_WRITE_JOB_H

#include "core/value/value.h"
#include "core/tuple/deform.h"

/* What all of a statement's jobs do.  It does not change while they run. */
typedef struct haul_write_plan
{
    const haul_stored_attribute *attributes; /* up to the last one that is a column */
    size_t attribute_count;
    const haul_setup *setup;
    const haul_codec *codecs; /* for each column */
    const haul_writer *writer;
    const void *state;
    size_t batch_rows;
    bool wants_row_ends;
} haul_write_plan;

/* One thread's working memory.  It starts zeroed. */
typedef struct haul_write_worker
{
    haul_deformer *deformer;
    haul_batch *batch;
} haul_write_worker;

#define HAUL_MOST_PARKED 32

/* It starts zeroed. */
typedef struct haul_write_job
{
    /* The caller fills these in, and leaves haul_deform_slack() after the bytes. */
    haul_buffer bytes;
    haul_buffer tuples; /* a uint32_t offset in bytes for each */
    size_t next_tuple;

    /* The result: first some finished rows... */
    haul_buffer output;
    haul_buffer row_ends; /* a uint32_t for each, if the plan wants them */
    size_t rows;

    /* ...then, from the first batch with a value that needs the server, printed batches... */
    haul_batch *parked[HAUL_MOST_PARKED];
    size_t parked_count;
    bool *unfinished; /* for each column: it has such values */

    /* ...and then perhaps an error. */
    haul_error error;

    size_t parked_bytes; /* what the values in those batches have printed as */
    int64_t nanoseconds; /* that it took to make the result */
} haul_write_job;

/*
 * Replaces the job's result with that of the tuples from next_tuple on.  To bound the result's
 * size it may stop early, and is then called again once the result has been used.
 */
void haul_write_job_run(const haul_write_plan *plan, haul_write_worker *worker,
                        haul_write_job *job);

haul_inline size_t
haul_write_job_tuples(const haul_write_job *job)
{
    return job->tuples.length / sizeof(uint32_t);
}

/* Empties the result, and frees what values that print long have added to its memory. */
void haul_write_job_reset(haul_write_job *job);

/* The memory that the job's tuples and result take. */
haul_inline size_t
haul_write_job_bytes(const haul_write_job *job)
{
    return job->bytes.length + job->output.length + job->parked_bytes;
}

void haul_write_job_free(haul_write_job *job);
void haul_write_worker_free(haul_write_worker *worker);

#endif
