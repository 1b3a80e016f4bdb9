/*
 * refill.h: uses up the room in a table's existing pages, through the server's insert routine.
 */
#ifndef HAUL_REFILL_H
#define HAUL_REFILL_H

#include "access/htup_details.h"
#include "executor/tuptable.h"
#include "utils/relcache.h"

#include "core/tuple/packed.h"
#include "server/load/extend.h"

/* The slots that carry tuples to the server, shared by a statement's tables.  It starts zeroed. */
typedef struct haul_carriers
{
    int count;
    TupleTableSlot *slots[MaxHeapTuplesPerPage];
} haul_carriers;

typedef struct haul_refill
{
    Relation table;
    CommandId command;
    int options; /* for heap_multi_insert */
    haul_carriers *carriers;
    haul_ring *ring;
} haul_refill;

/* Lets go of the tables' descriptors.  The carriers can be used again. */
void haul_carriers_drop(haul_carriers *carriers);

size_t haul_page_free_space(const haul_refill *refill, BlockNumber block);

/*
 * Looks for a page with room for a tuple of that footprint, and makes it the table's target.
 * Returns the room, or 0 if the load should turn to new pages.  `shortest` is the least footprint
 * among the tuples that are waiting.
 */
size_t haul_refill_find_room(const haul_refill *refill, size_t footprint, size_t shortest);

/*
 * Inserts up to a page's worth of tuples, none of which may point to TOAST data.  Tuple i is then
 * at carriers->slots[i]->tts_tid.
 */
void haul_refill_insert(const haul_refill *refill, haul_run tuples);

/* The same for one tuple of any length, which the server toasts. */
void haul_refill_insert_tuple(const haul_refill *refill, HeapTuple tuple);

#endif
