/*
 * store.c: queues packed tuples and cuts them into pages.
 *
 * Pages are cut here, from the one ordered stream of tuples, so they are as full as the server
 * would make them whatever the size of a chunk.  A store starts out refilling the room that the
 * table already has, and turns to new pages when there is none left.
 *
 * Tuples keep their order, unless that leaves many gaps in a table where stock COPY would fill
 * them.  Then each step's tuples are rearranged.  Logical decoding would show that as a change in
 * the order of the inserts, so where it applies the server places the rest of the tuples instead.
 *
 * The hazard is TOAST.  A row is toasted before it is queued, since its size is not known until
 * then.  From there on it must not reach heap_multi_insert, which would toast it again, so a store
 * only returns to refilling with an empty queue.  And logical decoding drops a row's chunks at the
 * end of the next batch of inserts, so where it applies such a row is written at once.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/heaptoast.h"
#include "access/xact.h"
#include "catalog/catalog.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "storage/freespace.h"
#include "storage/predicate.h"
#include "storage/smgr.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "server/compat_extend.h"
#include "server/fault.h"
#include "server/load/page.h"
#include "server/load/page_plan.h"
#include "server/load/store.h"

/* What the queues of all a statement's tables may hold, though each may hold a page or two. */
#define QUEUE_BUDGET ((size_t) 8 << 20)

/* What the page builder may read past the queue's end. */
#define QUEUE_PADDING (HAUL_EVEN_COPY + HAUL_PADDING)

/* The least that a long tuple takes of a page, once it has been toasted. */
#define TOASTED_FOOTPRINT 64

/* The gaps on fewer pages than this say too little about the rest of the load. */
#define FEWEST_PAGES_TO_JUDGE 8

/* A gap of this share of a page's room goes into the free space map.  Smaller ones add up to less.
 */
#define RECORDED_GAP_SHARE 32

struct haul_store
{
    haul_store_commons *commons;
    haul_refill refill;
    haul_page_writer writer;
    haul_row_stored stored;
    void *owner;
    haul_step *store_step;
    haul_step *toast_step; /* from the first long tuple on */
    size_t page_room;      /* for tuples and line pointers, under the fillfactor */
    uint64 pages_planned;  /* in input order... */
    uint64 gap_bytes;      /* ...and what they left free that a shorter tuple could have used */
    uint64 recorded_gaps;  /* put in the free space map since the store was last refilling... */
    uint64 recorded_bytes; /* ...and their room */
    bool refilling;
    bool server_places; /* refilling for good, and adding pages as the server sees fit */
    bool holds_chunks;  /* logical decoding is waiting for the last tuple in the queue */
    uint32 step;        /* pages to write at a time */
    size_t full;        /* the length of queue that makes that many */
    uint32 written;     /* pages so far */
    BlockNumber last_block;

    /* The queue.  `lines` is kept only for `stored`. */
    char *bytes;
    uint32 *starts;
    uint64 *lines;
    size_t count;
    size_t byte_capacity;
    size_t row_capacity;
};

static void
set_step(haul_store *store, uint32 step)
{
    size_t share = QUEUE_BUDGET / (size_t) Max(store->commons->tables, store->commons->open);

    store->step = step;
    store->full = Min((size_t) step * BLCKSZ, Max(share, BLCKSZ));
}

haul_store *
haul_store_begin(haul_store_commons *commons, Relation table, int options, haul_step *step,
                 haul_row_stored stored, void *owner)
{
    haul_store *store = palloc(sizeof(*store));

    if (commons->open++ == 0)
    {
        commons->carriers = palloc0(sizeof(haul_carriers));
        commons->scratch =
            AllocSetContextCreate(CurrentMemoryContext, "pg_haul store", ALLOCSET_DEFAULT_SIZES);
    }
    *store = (haul_store){
        .commons = commons,
        .refill = {table, commons->command, options, commons->carriers, &commons->ring},
        .writer = {table, commons->command, (options & HEAP_INSERT_FROZEN) != 0,
                   .map = InvalidBuffer},
        .stored = stored,
        .owner = owner,
        .store_step = step,
        .page_room = BLCKSZ - SizeOfPageHeaderData -
                     RelationGetTargetPageFreeSpace(table, HEAP_DEFAULT_FILLFACTOR),
        .refilling = true,
        .last_block = InvalidBlockNumber,
        .bytes = palloc(QUEUE_PADDING),
        .starts = palloc0(sizeof(uint32)),
        .lines = palloc(0),
    };
    set_step(store, haul_next_step(table, 0, 0));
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
        if (store->stored != NULL)
            store->lines = repalloc_huge(store->lines, store->row_capacity * sizeof(uint64));
    }
    return store->bytes + length;
}

static haul_run
queue_from(const haul_store *store, size_t first)
{
    return (haul_run){store->bytes, store->starts + first, store->count - first};
}

