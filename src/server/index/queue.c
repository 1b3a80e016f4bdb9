/*
 * queue.c: decides when the B-tree entries that a load has put off go into their indexes.
 *
 * The later they go in, the fewer passes the index takes, and an empty index that gets them all at
 * once is written only once.  But until its entry is in, a duplicate goes unnoticed and another
 * session can take the key.  So the caller names an occasion, and each batch does the least that
 * satisfies it.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "server/index/batch.h"
#include "server/index/plan.h"
#include "server/index/queue.h"
#include "server/index/sort.h"
#include "server/index/spill.h"
#include "server/index/unique.h"
#include "server/runtime/fault.h"

void
haul_queue_batch(haul_index_queue *queue, haul_index_batch *batch)
{
    MemoryContext caller = MemoryContextSwitchTo(queue->pool.memory);

    Assert(!batch->queued);
    queue->batches = lappend(queue->batches, batch);
    batch->queued = true;
    MemoryContextSwitchTo(caller);
}

/* Looks for a repeated key among sorted entries that are not going into the index yet. */
static void
look_for_duplicate(haul_index_batch *batch, const haul_sort_item *items)
{
    for (Size i = 1; batch->info->ii_Unique && i < batch->count; i++)
        if (items[i].prefix == items[i - 1].prefix &&
            haul_compare_keys(batch, items[i - 1].entry, items[i].entry) == 0 &&
            haul_entry_must_be_unique(batch, items[i].entry))
        {
            batch->pool->has_duplicate = true;
            return;
        }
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
    if (occasion == HAUL_CLAIM_KEYS)
        return "the index had to be completed along with another table's";
    return "the keys ascend within groups, which one pass would leave no room to grow in";
}

/* Switches an index from one sorted pass to sorted batches, and moves its rows to that step. */
static void
give_up_one_pass(haul_index_batch *batch, haul_index_occasion occasion)
{
    haul_step *planned = batch->step;

    if (!batch->in_one_pass || occasion == HAUL_END_OF_LOAD || batch->pool->has_duplicate)
        return;
    batch->in_one_pass = false;
    batch->step = haul_step_for(planned->steps, HAUL_STEP_INDEX, batch->name,
                                haul_index_method_name(HAUL_INDEX_BATCHES),
                                reason_for_batches(batch, occasion));
    haul_step_move(planned, batch->step, batch->rows);
}

/*
 * Inserts the first line's key ahead of a contested index's first batch, and returns how many items
 * that took.  The order in which a batch claims its keys depends on the index as it stands, so two
 * loads of one input would deadlock unless both claimed the same key first.
 */
static Size
claim_first_line(haul_index_batch *batch, haul_sort_item *items)
{
    haul_sort_item first = {.entry = haul_index_batch_oldest(batch)};
    Size at = 0;

    if (!batch->contested || batch->has_claimed)
        return 0;
    batch->has_claimed = true;
    while (items[at].entry != first.entry)
        at++;
    memmove(items + 1, items, at * sizeof(*items));
    items[0] = first;
    haul_insert_entries(batch, items, 1, NULL, HAUL_ORDER_OF_KEYS);
    return 1;
}

/*
 * Chooses the order of insertion.  Leaves that are filled in key order are packed, and later
 * entries among them would split them all, so that is only for the end of a load.
 */
static haul_insert_order
order_for(const haul_index_batch *batch, haul_index_occasion occasion)
{
    return occasion == HAUL_END_OF_LOAD && batch->packs_leaves ? HAUL_ORDER_OF_KEYS_AT_END
                                                               : HAUL_ORDER_OF_LINES;
}

