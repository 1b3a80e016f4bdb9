/*
 * table_order.h: the order in which one transaction can fill tables that refer to each other.
 *
 * Each table comes after those that it refers to.  A cycle has no such order, so some of its
 * foreign keys are *postponed*: the server checks them only once all the tables are filled.  A key
 * that is not deferrable is made so by ALTER TABLE, and changed back within the same transaction.
 * No key is dropped, and no other session ever sees the change.
 */
#ifndef HAUL_TABLE_ORDER_H
#define HAUL_TABLE_ORDER_H

#include "cli/db/connect.h"

typedef struct haul_ordered_table
{
    const char *oid;     /* of the locked table; or NULL for one that is yet to be created */
    bool comes_in_parts; /* several statements fill it, so a key to itself is a cycle too */
} haul_ordered_table;

typedef struct haul_table_order
{
    size_t *sequence;           /* the indexes of all the tables, in the order to fill them */
    const char *postponed_keys; /* an array constant of OIDs, with those of partitions' keys */
    haul_strings restorations;  /* statements that undo the ALTER TABLEs */
} haul_table_order;

/* Orders the tables, in the arena, and postpones the keys that the order goes against. */
haul_table_order haul_order_tables(haul_arena *arena, PGconn *connection,
                                   const haul_ordered_table *tables, size_t count);

/* Makes the keys what they were.  The transaction's deferred checks must have been run. */
void haul_table_order_restore_keys(const haul_table_order *order, PGconn *connection);

#endif
