/*
 * batch.h: forms the entries of one B-tree, and holds them in memory.
 */
#ifndef HAUL_SERVER_INDEX_BATCH_H
#define HAUL_SERVER_INDEX_BATCH_H

#include "server/index/entry.h"

void haul_entry_pool_init(haul_entry_pool *pool, MemoryContext memory, uint64 *line);

/* Returns the pool's workspace, with at least that size.  What it held before is lost. */
void *haul_entry_pool_workspace(haul_entry_pool *pool, Size size);

/* Gives back the memory for entries and sorting.  Every batch must be empty. */
void haul_entry_pool_release(haul_entry_pool *pool);

/* Makes an empty batch for the table's index at that position. */
haul_index_batch *haul_index_batch_create(haul_entry_pool *pool, ResultRelInfo *table,
                                          int position);

/* Adds an entry.  Returns false, and adds nothing, if the entry is too large for a B-tree. */
bool haul_index_batch_add(haul_index_batch *batch, Datum *values, bool *nulls, ItemPointer tid,
                          uint64 line);

/* The first entry that was added since the batch was cleared. */
haul_index_entry *haul_index_batch_oldest(const haul_index_batch *batch);

/* The entries in index order, in the pool's workspace, followed by room for as many again. */
haul_sort_item *haul_index_batch_sorted(haul_index_batch *batch);

/* Drops the entries in memory, whose blocks go back to the pool. */
void haul_index_batch_clear(haul_index_batch *batch);

#endif
