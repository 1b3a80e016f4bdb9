/*
 * unique.h: deals with entries whose key a unique index holds already.
 */
#ifndef HAUL_SERVER_INDEX_UNIQUE_H
#define HAUL_SERVER_INDEX_UNIQUE_H

#include "server/index/entry.h"

/* Inserts the entry if no live row has its key, and sets it aside as a duplicate otherwise. */
void haul_unique_insert(haul_index_batch *batch, const haul_index_entry *entry);

/*
 * Raises the error for the duplicate of the earliest line.  Returns if there is none, or if there
 * were few and others have since deleted the rows in the way.  No unique index may have entries
 * waiting.
 */
void haul_raise_first_duplicate(haul_entry_pool *pool);

#endif
