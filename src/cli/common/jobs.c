/*
 * jobs.c: the workers' loop, and the caller's wait for them.
 */
#include "cli/common/jobs.h"

#include "cli/common/interrupt.h"
#include "core/pipeline/pipeline.h"

#include <pthread.h>

typedef struct crew
{
    const haul_jobs *jobs;
    haul_failure *failure; /* the caller's, which every job shares */

    pthread_mutex_t mutex; /* guards the members below */
    pthread_cond_t job_has_ended;
    size_t next_job;
    int running_jobs;
} crew;

typedef struct worker
{
    crew *crew;
    int number;
    size_t job;
    pthread_t thread;
} worker;

/* Names a job that may begin now, if there is one.  Needs the mutex. */
static bool
choose_job(crew *crew, size_t *job)
{
    const haul_jobs *jobs = crew->jobs;

    if (jobs->choose != NULL)
        return jobs->choose(jobs->context, job);
    if (crew->next_job == jobs->job_count)
        return false;
    *job = crew->next_job++;
    return true;
}

/* Waits until there is a job for the worker.  Returns false if none will come.  Needs the mutex. */
static bool
await_job(worker *self)
{
    crew *crew = self->crew;

    while (crew->failure->status == HAUL_EXIT_OK)
    {
        if (choose_job(crew, &self->job))
            return true;
        if (crew->running_jobs == 0)
            break;
        pthread_cond_wait(&crew->job_has_ended, &crew->mutex);
    }
    return false;
}

static void
run_job(void *argument)
{
    const worker *self = argument;
    const haul_jobs *jobs = self->crew->jobs;

    jobs->run(jobs->context, self->number, self->job);
}

/* A worker's thread. */
static void *
work(void *argument)
{
    worker *self = argument;
    crew *crew = self->crew;

    pthread_mutex_lock(&crew->mutex);
    while (await_job(self))
    {
        bool succeeded;

        crew->running_jobs++;
        pthread_mutex_unlock(&crew->mutex);
        succeeded = haul_try(run_job, self, crew->failure);
        pthread_mutex_lock(&crew->mutex);
        if (succeeded && crew->jobs->finish != NULL)
            crew->jobs->finish(crew->jobs->context, self->job);
        crew->running_jobs--;
        pthread_cond_broadcast(&crew->job_has_ended);
    }
    pthread_mutex_unlock(&crew->mutex);
    return NULL;
}

/*
 * Waits for a worker's thread to end.  After a failure the cancelling is repeated, because it has
 * no effect on a connection that is between two statements.
 */
static void
join_worker(const worker *worker)
{
    for (;;)
    {
        struct timespec until;

        (void) timespec_get(&until, TIME_UTC);
        until.tv_nsec += HAUL_FAILURE_POLL_MILLISECONDS * 1000000L;
        until.tv_sec += until.tv_nsec / 1000000000L;
        until.tv_nsec %= 1000000000L;
        if (pthread_timedjoin_np(worker->thread, NULL, &until) == 0)
            return;
        if (haul_failure_is_pending())
            haul_cancel_statements();
    }
}

void
haul_jobs_run(const haul_jobs *jobs)
{
    crew crew = {.jobs = jobs,
                 .failure = haul_current_failure(),
                 .mutex = PTHREAD_MUTEX_INITIALIZER,
                 .job_has_ended = PTHREAD_COND_INITIALIZER};
    worker workers[HAUL_MAX_CONNECTIONS];
    int started = 0;

    haul_assert(crew.failure != NULL && jobs->worker_count <= HAUL_MAX_CONNECTIONS);

    /* If the system refuses a thread, the workers that there are do all the jobs. */
    for (; started < jobs->worker_count; started++)
    {
        workers[started] = (worker){.crew = &crew, .number = started};
        if (!haul_thread_start(&workers[started].thread, work, &workers[started]))
            break;
    }
    if (started == 0)
        haul_throw(HAUL_EXIT_FAILED, "could not start a thread");
    for (int i = 0; i < started; i++)
        join_worker(&workers[i]);
    haul_check_failure();
}
