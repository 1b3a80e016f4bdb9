/*
 * transfer.h: moves rows and large objects into the target, within the caller's transaction.
 */
#ifndef HAUL_RESTORE_TRANSFER_H
#define HAUL_RESTORE_TRANSFER_H

#include "cli/restore/plan.h"

/* One attempt at a step, on a job's connection. */
typedef struct haul_step_attempt
{
    haul_source_request request; /* first, so that a pointer to it leads here */
    const haul_restore_plan *plan;
    haul_restore_step *step;
    bool may_retry;
    bool has_deadlocked; /* the transaction has failed, and the step is to be tried again */
    uint64_t rows;       /* that the attempt has stored */
} haul_step_attempt;

/*
 * Checks and clears a result.  A deadlock that may be
 * retried sets has_deadlocked.  Any other error is thrown, with the name of what `step` works on.
 */
void haul_attempt_check(haul_step_attempt *attempt, const haul_restore_step *step,
                        PGresult *result);

/* Sends the rows of the attempt's table or part, from the archive or the row source. */
void haul_transfer_rows(haul_step_attempt *attempt, bool freezes);

/* Writes the contents of the large objects of the attempt's entry, which exist already. */
void haul_transfer_large_objects(haul_step_attempt *attempt);

#endif
