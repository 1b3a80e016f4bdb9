/*
 * index_batch.h: B-tree entries on their way from the rows to the index.
 *
 *     index_batch.c   holds them in memory       index_spill.c   holds them on disk
 *     index_sort.c    puts them in order         index_insert.c  puts them into the index
 *     index_leaf.c    adds them to one leaf      index_queue.c   decides when
 *     index_unique.c  deals with those whose key is in the index already
 */
#ifndef HAUL_INDEX_BATCH_H
#define HAUL_INDEX_BATCH_H

#include "access/nbtree.h"
#include "nodes/execnodes.h"
#include "storage/buffile.h"
#include "utils/sortsupport.h"

#include "server/steps.h"

/* An index tuple, whose key follows in memory, and the input line that it comes from. */
typedef struct haul_entry
{
    uint64 line;
    IndexTupleData tuple;
} haul_entry;

/* Where two prefixes differ, they are in the order of their entries. */
typedef struct haul_sort_item
{
    uint64 prefix;
    haul_entry *entry;
} haul_sort_item;

/* What a statement's batches share. */
typedef struct haul_entry_pool
{
    MemoryContext memory;    /* lasts as long as the statement's indexer */
    MemoryContext bulk;      /* the blocks and the workspace */
    MemoryContext temporary; /* reset after each batch */
    uint64 *line;            /* for the context of an error */

    struct haul_entry_block *free_blocks;
    Size blocks_in_use;
    Size block_limit;
    void *workspace; /* for one sort or one merge at a time */
    Size workspace_size;
    Size workspace_limit;
    bool full; /* the batches must be emptied before the next row */

    BufFile *spill_file;
    int spill_end_segment;
    off_t spill_end_offset;

    bool has_duplicate; /* among those that follow, or among entries that are still waiting */
    List *duplicates;   /* of entries that were kept out of a unique index */
    uint64 doomed_line; /* the earliest line known to repeat a key of this transaction's */
} haul_entry_pool;

/* How the first key column becomes a prefix. */
typedef enum haul_prefix_kind
{
    HAUL_PREFIX_NONE,
    HAUL_PREFIX_INT32,
    HAUL_PREFIX_INT64,
    HAUL_PREFIX_UNSIGNED
} haul_prefix_kind;

/* The entries that one index is owed. */
typedef struct haul_index_batch
{
    haul_entry_pool *pool;
    Relation heap;
    Relation index;
    IndexInfo *info;
    int position; /* among the table's indexes */
    bool may_deduplicate;

    /* Set by the batch's creator, and kept by index_queue.c. */
    bool in_one_pass;  /* the entries wait for the end of the load, if they can */
    bool contested;    /* the index is unique, and other sessions can write to it */
    bool packs_leaves; /* at the end of the load, it may fill them as CREATE INDEX does */
    bool has_claimed;
    bool queued;
    const char *name;
    haul_step *step;
    const uint64 *rows; /* the step's counter for this table */

    /* If every column is passed by value: a tuple's size, and where its columns lie. */
    uint16 fixed_size;
    uint16 fixed_offsets[INDEX_MAX_KEYS];

    int key_count;
    SortSupport columns;
    SortSupportData leading; /* the first column again, abbreviated if it can be */
    haul_prefix_kind prefix_kind;

    struct haul_entry_block *first_block;
    struct haul_entry_block *last_block;
    haul_entry *newest;
    Size count;
    bool in_order;    /* the entries arrived sorted */
    bool rows_ascend; /* they arrived in the order of their rows' addresses */
    bool has_nulls;
    List *runs; /* sorted, in the spill file */
} haul_index_batch;

static inline Size
haul_entry_size(const haul_entry *entry)
{
    return offsetof(haul_entry, tuple) + IndexTupleSize(&entry->tuple);
}

/* Sorted entries lie all over memory: whoever walks them asks ahead. */
static inline void
haul_prefetch_entry(const haul_sort_item *items, Size current, Size count)
{
    if (current + 16 < count)
        __builtin_prefetch(&items[current + 16].entry->tuple);
}