static void
drop_from_queue(haul_store *store, size_t count)
{
    uint32 dropped = store->starts[count];

    store->count -= count;
    for (size_t i = 0; i <= store->count; i++)
        store->starts[i] = store->starts[count + i] - dropped;
    memmove(store->bytes, store->bytes + dropped, store->starts[store->count]);
    if (store->stored != NULL)
        memmove(store->lines, store->lines + count, store->count * sizeof(uint64));
}

static void
announce(const haul_store *store, size_t row, ItemPointerData place)
{
    union
    {
        HeapTupleHeaderData header;
        char bytes[MaxHeapTupleSize + HAUL_PADDING];
        double alignment;
    } copy;
    const char *packed = store->bytes + store->starts[row];
    haul_stamp stamp = {GetCurrentTransactionId(), store->writer.command,
                        ItemPointerGetBlockNumber(&place)};
    HeapTupleData tuple = {.t_len = (uint32) haul_packed_tuple_length(packed),
                           .t_self = place,
                           .t_tableOid = RelationGetRelid(store->writer.table),
                           .t_data = &copy.header};

    haul_unpack(copy.bytes, packed, &stamp, ItemPointerGetOffsetNumber(&place));
    store->stored(store->owner, &tuple, store->lines[row]);
}

/* The room for the server to fill next, given the footprint of the first tuple; 0 for none. */
static size_t
find_room(const haul_store *store, size_t footprint, size_t shortest)
{
    return store->server_places ? SIZE_MAX
                                : haul_refill_find_room(&store->refill, footprint, shortest);
}

/* Puts the queue's first tuples in existing pages while there is room, and returns how many. */
static size_t
refill_pages(haul_store *store)
{
    size_t shortest = haul_run_shortest(queue_from(store, 0));
    size_t done = 0;

    while (done < store->count)
    {
        haul_run rest = queue_from(store, done);
        size_t room =
            find_room(store, haul_packed_footprint(rest.starts[1] - rest.starts[0]), shortest);
        MemoryContext before;

        store->refilling = room > 0;
        if (!store->refilling)
            break;

        rest.count = Min(rest.count, MaxHeapTuplesPerPage);
        rest.count = haul_run_fit(rest, room);
        Assert(rest.count > 0);
        before = MemoryContextSwitchTo(store->commons->scratch);
        haul_refill_insert(&store->refill, rest);
        MemoryContextSwitchTo(before);
        MemoryContextReset(store->commons->scratch);

        for (size_t i = 0; store->stored != NULL && i < rest.count; i++)
            announce(store, done + i, store->refill.carriers->slots[i]->tts_tid);
        done += rest.count;
    }
    return done;
}

/* Whether input order leaves gaps that would make the table larger than stock COPY's. */
static bool
leaves_many_gaps(const haul_store *store)
{
    int tolerated = haul_tolerated_gap_percent(store->commons->tables > 1);

    return (store->refill.options & HEAP_INSERT_SKIP_FSM) == 0 &&
           store->pages_planned >= FEWEST_PAGES_TO_JUDGE &&
           store->gap_bytes * 100 > store->pages_planned * store->page_room * tolerated;
}