/* Inserts a batch's sorted entries, in the order that suits the pattern of its keys. */
static void
insert_batch(haul_index_batch *batch, haul_sort_item *items, haul_index_occasion occasion)
{
    haul_insert_order order = HAUL_ORDER_OF_KEYS;
    Size done;

    if (!batch->in_order)
    {
        if (haul_keys_drift_upward(batch, items))
            order = HAUL_ORDER_OF_KEYS_AT_END;
        else
            order =
                haul_groups_ascend(batch, items) ? HAUL_ORDER_OF_LINES : order_for(batch, occasion);
        if (order != HAUL_ORDER_OF_KEYS_AT_END)
            give_up_one_pass(batch, occasion);
    }
    done = claim_first_line(batch, items);
    haul_insert_entries(batch, items + done, batch->count - done, items + batch->count, order);
}

/* Moves the entries in memory to disk, and if need be all that are there on into the index. */
static void
spill_batch(haul_index_batch *batch, const haul_sort_item *items, haul_index_occasion occasion)
{
    bool can_take_more = batch->count == 0 || haul_spill_run(batch, items);

    if (occasion == HAUL_MEMORY_FULL && can_take_more)
    {
        look_for_duplicate(batch, items);
        return;
    }
    if (occasion != HAUL_MEMORY_FULL)
        give_up_one_pass(batch, occasion);
    haul_spill_merge(batch, order_for(batch, occasion));
}

/*
 * Whether the entries should wait on disk.  Contested keys are claimed too soon for that to be of
 * use.  Keys that ascend, as a whole or within groups, go to few leaves at a time in any case.
 */
static bool
gains_by_spilling(const haul_index_batch *batch, const haul_sort_item *items)
{
    return !batch->contested && !haul_groups_ascend(batch, items) &&
           !haul_keys_drift_upward(batch, items);
}

/* Sorts a batch, and then only checks it for duplicates, or moves it to disk or into its index. */
static void
move_batch(haul_index_batch *batch, haul_index_occasion occasion)
{
    /* Input that is in order gains nothing by waiting.  But no entry may overtake those on disk. */
    bool would_wait = batch->runs != NIL || (batch->in_one_pass && !batch->in_order);
    haul_sort_item *items = haul_index_batch_sorted(batch);

    HAUL_FAULT_POINT("entries_sorted");
    if (occasion == HAUL_EARLY_CHECK && would_wait)
    {
        look_for_duplicate(batch, items);
        return;
    }

    if (batch->runs != NIL ||
        (would_wait && occasion == HAUL_MEMORY_FULL && gains_by_spilling(batch, items)))
        spill_batch(batch, items, occasion);
    else
        insert_batch(batch, items, occasion);
    haul_index_batch_clear(batch);
}

void
haul_queue_move_entries(haul_index_queue *queue, haul_index_occasion occasion)
{
    haul_entry_pool *pool = &queue->pool;
    bool only_unique = occasion == HAUL_EARLY_CHECK || occasion == HAUL_CLAIM_KEYS;
    MemoryContext caller = MemoryContextSwitchTo(pool->temporary);
    bool any_on_disk = false;
    int kept = 0;
    ListCell *cell;

    foreach(cell, queue->batches)
    {
        haul_index_batch *batch = lfirst(cell);

        if ((batch->info->ii_Unique || !only_unique) &&
            (batch->count > 0 || occasion >= HAUL_CLAIM_KEYS))
        {
            haul_timer timer = haul_step_start(batch->step);

            move_batch(batch, occasion);
            MemoryContextReset(pool->temporary);
            timer.step = batch->step; /* which the move may have replaced */
            haul_step_stop(timer);
        }
        any_on_disk |= batch->runs != NIL;
        batch->queued = batch->count > 0 || batch->runs != NIL;
        if (batch->queued)
            lfirst(list_nth_cell(queue->batches, kept++)) = batch;
    }
    queue->batches = list_truncate(queue->batches, kept);
    Assert(occasion < HAUL_READER || (kept == 0 && pool->blocks_in_use == 0));

    if (!only_unique)
        pool->full = false;
    if (!any_on_disk)
        haul_spill_close(pool);
    if (occasion >= HAUL_CLAIM_KEYS)
        haul_raise_first_duplicate(pool);
    MemoryContextSwitchTo(caller);
}
