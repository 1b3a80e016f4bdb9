/*
 * store.c: queues packed tuples and cuts them into pages.
 *
 * Pages are cut here, from the one ordered stream of tuples, so they are as full as the server
 * would make them whatever the size of a chunk.  A store starts out using the free space that the
 * table already has, and turns to new pages when there is none left.
 *
 * A page ends at the first tuple that does not fit, which leaves a gap.  Tuples keep their order,
 * unless that leaves many gaps in a table where stock COPY would fill them.  Then the tuples of the
 * pages that are written together are rearranged.  Logical decoding would show that as a change in
 * the order of the inserts.  So for a table that is logically decoded, heap_multi_insert() places
 * all the load's further tuples instead.
 *
 * The hazard is TOAST.  A row is toasted before it is queued, since its size is not known until
 * then.  From there on it must not reach heap_multi_insert(), which would toast it again, so a
 * store returns to using free space only while its queue has no toasted tuple.  And logical
 * decoding drops a row's TOAST chunks at the end of the next multi-insert, so in a table that is
 * logically decoded such a row is written at once.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/heaptoast.h"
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
#include "server/heap/page.h"
#include "server/heap/page_plan.h"
#include "server/heap/store.h"
#include "server/runtime/fault.h"

/* What the queues of all a statement's tables may hold, though each may hold a page or two. */
#define QUEUE_BUDGET ((size_t) 8 << 20)

/* What the page builder may read past the queue's end. */
#define QUEUE_PADDING (HAUL_EVEN_COPY + HAUL_PADDING)

/* The least footprint of a long tuple (one that needs the toaster) once it has been toasted. */
#define TOASTED_FOOTPRINT 64

/* The fewest pages from whose gaps the share of gaps in the whole load is estimated. */
#define FEWEST_PAGES_TO_JUDGE 8

/* A gap goes into the free space map if it is at least the page's room divided by this. */
#define RECORDED_GAP_SHARE 32

struct haul_store
{
    haul_store_shared *shared;
    haul_existing_pages existing; /* for inserts into the table's free space */
    haul_page_writer writer;
    haul_store_owner owner;
    haul_step *store_step;
    haul_step *toast_step;   /* from the first long tuple on */
    size_t page_room;        /* for tuples and line pointers, under the fillfactor */
    uint64 pages_planned;    /* in input order... */
    uint64 gap_bytes;        /* ...and what they left free that a shorter tuple could have used */
    uint64 recorded_gaps;    /* put in the free space map since the last flush... */
    uint64 recorded_bytes;   /* ...and their room */
    bool uses_free_space;    /* the table may still have room, so no page is built */
    bool server_places;      /* the server places all further tuples, and adds pages for them */
    bool awaits_toasted_row; /* logical decoding is waiting for the last tuple in the queue */
    uint32 extension;        /* pages to write at a time */
    size_t full;             /* the length of queue that makes that many */
    uint32 written;          /* pages so far */
    BlockNumber last_block;  /* the page last built */

    /* The queue, laid out as a haul_tuple_run.  `lines` is kept only if there is an owner. */
    char *bytes;
    uint32 *starts;
    uint64 *lines;
    size_t count;
    size_t toasted_end; /* no tuple from this one on has been toasted */
    size_t byte_capacity;
    size_t row_capacity;
};

/* Sets how many pages are written at a time, within this store's share of the budget. */
static void
set_extension(haul_store *store, uint32 pages)
{
    size_t share = QUEUE_BUDGET / (size_t) Max(store->shared->tables, store->shared->open);

    store->extension = pages;
    store->full = Min((size_t) pages * BLCKSZ, Max(share, BLCKSZ));
}

haul_store *
haul_store_begin(haul_store_shared *shared, Relation table, int options, haul_step *step,
                 haul_store_owner owner)
{
    haul_store *store = palloc(sizeof(*store));

    if (shared->open++ == 0)
    {
        shared->slots = palloc0(sizeof(haul_slot_pool));
        shared->scratch =
            AllocSetContextCreate(CurrentMemoryContext, "pg_haul store", ALLOCSET_DEFAULT_SIZES);
    }
    *store = (haul_store){
        .shared = shared,
        .existing = {table, shared->command, options, shared->slots, &shared->ring},
        .writer = {table, shared->command, (options & HEAP_INSERT_FROZEN) != 0,
                   .map = InvalidBuffer},
        .owner = owner,
        .store_step = step,
        .page_room = BLCKSZ - SizeOfPageHeaderData -
                     RelationGetTargetPageFreeSpace(table, HEAP_DEFAULT_FILLFACTOR),
        .uses_free_space = true,
        .last_block = InvalidBlockNumber,
        .bytes = palloc(QUEUE_PADDING),
        .starts = palloc0(sizeof(uint32)),
        .lines = palloc(0),
    };
    set_extension(store, haul_next_extension(table, 0, 0));
    return store;
}

