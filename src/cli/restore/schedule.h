/*
 * schedule.h: runs the steps of a parallel stage on the jobs.
 */
#ifndef HAUL_RESTORE_SCHEDULE_H
#define HAUL_RESTORE_SCHEDULE_H

#include "cli/restore/plan.h"

/* Does a step on the thread of a job, whose number is below options.jobs.  May throw. */
typedef void haul_step_runner(void *context, int job, haul_restore_step *step);

/*
 * Calls run() for each step of the stage that is not done, when those that it waits for are done
 * and its claims are free.  Throws the first failure, once all the jobs have stopped.
 */
void haul_run_stage(haul_restore_plan *plan, haul_restore_stage stage, haul_step_runner *run,
                    void *context);

#endif
