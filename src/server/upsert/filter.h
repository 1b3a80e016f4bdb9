/*
 * filter.h: takes all of an upsert's rows, and gives back those that need work.
 */
#ifndef HAUL_SERVER_UPSERT_FILTER_H
#define HAUL_SERVER_UPSERT_FILTER_H

#include "server/upsert/repeats.h"
#include "server/upsert/table.h"
#include "server/writer/context.h"

typedef struct haul_filter haul_filter;

/* What the filter has found, once it has all the rows. */
typedef struct haul_filter_totals
{
    uint64 all_rows;
    uint64 rows[HAUL_VERDICTS];
    uint64 new_bytes; /* of the rows that are new */
    uint64 replaced;  /* rows of any verdict */
    bool minds_order; /* see haul_upsert_table */
} haul_filter_totals;

/*
 * The filter allocates in the context that is current now, and is a guarded resource.  `delayed`
 * has the attributes, from 0, whose values the rows lack as yet.
 */
haul_filter *haul_filter_create(const haul_conflict_insert *statement, const Bitmapset *delayed,
                                haul_row_position *position, haul_steps *steps);

/* These two are like haul_writer_add_run() and haul_writer_add_row(). */
void haul_filter_add_run(haul_filter *self, haul_tuple_run tuples, uint64 first_line,
                         const uint32 *lines);
void haul_filter_add_row(haul_filter *self, haul_pending_row pending);

/* Ends the adding. */
haul_filter_totals haul_filter_finish(haul_filter *self);

/* Reads the rows that are not settled, in input order.  A row is valid until the next call. */
void haul_filter_rewind(haul_filter *self);
const haul_upsert_row *haul_filter_next(haul_filter *self, haul_repetition *repetition);

/* Returns the table to which a row belongs. */
const haul_upsert_table *haul_filter_table_of(haul_filter *self, const haul_upsert_row *row);

/*
 * Raises an error if a BEFORE trigger has changed the key of the row that the executor has just
 * taken, which has replaced others.  Those may not have had the same key after the trigger.
 */
void haul_filter_check_key(haul_filter *self, const haul_upsert_row *row);

void haul_filter_close(haul_filter *self);

#endif
