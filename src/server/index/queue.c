/*
 * queue.c: decides when the B-tree entries that a load has put off go into their indexes.
 *
 * The later they go in, the fewer passes the index takes, and an empty index that gets them all at
 * once is written only once.  But until its entry is in, a duplicate goes unnoticed and another
 * session can take the key.  So the caller names an occasion, and each batch does the least that
 * satisfies it.
 */
#include "postgres.h"

#include "storage/bufmgr.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "server/index/batch.h"
#include "server/index/insert.h"
#include "server/index/plan.h"
#include "server/index/queue.h"
#include "server/index/sort.h"
#include "server/index/spill.h"
#include "server/index/unique.h"
#include "server/runtime/fault.h"

/*
 * The shares of the budget, in percent.  Entries start for the file once they take the first, and
 * new ones collect meanwhile.  All of them together take the second; the rest is for the tasks.
 */
#define SPILL_PERCENT 50
#define ENTRIES_PERCENT 75

/*
 * A pass can rewrite the whole index.  So batches wait on disk until they are this many times its
 * size, which keeps the work linear in the size of the load.
 */
#define WAITING_PER_INDEX_SIZE 8

/* More memory than this would be no faster, and could hold more runs than one merge takes. */
#define LARGEST_BUDGET ((Size) 8 << 30)

/* An index of this many pages has leaves enough, and needs no seeding. */
#define SEEDED_PAGES 128

/* Keys count as ascending if no run overlaps one that came this share of all runs later. */
#define OVERLAP_SHARE 8

typedef enum batch_kinds
{
    UNIQUE_BATCHES = 1,
    OTHER_BATCHES = 2,
    ALL_BATCHES = UNIQUE_BATCHES | OTHER_BATCHES
} batch_kinds;

/* Frees all that the queue has from malloc().  No helper is working on any of it. */
static void
release_queue(void *argument)
{
    haul_index_queue *queue = argument;
    ListCell *cell;

    haul_sort_release(&queue->pool);
    haul_insert_release(&queue->pool);
    foreach(cell, queue->batches)
    {
        haul_spill_release(lfirst(cell));
        haul_index_batch_clear(lfirst(cell));
    }
    haul_shared_file_release(&queue->pool.spill);
    for (size_t i = 0; i < lengthof(queue->pool.workers); i++)
    {
        haul_buffer_free(&queue->pool.workers[i].entries);
        haul_buffer_free(&queue->pool.workers[i].items);
    }
}

void
haul_queue_begin(haul_index_queue *queue, MemoryContext memory, Size budget, uint64 *line)
{
    budget = Min(budget, LARGEST_BUDGET);
    queue->pool = (haul_entry_pool){
        .memory = memory,
        .bulk = AllocSetContextCreate(memory, "pg_haul entries", ALLOCSET_SMALL_SIZES),
        .temporary = AllocSetContextCreate(memory, "pg_haul batch", ALLOCSET_DEFAULT_SIZES),
        .line = line,
        .threads = haul_guarded_threads(),
        .budget = budget,
        .first_duplicate_line = PG_UINT64_MAX};
    queue->may_spill = temp_file_limit < 0;
    queue->full_bytes = budget / 100 * (queue->may_spill ? SPILL_PERCENT : ENTRIES_PERCENT);
    queue->resource = (haul_guarded_resource){release_queue, queue};
    haul_guard_resource(&queue->resource);
}

void
haul_queue_end(haul_index_queue *queue)
{
    Assert(queue->pool.held_bytes == 0 && queue->pool.spilling_bytes == 0);
    haul_threads_stop(queue->pool.threads);
    haul_release_resource(&queue->resource);
    MemoryContextReset(queue->pool.bulk);
    queue->pool.insert = NULL;
}

/*
 * Whether the batch's keys came in order, or nearly.  Later keys will then lie beyond most of them,
 * so they gain nothing by waiting.
 */
static bool
keys_ascend(const haul_index_batch *batch)
{
    const haul_entry_run *later = batch->runs;
    int count = 0;

    if (batch->spilled_runs != NULL)
        return false;
    for (const haul_entry_run *run = batch->runs; run != NULL; run = run->next)
        count++;
    if (count == 1)
        return batch->runs->arrived_sorted;

    for (int i = 0; i < Max(count / OVERLAP_SHARE, Min(count / 2, 2)); i++)
        later = later->next;
    for (const haul_entry_run *run = batch->runs; later != NULL; run = run->next)
    {
        if (!haul_entry_precedes(&batch->order, haul_run_last(run), haul_run_first(later)))
            return false;
        later = later->next;
    }
    return true;
}

/* Why an index is filled in batches after all, for haul.last_steps(). */
static const char *
reason_for_batches(const haul_index_batch *batch, haul_index_occasion occasion)
{
    if (occasion == HAUL_READER)
        return HAUL_REASON_READER;
    if (batch->contested)
        return "other sessions can write to the table, so keys are claimed as the load goes; lock, "
               "create or truncate it in the same transaction";
    return "the index had to be completed along with another table's";
}

/* Switches an index from one sorted pass to sorted batches, and moves its rows to that step. */
static void
give_up_one_pass(haul_index_batch *batch, haul_index_occasion occasion)
{
    haul_step *planned = batch->step;

    if (!batch->in_one_pass || batch->pool->has_duplicate)
        return;
    batch->in_one_pass = false;
    batch->step = haul_step_for(planned->steps, HAUL_STEP_INDEX, batch->name,
                                haul_index_method_name(HAUL_INDEX_BATCHES),
                                reason_for_batches(batch, occasion));
    haul_step_move(planned, batch->step, batch->rows);
}

