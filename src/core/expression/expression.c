/*
 * expression.c: evaluates a tree of expressions, one node at a time for all the rows.  Compare
 * ExecInterpExpr().
 *
 * A register is a column of operands.  A node that is given register r evaluates its arguments into
 * r, r + 1 and so on, and leaves its result in r, over its first argument.
 */
#include "core/expression/expression.h"

#include "core/expression/compare.h"

typedef haul_cell operand_column[HAUL_EXPRESSION_ROWS];

/* The rows of one call of haul_evaluate(). */
typedef struct evaluation
{
    const haul_evaluator *evaluator;
    const uint16_t *rows;
    size_t count;
} evaluation;

/* Calls `loop` with the type's order as a constant, and the remaining arguments. */
#define FOR_ORDER_OF(type, loop, ...)                                                              \
    switch (haul_order_of(type))                                                                   \
    {                                                                                              \
        case HAUL_ORDER_INTEGER:                                                                   \
            loop(HAUL_ORDER_INTEGER, __VA_ARGS__);                                                 \
            break;                                                                                 \
        case HAUL_ORDER_FLOAT:                                                                     \
            loop(HAUL_ORDER_FLOAT, __VA_ARGS__);                                                   \
            break;                                                                                 \
        case HAUL_ORDER_NUMERIC:                                                                   \
            loop(HAUL_ORDER_NUMERIC, __VA_ARGS__);                                                 \
            break;                                                                                 \
        case HAUL_ORDER_BYTES:                                                                     \
            loop(HAUL_ORDER_BYTES, __VA_ARGS__);                                                   \
            break;                                                                                 \
    }

static void evaluate_node(const evaluation *self, const haul_expression *node,
                          operand_column *registers);

static bool
is_connective(const haul_expression *node)
{
    return node->operation == HAUL_OP_AND || node->operation == HAUL_OP_OR;
}

void
haul_expression_measure(haul_expression *node)
{
    node->registers = node->height = 1;
    node->size = 1;
    for (size_t i = 0; i < node->count; i++)
    {
        const haul_expression *argument = node->arguments[i];
        size_t live = is_connective(node) ? haul_min(i, 1) : i;

        node->registers = (uint32_t) haul_max(node->registers, live + argument->registers);
        node->height = (uint32_t) haul_max(node->height, 1 + argument->height);
        node->size += argument->size;
    }
}

int
haul_compare_operands(haul_type type, const haul_cell *a, const haul_cell *b)
{
    return haul_compare_in_order(haul_order_of(type), a, b);
}

/* ---- Columns ---- */

haul_inline haul_cell
to_operand(haul_type type, haul_cell cell)
{
    float narrow;

    cell.state = cell.state == HAUL_CELL_VALUE ? HAUL_CELL_DOUBT : cell.state;
    switch (type)
    {
        case HAUL_TYPE_BOOL:
            cell.word = (uint8_t) cell.word != 0;
            break;
        case HAUL_TYPE_INT2:
            cell.word = (int16_t) cell.word;
            break;
        case HAUL_TYPE_INT4:
        case HAUL_TYPE_DATE:
        case HAUL_TYPE_ENUM:
            cell.word = (int32_t) cell.word;
            break;
        case HAUL_TYPE_FLOAT4:
            memcpy(&narrow, &cell.word, sizeof(narrow));
            cell.real = narrow;
            break;
        default:
            break;
    }
    return cell;
}

haul_cell
haul_operand_of(haul_type type, haul_cell cell)
{
    return to_operand(type, cell);
}

haul_inline void
load_as(haul_type type, const evaluation *self, const haul_cell *cells, haul_cell *values)
{
    for (size_t i = 0, count = self->count; i < count; i++)
        values[i] = to_operand(type, cells[self->rows[i]]);
}

static void
load_column(const evaluation *self, const haul_expression *node, haul_cell *values)
{
    const haul_cell *cells = self->evaluator->columns[node->column];

    if (node->type == HAUL_TYPE_INT4 || node->type == HAUL_TYPE_DATE)
        load_as(HAUL_TYPE_INT4, self, cells, values);
    else if (node->type == HAUL_TYPE_INT8 || node->type == HAUL_TYPE_NUMERIC)
        load_as(HAUL_TYPE_INT8, self, cells, values);
    else
        load_as(node->type, self, cells, values);
}

/* ---- Strict operations ---- */

