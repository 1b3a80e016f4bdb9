/*
 * insert.h: puts sorted entries into a B-tree.
 */
#ifndef HAUL_SERVER_INDEX_INSERT_H
#define HAUL_SERVER_INDEX_INSERT_H

#include "server/index/entry.h"

/* The order in which sorted entries go onto a leaf that has to be split for them. */
typedef enum haul_insert_order
{
    HAUL_ORDER_OF_LINES, /* so that the leaf splits as under stock COPY */
    HAUL_ORDER_OF_KEYS,  /* for entries whose lines ascend with their keys */

    /* The order of lines, but that of keys on the rightmost leaf, which then splits densely. */
    HAUL_ORDER_OF_KEYS_AT_END
} haul_insert_order;

/*
 * Inserts sorted entries, apart from duplicates, which go to pool->duplicates.  Unless the order is
 * that of the keys, this changes the items and needs `spare` room for as many.
 */
void haul_insert_entries(haul_index_batch *batch, haul_sort_item *items, Size count,
                         haul_sort_item *spare, haul_insert_order order);

#endif