/* Plans the next step, from that tuple on.  False if the queue has no page for it. */
static bool
plan_step(haul_store *store, size_t first, bool all, haul_page_plan *plan)
{
    haul_run queue = queue_from(store, first);

    store->gap_bytes += haul_plan_pages(plan, queue, store->page_room, all);
    store->pages_planned += plan->count;
    if (leaves_many_gaps(store) && !RelationIsLogicallyLogged(store->writer.table))
    {
        MemoryContext before = MemoryContextSwitchTo(store->commons->scratch);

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

    if ((store->refill.options & HEAP_INSERT_SKIP_FSM) != 0 ||
        store->writer.free_space < reserve + store->page_room / RECORDED_GAP_SHARE)
        return;
    RecordPageWithFreeSpace(store->writer.table, store->last_block, store->writer.free_space);
    store->recorded_gaps++;
    store->recorded_bytes += store->writer.free_space - reserve;
}

/* `ends_full` is false if the plan's last page may yet take more. */
static void
write_pages(haul_store *store, haul_page_plan *plan, bool ends_full)
{
    Buffer buffers[HAUL_LARGEST_STEP];
    uint64 gaps_before = store->recorded_gaps;
    uint32 page = 0;

    while (page < plan->count)
    {
        uint32 added;

        CHECK_FOR_INTERRUPTS();
        added =
            haul_extend(store->writer.table, &store->commons->ring, plan->count - page, buffers);
        HAUL_FAULT_POINT("blocks_added");
        for (uint32 i = 0; i < added; i++)
        {
            haul_run tuples = haul_run_part(plan->tuples, plan->firsts[page],
                                            plan->firsts[page + 1] - plan->firsts[page]);
            bool ends_queue = tuples.starts + tuples.count == store->starts + store->count;

            Assert(page < plan->count && (plan->moved_to == NULL || !store->holds_chunks));
            if (haul_write_page(&store->writer, buffers[i], tuples,
                                !store->holds_chunks || ends_queue))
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
    size_t done = store->refilling ? refill_pages(store) : 0;
    haul_page_plan plan;

    while (plan_step(store, done, all, &plan))
    {
        uint32 page = 0;

        write_pages(store, &plan, !all || done + plan.tuples.count < store->count);
        store->written += plan.count;
        for (size_t i = 0; store->stored != NULL && i < plan.tuples.count; i++)
            announce(store, done + i, haul_planned_place(&plan, i, &page));
        done += plan.tuples.count;
        MemoryContextReset(store->commons->scratch);
    }
    Assert(done == store->count || !all);
    drop_from_queue(store, done);
    haul_step_stop(timer);
}

/* Whether the rows have become so short that several would fit in each of many earlier gaps. */
static bool
should_go_back(const haul_store *store)
{
    size_t usual_length = store->starts[store->count] / store->count;

    return store->recorded_bytes * RECORDED_GAP_SHARE >
               (uint64) store->written * store->page_room &&
           store->recorded_bytes > 4 * haul_packed_footprint(usual_length) * store->recorded_gaps;
}

static inline void
drain_if_full(haul_store *store)
{
    if (store->starts[store->count] < store->full)
        return;
    if (should_go_back(store) ||
        (leaves_many_gaps(store) && RelationIsLogicallyLogged(store->writer.table)))
        haul_store_flush(store);
    else
        drain(store, false);
    set_step(store, haul_next_step(store->writer.table, store->step, store->written));
}

void
haul_store_add_run(haul_store *store, haul_run tuples, uint64 first_line, const uint32 *lines)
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
    for (size_t i = 0; store->stored != NULL && i < tuples.count; i++)
        store->lines[store->count + i] = first_line + lines[i];
    store->count += tuples.count;
    drain_if_full(store);
}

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
    if (store->stored != NULL)
        store->lines[store->count] = line;
    store->starts[store->count + 1] = store->starts[store->count] + (uint32) stride;
    store->count++;
}

/* While refilling, and with the queue empty, a long tuple is the server's to toast and place. */
static bool
refill_with_long_tuple(haul_store *store, HeapTuple tuple, uint64 line)
{
    MemoryContext before;

    if (store->refilling)
        drop_from_queue(store, refill_pages(store));
    if (store->refilling)
        store->refilling = find_room(store, TOASTED_FOOTPRINT, TOASTED_FOOTPRINT) > 0;
    if (!store->refilling)
        return false;

    before = MemoryContextSwitchTo(store->commons->scratch);
    haul_refill_insert_tuple(&store->refill, tuple);
    MemoryContextSwitchTo(before);
    MemoryContextReset(store->commons->scratch);

    tuple->t_self = store->refill.carriers->slots[0]->tts_tid;
    if (store->stored != NULL)
        store->stored(store->owner, tuple, line);
    return true;
}

/* Queues the tuple as the toaster leaves it, which works in the scratch memory. */
static void
queue_long_tuple(haul_store *store, HeapTuple tuple, uint64 line)
{
    Relation table = store->writer.table;
    MemoryContext before = MemoryContextSwitchTo(store->commons->scratch);

    tuple = heap_toast_insert_or_update(table, tuple, NULL, store->refill.options);
    MemoryContextSwitchTo(before);
    HAUL_FAULT_POINT("row_toasted");
    if (tuple->t_len > MaxHeapTupleSize)
        elog(ERROR, "a row of %u bytes reached the page builder", tuple->t_len);

    store->holds_chunks = HeapTupleHasExternal(tuple) && RelationIsLogicallyLogged(table);
    queue_tuple(store, tuple, line);
    MemoryContextReset(store->commons->scratch);
}

static void
add_long_tuple(haul_store *store, HeapTuple tuple, uint64 line)
{
    haul_timer timer;

    if (store->toast_step == NULL)
        store->toast_step = haul_step_for(
            store->commons->steps, HAUL_STEP_TOAST, RelationGetRelationName(store->writer.table),
            HAUL_METHOD_ROW_BY_ROW, "the server compresses long rows, or moves their values out");
    store->toast_step->rows++;
    timer = haul_step_start(store->toast_step);
    if (!refill_with_long_tuple(store, tuple, line))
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

    if (store->holds_chunks)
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
    if (!store->refilling)
        RelationSetTargetBlock(store->writer.table, store->last_block);
    store->refilling = true;
    store->recorded_gaps = store->recorded_bytes = 0;
    store->server_places =
        leaves_many_gaps(store) && RelationIsLogicallyLogged(store->writer.table);
    store->holds_chunks = false;
}

/* Inserters try the last page by themselves, and a small table is better off without a map. */
void
haul_store_end(haul_store *store)
{
    Relation table = store->writer.table;
    BlockNumber block = store->last_block;

    Assert(store->count == 0);
    haul_carriers_drop(store->commons->carriers);
    if (block == InvalidBlockNumber || block + 1 == RelationGetNumberOfBlocks(table))
        return;
    RecordPageWithFreeSpace(table, block, haul_page_free_space(&store->refill, block));
    FreeSpaceMapVacuumRange(table, block, block + 1);
}
