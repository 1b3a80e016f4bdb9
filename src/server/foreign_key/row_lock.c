/*
 * row_lock.c: tests the visibility of parent rows, and locks them FOR KEY SHARE where that is
 * needed.
 *
 * The locks and their WAL records are heap_lock_tuple()'s own.  A row that another transaction is
 * changing, or has locked FOR UPDATE, is not waited for: the server's check does that, in the order
 * of the input.  heap_lock_tuple() would wait along a chain of updates even under LockWaitSkip.
 *
 * VACUUM may have reused a TID since its index entry was read.  The new row is then younger than
 * the snapshot, and is not seen.  A bitmap heap scan relies on the same.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/rel.h"

#include "server/compat/heap.h"
#include "server/foreign_key/row_lock.h"

/* ShareLock is the weakest lock that keeps writers out.  It lasts at least as long as the load. */
static bool
excludes_writers(Relation table)
{
    return RelationUsesLocalBuffers(table) || CheckRelationLockedByMe(table, ShareLock, true);
}

/*
 * Whether a transaction has deleted or updated a visible row, or is doing so.  That can be so even
 * under a table lock, if the snapshot is older than the lock.  The page must be locked.
 */
static inline bool
has_updater(HeapTupleHeader row)
{
    return (row->t_infomask & HEAP_XMAX_INVALID) == 0 && !HEAP_XMAX_IS_LOCKED_ONLY(row->t_infomask);
}

/* Compare ExecLockRows().  An update that has only just begun is followed to its new version. */
static bool
lock_row(Relation table, ItemPointerData tid)
{
    HeapTupleData row = {.t_self = tid};
    TM_FailureData failure;
    Buffer buffer;
    TM_Result result =
        heap_lock_tuple(table, &row, GetCurrentCommandId(true), LockTupleKeyShare, LockWaitSkip,
                        /* follow_updates = */ true, &buffer, &failure);

    ReleaseBuffer(buffer);
    return result == TM_Ok;
}

/* Compare heapam_index_fetch_tuple().  heap_hot_search_buffer() takes the predicate locks. */
void
haul_fk_keep_rows(Relation table, Snapshot snapshot, BlockNumber block, const OffsetNumber *offsets,
                  int count, bool *kept)
{
    ItemPointerData to_lock[MaxHeapTuplesPerPage];
    bool has_no_writers = excludes_writers(table);
    Buffer buffer = ReadBuffer(table, block);

    Assert(count <= MaxHeapTuplesPerPage);
    haul_prune_page(table, buffer);
    LockBuffer(buffer, BUFFER_LOCK_SHARE);
    for (int i = 0; i < count; i++)
    {
        HeapTupleData row;
        bool is_current;

        ItemPointerSet(&to_lock[i], block, offsets[i]);
        is_current = heap_hot_search_buffer(&to_lock[i], table, buffer, snapshot, &row, NULL,
                                            /* first_call = */ true) &&
                     !has_updater(row.t_data);

        /* Nobody else can change a version that this transaction wrote. */
        kept[i] = is_current && (has_no_writers || TransactionIdIsCurrentTransactionId(
                                                       HeapTupleHeaderGetXmin(row.t_data)));
        if (!is_current || kept[i])
            ItemPointerSetInvalid(&to_lock[i]);
    }
    LockBuffer(buffer, BUFFER_LOCK_UNLOCK);

    for (int i = 0; i < count; i++)
        if (ItemPointerIsValid(&to_lock[i]))
            kept[i] = lock_row(table, to_lock[i]);
    ReleaseBuffer(buffer);
}
