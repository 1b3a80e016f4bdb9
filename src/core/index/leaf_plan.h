/*
 * leaf_plan.h: decides how a leaf's old tuples and its new entries are divided among leaves.
 *
 * No plan can make an index wrong.  What it decides is how full the leaves are, now and as the
 * index grows on.
 */
#ifndef HAUL_INDEX_LEAF_PLAN_H
#define HAUL_INDEX_LEAF_PLAN_H

#include "core/index/key.h"

/* The most items that a plan can take. */
#define HAUL_MOST_LEAF_ITEMS UINT16_MAX

/* An old tuple or a new entry.  The caller sets all but the last two fields. */
typedef struct haul_leaf_item
{
    const haul_index_tuple *tuple; /* part of a haul_index_entry, unless is_old */
    uint16_t key_size;             /* the tuple's size without any posting list */
    uint16_t tid_count;
    bool is_old;
    uint8_t likeness; /* haul_key_likeness() of this item and the one before it */

    bool joins;      /* it continues the posting list of the item before it */
    uint16_t weight; /* what it adds to a page, with any line pointer */
} haul_leaf_item;

typedef struct haul_leaf_rules
{
    const haul_key_order *order;
    size_t page_size;
    size_t largest_tuple;
    size_t room;          /* of an empty leaf */
    size_t high_key_room; /* what the leaf's high key takes of that; 0 for the rightmost leaf */
    int fillfactor;
    bool may_deduplicate;
    bool may_pack; /* the leaf is the rightmost, and may be filled as CREATE INDEX fills it */
} haul_leaf_rules;

/* The size of a leaf tuple with that many TIDs. */
haul_inline size_t
haul_leaf_tuple_size(size_t key_size, size_t tids)
{
    return tids == 1 ? key_size : haul_align(key_size + tids * sizeof(haul_tid), HAUL_TUPLE_ALIGN);
}

/* The size of the workspace for a plan of that many items. */
size_t haul_leaf_plan_workspace(size_t count);

/*
 * Weighs the sorted items, and divides them.  Returns the number of leaves, and sets ends[i] to the
 * number of the first item after leaf i.  A leaf can be too full by about the size of a key.
 */
size_t haul_plan_leaves(const haul_leaf_rules *rules, haul_leaf_item *items, size_t count,
                        uint16_t *ends, void *workspace);

#endif
