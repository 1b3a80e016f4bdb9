/*
 * rewrite.c: merges many entries with a leaf's tuples, and builds the leaves that they fill.
 *
 * The core plans the leaves, which are then written from left to right, each once and whole.  Each
 * step replaces the current leaf with a finished one, and adds a sibling with only the old tuples
 * that lie beyond it.  That sibling is the next step's current leaf.  At the right edge of an index
 * it is empty, so an empty index is filled from the bottom and no tuple is ever moved.
 *
 * The server releases the leaves when it adds a downlink.  The entries' places, and the uniqueness
 * of their keys, still hold for the next step only if the sibling is found unchanged.
 */
#include "postgres.h"

#include "server/compat/index.h"
#include "server/index/page.h"
#include "server/index/rewrite.h"
#include "server/runtime/fault.h"

/* What the WAL record for one tuple takes beyond the tuple. */
#define RECORD_OVERHEAD 48

/* An empty leaf's room for tuples and line pointers. */
#define LEAF_ROOM (BLCKSZ - SizeOfPageHeaderData - MAXALIGN(sizeof(BTPageOpaqueData)))

/* What a high key can take beyond the key from which it is made: a TID, and its line pointer. */
#define HIGH_KEY_EXTRA (MAXALIGN(sizeof(ItemPointerData)) + sizeof(ItemIdData))

typedef struct rewrite
{
    haul_leaf_writer *writer;
    haul_leaf_item *items;
    Size count;
    Size old_end;        /* no item from this one on is old */
    IndexTuple high_key; /* the leaf's, which passes to the last of the new leaves; or NULL */
    Size high_key_room;
    PGAlignedBlock original; /* the old items point into this copy of the leaf */
    PGAlignedBlock left;
    PGAlignedBlock right;
} rewrite;

/*
 * Whether writing that many leaves takes no more WAL than the server's inserts would.  Those log
 * each entry, and half a page for each split.
 */
static bool
saves_wal(const haul_leaf_writer *writer, Size leaves)
{
    return LEAF_ROOM - PageGetExactFreeSpace(writer->page) <=
           writer->placed * RECORD_OVERHEAD + (leaves - 1) * BLCKSZ / 2;
}

/* Appends the old tuples from *offset up to `end` to the items. */
static void
list_old_tuples(rewrite *self, int *offset, int end)
{
    const haul_key_order *order = &self->writer->batch->order;
    Page page = self->original.data;

    for (; *offset < end; ++*offset)
    {
        IndexTuple tuple = (IndexTuple) PageGetItem(page, PageGetItemId(page, *offset));
        bool is_posting = BTreeTupleIsPosting(tuple);
        haul_leaf_item *item = &self->items[self->count++];

        *item = (haul_leaf_item){.tuple = (haul_index_tuple *) tuple,
                                 .key_size = is_posting ? BTreeTupleGetPostingOffset(tuple)
                                                        : IndexTupleSize(tuple),
                                 .tid_count = is_posting ? BTreeTupleGetNPosting(tuple) : 1,
                                 .is_old = true};
        if (item > self->items)
            item->likeness = (uint8) haul_key_likeness(order, item[-1].tuple, item->tuple);
        self->old_end = self->count;
    }
}

/* Lists the old tuples and the placed entries, in the order of the index. */
static void
list_items(rewrite *self)
{
    const haul_leaf_writer *writer = self->writer;
    const haul_index_entry **entries = writer->entries + writer->next;
    const uint8 *likenesses = writer->likeness + writer->next;
    Page page = memcpy(self->original.data, writer->page, BLCKSZ);
    int offset = P_FIRSTDATAKEY(BTPageGetOpaque(page));

    self->count = self->old_end = self->high_key_room = 0;
    self->high_key = NULL;
    if (!P_RIGHTMOST(BTPageGetOpaque(page)))
    {
        self->high_key = (IndexTuple) PageGetItem(page, PageGetItemId(page, P_HIKEY));
        self->high_key_room = IndexTupleSize(self->high_key) + sizeof(ItemIdData);
    }
    for (Size i = 0; i < writer->placed; i++)
    {
        const haul_index_tuple *tuple = &entries[i]->tuple;
        int likeness = i > 0 ? likenesses[i] : 0;
        haul_leaf_item *item;

        if (offset < writer->offsets[i])
        {
            list_old_tuples(self, &offset, writer->offsets[i]);
            likeness =
                haul_key_likeness(&writer->batch->order, self->items[self->count - 1].tuple, tuple);
        }
        item = &self->items[self->count++];
        item->tuple = tuple;
        item->key_size = tuple->info & INDEX_SIZE_MASK;
        item->tid_count = 1;
        item->likeness = (uint8) likeness;
        item->is_old = false;
    }
    list_old_tuples(self, &offset, (int) PageGetMaxOffsetNumber(page) + 1);
}

