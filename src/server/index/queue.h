/*
 * queue.h: decides when the B-tree entries that a load has put off go into their indexes.
 */
#ifndef HAUL_SERVER_INDEX_QUEUE_H
#define HAUL_SERVER_INDEX_QUEUE_H

#include "server/index/entry.h"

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

/* The batches that have entries waiting.  It starts zeroed, and then its pool is initialised. */
typedef struct haul_index_queue
{
    haul_entry_pool pool;
    List *batches;
} haul_index_queue;

/* Notes that the batch has an entry. */
void haul_queue_batch(haul_index_queue *queue, haul_index_batch *batch);

/* Does what the occasion asks.  From HAUL_CLAIM_KEYS on, that includes raising any duplicate. */
void haul_queue_move_entries(haul_index_queue *queue, haul_index_occasion occasion);

#endif
