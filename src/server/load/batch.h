/*
 * batch.h: the way into a table through slots and the server's own insert routines, which serves
 * every kind of table.  It also does what is due once a row is stored by any way.
 */
#ifndef HAUL_BATCH_H
#define HAUL_BATCH_H

#include "access/heapam.h"

#include "server/load/load.h"

/* Stock COPY's limits.  Volatile code can tell when rows arrive, so they are kept exactly. */
#define HAUL_BATCH_ROWS 1000
#define HAUL_BATCH_BYTES 65535
#define HAUL_BATCH_TABLES 32

/* The caller sets the first group of fields, and zeroes the rest. */
typedef struct haul_batcher
{
    haul_load_state *load;
    struct haul_target *target; /* which counts the rows */
    ResultRelInfo *table;
    CommandId command;
    bool was_empty;
    haul_step *store_step;
    haul_step *index_step; /* if there is an index */

    BulkInsertState bulk;
    int count;
    int slot_count;
    int capacity;
    TupleTableSlot **slots;
    uint64 *lines;
} haul_batcher;

/*
 * Inserts the row at once, with its index entries, and queues its triggers.  *bulk is made on first
 * use, and is shared by all tables; the caller releases its pin on going to another.
 */
void haul_batcher_insert(haul_batcher *batcher, TupleTableSlot *slot, BulkInsertState *bulk);

/* Keeps a copy of the row for the next flush. */
void haul_batcher_add(haul_batcher *batcher, TupleTableSlot *slot);
void haul_batcher_flush(haul_batcher *batcher);

/* Gives up the slots and the pinned buffer of an empty batcher, which can still be used. */
void haul_batcher_rest(haul_batcher *batcher);

/* Whether anything is due once a row of this table is stored. */
bool haul_has_row_triggers(const ResultRelInfo *table);

/* Queues a stored row's AFTER triggers, and frees the list. */
void haul_queue_triggers(haul_load_state *load, ResultRelInfo *table, TupleTableSlot *slot,
                         List *rechecks);

#endif
