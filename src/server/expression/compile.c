/*
 * compile.c: translates each kind of node that the core can evaluate.  Compare ExecInitExprRec().
 */
#include "postgres.h"

#include "catalog/objectaccess.h"
#include "rewrite/rewriteHandler.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "server/compat/executor.h"
#include "server/expression/calls.h"
#include "server/expression/compile.h"
#include "server/expression/conditional.h"
#include "server/expression/partition_key.h"

static const haul_expression *compile_node(haul_compiler *self, Node *node);

static const haul_expression *
unknown(haul_compiler *self)
{
    return haul_build_failure(&self->builder, HAUL_UNKNOWN_EXPRESSION);
}

static List *
compile_each(haul_compiler *self, List *nodes)
{
    List *compiled = NIL;
    ListCell *cell;

    foreach(cell, nodes)
        compiled = haul_add_node(compiled, compile_node(self, lfirst(cell)));
    return compiled;
}

/* ---- Columns and domains ---- */

/* A virtual generated column stands for its expression. */
static const haul_expression *
compile_attribute(haul_compiler *self, AttrNumber number)
{
    Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(self->table), number - 1);
    haul_type type = haul_expression_type(attribute->atttypid);
    const haul_tuple_attribute *source;

    if (attribute->attgenerated && attribute->attgenerated != ATTRIBUTE_GENERATED_STORED)
        return compile_node(self, build_column_default(self->table, number));
    if (self->table != self->root)
        number = get_attnum(RelationGetRelid(self->root), NameStr(attribute->attname));
    if (number <= 0 || (size_t) number > self->layout->count)
        return unknown(self);

    source = &self->layout->attributes[number - 1];
    if (source->is_pending)
    {
        self->met_pending = true;
        return haul_build_failure(&self->builder,
                                  "the expression reads a column whose default varies by row");
    }
    if (source->column < 0)
        return haul_build_operand(&self->builder, type, haul_operand_of(type, source->constant));
    self->attributes_read = Max(self->attributes_read, (size_t) number);
    return haul_build_node(&self->builder,
                           (haul_expression){HAUL_OP_COLUMN, type, .column = source->column}, NIL);
}

const haul_expression *
haul_compile_domain(haul_compiler *self, Oid domain, const haul_expression *value)
{
    const haul_expression *outer_value = self->domain_value;
    DomainConstraintRef *reference = palloc(sizeof(*reference));
    List *conditions = NIL;
    ListCell *cell;

    if (value == NULL)
        return NULL;
    InitDomainConstraintRef(domain, reference, CurrentMemoryContext, /* need_exprstate = */ false);
    self->domain_value = value;
    foreach(cell, reference->constraints)
    {
        const DomainConstraintState *constraint = lfirst(cell);
        const haul_expression *condition =
            constraint->constrainttype == DOM_CONSTRAINT_NOTNULL
                ? haul_build_is_not_null(&self->builder, value)
                : compile_node(self, (Node *) constraint->check_expr);

        conditions = haul_add_node(conditions, condition);
    }
    self->domain_value = outer_value;
    return haul_build_and(&self->builder, conditions);
}

/* The value becomes a doubt where it would break one of the domain's constraints. */
static const haul_expression *
compile_cast_to_domain(haul_compiler *self, const CoerceToDomain *cast)
{
    haul_expression_builder *builder = &self->builder;
    const haul_expression *value = compile_node(self, (Node *) cast->arg);

    if (value == NULL)
        return NULL;
    return haul_build_if(
        builder, haul_build_not(builder, haul_compile_domain(self, cast->resulttype, value)),
        haul_build_operand(builder, value->type, (haul_cell){.state = HAUL_CELL_DOUBT}), value);
}

/* Accepts a cast that changes no byte, unless the core would have to read the bytes differently. */
static const haul_expression *
relabel(haul_compiler *self, const haul_expression *value, Oid result)
{
    haul_type type = haul_expression_type(result);
    bool is_string =
        type == HAUL_TYPE_TEXT || type == HAUL_TYPE_VARCHAR || type == HAUL_TYPE_BPCHAR;

    if (value != NULL && (value->type == type || (is_string && (value->type == HAUL_TYPE_TEXT ||
                                                                value->type == HAUL_TYPE_VARCHAR ||
                                                                value->type == HAUL_TYPE_BPCHAR))))
        return value;
    return unknown(self);
}

/* ---- Functions and operators ---- */

/*
 * Whether this user may call the function.  If not, the server has to raise its error.  No row need
 * take a domain through the server, so the hook that ExecInitFunc() calls is called here for those.
 */
static bool
may_call(haul_compiler *self, Oid function)
{
    if (!haul_may_execute(function))
    {
        haul_build_failure(&self->builder, "this user may not execute one of its functions");
        return false;
    }
    if (self->domain_value != NULL)
        InvokeFunctionExecuteHook(function);
    return true;
}

