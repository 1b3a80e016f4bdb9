/*
 * helpers.h: a set of helper threads, and the tasks that wait for them.
 *
 * Helpers serve two kinds of work: the jobs of one pipeline (pipeline.h), which come first, and
 * tasks.  A task is any work that needs no place in an order.  It is done in steps of a millisecond
 * or so, one thread at a time, so that it keeps no helper from the pipeline or from leaving.
 *
 * The main thread works on tasks whenever it would otherwise wait, so they need no helpers to make
 * progress.  All calls here are for the main thread, which may longjmp between them, as long as it
 * joins the helpers before it frees an unfinished task.
 */
#ifndef HAUL_HELPERS_H
#define HAUL_HELPERS_H

#include "core/base.h"

#include <pthread.h>

#define HAUL_MAX_HELPERS 32

typedef enum haul_task_state
{
    HAUL_TASK_FINISHED, /* or never submitted */
    HAUL_TASK_WAITING,
    HAUL_TASK_RUNNING
} haul_task_state;

/* The head of a struct of its owner's.  It starts zeroed but for the first two fields. */
typedef struct haul_task
{
    /*
     * Does some of the work, and returns true if that was the last.  Worker 0 is the main thread.
     * A step may not longjmp, or call the server.
     */
    bool (*step)(struct haul_task *task, int worker);
    bool in_background; /* other tasks go first */

    haul_task_state state;
    struct haul_task *next;
} haul_task;

typedef struct haul_helper
{
    struct haul_helpers *set;
    pthread_t thread;
    int worker; /* from 1 */
} haul_helper;

/* The fields are private to this folder. */
typedef struct haul_helpers
{
    pthread_mutex_t mutex;      /* guards the tasks, and the pipeline too */
    pthread_cond_t wake_helper; /* there may be work, or fewer helpers wanted */
    pthread_cond_t wake_main;   /* some work has been finished */

    /* Works on one of the pipeline's jobs if it can, and says whether it did. */
    bool (*do_job)(void *pipeline, int worker);
    void *pipeline; /* or NULL */

    haul_task *first_task[2]; /* the waiting tasks, by in_background */
    haul_task *last_task[2];

    int count; /* a helper whose number is above this leaves */
    haul_helper threads[HAUL_MAX_HELPERS];
} haul_helpers;

/* Makes a set without threads. */
void haul_helpers_init(haul_helpers *helpers);

/* Joins the threads, and forgets the tasks that are not finished. */
void haul_helpers_destroy(haul_helpers *helpers);

/*
 * Starts or joins threads until there are that many, at most HAUL_MAX_HELPERS.  Returns how many
 * are running, which is fewer if one could not be started.  A thread ends its job or step first.
 */
int haul_helpers_set_count(haul_helpers *helpers, int count);

/* Queues a task.  Its data belongs to the thread that runs it until it is seen to be finished. */
void haul_task_submit(haul_helpers *helpers, haul_task *task);

/*
 * Returns whether the task is finished.  With may_wait, if it is not, this first does one step of
 * this task or another, or sleeps for up to 50 ms.
 */
bool haul_task_poll(haul_helpers *helpers, haul_task *task, bool may_wait);

/* For pipeline.c, which holds the mutex: does one step of a task, or sleeps for up to 50 ms. */
void haul_helpers_pass_time(haul_helpers *helpers);

/*
 * Starts a thread with every signal blocked, since the signal handlers expect the main thread.
 * Returns false if the thread cannot be started.
 */
bool haul_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

#endif
