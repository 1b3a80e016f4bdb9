/*
 * sort.h: compares and sorts a batch's entries, and tells in what pattern its keys arrive.
 */
#ifndef HAUL_SERVER_INDEX_SORT_H
#define HAUL_SERVER_INDEX_SORT_H

#include "server/index/entry.h"

/* Sets up the batch's sort support. */
void haul_sort_prepare(haul_index_batch *batch);

/* Returns the prefix of an entry's haul_sort_item. */
uint64 haul_entry_prefix(haul_index_batch *batch, haul_index_entry *entry);

/* Compares two entries by their keys alone, or in the order in which they go into the index. */
int haul_compare_keys(const haul_index_batch *batch, haul_index_entry *a, haul_index_entry *b);
int haul_compare_entries(const haul_index_batch *batch, haul_index_entry *a, haul_index_entry *b);

static inline int
haul_compare_items(const haul_sort_item *a, const haul_sort_item *b, const haul_index_batch *batch)
{
    if (a->prefix != b->prefix)
        return a->prefix < b->prefix ? -1 : 1;
    return haul_compare_entries(batch, a->entry, b->entry);
}

/* Whether the entry's key may occur only once: the index is unique, and no NULL excuses the key. */
bool haul_entry_must_be_unique(const haul_index_batch *batch, haul_index_entry *entry);

/*
 * Whether the sorted items are like (device, time): long groups with one value of the first column,
 * which grow at their ends.  The server has a rule for splitting such leaves,
 * _bt_afternewitemoff(), which keeps them full for good, but only if the groups have had leaves of
 * their own from the start.
 */
bool haul_groups_ascend(const haul_index_batch *batch, const haul_sort_item *items);

/* Whether the sorted items came in roughly that order, so that later keys will lie beyond most. */
bool haul_keys_drift_upward(const haul_index_batch *batch, const haul_sort_item *items);

/* Sorts the batch's items, given in input order and followed by room for as many again. */
void haul_sort_items(haul_index_batch *batch, haul_sort_item *items);

#endif