/* Makes room in the queue, and returns where the new bytes go. */
static inline char *
reserve(haul_store *store, size_t rows, size_t bytes)
{
    size_t length = store->starts[store->count];

    if (unlikely(length + bytes > store->byte_capacity))
    {
        store->byte_capacity = (length + bytes) * 5 / 4;
        store->bytes = repalloc_huge(store->bytes, store->byte_capacity + QUEUE_PADDING);
    }
    if (unlikely(store->count + rows > store->row_capacity))
    {
        store->row_capacity = (store->count + rows) * 3 / 2;
        store->starts = repalloc_huge(store->starts, (store->row_capacity + 1) * sizeof(uint32));
        if (store->owner.self != NULL)
            store->lines = repalloc_huge(store->lines, store->row_capacity * sizeof(uint64));
    }
    return store->bytes + length;
}

/* Returns the queue's tuples from `first` on. */
static haul_tuple_run
queue_from(const haul_store *store, size_t first)
{
    return (haul_tuple_run){store->bytes, store->starts + first, store->count - first};
}

/* Removes the queue's first tuples, which have been written. */
static void
drop_from_queue(haul_store *store, size_t count)
{
    uint32 dropped = store->starts[count];

    store->count -= count;
    store->toasted_end -= Min(store->toasted_end, count);
    for (size_t i = 0; i <= store->count; i++)
        store->starts[i] = store->starts[count + i] - dropped;
    memmove(store->bytes, store->bytes + dropped, store->starts[store->count]);
    if (store->owner.self != NULL)
        memmove(store->lines, store->lines + count, store->count * sizeof(uint64));
}

/* Tells the owner of `count` queued tuples, from `first` on, which now stand at `tids`. */
static void
report_stored(const haul_store *store, size_t first, size_t count, const ItemPointerData *tids)
{
    haul_stored_rows rows = {haul_tuple_run_part(queue_from(store, 0), first, count),
                             (const haul_tid *) tids, store->lines + first};

    StaticAssertStmt(sizeof(haul_tid) == sizeof(ItemPointerData), "a haul_tid is a TID");
    store->owner.stored_rows(store->owner.self, rows);
}

/* Tells the owner of the tuples that have just gone into free space. */
static void
report_free_space(const haul_store *store, size_t first, size_t count)
{
    ItemPointerData tids[MaxHeapTuplesPerPage];

    for (size_t i = 0; i < count; i++)
        tids[i] = store->existing.slots->slots[i]->tts_tid;
    report_stored(store, first, count, tids);
}

/* Tells the owner of the tuples on the pages that have just been written. */
static void
report_pages(const haul_store *store, size_t first, const haul_page_plan *plan)
{
    ItemPointerData *tids =
        MemoryContextAlloc(store->shared->scratch, plan->tuples.count * sizeof(*tids));
    uint32 page = 0;

    for (size_t i = 0; i < plan->tuples.count; i++)
        tids[i] = haul_planned_tid(plan, i, &page);
    report_stored(store, first, plan->tuples.count, tids);
}

/*
 * Returns how many bytes of an existing page the server should fill next, or 0 for none.
 * `footprint` is that of the next tuple, and `shortest` that of the shortest one waiting.
 */
static size_t
find_room(const haul_store *store, size_t footprint, size_t shortest)
{
    return store->server_places ? SIZE_MAX
                                : haul_find_free_space(&store->existing, footprint, shortest);
}

/*
 * Puts the queue's first tuples in existing pages, and returns how many.  Clears uses_free_space if
 * the room runs out first.
 */
