/*
 * match.c: visits the rows that the index has for a batch of keys, a page at a time.
 *
 * Rows are seen as check_exclusion_or_unique_constraint() sees them, through a dirty snapshot.  One
 * that a transaction is still writing, or that the statement's isolation level hides, is a doubt.
 * The executor then waits for that transaction, or raises the error.  Nothing is pruned or locked.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/predicate.h"
#include "utils/snapmgr.h"

#include "server/upsert/match.h"
#include "server/upsert/search.h"

#define BLOCK_OF(number) ((BlockNumber) ((number) >> HAUL_TID_ITEM_BITS))
#define OFFSET_OF(number) ((OffsetNumber) ((number) % (1 << HAUL_TID_ITEM_BITS)))

/* A row of the input, and the live row of the table that had its key when the index was read. */
typedef struct row_pair
{
    haul_upsert_row *row;
    HeapTupleData stored;
} row_pair;

/* Whether two tuples of one layout are the same but for their transactions. */
static inline bool
have_same_bytes(const haul_upsert_row *row, const HeapTupleData *stored)
{
    const HeapTupleHeaderData *proposed = (const HeapTupleHeaderData *) row->tuple;
    size_t start = offsetof(HeapTupleHeaderData, t_hoff);

    return row->length == stored->t_len &&
           HeapTupleHeaderGetNatts(proposed) == HeapTupleHeaderGetNatts(stored->t_data) &&
           ((proposed->t_infomask ^ stored->t_data->t_infomask) & HEAP_HASNULL) == 0 &&
           memcmp(row->tuple + start, (const char *) stored->t_data + start, row->length - start) ==
               0;
}

/* Whether the stored row has the input row's key, and the values that an update would set. */
static bool
needs_no_update(haul_matcher *self, const haul_upsert_table *table, HeapTuple tuple)
{
    TupleTableSlot *stored = ExecStoreHeapTuple(tuple, table->stored, /* shouldFree = */ false);
    TupleTableSlot *proposed =
        haul_upsert_table_proposes(table, self->estate, self->slot, self->key_is_generated);

    /* The TID may have gone to another row since the index was read. */
    return !haul_rows_differ(table, stored, proposed) &&
           haul_rows_have_same_key(table, stored, proposed);
}

/* Whether the INSERT would do nothing for the row.  The stored row's page is pinned. */
static inline bool
is_settled(haul_matcher *self, const haul_upsert_table *table, row_pair *pair)
{
    bool is_same = table->map == NULL && have_same_bytes(pair->row, &pair->stored);
    bool is_accepted = table->has_only_not_null &&
                       (((HeapTupleHeader) pair->row->tuple)->t_infomask & HEAP_HASNULL) == 0;
    MemoryContext caller;
    bool settled;

    if (is_same && is_accepted)
        return true;

    *self->line = pair->row->line;
    ResetPerTupleExprContext(self->estate);
    caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(self->estate));
    haul_upsert_row_store(pair->row, &self->tuple, self->slot);
    settled = (is_same || needs_no_update(self, table, &pair->stored)) &&
              (is_accepted ||
               haul_upsert_table_accepts(table, self->estate,
                                         haul_upsert_table_proposes(table, self->estate, self->slot,
                                                                    /* generates = */ true)));
    MemoryContextSwitchTo(caller);
    return settled;
}

/*
 * Whether ExecOnConflictUpdate() and ExecCheckTupleVisible() are sure to take a live row without an
 * error.  They refuse one that a trigger of this statement has written.  Its page is locked.
 */
static inline bool
may_be_seen(HeapTuple tuple, Buffer buffer, Snapshot snapshot)
{
    return (!IsolationUsesXactSnapshot() &&
            (HeapTupleHeaderXminCommitted(tuple->t_data) ||
             !TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(tuple->t_data)))) ||
           HeapTupleSatisfiesVisibility(tuple, snapshot, buffer);
}

/* Starts to fetch a tuple of a locked page, which is seldom in the processor's cache. */
static inline void
prefetch_tuple(Page page, OffsetNumber offset)
{
    if (offset <= PageGetMaxOffsetNumber(page))
    {
        ItemId pointer = PageGetItemId(page, offset);

        __builtin_prefetch(page + ItemIdGetOffset(pointer));
        __builtin_prefetch(page + ItemIdGetOffset(pointer) + ItemIdGetLength(pointer) / 2);
        __builtin_prefetch(page + ItemIdGetOffset(pointer) + ItemIdGetLength(pointer));
    }
}

