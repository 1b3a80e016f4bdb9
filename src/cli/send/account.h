/*
 * account.h: what became of the rows that a lane was given.
 */
#ifndef HAUL_ACCOUNT_H
#define HAUL_ACCOUNT_H

#include "cli/send/sender.h"

/* For lanes that wait for each other, when a key is not known to be the cause. */
#define HAUL_CLASH_MESSAGE "one of the load's connections had to wait for a lock that another holds"
#define HAUL_CLASH_HINT                                                                            \
    "A trigger that updates one row from every connection does this. Load without --jobs."

/* Counts what the statements that have ended did. */
void haul_account_copied(haul_lane *lane);

/* Skips or rejects what was never sent of [from, to): blank lines, and rows that are not good. */
void haul_account_left_out(haul_lane *lane, const haul_parcel *parcel, size_t from, size_t to);

/* Fills in where the fault is, and rejects that row. */
void haul_account_reject(haul_lane *lane, const haul_parcel *parcel, size_t index,
                         haul_fault *fault);

/* Ends the load for an error of the lane's last statement, at its line if it has one. */
_Noreturn void haul_die_refused(const haul_lane *lane, const PGresult *error);

#endif