static haul_comparison
describe_operator(haul_compiler *self, Oid function, Oid collation, List *arguments)
{
    return may_call(self, function) ? haul_describe_operator(function, collation, arguments)
                                    : (haul_comparison){HAUL_TYPE_OTHER};
}

static const haul_expression *
compile_call(haul_compiler *self, haul_server_call call)
{
    if (!may_call(self, call.function))
        return NULL;
    if (call.function == F_SATISFIES_HASH_PARTITION)
        return haul_build_hash_bound(
            &self->builder, call.arguments,
            compile_each(self, list_copy_tail(call.arguments, HAUL_HASH_BOUND_CONSTANTS)));
    return haul_build_server_call(&self->builder, &call, compile_each(self, call.arguments));
}

/* ---- IN lists ---- */

/* Compiles each element of an array of one dimension.  Returns NIL if that cannot be done. */
static List *
compile_elements(haul_compiler *self, Node *array)
{
    List *elements = NIL;

    if (IsA(array, ArrayExpr) && !((ArrayExpr *) array)->multidims)
        return compile_each(self, ((ArrayExpr *) array)->elements);
    if (IsA(array, ArrayCoerceExpr))
    {
        const ArrayCoerceExpr *cast = (ArrayCoerceExpr *) array;
        const haul_expression *outer_value = self->case_value;
        ListCell *cell;

        elements = compile_elements(self, (Node *) cast->arg);
        foreach(cell, elements)
        {
            self->case_value = lfirst(cell);
            lfirst(cell) =
                unconstify(haul_expression *, compile_node(self, (Node *) cast->elemexpr));
        }
        self->case_value = outer_value;
    }
    else if (IsA(array, Const) && !((Const *) array)->constisnull)
    {
        ArrayType *values = DatumGetArrayTypeP(((Const *) array)->constvalue);
        haul_type type = haul_expression_type(ARR_ELEMTYPE(values));
        ArrayIterator iterator = array_create_iterator(values, 0, NULL);
        Datum value;
        bool is_null;

        while (array_iterate(iterator, &value, &is_null))
            elements =
                haul_add_node(elements, haul_build_datum(&self->builder, type, value, is_null));
        array_free_iterator(iterator);
    }
    return elements;
}

/* Compiles "= ANY" or "<> ALL" with an array of constants. */
static const haul_expression *
compile_in_list(haul_compiler *self, const ScalarArrayOpExpr *test)
{
    haul_comparison how =
        describe_operator(self, get_opcode(test->opno), test->inputcollid, test->args);
    List *elements = compile_elements(self, lsecond(test->args));

    if (elements == NIL || how.outcomes != (test->useOr ? HAUL_EQUAL : HAUL_LESS | HAUL_GREATER))
        return unknown(self);
    return haul_build_in_list(&self->builder, &how, compile_node(self, linitial(test->args)),
                              elements);
}

/* ---- Conditional expressions ---- */

static const haul_expression *
compile_case(haul_compiler *self, const CaseExpr *choice)
{
    const haul_expression *outer_value = self->case_value;
    const haul_expression *tested =
        choice->arg != NULL ? compile_node(self, (Node *) choice->arg) : outer_value;
    const haul_expression *result = compile_node(self, (Node *) choice->defresult);

    for (int i = list_length(choice->args) - 1; i >= 0; i--)
    {
        const CaseWhen *arm = list_nth_node(CaseWhen, choice->args, i);
        const haul_expression *condition;

        self->case_value = tested;
        condition = compile_node(self, (Node *) arm->expr);
        self->case_value = outer_value;
        result = haul_build_if(&self->builder, condition, compile_node(self, (Node *) arm->result),
                               result);
    }
    return result;
}

static const haul_expression *
compile_extreme(haul_compiler *self, const MinMaxExpr *extreme)
{
    const haul_comparison beats = {haul_expression_type(extreme->minmaxtype),
                                   extreme->op == IS_GREATEST ? HAUL_GREATER : HAUL_LESS,
                                   extreme->inputcollid, extreme->minmaxtype};

    return haul_build_extreme(&self->builder, &beats, compile_each(self, extreme->args));
}

/* Compiles IS DISTINCT FROM or NULLIF, whose nodes hold the operator =. */
static const haul_expression *
compile_equality_test(haul_compiler *self, const OpExpr *test)
{
    haul_comparison how =
        describe_operator(self, get_opcode(test->opno), test->inputcollid, test->args);
    const haul_expression *a = compile_node(self, linitial(test->args));
    const haul_expression *b = compile_node(self, lsecond(test->args));

    return IsA(test, NullIfExpr) ? haul_build_nullif(&self->builder, &how, a, b)
                                 : haul_build_is_distinct(&self->builder, &how, a, b);
}

static const haul_expression *
compile_null_test(haul_compiler *self, const NullTest *test)
{
    const haul_expression *value = test->argisrow ? NULL : compile_node(self, (Node *) test->arg);

    return test->nulltesttype == IS_NULL ? haul_build_is_null(&self->builder, value)
                                         : haul_build_is_not_null(&self->builder, value);
}

