/*
 * fuzz_expression.c: evaluates trees that the input describes, over values that it spells.
 *
 * The input is a program, a newline, and cells.  Each cell is read as a bigint, a double, a numeric
 * and a text, which gives a column of each.  Each byte of the program pushes a column, or applies
 * an operation to the newest nodes that have the types it needs.  A row must give the same result
 * alone as among the others, every numeric must be in its one stored form, and the order of
 * numerics must agree with their subtraction.
 */
#include <stdlib.h>

#include "core/expression/functions.h"
#include "core/value/decimal.h"
#include "fuzz.h"

#define LONGEST_PROGRAM 48
#define MOST_NODES 500

#define NONE HAUL_TYPE_OTHER
#define BOOL HAUL_TYPE_BOOL
#define INT HAUL_TYPE_INT8
#define FLOAT HAUL_TYPE_FLOAT8
#define NUMERIC HAUL_TYPE_NUMERIC
#define TEXT HAUL_TYPE_TEXT

static const haul_type column_types[] = {INT, FLOAT, NUMERIC, TEXT};

/* The operations, by a program's byte less 'A'. */
static const struct
{
    haul_operation operation;
    haul_type result;
    haul_type arguments[3];
    haul_function *function;
} operations[] = {
    {HAUL_OP_COLUMN, INT},
    {HAUL_OP_COLUMN, FLOAT},
    {HAUL_OP_COLUMN, NUMERIC},
    {HAUL_OP_COLUMN, TEXT},
    {HAUL_OP_CALL, INT, {INT, INT}, haul_integer_add},
    {HAUL_OP_CALL, INT, {INT, INT}, haul_integer_multiply},
    {HAUL_OP_CALL, INT, {INT, INT}, haul_integer_divide},
    {HAUL_OP_CALL, INT, {INT, INT}, haul_integer_modulo},
    {HAUL_OP_CALL, INT, {FLOAT}, haul_float_to_integer},
    {HAUL_OP_CALL, INT, {NUMERIC}, haul_numeric_to_integer},
    {HAUL_OP_CALL, INT, {TEXT}, haul_text_length},
    {HAUL_OP_CALL, FLOAT, {FLOAT, FLOAT}, haul_float_divide},
    {HAUL_OP_CALL, FLOAT, {NUMERIC}, haul_numeric_to_float},
    {HAUL_OP_CALL, NUMERIC, {INT}, haul_integer_to_numeric},
    {HAUL_OP_CALL, NUMERIC, {NUMERIC, NUMERIC}, haul_numeric_add},
    {HAUL_OP_CALL, NUMERIC, {NUMERIC, NUMERIC}, haul_numeric_multiply},
    {HAUL_OP_CALL, NUMERIC, {NUMERIC, NUMERIC}, haul_numeric_divide},
    {HAUL_OP_CALL, NUMERIC, {NUMERIC}, haul_numeric_negate},
    {HAUL_OP_CALL, NUMERIC, {NUMERIC, INT}, haul_numeric_round},
    {HAUL_OP_CALL, TEXT, {TEXT, TEXT}, haul_text_concatenate},
    {HAUL_OP_CALL, TEXT, {TEXT}, haul_text_btrim},
    {HAUL_OP_CALL, BOOL, {TEXT, TEXT}, haul_text_like},
    {HAUL_OP_COMPARE, BOOL, {INT, INT}},
    {HAUL_OP_COMPARE, BOOL, {FLOAT, FLOAT}},
    {HAUL_OP_COMPARE, BOOL, {NUMERIC, NUMERIC}},
    {HAUL_OP_COMPARE, BOOL, {TEXT, TEXT}},
    {HAUL_OP_IS_NULL, BOOL, {NUMERIC}},
    {HAUL_OP_AND, BOOL, {BOOL, BOOL, BOOL}},
    {HAUL_OP_OR, BOOL, {BOOL, BOOL}},
    {HAUL_OP_UNLESS, NUMERIC, {NUMERIC, BOOL, NUMERIC}},
    {HAUL_OP_UNLESS, TEXT, {TEXT, BOOL, TEXT}},
};

/* Returns the newest of the first *end nodes that has the type, and moves *end back to it. */
static const haul_expression *
newest_of_type(const haul_expression *nodes, size_t *end, haul_type type)
{
    for (size_t i = *end; i > 0; i--)
    {
        if (nodes[i - 1].type == type)
        {
            *end = i - 1;
            return &nodes[i - 1];
        }
    }
    return NULL;
}