/*
 * Whether both arguments of a strict operation have values.  If not, *first is made the result: a
 * doubt if either is one, and otherwise NULL.
 */
haul_inline bool
have_values(haul_cell *first, const haul_cell *second)
{
    if (haul_likely(first->state == HAUL_CELL_STORED && second->state == HAUL_CELL_STORED))
        return true;
    if (first->state == HAUL_CELL_STORED || second->state == HAUL_CELL_DOUBT)
        first->state = second->state;
    return false;
}

static void
call_function(const evaluation *self, const haul_expression *node, operand_column *registers)
{
    const haul_function_call call = {node->type, self->evaluator->settings, self->evaluator->arena};
    const haul_cell zero = haul_integer_operand(0);

    for (size_t i = 0; i < self->count; i++)
    {
        haul_cell *value = &registers[0][i];
        const haul_cell *second = node->count > 1 ? &registers[1][i] : &zero;

        if (second->state == HAUL_CELL_NULL && node->operation == HAUL_OP_COMBINE)
            continue;
        if (have_values(value, second) && !node->function(value, second, &call))
            value->state = HAUL_CELL_DOUBT;
    }
}

haul_inline void
compare_columns(haul_order order, unsigned outcomes, operand_column *registers, size_t count)
{
    haul_cell *a = registers[0];
    const haul_cell *b = registers[1];

    for (size_t i = 0; i < count; i++)
        if (have_values(&a[i], &b[i]))
            a[i].word = outcomes >> (haul_compare_in_order(order, &a[i], &b[i]) + 1) & 1;
}

/* ---- Searches ---- */

/*
 * Sets found[i] to how many of the node's keys, `stride` cells apart, are not above values[i].  All
 * the rows take each step of the binary search together, so that no comparison waits for another.
 */
haul_inline void
count_keys_up_to(haul_order order, const haul_expression *node, size_t stride,
                 const haul_cell *values, size_t count, uint32_t *found)
{
    const haul_cell *keys = node->table;

    memset(found, 0, count * sizeof(*found));
    for (size_t left = node->table_rows; left > 0; left /= 2)
    {
        uint32_t step = (uint32_t) (left - left / 2);

        for (size_t i = 0; i < count; i++)
        {
            const haul_cell *key = &keys[(found[i] + step - 1) * stride];

            if (order == HAUL_ORDER_INTEGER)
                found[i] += step & -(uint32_t) (key->word <= values[i].word);
            else if (values[i].state == HAUL_CELL_STORED)
                found[i] += step & -(uint32_t) (haul_compare_in_order(order, key, &values[i]) <= 0);
        }
    }
}

haul_inline void
look_up(haul_order order, const haul_expression *node, haul_cell *values, size_t count,
        uint32_t *found)
{
    count_keys_up_to(order, node, 2, values, count, found);
    for (size_t i = 0; i < count; i++)
    {
        const haul_cell *after = &node->table[2 * (size_t) found[i]];

        if (values[i].state == HAUL_CELL_STORED)
            values[i] = found[i] > 0 && haul_compare_in_order(order, &after[-2], &values[i]) == 0
                            ? after[-1]
                            : node->constant;
    }
}

haul_inline void
find_ranges(haul_order order, const haul_expression *node, haul_cell *values, size_t count,
            uint32_t *found)
{
    count_keys_up_to(order, node, 1, values, count, found);
    for (size_t i = 0; i < count; i++)
        values[i].word = found[i];
}

/* Evaluates a lookup, or a range of one key.  Its array stays out of the frames that recurse. */
__attribute__((noinline)) static void
search(const haul_expression *node, haul_cell *values, size_t count)
{
    uint32_t found[HAUL_EXPRESSION_ROWS];

    if (node->operation == HAUL_OP_LOOKUP)
        FOR_ORDER_OF(node->arguments[0]->type, look_up, node, values, count, found)
    else
        FOR_ORDER_OF(node->arguments[0]->type, find_ranges, node, values, count, found)
}

/* Whether a bound is above the keys of row i.  Compare partition_rbound_datum_cmp(). */
static bool
bound_is_above(const haul_expression *node, const haul_cell *bound, operand_column *keys, size_t i)
{
    int64_t order = 0;

    for (size_t key = 0; key < node->count && order == 0; key++)
        order = bound[key].state == HAUL_CELL_NULL
                    ? bound[key].word
                    : haul_compare_operands(node->arguments[key]->type, &bound[key], &keys[key][i]);
    return order > 0;
}

