/*
 * free_space.c: finds the room that a table already has, and lets heap_multi_insert fill it.
 *
 * Without this, every COPY would leave a part-filled page behind, and what VACUUM frees would never
 * be used.  The room found is only a hint: if another backend takes it, the server finds other.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/hio.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/freespace.h"
#include "storage/smgr.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "server/heap/free_space.h"

/*
 * While a page has this much room, one tuple that is too long for it does not end the search,
 * provided that a shorter one is waiting.
 */
#define WORTHWHILE_ROOM (BLCKSZ / 8)

size_t
haul_page_free_space(const haul_existing_pages *pages, BlockNumber block)
{
    Buffer buffer = ReadBufferExtended(pages->table, MAIN_FORKNUM, block, RBM_NORMAL,
                                       haul_ring_strategy(pages->ring, pages->table));
    Page page = BufferGetPage(buffer);
    size_t space;

    LockBuffer(buffer, BUFFER_LOCK_SHARE);
    space = PageIsNew(page) ? MaxHeapTupleSize : PageGetHeapFreeSpace(page);
    UnlockReleaseBuffer(buffer);
    return space;
}

/* Asks the free space map, and corrects it, until it names a page that has the space or none. */
static BlockNumber
search_map(const haul_existing_pages *pages, size_t needed, size_t *space)
{
    Relation table = pages->table;
    BlockNumber block = GetPageWithFreeSpace(table, needed);

    while (block != InvalidBlockNumber && (*space = haul_page_free_space(pages, block)) < needed)
    {
        CHECK_FOR_INTERRUPTS();
        block = RecordAndGetPageWithFreeSpace(table, block, *space, needed);
    }
    return block;
}

/* Follows RelationGetBufferForTuple(): the page last used, the free space map, the last page. */
size_t
haul_find_free_space(const haul_existing_pages *pages, size_t footprint, size_t shortest)
{
    Relation table = pages->table;
    bool use_map = (pages->options & HEAP_INSERT_SKIP_FSM) == 0;
    size_t reserve = RelationGetTargetPageFreeSpace(table, HEAP_DEFAULT_FILLFACTOR);
    size_t needed = Min(footprint - sizeof(ItemIdData) + reserve, MaxHeapTupleSize);
    BlockNumber target = RelationGetTargetBlock(table);
    BlockNumber block = InvalidBlockNumber;
    size_t space = 0;

    if (target != InvalidBlockNumber && (space = haul_page_free_space(pages, target)) >= needed)
        block = target;
    else if (use_map)
    {
        if (target != InvalidBlockNumber)
            RecordPageWithFreeSpace(table, target, space);
        block = search_map(pages, needed, &space);
    }
    if (block == InvalidBlockNumber && target == InvalidBlockNumber)
    {
        BlockNumber count = RelationGetNumberOfBlocks(table);

        if (count > 0 && (space = haul_page_free_space(pages, count - 1)) >= needed)
            block = count - 1;
    }

    if (block != InvalidBlockNumber)
    {
        RelationSetTargetBlock(table, block);
        return Max(space + sizeof(ItemIdData) - reserve, footprint);
    }
    shortest = reserve + Max(shortest, WORTHWHILE_ROOM);
    if (use_map && needed > shortest && search_map(pages, shortest, &space) != InvalidBlockNumber)
        return footprint;
    return 0;
}

/* Returns the pool's slot of that number, set to the table's descriptor. */
static TupleTableSlot *
slot_for(const haul_existing_pages *pages, int number)
{
    haul_slot_pool *pool = pages->slots;
    TupleDesc descriptor = RelationGetDescr(pages->table);

    if (number == pool->count)
    {
        MemoryContext before = MemoryContextSwitchTo(GetMemoryChunkContext(pool));

        pool->slots[pool->count++] = MakeSingleTupleTableSlot(NULL, &TTSOpsHeapTuple);
        MemoryContextSwitchTo(before);
    }
    if (pool->slots[number]->tts_tupleDescriptor != descriptor)
        ExecSetSlotDescriptor(pool->slots[number], descriptor);
    return pool->slots[number];
}

void
haul_slot_pool_release(haul_slot_pool *pool)
{
    while (pool->count > 0)
        ExecDropSingleTupleTableSlot(pool->slots[--pool->count]);
}

/*
 * Inserts through the statement's ring of buffers.  The bulk state is new each time, since one that
 * is kept makes the server extend the table ahead of need.
 */
static void
insert_slots(const haul_existing_pages *pages, TupleTableSlot **slots, int count)
{
    BulkInsertStateData bulk = {.strategy = haul_ring_strategy(pages->ring, pages->table)};

    ReleaseBulkInsertStatePin(&bulk); /* sets the other fields to "none" */
    heap_multi_insert(pages->table, slots, count, pages->command, pages->options, &bulk);
    ReleaseBulkInsertStatePin(&bulk);
}

void
haul_insert_in_free_space(const haul_existing_pages *pages, haul_tuple_run tuples)
{
    const haul_stamp no_stamp = {0};

    Assert(tuples.count <= MaxHeapTuplesPerPage);
    for (size_t i = 0; i < tuples.count; i++)
    {
        const char *packed = tuples.bytes + tuples.starts[i];
        TupleTableSlot *slot = slot_for(pages, (int) i);
        size_t length = haul_packed_tuple_length(packed);
        HeapTuple tuple = MemoryContextAlloc(slot->tts_mcxt, HEAPTUPLESIZE + length + HAUL_PADDING);

        *tuple = (HeapTupleData){.t_len = (uint32) length,
                                 .t_data = (HeapTupleHeader) ((char *) tuple + HEAPTUPLESIZE)};
        haul_unpack((char *) tuple->t_data, packed, &no_stamp, InvalidOffsetNumber);
        ExecStoreHeapTuple(tuple, slot, true);
    }
    insert_slots(pages, pages->slots->slots, (int) tuples.count);
}

ItemPointerData
haul_insert_tuple_in_free_space(const haul_existing_pages *pages, HeapTuple tuple)
{
    TupleTableSlot *slot = slot_for(pages, 0);
    ItemPointerData tid;

    ExecStoreHeapTuple(tuple, slot, false);
    insert_slots(pages, &slot, 1);
    tid = slot->tts_tid;
    ExecClearTuple(slot); /* frees the server's copy of the tuple */
    return tid;
}
