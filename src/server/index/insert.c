/*
 * insert.c: takes a batch's merged entries a portion at a time, and walks the index with them.
 *
 * A helper merges the next portion while the main thread inserts this one.  For each leaf, leaf.c
 * finds the entries that belong there.  If they are many, rewrite.c builds whole leaves with them.
 * If they are few, they are added as the server would add them, and the server gets the one that
 * does not fit, to make room or split.  It also gets any entry that divides a posting list.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "core/index/merge.h"
#include "server/index/insert.h"
#include "server/index/rewrite.h"
#include "server/index/spill.h"
#include "server/index/unique.h"
#include "server/runtime/errors.h"
#include "server/runtime/fault.h"

/* A portion takes this share of the budget, within these limits. */
#define PORTION_SHARE 32
#define SMALLEST_PORTION ((Size) 384 << 10)
#define LARGEST_PORTION ((Size) 1 << 20)

/* How many sizes a pass's portions come in, from the full one down to about half of that. */
#define PORTION_SIZES 8

StaticAssertDecl(LARGEST_PORTION / HAUL_SMALLEST_ENTRY + MaxIndexTuplesPerPage <=
                     HAUL_MOST_LEAF_ITEMS,
                 "a portion's entries fit in one plan");

typedef struct portion_task
{
    haul_task task;
    const haul_key_order *order;
    haul_run_merge *merge;
    Size room;
    haul_entry_portion portion;
    int64 nanoseconds;
} portion_task;

/* The memory for one pass at a time.  It is kept for the next, since fresh memory is slow. */
struct haul_insert_memory
{
    MemoryContext context;
    Size capacity; /* of a portion */
    haul_run_merge *merge;
    portion_task tasks[2];
    haul_leaf_writer writer;
};

/* Returns the pool's memory for a pass, with room for portions of that size. */
static struct haul_insert_memory *
reserve_memory(haul_entry_pool *pool, Size capacity)
{
    struct haul_insert_memory *memory = pool->insert;
    Size entries = capacity / HAUL_SMALLEST_ENTRY;
    Size items = entries + MaxIndexTuplesPerPage;
    MemoryContext caller;

    if (memory == NULL)
    {
        memory = pool->insert = MemoryContextAllocZero(pool->bulk, sizeof(*memory));
        memory->context =
            AllocSetContextCreate(pool->bulk, "pg_haul portions", ALLOCSET_SMALL_SIZES);
    }
    if (capacity <= memory->capacity)
        return memory;

    MemoryContextReset(memory->context);
    caller = MemoryContextSwitchTo(memory->context);
    for (size_t i = 0; i < lengthof(memory->tasks); i++)
        memory->tasks[i].portion = (haul_entry_portion){.bytes = palloc(capacity),
                                                        .entries = palloc(entries * sizeof(void *)),
                                                        .likeness = palloc(entries)};
    memory->writer.offsets = palloc(entries * sizeof(OffsetNumber));
    memory->writer.items = palloc(items * sizeof(haul_leaf_item));
    memory->writer.ends = palloc(items * sizeof(uint16));
    memory->writer.workspace = palloc(haul_leaf_plan_workspace(items));
    memory->capacity = capacity;
    MemoryContextSwitchTo(caller);
    return memory;
}

/* The task's one step, on any thread. */
static bool
merge_portion(haul_task *task, int worker)
{
    portion_task *self = (portion_task *) task;
    int64 started = haul_nanoseconds();

    self->portion.length = haul_run_merge_take(self->merge, self->portion.bytes, self->room);
    haul_list_portion(self->order, &self->portion);
    self->nanoseconds = haul_helper_time(started, worker);
    return true;
}

/* Inserts the entries from writer->next up to writer->end, each of which can follow the last. */
static void
insert_ascending(haul_leaf_writer *writer)
{
    while (writer->next < writer->end)
    {
        haul_leaf_stop stop;
        Size placed_end;

        CHECK_FOR_INTERRUPTS();
        haul_leaf_lock(writer);
        stop = haul_leaf_place(writer);
        placed_end = writer->next + writer->placed;
        if (writer->placed > 0 && haul_rewrite_leaf(writer))
            stop = writer->next == placed_end ? stop : HAUL_STOP_ELSEWHERE;
        else if (writer->placed > 0 && !haul_leaf_add(writer))
            stop = HAUL_STOP_SERVER;
        haul_leaf_unlock(writer);
        HAUL_FAULT_POINT("leaf_written");

        Assert(stop == HAUL_STOP_ELSEWHERE || writer->next < writer->end);
        if (stop == HAUL_STOP_SERVER)
            haul_insert_entry(writer->batch, writer->entries[writer->next++]);
        else if (stop == HAUL_STOP_SAME_KEY)
            haul_unique_insert(writer->batch, writer->entries[writer->next++]);
    }
}

