/*
 * steps.h: doing the steps, each in a transaction that also records it in the journal.
 */
#ifndef HAUL_RESTORE_STEPS_H
#define HAUL_RESTORE_STEPS_H

#include "cli/restore/plan.h"

/* Does one step of a parallel stage on a job's connection, again after a deadlock.  May throw. */
void haul_do_step(const haul_restore_plan *plan, haul_restore_step *step, int job,
                  PGconn *connection);

/*
 * Does what is left of a serial stage, many steps in each transaction.  The last stage is a single
 * transaction, which drops the journal.  May throw.
 */
void haul_do_in_order(const haul_restore_plan *plan, haul_restore_stage stage, PGconn *connection);

#endif
