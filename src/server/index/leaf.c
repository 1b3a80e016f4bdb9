/*
 * leaf.c: places sorted entries on one leaf of a B-tree, and adds them if they are few.
 *
 * One descent and one lock serve all the entries that belong on a leaf.  This file only ever adds
 * tuples to a leaf that has room for them.  It stops at an entry that needs the server.
 *
 * It keeps to the rules of access/nbtree/README, so others may use the index meanwhile.  Above all,
 * a unique key is added under the write lock on the first leaf that could hold it, and only if
 * that leaf shows that no live row has it.  Entries are placed first, which may raise an error, and
 * then the leaf is changed, which may not.  Compare _bt_doinsert().
 */
#include "postgres.h"

#include "access/nbtxlog.h"
#include "access/tableam.h"
#include "access/xloginsert.h"
#include "storage/bufmgr.h"
#include "storage/predicate.h"
#include "utils/snapmgr.h"

#include "server/compat/index.h"
#include "server/index/leaf.h"
#include "server/runtime/fault.h"

/* How far ahead to fetch entries, which lie in the cache of the core that merged them. */
#define PREFETCH_BYTES 1024

/* Makes the search key that of an entry.  A unique key gets no TID, so it matches any equal key. */
static void
set_search_key(haul_leaf_writer *writer, const haul_index_entry *entry)
{
    haul_index_batch *batch = writer->batch;
    IndexTuple tuple = haul_entry_tuple(entry);

    for (int i = 0; i < batch->order.key_count; i++)
    {
        ScanKey column = &writer->key->scankeys[i];
        bool null;

        column->sk_argument = index_getattr(tuple, i + 1, RelationGetDescr(batch->index), &null);
        column->sk_flags = null ? column->sk_flags | SK_ISNULL : column->sk_flags & ~SK_ISNULL;
    }
    writer->key->scantid =
        haul_key_must_be_unique(&batch->order, &entry->tuple) ? NULL : &tuple->t_tid;
}

void
haul_leaf_lock(haul_leaf_writer *writer)
{
    haul_index_batch *batch = writer->batch;

    *batch->pool->line = writer->entries[writer->next]->line;
    set_search_key(writer, writer->entries[writer->next]);
    writer->stack =
        haul_btree_search(batch->index, batch->heap, writer->key, &writer->leaf, BT_WRITE);
    writer->page = BufferGetPage(writer->leaf);
}

void
haul_leaf_unlock(haul_leaf_writer *writer)
{
    if (BufferIsValid(writer->leaf))
        _bt_relbuf(writer->batch->index, writer->leaf);
    haul_btree_free_stack(writer->stack);
    writer->leaf = InvalidBuffer;
    writer->stack = NULL;
}

/* Whether an entry is within the high key.  An equal unique key may be on the next leaf too. */
static bool
is_covered(haul_leaf_writer *writer, Size number)
{
    int order;

    set_search_key(writer, writer->entries[number]);
    order = _bt_compare(writer->batch->index, writer->key, writer->page, P_HIKEY);
    return order < 0 || (order == 0 && writer->key->scantid != NULL);
}

/* Returns the first entry that the leaf does not cover, by steps that double and then halve. */
static Size
find_uncovered(haul_leaf_writer *writer)
{
    Size low = writer->next;
    Size high = writer->end;

    if (P_RIGHTMOST(BTPageGetOpaque(writer->page)))
        return high;
    for (Size step = 0; low < high; step = Min(2 * step + 1, high))
    {
        Size probe = low + Min(step, (high - low) / 2);

        if (is_covered(writer, probe))
            low = probe + 1;
        else
            high = probe;
    }
    return low;
}

static inline IndexTuple
tuple_at(const haul_leaf_writer *writer, int offset)
{
    return (IndexTuple) PageGetItem(writer->page, PageGetItemId(writer->page, offset));
}

