/*
 * index.c: makes the index entries for the rows of one load.
 *
 * index_plan.c gives each index a method; this file feeds the rows to those methods, and decides
 * when the entries that were put off are made.
 *
 * Until then the heap has rows that its indexes lack.  That is safe because nobody can see those
 * rows, and if the statement fails nobody ever will.  It is the state that stock COPY is in between
 * storing a group of rows and indexing it, only for longer.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "server/compat_index.h"
#include "server/load/index.h"
#include "server/load/index_batch.h"
#include "server/load/index_build.h"
#include "server/load/index_plan.h"

struct haul_indexer
{
    EState *estate;
    MemoryContext memory;
    uint64 *line;
    List *tables;
    List *waiting; /* the batches that have entries in memory */
    List *spilled; /* those that have some on disk */
    haul_entry_pool pool;
    haul_builder builder;
};

struct haul_table_indexes
{
    haul_indexer *indexer;
    ResultRelInfo *table;
    haul_index_method *methods;
    List *batches;
    haul_build_table *build;
    ResultRelInfo *row_by_row; /* the table, with only the indexes that take each row at once */
};

static const char *const method_names[] = {
    [HAUL_INDEX_ROW_BY_ROW] = "row by row",
    [HAUL_INDEX_BATCHES] = "in sorted batches",
    [HAUL_INDEX_MERGE] = "in one sorted pass",
    [HAUL_INDEX_BUILD] = "after the load",
};

haul_indexer *
haul_indexer_begin(EState *estate, uint64 *line)
{
    MemoryContext memory =
        AllocSetContextCreate(estate->es_query_cxt, "pg_haul indexes", ALLOCSET_DEFAULT_SIZES);
    haul_indexer *indexer = MemoryContextAllocZero(memory, sizeof(haul_indexer));

    indexer->estate = estate;
    indexer->memory = memory;
    indexer->line = line;
    indexer->builder = (haul_builder){.estate = estate, .memory = memory, .line = line};
    haul_pool_init(&indexer->pool, memory, line);
    return indexer;
}

/* A copy of the table's ResultRelInfo, good for indexing only, with the indexes of one method. */
static ResultRelInfo *
select_indexes(const haul_table_indexes *indexes, haul_index_method method)
{
    const ResultRelInfo *table = indexes->table;
    ResultRelInfo *part = MemoryContextAlloc(indexes->indexer->memory, sizeof(ResultRelInfo));
    Size size = table->ri_NumIndices * sizeof(void *);

    *part = *table;
    part->ri_NumIndices = 0;
    part->ri_IndexRelationDescs = MemoryContextAlloc(indexes->indexer->memory, size);
    part->ri_IndexRelationInfo = MemoryContextAlloc(indexes->indexer->memory, size);
    for (int i = 0; i < table->ri_NumIndices; i++)
    {
        if (indexes->methods[i] != method)
            continue;
        part->ri_IndexRelationDescs[part->ri_NumIndices] = table->ri_IndexRelationDescs[i];
        part->ri_IndexRelationInfo[part->ri_NumIndices++] = table->ri_IndexRelationInfo[i];
    }
    return part;
}

static void
set_up_methods(haul_table_indexes *indexes)
{
    haul_indexer *indexer = indexes->indexer;
    ResultRelInfo *table = indexes->table;
    ResultRelInfo *postponed = select_indexes(indexes, HAUL_INDEX_BUILD);

    for (int i = 0; i < table->ri_NumIndices; i++)
    {
        haul_index_method method = indexes->methods[i];

        ereport(DEBUG1, (errmsg_internal("pg_haul: index \"%s\" is filled %s",
                                         RelationGetRelationName(table->ri_IndexRelationDescs[i]),
                                         method_names[method])));
        if (method == HAUL_INDEX_BATCHES || method == HAUL_INDEX_MERGE)
            indexes->batches =
                lappend(indexes->batches, haul_index_batch_create(&indexer->pool, table, i,
                                                                  method == HAUL_INDEX_MERGE));
    }
    if (postponed->ri_NumIndices > 0)
        indexes->build = haul_build_add_table(&indexer->builder, table, postponed);
    indexes->row_by_row = select_indexes(indexes, HAUL_INDEX_ROW_BY_ROW);
}

haul_table_indexes *
haul_indexer_add_table(haul_indexer *indexer, ResultRelInfo *table, bool was_empty, bool large)
{
    MemoryContext caller = MemoryContextSwitchTo(indexer->memory);
    haul_table_indexes *indexes = palloc0(sizeof(haul_table_indexes));

    indexes->indexer = indexer;
    indexes->table = table;
    indexes->methods = palloc0(table->ri_NumIndices * sizeof(haul_index_method));
    if (large)
        haul_plan_indexes(table, was_empty, indexes->methods);
    set_up_methods(indexes);
    indexer->tables = lappend(indexer->tables, indexes);
    MemoryContextSwitchTo(caller);
    return indexes;
}

