/*
 * context.h: what the table writer's caller tells it, and what all of the writer's stages read.
 */
#ifndef HAUL_SERVER_WRITER_CONTEXT_H
#define HAUL_SERVER_WRITER_CONTEXT_H

#include "executor/execPartition.h"
#include "nodes/execnodes.h"

#include "server/runtime/steps.h"

/* The limits of stock COPY's multi-insert buffers.  Volatile code can tell when those are full. */
#define HAUL_BUFFERED_ROWS 1000
#define HAUL_BUFFERED_BYTES 65535

/*
 * The row that an error's context names, for the caller's error context callback.  The caller sets
 * this before it adds a row.  While the writer works on an earlier row, it sets this to that row's
 * line, and afterwards puts the caller's values back.
 */
typedef struct haul_row_position
{
    uint64 line;
    bool has_text;     /* an error may quote the text of the caller's current row */
    bool line_unknown; /* a foreign server is working on many rows at once */
} haul_row_position;

/* What is known of a load's size so far. */
typedef struct haul_load_size
{
    uint64 input_bytes; /* the input's whole size if that is known, or else what has been read */
    uint64 tuple_bytes; /* what the rows so far take in memory */
    bool open_ended;    /* more input is coming, of unknown size */
} haul_load_size;

/* A row on its way into a table. */
typedef struct haul_pending_row
{
    TupleTableSlot *slot;
    const char *packed; /* the same row as a packed tuple that needs no toasting; or NULL */
    size_t input_bytes; /* what the row counts toward HAUL_BUFFERED_BYTES */
    struct haul_precompressed *ahead; /* long values that helpers have compressed; or NULL */
} haul_pending_row;

typedef struct haul_writer_options
{
    ModifyTableState *modify;       /* has the executor state, the table and transition capture */
    PartitionTupleRouting *routing; /* NULL unless the table is partitioned */
    CommandId command;              /* stamps the rows */
    int insert_options;             /* TABLE_INSERT_* */
    haul_load_size size;
    haul_row_position *position;
    haul_steps *steps;
    bool ends_transaction; /* see haul_statement_ends_transaction() */

    /* The caller's own expressions, such as defaults, which run between rows. */
    List *expressions;
    bool has_volatile_expression;  /* other than nextval() */
    const char *row_by_row_reason; /* why one of them may read the table; or NULL */

    /*
     * Set if the server has begun the statement, and can go on with it.  The writer then refuses a
     * row that cannot go onto pages.  The server has stored the earlier rows, in at most that many
     * blocks of any table.
     */
    bool takes_over;
    uint64 earlier_rows;
    BlockNumber earlier_blocks;

    /* Told of the number of rows processed so far, whenever that grows. */
    void (*report_rows)(void *owner, uint64 rows);
    void *owner;
} haul_writer_options;

/* One statement, as the writer's stages see it. */
typedef struct haul_insert_context
{
    haul_writer_options options; /* writer.c keeps `size` current, and adds to row_by_row_reason */
    EState *estate;
    ResultRelInfo *root;
    uint64 rows;           /* processed so far */
    Size key_memory_bytes; /* the part of maintenance_work_mem that foreign keys have taken */

    /* What follows from the load's size. */
    bool large;       /* pg_haul.min_bytes or more: pages may be built */
    bool uses_ring;   /* the tuples take so many pages that they go through a ring of buffers */
    bool keeps_order; /* neither yet, but more is coming: no row may go back to an earlier page */
} haul_insert_context;

#endif