/* Makes nodes[count] from a byte of the program.  Returns false if it lacks an argument. */
static bool
add_node(haul_expression *nodes, size_t count, uint8_t byte)
{
    size_t number = (uint8_t) (byte - 'A') % haul_lengthof(operations);
    const haul_expression **arguments = fuzz_keep(malloc(3 * sizeof(*arguments)));
    haul_expression *node = &nodes[count];
    size_t ends[HAUL_TYPE_LIMIT];

    for (size_t i = 0; i < HAUL_TYPE_LIMIT; i++)
        ends[i] = count;
    *node =
        (haul_expression){operations[number].operation, operations[number].result,
                          .arguments = arguments,       .column = (int) number,
                          .outcomes = HAUL_LESS,        .function = operations[number].function};
    for (; node->count < 3 && operations[number].arguments[node->count] != NONE; node->count++)
    {
        haul_type type = operations[number].arguments[node->count];

        arguments[node->count] = newest_of_type(nodes, &ends[type], type);
        if (arguments[node->count] == NULL)
            return false;
    }
    haul_expression_measure(node);
    return node->registers <= HAUL_EXPRESSION_REGISTERS && node->size <= MOST_NODES;
}

static void
check_same(haul_type type, const haul_cell *a, const haul_cell *b)
{
    FUZZ_CHECK(a->state == b->state && a->state != HAUL_CELL_VALUE);
    if (a->state == HAUL_CELL_STORED && (type == NUMERIC || type == TEXT))
        FUZZ_CHECK(a->length == b->length && memcmp(a->data, b->data, a->length) == 0);
    else if (a->state == HAUL_CELL_STORED)
        FUZZ_CHECK(a->word == b->word);
}

/* Checks the form of a numeric, and its order beside another. */
static void
check_numeric(const haul_cell *value, const haul_cell *other, const haul_function_call *call)
{
    static const char zero_bytes[HAUL_PADDING] = {0, (char) (HAUL_NUMERIC_SHORT >> 8)};
    const haul_cell zero = {.data = zero_bytes, 2, HAUL_CELL_STORED};
    const haul_cell no_typmod = haul_integer_operand(-1);
    haul_cell result = *value;

    if (haul_numeric_apply_typmod(&result, &no_typmod, call))
        check_same(NUMERIC, &result, value);
    result = *value;
    if (other->state == HAUL_CELL_STORED && haul_numeric_subtract(&result, other, call))
        FUZZ_CHECK(haul_compare_operands(NUMERIC, &result, &zero) ==
                   haul_compare_operands(NUMERIC, value, other));
}

static void
check_tree(haul_evaluator *evaluator, const haul_expression *tree, size_t count)
{
    const haul_function_call call = {NUMERIC, evaluator->settings, evaluator->arena};
    haul_cell together[FUZZ_MOST_CELLS];
    uint16_t rows[FUZZ_MOST_CELLS];

    for (size_t i = 0; i < count; i++)
        rows[i] = (uint16_t) i;
    memcpy(together, haul_evaluate(evaluator, tree, rows, count), count * sizeof(haul_cell));
    for (size_t i = 0; i < count; i++)
    {
        check_same(tree->type, haul_evaluate(evaluator, tree, &rows[i], 1), &together[i]);
        if (tree->type == NUMERIC && together[i].state == HAUL_CELL_STORED)
            check_numeric(&together[i], &together[(i + 1) % count], &call);
    }
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static haul_evaluator evaluator;
    const haul_value_settings settings = {&haul_kernel_scalar, 18, HAUL_ENCODING_UTF8};
    const uint8_t *newline = size > 0 ? memchr(data, '\n', size) : NULL;
    haul_cell spelled[FUZZ_MOST_CELLS];
    haul_cell cells[haul_lengthof(column_types)][FUZZ_MOST_CELLS];
    haul_cell *columns[haul_lengthof(column_types)];
    haul_expression nodes[LONGEST_PROGRAM];
    size_t node_count = 0;
    haul_arena arena;
    size_t rows;

    if (newline == NULL)
        return 0;
    haul_arena_init(&arena);
    rows = fuzz_cells(newline + 1, size - (size_t) (newline + 1 - data), spelled);

    /* Each column starts at another cell, so that a row's values differ. */
    for (size_t i = 0; i < haul_lengthof(column_types); i++)
    {
        const haul_codec codec = {column_types[i], -1, &settings};

        for (size_t row = 0; row < rows; row++)
            cells[i][row] = spelled[(row + i) % rows];
        columns[i] = cells[i];
        (void) haul_value_parse(&codec, HAUL_FORM_TEXT, cells[i], rows, &arena);
    }
    evaluator.columns = columns;
    evaluator.settings = &settings;
    evaluator.arena = &arena;
    for (; data < newline && node_count < LONGEST_PROGRAM; data++)
        if (add_node(nodes, node_count, *data))
            check_tree(&evaluator, &nodes[node_count++], rows);

    evaluator.columns = NULL;
    evaluator.settings = NULL;
    evaluator.arena = NULL;
    haul_arena_free(&arena);
    fuzz_free_kept();
    return 0;
}