/* Compares an entry with a tuple.  By TID, "equal" means that it falls within a posting list. */
static inline int
compare_with(const haul_leaf_writer *writer, const haul_index_entry *entry, int offset, bool by_tid)
{
    IndexTuple tuple = tuple_at(writer, offset);
    ItemPointer tid = &haul_entry_tuple(entry)->t_tid;
    int order = haul_compare_keys(&writer->batch->order, &entry->tuple, (haul_index_tuple *) tuple);

    if (order != 0 || !by_tid)
        return order;
    if (ItemPointerCompare(tid, BTreeTupleGetMaxHeapTID(tuple)) > 0)
        return 1;
    return ItemPointerCompare(tid, BTreeTupleGetHeapTID(tuple)) < 0 ? -1 : 0;
}

/*
 * Moves *offset on to the first tuple that is not less than the entry, and returns whether that is
 * equal.  After the leaf's first entry it is seldom far, so the search starts with short steps.
 * Compare _bt_binsrch_insert().
 */
static inline bool
find_offset(const haul_leaf_writer *writer, const haul_index_entry *entry, bool by_tid, int *offset)
{
    int last = (int) PageGetMaxOffsetNumber(writer->page);
    int low = *offset;
    int high = last + 1;
    bool equal = false;

    for (int step = writer->placed > 0 ? 0 : last; low < high; step = Min(2 * step + 1, last))
    {
        int probe = low + Min(step, (high - low) / 2);
        int order = compare_with(writer, entry, probe, by_tid);

        if (order > 0)
            low = probe + 1;
        else
        {
            high = probe;
            equal = order == 0;
        }
    }
    *offset = low;
    return equal;
}

/*
 * Whether an index tuple points to a row that is live or in progress.  Compare _bt_check_unique().
 */
static bool
has_live_row(Relation heap, IndexTuple tuple)
{
    int count = BTreeTupleIsPosting(tuple) ? BTreeTupleGetNPosting(tuple) : 1;
    SnapshotData dirty;

    InitDirtySnapshot(dirty);
    for (int i = 0; i < count; i++)
    {
        ItemPointerData row = BTreeTupleGetHeapTID(tuple)[i];

        if (table_index_fetch_tuple_check(heap, &row, &dirty, NULL))
            return true;
    }
    return false;
}

/* Whether the entry's key, whose first tuple is at that offset, is that of dead rows only. */
static bool
key_has_only_dead_rows(const haul_leaf_writer *writer, const haul_index_entry *entry, int offset)
{
    for (; offset <= (int) PageGetMaxOffsetNumber(writer->page) &&
           compare_with(writer, entry, offset, /* by_tid = */ false) == 0;
         offset++)
        if (!ItemIdIsDead(PageGetItemId(writer->page, offset)) &&
            has_live_row(writer->batch->heap, tuple_at(writer, offset)))
            return false;
    return true;
}

bool
haul_leaf_has_dead_tuples(const haul_leaf_writer *writer)
{
    for (int offset = P_FIRSTDATAKEY(BTPageGetOpaque(writer->page));
         offset <= (int) PageGetMaxOffsetNumber(writer->page); offset++)
        if (ItemIdIsDead(PageGetItemId(writer->page, offset)))
            return true;
    return false;
}

static inline Size
room_for(const haul_index_entry *entry)
{
    return IndexTupleSize(haul_entry_tuple(entry)) + sizeof(ItemIdData);
}