static size_t
fill_free_space(haul_store *store)
{
    size_t shortest = haul_tuple_run_shortest(queue_from(store, 0));
    size_t done = 0;

    while (done < store->count)
    {
        haul_tuple_run rest = queue_from(store, done);
        size_t room =
            find_room(store, haul_packed_footprint(rest.starts[1] - rest.starts[0]), shortest);
        MemoryContext before;

        store->uses_free_space = room > 0;
        if (!store->uses_free_space)
            break;

        rest.count = Min(rest.count, MaxHeapTuplesPerPage);
        rest.count = haul_tuple_run_fit(rest, room);
        Assert(rest.count > 0);
        before = MemoryContextSwitchTo(store->shared->scratch);
        haul_insert_in_free_space(&store->existing, rest);
        MemoryContextSwitchTo(before);
        MemoryContextReset(store->shared->scratch);

        if (store->owner.self != NULL)
            report_free_space(store, done, rest.count);
        done += rest.count;
    }
    return done;
}

/* Whether input order leaves gaps that would make the table larger than stock COPY's. */
static bool
leaves_many_gaps(const haul_store *store)
{
    int tolerated = haul_tolerated_gap_percent(store->shared->tables > 1);

    return (store->existing.options & HEAP_INSERT_SKIP_FSM) == 0 &&
           store->pages_planned >= FEWEST_PAGES_TO_JUDGE &&
           store->gap_bytes * 100 > store->pages_planned * store->page_room * tolerated;
}

/* Whether there are such gaps, and logical decoding forbids rearranging the tuples to fill them. */
static bool
server_must_place(const haul_store *store)
{
    return leaves_many_gaps(store) && RelationIsLogicallyLogged(store->writer.table);
}

/* Plans the next pages, from tuple `first` on.  Returns false if the queue is too short for one. */
static bool
plan_extension(haul_store *store, size_t first, bool all, haul_page_plan *plan)
{
    haul_tuple_run queue = queue_from(store, first);

    store->gap_bytes += haul_plan_pages(plan, queue, store->page_room, all);
    store->pages_planned += plan->count;
    if (leaves_many_gaps(store) && !RelationIsLogicallyLogged(store->writer.table))
    {
        MemoryContext before = MemoryContextSwitchTo(store->shared->scratch);

        haul_fill_gaps(plan, queue, store->page_room, all);
        MemoryContextSwitchTo(before);
    }
    return plan->count > 0;
}

/* Leaves a gap on the page just written for shorter rows, as RelationGetBufferForTuple() does. */
static void
record_gap(haul_store *store)
{
    size_t reserve = BLCKSZ - SizeOfPageHeaderData - store->page_room;

    if ((store->existing.options & HEAP_INSERT_SKIP_FSM) != 0 ||
        store->writer.free_space < reserve + store->page_room / RECORDED_GAP_SHARE)
        return;
    RecordPageWithFreeSpace(store->writer.table, store->last_block, store->writer.free_space);
    store->recorded_gaps++;
    store->recorded_bytes += store->writer.free_space - reserve;
}

/*
 * Adds blocks and writes the plan's pages on them.  `ends_full` is false if the last page may yet
 * take more tuples.  A block that another backend has begun to use is passed over.
 */
static void
write_pages(haul_store *store, haul_page_plan *plan, bool ends_full)
{
    Buffer buffers[HAUL_LARGEST_EXTENSION];
    uint64 gaps_before = store->recorded_gaps;
    uint32 page = 0;

    while (page < plan->count)
    {
        uint32 added;

        CHECK_FOR_INTERRUPTS();
        added = haul_extend(store->writer.table, &store->shared->ring, plan->count - page, buffers);
        HAUL_FAULT_POINT("blocks_added");
        for (uint32 i = 0; i < added; i++)
        {
            haul_tuple_run tuples = haul_tuple_run_part(
                plan->tuples, plan->firsts[page], plan->firsts[page + 1] - plan->firsts[page]);
            bool ends_queue = tuples.starts + tuples.count == store->starts + store->count;

            Assert(page < plan->count && (plan->moved_to == NULL || !store->awaits_toasted_row));
            if (haul_write_page(&store->writer, buffers[i], tuples,
                                !store->awaits_toasted_row || ends_queue))
            {
                store->last_block = plan->blocks[page++] = BufferGetBlockNumber(buffers[i]);
                pgstat_count_heap_insert(store->writer.table, (PgStat_Counter) tuples.count);
                if (ends_full || page < plan->count)
                    record_gap(store);
            }
            ReleaseBuffer(buffers[i]);
            HAUL_FAULT_POINT("page_written");
        }
    }
    if (BufferIsValid(store->writer.map))
        ReleaseBuffer(store->writer.map);
    store->writer.map = InvalidBuffer;
    if (store->recorded_gaps > gaps_before)
        FreeSpaceMapVacuumRange(store->writer.table, plan->blocks[0], store->last_block + 1);

    /* A reader that took its predicate lock before this point may have missed the rows. */
    CheckForSerializableConflictIn(store->writer.table, NULL, InvalidBlockNumber);
}

