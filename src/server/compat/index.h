/*
 * index.h: the server's index routines, with one signature on every major version.
 */
#ifndef HAUL_SERVER_COMPAT_INDEX_H
#define HAUL_SERVER_COMPAT_INDEX_H

#include "access/genam.h"
#include "access/nbtree.h"
#include "access/tableam.h"
#include "access/xloginsert.h"
#include "catalog/index.h"
#include "utils/sortsupport.h"

#include "server/compat/executor.h"

/* Rebuilds an index that nobody has open, as REINDEX does. */
static inline void
haul_reindex(Oid index, char persistence)
{
    ReindexParams parameters = {0};

#if PG_VERSION_NUM >= 170000
    reindex_index(NULL, index, false, persistence, &parameters);
#else
    reindex_index(index, false, persistence, &parameters);
#endif
}

/* Drops what the access method has kept from earlier inserts, such as BRIN's range map. */
static inline void
haul_forget_insert_state(Relation index, IndexInfo *info)
{
#if PG_VERSION_NUM >= 170000
    index_insert_cleanup(index, info);
#endif
    info->ii_AmCache = NULL;
}

static inline IndexScanDesc
haul_index_beginscan(Relation heap, Relation index, Snapshot snapshot, int key_count)
{
#if PG_VERSION_NUM >= 190000
    return index_beginscan(heap, index, snapshot, NULL, key_count, 0, SO_NONE);
#elif PG_VERSION_NUM >= 180000
    return index_beginscan(heap, index, snapshot, NULL, key_count, 0);
#else
    return index_beginscan(heap, index, snapshot, key_count, 0);
#endif
}

/* Prepares to compare one column of a B-tree's keys, in ascending order. */
static inline void
haul_btree_sort_support(Relation index, SortSupport support)
{
#if PG_VERSION_NUM >= 180000
    PrepareSortSupportFromIndexRel(index, /* reverse = */ false, support);
#else
    PrepareSortSupportFromIndexRel(index, BTLessStrategyNumber, support);
#endif
}

/*
 * Finds the leaf on which `key` belongs, locks it, and returns the way to it.  access is BT_WRITE
 * or BT_READ.  A reader may pass NULL for the heap, and finds no leaf in an empty index.
 */
static inline BTStack
haul_btree_search(Relation index, Relation heap, BTScanInsert key, Buffer *leaf, int access)
{
#if PG_VERSION_NUM >= 190000
    return _bt_search(index, heap, key, leaf, access, /* returnstack = */ true);
#elif PG_VERSION_NUM >= 170000
    return _bt_search(index, heap, key, leaf, access);
#elif PG_VERSION_NUM >= 160000
    return _bt_search(index, heap, key, leaf, access, NULL);
#else
    return _bt_search(index, key, leaf, access, NULL);
#endif
}

/* Frees the way that haul_btree_search() has returned. */
static inline void
haul_btree_free_stack(BTStack stack)
{
#if PG_VERSION_NUM >= 190000
    for (BTStack parent; stack != NULL; stack = parent)
    {
        parent = stack->bts_parent;
        pfree(stack);
    }
#else
    _bt_freestack(stack);
#endif
}

/*
 * Marks a page as changed, in an index that has no WAL.  From PostgreSQL 19 on, a scan of such an
 * index drops its pin on a leaf, and _bt_killitems() trusts the leaf if its LSN is still the same.
 */
static inline void
haul_btree_set_fake_lsn(Relation index, Buffer buffer)
{
#if PG_VERSION_NUM >= 190000
    PageSetLSN(BufferGetPage(buffer), XLogGetFakeLSN(index));
#endif
}

/* Returns a free or new page of a B-tree, locked for writing. */
static inline Buffer
haul_btree_new_page(Relation index, Relation heap)
{
#if PG_VERSION_NUM >= 160000
    return _bt_allocbuf(index, heap);
#else
    return _bt_getbuf(index, P_NEW, BT_WRITE);
#endif
}

/* Adds the downlink for the right sibling of a locked page, and releases that page. */
static inline void
haul_btree_finish_split(Relation index, Relation heap, Buffer left, BTStack stack)
{
#if PG_VERSION_NUM >= 160000
    _bt_finish_split(index, heap, left, stack);
#else
    _bt_finish_split(index, left, stack);
#endif
}

/* The size of the largest tuple that a B-tree accepts. */
static inline Size
haul_btree_tuple_limit(void)
{
#if PG_VERSION_NUM >= 180000
    return BTMaxItemSize;
#else
    PageHeaderData header = {.pd_pagesize_version = BLCKSZ | PG_PAGE_LAYOUT_VERSION};

    return BTMaxItemSize((Page) &header);
#endif
}

#endif