haul_leaf_stop
haul_leaf_place(haul_leaf_writer *writer)
{
    Size uncovered = find_uncovered(writer);
    Size room = PageGetExactFreeSpace(writer->page);
    int last = (int) PageGetMaxOffsetNumber(writer->page);
    int offset = P_FIRSTDATAKEY(BTPageGetOpaque(writer->page));
    uint64 bound = 0; /* an entry with a lesser prefix goes before the tuple at `offset` */
    bool has_dead_key = false;

    writer->placed = writer->placed_bytes = 0;
    for (Size number = writer->next; number < uncovered; number++)
    {
        const haul_index_entry *entry = writer->entries[number];
        bool is_unique = haul_key_must_be_unique(&writer->batch->order, &entry->tuple);
        bool was_overfull = writer->placed_bytes > room;
        bool searches = offset <= last && entry->prefix >= bound;

        __builtin_prefetch((const char *) entry + PREFETCH_BYTES);
        if (searches && find_offset(writer, entry, !is_unique, &offset))
        {
            if (!is_unique)
                return HAUL_STOP_SERVER;
            if (was_overfull)
                return HAUL_STOP_ELSEWHERE;
            if (!key_has_only_dead_rows(writer, entry, offset))
                return HAUL_STOP_SAME_KEY;
            if (find_offset(writer, entry, /* by_tid = */ true, &offset))
                return HAUL_STOP_SERVER;
            has_dead_key = true;
        }
        if (searches && offset <= last && !writer->batch->order.is_opaque)
            bound = haul_key_prefix(&writer->batch->order,
                                    (haul_index_tuple *) tuple_at(writer, offset));

        /* The server deletes what it can before it splits.  Compare _bt_findinsertloc(). */
        if (!was_overfull && writer->placed_bytes + room_for(entry) > room &&
            (has_dead_key || haul_leaf_has_dead_tuples(writer)))
            return HAUL_STOP_SERVER;
        writer->offsets[writer->placed++] = (OffsetNumber) offset;
        writer->placed_bytes += room_for(entry);
    }

    /* The descent was for the first entry, so if that is not covered, it equals the high key. */
    return uncovered == writer->next ? HAUL_STOP_SAME_KEY : HAUL_STOP_ELSEWHERE;
}

/* Writes the WAL record that _bt_insertonpg() writes for a tuple added to a leaf. */
static void
log_addition(Buffer leaf, IndexTuple tuple, OffsetNumber offset)
{
    xl_btree_insert record = {.offnum = offset};
    XLogRecPtr end;

    XLogBeginInsert();
    XLogRegisterData((char *) &record, SizeOfBtreeInsert);
    XLogRegisterBuffer(0, leaf, REGBUF_STANDARD);
    XLogRegisterBufData(0, (char *) tuple, (int) IndexTupleSize(tuple));
    end = XLogInsert(RM_BTREE_ID, XLOG_BTREE_INSERT_LEAF);
    PageSetLSN(BufferGetPage(leaf), end);
}

bool
haul_leaf_add(haul_leaf_writer *writer)
{
    Relation index = writer->batch->index;
    Size added = 0;

    Assert(P_ISLEAF(BTPageGetOpaque(writer->page)) && !P_IGNORE(BTPageGetOpaque(writer->page)) &&
           !P_INCOMPLETE_SPLIT(BTPageGetOpaque(writer->page)));
    CheckForSerializableConflictIn(index, NULL, BufferGetBlockNumber(writer->leaf));
    HAUL_FAULT_POINT("leaf_planned");

    START_CRIT_SECTION();
    for (; added < writer->placed &&
           room_for(writer->entries[writer->next]) <= PageGetExactFreeSpace(writer->page);
         added++)
    {
        IndexTuple tuple = haul_entry_tuple(writer->entries[writer->next++]);
        OffsetNumber offset = (OffsetNumber) (writer->offsets[added] + added);

        if (PageAddItem(writer->page, (void *) tuple, IndexTupleSize(tuple), offset, false,
                        false) == InvalidOffsetNumber)
            elog(PANIC, "no room for a planned tuple in block %u of index \"%s\"",
                 BufferGetBlockNumber(writer->leaf), RelationGetRelationName(index));
        MarkBufferDirty(writer->leaf);
        if (RelationNeedsWAL(index))
            log_addition(writer->leaf, tuple, offset);
    }
    if (added > 0 && !RelationNeedsWAL(index))
        haul_btree_set_fake_lsn(index, writer->leaf);
    HAUL_FAULT_POINT("leaf_changed");
    END_CRIT_SECTION();
    return added == writer->placed;
}

void
haul_insert_entry(haul_index_batch *batch, const haul_index_entry *entry)
{
    *batch->pool->line = entry->line;
    _bt_doinsert(batch->index, haul_entry_tuple(entry),
                 batch->order.is_unique ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO, false, batch->heap);
}
