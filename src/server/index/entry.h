/*
 * entry.h: B-tree entries that wait to go into their indexes.  indexer.h has the overview.
 */
#ifndef HAUL_SERVER_INDEX_ENTRY_H
#define HAUL_SERVER_INDEX_ENTRY_H

#include "access/nbtree.h"
#include "nodes/execnodes.h"
#include "storage/buffile.h"
#include "utils/sortsupport.h"

#include "server/runtime/steps.h"

/* An index tuple, whose key follows in memory, and the input line that it comes from. */
typedef struct haul_index_entry
{
    uint64 line;
    IndexTupleData tuple;
} haul_index_entry;

/* What is sorted in place of an entry.  Two prefixes that differ are in the order of their keys. */
typedef struct haul_sort_item
{
    uint64 prefix;
    haul_index_entry *entry;
} haul_sort_item;

/* What a statement's batches share. */
typedef struct haul_entry_pool
{
    MemoryContext memory;    /* lasts as long as the statement's indexer */
    MemoryContext bulk;      /* the blocks and the workspace */
    MemoryContext temporary; /* reset after each batch */
    uint64 *line;            /* for the context of an error */

    /* batch.c: the memory. */
    struct haul_entry_block *free_blocks;
    Size blocks_in_use;
    Size block_limit;
    void *workspace; /* for one sort or one merge at a time */
    Size workspace_size;
    Size workspace_limit;
    bool full; /* the batches must be emptied before the next row */

    /* spill.c: the temporary file, and its end as BufFileTell() puts it. */
    BufFile *spill_file;
    int spill_end_segment;
    off_t spill_end_offset;

    /* unique.c. */
    bool has_duplicate;          /* in `duplicates`, or among entries that are still waiting */
    List *duplicates;            /* of entries that were kept out of a unique index */
    uint64 first_duplicate_line; /* the earliest line known to repeat a key of this transaction's */
} haul_entry_pool;

/* How the first key column becomes a prefix. */
typedef enum haul_prefix_kind
{
    HAUL_PREFIX_NONE,
    HAUL_PREFIX_INT32,
    HAUL_PREFIX_INT64,
    HAUL_PREFIX_UNSIGNED
} haul_prefix_kind;

/* The entries that wait to go into one index. */
typedef struct haul_index_batch
{
    haul_entry_pool *pool;
    Relation heap;
    Relation index;
    IndexInfo *info;
    int position;         /* among the table's indexes */
    bool may_deduplicate; /* equal keys may share a posting list */

    /* Set by the batch's creator, and kept by queue.c. */
    bool in_one_pass;  /* the entries wait for the end of the load, if they can */
    bool contested;    /* the index is unique, and other sessions can write to it */
    bool packs_leaves; /* at the end of the load, it may fill them as CREATE INDEX does */
    bool has_claimed;  /* the first line's key */
    bool queued;
    const char *name; /* for its step */
    haul_step *step;
    const uint64 *rows; /* the step's counter for this table */

    /* If every column is passed by value: a tuple's size, and where its columns lie. */
    uint16 fixed_size;
    uint16 fixed_offsets[INDEX_MAX_KEYS];

    /* sort.c. */
    int key_count;
    SortSupport columns;
    SortSupportData leading; /* the first column again, abbreviated if it can be */
    haul_prefix_kind prefix_kind;

    /* The entries in memory, in the order of their arrival. */
    struct haul_entry_block *first_block;
    struct haul_entry_block *last_block;
    haul_index_entry *newest;
    Size count;
    bool in_order;    /* the entries arrived sorted */
    bool tids_ascend; /* they arrived in the order of their TIDs */
    bool has_nulls;
    List *runs; /* sorted, in the spill file */
} haul_index_batch;

static inline Size
haul_entry_size(const haul_index_entry *entry)
{
    return offsetof(haul_index_entry, tuple) + IndexTupleSize(&entry->tuple);
}

/* Prefetches an entry that a walk will soon reach, since sorted entries lie all over memory. */
static inline void
haul_prefetch_entry(const haul_sort_item *items, Size current, Size count)
{
    if (current + 16 < count)
        __builtin_prefetch(&items[current + 16].entry->tuple);
}

#endif
