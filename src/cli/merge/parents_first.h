/*
 * parents_first.h: an order for staged rows that depend on each other.
 */
#ifndef HAUL_PARENTS_FIRST_H
#define HAUL_PARENTS_FIRST_H

#include "cli/merge/merge_sql.h"

typedef struct haul_turn
{
    int64_t place;
    size_t turn;
} haul_turn;

/*
 * Lists the staged rows s of a condition so that each comes after those that it depends on; from
 * malloc.  Rows share a turn only if they depend on each other in a cycle.  Otherwise the order is
 * the input's.  A constraint on a column that no row has is ignored.
 */
haul_turn *haul_order_parents_first(PGconn *connection, const haul_merge *merge, const char *which);

#endif
