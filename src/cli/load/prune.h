/*
 * prune.h: the deleting half of a replacement by merging.
 */
#ifndef HAUL_PRUNE_H
#define HAUL_PRUNE_H

#include "cli/load/merge_sql.h"

/* Deletes the table's rows whose key is not in the stage, or dies if others refer to them. */
void haul_merge_prune(const haul_merge *merge, PGconn *connection);

#endif
