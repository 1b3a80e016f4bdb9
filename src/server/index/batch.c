/*
 * batch.c: gets a B-tree's entries formed, and passes them on to be sorted.
 *
 * Many short rows at once are copied for a helper, which forms their entries and sorts them.  For
 * any other rows that copy would cost more than it saves, or no helper can do the work.  The main
 * thread forms their entries, which collect in the batch until there are enough for a run.
 *
 * A tuplesort would not serve.  It has no place for an entry's line, cannot share one budget among
 * many partitions, and runs on the main thread.
 */
#include "postgres.h"

#include "server/compat/index.h"
#include "server/index/batch.h"
#include "server/index/order.h"
#include "server/index/sort.h"
#include "server/runtime/errors.h"

/* The rows that a helper is given at once: at least so many, and of at most this average length. */
#define FEWEST_TASK_ROWS 512
#define LONGEST_COPIED_ROW 400

/* A run is sorted within the processor's cache, and is a small part of the memory. */
#define LONGEST_RUN_ENTRIES 8192
#define BUDGET_PER_RUN_ENTRY 4096

haul_index_batch *
haul_index_batch_create(haul_entry_pool *pool, ResultRelInfo *table, int position)
{
    MemoryContext caller = MemoryContextSwitchTo(pool->memory);
    haul_index_batch *batch = palloc0(sizeof(haul_index_batch));
    Relation index = table->ri_IndexRelationDescs[position];
    bool heapkeyspace;
    bool allequalimage;

    _bt_metaversion(index, &heapkeyspace, &allequalimage);
    batch->pool = pool;
    batch->heap = table->ri_RelationDesc;
    batch->index = index;
    batch->info = table->ri_IndexRelationInfo[position];
    batch->position = position;
    batch->may_deduplicate = allequalimage && BTGetDeduplicateItems(index);
    haul_describe_key_order(index, &batch->order);
    batch->former = haul_describe_former(batch->heap, index, batch->info, &batch->order);
    batch->needs_server = batch->order.is_opaque;
    MemoryContextSwitchTo(caller);
    return batch;
}

static size_t
entries_per_run(const haul_entry_pool *pool)
{
    return Min(Max(pool->budget / BUDGET_PER_RUN_ENTRY, FEWEST_TASK_ROWS), LONGEST_RUN_ENTRIES);
}

/* Accounts for the growth of the unsorted entries' buffer, and has them sorted if they are many. */
static void
note_unsorted(haul_index_batch *batch, bool succeeded, size_t old_capacity)
{
    batch->pool->held_bytes += batch->unsorted.capacity - old_capacity;
    if (!succeeded)
        haul_raise_out_of_memory();
    if (batch->unsorted.length >= entries_per_run(batch->pool) * HAUL_SMALLEST_ENTRY)
        haul_sort_unsorted(batch);
}

haul_index_entry *
haul_index_batch_form(haul_index_batch *batch, Datum *values, bool *nulls, ItemPointer tid,
                      uint64 line)
{
    IndexTuple tuple = index_form_tuple(RelationGetDescr(batch->index), values, nulls);
    Size size = IndexTupleSize(tuple);
    haul_index_entry *entry = NULL;

    if (size <= haul_btree_tuple_limit())
    {
        tuple->t_tid = *tid;
        entry = palloc(offsetof(haul_index_entry, tuple) + size);
        memcpy((char *) entry + offsetof(haul_index_entry, tuple), tuple, size);
        entry->line = line;
        entry->prefix = haul_key_prefix(&batch->order, &entry->tuple);
    }
    pfree(tuple);
    return entry;
}

void
haul_index_batch_add(haul_index_batch *batch, const haul_index_entry *entry)
{
    size_t capacity = batch->unsorted.capacity;

    if (haul_key_is_compressed(&batch->order, &entry->tuple))
        batch->needs_server = true;
    note_unsorted(batch, haul_buffer_append(&batch->unsorted, entry, haul_entry_size(entry)),
                  capacity);
}

/* How many of the first rows the formers of all the batches take. */
static size_t
count_plain_rows(List *batches, haul_tuple_run tuples)
{
    bool has_varlena = false;
    ListCell *cell;

    foreach(cell, batches)
        has_varlena |= ((haul_index_batch *) lfirst(cell))->former->has_varlena;
    for (size_t row = 0; has_varlena && row < tuples.count; row++)
        foreach(cell, batches)
        {
            const haul_entry_former *former = ((haul_index_batch *) lfirst(cell))->former;

            if (former->has_varlena &&
                !haul_former_takes_row(former, tuples.bytes + tuples.starts[row]))
                return row;
        }
    return tuples.count;
}

size_t
haul_index_batches_add_rows(List *batches, haul_stored_rows rows)
{
    haul_entry_pool *pool = ((haul_index_batch *) linitial(batches))->pool;
    size_t count;
    bool worth_copying;
    List *for_helpers = NIL;
    ListCell *cell;

    rows.tuples.count = Min(rows.tuples.count, entries_per_run(pool));
    rows.tuples.count = count = count_plain_rows(batches, rows.tuples);
    worth_copying =
        count >= FEWEST_TASK_ROWS &&
        rows.tuples.starts[count] - rows.tuples.starts[0] <= count * LONGEST_COPIED_ROW &&
        haul_threads_use(pool->threads) > 0;
    foreach(cell, batches)
        if (worth_copying && !((haul_index_batch *) lfirst(cell))->needs_server)
            for_helpers = lappend(for_helpers, lfirst(cell));
    if (for_helpers != NIL)
        haul_sort_rows(pool, for_helpers, rows);
    list_free(for_helpers);

    foreach(cell, batches)
    {
        haul_index_batch *batch = lfirst(cell);
        size_t capacity = batch->unsorted.capacity;

        if (worth_copying && !batch->needs_server)
            continue;
        note_unsorted(batch, haul_form_entries(batch->former, rows, &batch->unsorted), capacity);
    }
    return count;
}

void
haul_index_batch_clear(haul_index_batch *batch)
{
    batch->pool->held_bytes -= batch->unsorted.capacity + batch->run_bytes;
    haul_buffer_free(&batch->unsorted);
    haul_free_runs(batch->runs);
    haul_free_runs(batch->spilled_runs);
    batch->runs = batch->spilled_runs = NULL;
    batch->run_bytes = batch->spilled_bytes = 0;
    batch->spilled_count = 0;
}
