/*
 * deferral.h: has deferred constraints checked early, so that a failure can be traced to its row.
 */
#ifndef HAUL_DEFERRAL_H
#define HAUL_DEFERRAL_H

#include "cli/db/destination.h"

/* Whether a user's constraint trigger fires on INSERT. */
bool haul_has_constraint_trigger(PGconn *connection, const haul_destination *destination);

/*
 * Makes this transaction check its deferred constraints, other than users' triggers, before the
 * commit.  Returns statements that the caller must run after each COPY, from malloc, or NULL if
 * there are none.  by_copy says that COPY writes to the table itself, and not to a stage.  If both
 * by_copy and fires_triggers are set, the statements include that of haul_deferred_triggers_sql().
 */
char *haul_deferral_begin(PGconn *connection, const haul_destination *destination, bool by_copy,
                          bool fires_triggers);

/*
 * Returns a statement that fires the users' deferred triggers for the rows so far, and fails only
 * if a trigger refuses a row whatever rows may follow.  From malloc, or NULL without such triggers.
 */
char *haul_deferred_triggers_sql(PGconn *connection, const haul_destination *destination);

/*
 * Returns statements that run the deferred checks once the table has all its rows, from malloc, or
 * NULL if there are none.  If other tables follow, users' triggers and the postponed keys wait.
 */
char *haul_deferred_checks_sql(PGconn *connection, const haul_destination *destination);

#endif
