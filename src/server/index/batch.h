/*
 * batch.h: takes in the entries of one B-tree.
 */
#ifndef HAUL_SERVER_INDEX_BATCH_H
#define HAUL_SERVER_INDEX_BATCH_H

#include "server/index/entry.h"

/* Makes an empty batch for the table's index at that position. */
haul_index_batch *haul_index_batch_create(haul_entry_pool *pool, ResultRelInfo *table,
                                          int position);

/* Returns a new entry in the current memory context, or NULL if it is too large for a B-tree. */
haul_index_entry *haul_index_batch_form(haul_index_batch *batch, Datum *values, bool *nulls,
                                        ItemPointer tid, uint64 line);

/* Adds a copy of such an entry. */
void haul_index_batch_add(haul_index_batch *batch, const haul_index_entry *entry);

/*
 * Adds entries for the first of the rows to each of a table's batches, all of which have a former.
 * Returns how many rows that took, which is 0 if the server has to form an entry for the first.
 */
size_t haul_index_batches_add_rows(List *batches, haul_stored_rows rows);

/* Frees the batch's entries in memory, and forgets those in the file.  No task may have any. */
void haul_index_batch_clear(haul_index_batch *batch);

#endif
