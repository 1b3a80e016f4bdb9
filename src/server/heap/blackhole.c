/*
 * blackhole.c: the table access method that accepts rows and discards them.
 *
 * A black hole is a heap that stays empty.  It has a heap's (empty) files and borrows the heap's
 * routines to scan, vacuum, truncate and move them, so only the ways of adding a row are replaced,
 * along with those that expect to find a row again.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "fmgr.h"
#include "utils/rel.h"

#include "server/compat/heap.h"
#include "server/heap/blackhole.h"

PG_FUNCTION_INFO_V1(haul_blackhole_handler);

static TableAmRoutine blackhole_routine;

bool
haul_is_blackhole(Relation table)
{
    return table->rd_tableam == &blackhole_routine;
}

/* Chooses virtual slots, so that nobody spends time on forming a tuple. */
static const TupleTableSlotOps *
slot_callbacks(Relation table)
{
    return &TTSOpsVirtual;
}

/* Marks a row as stored.  Without a valid TID, an AFTER ROW trigger would be run without a row. */
static void
discard(Relation table, TupleTableSlot *slot)
{
    slot->tts_tableOid = RelationGetRelid(table);
    ItemPointerSet(&slot->tts_tid, 0, FirstOffsetNumber);
}

static void
insert_row(Relation table, TupleTableSlot *slot, CommandId command, haul_insert_options options,
           struct BulkInsertStateData *bulk)
{
    discard(table, slot);
}

static void
insert_rows(Relation table, TupleTableSlot **slots, int count, CommandId command,
            haul_insert_options options, struct BulkInsertStateData *bulk)
{
    for (int i = 0; i < count; i++)
        discard(table, slots[i]);
}

/* Refuses to fetch a row by TID.  No scan yields a TID, so only the trigger queue can ask. */
static bool
refuse_fetch(Relation table, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot)
{
    ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("cannot run AFTER ROW triggers or check foreign keys on table \"%s\"",
                           RelationGetRelationName(table)),
                    errdetail("Access method haul_blackhole has already discarded the row."),
                    errhint("Drop or disable the table's AFTER ROW triggers and foreign keys.")));
    pg_unreachable();
}

/* Refuses to build an index, which also rules out speculative insertions and index scans. */
static double
refuse_index(Relation table, Relation index, struct IndexInfo *info, bool allow_sync,
             bool any_visible, bool progress, BlockNumber start, BlockNumber blocks,
             IndexBuildCallback callback, void *callback_state, TableScanDesc scan)
{
    ereport(ERROR,
            (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
             errmsg("cannot create an index on table \"%s\"", RelationGetRelationName(table)),
             errdetail("Access method haul_blackhole keeps no rows to index or to compare."),
             errhint("Leave out indexes, primary keys, and unique and exclusion "
                     "constraints.")));
    pg_unreachable();
}

static bool
needs_toast_table(Relation table)
{
    return false;
}

Datum
haul_blackhole_handler(PG_FUNCTION_ARGS)
{
    blackhole_routine = *GetHeapamTableAmRoutine();
    blackhole_routine.slot_callbacks = slot_callbacks;
    blackhole_routine.tuple_insert = insert_row;
    blackhole_routine.multi_insert = insert_rows;
    blackhole_routine.tuple_fetch_row_version = refuse_fetch;
    blackhole_routine.index_build_range_scan = refuse_index;
    blackhole_routine.relation_needs_toast_table = needs_toast_table;
    PG_RETURN_POINTER(&blackhole_routine);
}
