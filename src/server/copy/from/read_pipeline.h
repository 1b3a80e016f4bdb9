/*
 * read_pipeline.h: cuts the input of a COPY FROM into chunks, has any thread form their tuples, and
 * hands the results to the main thread in input order.
 */
#ifndef HAUL_SERVER_COPY_FROM_READ_PIPELINE_H
#define HAUL_SERVER_COPY_FROM_READ_PIPELINE_H

#include "core/read/chunker.h"
#include "core/toast/precompress.h"
#include "core/tuple/tuple_chunk.h"
#include "server/copy/from/source.h"
#include "server/runtime/threads.h"

typedef struct haul_read_job
{
    haul_piece piece;
    haul_tuple_chunk formed; /* only if the piece is whole rows */
    haul_precompressed precompressed;
} haul_read_job;

/* It starts zeroed.  The caller opens the source. */
typedef struct haul_read_pipeline
{
    haul_stream stream; /* for a format with fetch(); first, for its callbacks' cast */
    haul_copy_source source;
    haul_chunker chunker;
    haul_read_job *current; /* the job last returned, or NULL */
    size_t rest_starts_at;  /* in that job's chunk, for haul_read_pipeline_read_rest() */

    /* While the caller has this set, the long values of each chunk are compressed too. */
    _Atomic(const haul_precompress_plan *) precompress_plan;

    /* The rest is private. */
    ErrorData *stream_error; /* raised while the format was reading the stream */
    const haul_tuple_chunk_plan *plan;
    size_t first_chunk; /* the sizes that chunks should have */
    size_t largest_chunk;
    size_t bytes_cut; /* belongs, like the chunker, to the thread that is filling a job */
    haul_pipeline *pipeline;
    haul_statement_threads *threads;
    bool main_fills;  /* only the main thread may read the source */
    bool filled_last; /* and it has read the last chunk */
    haul_read_job *jobs[HAUL_MAX_JOBS];
    haul_tuple_chunk_worker *workers[HAUL_MAX_HELPERS + 1];
    haul_precompress_worker *precompress_workers[HAUL_MAX_HELPERS + 1];
} haul_read_pipeline;

/*
 * Returns the whole input, if that is shorter than `bytes` and its sender does not pause.  The
 * bytes last until the pipeline is closed.  After NULL, haul_read_pipeline_start() must come next.
 */
const haul_buffer *haul_read_pipeline_peek(haul_read_pipeline *self, size_t bytes);

/* Prepares to read chunks of up to that size.  No thread starts yet. */
void haul_read_pipeline_start(haul_read_pipeline *self, const haul_tuple_chunk_plan *plan,
                              size_t chunk_bytes);

/*
 * Returns the next job, which is valid until the next call.  There is none after a piece with an
 * ending.  If the sender has paused, this waits or, if told not to, returns NULL after a moment.
 */
haul_read_job *haul_read_pipeline_next(haul_read_pipeline *self, bool wait);

/*
 * Reads the input as bytes, from rest_starts_at on, and returns how many; 0 at the end.  This works
 * before haul_read_pipeline_start() too.  It releases each job that it has used up.
 */
size_t haul_read_pipeline_read_rest(haul_read_pipeline *self, char *data, size_t size);

/* Takes this statement's current share of helper threads, and raises *most_helpers to that. */
void haul_read_pipeline_use_helpers(haul_read_pipeline *self, int *most_helpers);

/* Joins all threads, the source's too, and frees the jobs.  Raises nothing, and may be repeated. */
void haul_read_pipeline_close(haul_read_pipeline *self);

#endif
