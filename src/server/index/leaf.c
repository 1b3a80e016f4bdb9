/*
 * leaf.c: adds sorted entries to one leaf of a B-tree, and logs them.
 *
 * One descent and one lock serve all the entries that belong on a leaf and fit there.  This file
 * only ever adds tuples to a leaf that has room for them.  It stops at an entry that needs more.
 *
 * It keeps to the rules of access/nbtree/README, so others may use the index meanwhile.  Above all,
 * a unique key is added under the write lock on the first leaf that could hold it, and only if
 * that leaf shows that no live row has it.  A leaf is planned first, which may raise an error, and
 * then changed, which may not.  Compare _bt_doinsert().
 */
#include "postgres.h"

#include "access/nbtxlog.h"
#include "access/tableam.h"
#include "access/xloginsert.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/predicate.h"
#include "utils/snapmgr.h"

#include "server/compat/index.h"
#include "server/index/leaf.h"
#include "server/index/sort.h"
#include "server/runtime/fault.h"

/* What the WAL record for one tuple takes beyond the tuple. */
#define RECORD_OVERHEAD 48

/* A posting list takes a tenth of a page at most, so that a split can still choose its place. */
#define MAX_POSTING_SIZE (BLCKSZ / 10)

/* Makes the search key that of an item.  A unique key gets no TID, so it matches any equal key. */
static void
set_search_key(haul_leaf_writer *writer, Size item)
{
    haul_index_batch *batch = writer->batch;
    haul_index_entry *entry = writer->items[item].entry;

    for (int i = 0; i < batch->key_count; i++)
    {
        ScanKey column = &writer->key->scankeys[i];
        bool null;

        column->sk_argument =
            index_getattr(&entry->tuple, i + 1, RelationGetDescr(batch->index), &null);
        column->sk_flags = null ? column->sk_flags | SK_ISNULL : column->sk_flags & ~SK_ISNULL;
    }
    writer->key->scantid = haul_entry_must_be_unique(batch, entry) ? NULL : &entry->tuple.t_tid;
}

static inline int
last_offset(const haul_leaf_writer *writer)
{
    return (int) PageGetMaxOffsetNumber(writer->page);
}

static inline int
compare_with(haul_leaf_writer *writer, int offset)
{
    return _bt_compare(writer->batch->index, writer->key, writer->page, (OffsetNumber) offset);
}

/*
 * Compares the search key with the leaf's high key.  A unique key that equals the high key may go
 * on to the next leaf, so it has to be checked.
 */
static haul_leaf_stop
check_high_key(haul_leaf_writer *writer)
{
    int order = P_RIGHTMOST(BTPageGetOpaque(writer->page)) ? -1 : compare_with(writer, P_HIKEY);

    if (order > 0)
        return HAUL_STOP_ELSEWHERE;
    return order == 0 && writer->key->scantid == NULL ? HAUL_STOP_SAME_KEY : HAUL_STOP_NOT;
}

/*
 * Moves insert_at to the first tuple that is not less than the search key.  After the leaf's first
 * entry that is seldom far, so the search starts with short steps.  Compare _bt_binsrch_insert().
 */
