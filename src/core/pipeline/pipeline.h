/*
 * pipeline.h: a ring of jobs that are filled in order, worked on by any thread, and collected in
 * order by the main thread.
 *
 * The main thread works on jobs whenever it would otherwise wait, so a pipeline is complete
 * without helpers.  No lock is held during a callback or between calls: the main thread may leave
 * by a jump at any time, as long as haul_pipeline_destroy() comes before the jobs are freed.
 */
#ifndef HAUL_PIPELINE_H
#define HAUL_PIPELINE_H

#include "core/base.h"

#include <pthread.h>

#define HAUL_MAX_HELPERS 32

/* No pipeline has more jobs than this; see haul_pipeline_depth(). */
#define HAUL_MAX_JOBS (2 * HAUL_MAX_HELPERS + 4)

typedef struct haul_pipeline haul_pipeline;

/* Jobs and workers are numbers, for the owner's arrays.  Worker 0 is the main thread. */
typedef struct haul_pipeline_owner
{
    void *self;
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
    size_t (*weigh)(void *self, int job);
    size_t most_bytes;
} haul_pipeline_owner;

/* A most_bytes that jobs of that size, with values of the usual kind, do not come near. */
haul_inline size_t
haul_pipeline_budget(size_t job_bytes)
{
    return ((size_t) 8 << 20) + 32 * job_bytes;
}

/* What haul_pipeline_claim() and haul_pipeline_collect() return in place of a job. */
#define HAUL_NO_JOB (-1)  /* claim: all are in use.  collect: none is in the ring, or will come */
#define HAUL_NOT_YET (-2) /* collect: check for interrupts and call again */

/* NULL when memory runs out.  It starts with no helpers. */
haul_pipeline *haul_pipeline_create(const haul_pipeline_owner *owner);

/* Stops and joins the helpers, each once its current callback returns. */
void haul_pipeline_destroy(haul_pipeline *pipeline);

/* Starts or retires helpers, and returns how many there are: fewer, if a start failed. */
int haul_pipeline_set_helpers(haul_pipeline *pipeline, int helpers);

/* How many jobs may be in the ring at once with that many helpers.  Job numbers stay below it. */
int haul_pipeline_depth(int helpers);

/* For the main thread to fill jobs: a job stays claimed, and is returned again, until submitted. */
int haul_pipeline_claim(haul_pipeline *pipeline);
void haul_pipeline_submit(haul_pipeline *pipeline);

/*
 * The oldest job, if it is finished.  Otherwise, if willing, this works on one job or sleeps for
 * up to 50 ms.  The job is returned again until it is released.
 */
int haul_pipeline_collect(haul_pipeline *pipeline, bool willing);
void haul_pipeline_release(haul_pipeline *pipeline);

/* pthread_create, with every signal blocked in the new thread: handlers expect the main one. */
bool haul_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

#endif
