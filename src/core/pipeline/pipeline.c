/*
 * pipeline.c: the ordered ring of jobs and its helper threads.
 *
 * One mutex guards everything here, and taking it is what publishes a job's contents from one
 * thread to the next.  Jobs are long (a chunk each), so it is never contended for long.  Idle
 * threads sleep.
 */
#include "core/pipeline/pipeline.h"

#include <signal.h>
#include <stdlib.h>
#include <time.h>

/* How long the main thread sleeps before it looks for interrupts. */
#define WAIT_NANOSECONDS 50000000L

/*
 * How many submitted jobs must be waiting before a helper is woken.  When the main thread is the
 * slower side, waking a helper for every job would cost it a tenth of its time.  The main thread
 * works on the remainder itself, when it comes to collect them.
 */
#define JOBS_PER_WAKE_UP 3

/*
 * A helper's stack.  Formats and converters recurse only to stated depths, and a backend's default
 * would be 8 MB.
 */
#define HELPER_STACK_BYTES ((size_t) 2 << 20)

typedef struct helper
{
    haul_pipeline *pipeline;
    pthread_t thread;
    int worker; /* from 1 */
} helper;

struct haul_pipeline
{
    haul_pipeline_owner owner;
    pthread_mutex_t mutex;
    pthread_cond_t wake_helper; /* there may be a job to fill or work on, or fewer helpers wanted */
    pthread_cond_t wake_main;   /* a job has been filled or finished */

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

    int helper_count; /* a helper whose number is above this leaves */
    helper helpers[HAUL_MAX_HELPERS];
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
    uint64_t depth = pipeline->helper_count == 0 ? 1 : 2 * pipeline->helper_count + 4;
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
    pthread_mutex_unlock(&pipeline->mutex);
    more = pipeline->owner.fill(pipeline->owner.self, job);
    pthread_mutex_lock(&pipeline->mutex);

    pipeline->exhausted = !more;
    enter_filled_job(pipeline);

    /* It is someone else's turn to fill. */
    pthread_cond_signal(&pipeline->wake_helper);
    pthread_cond_signal(&pipeline->wake_main);
    return true;
}

/*
 * Works on the oldest waiting job, filling one if need be.  Returns false if there is nothing to
 * do.  While the pipeline is over its budget, only the oldest job in the ring is started, since
 * releasing that job is what frees memory.  The caller holds the mutex, which is dropped during the
 * callbacks.
 */
