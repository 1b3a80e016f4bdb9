/*
 * target.h: the target database's sessions, what it holds already, and the drops of --clean.  All
 * these functions may throw.
 */
#ifndef HAUL_RESTORE_TARGET_H
#define HAUL_RESTORE_TARGET_H

#include "cli/restore/plan.h"

/* Gives a new session pg_restore's settings, of which one is the archive's encoding. */
void haul_target_prepare_session(PGconn *connection, const haul_script *script);

/* Throws with HAUL_EXIT_REFUSED if a schema, relation, type or routine of the plan's exists. */
void haul_target_refuse_existing(PGconn *connection, const haul_restore_plan *plan);

/*
 * Runs the statements of --clean, and passes over those for missing objects.  Sets *has_dropped
 * once some have committed.
 */
void haul_target_drop(PGconn *connection, const haul_strings *drops, bool warns_of_missing,
                      bool keeps_public, bool *has_dropped);

/* Whether a table that exists has rows of its own. */
bool haul_target_has_rows(PGconn *connection, const haul_restore_table *table);

/* Fills in what the catalogs say about each of the plan's tables. */
void haul_target_describe_tables(PGconn *connection, haul_restore_plan *plan);

#endif