static void
find_ranges_of_several_keys(const haul_expression *node, operand_column *keys, size_t count)
{
    for (size_t i = 0; i < count; i++)
    {
        bool is_complete = true;
        size_t low = 0;
        size_t high = node->table_rows;

        for (size_t key = 1; key < node->count; key++)
            is_complete = have_values(&keys[0][i], &keys[key][i]);
        while (is_complete && low < high)
        {
            size_t middle = (low + high) / 2;

            if (bound_is_above(node, &node->table[middle * node->count], keys, i))
                high = middle;
            else
                low = middle + 1;
        }
        keys[0][i].word = (int64_t) low;
    }
}

/* ---- Logic ---- */

static void
test_for_null(haul_cell *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
    {
        values[i].word = values[i].state == HAUL_CELL_NULL;
        values[i].state = values[i].state == HAUL_CELL_DOUBT ? HAUL_CELL_DOUBT : HAUL_CELL_STORED;
    }
}

/* Whether an argument of AND or OR ends the evaluation, being a doubt or the deciding value. */
haul_inline bool
is_final(const haul_cell *value, bool deciding)
{
    return value->state == HAUL_CELL_DOUBT ||
           (value->state == HAUL_CELL_STORED && value->word == deciding);
}

/* Evaluates AND or OR from left to right, and stops once every row has its result. */
static void
connect(const evaluation *self, const haul_expression *node, operand_column *registers)
{
    bool deciding = node->operation == HAUL_OP_OR;
    haul_cell *result = registers[0];
    const haul_cell *next = registers[1];
    size_t open = 0; /* the rows before this one have their result */

    evaluate_node(self, node->arguments[0], registers);
    for (size_t argument = 1; argument < node->count; argument++)
    {
        while (open < self->count && is_final(&result[open], deciding))
            open++;
        if (open == self->count)
            return;
        evaluate_node(self, node->arguments[argument], registers + 1);
        for (size_t i = open; i < self->count; i++)
            if ((next[i].state == HAUL_CELL_NULL || is_final(&next[i], deciding)) &&
                !is_final(&result[i], deciding))
                result[i] = next[i];
    }
}

static void
replace_where_true(operand_column *registers, size_t count)
{
    const haul_cell *condition = registers[1];

    for (size_t i = 0; i < count; i++)
    {
        if (condition[i].state == HAUL_CELL_DOUBT)
            registers[0][i].state = HAUL_CELL_DOUBT;
        else if (condition[i].state == HAUL_CELL_STORED && condition[i].word != 0)
            registers[0][i] = registers[2][i];
    }
}

/* ---- Trees ---- */

static void
evaluate_node(const evaluation *self, const haul_expression *node, operand_column *registers)
{
    size_t count = self->count;
    haul_cell *result = registers[0];

    for (size_t i = 0; i < node->count && !is_connective(node); i++)
        evaluate_node(self, node->arguments[i], registers + i);

    switch (node->operation)
    {
        case HAUL_OP_CONSTANT:
            for (size_t i = 0; i < count; i++)
                result[i] = node->constant;
            break;
        case HAUL_OP_COLUMN:
            load_column(self, node, result);
            break;
        case HAUL_OP_CALL:
        case HAUL_OP_COMBINE:
            call_function(self, node, registers);
            break;
        case HAUL_OP_COMPARE:
            FOR_ORDER_OF(node->arguments[0]->type, compare_columns, node->outcomes, registers,
                         count)
            break;
        case HAUL_OP_IS_NULL:
            test_for_null(result, count);
            break;
        case HAUL_OP_AND:
        case HAUL_OP_OR:
            connect(self, node, registers);
            break;
        case HAUL_OP_UNLESS:
            replace_where_true(registers, count);
            break;
        case HAUL_OP_LOOKUP:
        case HAUL_OP_RANGE:
            if (node->count > 1)
                find_ranges_of_several_keys(node, registers, count);
            else
                search(node, result, count);
            break;
    }
}

const haul_cell *
haul_evaluate(haul_evaluator *evaluator, const haul_expression *tree, const uint16_t *rows,
              size_t count)
{
    const evaluation self = {evaluator, rows, count};

    haul_assert(count <= HAUL_EXPRESSION_ROWS && tree->registers <= HAUL_EXPRESSION_REGISTERS);
    evaluate_node(&self, tree, evaluator->registers);
    return evaluator->registers[0];
}
