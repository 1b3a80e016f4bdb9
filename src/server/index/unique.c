/*
 * unique.c: deals with entries whose key a unique index holds already.
 *
 * Entries arrive in key order, but the error must be about the earliest line.  So a duplicate is
 * set aside, and once every batch is in, the server is given the duplicates in stock COPY's order,
 * and refuses the first.  Only the earliest are kept, so that memory is bounded.
 *
 * A key that another transaction is inserting or deleting is waited for on the spot.  Going on
 * would let two loads of the same keys overtake each other, and then each would wait for the other.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/snapmgr.h"

#include "server/compat/index.h"
#include "server/index/leaf.h"
#include "server/index/unique.h"

/* How many duplicates are kept, when twice as many have been set aside. */
#define KEPT_DUPLICATES 1000

/* Who holds a key. */
typedef enum key_holder
{
    HELD_BY_NOBODY,
    HELD_IN_DOUBT, /* a transaction in progress, which has now been waited for */
    HELD_BY_OTHERS,
    HELD_BY_US
} key_holder;

typedef struct duplicate
{
    haul_index_batch *batch;
    bool precedes_dropped;  /* later duplicates were dropped, so the load cannot go on */
    haul_index_entry entry; /* its key follows */
} duplicate;

/*
 * Makes the scan keys that find the entry's key.  Compare check_exclusion_or_unique_constraint().
 */
static void
make_scan_keys(haul_index_batch *batch, const haul_index_entry *entry, ScanKey keys)
{
    IndexInfo *info = batch->info;

    if (info->ii_UniqueProcs == NULL)
    {
        MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(info));

        BuildSpeculativeIndexInfo(batch->index, info);
        MemoryContextSwitchTo(caller);
    }
    for (int i = 0; i < batch->order.key_count; i++)
    {
        bool null;
        Datum value =
            index_getattr(haul_entry_tuple(entry), i + 1, RelationGetDescr(batch->index), &null);

        ScanKeyEntryInitialize(&keys[i], null ? SK_ISNULL | SK_SEARCHNULL : 0, (AttrNumber) (i + 1),
                               info->ii_UniqueStrats[i], InvalidOid,
                               batch->index->rd_indcollation[i], info->ii_UniqueProcs[i], value);
    }
}

/* Says who holds a key, from its row and the dirty snapshot that has just found that row. */
static key_holder
judge_row(Relation heap, TupleTableSlot *row, const SnapshotData *dirty)
{
    HeapTupleHeader header = ExecFetchSlotHeapTuple(row, false, NULL)->t_data;

    if (TransactionIdIsValid(dirty->xmin) || TransactionIdIsValid(dirty->xmax))
        return HELD_IN_DOUBT;
    if (haul_storage_is_new(heap) ||
        TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(header)))
        return HELD_BY_US;
    return HELD_BY_OTHERS;
}

/* Searches the index for the entry's key, and waits for a transaction that is changing its row. */
static key_holder
find_holder(haul_index_batch *batch, const haul_index_entry *entry)
{
    TupleTableSlot *row = table_slot_create(batch->heap, NULL);
    key_holder holder = HELD_BY_NOBODY;
    ScanKeyData keys[INDEX_MAX_KEYS];
    SnapshotData dirty;
    IndexScanDesc scan;

    InitDirtySnapshot(dirty);
    make_scan_keys(batch, entry, keys);
    scan = haul_index_beginscan(batch->heap, batch->index, &dirty, batch->order.key_count);
    index_rescan(scan, keys, batch->order.key_count, NULL, 0);
    if (index_getnext_slot(scan, ForwardScanDirection, row))
        holder = judge_row(batch->heap, row, &dirty);
    index_endscan(scan);
    ExecDropSingleTupleTableSlot(row);

    if (holder == HELD_IN_DOUBT && dirty.speculativeToken != 0)
        SpeculativeInsertionWait(dirty.xmin, dirty.speculativeToken);
    else if (holder == HELD_IN_DOUBT)
        XactLockTableWait(TransactionIdIsValid(dirty.xmin) ? dirty.xmin : dirty.xmax, batch->index,
                          &haul_entry_tuple(entry)->t_tid, XLTW_InsertIndex);
    return holder;
}

