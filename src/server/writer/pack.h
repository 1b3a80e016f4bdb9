/*
 * pack.h: turns a query's rows into packed tuples (core/tuple/packed.h) for one table.
 */
#ifndef HAUL_SERVER_WRITER_PACK_H
#define HAUL_SERVER_WRITER_PACK_H

#include "access/heaptoast.h"
#include "executor/tuptable.h"

#include "core/tuple/packed.h"

/* The room that haul_pack_slot() needs. */
#define HAUL_PACKED_SLOT_ROOM (TOAST_TUPLE_THRESHOLD + HAUL_PADDING)

typedef struct haul_slot_packer
{
    TupleDesc descriptor;
    uint16 infomask;    /* the bits that heap_prepare_insert() sets */
    int fewest_columns; /* that a tuple must have to be copied */
    int last_required;  /* the number of the last NOT NULL column, or 0 */
    uint8 *required;    /* those columns, laid out as a tuple's null bitmap */
    HeapTupleHeader scratch;
} haul_slot_packer;

/*
 * A tuple that predates an ADD COLUMN lacks its last columns.  `needs_all_columns` is for a table
 * whose indexes or foreign keys read the packed tuples, since that code expects every column.
 */
void haul_slot_packer_init(haul_slot_packer *packer, TupleDesc descriptor, bool frozen,
                           bool needs_all_columns);

/*
 * Packs the tuple that the server would store for the slot, and returns the distance to the next
 * packed tuple.  Returns 0 for a row that needs the toaster, or may break a NOT NULL constraint.
 */
size_t haul_pack_slot(const haul_slot_packer *packer, TupleTableSlot *slot, char *packed);

#endif
