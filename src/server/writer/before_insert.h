/*
 * before_insert.h: what the executor does to a row before it is stored.  Compare CopyFrom().
 */
#ifndef HAUL_SERVER_WRITER_BEFORE_INSERT_H
#define HAUL_SERVER_WRITER_BEFORE_INSERT_H

#include "server/writer/describe.h"

/* Whether a row for this table needs more than its NOT NULL constraints checked. */
bool haul_table_has_row_checks(Relation table);

/* Finds the row's partition, and gives the row that partition's order of columns. */
ResultRelInfo *haul_route_row(const haul_insert_context *context, haul_pending_row *row);

/* What is left to do with a row after haul_before_insert(). */
typedef enum haul_row_outcome
{
    HAUL_OUTCOME_STORE,
    HAUL_OUTCOME_DROPPED, /* by a BEFORE ROW trigger */
    HAUL_OUTCOME_HANDLED  /* by an INSTEAD OF trigger; the row counts as processed */
} haul_row_outcome;

/* Fires the row's triggers, computes its generated columns, and checks its constraints. */
haul_row_outcome haul_before_insert(const haul_insert_context *context, ResultRelInfo *table,
                                    haul_check_steps steps, haul_pending_row *row);

#endif
