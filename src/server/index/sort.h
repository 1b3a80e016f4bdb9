/*
 * sort.h: has helpers make sorted runs, of stored rows or of entries that are formed already.
 */
#ifndef HAUL_SERVER_INDEX_SORT_H
#define HAUL_SERVER_INDEX_SORT_H

#include "server/index/entry.h"

/* Starts on a run of a copy of the rows for each batch, none of which needs the server. */
void haul_sort_rows(haul_entry_pool *pool, List *batches, haul_stored_rows rows);

/* Starts on a run of the batch's unsorted entries, if it has any. */
void haul_sort_unsorted(haul_index_batch *batch);

/* Waits until each run that has been started is among its batch's runs. */
void haul_sort_finish(haul_entry_pool *pool);

/* Frees what the tasks have from malloc().  No helper may be working on one. */
void haul_sort_release(haul_entry_pool *pool);

#endif
