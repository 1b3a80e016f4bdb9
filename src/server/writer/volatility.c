/*
 * volatility.c: what can be known about an expression from the functions that it calls.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_language_d.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "server/compat/executor.h"
#include "server/writer/volatility.h"

/* The server's own functions of these names are volatile, but read no table. */
static const char *const harmless_functions[] = {
    "clock_timestamp", "gen_random_uuid", "nextval", "random", "random_normal", "uuidv4", "uuidv7",
};

bool
haul_function_may_see_load(Oid function, void *unused)
{
    const char *name;

    if (func_volatile(function) != PROVOLATILE_VOLATILE)
        return false;
    if (function >= FirstGenbkiObjectId)
        return true;
    name = get_func_name(function);
    for (size_t i = 0; i < lengthof(harmless_functions); i++)
        if (strcmp(name, harmless_functions[i]) == 0)
            return false;
    return true;
}

static bool
node_may_see_load(Node *node, void *unused)
{
    return node != NULL && (check_functions_in_node(node, haul_function_may_see_load, NULL) ||
                            expression_tree_walker(node, node_may_see_load, NULL));
}

bool
haul_may_see_load(Node *expression)
{
    return node_may_see_load(expression, NULL);
}

static bool type_may_see_load(Oid type);

/*
 * A walker that finds casts to a type whose domains may see the load.  A domain's CHECK can cast to
 * that very domain, so within a domain any cast to a user's type counts, and none is followed.
 */
static bool
cast_may_see_load(Node *node, void *within_domain)
{
    if (node == NULL)
        return false;
    if ((IsA(node, CoerceToDomain) || IsA(node, CoerceViaIO)) &&
        (*(bool *) within_domain ? exprType(node) >= FirstNormalObjectId
                                 : type_may_see_load(exprType(node))))
        return true;
    return expression_tree_walker(node, cast_may_see_load, within_domain);
}

bool
haul_casts_may_see_load(Node *expression)
{
    bool within_domain = false;

    return cast_may_see_load(expression, &within_domain);
}

/* Whether a CHECK's condition may see the load, by its own calls or by its casts. */
static bool
condition_may_see_load(Node *condition, bool within_domain)
{
    return node_may_see_load(condition, NULL) || cast_may_see_load(condition, &within_domain);
}

static bool
columns_may_see_load(TupleDesc descriptor)
{
    for (int i = 0; i < descriptor->natts; i++)
        if (type_may_see_load(TupleDescAttr(descriptor, i)->atttypid))
            return true;
    return false;
}

static bool
domain_may_see_load(Oid type)
{
    DomainConstraintRef *domain = palloc(sizeof(*domain));
    ListCell *cell;

    InitDomainConstraintRef(type, domain, CurrentMemoryContext, false);
    foreach(cell, domain->constraints)
        if (condition_may_see_load((Node *) lfirst_node(DomainConstraintState, cell)->check_expr,
                                   true))
            return true;
    return false;
}

/* Whether reading a value of the type may see the load.  That checks every domain within it. */
static bool
type_may_see_load(Oid type)
{
    check_stack_depth();
    if (type < FirstNormalObjectId)
        return false;
    switch (get_typtype(type))
    {
        case TYPTYPE_DOMAIN:
            return domain_may_see_load(type) || type_may_see_load(getBaseType(type));
        case TYPTYPE_COMPOSITE:
            return columns_may_see_load(lookup_rowtype_tupdesc_copy(type, -1));
        case TYPTYPE_RANGE:
            return type_may_see_load(get_range_subtype(type));
        case TYPTYPE_MULTIRANGE:
            return type_may_see_load(get_multirange_range(type));
        default:
            return type_may_see_load(get_element_type(type));
    }
}

/*
 * An AFTER ROW trigger waits for the end, but its condition is tested as the row is stored.  Even
 * nextval() or random() can tell when that is, by the values that defaults have drawn meanwhile.
 */
