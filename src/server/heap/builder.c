/*
 * builder.c: cuts a queue of packed tuples into pages, and decides where they go.
 *
 * Pages are cut here, from the one ordered stream of tuples, so they are as full as the server
 * would make them whatever the size of a chunk.  A builder starts out using the free space that the
 * table already has, and turns to new pages when there is none left.
 *
 * A page ends at the first tuple that does not fit, which leaves a gap.  Tuples keep their order,
 * unless that leaves many gaps in a table where stock COPY would fill them.  Then the tuples of the
 * pages that are written together are rearranged.  Logical decoding would show that as a change in
 * the order of the inserts.  So for a table that is logically decoded, heap_multi_insert() places
 * all the load's further tuples instead.
 *
 * The hazard is a toasted tuple that has a TOAST pointer or is still long.  That must not reach
 * heap_multi_insert(), which would toast it again, so a builder returns to using free space only
 * while its queue has none.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "catalog/catalog.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "storage/freespace.h"
#include "storage/predicate.h"
#include "storage/smgr.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "server/compat/heap.h"
#include "server/heap/builder.h"
#include "server/heap/page_plan.h"
#include "server/runtime/fault.h"

/* What the queues of all a statement's tables may hold, though each may hold a page or two. */
#define QUEUE_BUDGET ((size_t) 8 << 20)

/* The fewest pages from whose gaps the share of gaps in the whole load is estimated. */
#define FEWEST_PAGES_TO_JUDGE 8

/* A gap goes into the free space map if it is at least the page's room divided by this. */
#define RECORDED_GAP_SHARE 32

size_t
haul_builder_budget(const haul_store_shared *shared)
{
    return Max(QUEUE_BUDGET / (size_t) Max(shared->tables, shared->open), BLCKSZ);
}

/* Sets how many pages are written at a time, within this builder's share of the budget. */
static void
set_extension(haul_page_builder *builder)
{
    builder->extension =
        haul_next_extension(builder->writer.table, builder->extension, builder->written);
    builder->full = Min((size_t) builder->extension * BLCKSZ, haul_builder_budget(builder->shared));
}

void
haul_builder_begin(haul_page_builder *builder, haul_store_shared *shared, Relation table,
                   int options, haul_step *step, haul_builder_owner owner)
{
    MemoryContext *scratch = &shared->scratch[IsToastRelation(table)];

    if (shared->open++ == 0)
        shared->slots = palloc0(sizeof(haul_slot_pool));
    if (*scratch == NULL)
        *scratch =
            AllocSetContextCreate(CurrentMemoryContext, "pg_haul pages", ALLOCSET_DEFAULT_SIZES);
    *builder = (haul_page_builder){
        .shared = shared,
        .existing = {table, shared->command, options, shared->slots, &shared->ring},
        .writer = {table, shared->command, (options & HEAP_INSERT_FROZEN) != 0,
                   .map = InvalidBuffer},
        .owner = owner,
        .step = step,
        .page_room = BLCKSZ - SizeOfPageHeaderData -
                     RelationGetTargetPageFreeSpace(table, HEAP_DEFAULT_FILLFACTOR),
        .uses_free_space = true,
        .last_block = InvalidBlockNumber,
        .scratch = *scratch,
    };
    haul_tuple_queue_init(&builder->queue, /* keeps_lines = */ owner.stored_rows != NULL);
    set_extension(builder);
}

/* Whether the relation is a TOAST table, in which the server places one tuple at a time. */
static bool
is_for_chunks(const haul_page_builder *builder)
{
    return IsToastRelation(builder->writer.table);
}

/* Removes the queue's first tuples, which have been written. */
static void
drop_from_queue(haul_page_builder *builder, size_t count)
{
    builder->dropped += count;
    builder->toasted_end -= Min(builder->toasted_end, count);
    haul_tuple_queue_drop(&builder->queue, count);
}

/* Tells the owner of `count` queued tuples, from `first` on, which now stand at `tids`. */
static void
report_stored(const haul_page_builder *builder, size_t first, size_t count,
              const ItemPointerData *tids)
{
    haul_stored_rows rows = {
        haul_tuple_run_part(haul_tuple_queue_from(&builder->queue, 0), first, count),
        (const haul_tid *) tids, builder->queue.lines + first};

    StaticAssertStmt(sizeof(haul_tid) == sizeof(ItemPointerData), "a haul_tid is a TID");
    builder->owner.stored_rows(builder->owner.self, rows);
}

/* Tells the owner of the tuples that have just gone into free space. */
static void
report_free_space(const haul_page_builder *builder, size_t first, size_t count)
{
    ItemPointerData tids[MaxHeapTuplesPerPage];

    for (size_t i = 0; i < count; i++)
        tids[i] = builder->existing.slots->slots[i]->tts_tid;
    report_stored(builder, first, count, tids);
}

/* Tells the owner of the tuples on the pages that have just been written. */
static void
report_pages(const haul_page_builder *builder, size_t first, const haul_page_plan *plan)
{
    ItemPointerData *tids =
        MemoryContextAlloc(builder->scratch, plan->tuples.count * sizeof(*tids));
    uint32 page = 0;

    for (size_t i = 0; i < plan->tuples.count; i++)
        tids[i] = haul_planned_tid(plan, i, &page);
    report_stored(builder, first, plan->tuples.count, tids);
}

