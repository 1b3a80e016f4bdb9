/*
 * job.h: turns a run of heap tuples into a format's bytes, on any thread.
 *
 * This is the part of an unload that needs no server.  The main thread copies visible tuples into a
 * job, with the values that they keep in a TOAST table.  A worker then takes them apart a batch at
 * a time (tuple/deform.c), decompresses (toast/varlena.c) and prints the values (value/value.c),
 * and has the format encode the rows.
 *
 * A value that was not fetched, or that no converter takes, needs the server.  Its batch is then
 * left pending: printed as far as possible but not encoded, for the main thread to finish.
 */
#ifndef HAUL_WRITE_JOB_H
#define HAUL_WRITE_JOB_H

#include "core/value/value.h"
#include "core/tuple/deform.h"

/* What all of a statement's jobs have in common.  The plan does not change while they run. */
typedef struct haul_write_plan
{
    const haul_deform_attribute *attributes; /* up to the last one that is a column */
    size_t attribute_count;
    const haul_setup *setup;
    const haul_codec *codecs; /* for each column */
    const haul_writer *writer;
    const void *state;   /* the writer's */
    size_t batch_rows;   /* the capacity of a batch */
    bool wants_row_ends; /* the caller needs to know where each row ends in the output */
} haul_write_plan;

/* One thread's working memory, which starts zeroed and is allocated on first use. */
typedef struct haul_write_worker
{
    haul_deformer *deformer;
    haul_batch *batch;
} haul_write_worker;

/* A job stops once this many of its batches are waiting for the main thread. */
#define HAUL_MOST_PENDING 32

/* An out-of-line value that the caller has fetched. */
typedef struct haul_fetched_value
{
    uint32_t tuple; /* its number in the job */
    int column;
    size_t varlena; /* its offset in fetched_bytes; it has a long header, and may be compressed */
} haul_fetched_value;

/* Some tuples, and what has been made of them.  A job starts zeroed, and can be used again. */
typedef struct haul_write_job
{
    /* The caller fills these in, and leaves haul_deform_slack() after the bytes. */
    haul_buffer bytes;   /* copies of the tuples */
    haul_buffer tuples;  /* a uint32_t offset in bytes for each */
    haul_buffer fetched; /* an array of haul_fetched_value, in the order of their tuples */
    haul_buffer fetched_bytes;
    size_t raw_bytes; /* what those values take when they are decompressed */

    size_t next_tuple;   /* the first that is in no result yet... */
    size_t next_fetched; /* ...and the first fetched value from that tuple on */

    /* The result: first some finished rows... */
    haul_buffer output;
    haul_buffer row_ends; /* a uint32_t for each, if the plan wants them */
    size_t rows;

    /* ...then, from the first batch with a value that needs the server, printed batches... */
    haul_batch *pending[HAUL_MOST_PENDING];
    size_t pending_count;
    bool *unfinished; /* for each column: whether it has such values */

    /* ...and then perhaps an error. */
    haul_error error;

    size_t pending_bytes; /* what the values in those batches have printed as */
    int64_t nanoseconds;  /* how long the result took to make */
} haul_write_job;

/*
 * Replaces the job's result with that of the tuples from next_tuple on, and advances next_tuple.
 * The caller checks job->error.  To bound the result's size this may stop before the last tuple;
 * the caller then uses the result and calls again.
 */
void haul_write_job_run(const haul_write_plan *plan, haul_write_worker *worker,
                        haul_write_job *job);

/* Removes the job's tuples, and frees the memory of fetched values if it has grown past `keep`. */
void haul_write_job_clear(haul_write_job *job, size_t keep);

/* The length of the job's tuples and of the values that they stand for. */
haul_inline size_t
haul_write_job_input_bytes(const haul_write_job *job)
{
    return job->bytes.length + job->raw_bytes;
}

/* How many tuples the job has. */
haul_inline size_t
haul_write_job_tuples(const haul_write_job *job)
{
    return job->tuples.length / sizeof(uint32_t);
}

/* Empties the result, and frees its memory if unusually long printed values have enlarged it. */
void haul_write_job_reset(haul_write_job *job);

/* The memory that the job's tuples and result take. */
haul_inline size_t
haul_write_job_bytes(const haul_write_job *job)
{
    return haul_write_job_input_bytes(job) + job->output.length + job->pending_bytes;
}

void haul_write_job_free(haul_write_job *job);
void haul_write_worker_free(haul_write_worker *worker);

#endif
