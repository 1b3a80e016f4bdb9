/*
 * helpers.c: the helper threads, and their queues of tasks.
 *
 * One mutex guards everything here, and taking it is what publishes the data of a job or a task
 * from one thread to the next.  Jobs and steps are long, so it is never contended for long.  Idle
 * threads sleep.
 */
#include "core/pipeline/helpers.h"

#include <signal.h>
#include <time.h>

/* How long the main thread sleeps before it looks for interrupts. */
#define WAIT_NANOSECONDS 50000000L

/*
 * A helper's stack.  Formats and converters recurse only to stated depths, and a backend's default
 * would be 8 MB.
 */
#define HELPER_STACK_BYTES ((size_t) 2 << 20)

/* Takes a waiting task out of its queue. */
static void
dequeue(haul_helpers *helpers, haul_task *task)
{
    haul_task **link = &helpers->first_task[task->in_background];
    haul_task *previous = NULL;

    haul_assert(task->state == HAUL_TASK_WAITING);
    for (; *link != task; link = &previous->next)
        previous = *link;
    *link = task->next;
    if (task->next == NULL)
        helpers->last_task[task->in_background] = previous;
}

/*
 * Does one step of a waiting task.  An unfinished task returns to the front of its queue, so that
 * few tasks hold working memory at a time.  The caller holds the mutex, which is dropped meanwhile.
 */
static void
do_step(haul_helpers *helpers, haul_task *task, int worker)
{
    bool finished;

    dequeue(helpers, task);
    task->state = HAUL_TASK_RUNNING;
    pthread_mutex_unlock(&helpers->mutex);
    finished = task->step(task, worker);
    pthread_mutex_lock(&helpers->mutex);

    task->state = finished ? HAUL_TASK_FINISHED : HAUL_TASK_WAITING;
    if (!finished)
    {
        task->next = helpers->first_task[task->in_background];
        helpers->first_task[task->in_background] = task;
        if (task->next == NULL)
            helpers->last_task[task->in_background] = task;
    }
    if (worker != 0 && finished)
        pthread_cond_signal(&helpers->wake_main);
    else if (worker == 0 && !finished)
        pthread_cond_signal(&helpers->wake_helper);
}

/* Does one step of the most urgent task, and returns false if none is waiting. */
static bool
do_any_step(haul_helpers *helpers, int worker)
{
    haul_task *task = helpers->first_task[helpers->first_task[false] == NULL];

    if (task != NULL)
        do_step(helpers, task, worker);
    return task != NULL;
}

/* A helper's main function: works, or sleeps, until the helper is no longer wanted. */
static void *
helper_main(void *argument)
{
    haul_helper *self = argument;
    haul_helpers *helpers = self->set;

    pthread_mutex_lock(&helpers->mutex);
    while (self->worker <= helpers->count)
        if (!(helpers->pipeline != NULL && helpers->do_job(helpers->pipeline, self->worker)) &&
            !do_any_step(helpers, self->worker))
            pthread_cond_wait(&helpers->wake_helper, &helpers->mutex);
    pthread_mutex_unlock(&helpers->mutex);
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

void
haul_helpers_init(haul_helpers *helpers)
{
    pthread_condattr_t monotonic;

    memset(helpers, 0, offsetof(haul_helpers, threads));
    pthread_mutex_init(&helpers->mutex, NULL);
    pthread_cond_init(&helpers->wake_helper, NULL);
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&helpers->wake_main, &monotonic);
    pthread_condattr_destroy(&monotonic);
}

void
haul_helpers_destroy(haul_helpers *helpers)
{
    haul_helpers_set_count(helpers, 0);
    pthread_cond_destroy(&helpers->wake_main);
    pthread_cond_destroy(&helpers->wake_helper);
    pthread_mutex_destroy(&helpers->mutex);
}

/* Tells the helpers how many are wanted.  Those with higher numbers finish their work and leave. */
static void
publish_count(haul_helpers *helpers, int count)
{
    pthread_mutex_lock(&helpers->mutex);
    helpers->count = count;
    pthread_cond_broadcast(&helpers->wake_helper);
    pthread_mutex_unlock(&helpers->mutex);
}

int
haul_helpers_set_count(haul_helpers *helpers, int count)
{
    /* Only the main thread changes the count, so it needs no lock to read it. */
    int running = helpers->count;

    if (count > HAUL_MAX_HELPERS)
        count = HAUL_MAX_HELPERS;
    if (count == running)
        return running;

    publish_count(helpers, count);
    for (; running > count; running--)
        pthread_join(helpers->threads[running - 1].thread, NULL);
    for (; running < count; running++)
    {
        haul_helper *next = &helpers->threads[running];

        *next = (haul_helper){.set = helpers, .worker = running + 1};
        if (!haul_thread_start(&next->thread, helper_main, next))
        {
            publish_count(helpers, running);
            break;
        }
    }

    /* A helper that has left may have put back a task for which the others were not woken. */
    pthread_cond_broadcast(&helpers->wake_helper);
    return running;
}

void
haul_task_submit(haul_helpers *helpers, haul_task *task)
{
    haul_task **last = &helpers->last_task[task->in_background];

    pthread_mutex_lock(&helpers->mutex);
    haul_assert(task->state == HAUL_TASK_FINISHED);
    task->state = HAUL_TASK_WAITING;
    task->next = NULL;
    if (*last != NULL)
        (*last)->next = task;
    else
        helpers->first_task[task->in_background] = task;
    *last = task;
    pthread_mutex_unlock(&helpers->mutex);
    pthread_cond_signal(&helpers->wake_helper);
}

void
haul_helpers_pass_time(haul_helpers *helpers)
{
    int64_t deadline;
    struct timespec until;

    if (do_any_step(helpers, /* worker = */ 0))
        return;
    deadline = haul_nanoseconds() + WAIT_NANOSECONDS;
    until = (struct timespec){.tv_sec = deadline / 1000000000L, .tv_nsec = deadline % 1000000000L};
    pthread_cond_timedwait(&helpers->wake_main, &helpers->mutex, &until);
}

bool
haul_task_poll(haul_helpers *helpers, haul_task *task, bool may_wait)
{
    bool finished;

    pthread_mutex_lock(&helpers->mutex);
    if (may_wait && task->state == HAUL_TASK_WAITING)
        do_step(helpers, task, /* worker = */ 0);
    else if (may_wait && task->state == HAUL_TASK_RUNNING)
        haul_helpers_pass_time(helpers);
    finished = task->state == HAUL_TASK_FINISHED;
    pthread_mutex_unlock(&helpers->mutex);
    return finished;
}
