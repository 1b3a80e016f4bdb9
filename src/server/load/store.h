/*
 * store.h: takes tuples for one heap table, and writes them a whole page at a time.
 */
#ifndef HAUL_STORE_H
#define HAUL_STORE_H

#include "server/load/extend.h"
#include "server/load/refill.h"
#include "server/steps.h"

typedef struct haul_store haul_store;

/* What all of a statement's stores share. */
typedef struct haul_store_commons
{
    CommandId command;
    haul_steps *steps;
    int tables; /* how many are expected, or are open if that is more */
    int open;
    haul_ring ring;
    haul_carriers *carriers;
    MemoryContext scratch;
} haul_store_commons;

/* Told of each row, in order, once it is in the heap.  The tuple is a private copy. */
typedef void (*haul_row_stored)(void *owner, HeapTuple tuple, uint64 line);

/* `options` are the server's TABLE_INSERT_*.  `step` gets the time.  `stored` may be NULL. */
haul_store *haul_store_begin(haul_store_commons *commons, Relation table, int options,
                             haul_step *step, haul_row_stored stored, void *owner);

/* Takes tuples that need no toasting.  Tuple i is from line first_line + lines[i]. */
void haul_store_add_run(haul_store *store, haul_run tuples, uint64 first_line, const uint32 *lines);

/* Takes one row of any length. */
void haul_store_add_slot(haul_store *store, TupleTableSlot *slot, uint64 line);

/* Writes all that was taken, down to a part-filled page.  More may be added afterwards. */
void haul_store_flush(haul_store *store);

/* After a flush: leaves the last page's room where other backends will find it. */
void haul_store_end(haul_store *store);

#endif