/* Has the core divide the items among leaves, and returns how many those are. */
static Size
plan_leaves(rewrite *self)
{
    const haul_leaf_writer *writer = self->writer;
    const haul_index_batch *batch = writer->batch;
    bool is_rightmost = self->high_key == NULL;
    haul_leaf_rules rules = {.order = &batch->order,
                             .page_size = BLCKSZ,
                             .room = LEAF_ROOM,
                             .largest_tuple = haul_btree_tuple_limit(),
                             .high_key_room = self->high_key_room,
                             .fillfactor = BTGetFillFactor(batch->index),
                             .may_deduplicate = batch->may_deduplicate,
                             .may_pack = is_rightmost && writer->may_pack};
    Size leaves =
        haul_plan_leaves(&rules, self->items, self->count, writer->ends, writer->workspace);
    Size entries_end = self->count;

    /* Old tuples beyond the last entry's leaf stay on one page, so no blocks are added for them. */
    while (self->items[entries_end - 1].is_old)
        entries_end--;
    while (leaves > 2 && writer->ends[leaves - 3] >= entries_end)
        writer->ends[--leaves - 1] = (uint16) self->count;
    return leaves;
}

/* Adds a line pointer and room for a tuple after the page's others.  Compare PageAddItem(). */
static inline char *
add_room(Page page, Size size)
{
    PageHeader header = (PageHeader) page;
    ItemIdData pointer;

    if (unlikely(header->pd_lower + sizeof(ItemIdData) + size > header->pd_upper))
        elog(ERROR, "the tuples that were planned for a leaf do not fit on it");
    header->pd_upper -= size;
    pointer = (ItemIdData){.lp_off = header->pd_upper, .lp_flags = LP_NORMAL, .lp_len = size};
    memcpy((char *) page + header->pd_lower, &pointer, sizeof(pointer));
    header->pd_lower += sizeof(ItemIdData);
    return (char *) page + header->pd_upper;
}

static inline void
add_tuple(Page page, const void *tuple)
{
    Size size = IndexTupleSize((IndexTuple) tuple);

    if (size == 2 * sizeof(IndexTupleData))
        memcpy(add_room(page, size), tuple, 2 * sizeof(IndexTupleData));
    else if (size == 3 * sizeof(IndexTupleData))
        memcpy(add_room(page, size), tuple, 3 * sizeof(IndexTupleData));
    else
        memcpy(add_room(page, size), tuple, size);
}

/* Adds one posting list with the TIDs of those items.  Compare _bt_form_posting(). */
static void
add_posting(Page page, const haul_leaf_item *items, Size count, Size tids)
{
    Size size = haul_leaf_tuple_size(items->key_size, tids);
    IndexTuple posting = memcpy(add_room(page, size), items->tuple, items->key_size);
    ItemPointer to;

    posting->t_info = (posting->t_info & ~INDEX_SIZE_MASK) | size;
    BTreeTupleSetPosting(posting, (uint16) tids, items->key_size);
    to = BTreeTupleGetPosting(posting);
    for (const haul_leaf_item *item = items; item < items + count; to += item++->tid_count)
    {
        if (item->tid_count == 1)
            memcpy(to, &item->tuple->tid, sizeof(ItemPointerData));
        else
            memcpy(to, (const char *) item->tuple + item->key_size,
                   item->tid_count * sizeof(ItemPointerData));
    }
}

/* Starts a leaf.  Replay expects its tuples to lie in the order of their line pointers. */
static void
start_page(Page page, IndexTuple high_key)
{
    _bt_pageinit(page, BLCKSZ);
    if (high_key != NULL)
        add_tuple(page, high_key);
}

