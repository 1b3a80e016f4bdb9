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
#define NAP_NANOSECONDS 50000000L

/*
 * When the main thread is the slower side, waking a helper for every job that it fills would cost
 * it a tenth of its time.  It works on fewer than this many itself, when it comes to collect them.
 */
#define JOBS_PER_WAKE_UP 3

/* Formats and converters recurse only to stated depths, and a backend's default would be 8 MB. */
#define HELPER_STACK_BYTES ((size_t) 2 << 20)

typedef struct helper
{
    haul_pipeline *pipeline;
    pthread_t thread;
    int worker;
} helper;

struct haul_pipeline
{
    haul_pipeline_owner owner;
    pthread_mutex_t mutex;
    pthread_cond_t wake_helper;
    pthread_cond_t wake_main;

    /* Jobs are counted from the start: released <= started <= filled. */
    uint64_t released;
    uint64_t started;
    uint64_t filled;
    uint8_t ring[HAUL_MAX_JOBS]; /* the job at each count */
    bool in_use[HAUL_MAX_JOBS];
    bool finished[HAUL_MAX_JOBS];
    size_t bytes[HAUL_MAX_JOBS]; /* as each job was last weighed */
    size_t total_bytes;

    int filling;    /* the job that is claimed or being filled, or HAUL_NO_JOB */
    bool exhausted; /* fill() has made its last job */

    int helper_count; /* a helper whose number is above this leaves */
    helper helpers[HAUL_MAX_HELPERS];
};

int
haul_pipeline_depth(int helpers)
{
    /* Alone, one job at a time stays in the cache. */
    return helpers == 0 ? 1 : 2 * helpers + 4;
}

static void
set_bytes(haul_pipeline *pipeline, int job, size_t bytes)
{
    pipeline->total_bytes += bytes - pipeline->bytes[job];
    pipeline->bytes[job] = bytes;
}

/* The calling thread has just filled or finished the job, which nobody else touches yet. */
static void
weigh_job(haul_pipeline *pipeline, int job)
{
    if (pipeline->owner.weigh != NULL)
        set_bytes(pipeline, job, pipeline->owner.weigh(pipeline->owner.self, job));
}

static bool
is_over_budget(const haul_pipeline *pipeline)
{
    return pipeline->total_bytes > pipeline->owner.most_bytes;
}

/* Sets `filling` to the lowest free job, whose memory is likeliest to be warm, if there is room. */
static bool
take_free_job(haul_pipeline *pipeline)
{
    int job = 0;

    if (is_over_budget(pipeline) || pipeline->filled - pipeline->released >=
                                        (uint64_t) haul_pipeline_depth(pipeline->helper_count))
        return false;
    while (pipeline->in_use[job])
        job++;
    haul_assert(job < HAUL_MAX_JOBS);
    pipeline->in_use[job] = true;
    pipeline->finished[job] = false;
    pipeline->filling = job;
    return true;
}

static void
enter_filled_job(haul_pipeline *pipeline)
{
    haul_assert(pipeline->filling != HAUL_NO_JOB);
    weigh_job(pipeline, pipeline->filling);
    pipeline->ring[pipeline->filled++ % HAUL_MAX_JOBS] = (uint8_t) pipeline->filling;
    pipeline->filling = HAUL_NO_JOB;
}

/* Called and returns with the mutex held, as do the next two. */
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

/* Works on the oldest waiting job, filling one if need be.  False if there is nothing to do. */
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

    weigh_job(pipeline, job);
    pipeline->finished[job] = true;
    pthread_cond_signal(&pipeline->wake_main);
    return true;
}

static int
oldest_job(const haul_pipeline *pipeline)
{
    int job;

    if (pipeline->released == pipeline->filled)
        return pipeline->owner.fill == NULL || pipeline->exhausted ? HAUL_NO_JOB : HAUL_NOT_YET;
    job = pipeline->ring[pipeline->released % HAUL_MAX_JOBS];
    return pipeline->finished[job] ? job : HAUL_NOT_YET;
}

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

static void
nap(haul_pipeline *pipeline)
{
    struct timespec until;

    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_nsec += NAP_NANOSECONDS;
    until.tv_sec += until.tv_nsec / 1000000000L;
    until.tv_nsec %= 1000000000L;
    pthread_cond_timedwait(&pipeline->wake_main, &pipeline->mutex, &until);
}

int
haul_pipeline_collect(haul_pipeline *pipeline, bool willing)
{
    int job;

    pthread_mutex_lock(&pipeline->mutex);
    if (willing && oldest_job(pipeline) == HAUL_NOT_YET && !do_job(pipeline, 0))
        nap(pipeline);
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
    if (was_over_budget)
        pthread_cond_broadcast(&pipeline->wake_helper);
    else if (pipeline->owner.fill != NULL)
        pthread_cond_signal(&pipeline->wake_helper);
}