/* Writes the queue's whole pages, or all of it. */
static void
drain(haul_store *store, bool all)
{
    haul_timer timer = haul_step_start(store->store_step);
    size_t done = store->uses_free_space ? fill_free_space(store) : 0;
    haul_page_plan plan;

    while (plan_extension(store, done, all, &plan))
    {
        write_pages(store, &plan, !all || done + plan.tuples.count < store->count);
        store->written += plan.count;
        if (store->owner.self != NULL)
            report_pages(store, done, &plan);
        done += plan.tuples.count;
        MemoryContextReset(store->shared->scratch);
    }
    Assert(done == store->count || !all);
    drop_from_queue(store, done);
    haul_step_stop(timer);
}

/*
 * Whether to go back to the recorded gaps: they are a fair share of the pages written, and the rows
 * have become so short that one of the usual length fits in the average gap.
 */
static bool
should_go_back(const haul_store *store)
{
    size_t usual_length = store->starts[store->count] / store->count;

    return store->recorded_bytes * RECORDED_GAP_SHARE >
               (uint64) store->written * store->page_room &&
           store->recorded_bytes >= haul_packed_footprint(usual_length) * store->recorded_gaps;
}

/*
 * Writes the queue's pages if there are enough for an extension.  To go back to earlier gaps, a
 * queue with a toasted tuple has to be flushed first; any other goes into those gaps itself.
 */
static inline void
drain_if_full(haul_store *store)
{
    if (store->starts[store->count] < store->full)
        return;
    if (server_must_place(store) || (should_go_back(store) && store->toasted_end > 0))
        haul_store_flush(store);
    else
    {
        /* The gaps stay on record, as this queue may begin with rows that are too long for them. */
        if (should_go_back(store))
        {
            RelationSetTargetBlock(store->writer.table, store->last_block);
            store->uses_free_space = true;
        }
        drain(store, false);
    }
    set_extension(store,
                  haul_next_extension(store->writer.table, store->extension, store->written));
}

void
haul_store_add_run(haul_store *store, haul_tuple_run tuples, uint64 first_line, const uint32 *lines)
{
    size_t bytes = tuples.starts[tuples.count] - tuples.starts[0];
    char *to = reserve(store, tuples.count, bytes);
    uint32 *starts = store->starts + store->count;
    uint32 shift = starts[0] - tuples.starts[0];

    memcpy(to, tuples.bytes + tuples.starts[0], bytes);

    /* With many partitions, a queue's end has left the cache by the time of its next row. */
    __builtin_prefetch(to + bytes + 64, 1);
    __builtin_prefetch(to + bytes + 128, 1);
    for (size_t i = 1; i <= tuples.count; i++)
        starts[i] = tuples.starts[i] + shift;
    for (size_t i = 0; store->owner.self != NULL && i < tuples.count; i++)
        store->lines[store->count + i] = first_line + lines[i];
    store->count += tuples.count;
    drain_if_full(store);
}

/* Packs a tuple onto the queue, with the infomask bits that heap_prepare_insert() would set. */
static void
queue_tuple(haul_store *store, HeapTuple tuple, uint64 line)
{
    char *to = reserve(store, 1, tuple->t_len);
    size_t stride;

    /* Some minor versions use these bits to mark a newly formed tuple as a composite value. */
    tuple->t_data->t_infomask &= ~HEAP_XACT_MASK;
    tuple->t_data->t_infomask2 &= ~HEAP2_XACT_MASK;
    tuple->t_data->t_infomask |= HEAP_XMAX_INVALID | (store->writer.frozen ? HEAP_XMIN_FROZEN : 0);
    stride = haul_pack(to, (char *) tuple->t_data, tuple->t_len);
    if (store->owner.self != NULL)
        store->lines[store->count] = line;
    store->starts[store->count + 1] = store->starts[store->count] + (uint32) stride;
    store->count++;
}