/* Whether entries in no order should go to the file rather than into their index. */
static bool
should_spill(const haul_index_queue *queue, const haul_index_batch *batch)
{
    if (!queue->may_spill || !haul_spill_has_room(batch))
        return false;
    return batch->in_one_pass ||
           (batch->run_bytes + batch->spilled_bytes) / WAITING_PER_INDEX_SIZE <
               (Size) RelationGetNumberOfBlocks(batch->index) * BLCKSZ;
}

/* Only checks a batch's runs for duplicates, or moves them to disk or into the index. */
static void
move_batch(haul_index_queue *queue, haul_index_batch *batch, haul_index_occasion occasion)
{
    bool ascends;

    haul_spill_finish(batch);
    if (batch->runs == NULL && (batch->spilled_runs == NULL || occasion < HAUL_CLAIM_KEYS))
        return;
    HAUL_FAULT_POINT("entries_sorted");
    ascends = keys_ascend(batch);
    if (occasion == HAUL_EARLY_CHECK && batch->in_one_pass && batch->packs_leaves && !ascends)
        haul_check_runs(batch);
    else if (occasion == HAUL_MEMORY_FULL && !ascends && should_spill(queue, batch))
        haul_spill_start(batch);
    else
    {
        if (!ascends && (occasion == HAUL_CLAIM_KEYS || occasion == HAUL_READER))
            give_up_one_pass(batch, occasion);

        /* Later entries among packed leaves would split them all. */
        haul_insert_runs(batch, batch->packs_leaves && (ascends || occasion == HAUL_END_OF_LOAD));
        haul_index_batch_clear(batch);
    }
}

/* Calls `work` for each batch of those kinds, and gives the batch's step the time. */
static void
for_each_batch(haul_index_queue *queue, batch_kinds kinds, haul_index_occasion occasion,
               void (*work)(haul_index_queue *, haul_index_batch *, haul_index_occasion))
{
    ListCell *cell;

    foreach(cell, queue->batches)
    {
        haul_index_batch *batch = lfirst(cell);
        haul_timer timer;

        if ((kinds & (batch->order.is_unique ? UNIQUE_BATCHES : OTHER_BATCHES)) == 0)
            continue;
        timer = haul_step_start(batch->step);
        work(queue, batch, occasion);
        MemoryContextReset(queue->pool.temporary);
        timer.step = batch->step; /* which a move may have replaced */
        haul_step_stop(timer);
    }
}

static void
start_sorting(haul_index_queue *queue, haul_index_batch *batch, haul_index_occasion occasion)
{
    haul_sort_unsorted(batch);
}

/* No entry may go in before an earlier line's, so every run is collected before a batch moves. */
static void
finish_and_move(haul_index_queue *queue, haul_index_batch *batch, haul_index_occasion occasion)
{
    haul_sort_finish(&queue->pool);
    move_batch(queue, batch, occasion);
}

static void
finish_spilling(haul_index_queue *queue, haul_index_batch *batch, haul_index_occasion occasion)
{
    haul_spill_finish(batch);
}

/*
 * Unique indexes go first.  The pass over another index can take minutes, for which neither a claim
 * nor the error about a duplicate should wait.
 */
void
haul_queue_move_entries(haul_index_queue *queue, haul_index_occasion occasion)
{
    haul_entry_pool *pool = &queue->pool;
    MemoryContext caller = MemoryContextSwitchTo(pool->temporary);
    bool only_unique = occasion == HAUL_EARLY_CHECK || occasion == HAUL_CLAIM_KEYS;
    bool any_on_disk = false;
    ListCell *cell;

    for_each_batch(queue, only_unique ? UNIQUE_BATCHES : ALL_BATCHES, occasion, start_sorting);
    for_each_batch(queue, UNIQUE_BATCHES, occasion, finish_and_move);
    if (occasion >= HAUL_CLAIM_KEYS)
        haul_raise_first_duplicate(pool);
    if (!only_unique)
        for_each_batch(queue, OTHER_BATCHES, occasion, finish_and_move);
    Assert(occasion < HAUL_READER || pool->held_bytes + pool->spilling_bytes == 0);

    foreach(cell, queue->batches)
    {
        const haul_index_batch *batch = lfirst(cell);

        any_on_disk |= batch->spill != NULL || batch->spilled_runs != NULL;
    }
    if (!any_on_disk)
        haul_shared_file_close(&pool->spill);
    MemoryContextSwitchTo(caller);
}

void
haul_queue_seed_indexes(haul_index_queue *queue, List *batches)
{
    MemoryContext caller = MemoryContextSwitchTo(queue->pool.temporary);
    ListCell *cell;

    foreach(cell, batches)
    {
        haul_index_batch *batch = lfirst(cell);
        haul_timer timer;

        if (batch->packs_leaves || RelationGetNumberOfBlocks(batch->index) >= SEEDED_PAGES)
            continue;
        timer = haul_step_start(batch->step);
        haul_sort_unsorted(batch);
        finish_and_move(queue, batch, HAUL_EARLY_CHECK);
        haul_step_stop(timer);
    }
    MemoryContextSwitchTo(caller);
    MemoryContextReset(queue->pool.temporary);
}

void
haul_queue_make_room(haul_index_queue *queue)
{
    haul_entry_pool *pool = &queue->pool;

    if (unlikely(pool->held_bytes >= queue->full_bytes))
        haul_queue_move_entries(queue, HAUL_MEMORY_FULL);
    else if (unlikely(pool->held_bytes + pool->spilling_bytes >
                      pool->budget / 100 * ENTRIES_PERCENT))
        for_each_batch(queue, ALL_BATCHES, HAUL_MEMORY_FULL, finish_spilling);
}