/* Sorts what a batch has in memory, and moves it to the index or, if `may_wait`, to disk. */
static void
empty_batch(haul_indexer *indexer, haul_index_batch *batch, bool may_wait)
{
    haul_sort_item *items = haul_index_batch_sorted(batch);

    /* Input that is in order needs no merging.  But no entry may overtake those on disk. */
    if (batch->runs == NIL && (!may_wait || !batch->may_spill || batch->in_order))
        haul_insert_entries(batch, items, batch->count,
                            batch->in_order ? NULL : items + batch->count);
    else
    {
        if (batch->runs == NIL)
        {
            MemoryContext caller = MemoryContextSwitchTo(indexer->memory);

            indexer->spilled = lappend(indexer->spilled, batch);
            MemoryContextSwitchTo(caller);
        }
        if (!haul_spill_run(batch, items))
            haul_spill_merge(batch);
    }
    haul_index_batch_clear(batch);
}

/* Frees the batches' memory.  Unless `may_wait`, it also leaves every B-tree complete. */
static void
empty_batches(haul_indexer *indexer, bool may_wait)
{
    haul_entry_pool *pool = &indexer->pool;
    MemoryContext caller = MemoryContextSwitchTo(pool->temporary);

    for (int i = 0; i < list_length(indexer->waiting); i++)
    {
        empty_batch(indexer, list_nth(indexer->waiting, i), may_wait);
        MemoryContextReset(pool->temporary);
    }
    list_free(indexer->waiting);
    indexer->waiting = NIL;
    pool->full = false;

    if (!may_wait)
    {
        for (int i = 0; i < list_length(indexer->spilled); i++)
        {
            haul_spill_merge(list_nth(indexer->spilled, i));
            MemoryContextReset(pool->temporary);
        }
        list_free(indexer->spilled);
        indexer->spilled = NIL;
        haul_spill_close(pool);
        haul_unique_settle(pool);
    }
    MemoryContextSwitchTo(caller);
}

static bool
row_belongs_in(IndexInfo *info, EState *estate)
{
    if (info->ii_Predicate == NIL)
        return true;
    if (info->ii_PredicateState == NULL)
        info->ii_PredicateState = ExecPrepareQual(info->ii_Predicate, estate);
    return ExecQual(info->ii_PredicateState, GetPerTupleExprContext(estate));
}

static void
add_entry(haul_indexer *indexer, haul_index_batch *batch, TupleTableSlot *slot, uint64 line)
{
    Datum values[INDEX_MAX_KEYS];
    bool nulls[INDEX_MAX_KEYS];

    if (!row_belongs_in(batch->info, indexer->estate))
        return;
    FormIndexDatum(batch->info, slot, indexer->estate, values, nulls);

    if (!haul_index_batch_add(batch, values, nulls, &slot->tts_tid, line))
    {
        /* Too large: the server says so, unless it has a duplicate to complain about first. */
        empty_batches(indexer, false);
        *indexer->line = line;
        index_insert(batch->index, values, nulls, &slot->tts_tid, batch->heap,
                     batch->info->ii_Unique ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO, false,
                     batch->info);
    }
    else if (batch->count == 1)
    {
        MemoryContext caller = MemoryContextSwitchTo(indexer->memory);

        indexer->waiting = lappend(indexer->waiting, batch);
        MemoryContextSwitchTo(caller);
    }
}

bool
haul_indexer_wants_flush(const haul_indexer *indexer)
{
    return indexer->pool.duplicates != NIL;
}

List *
haul_index_row(haul_table_indexes *indexes, TupleTableSlot *slot, uint64 line)
{
    haul_indexer *indexer = indexes->indexer;

    if (indexer->pool.full)
        empty_batches(indexer, !haul_indexer_wants_flush(indexer));
    *indexer->line = line;
    GetPerTupleExprContext(indexer->estate)->ecxt_scantuple = slot;
    for (int i = 0; i < list_length(indexes->batches); i++)
        add_entry(indexer, list_nth(indexes->batches, i), slot, line);
    if (indexes->build != NULL)
        haul_build_note_row(indexes->build, &slot->tts_tid, line);
    if (indexes->row_by_row->ri_NumIndices == 0)
        return NIL;
    return haul_enter_in_indexes(indexes->row_by_row, slot, indexer->estate);
}

/* An index is built once.  Any rows after that go in one by one. */
static void
build_postponed(haul_indexer *indexer)
{
    if (indexer->builder.tables == NIL)
        return;
    haul_build_all(&indexer->builder);
    for (int i = 0; i < list_length(indexer->tables); i++)
    {
        haul_table_indexes *indexes = list_nth(indexer->tables, i);

        if (indexes->build == NULL)
            continue;
        for (int j = 0; j < indexes->table->ri_NumIndices; j++)
            if (indexes->methods[j] == HAUL_INDEX_BUILD)
                indexes->methods[j] = HAUL_INDEX_ROW_BY_ROW;
        indexes->row_by_row = select_indexes(indexes, HAUL_INDEX_ROW_BY_ROW);
        indexes->build = NULL;
    }
}

void
haul_indexer_flush(haul_indexer *indexer)
{
    empty_batches(indexer, false);
    build_postponed(indexer);
}

/* The server's builds take a maintenance_work_mem of their own, so ours is given up first. */
void
haul_indexer_finish(haul_indexer *indexer)
{
    empty_batches(indexer, false);
    haul_pool_release(&indexer->pool);
    build_postponed(indexer);
}