/*
 * Writes the queue into the table's free space and then, if some is left, has the server toast and
 * insert a long tuple.  Returns whether it did.  The queue goes first to keep the rows in order.
 * It cannot hold a toasted tuple, since those are queued only once uses_free_space is cleared.
 */
static bool
put_long_tuple_in_free_space(haul_store *store, HeapTuple tuple, uint64 line)
{
    MemoryContext before;

    if (store->uses_free_space)
        drop_from_queue(store, fill_free_space(store));

    /* The toasted length is not known yet, so this asks for the least that it could be. */
    if (store->uses_free_space)
        store->uses_free_space = find_room(store, TOASTED_FOOTPRINT, TOASTED_FOOTPRINT) > 0;
    if (!store->uses_free_space)
        return false;

    before = MemoryContextSwitchTo(store->shared->scratch);
    haul_insert_tuple_in_free_space(&store->existing, tuple);
    MemoryContextSwitchTo(before);
    MemoryContextReset(store->shared->scratch);

    tuple->t_self = store->existing.slots->slots[0]->tts_tid;
    if (store->owner.self != NULL)
        store->owner.stored_long_row(store->owner.self, tuple, line);
    return true;
}

/* Toasts a tuple, and queues what is left of it. */
static void
queue_long_tuple(haul_store *store, HeapTuple tuple, uint64 line)
{
    Relation table = store->writer.table;
    MemoryContext before = MemoryContextSwitchTo(store->shared->scratch);

    tuple = heap_toast_insert_or_update(table, tuple, NULL, store->existing.options);
    MemoryContextSwitchTo(before);
    HAUL_FAULT_POINT("row_toasted");
    if (tuple->t_len > MaxHeapTupleSize)
        elog(ERROR, "a row of %u bytes reached the page builder", tuple->t_len);

    store->awaits_toasted_row = HeapTupleHasExternal(tuple) && RelationIsLogicallyLogged(table);
    queue_tuple(store, tuple, line);
    store->toasted_end = store->count;
    MemoryContextReset(store->shared->scratch);
}

/* Takes a tuple that needs the toaster. */
static void
add_long_tuple(haul_store *store, HeapTuple tuple, uint64 line)
{
    haul_timer timer;

    if (store->toast_step == NULL)
        store->toast_step = haul_step_for(
            store->shared->steps, HAUL_STEP_TOAST, RelationGetRelationName(store->writer.table),
            HAUL_METHOD_ROW_BY_ROW, "the server compresses long rows, or moves their values out");
    store->toast_step->rows++;
    timer = haul_step_start(store->toast_step);
    if (!put_long_tuple_in_free_space(store, tuple, line))
        queue_long_tuple(store, tuple, line);
    haul_step_stop(timer);
}

void
haul_store_add_slot(haul_store *store, TupleTableSlot *slot, uint64 line)
{
    HeapTuple tuple = ExecCopySlotHeapTuple(slot);

    if (tuple->t_len <= TOAST_TUPLE_THRESHOLD && !HeapTupleHasExternal(tuple))
        queue_tuple(store, tuple, line);
    else
        add_long_tuple(store, tuple, line);
    heap_freetuple(tuple);

    if (store->awaits_toasted_row)
        haul_store_flush(store);
    else
        drain_if_full(store);
}

void
haul_store_flush(haul_store *store)
{
    if (store->count == 0)
        return;
    drain(store, true);
    if (!store->uses_free_space)
        RelationSetTargetBlock(store->writer.table, store->last_block);
    store->uses_free_space = true;
    store->recorded_gaps = store->recorded_bytes = 0;
    store->server_places = server_must_place(store);
    store->awaits_toasted_row = false;
}

/*
 * The table's very last page is left out of the free space map: inserters try it by themselves, and
 * a small table is better off without a map.
 */
void
haul_store_end(haul_store *store)
{
    Relation table = store->writer.table;
    BlockNumber block = store->last_block;

    Assert(store->count == 0);
    haul_slot_pool_release(store->shared->slots);
    if (block == InvalidBlockNumber || block + 1 == RelationGetNumberOfBlocks(table))
        return;
    RecordPageWithFreeSpace(table, block, haul_page_free_space(&store->existing, block));
    FreeSpaceMapVacuumRange(table, block, block + 1);
}