static bool
do_job(haul_pipeline *pipeline, int worker)
{
    int job;

    if (pipeline->started == pipeline->filled && !fill_job(pipeline))
        return false;
    haul_assert(pipeline->released <= pipeline->started && pipeline->started < pipeline->filled);
    if (is_over_budget(pipeline) && pipeline->started > pipeline->released)
        return false;

    job = pipeline->ring[pipeline->started++ % HAUL_MAX_JOBS];
    pthread_mutex_unlock(&pipeline->mutex);
    pipeline->owner.work(pipeline->owner.self, job, worker);
    pthread_mutex_lock(&pipeline->mutex);

    update_job_bytes(pipeline, job);
    pipeline->finished[job] = true;
    pthread_cond_signal(&pipeline->wake_main);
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

/* A helper's main function: works on jobs, or sleeps, until the helper is no longer wanted. */
static void *
helper_main(void *argument)
{
    helper *self = argument;
    haul_pipeline *pipeline = self->pipeline;

    pthread_mutex_lock(&pipeline->mutex);
    while (self->worker <= pipeline->helper_count)
        if (!do_job(pipeline, self->worker))
            pthread_cond_wait(&pipeline->wake_helper, &pipeline->mutex);
    pthread_mutex_unlock(&pipeline->mutex);
    return NULL;
}

bool
haul_thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    sigset_t all;
    sigset_t before;
    int result;

    if (pthread_attr_init(&attributes) != 0)
        return false;
    pthread_attr_setstacksize(&attributes, HELPER_STACK_BYTES);

    /* A new thread inherits the mask, so there is no moment at which a signal could reach it. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    result = pthread_create(thread, &attributes, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return result == 0;
}

haul_pipeline *
haul_pipeline_create(const haul_pipeline_owner *owner)
{
    haul_pipeline *pipeline = calloc(1, sizeof(*pipeline));
    pthread_condattr_t monotonic;

    if (pipeline == NULL)
        return NULL;
    pipeline->owner = *owner;
    pipeline->filling = HAUL_NO_JOB;
    pthread_mutex_init(&pipeline->mutex, NULL);
    pthread_cond_init(&pipeline->wake_helper, NULL);
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&pipeline->wake_main, &monotonic);
    pthread_condattr_destroy(&monotonic);
    return pipeline;
}

void
haul_pipeline_destroy(haul_pipeline *pipeline)
{
    if (pipeline == NULL)
        return;
    haul_pipeline_set_helpers(pipeline, 0);
    pthread_cond_destroy(&pipeline->wake_main);
    pthread_cond_destroy(&pipeline->wake_helper);
    pthread_mutex_destroy(&pipeline->mutex);
    free(pipeline);
}

/* Tells the helpers how many are wanted.  Those with higher numbers finish their job and leave. */
static void
publish_helper_count(haul_pipeline *pipeline, int count)
{
    pthread_mutex_lock(&pipeline->mutex);
    pipeline->helper_count = count;
    pthread_cond_broadcast(&pipeline->wake_helper);
    pthread_mutex_unlock(&pipeline->mutex);
}

int
haul_pipeline_set_helpers(haul_pipeline *pipeline, int helpers)
{
    /* Only the main thread changes the count, so it needs no lock to read it. */
    int running = pipeline->helper_count;

    if (helpers > HAUL_MAX_HELPERS)
        helpers = HAUL_MAX_HELPERS;
    if (helpers == running)
        return running;

    publish_helper_count(pipeline, helpers);
    for (; running > helpers; running--)
        pthread_join(pipeline->helpers[running - 1].thread, NULL);
    for (; running < helpers; running++)
    {
        helper *next = &pipeline->helpers[running];

        *next = (helper){.pipeline = pipeline, .worker = running + 1};
        if (!haul_thread_start(&next->thread, helper_main, next))
        {
            publish_helper_count(pipeline, running);
            break;
        }
    }
    return running;
}

int
haul_pipeline_claim(haul_pipeline *pipeline)
{
    int job;

    pthread_mutex_lock(&pipeline->mutex);
    if (pipeline->filling == HAUL_NO_JOB)
        take_free_job(pipeline);
    job = pipeline->filling;
    pthread_mutex_unlock(&pipeline->mutex);
    return job;
}

void
haul_pipeline_submit(haul_pipeline *pipeline)
{
    bool worth_waking;

    pthread_mutex_lock(&pipeline->mutex);
    enter_filled_job(pipeline);
    worth_waking = pipeline->filled - pipeline->started >= JOBS_PER_WAKE_UP;
    pthread_mutex_unlock(&pipeline->mutex);
    if (worth_waking)
        pthread_cond_signal(&pipeline->wake_helper);
}

/* Sleeps until a helper signals or WAIT_NANOSECONDS have passed.  Called with the mutex held. */
static void
wait_for_helpers(haul_pipeline *pipeline)
{
    int64_t deadline = haul_nanoseconds() + WAIT_NANOSECONDS;
    struct timespec until = {.tv_sec = deadline / 1000000000L, .tv_nsec = deadline % 1000000000L};

    pthread_cond_timedwait(&pipeline->wake_main, &pipeline->mutex, &until);
}

int
haul_pipeline_collect(haul_pipeline *pipeline, bool may_wait)
{
    int job;

    pthread_mutex_lock(&pipeline->mutex);
    if (may_wait && oldest_job(pipeline) == HAUL_NOT_YET && !do_job(pipeline, /* worker = */ 0))
        wait_for_helpers(pipeline);
    job = oldest_job(pipeline);
    pthread_mutex_unlock(&pipeline->mutex);
    return job;
}

void
haul_pipeline_release(haul_pipeline *pipeline)
{
    bool was_over_budget;
    int job;

    pthread_mutex_lock(&pipeline->mutex);
    job = oldest_job(pipeline);
    haul_assert(job >= 0);
    was_over_budget = is_over_budget(pipeline);
    pipeline->released++;
    pipeline->in_use[job] = false;
    set_bytes(pipeline, job, 0);
    pthread_mutex_unlock(&pipeline->mutex);

    /* All helpers may have been waiting for the memory; otherwise one can fill the freed job. */
    if (was_over_budget)
        pthread_cond_broadcast(&pipeline->wake_helper);
    else if (pipeline->owner.fill != NULL)
        pthread_cond_signal(&pipeline->wake_helper);
}
