/*
 * spill.h: keeps sorted runs of entries in a temporary file until they go into their index.
 */
#ifndef HAUL_SERVER_INDEX_SPILL_H
#define HAUL_SERVER_INDEX_SPILL_H

#include "server/index/insert.h"

/* Writes the batch's sorted items as one run.  Returns false if no further run could be merged. */
bool haul_spill_run(haul_index_batch *batch, const haul_sort_item *items);

/* Merges the batch's runs into its index, and forgets them. */
void haul_spill_merge(haul_index_batch *batch, haul_insert_order order);

/* Removes the temporary file, once no batch has a run. */
void haul_spill_close(haul_entry_pool *pool);

#endif
