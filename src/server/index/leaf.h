/*
 * leaf.h: adds sorted entries to one leaf of a B-tree.
 */
#ifndef HAUL_SERVER_INDEX_LEAF_H
#define HAUL_SERVER_INDEX_LEAF_H

#include "server/index/entry.h"

/* Why the entries for a leaf came to an end. */
typedef enum haul_leaf_stop
{
    HAUL_STOP_NOT,       /* they have not */
    HAUL_STOP_ELSEWHERE, /* the next entry belongs on another leaf */
    HAUL_STOP_SERVER,    /* the next entry needs a split, or falls within a posting list */
    HAUL_STOP_SAME_KEY   /* the next entry may be a duplicate */
} haul_leaf_stop;

/* A tuple that is planned for the leaf. */
typedef struct haul_leaf_addition
{
    IndexTuple tuple;
    OffsetNumber offset; /* once the additions before it are made */
} haul_leaf_addition;

/* Sorted items on their way onto leaves.  The caller sets the first group. */
typedef struct haul_leaf_writer
{
    haul_index_batch *batch;
    haul_sort_item *items;
    Size count;
    Size next; /* the first item not yet planned */
    BTScanInsert key;
    bool has_lines; /* in the items' prefixes; for the caller's own use */

    Page page;
    OffsetNumber insert_at; /* the tuple before which the last entry goes, on the unchanged page */
    Size room;              /* that the planned additions leave */
    int addition_count;
    haul_leaf_addition additions[MaxIndexTuplesPerPage];
} haul_leaf_writer;

/* Finds the next item's leaf, and locks it for writing.  The caller releases it. */
Buffer haul_leaf_lock(haul_leaf_writer *writer);

/* Whether a later item belongs on that leaf too. */
bool haul_leaf_covers(haul_leaf_writer *writer, Size item);

/* Adds items to that leaf for as long as it can, and says why the next one is not among them. */
haul_leaf_stop haul_leaf_fill(haul_leaf_writer *writer, Buffer leaf);

/* Has the server insert one entry, and raise whatever error it has for that. */
void haul_insert_entry(haul_index_batch *batch, haul_index_entry *entry);

#endif