/*
 * Returns how many bytes of an existing page the server should fill next, or 0 for none.
 * `footprint` is that of the next tuple, and `shortest` that of the shortest one waiting.
 */
static size_t
find_room(const haul_page_builder *builder, size_t footprint, size_t shortest)
{
    if (builder->server_places)
        return SIZE_MAX;

    /* The server's placing of chunks leaves gaps for shorter ones, so it would never be done. */
    return haul_find_free_space(&builder->existing, footprint,
                                is_for_chunks(builder) ? footprint : shortest);
}

/*
 * Puts the queue's first tuples in existing pages, and returns how many.  Clears uses_free_space if
 * the room runs out first.
 */
static size_t
fill_free_space(haul_page_builder *builder)
{
    size_t shortest = haul_tuple_run_shortest(haul_tuple_queue_from(&builder->queue, 0));
    size_t done = 0;

    Assert(builder->toasted_end == 0);
    while (done < builder->queue.count)
    {
        haul_tuple_run rest = haul_tuple_queue_from(&builder->queue, done);
        size_t room =
            find_room(builder, haul_packed_footprint(rest.starts[1] - rest.starts[0]), shortest);
        MemoryContext before;

        builder->uses_free_space = room > 0;
        if (!builder->uses_free_space)
            break;

        rest.count = Min(rest.count, MaxHeapTuplesPerPage);
        rest.count = haul_tuple_run_fit(rest, room);
        Assert(rest.count > 0);
        before = MemoryContextSwitchTo(builder->scratch);
        haul_insert_in_free_space(&builder->existing, rest);
        MemoryContextSwitchTo(before);
        MemoryContextReset(builder->scratch);

        if (builder->owner.stored_rows != NULL)
            report_free_space(builder, done, rest.count);
        done += rest.count;
    }
    return done;
}

/* Whether input order leaves gaps that would make the table larger than stock COPY's. */
static bool
leaves_many_gaps(const haul_page_builder *builder)
{
    int tolerated =
        haul_tolerated_gap_percent(builder->shared->tables > 1 || is_for_chunks(builder));

    return (builder->existing.options & HEAP_INSERT_SKIP_FSM) == 0 &&
           builder->pages_planned >= FEWEST_PAGES_TO_JUDGE &&
           builder->gap_bytes * 100 > builder->pages_planned * builder->page_room * tolerated;
}

/* Whether there are such gaps, and logical decoding forbids rearranging the tuples to fill them. */
static bool
server_must_place(const haul_page_builder *builder)
{
    return leaves_many_gaps(builder) && RelationIsLogicallyLogged(builder->writer.table);
}

/* Plans the next pages, from tuple `first` on.  Returns false if the queue is too short for one. */
static bool
plan_extension(haul_page_builder *builder, size_t first, bool all, haul_page_plan *plan)
{
    haul_tuple_run queue = haul_tuple_queue_from(&builder->queue, first);

    builder->gap_bytes += haul_plan_pages(plan, queue, builder->page_room, all);
    builder->pages_planned += plan->count;
    if (leaves_many_gaps(builder) && !RelationIsLogicallyLogged(builder->writer.table))
    {
        MemoryContext before = MemoryContextSwitchTo(builder->scratch);

        haul_fill_gaps(plan, queue, builder->page_room, all);
        MemoryContextSwitchTo(before);
    }
    return plan->count > 0;
}

/* Leaves a gap on the page just written for shorter rows, as RelationGetBufferForTuple() does. */
static void
record_gap(haul_page_builder *builder)
{
    size_t reserve = BLCKSZ - SizeOfPageHeaderData - builder->page_room;

    if ((builder->existing.options & HEAP_INSERT_SKIP_FSM) != 0 ||
        builder->writer.free_space < reserve + builder->page_room / RECORDED_GAP_SHARE)
        return;
    RecordPageWithFreeSpace(builder->writer.table, builder->last_block, builder->writer.free_space);
    builder->recorded_gaps++;
    builder->recorded_bytes += builder->writer.free_space - reserve;
}

/*
 * Adds blocks and writes the plan's pages on them.  `ends_full` is false if the last page may yet
 * take more tuples.  A block that another backend has begun to use is passed over.
 *
 * Logical decoding drops the TOAST chunks that it has seen at the end of each multi-insert.  So if
 * the plan `has_toasted` tuples, its pages are logged as a single one.
 */
