/*
 * conditional.c: writes COALESCE, NULLIF and their like in terms of CASE, and IN as a lookup.
 */
#include "postgres.h"

#include "core/expression/functions.h"
#include "server/expression/conditional.h"

static const haul_expression *
build_boolean(haul_expression_builder *builder, bool value)
{
    return haul_build_operand(builder, HAUL_TYPE_BOOL, haul_integer_operand(value));
}

const haul_expression *
haul_build_coalesce(haul_expression_builder *builder, List *values)
{
    const haul_expression *result = llast(values);

    for (int i = list_length(values) - 2; i >= 0; i--)
        result = haul_build_if(builder, haul_build_is_not_null(builder, list_nth(values, i)),
                               list_nth(values, i), result);
    return result;
}

/* Of equal values the first is taken, and NULLs are ignored.  Compare ExecEvalMinMax(). */
const haul_expression *
haul_build_extreme(haul_expression_builder *builder, const haul_comparison *beats, List *values)
{
    const haul_expression *best = linitial(values);

    for (int i = 1; i < list_length(values); i++)
    {
        const haul_expression *next = list_nth(values, i);
        const haul_expression *is_better =
            haul_build_node(builder, (haul_expression){HAUL_OP_OR, HAUL_TYPE_BOOL},
                            haul_nodes2(haul_build_comparison(builder, beats, next, best),
                                        haul_build_is_null(builder, best)));

        best = haul_build_if(builder, is_better, next, best);
    }
    return best;
}

const haul_expression *
haul_build_nullif(haul_expression_builder *builder, const haul_comparison *equality,
                  const haul_expression *a, const haul_expression *b)
{
    if (a == NULL)
        return NULL;
    return haul_build_if(builder, haul_build_comparison(builder, equality, a, b),
                         haul_build_operand(builder, a->type, (haul_cell){.state = HAUL_CELL_NULL}),
                         a);
}

const haul_expression *
haul_build_is_distinct(haul_expression_builder *builder, const haul_comparison *equality,
                       const haul_expression *a, const haul_expression *b)
{
    const haul_comparison differ = {HAUL_TYPE_BOOL, HAUL_LESS | HAUL_GREATER};
    const haul_expression *equal = haul_build_comparison(builder, equality, a, b);

    return haul_build_if(builder, haul_build_is_null(builder, equal),
                         haul_build_comparison(builder, &differ, haul_build_is_null(builder, a),
                                               haul_build_is_null(builder, b)),
                         haul_build_not(builder, equal));
}

const haul_expression *
haul_build_boolean_test(haul_expression_builder *builder, BoolTestType kind,
                        const haul_expression *condition)
{
    bool is_negated = kind == IS_NOT_TRUE || kind == IS_NOT_FALSE || kind == IS_NOT_UNKNOWN;

    if (kind == IS_FALSE || kind == IS_NOT_FALSE)
        condition = haul_build_not(builder, condition);
    else if (kind == IS_UNKNOWN || kind == IS_NOT_UNKNOWN)
        condition = haul_build_is_null(builder, condition);
    return haul_build_if(builder, condition, build_boolean(builder, !is_negated),
                         build_boolean(builder, is_negated));
}

const haul_expression *
haul_build_null_count(haul_expression_builder *builder, bool counts_nulls, List *values)
{
    const haul_expression *sum =
        haul_build_operand(builder, HAUL_TYPE_INT4, haul_integer_operand(0));
    ListCell *cell;

    foreach(cell, values)
    {
        const haul_expression *counts = counts_nulls
                                            ? haul_build_is_null(builder, lfirst(cell))
                                            : haul_build_is_not_null(builder, lfirst(cell));

        sum = haul_build_call(builder, haul_integer_add, HAUL_TYPE_INT4, haul_nodes2(sum, counts));
    }
    return sum;
}

/* A NULL element makes a missing value give NULL.  Compare ExecEvalScalarArrayOp(). */
const haul_expression *
haul_build_in_list(haul_expression_builder *builder, const haul_comparison *how,
                   const haul_expression *value, List *elements)
{
    bool if_found = how->outcomes == HAUL_EQUAL;
    haul_cell *pairs = palloc(2 * sizeof(haul_cell) * list_length(elements));
    haul_cell missing = haul_integer_operand(!if_found);
    size_t count = 0;
    ListCell *cell;

    foreach(cell, elements)
    {
        const haul_expression *element = haul_build_comparand(builder, how, lfirst(cell));

        if (!haul_is_known_constant(element))
            return haul_build_failure(builder, HAUL_UNKNOWN_EXPRESSION);
        if (element->constant.state == HAUL_CELL_NULL)
        {
            missing = element->constant;
            continue;
        }
        pairs[2 * count] = element->constant;
        pairs[2 * count++ + 1] = haul_integer_operand(if_found);
    }
    return haul_build_lookup(builder, haul_build_comparand(builder, how, value), pairs, count,
                             HAUL_TYPE_BOOL, missing);
}
