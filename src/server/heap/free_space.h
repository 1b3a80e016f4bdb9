/*
 * free_space.h: uses up the room in a table's existing pages, through the server's insert routine.
 */
#ifndef HAUL_SERVER_HEAP_FREE_SPACE_H
#define HAUL_SERVER_HEAP_FREE_SPACE_H

#include "access/htup_details.h"
#include "executor/tuptable.h"
#include "utils/relcache.h"

#include "core/tuple/packed.h"
#include "server/heap/extend.h"

/* The slots that carry tuples to the server, shared by a statement's tables.  It starts zeroed. */
typedef struct haul_slot_pool
{
    int count;
    TupleTableSlot *slots[MaxHeapTuplesPerPage];
} haul_slot_pool;

/* A table, and how to insert into the pages that it has. */
typedef struct haul_existing_pages
{
    Relation table;
    CommandId command;
    int options; /* for heap_multi_insert */
    haul_slot_pool *slots;
    haul_buffer_ring *ring;
} haul_existing_pages;

/* Lets go of the tables' descriptors.  The pool can be used again. */
void haul_slot_pool_release(haul_slot_pool *pool);

/* Reads a block, and returns its room for a new tuple. */
size_t haul_page_free_space(const haul_existing_pages *pages, BlockNumber block);

/*
 * Looks for a page with room for a tuple of that footprint (its length with alignment and line
 * pointer), and makes that page the table's target block.  Returns the page's room in bytes, or 0
 * if the load should turn to new pages.  `shortest` is the least footprint among the waiting
 * tuples.
 */
size_t haul_find_free_space(const haul_existing_pages *pages, size_t footprint, size_t shortest);

/*
 * Inserts up to a page's worth of tuples, none of which may point to TOAST data.  Tuple i is then
 * at slots->slots[i]->tts_tid.
 */
void haul_insert_in_free_space(const haul_existing_pages *pages, haul_tuple_run tuples);

/* Inserts one tuple of any length, which the server toasts, and returns its TID. */
ItemPointerData haul_insert_tuple_in_free_space(const haul_existing_pages *pages, HeapTuple tuple);

#endif
