/*
 * store.h: takes rows for one heap table, and writes them and their TOAST chunks a whole page at a
 * time; and an overview of this folder.
 *
 *     a run of short tuples ---------------------------------> builder.c, for the table
 *     a long tuple -> toaster.c -+-> what is left of it -----> builder.c, for the table
 *                                +-> chunks.c, moved values -> builder.c, for the TOAST table
 *
 * builder.h describes the page builder's own stages.  blackhole.c, also in this folder, is an
 * access method that discards rows.  All of this runs on the main thread.
 */
#ifndef HAUL_SERVER_HEAP_STORE_H
#define HAUL_SERVER_HEAP_STORE_H

#include "server/heap/builder.h"
#include "server/heap/toaster.h"

typedef struct haul_store haul_store;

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

/*
 * Takes one row of any length, whose values may be compressed, expanded, or stored in any table's
 * TOAST table.  `ahead` has what helpers have compressed for such rows, or is NULL.
 */
void haul_store_add_slot(haul_store *store, TupleTableSlot *slot, haul_precompressed *ahead,
                         uint64 line);

/* Writes all that was taken, down to a part-filled page.  More may be added afterwards. */
void haul_store_flush(haul_store *store);

/* After a flush: leaves the last page's room where other backends will find it. */
void haul_store_end(haul_store *store);

#endif
