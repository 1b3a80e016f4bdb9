/*
 * leaf.h: finds the places of sorted entries on one leaf of a B-tree, and adds a few of them there.
 */
#ifndef HAUL_SERVER_INDEX_LEAF_H
#define HAUL_SERVER_INDEX_LEAF_H

#include "core/index/leaf_plan.h"
#include "server/index/entry.h"

/* Why the entries for a leaf came to an end. */
typedef enum haul_leaf_stop
{
    HAUL_STOP_ELSEWHERE, /* the next entry, if there is one, needs another descent */
    HAUL_STOP_SERVER,    /* it needs room that the server must make, or falls in a posting list */
    HAUL_STOP_SAME_KEY   /* it may be a duplicate */
} haul_leaf_stop;

/* Sorted entries on their way onto leaves.  The caller sets the first two groups. */
typedef struct haul_leaf_writer
{
    haul_index_batch *batch;
    const haul_index_entry **entries;
    const uint8 *likeness; /* of each entry to the one before it */
    Size next;             /* the first entry that is not in the index */
    Size end;
    BTScanInsert key;
    bool may_pack; /* as in haul_leaf_rules */

    /* Memory for as many entries, and for the tuples of one leaf. */
    OffsetNumber *offsets; /* for each placed entry, the old tuple before which it goes */
    haul_leaf_item *items;
    uint16 *ends;
    void *workspace;

    /* Blocks of zeros that page.c has added for leaves to come.  A pass starts with none. */
    BlockNumber next_spare;
    uint32 spare_count;

    /* The locked leaf, and the entries from `next` on that have their places on it. */
    Buffer leaf;
    Page page;
    BTStack stack;
    Size placed;
    Size placed_bytes; /* with their line pointers */
} haul_leaf_writer;

/* Finds the next entry's leaf, and locks it for writing. */
void haul_leaf_lock(haul_leaf_writer *writer);

/* Releases the leaf, if that is still to do. */
void haul_leaf_unlock(haul_leaf_writer *writer);

/*
 * Places entries on the locked leaf, without changing it, and says why the next is not among them.
 * They may be more than the leaf has room for, unless it has tuples that the server might remove.
 */
haul_leaf_stop haul_leaf_place(haul_leaf_writer *writer);

/* Whether the leaf has a tuple that is marked dead. */
bool haul_leaf_has_dead_tuples(const haul_leaf_writer *writer);

/* Adds the placed entries one by one for as long as they fit, and returns whether all did. */
bool haul_leaf_add(haul_leaf_writer *writer);

/* Has the server insert one entry, and raise whatever error it has for that. */
void haul_insert_entry(haul_index_batch *batch, const haul_index_entry *entry);

#endif