bool
haul_triggers_may_see_load(Relation table)
{
    for (int i = 0; table->trigdesc != NULL && i < table->trigdesc->numtriggers; i++)
    {
        const Trigger *trigger = &table->trigdesc->triggers[i];
        Node *condition;

        if (trigger->tgqual == NULL ||
            !TRIGGER_TYPE_MATCHES(trigger->tgtype, TRIGGER_TYPE_ROW, TRIGGER_TYPE_AFTER,
                                  TRIGGER_TYPE_INSERT))
            continue;
        condition = stringToNode(trigger->tgqual);
        if (contain_volatile_functions(condition) || haul_casts_may_see_load(condition))
            return true;
    }
    return false;
}

bool
haul_checks_may_see_load(Relation table)
{
    TupleDesc descriptor = RelationGetDescr(table);

    for (int i = 0; descriptor->constr != NULL && i < descriptor->constr->num_check; i++)
        if (condition_may_see_load(stringToNode(descriptor->constr->check[i].ccbin), false))
            return true;
    return false;
}

bool
haul_domains_may_see_load(Relation table)
{
    TupleDesc descriptor = RelationGetDescr(table);

    for (int i = 0; i < descriptor->natts; i++)
        if (TupleDescAttr(descriptor, i)->attgenerated &&
            haul_casts_may_see_load(build_column_default(table, i + 1)))
            return true;
    return columns_may_see_load(descriptor) ||
           haul_casts_may_see_load((Node *) RelationGetPartitionQual(table));
}

/*
 * Whether a function in an index cannot be trusted to read no table.  Any user can mark a function
 * immutable, but only a superuser can add a compiled one.  A function that this user may not call
 * counts as doubtful too, because an index build would run it as the table's owner.
 */
static bool
function_is_doubtful(Oid function, void *unused)
{
    HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
    Form_pg_proc row;
    bool trusted;

    if (!HeapTupleIsValid(tuple))
        elog(ERROR, "cache lookup failed for function %u", function);
    row = (Form_pg_proc) GETSTRUCT(tuple);
    trusted = (row->prolang == INTERNALlanguageId || row->prolang == ClanguageId) &&
              row->provolatile == PROVOLATILE_IMMUTABLE;
    ReleaseSysCache(tuple);
    return !trusted || !haul_may_execute(function);
}

/* A walker that finds doubtful functions.  An IndexInfo has simple SQL functions inlined already.
 */
static bool
index_expression_is_doubtful(Node *node, void *unused)
{
    if (node == NULL)
        return false;
    return IsA(node, CoerceToDomain) || check_functions_in_node(node, function_is_doubtful, NULL) ||
           expression_tree_walker(node, index_expression_is_doubtful, NULL);
}

bool
haul_indexes_may_see_load(const ResultRelInfo *table)
{
    for (int i = 0; i < table->ri_NumIndices; i++)
    {
        const IndexInfo *info = table->ri_IndexRelationInfo[i];

        if (index_expression_is_doubtful((Node *) info->ii_Expressions, NULL) ||
            index_expression_is_doubtful((Node *) info->ii_Predicate, NULL))
            return true;
    }
    return false;
}

/* Accepts constants, CURRENT_DATE and its like, and the statement's times with their usual casts.
 */
bool
haul_is_statement_constant(Expr *expression)
{
    const FuncExpr *call = (const FuncExpr *) expression;

    if (IsA(expression, RelabelType))
        return haul_is_statement_constant(((RelabelType *) expression)->arg);
    if (!IsA(expression, FuncExpr))
        return IsA(expression, Const) || IsA(expression, SQLValueFunction);

    switch (call->funcid)
    {
        case F_NOW:
        case F_TRANSACTION_TIMESTAMP:
        case F_STATEMENT_TIMESTAMP:
            return true;
        case F_DATE_TIMESTAMPTZ:
        case F_TIMESTAMP_TIMESTAMPTZ:
        case F_TIMESTAMP_TIMESTAMP_INT4:
        case F_TIMESTAMPTZ_TIMESTAMPTZ_INT4:
            return !IsA(linitial(call->args), Const) &&
                   haul_is_statement_constant(linitial(call->args)) &&
                   (list_length(call->args) == 1 || IsA(lsecond(call->args), Const));
        default:
            return false;
    }
}
