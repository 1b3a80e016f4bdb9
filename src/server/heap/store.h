/*
 * store.h: takes tuples for one heap table, and writes them a whole page at a time.
 *
 * A store queues packed tuples (core/tuple/packed.h) until it has enough for many pages.  Then:
 *
 *   1. free_space.c  fills the room that the table already has, through heap_multi_insert()
 *   2. page_plan.c   decides which of the other tuples go on which page
 *   3. extend.c      adds exactly that many blocks to the table
 *   4. page.c        fills each new page and logs it
 *   5. the owner's callback gets the rows with their TIDs
 *
 * The result is what heap_multi_insert() leaves: the same tuples, and WAL records of the same kind.
 * blackhole.c, also in this folder, is an access method that discards rows.  All of this runs on
 * the main thread.
 */
#ifndef HAUL_SERVER_HEAP_STORE_H
#define HAUL_SERVER_HEAP_STORE_H

#include "server/heap/extend.h"
#include "server/heap/free_space.h"
#include "server/runtime/steps.h"

typedef struct haul_store haul_store;

/* What all of a statement's stores share.  The caller sets the first three and ring.memory. */
typedef struct haul_store_shared
{
    CommandId command;
    haul_steps *steps;
    int tables; /* how many are expected, or are open if that is more */
    int open;   /* how many stores there are */
    haul_buffer_ring ring;
    haul_slot_pool *slots;
    MemoryContext scratch; /* reset after each use */
} haul_store_shared;

/* Is told of every row, in order, once it is in the heap.  The arguments last only for the call. */
typedef struct haul_store_owner
{
    void *self; /* the first argument of each callback; NULL if nobody is to be told */
    void (*stored_rows)(void *self, haul_stored_rows rows);

    /* For a row that the server has toasted and placed.  The tuple is as it was before that. */
    void (*stored_long_row)(void *self, HeapTuple tuple, uint64 line);
} haul_store_owner;

/* `options` are the server's TABLE_INSERT_*.  `step` gets the time. */
haul_store *haul_store_begin(haul_store_shared *shared, Relation table, int options,
                             haul_step *step, haul_store_owner owner);

/* Takes tuples that need no toasting.  Tuple i is from line first_line + lines[i]. */
void haul_store_add_run(haul_store *store, haul_tuple_run tuples, uint64 first_line,
                        const uint32 *lines);

/* Takes one row of any length. */
void haul_store_add_slot(haul_store *store, TupleTableSlot *slot, uint64 line);

/* Writes all that was taken, down to a part-filled page.  More may be added afterwards. */
void haul_store_flush(haul_store *store);

/* After a flush: leaves the last page's room where other backends will find it. */
void haul_store_end(haul_store *store);

#endif
