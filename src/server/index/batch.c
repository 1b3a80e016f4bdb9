/*
 * batch.c: keeps B-tree entries in memory until there are enough to be worth sorting.
 *
 * A statement's batches draw small blocks from one pool, so that memory goes to whichever
 * partitions the rows go to.  The blocks and the workspace for sorting each have a fixed part of
 * maintenance_work_mem, and both are kept for the next round: fresh memory is slow.
 *
 * A tuplesort would not serve.  It has no place for an entry's line, cannot share one budget among
 * many partitions, and sorts integer keys by comparison.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "server/compat/index.h"
#include "server/index/batch.h"
#include "server/index/sort.h"

/* The workspace's share.  Sorting needs two items an entry, and an entry takes 1.5 items or more.
 */
#define WORKSPACE_PERCENT 40
#define WORKSPACE_PER_ENTRY (2 * sizeof(haul_sort_item))

/* Memory grows by this much at most, which is how far it can overshoot. */
#define MAX_ALLOCATION ((Size) 256 * 1024)

typedef struct haul_entry_block
{
    struct haul_entry_block *next;
    Size used;
    char entries[BLCKSZ - 2 * sizeof(Size)]; /* an entry is at most a third of a page */
} haul_entry_block;

void
haul_entry_pool_init(haul_entry_pool *pool, MemoryContext memory, uint64 *line)
{
    Size budget = (Size) maintenance_work_mem * 1024;

    pool->memory = memory;
    pool->bulk = AllocSetContextCreate(memory, "pg_haul entries", 0, ALLOCSET_DEFAULT_INITSIZE,
                                       MAX_ALLOCATION);
    pool->temporary = AllocSetContextCreate(memory, "pg_haul batch", ALLOCSET_DEFAULT_SIZES);
    pool->line = line;
    pool->workspace_limit = budget / 100 * WORKSPACE_PERCENT;
    pool->block_limit = (budget - pool->workspace_limit) / sizeof(haul_entry_block);
    pool->first_duplicate_line = PG_UINT64_MAX;
}

void
haul_entry_pool_release(haul_entry_pool *pool)
{
    Assert(pool->blocks_in_use == 0);
    MemoryContextReset(pool->bulk);
    pool->free_blocks = NULL;
    pool->workspace = NULL;
    pool->workspace_size = 0;
}

void *
haul_entry_pool_workspace(haul_entry_pool *pool, Size size)
{
    if (size > pool->workspace_size)
    {
        if (pool->workspace != NULL)
            pfree(pool->workspace);
        pool->workspace_size = Max(size, Min(2 * size, pool->workspace_limit));
        pool->workspace = MemoryContextAllocHuge(pool->bulk, pool->workspace_size);
    }
    return pool->workspace;
}

/* Works out where the columns lie in an index tuple without NULLs, if all are passed by value. */
static void
find_fixed_layout(haul_index_batch *batch)
{
    TupleDesc descriptor = RelationGetDescr(batch->index);
    Size offset = IndexInfoFindDataOffset(0);

    for (int i = 0; i < descriptor->natts; i++)
    {
        Form_pg_attribute column = TupleDescAttr(descriptor, i);

        if (!column->attbyval)
            return;
        offset = att_align_nominal(offset, column->attalign);
        batch->fixed_offsets[i] = offset;
        offset += column->attlen;
    }
    batch->fixed_size = MAXALIGN(offset);
}

haul_index_batch *
haul_index_batch_create(haul_entry_pool *pool, ResultRelInfo *table, int position)
{
    Relation index = table->ri_IndexRelationDescs[position];
    bool heapkeyspace;
    bool allequalimage;
    haul_index_batch *batch;

    _bt_metaversion(index, &heapkeyspace, &allequalimage);
    batch = MemoryContextAllocZero(pool->memory, sizeof(haul_index_batch));
    batch->pool = pool;
    batch->heap = table->ri_RelationDesc;
    batch->index = index;
    batch->info = table->ri_IndexRelationInfo[position];
    batch->position = position;
    batch->may_deduplicate = allequalimage && BTGetDeduplicateItems(index);
    find_fixed_layout(batch);
    haul_sort_prepare(batch);
    haul_index_batch_clear(batch);
    return batch;
}

/* Gives the batch another block, and notes when the pool has handed out its last. */
static haul_entry_block *
add_block(haul_index_batch *batch)
{
    haul_entry_pool *pool = batch->pool;
    haul_entry_block *block = pool->free_blocks;

    if (block != NULL)
        pool->free_blocks = block->next;
    else
        block = MemoryContextAlloc(pool->bulk, sizeof(haul_entry_block));
    block->next = NULL;
    block->used = 0;

    if (batch->last_block != NULL)
        batch->last_block->next = block;
    else
        batch->first_block = block;
    batch->last_block = block;
    if (++pool->blocks_in_use >= pool->block_limit)
        pool->full = true;
    return block;
}

