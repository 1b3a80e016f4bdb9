/*
 * intake.h: runs a load's pipeline, and hands its chunks to the main thread, drafted and in order.
 */
#ifndef HAUL_INTAKE_H
#define HAUL_INTAKE_H

#include "core/tuple/tuple_chunk.h"
#include "core/read/chunker.h"
#include "server/load/input.h"
#include "server/threads.h"

typedef struct haul_job
{
    haul_piece piece;
    haul_draft draft; /* only if the piece is whole rows */
} haul_job;

/* It starts zeroed. */
typedef struct haul_intake
{
    haul_stream stream; /* for a format that fetches its own chunks */
    ErrorData *stream_error;
    haul_input *input;
    const haul_draft_plan *plan;
    haul_chunker chunker;
    size_t first_chunk;
    size_t largest_chunk;
    size_t bytes_cut; /* like the chunker, for the thread that is filling a job */
    haul_pipeline *pipeline;
    haul_thread_share share;
    bool main_fills;
    bool filled_last;
    haul_job *held; /* the job last returned, if it has yet to be released */
    haul_job *jobs[HAUL_MAX_JOBS];
    haul_drafter *drafters[HAUL_MAX_HELPERS + 1];
} haul_intake;

void haul_intake_open(haul_intake *intake, haul_input *input, const haul_draft_plan *plan,
                      size_t chunk_bytes);

/*
 * The next job, valid until the next call.  Not to be called after a piece with an ending.  If the
 * sender has paused, this waits for it or, if told not to, returns NULL after a moment.
 */
haul_job *haul_intake_next(haul_intake *intake, bool wait);

/* Takes this statement's current share of helper threads. */
void haul_intake_use_helpers(haul_intake *intake, haul_tally *tally);

/* Joins the helpers and frees the jobs.  Raises nothing, and may be repeated. */
void haul_intake_close(haul_intake *intake);

#endif
