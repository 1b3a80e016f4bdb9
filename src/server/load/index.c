/*
 * index.c: makes the index entries for the rows of one load.
 */
#include "postgres.h"

#include "server/compat_index.h"
#include "server/load/index.h"

struct haul_indexer
{
    EState *estate;
    uint64 *line;
};

struct haul_table_indexes
{
    haul_indexer *indexer;
    ResultRelInfo *table;
};

haul_indexer *
haul_indexer_begin(EState *estate, uint64 *line)
{
    haul_indexer *indexer = MemoryContextAllocZero(estate->es_query_cxt, sizeof(haul_indexer));

    indexer->estate = estate;
    indexer->line = line;
    return indexer;
}

haul_table_indexes *
haul_indexer_add_table(haul_indexer *indexer, ResultRelInfo *table, bool large)
{
    haul_table_indexes *indexes =
        MemoryContextAllocZero(indexer->estate->es_query_cxt, sizeof(haul_table_indexes));

    indexes->indexer = indexer;
    indexes->table = table;
    return indexes;
}

List *
haul_index_row(haul_table_indexes *indexes, TupleTableSlot *slot, uint64 line)
{
    *indexes->indexer->line = line;
    return haul_enter_in_indexes(indexes->table, slot, indexes->indexer->estate);
}

void
haul_indexer_flush(haul_indexer *indexer)
{
}

void
haul_indexer_finish(haul_indexer *indexer)
{
    haul_indexer_flush(indexer);
}