static haul_leaf_stop
find_insert_offset(haul_leaf_writer *writer)
{
    int last = last_offset(writer);
    int low = writer->insert_at;
    int high = last + 1;
    int step = writer->addition_count > 0 ? 0 : last;
    bool equal = false;

    while (low < high)
    {
        int probe = low + Min(step, (high - low) / 2);
        int order = compare_with(writer, probe);

        if (order > 0)
            low = probe + 1;
        else
        {
            high = probe;
            equal = order == 0;
        }
        step = Min(2 * step + 1, last);
    }
    writer->insert_at = (OffsetNumber) low;

    /* With a TID, "equal" means that it falls within a posting list. */
    if (equal)
        return writer->key->scantid == NULL ? HAUL_STOP_SAME_KEY : HAUL_STOP_SERVER;
    return low > last ? check_high_key(writer) : HAUL_STOP_NOT;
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

/* Whether the unique key at insert_at is that of dead rows only, and is on no other leaf. */
static bool
key_has_only_dead_rows(haul_leaf_writer *writer)
{
    for (int offset = writer->insert_at; offset <= last_offset(writer); offset++)
    {
        ItemId item = PageGetItemId(writer->page, offset);

        if (compare_with(writer, offset) != 0)
            return true;
        if (!ItemIdIsDead(item) &&
            has_live_row(writer->batch->heap, (IndexTuple) PageGetItem(writer->page, item)))
            return false;
    }
    return check_high_key(writer) == HAUL_STOP_NOT;
}

static inline bool
keys_are_identical(const haul_index_entry *a, const haul_index_entry *b)
{
    return a->tuple.t_info == b->tuple.t_info &&
           memcmp(a + 1, b + 1, IndexTupleSize(&a->tuple) - sizeof(IndexTupleData)) == 0;
}

/* Whether a later item also belongs before the tuple at insert_at. */
static bool
goes_at_same_offset(haul_leaf_writer *writer, Size item)
{
    set_search_key(writer, item);
    if (writer->insert_at <= last_offset(writer))
        return compare_with(writer, writer->insert_at) < 0;
    return check_high_key(writer) == HAUL_STOP_NOT;
}

/* Takes the next entry, and as many with the same key as can join it in a posting list. */
static IndexTuple
take_tuple(haul_leaf_writer *writer)
{
    haul_sort_item *items = writer->items + writer->next;
    Size key_size = IndexTupleSize(&items->entry->tuple);
    Size size_limit = MAXALIGN_DOWN(Min(writer->room - sizeof(ItemIdData), MAX_POSTING_SIZE));
    ItemPointerData rows[MAX_POSTING_SIZE / sizeof(ItemPointerData)];
    Size count = 1;

    /* In a unique index, only keys with a NULL repeat. */
    bool may_join =
        writer->batch->may_deduplicate && !haul_entry_must_be_unique(writer->batch, items->entry);

    while (may_join && writer->next + count < writer->count &&
           key_size + (count + 1) * sizeof(ItemPointerData) <= size_limit &&
           keys_are_identical(items->entry, items[count].entry))
        haul_prefetch_entry(writer->items, writer->next + count++, writer->count);
    while (count > 1 && !goes_at_same_offset(writer, writer->next + count - 1))
        count /= 2;

    writer->next += count;
    if (count == 1)
        return &items->entry->tuple;
    for (Size i = 0; i < count; i++)
        rows[i] = items[i].entry->tuple.t_tid;
    return _bt_form_posting(&items->entry->tuple, rows, (int) count);
}

/* Finds the place of the next entry, or the reason why it has none on this leaf. */
static haul_leaf_stop
place_next(haul_leaf_writer *writer)
{
    haul_index_entry *entry = writer->items[writer->next].entry;
    bool at_end_of_index =
        P_RIGHTMOST(BTPageGetOpaque(writer->page)) && writer->insert_at > last_offset(writer);
    haul_leaf_stop stop = HAUL_STOP_NOT;

    haul_prefetch_entry(writer->items, writer->next, writer->count);
    if (writer->addition_count > 0 && haul_entry_must_be_unique(writer->batch, entry) &&
        haul_compare_keys(writer->batch, writer->items[writer->next - 1].entry, entry) == 0)
        return HAUL_STOP_SAME_KEY;
    if (!at_end_of_index)
    {
        set_search_key(writer, writer->next);

        /* If the batch has few entries for many leaves, the second is seldom for the same leaf. */
        if (writer->addition_count == 1 && check_high_key(writer) == HAUL_STOP_ELSEWHERE)
            return HAUL_STOP_ELSEWHERE;
        stop = find_insert_offset(writer);
        if (stop == HAUL_STOP_SAME_KEY && key_has_only_dead_rows(writer))
        {
            writer->key->scantid = &entry->tuple.t_tid;
            stop = find_insert_offset(writer);
        }
    }
    if (stop == HAUL_STOP_NOT && IndexTupleSize(&entry->tuple) + sizeof(ItemIdData) > writer->room)
        return HAUL_STOP_SERVER;
    return stop;
}

/* Lists the additions to the leaf without changing it, and returns why there are no more. */
static haul_leaf_stop
plan_leaf(haul_leaf_writer *writer)
{
    writer->insert_at = P_FIRSTDATAKEY(BTPageGetOpaque(writer->page));
    writer->room = PageGetExactFreeSpace(writer->page);
    writer->addition_count = 0;

    while (writer->next < writer->count)
    {
        haul_leaf_stop stop = place_next(writer);
        haul_leaf_addition *added;

        if (stop != HAUL_STOP_NOT)
            return stop;
        Assert(writer->addition_count < (int) MaxIndexTuplesPerPage);
        added = &writer->additions[writer->addition_count];
        added->offset = (OffsetNumber) (writer->insert_at + writer->addition_count++);
        added->tuple = take_tuple(writer);
        Assert(IndexTupleSize(added->tuple) + sizeof(ItemIdData) <= writer->room);
        writer->room -= IndexTupleSize(added->tuple) + sizeof(ItemIdData);
    }
    return HAUL_STOP_ELSEWHERE;
}

/* Writes the WAL record that _bt_insertonpg() writes for a tuple added to a leaf. */
static void
log_addition(Buffer leaf, const haul_leaf_addition *added)
{
    xl_btree_insert record = {.offnum = added->offset};
    XLogRecPtr end;

    XLogBeginInsert();
    XLogRegisterData((char *) &record, SizeOfBtreeInsert);
    XLogRegisterBuffer(0, leaf, REGBUF_STANDARD);
    XLogRegisterBufData(0, (char *) added->tuple, (int) IndexTupleSize(added->tuple));
    end = XLogInsert(RM_BTREE_ID, XLOG_BTREE_INSERT_LEAF);
    PageSetLSN(BufferGetPage(leaf), end);
}

/*
 * Makes the planned additions.  The WAL gets a record for each, or a page image if that is shorter.
 */
static void
change_leaf(haul_leaf_writer *writer, Buffer leaf)
{
    Relation index = writer->batch->index;
    Size records_size = PageGetExactFreeSpace(writer->page) - writer->room +
                        (Size) writer->addition_count * RECORD_OVERHEAD;
    bool as_image = records_size > BLCKSZ - writer->room;
    bool logged = RelationNeedsWAL(index);

    Assert(P_ISLEAF(BTPageGetOpaque(writer->page)) && !P_IGNORE(BTPageGetOpaque(writer->page)) &&
           !P_INCOMPLETE_SPLIT(BTPageGetOpaque(writer->page)));
    CheckForSerializableConflictIn(index, NULL, BufferGetBlockNumber(leaf));
    HAUL_FAULT_POINT("leaf_planned");

    START_CRIT_SECTION();
    MarkBufferDirty(leaf);
    for (int i = 0; i < writer->addition_count; i++)
    {
        const haul_leaf_addition *added = &writer->additions[i];

        if (PageAddItem(writer->page, (Item) added->tuple, IndexTupleSize(added->tuple),
                        added->offset, false, false) == InvalidOffsetNumber)
            elog(PANIC, "no room for a planned tuple in block %u of index \"%s\"",
                 BufferGetBlockNumber(leaf), RelationGetRelationName(index));
        if (logged && !as_image)
            log_addition(leaf, added);
    }
    Assert(PageGetExactFreeSpace(writer->page) == writer->room);
    HAUL_FAULT_POINT("leaf_changed");
    if (logged && as_image)
        log_newpage_buffer(leaf, true);
    END_CRIT_SECTION();

    for (int i = 0; i < writer->addition_count; i++)
        if (BTreeTupleIsPosting(writer->additions[i].tuple))
            pfree(writer->additions[i].tuple);
}

Buffer
haul_leaf_lock(haul_leaf_writer *writer)
{
    Buffer leaf;

    *writer->batch->pool->line = writer->items[writer->next].entry->line;
    set_search_key(writer, writer->next);
    leaf = haul_btree_lock_leaf(writer->batch->index, writer->batch->heap, writer->key);
    writer->page = BufferGetPage(leaf);
    return leaf;
}

bool
haul_leaf_covers(haul_leaf_writer *writer, Size item)
{
    set_search_key(writer, item);
    return check_high_key(writer) == HAUL_STOP_NOT;
}

haul_leaf_stop
haul_leaf_fill(haul_leaf_writer *writer, Buffer leaf)
{
    haul_leaf_stop stop = plan_leaf(writer);

    if (writer->addition_count > 0)
        change_leaf(writer, leaf);
    return stop;
}

void
haul_insert_entry(haul_index_batch *batch, haul_index_entry *entry)
{
    *batch->pool->line = entry->line;
    _bt_doinsert(batch->index, &entry->tuple,
                 batch->info->ii_Unique ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO, false, batch->heap);
}
