/*
 * pipeline.c: the ordered ring of jobs.  The mutex of its helpers guards everything here.
 */
#include "core/pipeline/pipeline.h"

#include <stdlib.h>

/*
 * How many submitted jobs must be waiting before a helper is woken.  When the main thread is the
 * slower side, waking a helper for every job would cost it a tenth of its time.  The main thread
 * works on the remainder itself, when it comes to collect them.
 */
#define JOBS_PER_WAKE_UP 3

struct haul_pipeline
{
    haul_pipeline_owner owner;
    haul_helpers *helpers; /* the owner's, or own_helpers */

    /* How many jobs have passed each stage since the start: released <= started <= filled. */
    uint64_t released;
    uint64_t started;
    uint64_t filled;
    uint8_t ring[HAUL_MAX_JOBS]; /* the number of the n-th job to be filled, at n modulo the size */
    bool in_use[HAUL_MAX_JOBS];  /* this, finished and bytes are indexed by job number */
    bool finished[HAUL_MAX_JOBS];
    size_t bytes[HAUL_MAX_JOBS]; /* the memory of each job, as last reported by the owner */
    size_t total_bytes;

    int filling;    /* the job that is claimed or being filled, or HAUL_NO_JOB */
    bool exhausted; /* fill() has made its last job */

    haul_helpers own_helpers;
};

/* Records the memory that a job holds, and keeps the total. */
static void
set_bytes(haul_pipeline *pipeline, int job, size_t bytes)
{
    pipeline->total_bytes += bytes - pipeline->bytes[job];
    pipeline->bytes[job] = bytes;
}

/*
 * Asks the owner how much memory a job holds.  The calling thread has just filled or finished the
 * job, so no other thread touches it yet.
 */
static void
update_job_bytes(haul_pipeline *pipeline, int job)
{
    if (pipeline->owner.measure_job != NULL)
        set_bytes(pipeline, job, pipeline->owner.measure_job(pipeline->owner.self, job));
}

static bool
is_over_budget(const haul_pipeline *pipeline)
{
    return pipeline->total_bytes > pipeline->owner.most_bytes;
}

/*
 * Sets `filling` to a free job, unless the ring is full or over its budget.  The lowest number is
 * taken, since that job's memory is likeliest to be in the cache.
 */
static bool
take_free_job(haul_pipeline *pipeline)
{
    /*
     * Without helpers, a single job is reused and stays in the cache.  Otherwise each helper has a
     * job at work and one waiting, and four more cover the main thread's pauses.
     */
    int helpers = pipeline->helpers->pipeline == pipeline ? pipeline->helpers->count : 0;
    uint64_t depth = helpers == 0 ? 1 : 2 * helpers + 4;
    int job = 0;

    if (is_over_budget(pipeline) || pipeline->filled - pipeline->released >= depth)
        return false;
    while (pipeline->in_use[job])
        job++;
    haul_assert(job < HAUL_MAX_JOBS);
    pipeline->in_use[job] = true;
    pipeline->finished[job] = false;
    pipeline->filling = job;
    return true;
}

/* Moves the job that was being filled to the end of the ring. */
static void
enter_filled_job(haul_pipeline *pipeline)
{
    haul_assert(pipeline->filling != HAUL_NO_JOB);
    update_job_bytes(pipeline, pipeline->filling);
    pipeline->ring[pipeline->filled++ % HAUL_MAX_JOBS] = (uint8_t) pipeline->filling;
    pipeline->filling = HAUL_NO_JOB;
}

/*
 * Has the owner fill one job, and returns whether it did.  It does not if the owner has no fill(),
 * the input is exhausted, another thread is filling, or no job is free.  The caller holds the
 * mutex, which is dropped during the callback.
 */
static bool
fill_job(haul_pipeline *pipeline)
{
    int job;
    bool more;

    if (pipeline->owner.fill == NULL || pipeline->exhausted || pipeline->filling != HAUL_NO_JOB ||
        !take_free_job(pipeline))
        return false;

    job = pipeline->filling;
    pthread_mutex_unlock(&pipeline->helpers->mutex);
    more = pipeline->owner.fill(pipeline->owner.self, job);
    pthread_mutex_lock(&pipeline->helpers->mutex);

    pipeline->exhausted = !more;
    enter_filled_job(pipeline);

    /* It is someone else's turn to fill. */
    pthread_cond_signal(&pipeline->helpers->wake_helper);
    pthread_cond_signal(&pipeline->helpers->wake_main);
    return true;
}

/*
 * Works on the oldest waiting job, filling one if need be.  Returns false if there is nothing to
 * do.  While the pipeline is over its budget, only the oldest job in the ring is started, since
 * releasing that job is what frees memory.  The caller holds the mutex, which is dropped during the
 * callbacks.
 */