/* Builds a leaf of the items from `first` up to `end`, and returns how many of them are new. */
static Size
build_page(const rewrite *self, Page page, IndexTuple high_key, Size first, Size end)
{
    const haul_leaf_item *items = self->items;
    Size entries = 0;

    start_page(page, high_key);
    for (Size start = first, stop; start < end; start = stop)
    {
        Size tids = 0;

        for (stop = start; stop == start || (stop < end && items[stop].joins); stop++)
        {
            tids += items[stop].tid_count;
            entries += !items[stop].is_old;
        }
        if (stop == start + 1)
            add_tuple(page, items[start].tuple);
        else
            add_posting(page, items + start, stop - start, tids);
    }
    return entries;
}

/* Returns `end`, or an earlier end if the items from `first` and their high key do not fit. */
static Size
fitting_end(const rewrite *self, Size first, Size end)
{
    const haul_leaf_item *items = self->items;

    /* A posting list that starts anew on this leaf needs its key, its first TID and its padding. */
    Size bytes = items[first].joins ? items[first].key_size + HIGH_KEY_EXTRA + MAXIMUM_ALIGNOF : 0;

    for (Size i = first; i < end; i++)
        bytes += items[i].weight;
    while (end > first + 1 && bytes + (end < self->count ? items[end].key_size + HIGH_KEY_EXTRA
                                                         : self->high_key_room) >
                                  LEAF_ROOM)
        bytes -= items[--end].weight;
    return end;
}

/*
 * Writes the items from `first` up to `end` on the locked leaf, and adds its sibling.  That gets
 * all the other items if `ends_plan`, and otherwise the old ones.  Returns the sibling's block.
 */
static BlockNumber
write_and_split(rewrite *self, Size first, Size end, bool ends_plan)
{
    haul_leaf_writer *writer = self->writer;
    IndexTuple high_key =
        _bt_truncate(writer->batch->index, (IndexTuple) self->items[end - 1].tuple,
                     (IndexTuple) self->items[end].tuple, writer->key);

    writer->next += build_page(self, self->left.data, high_key, first, end);
    pfree(high_key);
    if (ends_plan)
        writer->next += build_page(self, self->right.data, self->high_key, end, self->count);
    else
    {
        start_page(self->right.data, self->high_key);
        for (Size i = end; i < self->old_end; i++)
            if (self->items[i].is_old)
                add_tuple(self->right.data, self->items[i].tuple);
    }
    return haul_split_leaf(writer, self->left.data, self->right.data);
}

/* Writes the planned leaves, for as long as no other backend changes the one that is next. */
static void
write_leaves(rewrite *self, Size leaves)
{
    haul_leaf_writer *writer = self->writer;
    Size last_entry = writer->next + writer->placed;
    Size first = 0;

    for (Size leaf = 0;; leaf = Min(leaf + 1, leaves - 1))
    {
        Size end = fitting_end(self, first, writer->ends[leaf]);
        BlockNumber sibling;

        if (end == self->count)
        {
            writer->next += build_page(self, self->left.data, self->high_key, first, end);
            haul_replace_leaf(writer, self->left.data);
            break;
        }
        sibling = write_and_split(self, first, end,
                                  leaf + 2 >= leaves &&
                                      fitting_end(self, end, self->count) == self->count);
        if (writer->next == last_entry)
            break;
        HAUL_FAULT_POINT("leaf_written");
        CHECK_FOR_INTERRUPTS();
        haul_reserve_leaf_blocks(writer, leaves - Min(leaf + 2, leaves));

        haul_leaf_lock(writer);
        if (BufferGetBlockNumber(writer->leaf) != sibling ||
            memcmp(writer->page, self->right.data, BLCKSZ) != 0)
            break;
        first = end;
    }
    haul_leaf_unlock(writer);
}

bool
haul_rewrite_leaf(haul_leaf_writer *writer)
{
    Size bytes = LEAF_ROOM - PageGetExactFreeSpace(writer->page) + writer->placed_bytes;
    rewrite self;
    Size leaves;

    /* Only the server removes dead tuples, and a new page would forget which they are. */
    if (!saves_wal(writer, bytes / LEAF_ROOM + 1) || haul_leaf_has_dead_tuples(writer))
        return false;
    self.writer = writer;
    self.items = writer->items;
    list_items(&self);
    leaves = plan_leaves(&self);
    if (!saves_wal(writer, leaves))
        return false;
    write_leaves(&self, leaves);
    return true;
}
