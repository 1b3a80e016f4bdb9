/*
 * deferral.h: when a load that sifts or merges has the server check the deferrable constraints.
 */
#ifndef HAUL_DEFERRAL_H
#define HAUL_DEFERRAL_H

#include "cli/db/destination.h"

typedef struct haul_deferral
{
    char *after_begin; /* statements to run at the start of each transaction, or NULL */
    char *after_copy;  /* and after each COPY, or NULL */
    bool has_constraint_trigger;
} haul_deferral;

/* by_copy says that COPY writes to the table itself, and not to a stage. */
haul_deferral haul_plan_deferral(PGconn *connection, const haul_destination *destination,
                                 bool by_copy);
void haul_deferral_free(haul_deferral *plan);

/*
 * A statement that fails if a deferred trigger refuses one of the rows since it last ran, whatever
 * rows may follow.  From malloc, or NULL if there is no such trigger.
 */
char *haul_deferral_trial_sql(PGconn *connection, const haul_destination *destination);

/* Makes that statement, if there is one, a part of `after_copy`. */
void haul_deferral_add_trial(haul_deferral *plan, PGconn *connection,
                             const haul_destination *destination);

#endif
