/*
 * prune.h: what a replacement by merging does about the old rows, and the rows that refer to them.
 */
#ifndef HAUL_PRUNE_H
#define HAUL_PRUNE_H

#include "cli/merge/merge_sql.h"

typedef struct haul_pruner haul_pruner;

/* Before any row is changed.  A load has one at most. */
haul_pruner *haul_pruner_create(const haul_merge *merge);

/* Notes which rows are old.  It must precede the first insert if haul_prune() is to follow that. */
void haul_pruner_remember(haul_pruner *self);

/*
 * Deletes the old rows whose key is not that of a staged row s, or only of one for which `unless`
 * holds.  Returns how many.  If other rows refer to them, it dies if it must delete them, and
 * otherwise returns -1 with none deleted.
 */
int64_t haul_prune(haul_pruner *self, const char *unless, bool must);

/* The number of a foreign key that has cascaded an update so far, or -1. */
int haul_pruner_find_change(const haul_pruner *self);

/* Dies if any has, or if a deleted row is back without some of its values.  Frees the pruner. */
void haul_pruner_finish(haul_pruner *self);

#endif
