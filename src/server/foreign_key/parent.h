/*
 * parent.h: opens the table that a foreign key refers to, and finds the partition for each key.
 *
 * A wrong partition can only hide a parent row, and the server then looks for that row itself.
 */
#ifndef HAUL_SERVER_FOREIGN_KEY_PARENT_H
#define HAUL_SERVER_FOREIGN_KEY_PARENT_H

#include "server/foreign_key/lookup.h"

typedef struct haul_fk_parent haul_fk_parent;

/* The parent table itself, or one of its leaf partitions. */
typedef struct haul_fk_leaf
{
    int number; /* leaves are numbered from 0 as they are opened */
    Relation table;
    haul_fk_lookup *lookup; /* NULL if the table is no heap, or has no index that serves */
} haul_fk_leaf;

/*
 * Locks the parent until the transaction ends, and then takes the snapshot that the server's check
 * would.  Allocates in the current memory context, which must last until the parent is closed.
 */
haul_fk_parent *haul_fk_parent_open(const haul_fk_constraint *constraint);

Snapshot haul_fk_parent_snapshot(const haul_fk_parent *parent);

/* Returns the leaf that would hold the key, which is locked on first use; or NULL for none. */
haul_fk_leaf *haul_fk_parent_route(haul_fk_parent *parent, const haul_fk_values *key);

haul_fk_leaf *haul_fk_parent_leaf(const haul_fk_parent *parent, int number);

void haul_fk_parent_close(haul_fk_parent *parent);

#endif
