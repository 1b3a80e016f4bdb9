/*
 * executor.h: the executor's side of a COPY FROM: its state, its statement triggers and its WHERE.
 */
#ifndef HAUL_SERVER_COPY_FROM_EXECUTOR_H
#define HAUL_SERVER_COPY_FROM_EXECUTOR_H

#include "server/copy/from/plan.h"
#include "server/upsert/upsert.h"

/* It starts zeroed. */
typedef struct haul_copy_executor
{
    haul_table_writer *writer;
    haul_upsert *upsert;         /* under ON_CONFLICT, this takes the rows in place of the writer */
    ExprContext *row_context;    /* for making a row's values; its memory lasts for one row */
    TupleTableSlot *values_slot; /* a virtual slot, for a row that is made of separate values */
    ExprState *where;            /* or NULL */
    EState *estate;

    /* The rest is private. */
    ModifyTableState *modify;
    PartitionTupleRouting *routing;
    haul_step *where_step;
    uint64 excluded; /* rows that WHERE has left out */
} haul_copy_executor;

/* Opens the table's indexes, starts the writer, and fires the BEFORE STATEMENT triggers. */
void haul_copy_executor_begin(haul_copy_executor *executor, const haul_copy_plan *plan,
                              haul_server_parser *parser, Node *where, haul_load_size size);

/* Likewise for an upsert, whose INSERT owns the executor state and fires the triggers. */
void haul_copy_executor_begin_upsert(haul_copy_executor *executor, haul_upsert *upsert,
                                     const haul_copy_plan *plan, haul_server_parser *parser,
                                     Node *where, haul_load_size size);

/* Passes on a row that has all its values, unless WHERE leaves it out. */
void haul_copy_executor_insert(haul_copy_executor *executor, haul_pending_row row);

/* Fires the AFTER triggers and closes everything.  haul_writer_finish() must have been called. */
void haul_copy_executor_end(haul_copy_executor *executor);

#endif
