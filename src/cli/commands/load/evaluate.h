/*
 * evaluate.h: has the server compute the expressions of --set for the rows of a chunk.
 *
 * The fields that the expressions read go as arrays to one query, which returns a row of text for
 * each element.  The query runs on the load's first connection, in its transaction.  So it sees the
 * load's own tables and settings, and cannot wait for their locks; but no COPY may be open.
 *
 * A query that fails is rolled back to a savepoint, and tried with ever fewer rows until one fails
 * alone.  An expression's changes to the database are therefore kept once for each row.
 */
#ifndef HAUL_LOAD_EVALUATE_H
#define HAUL_LOAD_EVALUATE_H

#include "cli/commands/load/expressions.h"
#include "cli/send/connection_pool.h"

/* What a name in an expression stands for. */
typedef struct haul_argument
{
    const char *name;
    int field;            /* of the reader; or HAUL_NO_COLUMN, for one of the next two */
    bool is_line;         /* the row's line */
    const char *constant; /* the same for every row; NULL for SQL's NULL */
} haul_argument;

/* The rows of a chunk, with their arguments.  Zeroed, it is ready for haul_argument_rows_reset().
 */
typedef struct haul_argument_rows
{
    haul_piece *piece;
    haul_buffer ends;    /* of each good row in the chunk, as uint32_t */
    size_t skipped;      /* how many of the first rows have no arguments, and are not computed */
    size_t count;        /* how many follow those */
    haul_buffer *arrays; /* for each argument but the constants, its elements in binary form */
    size_t array_count;
} haul_argument_rows;

/* Empties the rows, to take those of another piece. */
void haul_argument_rows_reset(haul_argument_rows *rows, haul_piece *piece, size_t argument_count);
void haul_argument_rows_free(haul_argument_rows *rows);

/* Appends cells to an argument's array.  A cell that asks for a default is a NULL. */
void haul_argument_rows_add(haul_argument_rows *rows, size_t argument, const haul_cell *cells,
                            size_t count);

typedef struct haul_set_evaluator haul_set_evaluator;

/*
 * Makes an evaluator, which keeps the pointers.  Some argument must not be a constant.  Unless
 * `goes_on` is set, no row is computed after one has failed.
 */
haul_set_evaluator *haul_set_evaluator_create(const haul_expressions *expressions,
                                              const haul_argument *arguments, size_t count,
                                              haul_connection_pool *pool, bool goes_on);
void haul_set_evaluator_free(haul_set_evaluator *self);

/* These enclose any number of evaluations.  The first drains the pool's senders. */
void haul_set_evaluator_begin(haul_set_evaluator *self);
void haul_set_evaluator_end(haul_set_evaluator *self);

/* Starts on some rows, and returns while the server works. */
void haul_evaluate_start(haul_set_evaluator *self, const haul_argument_rows *rows);

/*
 * Waits for those rows, and puts each one's values or error in their piece (see computed_values.h).
 * Returns how many have failed.  Throws for an error that no row is to blame for.
 */
size_t haul_evaluate_finish(haul_set_evaluator *self, const haul_argument_rows *rows);

#endif
