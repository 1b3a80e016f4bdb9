/*
 * plan.h: describes a COPY FROM to the core: its encoding, its columns, and the tuples to form.
 *
 * Helper threads read the plan, so once the first chunk has been read, only the atomic members
 * of `core` change.
 */
#ifndef HAUL_SERVER_COPY_FROM_PLAN_H
#define HAUL_SERVER_COPY_FROM_PLAN_H

#include "server/copy/from/server_parser.h"
#include "server/types/session.h"
#include "server/writer/writer.h"

/* The default of an omitted column, if it can differ from row to row. */
typedef struct haul_row_default
{
    int attribute; /* counted from 0, as everywhere in this folder */
    ExprState *expression;
    bool has_place; /* the core's tuples hold zeros for it, to be overwritten */

    /* These change from row to row; see bulk_defaults.h. */
    bool is_in_tuple;   /* the current row's tuple has the value already */
    const char *reason; /* why the value is not made in bulk, if that has been tried */
    haul_step *step;    /* for the rows that the server evaluates; made on first use */
} haul_row_default;

/* The caller sets `statement` and `table`, and zeroes the other fields. */
typedef struct haul_copy_plan
{
    haul_copy_statement *statement;
    Relation table;

    /* From haul_plan_columns(). */
    haul_setup setup;
    haul_reader reader;
    void *reader_state;          /* NULL if only the server's parser can read this input */
    ExprState **column_defaults; /* by attribute: what a format's DEFAULT cells stand for */
    bool has_checked_column;     /* a column's type is a domain with constraints */
    haul_session session;        /* the settings under which the core converts */

    /* Complete after haul_plan_tuples(). */
    haul_tuple_chunk_plan core;
    haul_row_default *row_defaults;
    int row_default_count;
    bool forms_runs; /* a tuple whose row is not flagged is finished, once it has its defaults */
    size_t chunk_bytes;
} haul_copy_plan;

/* Plans the encoding and columns, and opens the format.  Before the statement's triggers fire. */
void haul_plan_columns(haul_copy_plan *plan, haul_server_parser *parser);

/*
 * Plans the tuples and their defaults, some of which are evaluated in `context`.  After the BEFORE
 * STATEMENT triggers, whose effects the defaults have to see.
 */
void haul_plan_tuples(haul_copy_plan *plan, const haul_server_parser *parser,
                      const haul_table_writer *writer, ExprContext *context, bool has_where);

/* Why every row has to go through the server by itself, whatever its table needs; or NULL. */
const char *haul_reason_against_runs(const haul_copy_plan *plan);

/* Returns the step for an attribute's default, which is evaluated once or for each row. */
haul_step *haul_default_step(const haul_copy_plan *plan, int attribute, bool once);

/* Whether a trigger has changed the time zone, say, so that rows must go to the server's parser. */
static inline bool
haul_conversion_is_stale(const haul_copy_plan *plan)
{
    return plan->statement->builtin && haul_session_has_changed(&plan->session);
}

#endif