static void
insert_portion(haul_leaf_writer *writer, const haul_entry_portion *portion)
{
    writer->entries = portion->entries;
    writer->likeness = portion->likeness;
    writer->key = _bt_mkscankey(writer->batch->index, haul_entry_tuple(portion->entries[0]));
    for (writer->next = 0; writer->next < portion->count;)
    {
        Size end = writer->next + 1;

        while (end < portion->count && (portion->likeness[end] & HAUL_ENTRY_BREAKS_ORDER) == 0)
            end++;
        writer->end = end;
        insert_ascending(writer);
    }
    pfree(writer->key);
}

static void
check_portion(haul_leaf_writer *writer, const haul_entry_portion *portion)
{
    writer->batch->pool->has_duplicate |=
        haul_entries_have_duplicate(&writer->batch->order, portion->bytes, portion->length);
}

/*
 * Starts to merge a portion.  If one leaf has more entries than a portion, the portion's leaves
 * come from halving it until the pieces fit.  Portions of one size would all end at the same fill,
 * good or bad.  Sizes that span a doubling average out at the fill of random inserts.
 */
static void
start_portion(haul_index_batch *batch, Size capacity, Size number)
{
    portion_task *task = &batch->pool->insert->tasks[number % 2];

    task->task.step = merge_portion;
    task->order = &batch->order;
    task->merge = batch->pool->insert->merge;
    task->room = capacity * PORTION_SIZES / (PORTION_SIZES + number % PORTION_SIZES);

    /* The main thread has nothing else to do before the first. */
    haul_start_index_task(batch->pool, &task->task, number > 0 && !batch->needs_server);
}

/* Merges all the batch's runs, and calls `take` for each portion. */
static void
make_pass(haul_index_batch *batch, bool may_pack,
          void (*take)(haul_leaf_writer *, const haul_entry_portion *))
{
    haul_entry_pool *pool = batch->pool;
    Size total = batch->run_bytes + batch->spilled_bytes;
    Size capacity = Min(Max(pool->budget / PORTION_SHARE, SMALLEST_PORTION), LARGEST_PORTION);
    struct haul_insert_memory *memory = reserve_memory(pool, Min(capacity, total));

    Assert(total > 0 && batch->spill == NULL && memory->merge == NULL);
    capacity = Min(capacity, total);
    memory->merge = haul_run_merge_create(&batch->order, batch->runs, batch->spilled_runs,
                                          pool->spill.descriptor, haul_spill_buffer_bytes(batch));
    if (memory->merge == NULL)
        haul_raise_out_of_memory();
    memory->writer.batch = batch;
    memory->writer.may_pack = may_pack;
    memory->writer.spare_count = 0;

    start_portion(batch, capacity, 0);
    for (Size left = total, number = 0; left > 0; number++)
    {
        portion_task *task = &memory->tasks[number % 2];

        haul_await_index_task(pool, &task->task);
        haul_step_add_time(batch->step, task->nanoseconds);
        errno = haul_run_merge_error(memory->merge);
        if (errno != 0)
            ereport(ERROR, (errcode_for_file_access(), errmsg("could not read file \"%s\": %m",
                                                              FilePathName(pool->spill.file))));
        if (task->portion.length == 0 || task->portion.length > left)
            elog(ERROR, "the merged entries are not those that were sorted");
        left -= task->portion.length;
        if (left > 0)
            start_portion(batch, capacity, number + 1);
        take(&memory->writer, &task->portion);
    }
    haul_insert_release(pool);
}

void
haul_insert_runs(haul_index_batch *batch, bool may_pack)
{
    make_pass(batch, may_pack, insert_portion);
}

void
haul_check_runs(haul_index_batch *batch)
{
    make_pass(batch, /* may_pack = */ false, check_portion);
}

void
haul_insert_release(haul_entry_pool *pool)
{
    if (pool->insert == NULL)
        return;
    haul_run_merge_free(pool->insert->merge);
    pool->insert->merge = NULL;
}
