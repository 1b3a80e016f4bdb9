/*
 * stale.h: what --resume must do again although the journal records it.
 *
 * A complete table is stale if it is unlogged and the server has crashed, or if the row source says
 * that its rows have changed.
 */
#ifndef HAUL_RESTORE_STALE_H
#define HAUL_RESTORE_STALE_H

#include "cli/restore/journal.h"

/*
 * Finds the stale tables, and undoes the steps that rest on their rows, in the target and in the
 * plan.  Returns false, having changed nothing, if only starting over would be right.  The tables
 * must have been described.  `jobs` has a connection for each job.  May throw.
 */
bool haul_undo_stale_steps(haul_restore_plan *plan, const haul_journal *journal, PGconn *connection,
                           PGconn *const *jobs);

#endif
