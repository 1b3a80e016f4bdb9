/*
 * events.c: queues one trigger's event for one row, and finds all of a load's rows again.
 *
 * A list of the rows would grow with the input.  But they can be told by their transaction and
 * command, so only the neighbourhoods of their pages are kept.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/snapmgr.h"

#include "server/foreign_key/events.h"

/* The pages of one extent.  A terabyte of table makes a megabyte of bits. */
#define EXTENT_PAGES 16

void
haul_fk_note_rows(haul_fk_loaded_rows *rows, const ItemPointerData *tids, Size count)
{
    int last = -1;

    for (Size i = 0; i < count; i++)
    {
        int extent = (int) (ItemPointerGetBlockNumber(&tids[i]) / EXTENT_PAGES);

        if (extent != last)
            rows->extents = bms_add_member(rows->extents, extent);
        last = extent;
    }
}

/* Compare RI_FKey_check(). */
bool
haul_fk_row_is_live(const haul_fk_loaded_rows *rows, ItemPointerData tid)
{
    HeapTupleData row = {.t_self = tid};
    Buffer buffer;

    if (!heap_fetch(rows->table->ri_RelationDesc, SnapshotSelf, &row, &buffer,
                    /* keep_buf = */ false))
        return false;
    ReleaseBuffer(buffer);
    return true;
}

/*
 * The server is shown a table that has this one trigger.  An event holds only the row's TID, and a
 * constraint's trigger has no WHEN, so the slot needs no values.
 */
void
haul_fk_queue_row(haul_fk_loaded_rows *rows, ItemPointerData tid, int trigger)
{
    ResultRelInfo table = *rows->table;
    Trigger only = table.ri_TrigDesc->triggers[trigger];
    TriggerDesc triggers = {.triggers = &only, .numtriggers = 1, .trig_insert_after_row = true};
    List *rechecks = list_make1_oid(only.tgconstrindid);

    Assert(only.tgisinternal && only.tgqual == NULL);
    if (rows->slot == NULL)
    {
        MemoryContext caller = MemoryContextSwitchTo(rows->estate->es_query_cxt);

        rows->slot = ExecInitExtraTupleSlot(rows->estate, NULL, &TTSOpsVirtual);
        MemoryContextSwitchTo(caller);
    }
    only.tgenabled = TRIGGER_FIRES_ALWAYS;
    table.ri_TrigDesc = &triggers;
    rows->slot->tts_tid = tid;
    ExecARInsertTriggers(rows->estate, &table, rows->slot, rechecks, NULL);
    list_free(rechecks);
}

/*
 * Writes the offsets of the load's rows on one page, and returns their number.  A row that this
 * transaction has tried to delete has a combo command ID, and counts whichever command stored it.
 */
static int
find_rows_on_page(const haul_fk_loaded_rows *rows, BlockNumber block, OffsetNumber *offsets)
{
    TransactionId transaction = GetCurrentTransactionId();
    Buffer buffer = ReadBuffer(rows->table->ri_RelationDesc, block);
    Page page = BufferGetPage(buffer);
    int count = 0;

    LockBuffer(buffer, BUFFER_LOCK_SHARE);
    for (OffsetNumber offset = FirstOffsetNumber; offset <= PageGetMaxOffsetNumber(page); offset++)
    {
        ItemId item = PageGetItemId(page, offset);
        HeapTupleHeader row;

        if (!ItemIdIsNormal(item))
            continue;
        row = (HeapTupleHeader) PageGetItem(page, item);
        if (HeapTupleHeaderGetRawXmin(row) == transaction &&
            ((row->t_infomask & HEAP_COMBOCID) != 0 ||
             HeapTupleHeaderGetRawCommandId(row) == rows->command))
            offsets[count++] = offset;
    }
    UnlockReleaseBuffer(buffer);
    return count;
}

static void
queue_page(haul_fk_loaded_rows *rows, BlockNumber block, const Bitmapset *triggers)
{
    OffsetNumber offsets[MaxHeapTuplesPerPage];
    int count = find_rows_on_page(rows, block, offsets);

    for (int i = 0; i < count; i++)
    {
        ItemPointerData tid;

        ItemPointerSet(&tid, block, offsets[i]);
        for (int trigger = -1; (trigger = bms_next_member(triggers, trigger)) >= 0;)
            haul_fk_queue_row(rows, tid, trigger);
    }
}

void
haul_fk_queue_all_rows(haul_fk_loaded_rows *rows, const Bitmapset *triggers)
{
    uint64 blocks = RelationGetNumberOfBlocks(rows->table->ri_RelationDesc);

    for (int extent = -1; (extent = bms_next_member(rows->extents, extent)) >= 0;)
    {
        uint64 first = (uint64) extent * EXTENT_PAGES;

        CHECK_FOR_INTERRUPTS();
        for (uint64 block = first; block < Min(first + EXTENT_PAGES, blocks); block++)
            queue_page(rows, (BlockNumber) block, triggers);
    }
}
