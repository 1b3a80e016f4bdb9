/*
 * before_insert.h: what the executor does to a row before it is stored.  Compare CopyFrom().
 */
#ifndef HAUL_SERVER_WRITER_BEFORE_INSERT_H
#define HAUL_SERVER_WRITER_BEFORE_INSERT_H

#include "server/writer/method.h"

/* Why the server checks a table's rows, and not the core.  It is zeroed if the core does. */
typedef struct haul_unproved
{
    const char *reason;
    const char *object; /* the constraint, column or table that the reason is about; or NULL */
} haul_unproved;

/* The steps of this stage for one table or partition.  It starts zeroed. */
typedef struct haul_check_steps
{
    /* The first of each kind, which gets the time of all; or NULL. */
    haul_step *route;
    haul_step *generate;
    haul_step *check;

    List *all;
    const uint64 *rows; /* the counter that all of them have */
} haul_check_steps;

/*
 * Makes the steps of a table's routing, generated columns and constraints, which count `rows`.  Any
 * earlier steps with that counter are withdrawn.
 */
void haul_describe_checks(haul_check_steps *steps, const haul_insert_context *context,
                          const ResultRelInfo *table, const uint64 *rows, haul_unproved unproved);

/* Whether a row for this table needs more than a look for NULLs among its own values. */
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
                                    const haul_check_steps *steps, haul_pending_row *row);

#endif
