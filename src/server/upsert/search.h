/*
 * search.h: finds the entries of a B-tree that have any of a series of keys.
 */
#ifndef HAUL_SERVER_UPSERT_SEARCH_H
#define HAUL_SERVER_UPSERT_SEARCH_H

#include "utils/relcache.h"

#include "core/index/sort.h"

/*
 * Appends a haul_sort_item to `found` for each of the index's entries that has one of the keys. Its
 * number is haul_tid_number() of the TID, and its subject is the key's entry.  The keys may come in
 * any order, but the index's own is the fastest.  A key that a NULL excuses is passed over.
 *
 * No page stays pinned, so VACUUM may give a TID to another row before the caller visits it.
 */
void haul_search_keys(Relation index, const haul_key_order *order,
                      const haul_index_entry *const *keys, size_t count, haul_buffer *found);

#endif
