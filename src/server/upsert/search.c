/*
 * search.c: reads a B-tree's leaves under a share lock, and stays on a leaf for as long as the keys
 * fall within it.  Compare _bt_first(), and the scan of _bt_check_unique().
 *
 * Like the probe of INSERT ... ON CONFLICT, this takes no predicate lock on the index.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"

#include "server/compat/index.h"
#include "server/upsert/row.h"
#include "server/upsert/search.h"

/* A leaf is released after this many keys, so that writers and interrupts get their turn. */
#define KEYS_PER_LOCK 1024

typedef struct key_search
{
    Relation index;
    const haul_key_order *order;
    haul_buffer *found;

    Buffer leaf; /* locked, or invalid; the next three describe it */
    Page page;
    OffsetNumber first;
    OffsetNumber last;
    OffsetNumber next; /* the item after those of the previous key */
} key_search;

static inline IndexTuple
item_at(const key_search *self, OffsetNumber offset)
{
    return (IndexTuple) PageGetItem(self->page, PageGetItemId(self->page, offset));
}

static inline int
compare_item(const key_search *self, OffsetNumber offset, const haul_index_entry *key)
{
    return haul_compare_keys(self->order, (const haul_index_tuple *) item_at(self, offset),
                             &key->tuple);
}

static void
enter_leaf(key_search *self, Buffer leaf)
{
    self->leaf = leaf;
    self->page = BufferGetPage(leaf);
    self->next = self->first = P_FIRSTDATAKEY(BTPageGetOpaque(self->page));
    self->last = PageGetMaxOffsetNumber(self->page);
}

static void
leave_leaf(key_search *self)
{
    if (BufferIsValid(self->leaf))
        _bt_relbuf(self->index, self->leaf);
    self->leaf = InvalidBuffer;
    CHECK_FOR_INTERRUPTS();
}

/* Returns the server's form of a key, without a TID, which sorts before the key's entries. */
static BTScanInsert
scan_key_for(const key_search *self, const haul_index_entry *key)
{
    BTScanInsert scan_key = _bt_mkscankey(self->index, (IndexTuple) &key->tuple);

    scan_key->scantid = NULL;
    return scan_key;
}

/* Locks the first leaf that can have the key.  Returns false if the index has no leaf yet. */
static bool
descend(key_search *self, const haul_index_entry *key)
{
    BTScanInsert scan_key;
    Buffer leaf;

    leave_leaf(self);
    scan_key = scan_key_for(self, key);
    haul_btree_free_stack(haul_btree_search(self->index, NULL, scan_key, &leaf, BT_READ));
    pfree(scan_key);
    pgstat_count_index_scan(self->index);
    if (BufferIsValid(leaf))
        enter_leaf(self, leaf);
    return BufferIsValid(leaf);
}

/* Compares a key with the leaf's high key.  The last leaf has none, and so has room for any key. */
static int
compare_with_high_key(const key_search *self, const haul_index_entry *key)
{
    BTScanInsert scan_key;
    int order;

    if (P_RIGHTMOST(BTPageGetOpaque(self->page)))
        return -1;
    scan_key = scan_key_for(self, key);
    order = _bt_compare(self->index, scan_key, self->page, P_HIKEY);
    pfree(scan_key);
    return order;
}

/* Locks the next leaf that is in use. */
static void
step_right(key_search *self)
{
    Buffer leaf = self->leaf;

    do
        leaf = _bt_relandgetbuf(self->index, leaf, BTPageGetOpaque(BufferGetPage(leaf))->btpo_next,
                                BT_READ);
    while (P_IGNORE(BTPageGetOpaque(BufferGetPage(leaf))) &&
           !P_RIGHTMOST(BTPageGetOpaque(BufferGetPage(leaf))));
    enter_leaf(self, leaf);
}

/* Returns the first of the items from `low` on that is not less than the key, or last + 1. */
static OffsetNumber
lower_bound(const key_search *self, OffsetNumber low, const haul_index_entry *key)
{
    OffsetNumber high = self->last + 1;

    while (low < high)
    {
        OffsetNumber middle = low + (high - low) / 2;

        if (compare_item(self, middle, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/*
 * Whether the item at `next` is the key's first, as it is for most keys of a whole table's
 * delivery. The item before it has another key, so equal bytes are proof enough.
 */
static inline bool
is_at_key(const key_search *self, const haul_index_entry *key)
{
    IndexTuple item;

    if (!BufferIsValid(self->leaf) || self->next == self->first || self->next > self->last)
        return false;
    item = item_at(self, self->next);
    return item->t_info == key->tuple.info &&
           memcmp(item + 1, key + 1, IndexTupleSize(item) - sizeof(*item)) == 0;
}

/* Sets `next` to the place of the key if that is on the locked leaf, after the previous key's. */
static bool
advance_within_leaf(key_search *self, const haul_index_entry *key)
{
    if (!BufferIsValid(self->leaf) || self->next == self->first ||
        compare_item(self, self->next - 1, key) >= 0)
        return false;
    self->next = lower_bound(self, self->next, key);
    return self->next <= self->last || compare_with_high_key(self, key) <= 0;
}

/* Adds the entries of the item at `next`, and moves past it. */
static inline void
take_item(key_search *self, const haul_index_entry *key)
{
    IndexTuple item = item_at(self, self->next);
    bool is_list = BTreeTupleIsPosting(item);
    bool is_dead = ItemIdIsDead(PageGetItemId(self->page, self->next++));
    int count = is_dead ? 0 : is_list ? BTreeTupleGetNPosting(item) : 1;
    const ItemPointerData *tids = is_list ? BTreeTupleGetPosting(item) : &item->t_tid;
    haul_sort_item *found = haul_buffer_extend(self->found, count * sizeof(*found));

    for (int i = 0; i < count; i++)
        found[i] = (haul_sort_item){haul_tid_number((const haul_tid *) &tids[i]), key};
}

/* Adds the key's entries from `next` on.  The versions of a row can span several leaves. */
static void
collect(key_search *self, const haul_index_entry *key)
{
    for (;; step_right(self))
    {
        while (self->next <= self->last)
        {
            if (compare_item(self, self->next, key) != 0)
                return;
            take_item(self, key);
        }
        if (compare_with_high_key(self, key) < 0)
            return;
    }
}

void
haul_search_keys(Relation index, const haul_key_order *order, const haul_index_entry *const *keys,
                 size_t count, haul_buffer *found)
{
    key_search self = {index, order, found};

    for (size_t i = 0; i < count; i++)
    {
        if (i % KEYS_PER_LOCK == 0)
            leave_leaf(&self);
        if (!haul_key_must_be_unique(order, &keys[i]->tuple))
            continue;
        if (is_at_key(&self, keys[i]))
            take_item(&self, keys[i]);
        else if (!advance_within_leaf(&self, keys[i]))
        {
            if (!descend(&self, keys[i]))
                return;
            self.next = lower_bound(&self, self.first, keys[i]);
        }
        collect(&self, keys[i]);
    }
    leave_leaf(&self);
}
