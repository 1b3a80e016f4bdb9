/*
 * expression.h: evaluates a compiled SQL expression for many rows at a time; and an overview of
 * expression/.
 *
 * The extension compiles constraints, generated columns and partition keys into trees of
 * haul_expression (server/expression/compile.h).  expression.c evaluates one node for all the rows
 * before it turns to the next node.  The functions that a node can call are listed in functions.h.
 * row_checks.c applies a table's trees to a batch.
 *
 * A value is an "operand": a cell that is HAUL_CELL_STORED, HAUL_CELL_NULL or HAUL_CELL_DOUBT.  A
 * doubt says that only the server can tell the value, and perhaps would raise an error.  Every node
 * yields exactly what the server's executor would, or a doubt.  All the arguments of a node are
 * evaluated, but a doubt in an argument that the executor would have skipped has no effect.
 *
 * An operand has the form of a stored cell (value/value.h), with two exceptions.  `word` is
 * sign-extended to 64 bits, and a float of either width is a double in `real`.
 */
#ifndef HAUL_EXPRESSION_H
#define HAUL_EXPRESSION_H

#include "core/value/value.h"

/* No converter touches a cell in this state, and no tuple takes its value. */
#define HAUL_CELL_DOUBT HAUL_CELL_DEFAULT

/* The most rows that are evaluated together, and the most columns of operands that can be live. */
#define HAUL_EXPRESSION_ROWS 256
#define HAUL_EXPRESSION_REGISTERS 16

/* What a function is given besides its arguments. */
typedef struct haul_function_call
{
    haul_type result;
    const haul_value_settings *settings;
    haul_arena *arena;
} haul_function_call;

/*
 * Replaces *value, its first argument, with the result, or returns false for a doubt.  Neither
 * argument is NULL.  In a call with one argument, `second` is the integer 0.  Any thread.
 */
typedef bool haul_function(haul_cell *value, const haul_cell *second,
                           const haul_function_call *call);

/* The outcomes of a comparison.  An operator is the set of those for which it is true. */
#define HAUL_LESS 1U
#define HAUL_EQUAL 2U
#define HAUL_GREATER 4U

/* Each operation, with the arguments that it takes. */
typedef enum haul_operation
{
    HAUL_OP_CONSTANT, /* (): `constant` */
    HAUL_OP_COLUMN,   /* (): the batch's `column`; a cell that is not converted is a doubt */
    HAUL_OP_CALL,     /* (a) or (a, b): `function`, which is strict */
    HAUL_OP_COMBINE,  /* (a, b): the same, except that a NULL b gives a */
    HAUL_OP_COMPARE,  /* (a, b): whether the outcome is among `outcomes` */
    HAUL_OP_IS_NULL,  /* (a) */
    HAUL_OP_AND,      /* (a, ...) */
    HAUL_OP_OR,       /* (a, ...) */
    HAUL_OP_UNLESS,   /* (a, condition, b): a, or b where the condition is true */

    /* (a): `table` has pairs of a key and a result.  A missing key gives `constant`. */
    HAUL_OP_LOOKUP,

    /*
     * (a, ...): how many of the bounds in `table` are not above the arguments.  A bound has a cell
     * for each argument.  After the first, a NULL cell with a `word` of -1 is MINVALUE, and one
     * with 1 is MAXVALUE.
     */
    HAUL_OP_RANGE
} haul_operation;

/* A node.  Trees may share nodes, and never change once a helper can see them. */
typedef struct haul_expression
{
    haul_operation operation;
    haul_type type; /* of the result; HAUL_TYPE_OTHER if only its being NULL can be tested */
    size_t count;
    const struct haul_expression *const *arguments;

    haul_cell constant;
    int column;
    unsigned outcomes;
    haul_function *function;
    const haul_cell *table; /* in ascending order, by haul_compare_operands() */
    size_t table_rows;

    /* Set by haul_expression_measure(). */
    uint32_t registers; /* that the tree needs; it must not exceed HAUL_EXPRESSION_REGISTERS */
    uint32_t height;
    uint64_t size; /* how many nodes are evaluated, counting a shared one each time */
} haul_expression;

/* One thread's working memory.  The caller sets the first three members. */
typedef struct haul_evaluator
{
    haul_cell *const *columns;
    const haul_value_settings *settings;
    haul_arena *arena; /* for results; a value for which there is no room is a doubt */
    haul_cell registers[HAUL_EXPRESSION_REGISTERS][HAUL_EXPRESSION_ROWS];
} haul_evaluator;

/* Works out a node's measures from those of its arguments. */
void haul_expression_measure(haul_expression *node);

/*
 * Evaluates a tree for the `count` listed rows, at most HAUL_EXPRESSION_ROWS.  Returns an operand
 * for each, which lasts until the next call.
 */
const haul_cell *haul_evaluate(haul_evaluator *evaluator, const haul_expression *tree,
                               const uint16_t *rows, size_t count);

/*
 * Returns -1, 0 or 1 for two operands that have values.  The order is that of the type's B-tree,
 * except that all strings go by their bytes, and an enum by its OIDs.
 */
int haul_compare_operands(haul_type type, const haul_cell *a, const haul_cell *b);

/* Returns the operand for a converter's cell of that type. */
haul_cell haul_operand_of(haul_type type, haul_cell cell);

/* An operand for an integer, or for a type that is stored as one. */
haul_inline haul_cell
haul_integer_operand(int64_t value)
{
    return (haul_cell){.word = value, .state = HAUL_CELL_STORED};
}

#endif
