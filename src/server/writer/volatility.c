/*
 * volatility.c: what can be known about an expression from the functions that it calls.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/partition.h"
#include "catalog/pg_language_d.h"
#include "catalog/pg_partitioned_table.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "server/compat/defaults.h"
#include "server/compat/executor.h"
#include "server/writer/volatility.h"

/* The server's own functions of these names are volatile, but read no table. */
static const char *const harmless_functions[] = {
    "clock_timestamp", "gen_random_uuid", "nextval", "random", "random_normal", "uuidv4", "uuidv7",
};

/* These read a value as a type that only their arguments name, and so may check any domain. */
static const char *const functions_of_any_type[] = {
    "array_in",      "domain_in",           "jsonb_populate_record_valid",
    "multirange_in", "pg_input_error_info", "pg_input_is_valid",
    "range_in",      "record_in",
};

/* Whether the function is one of the server's own, and has one of those names. */
static bool
is_listed(Oid function, const char *const *names, size_t count)
{
    const char *name = function < FirstGenbkiObjectId ? get_func_name(function) : NULL;

    for (size_t i = 0; name != NULL && i < count; i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

bool
haul_function_may_see_load(Oid function, void *unused)
{
    return func_volatile(function) == PROVOLATILE_VOLATILE &&
           !is_listed(function, harmless_functions, lengthof(harmless_functions));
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

/* ---- Domains ---- */

static bool
any_type_matters(const List *types, haul_type_test matters)
{
    ListCell *cell;

    foreach(cell, types)
        if (matters(lfirst_oid(cell)))
            return true;
    return false;
}

/*
 * A function may check the domains in its result, as jsonb_populate_record() does.  If that result
 * is an anonymous record, its columns are those of the first argument, and could be of any type.
 */
static bool
call_checks_domain(Oid result, const List *arguments, haul_type_test matters)
{
    if (result == RECORDOID)
        return arguments != NIL && exprType(linitial(arguments)) == RECORDOID;
    return matters(result);
}

/* Compare the callers of domain_check() and InputFunctionCall(). */
bool
haul_node_checks_domain(Node *node, haul_type_test matters)
{
    const FuncExpr *call = (const FuncExpr *) node;

    switch (nodeTag(node))
    {
        case T_CoerceToDomain:
        case T_CoerceViaIO:
            return matters(exprType(node));
        case T_FuncExpr:
            return is_listed(call->funcid, functions_of_any_type,
                             lengthof(functions_of_any_type)) ||
                   call_checks_domain(call->funcresulttype, call->args, matters);
        case T_OpExpr:
            return call_checks_domain(exprType(node), ((OpExpr *) node)->args, matters);
        case T_RangeTblFunction:
            return any_type_matters(((RangeTblFunction *) node)->funccoltypes, matters);
        case T_TableFunc:
            return any_type_matters(((TableFunc *) node)->coltypes, matters);
        default:
            return haul_is_json_query(node) && matters(exprType(node));
    }
}

static bool type_holds_domain(Oid type, haul_type_test matters);

static bool
columns_hold_domain(TupleDesc descriptor, haul_type_test matters)
{
    for (int i = 0; i < descriptor->natts; i++)
        if (type_holds_domain(TupleDescAttr(descriptor, i)->atttypid, matters))
            return true;
    return false;
}

/* Whether the type is or contains a domain that matters.  All do if `matters` is NULL. */
static bool
type_holds_domain(Oid type, haul_type_test matters)
{
    check_stack_depth();
    if (type < FirstNormalObjectId)
        return false;
    switch (get_typtype(type))
    {
        case TYPTYPE_DOMAIN:
            return matters == NULL || matters(type) ||
                   type_holds_domain(getBaseType(type), matters);
        case TYPTYPE_COMPOSITE:
            return columns_hold_domain(lookup_rowtype_tupdesc_copy(type, -1), matters);
        case TYPTYPE_RANGE:
            return type_holds_domain(get_range_subtype(type), matters);
        case TYPTYPE_MULTIRANGE:
            return type_holds_domain(get_multirange_range(type), matters);
        default:
            return type_holds_domain(get_element_type(type), matters);
    }
}

static bool
type_holds_any_domain(Oid type)
{
    return type_holds_domain(type, NULL);
}

/* A walker that finds the nodes that check a domain.  `matters` points to a haul_type_test. */
static bool
tree_checks_domain(Node *node, void *matters)
{
    return node != NULL && (haul_node_checks_domain(node, *(haul_type_test *) matters) ||
                            expression_tree_walker(node, tree_checks_domain, matters));
}

/* Whether a CHECK's condition may see the load, by its own calls or through a type that matters. */
static bool
condition_may_see_load(Node *condition, haul_type_test matters)
{
    return node_may_see_load(condition, NULL) || tree_checks_domain(condition, &matters);
}

/* A domain's CHECK can cast to that very domain, so any domain counts, and none is followed. */
static bool
domain_may_see_load(Oid type)
{
    DomainConstraintRef *domain = palloc(sizeof(*domain));
    ListCell *cell;

    InitDomainConstraintRef(type, domain, CurrentMemoryContext, false);
    foreach(cell, domain->constraints)
        if (condition_may_see_load((Node *) lfirst_node(DomainConstraintState, cell)->check_expr,
                                   type_holds_any_domain))
            return true;
    return false;
}

/* Whether reading a value of the type may see the load.  That checks every domain within it. */
static bool
type_may_see_load(Oid type)
{
    return type_holds_domain(type, domain_may_see_load);
}

bool
haul_casts_may_see_load(Node *expression)
{
    haul_type_test matters = type_may_see_load;

    return tree_checks_domain(expression, &matters);
}

bool
haul_columns_may_see_load(TupleDesc descriptor)
{
    return columns_hold_domain(descriptor, domain_may_see_load);
}

/* ---- Tables ---- */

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
        if (condition_may_see_load(stringToNode(descriptor->constr->check[i].ccbin),
                                   type_may_see_load))
            return true;
    return false;
}

/*
 * Whether a key by which rows reach the partition may check such a domain.  Its bound would not
 * tell, since a default partition without siblings has none.
 */
static bool
partition_keys_may_see_load(Relation partition)
{
    List *ancestors = get_partition_ancestors(RelationGetRelid(partition));
    List *keys = NIL;
    ListCell *cell;

    foreach(cell, ancestors)
    {
        HeapTuple row = SearchSysCache1(PARTRELID, ObjectIdGetDatum(lfirst_oid(cell)));
        bool is_null;
        Datum tree;

        if (!HeapTupleIsValid(row))
            elog(ERROR, "cache lookup failed for partition key of relation %u", lfirst_oid(cell));
        tree = SysCacheGetAttr(PARTRELID, row, Anum_pg_partitioned_table_partexprs, &is_null);
        if (!is_null)
            keys = lappend(keys, stringToNode(TextDatumGetCString(tree)));
        ReleaseSysCache(row);
    }
    return haul_casts_may_see_load((Node *) keys);
}

bool
haul_domains_may_see_load(Relation table)
{
    TupleDesc descriptor = RelationGetDescr(table);

    for (int i = 0; i < descriptor->natts; i++)
        if (TupleDescAttr(descriptor, i)->attgenerated &&
            haul_casts_may_see_load(build_column_default(table, i + 1)))
            return true;
    return haul_columns_may_see_load(descriptor) ||
           (table->rd_rel->relispartition && partition_keys_may_see_load(table));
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

/* A walker that finds doubtful functions.  An IndexInfo has simple SQL functions inlined. */
static bool
index_expression_is_doubtful(Node *node, void *unused)
{
    if (node == NULL)
        return false;
    return haul_node_checks_domain(node, type_holds_any_domain) ||
           check_functions_in_node(node, function_is_doubtful, NULL) ||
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

/* ---- Constants ---- */

/* Accepts constants, CURRENT_DATE and its like, and the statement's times with the usual casts. */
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
