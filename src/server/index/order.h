/*
 * order.h: describes a B-tree's order and columns to the core, which cannot read the catalogs.
 */
#ifndef HAUL_SERVER_INDEX_ORDER_H
#define HAUL_SERVER_INDEX_ORDER_H

#include "nodes/execnodes.h"

#include "core/index/form.h"

/* Fills in the index's order.  This and the next allocate in the current memory context. */
void haul_describe_key_order(Relation index, haul_key_order *order);

/* Returns the index's former, or NULL if its entries need the executor or a conversion. */
haul_entry_former *haul_describe_former(Relation table, Relation index, const IndexInfo *info,
                                        const haul_key_order *order);

#endif