static bool
do_job(void *argument, int worker)
{
    haul_pipeline *pipeline = argument;
    int job;

    if (pipeline->started == pipeline->filled && !fill_job(pipeline))
        return false;
    haul_assert(pipeline->released <= pipeline->started && pipeline->started < pipeline->filled);
    if (is_over_budget(pipeline) && pipeline->started > pipeline->released)
        return false;

    job = pipeline->ring[pipeline->started++ % HAUL_MAX_JOBS];
    pthread_mutex_unlock(&pipeline->helpers->mutex);
    pipeline->owner.work(pipeline->owner.self, job, worker);
    pthread_mutex_lock(&pipeline->helpers->mutex);

    update_job_bytes(pipeline, job);
    pipeline->finished[job] = true;
    pthread_cond_signal(&pipeline->helpers->wake_main);
    return true;
}

/* What haul_pipeline_collect() would return now.  The caller holds the mutex. */
static int
oldest_job(const haul_pipeline *pipeline)
{
    int job;

    if (pipeline->released == pipeline->filled)
        return pipeline->owner.fill == NULL || pipeline->exhausted ? HAUL_NO_JOB : HAUL_NOT_YET;
    job = pipeline->ring[pipeline->released % HAUL_MAX_JOBS];
    return pipeline->finished[job] ? job : HAUL_NOT_YET;
}

haul_pipeline *
haul_pipeline_create(const haul_pipeline_owner *owner)
{
    haul_pipeline *pipeline = calloc(1, sizeof(*pipeline));

    if (pipeline == NULL)
        return NULL;
    pipeline->owner = *owner;
    pipeline->filling = HAUL_NO_JOB;
    pipeline->helpers = owner->helpers != NULL ? owner->helpers : &pipeline->own_helpers;
    if (owner->helpers == NULL)
    {
        haul_helpers_init(pipeline->helpers);
        haul_pipeline_admit_helpers(pipeline);
    }
    return pipeline;
}

void
haul_pipeline_destroy(haul_pipeline *pipeline)
{
    if (pipeline == NULL)
        return;
    haul_helpers_set_count(pipeline->helpers, 0);
    if (pipeline->helpers->pipeline == pipeline)
        pipeline->helpers->pipeline = NULL;
    if (pipeline->owner.helpers == NULL)
        haul_helpers_destroy(pipeline->helpers);
    free(pipeline);
}

void
haul_pipeline_admit_helpers(haul_pipeline *pipeline)
{
    pthread_mutex_lock(&pipeline->helpers->mutex);
    haul_assert(pipeline->helpers->pipeline == NULL);
    pipeline->helpers->do_job = do_job;
    pipeline->helpers->pipeline = pipeline;
    pthread_cond_broadcast(&pipeline->helpers->wake_helper);
    pthread_mutex_unlock(&pipeline->helpers->mutex);
}

haul_helpers *
haul_pipeline_helpers(haul_pipeline *pipeline)
{
    return pipeline->helpers;
}

int
haul_pipeline_set_helpers(haul_pipeline *pipeline, int helpers)
{
    return haul_helpers_set_count(pipeline->helpers, helpers);
}

int
haul_pipeline_claim(haul_pipeline *pipeline)
{
    int job;

    pthread_mutex_lock(&pipeline->helpers->mutex);
    if (pipeline->filling == HAUL_NO_JOB)
        take_free_job(pipeline);
    job = pipeline->filling;
    pthread_mutex_unlock(&pipeline->helpers->mutex);
    return job;
}

void
haul_pipeline_submit(haul_pipeline *pipeline)
{
    bool worth_waking;

    pthread_mutex_lock(&pipeline->helpers->mutex);
    enter_filled_job(pipeline);
    worth_waking = pipeline->filled - pipeline->started >= JOBS_PER_WAKE_UP;
    pthread_mutex_unlock(&pipeline->helpers->mutex);
    if (worth_waking)
        pthread_cond_signal(&pipeline->helpers->wake_helper);
}

int
haul_pipeline_collect(haul_pipeline *pipeline, bool may_wait)
{
    int job;

    pthread_mutex_lock(&pipeline->helpers->mutex);
    if (may_wait && oldest_job(pipeline) == HAUL_NOT_YET && !do_job(pipeline, /* worker = */ 0))
        haul_helpers_pass_time(pipeline->helpers);
    job = oldest_job(pipeline);
    pthread_mutex_unlock(&pipeline->helpers->mutex);
    return job;
}

void
haul_pipeline_release(haul_pipeline *pipeline)
{
    bool was_over_budget;
    int job;

    pthread_mutex_lock(&pipeline->helpers->mutex);
    job = oldest_job(pipeline);
    haul_assert(job >= 0);
    was_over_budget = is_over_budget(pipeline);
    pipeline->released++;
    pipeline->in_use[job] = false;
    set_bytes(pipeline, job, 0);
    pthread_mutex_unlock(&pipeline->helpers->mutex);

    /* All helpers may have been waiting for the memory; otherwise one can fill the freed job. */
    if (was_over_budget)
        pthread_cond_broadcast(&pipeline->helpers->wake_helper);
    else if (pipeline->owner.fill != NULL)
        pthread_cond_signal(&pipeline->helpers->wake_helper);
}