/* Orders duplicates as stock COPY would meet them: by line, and then by index. */
static int
compare_duplicates(const ListCell *a_cell, const ListCell *b_cell)
{
    const duplicate *a = lfirst(a_cell);
    const duplicate *b = lfirst(b_cell);

    if (a->entry.line != b->entry.line)
        return a->entry.line < b->entry.line ? -1 : 1;
    return a->batch->position - b->batch->position;
}

/* Keeps only the earliest duplicates.  The load must then fail, since it lacks the others. */
static void
drop_later_duplicates(haul_entry_pool *pool)
{
    ListCell *cell;
    duplicate *last;

    list_sort(pool->duplicates, compare_duplicates);
    for_each_from(cell, pool->duplicates, KEPT_DUPLICATES) pfree(lfirst(cell));
    pool->duplicates = list_truncate(pool->duplicates, KEPT_DUPLICATES);
    last = llast(pool->duplicates);
    last->precedes_dropped = true;
    pool->first_duplicate_line = Min(pool->first_duplicate_line, last->entry.line);
}

/* Keeps a copy of a duplicate for haul_raise_first_duplicate(). */
static void
set_aside(haul_index_batch *batch, const haul_index_entry *entry)
{
    MemoryContext caller = MemoryContextSwitchTo(batch->pool->memory);
    duplicate *found = palloc(offsetof(duplicate, entry) + haul_entry_size(entry));

    found->batch = batch;
    found->precedes_dropped = false;
    memcpy((char *) found + offsetof(duplicate, entry), entry, haul_entry_size(entry));
    batch->pool->duplicates = lappend(batch->pool->duplicates, found);
    batch->pool->has_duplicate = true;
    MemoryContextSwitchTo(caller);
    if (list_length(batch->pool->duplicates) == 2 * KEPT_DUPLICATES)
        drop_later_duplicates(batch->pool);
}

void
haul_unique_insert(haul_index_batch *batch, const haul_index_entry *entry)
{
    haul_entry_pool *pool = batch->pool;
    key_holder holder;

    /* The load is sure to fail before this line. */
    if (entry->line > pool->first_duplicate_line)
        return;

    *pool->line = entry->line;
    do
        holder = find_holder(batch, entry);
    while (holder == HELD_IN_DOUBT);

    /* Nobody else can delete our rows. */
    if (holder == HELD_BY_US)
        pool->first_duplicate_line = entry->line;
    if (holder == HELD_BY_US || holder == HELD_BY_OTHERS)
        set_aside(batch, entry);
    else
        haul_insert_entry(batch, entry);
}

/* Raises the error of _bt_check_unique() for a key that was taken when the load looked for it. */
static void
raise_duplicate(const duplicate *found)
{
    Relation index = found->batch->index;
    Datum values[INDEX_MAX_KEYS];
    bool nulls[INDEX_MAX_KEYS];
    char *key;

    index_deform_tuple(haul_entry_tuple(&found->entry), RelationGetDescr(index), values, nulls);
    key = BuildIndexValueDescription(index, values, nulls);
    ereport(ERROR, (errcode(ERRCODE_UNIQUE_VIOLATION),
                    errmsg("duplicate key value violates unique constraint \"%s\"",
                           RelationGetRelationName(index)),
                    key != NULL ? errdetail("Key %s already exists.", key) : 0,
                    errtableconstraint(found->batch->heap, RelationGetRelationName(index))));
}

void
haul_raise_first_duplicate(haul_entry_pool *pool)
{
    ListCell *cell;

    list_sort(pool->duplicates, compare_duplicates);
    foreach(cell, pool->duplicates)
    {
        duplicate *found = lfirst(cell);

        CHECK_FOR_INTERRUPTS();
        haul_insert_entry(found->batch, &found->entry);
        if (found->precedes_dropped)
            raise_duplicate(found);
    }
    if (pool->first_duplicate_line != PG_UINT64_MAX)
        ereport(ERROR, (errcode(ERRCODE_INDEX_CORRUPTED),
                        errmsg("a unique index accepted a key that a search had found in it"),
                        errhint("Check that the operator class agrees with itself on equality.")));
    list_free_deep(pool->duplicates);
    pool->duplicates = NIL;
    pool->has_duplicate = false;
}