static inline haul_index_entry *
allocate_entry(haul_index_batch *batch, Size tuple_size)
{
    Size size = offsetof(haul_index_entry, tuple) + tuple_size;
    haul_entry_block *block = batch->last_block;

    if (block == NULL || block->used + size > sizeof(block->entries))
        block = add_block(batch);
    block->used += size;
    Assert(block->used <= sizeof(block->entries));
    return (haul_index_entry *) (block->entries + block->used - size);
}

/* Forms the tuple that index_form_tuple() would, straight in the batch, by the fixed layout. */
static inline haul_index_entry *
form_fixed_entry(haul_index_batch *batch, const Datum *values)
{
    TupleDesc descriptor = RelationGetDescr(batch->index);
    haul_index_entry *entry = allocate_entry(batch, batch->fixed_size);
    char *tuple = (char *) entry + offsetof(haul_index_entry, tuple);

    memset(tuple, 0, batch->fixed_size);
    entry->tuple.t_info = batch->fixed_size;
    for (int i = 0; i < descriptor->natts; i++)
        store_att_byval(tuple + batch->fixed_offsets[i], values[i],
                        TupleDescAttr(descriptor, i)->attlen);
    return entry;
}

/* Forms an entry with index_form_tuple().  Returns NULL if it is too large for a B-tree. */
static haul_index_entry *
form_any_entry(haul_index_batch *batch, Datum *values, bool *nulls)
{
    IndexTuple tuple = index_form_tuple(RelationGetDescr(batch->index), values, nulls);
    Size size = IndexTupleSize(tuple);
    haul_index_entry *entry = NULL;

    if (size <= haul_btree_tuple_limit())
    {
        entry = allocate_entry(batch, size);
        memcpy((char *) entry + offsetof(haul_index_entry, tuple), tuple, size);
    }
    pfree(tuple);
    return entry;
}

bool
haul_index_batch_add(haul_index_batch *batch, Datum *values, bool *nulls, ItemPointer tid,
                     uint64 line)
{
    bool any_null = false;
    haul_index_entry *entry;

    for (int i = 0; i < batch->info->ii_NumIndexAttrs; i++)
        any_null |= nulls[i];
    if (batch->fixed_size != 0 && !any_null)
        entry = form_fixed_entry(batch, values);
    else if ((entry = form_any_entry(batch, values, nulls)) == NULL)
        return false;
    entry->line = line;
    entry->tuple.t_tid = *tid;

    if (batch->newest != NULL)
    {
        if (batch->in_order && haul_compare_entries(batch, batch->newest, entry) > 0)
            batch->in_order = false;
        if (itemptr_encode(&batch->newest->tuple.t_tid) > itemptr_encode(tid))
            batch->tids_ascend = false;
    }
    batch->has_nulls |= any_null;
    batch->newest = entry;
    if ((++batch->count + 1) * WORKSPACE_PER_ENTRY > batch->pool->workspace_limit)
        batch->pool->full = true;
    return true;
}

haul_index_entry *
haul_index_batch_oldest(const haul_index_batch *batch)
{
    return (haul_index_entry *) batch->first_block->entries;
}

haul_sort_item *
haul_index_batch_sorted(haul_index_batch *batch)
{
    haul_sort_item *items =
        haul_entry_pool_workspace(batch->pool, batch->count * WORKSPACE_PER_ENTRY);
    haul_sort_item *item = items;

    for (haul_entry_block *block = batch->first_block; block != NULL; block = block->next)
    {
        CHECK_FOR_INTERRUPTS();
        for (Size offset = 0; offset < block->used; item++)
        {
            item->entry = (haul_index_entry *) (block->entries + offset);
            item->prefix = batch->in_order ? 0 : haul_entry_prefix(batch, item->entry);
            offset += haul_entry_size(item->entry);
        }
    }
    Assert(item == items + batch->count);
    if (!batch->in_order)
        haul_sort_items(batch, items);

#ifdef USE_ASSERT_CHECKING
    for (Size i = 1; i < batch->count; i++)
        Assert(haul_compare_keys(batch, items[i - 1].entry, items[i].entry) <= 0);
#endif
    return items;
}

void
haul_index_batch_clear(haul_index_batch *batch)
{
    haul_entry_pool *pool = batch->pool;

    while (batch->first_block != NULL)
    {
        haul_entry_block *block = batch->first_block;

        batch->first_block = block->next;
        block->next = pool->free_blocks;
        pool->free_blocks = block;
        pool->blocks_in_use--;
    }
    batch->last_block = NULL;
    batch->newest = NULL;
    batch->count = 0;
    batch->in_order = true;
    batch->tids_ascend = true;
    batch->has_nulls = false;
}
