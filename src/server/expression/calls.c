/*
 * calls.c: builds a call from its entry in the allow-list, or as one of a few special forms.
 */
#include "postgres.h"

#include "access/xact.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"

#include "core/expression/functions.h"
#include "server/expression/allow_list.h"
#include "server/expression/calls.h"
#include "server/expression/conditional.h"

haul_comparison
haul_describe_operator(Oid function, Oid collation, List *arguments)
{
    const haul_allowed_function *entry = haul_find_allowed_function(function);

    if (entry == NULL || entry->function != NULL)
        return (haul_comparison){HAUL_TYPE_OTHER};
    return (haul_comparison){entry->type, entry->outcomes, collation,
                             exprType(linitial(arguments))};
}

const haul_expression *
haul_build_transaction_time(haul_expression_builder *builder)
{
    return haul_build_operand(builder, HAUL_TYPE_TIMESTAMPTZ,
                              haul_integer_operand(GetCurrentTransactionStartTimestamp()));
}

/* Only the casts to varchar(n) and char(n) have a third argument, and no result depends on it. */
static const haul_expression *
build_allowed_call(haul_expression_builder *builder, const haul_allowed_function *entry,
                   const haul_server_call *call, List *values)
{
    List *prepared = NIL;

    if (list_length(call->arguments) > 2 &&
        (!IsA(lthird(call->arguments), Const) || lthird_node(Const, call->arguments)->constisnull))
        return haul_build_failure(builder, HAUL_UNKNOWN_EXPRESSION);
    for (int i = 0; i < Min(list_length(values), 2); i++)
    {
        const haul_expression *value = list_nth(values, i);

        if (value == NULL)
            return NULL;

        /* A date or timestamp is cast to its own type, which makes an infinity a doubt. */
        if (value->type == HAUL_TYPE_DATE || value->type == HAUL_TYPE_TIMESTAMP)
            value = haul_build_call(builder, haul_integer_cast, value->type, haul_nodes1(value));
        else if (entry->type == HAUL_TYPE_BPCHAR)
            value = haul_build_call(builder, haul_text_rtrim, value->type, haul_nodes1(value));
        prepared = haul_add_node(prepared, value);
    }
    return haul_build_call(builder, entry->function, haul_expression_type(call->result), prepared);
}

/* The pattern must be a constant.  A collation matters only if it is not deterministic. */
static const haul_expression *
build_like(haul_expression_builder *builder, Oid collation, List *values)
{
    const haul_comparison equality = {HAUL_TYPE_TEXT, HAUL_EQUAL, collation};
    const haul_expression *pattern = lsecond(values);

    if (!haul_is_known_constant(pattern) || pattern->constant.state != HAUL_CELL_STORED ||
        !haul_like_pattern_is_simple(&pattern->constant))
        return haul_build_failure(builder, HAUL_UNKNOWN_EXPRESSION);
    return haul_build_call(
        builder, haul_text_like, HAUL_TYPE_BOOL,
        haul_nodes2(haul_build_comparand(builder, &equality, linitial(values)), pattern));
}

const haul_expression *
haul_build_server_call(haul_expression_builder *builder, const haul_server_call *call, List *values)
{
    const haul_allowed_function *entry = haul_find_allowed_function(call->function);

    if (entry != NULL && entry->function == NULL)
    {
        haul_comparison how =
            haul_describe_operator(call->function, call->collation, call->arguments);

        return haul_build_comparison(builder, &how, linitial(values), lsecond(values));
    }
    switch (call->function)
    {
        case F_TEXTLIKE:
        case F_BPCHARLIKE:
            return build_like(builder, call->collation, values);
        case F_TEXTNLIKE:
        case F_BPCHARNLIKE:
            return haul_build_not(builder, build_like(builder, call->collation, values));
        case F_NUM_NULLS:
        case F_NUM_NONNULLS:
            return haul_build_null_count(builder, call->function == F_NUM_NULLS, values);
        case F_NOW:
        case F_TRANSACTION_TIMESTAMP:
            return haul_build_transaction_time(builder);
        default:
            return entry != NULL ? build_allowed_call(builder, entry, call, values)
                                 : haul_build_failure(builder, HAUL_UNKNOWN_EXPRESSION);
    }
}
