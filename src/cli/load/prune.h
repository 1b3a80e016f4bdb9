/*
 * prune.h: what a replacement by merging does about the rows that others refer to.
 */
#ifndef HAUL_PRUNE_H
#define HAUL_PRUNE_H

#include "cli/load/merge_sql.h"

/* Deletes the table's rows whose key is not in the stage, or dies if others refer to them. */
void haul_merge_prune(const haul_merge *merge, PGconn *connection);

typedef struct haul_hold haul_hold;

/* Before rows are updated: notes the values whose change would cascade into other rows. */
haul_hold *haul_hold_references(const haul_merge *merge, PGconn *connection);

/* Afterwards: dies if one of them has changed.  Frees hold. */
void haul_hold_check(haul_hold *hold, const haul_merge *merge, PGconn *connection);

#endif