static void
write_pages(haul_page_builder *builder, haul_page_plan *plan, bool ends_full, bool has_toasted)
{
    Buffer buffers[HAUL_LARGEST_EXTENSION];
    uint64 gaps_before = builder->recorded_gaps;
    uint32 page = 0;

    while (page < plan->count)
    {
        uint32 added;

        CHECK_FOR_INTERRUPTS();
        added =
            haul_extend(builder->writer.table, &builder->shared->ring, plan->count - page, buffers);
        HAUL_FAULT_POINT("blocks_added");
        for (uint32 i = 0; i < added; i++)
        {
            haul_tuple_run tuples = haul_tuple_run_part(
                plan->tuples, plan->firsts[page], plan->firsts[page + 1] - plan->firsts[page]);

            Assert(page < plan->count);
            if (haul_write_page(&builder->writer, buffers[i], tuples,
                                !has_toasted || page + 1 == plan->count))
            {
                builder->last_block = plan->blocks[page++] = BufferGetBlockNumber(buffers[i]);
                pgstat_count_heap_insert(builder->writer.table, (PgStat_Counter) tuples.count);
                if (ends_full || page < plan->count)
                    record_gap(builder);
            }
            ReleaseBuffer(buffers[i]);
            HAUL_FAULT_POINT("page_written");
        }
    }
    if (BufferIsValid(builder->writer.map))
        ReleaseBuffer(builder->writer.map);
    builder->writer.map = InvalidBuffer;
    if (builder->recorded_gaps > gaps_before)
        FreeSpaceMapVacuumRange(builder->writer.table, plan->blocks[0], builder->last_block + 1);

    /* A reader that took its predicate lock before this point may have missed the rows. */
    CheckForSerializableConflictIn(builder->writer.table, NULL, InvalidBlockNumber);
}

/* Writes the queue's whole pages, or all of it. */
static void
drain(haul_page_builder *builder, bool all)
{
    haul_timer timer = haul_step_start(builder->step);
    size_t done = builder->uses_free_space ? fill_free_space(builder) : 0;
    haul_page_plan plan;

    while (plan_extension(builder, done, all, &plan))
    {
        bool has_toasted = done < builder->toasted_end;

        if (has_toasted)
            builder->owner.write_chunks(builder->owner.toast,
                                        builder->dropped + done + plan.tuples.count);
        write_pages(builder, &plan, !all || done + plan.tuples.count < builder->queue.count,
                    has_toasted);
        builder->written += plan.count;
        if (builder->owner.stored_rows != NULL)
            report_pages(builder, done, &plan);
        done += plan.tuples.count;
        MemoryContextReset(builder->scratch);
    }
    Assert(done == builder->queue.count || !all);
    drop_from_queue(builder, done);
    haul_step_stop(timer);
}

/*
 * Whether to go back to the recorded gaps: they are a fair share of the pages written, and the rows
 * have become so short that one of the usual length fits in the average gap.
 */
static bool
should_go_back(const haul_page_builder *builder)
{
    size_t usual_length = haul_tuple_queue_bytes(&builder->queue) / builder->queue.count;

    return builder->recorded_bytes * RECORDED_GAP_SHARE >
               (uint64) builder->written * builder->page_room &&
           builder->recorded_bytes >= haul_packed_footprint(usual_length) * builder->recorded_gaps;
}

/*
 * To go back to earlier gaps, a queue with a toasted tuple has to be flushed first; any other goes
 * into those gaps itself.
 */
void
haul_builder_write_pages(haul_page_builder *builder)
{
    bool goes_back = should_go_back(builder);

    if (server_must_place(builder) || (goes_back && builder->toasted_end > 0))
        haul_builder_flush(builder);
    else
    {
        /* The gaps stay on record, as this queue may begin with rows that are too long for them. */
        if (goes_back)
        {
            RelationSetTargetBlock(builder->writer.table, builder->last_block);
            builder->uses_free_space = true;
        }
        drain(builder, false);
    }
    set_extension(builder);
}

/* The queue goes first, to keep the rows in order. */
bool
haul_builder_finds_room(haul_page_builder *builder, size_t length)
{
    size_t footprint = MAXALIGN(length) + sizeof(ItemIdData);

    if (builder->uses_free_space)
        drop_from_queue(builder, fill_free_space(builder));
    if (builder->uses_free_space)
        builder->uses_free_space = find_room(builder, footprint, footprint) > 0;
    return builder->uses_free_space;
}

void
haul_builder_mark_toasted(haul_page_builder *builder)
{
    Assert(!builder->uses_free_space && builder->owner.write_chunks != NULL);
    builder->toasted_end = builder->queue.count;
}

void
haul_builder_flush(haul_page_builder *builder)
{
    if (builder->queue.count == 0)
        return;
    drain(builder, true);
    if (!builder->uses_free_space)
        RelationSetTargetBlock(builder->writer.table, builder->last_block);
    builder->uses_free_space = true;
    builder->recorded_gaps = builder->recorded_bytes = 0;
    builder->server_places = server_must_place(builder);
}

/*
 * The table's very last page is left out of the free space map: inserters try it by themselves, and
 * a small table is better off without a map.
 */
void
haul_builder_end(haul_page_builder *builder)
{
    Relation table = builder->writer.table;
    BlockNumber block = builder->last_block;

    Assert(builder->queue.count == 0);
    haul_slot_pool_release(builder->shared->slots);
    if (block == InvalidBlockNumber || block + 1 == RelationGetNumberOfBlocks(table))
        return;
    RecordPageWithFreeSpace(table, block, haul_page_free_space(&builder->existing, block));
    FreeSpaceMapVacuumRange(table, block, block + 1);
}
