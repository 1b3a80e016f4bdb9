/*
 * insert.h: merges a batch's runs into its B-tree.
 */
#ifndef HAUL_SERVER_INDEX_INSERT_H
#define HAUL_SERVER_INDEX_INSERT_H

#include "server/index/entry.h"

/*
 * Inserts the entries of all the batch's runs, of which no task may have any.  Duplicates go to
 * pool->duplicates instead.  `may_pack` is as in haul_leaf_rules.  The caller clears the batch.
 */
void haul_insert_runs(haul_index_batch *batch, bool may_pack);

/* Only looks for a repeated key among those entries, and sets pool->has_duplicate for one. */
void haul_check_runs(haul_index_batch *batch);

/* Frees what an error has left from malloc(), once no helper is working. */
void haul_insert_release(haul_entry_pool *pool);

#endif
