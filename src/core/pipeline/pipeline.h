/*
 * pipeline.h: a ring of jobs that are filled in order, worked on by any thread, and collected in
 * order by the main thread.
 *
 * The code that creates a pipeline and gives it callbacks is its owner.  The owner keeps the jobs'
 * data in arrays of its own, and the pipeline deals only in their numbers.  A job goes through
 * these states:
 *
 *     free -> being filled -> waiting -> being worked on -> finished -> free
 *          claim           submit     (any thread)      collect      release
 *
 * If the input can be read on any thread, the owner gives a fill() callback in place of claim and
 * submit.  Then the thread that reads a chunk also works on it, while the chunk is in its cache.
 *
 * The main thread works on jobs whenever it would otherwise wait, so a pipeline needs no helpers to
 * make progress.  All calls here are for the main thread.  No lock is held during a callback or
 * between calls, so the main thread may longjmp between calls, as long as haul_pipeline_destroy()
 * comes before the jobs are freed.  work() and fill() may not longjmp, or call the server.
 */
#ifndef HAUL_PIPELINE_H
#define HAUL_PIPELINE_H

#include "core/pipeline/helpers.h"

/* A pipeline without helpers uses only job 0, and none uses more jobs than this. */
#define HAUL_MAX_JOBS (2 * HAUL_MAX_HELPERS + 4)

typedef struct haul_pipeline haul_pipeline;

/*
 * The callbacks.  Jobs and workers are indexes for the owner's arrays; worker 0 is the main thread.
 */
typedef struct haul_pipeline_owner
{
    void *self; /* the first argument of each callback */
    void (*work)(void *self, int job, int worker);

    /*
     * Optional, in place of claim and submit: fills the job, and returns false if it is the last.
     * Any thread, one at a time and in order; that thread goes on to work on the job.
     */
    bool (*fill)(void *self, int job);

    /*
     * Optional: the memory that a job holds, asked once it is filled and again once it is finished.
     * While the jobs in the ring hold more than most_bytes, none is filled and only the oldest is
     * started, so that long rows take their memory one at a time however many threads there are.
     */
    size_t (*measure_job)(void *self, int job);
    size_t most_bytes;

    /*
     * Optional: helpers that serve tasks too, in place of a set of the pipeline's own.  They must
     * outlast the pipeline, and leave its jobs alone until haul_pipeline_admit_helpers().
     */
    haul_helpers *helpers;
} haul_pipeline_owner;

/* A value for most_bytes that jobs of that size stay far below, unless their rows are unusual. */
haul_inline size_t
haul_pipeline_budget(size_t job_bytes)
{
    return ((size_t) 8 << 20) + 32 * job_bytes;
}

/* What haul_pipeline_claim() and haul_pipeline_collect() return in place of a job. */
#define HAUL_NO_JOB (-1)  /* claim: all are in use.  collect: none is in the ring, or will come */
#define HAUL_NOT_YET (-2) /* collect: check for interrupts and call again */

/* Returns a pipeline without helpers, or NULL when memory runs out. */
haul_pipeline *haul_pipeline_create(const haul_pipeline_owner *owner);

/* Stops and joins the helpers, each once its current callback returns, and frees the pipeline. */
void haul_pipeline_destroy(haul_pipeline *pipeline);

/* Lets the owner's helpers work on the jobs.  They may serve no other pipeline. */
void haul_pipeline_admit_helpers(haul_pipeline *pipeline);

/* The set of helpers that serves the pipeline. */
haul_helpers *haul_pipeline_helpers(haul_pipeline *pipeline);

/* Calls haul_helpers_set_count() for that set. */
int haul_pipeline_set_helpers(haul_pipeline *pipeline, int helpers);

/*
 * Returns a free job for the main thread to fill, or HAUL_NO_JOB if the ring is full or over its
 * budget.  The same job is returned until it is submitted.
 */
int haul_pipeline_claim(haul_pipeline *pipeline);

/* Puts the claimed job, now filled, at the end of the ring. */
void haul_pipeline_submit(haul_pipeline *pipeline);

/*
 * Returns the oldest job if it is finished, and otherwise HAUL_NOT_YET or HAUL_NO_JOB.  The same
 * job is returned until it is released.  With may_wait, if the oldest job is not finished yet, this
 * first works on one job or task, or sleeps for up to 50 ms.
 */
int haul_pipeline_collect(haul_pipeline *pipeline, bool may_wait);

/* Frees the collected job for filling again. */
void haul_pipeline_release(haul_pipeline *pipeline);

#endif
