/*
 * dependency_order.h: an order for staged rows that depend on each other.
 */
#ifndef HAUL_MERGE_DEPENDENCY_ORDER_H
#define HAUL_MERGE_DEPENDENCY_ORDER_H

#include "cli/merge/merge_plan.h"

typedef struct haul_ordered_row
{
    int64_t position;
    size_t group; /* the same for rows that depend on each other in a cycle, and for no others */
} haul_ordered_row;

/*
 * Lists the selected rows so that each comes after those that it depends on; from malloc.  The rows
 * of a group are adjacent, and independent rows keep the input's order.  A constraint on a column
 * that no row has is ignored.
 */
haul_ordered_row *haul_order_by_dependency(const haul_merge_plan *plan, const char *which);

#endif