static const haul_expression *
compile_connective(haul_compiler *self, const BoolExpr *logic)
{
    List *arguments = compile_each(self, logic->args);

    if (logic->boolop == NOT_EXPR)
        return haul_build_not(&self->builder, linitial(arguments));
    return haul_build_node(
        &self->builder,
        (haul_expression){logic->boolop == AND_EXPR ? HAUL_OP_AND : HAUL_OP_OR, HAUL_TYPE_BOOL},
        arguments);
}

/* ---- Any node ---- */

/* Returns NULL, perhaps without a reason, for a node that cannot be compiled. */
static const haul_expression *
compile_by_tag(haul_compiler *self, Node *node)
{
    const Const *constant = (Const *) node;
    const FuncExpr *call = (FuncExpr *) node;
    const OpExpr *operation = (OpExpr *) node;
    const RelabelType *cast = (RelabelType *) node;

    switch (nodeTag(node))
    {
        case T_List:
            return haul_build_and(&self->builder, compile_each(self, (List *) node));
        case T_Const:
            return haul_build_datum(&self->builder, haul_expression_type(constant->consttype),
                                    constant->constvalue, constant->constisnull);
        case T_Var:
            return ((Var *) node)->varattno > 0 ? compile_attribute(self, ((Var *) node)->varattno)
                                                : NULL;
        case T_CoerceToDomainValue:
            return self->domain_value;
        case T_CaseTestExpr:
            return self->case_value;
        case T_SQLValueFunction:
            return ((SQLValueFunction *) node)->op == SVFOP_CURRENT_TIMESTAMP
                       ? haul_build_transaction_time(&self->builder)
                       : NULL;
        case T_FuncExpr:
            return call->funcvariadic
                       ? NULL
                       : compile_call(self, (haul_server_call){call->funcid, call->funcresulttype,
                                                               call->inputcollid, call->args});
        case T_OpExpr:
            return compile_call(self, (haul_server_call){get_opcode(operation->opno),
                                                         operation->opresulttype,
                                                         operation->inputcollid, operation->args});
        case T_DistinctExpr:
        case T_NullIfExpr:
            return compile_equality_test(self, operation);
        case T_ScalarArrayOpExpr:
            return compile_in_list(self, (ScalarArrayOpExpr *) node);
        case T_BoolExpr:
            return compile_connective(self, (BoolExpr *) node);
        case T_NullTest:
            return compile_null_test(self, (NullTest *) node);
        case T_BooleanTest:
            return haul_build_boolean_test(
                &self->builder, ((BooleanTest *) node)->booltesttype,
                compile_node(self, (Node *) ((BooleanTest *) node)->arg));
        case T_CaseExpr:
            return compile_case(self, (CaseExpr *) node);
        case T_CoalesceExpr:
            return haul_build_coalesce(&self->builder,
                                       compile_each(self, ((CoalesceExpr *) node)->args));
        case T_MinMaxExpr:
            return compile_extreme(self, (MinMaxExpr *) node);
        case T_RelabelType:
            return relabel(self, compile_node(self, (Node *) cast->arg), cast->resulttype);
        case T_CollateExpr:
            return compile_node(self, (Node *) ((CollateExpr *) node)->arg);
        case T_CoerceToDomain:
            return compile_cast_to_domain(self, (CoerceToDomain *) node);
        default:
            return NULL;
    }
}

/* Once one node has failed, no other is compiled. */
static const haul_expression *
compile_node(haul_compiler *self, Node *node)
{
    const haul_expression *result;

    CHECK_FOR_INTERRUPTS();
    check_stack_depth();
    if (self->builder.reason != NULL || self->depth == HAUL_TALLEST_EXPRESSION)
        return haul_build_failure(&self->builder, HAUL_LARGE_EXPRESSION);
    self->depth++;
    result = node != NULL ? compile_by_tag(self, node) : NULL;
    self->depth--;
    return result != NULL ? result : unknown(self);
}

const haul_expression *
haul_compile(haul_compiler *self, Relation table, Node *expression)
{
    self->table = table;
    return compile_node(self, expression);
}

const haul_expression *
haul_compile_column(haul_compiler *self, Relation table, int attribute)
{
    self->table = table;
    return compile_attribute(self, (AttrNumber) (attribute + 1));
}

List *
haul_compile_partition_keys(haul_compiler *self, Relation table)
{
    PartitionKey key = RelationGetPartitionKey(table);
    List *keys = NIL;
    int expressions = 0;

    for (int i = 0; i < key->partnatts; i++)
    {
        const haul_expression *value =
            key->partattrs[i] != InvalidAttrNumber
                ? haul_compile_column(self, table, key->partattrs[i] - 1)
                : haul_compile(self, table, list_nth(key->partexprs, expressions++));

        keys = haul_add_node(keys, value);
    }
    return keys;
}
