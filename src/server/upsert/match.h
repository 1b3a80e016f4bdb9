/*
 * match.h: judges an upsert's rows by the table's rows that have their keys.
 */
#ifndef HAUL_SERVER_UPSERT_MATCH_H
#define HAUL_SERVER_UPSERT_MATCH_H

#include "core/index/sort.h"
#include "server/upsert/table.h"

/* The owner sets the first group, and frees `found`. */
typedef struct haul_matcher
{
    EState *estate;
    const haul_key_order *order;
    TupleTableSlot *slot; /* for heap tuples in the layout of the statement's table */
    uint64 *line;         /* for the context of an error */
    bool updates;
    bool key_is_generated;

    haul_buffer found;
    HeapTupleData tuple; /* what `slot` holds */
} haul_matcher;

/*
 * Sets the verdict of the rows whose keys the table has been given.  rows[n] is the row whose key
 * has the line first_number + n.
 */
void haul_match_rows(haul_matcher *self, const haul_upsert_table *table,
                     haul_upsert_row *const *rows, uint64 first_number);

#endif
