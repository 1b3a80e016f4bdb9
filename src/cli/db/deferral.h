/*
 * deferral.h: has deferred constraints checked early, so that a failure can be traced to its row.
 */
#ifndef HAUL_DEFERRAL_H
#define HAUL_DEFERRAL_H

#include "cli/db/destination.h"

/* When a transaction checks which constraints.  The strings are from malloc. */
typedef struct haul_deferral
{
    char *after_begin;           /* statements to run at the start of each transaction, or NULL */
    char *after_copy;            /* statements to run after each COPY, or NULL */
    bool has_constraint_trigger; /* a user's constraint trigger fires on INSERT */
} haul_deferral;

/*
 * Plans the early checks of deferred keys.  by_copy says that COPY writes to the table itself, and
 * not to a stage.
 */
haul_deferral haul_plan_deferral(PGconn *connection, const haul_destination *destination,
                                 bool by_copy);
void haul_deferral_free(haul_deferral *plan);

/*
 * Returns a statement that fires the users' deferred triggers for the rows so far, and fails only
 * if a trigger refuses a row whatever rows may follow.  From malloc, or NULL without such triggers.
 */
char *haul_deferred_triggers_sql(PGconn *connection, const haul_destination *destination);

/* Adds that statement, if there is one, to the plan's after_copy. */
void haul_deferral_add_triggers(haul_deferral *plan, PGconn *connection,
                                const haul_destination *destination);

#endif
