/*
 * deferral.h: has deferred constraints checked early, so that a failure can be traced to its row.
 */
#ifndef HAUL_DEFERRAL_H
#define HAUL_DEFERRAL_H

#include "cli/db/destination.h"

/* Whether a user's constraint trigger fires on INSERT. */
bool haul_has_constraint_trigger(PGconn *connection, const haul_destination *destination);

/*
 * Has this transaction check the deferred keys early.  Returns statements to run after each COPY,
 * from malloc, or NULL.  by_copy says that COPY writes to the table itself, and not to a stage; the
 * statements then include that of haul_deferred_triggers_sql() if fires_triggers is set.
 */
char *haul_deferral_begin(PGconn *connection, const haul_destination *destination, bool by_copy,
                          bool fires_triggers);

/*
 * Returns a statement that fires the users' deferred triggers for the rows so far, and fails only
 * if a trigger refuses a row whatever rows may follow.  From malloc, or NULL without such triggers.
 */
char *haul_deferred_triggers_sql(PGconn *connection, const haul_destination *destination);

#endif
