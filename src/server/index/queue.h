/*
 * queue.h: decides when the B-tree entries that a load has put off go into their indexes.
 */
#ifndef HAUL_SERVER_INDEX_QUEUE_H
#define HAUL_SERVER_INDEX_QUEUE_H

#include "server/index/entry.h"
#include "server/runtime/guard.h"

/*
 * The occasions on which waiting entries leave memory, or are checked.  Each asks for more than the
 * one before it.
 */
typedef enum haul_index_occasion
{
    HAUL_EARLY_CHECK, /* a duplicate among the first rows should be found now */
    HAUL_MEMORY_FULL, /* the entries must leave memory, for the index or for disk */
    HAUL_CLAIM_KEYS,  /* unique indexes must be complete; the others may wait */
    HAUL_READER,      /* every index must be complete, and more rows may follow */
    HAUL_END_OF_LOAD
} haul_index_occasion;

/* A statement's batches.  It starts zeroed. */
typedef struct haul_index_queue
{
    haul_entry_pool pool;
    List *batches; /* to which the caller adds each new one, in the pool's `memory` */

    /* The rest is private. */
    bool may_spill;
    Size full_bytes;
    haul_guarded_resource resource;
} haul_index_queue;

/* Prepares the queue to hold about `budget` bytes.  The innermost guard frees them on an error. */
void haul_queue_begin(haul_index_queue *queue, MemoryContext memory, Size budget, uint64 *line);

/* Joins the statement's helpers, and frees the memory.  Every batch must be empty. */
void haul_queue_end(haul_index_queue *queue);

/* Moves entries on if the memory is full.  To be called before any are added. */
void haul_queue_make_room(haul_index_queue *queue);

/*
 * Inserts the first entries of one table's batches, into those indexes that are still small.
 *
 * Leaves are divided as inserts would divide them, which takes all of a leaf's entries at once.  In
 * a small index, a large load has more entries for one leaf than fit in memory.  So its first few
 * go ahead, and make the leaves that the first inserts would have made.
 */
void haul_queue_seed_indexes(haul_index_queue *queue, List *batches);

/* Does what the occasion asks.  From HAUL_CLAIM_KEYS on, that includes raising any duplicate. */
void haul_queue_move_entries(haul_index_queue *queue, haul_index_occasion occasion);

#endif