/* index_batch.c */
void haul_pool_init(haul_entry_pool *pool, MemoryContext memory, uint64 *line);
void *haul_pool_workspace(haul_entry_pool *pool, Size size);

/* Gives back the memory for entries and sorting.  Every batch must be empty. */
void haul_pool_release(haul_entry_pool *pool);

haul_index_batch *haul_index_batch_create(haul_entry_pool *pool, ResultRelInfo *table,
                                          int position);

/* Returns false, and adds nothing, if the entry is too large for a B-tree. */
bool haul_index_batch_add(haul_index_batch *batch, Datum *values, bool *nulls, ItemPointer row,
                          uint64 line);

/* The first entry that was added since the batch was cleared. */
haul_entry *haul_index_batch_oldest(const haul_index_batch *batch);

/* The entries in index order, in the pool's workspace, followed by room for as many again. */
haul_sort_item *haul_index_batch_sorted(haul_index_batch *batch);
void haul_index_batch_clear(haul_index_batch *batch);

/* index_sort.c */
void haul_sort_prepare(haul_index_batch *batch);
uint64 haul_entry_prefix(haul_index_batch *batch, haul_entry *entry);
int haul_compare_keys(const haul_index_batch *batch, haul_entry *a, haul_entry *b);
int haul_compare_entries(const haul_index_batch *batch, haul_entry *a, haul_entry *b);

static inline int
haul_compare_items(const haul_sort_item *a, const haul_sort_item *b, const haul_index_batch *batch)
{
    if (a->prefix != b->prefix)
        return a->prefix < b->prefix ? -1 : 1;
    return haul_compare_entries(batch, a->entry, b->entry);
}

/* Whether the entry's key may occur only once: the index is unique, and no NULL excuses it. */
bool haul_entry_must_be_unique(const haul_index_batch *batch, haul_entry *entry);

/*
 * Whether the sorted items are like (device, time): long groups with one value of the first column,
 * which grow at their ends.  The server has a rule for splitting such leaves,
 * _bt_afternewitemoff(), which keeps them full for good, but only if the groups have had leaves of
 * their own from the start.
 */
bool haul_groups_ascend(const haul_index_batch *batch, const haul_sort_item *items);

/* Whether the sorted items came in roughly that order, so that later keys will lie beyond most. */
bool haul_keys_drift_upward(const haul_index_batch *batch, const haul_sort_item *items);

/* Sorts the batch's items, given in input order and followed by room for as many again. */
void haul_sort_items(haul_index_batch *batch, haul_sort_item *items);

/* The order in which sorted entries go onto a leaf that has to be split for them. */
typedef enum haul_insert_order
{
    HAUL_ORDER_OF_LINES,      /* so that the leaf splits as under stock COPY */
    HAUL_ORDER_OF_KEYS,       /* for entries whose lines ascend with their keys */
    HAUL_ORDER_OF_KEYS_AT_END /* of lines, but of keys on the last leaf, which then splits densely
                               */
} haul_insert_order;

/* index_spill.c: haul_spill_run() returns false once the batch has all the runs it can merge. */
bool haul_spill_run(haul_index_batch *batch, const haul_sort_item *items);
void haul_spill_merge(haul_index_batch *batch, haul_insert_order order);
void haul_spill_close(haul_entry_pool *pool);

/*
 * index_insert.c: inserts sorted entries, apart from duplicates, which go to pool->duplicates.
 * Unless the order is that of the keys, it changes the items and needs `spare` room for as many.
 */
void haul_insert_entries(haul_index_batch *batch, haul_sort_item *items, Size count,
                         haul_sort_item *spare, haul_insert_order order);

/* Has the server insert one entry, and raise whatever error it has for it. */
void haul_insert_entry(haul_index_batch *batch, haul_entry *entry);

/* index_unique.c: inserts the entry if no live row has its key, and sets it aside otherwise. */
void haul_unique_insert(haul_index_batch *batch, haul_entry *entry);

/* Raises the error for the earliest duplicate.  No unique batch may hold entries. */
void haul_unique_settle(haul_entry_pool *pool);

#endif
