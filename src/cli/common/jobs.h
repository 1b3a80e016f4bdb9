/*
 * jobs.h: runs numbered jobs on several threads, for the commands that work on many tables.
 *
 * A worker is a thread, and takes one job after another.  The caller opens a connection for each
 * worker beforehand, and a job finds it by the worker's number.
 */
#ifndef HAUL_COMMON_JOBS_H
#define HAUL_COMMON_JOBS_H

#include "cli/common/failure.h"

typedef struct haul_jobs
{
    int worker_count; /* from 1 to HAUL_MAX_CONNECTIONS */
    void *context;    /* passed to the functions below */

    /*
     * Does a job, under a haul_try() of its own, so that its resources are released when it ends.
     * A job that loops calls haul_check_failure() now and then.
     */
    void (*run)(void *context, int worker, size_t job);

    /* Unless choose() is set, the jobs are 0 to job_count - 1, and begin in that order. */
    size_t job_count;

    /*
     * For jobs that depend on each other.  choose() names a job that may begin now, or returns
     * false, and is then asked again when a job has ended.  The work is over when it returns false
     * while no job is running.  finish() hears of each job that has succeeded, and may be NULL.
     * Only one call of either runs at a time, and neither may throw.
     */
    bool (*choose)(void *context, size_t *job);
    void (*finish)(void *context, size_t job);
} haul_jobs;

/*
 * Runs the jobs, and returns when all have ended.  Call this under a haul_try().
 *
 * Once a job has thrown, no other begins, and the statements of all the command's connections are
 * cancelled.  When the running jobs have ended, the first failure is thrown on to the caller.
 */
void haul_jobs_run(const haul_jobs *jobs);

#endif