/* Judges the rows for which entries lead to the first item's page, and returns how many items. */
static size_t
visit_page(haul_matcher *self, const haul_upsert_table *table, const haul_sort_item *items,
           size_t count, haul_upsert_row *const *rows, uint64 first_number)
{
    Relation heap = table->info->ri_RelationDesc;
    Snapshot snapshot = self->estate->es_snapshot;
    BlockNumber block = BLOCK_OF(items[0].number);
    Buffer buffer = ReadBuffer(heap, block);
    row_pair pairs[MaxHeapTuplesPerPage];
    int paired = 0;
    size_t taken = 0;
    SnapshotData dirty;

    InitDirtySnapshot(dirty);
    LockBuffer(buffer, BUFFER_LOCK_SHARE);
    for (; taken < Min(count, lengthof(pairs)) && BLOCK_OF(items[taken].number) == block; taken++)
    {
        pairs[taken].row =
            rows[((const haul_index_entry *) items[taken].subject)->line - first_number];
        __builtin_prefetch(pairs[taken].row);
        __builtin_prefetch(pairs[taken].row->tuple + 64);
        prefetch_tuple(BufferGetPage(buffer), OFFSET_OF(items[taken].number));
    }
    for (size_t i = 0; i < taken; i++)
    {
        row_pair *pair = &pairs[paired];
        ItemPointerData tid;

        ItemPointerSet(&tid, block, OFFSET_OF(items[i].number));
        if (!heap_hot_search_buffer(&tid, heap, buffer, &dirty, &pair->stored, NULL,
                                    /* first_call = */ true))
            continue;
        pair->row = pairs[i].row;
        pair->row->verdict = HAUL_VERDICT_DOUBT;
        if (TransactionIdIsValid(dirty.xmin) || TransactionIdIsValid(dirty.xmax) ||
            !may_be_seen(&pair->stored, buffer, snapshot))
            continue;

        paired++;
        if (!self->updates)
            continue;
        pair->row->found = tid;

        /* The executor would lock the row.  Without that, the comparison has to count as a read. */
        if (IsolationIsSerializable())
            PredicateLockTID(heap, &tid, snapshot, HeapTupleHeaderGetXmin(pair->stored.t_data));
    }
    LockBuffer(buffer, BUFFER_LOCK_UNLOCK);

    for (int i = 0; i < paired; i++)
        if (is_settled(self, table, &pairs[i]))
            pairs[i].row->verdict = HAUL_VERDICT_SETTLED;
    ReleaseBuffer(buffer);
    return taken;
}

/* Brings the items of each page together, unless the table is in the order of its key. */
static void
sort_by_page(haul_buffer *found)
{
    size_t count = found->length / sizeof(haul_sort_item);
    const haul_sort_item *items = (const haul_sort_item *) found->data;
    size_t ascending = 1;
    haul_sort_item *spare;

    while (ascending < count &&
           BLOCK_OF(items[ascending - 1].number) <= BLOCK_OF(items[ascending].number))
        ascending++;
    if (ascending >= count)
        return;
    spare = haul_buffer_extend(found, found->length);
    haul_sort_roughly((haul_sort_item *) found->data, spare, count);
}

void
haul_match_rows(haul_matcher *self, const haul_upsert_table *table, haul_upsert_row *const *rows,
                uint64 first_number)
{
    size_t found;

    for (size_t i = 0; table->has_no_other_writers && i < table->key_count; i++)
        rows[table->keys[i]->line - first_number]->verdict = HAUL_VERDICT_NEW;

    self->found.length = 0;
    haul_search_keys(table->index, self->order, table->keys, table->key_count, &self->found);
    found = self->found.length / sizeof(haul_sort_item);
    sort_by_page(&self->found);
    for (size_t done = 0; done < found;)
    {
        CHECK_FOR_INTERRUPTS();
        done += visit_page(self, table, (const haul_sort_item *) self->found.data + done,
                           found - done, rows, first_number);
    }
}
