/*
 * query.c: finds the volatile functions in a plan, and the nodes that wait for others.
 *
 * The server has no walker for a plan's expressions, so this file knows where each kind of node
 * keeps them.  A kind that it does not know counts as able to see the rows.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "server/insert/query.h"
#include "server/writer/volatility.h"

#define REASON_DOMAIN "a domain's constraint calls a volatile function, which may read the table"

/* Where one kind of node has expressions, apart from its target list and its quals. */
typedef struct node_layout
{
    NodeTag tag;
    size_t fields[3]; /* offsets, up to the first 0 */
} node_layout;

/*
 * Compare set_plan_refs().  A field that repeats another's expressions is left out, and so are the
 * steps of partition pruning, which call no volatile function.
 */
static const node_layout layouts[] = {
    {T_Agg, {0}},
    {T_Append, {0}},
    {T_BitmapAnd, {0}},
    {T_BitmapHeapScan, {offsetof(BitmapHeapScan, bitmapqualorig)}},
    {T_BitmapIndexScan, {offsetof(BitmapIndexScan, indexqual)}},
    {T_BitmapOr, {0}},
    {T_CteScan, {0}},
    {T_ForeignScan, {offsetof(ForeignScan, fdw_exprs), offsetof(ForeignScan, fdw_recheck_quals)}},
    {T_FunctionScan, {offsetof(FunctionScan, functions)}},
    {T_Gather, {0}},
    {T_GatherMerge, {0}},
    {T_Group, {0}},
    {T_Hash, {offsetof(Hash, hashkeys)}},
    {T_HashJoin, {offsetof(Join, joinqual), offsetof(HashJoin, hashclauses)}},
    {T_IncrementalSort, {0}},
    {T_IndexOnlyScan, {offsetof(IndexOnlyScan, indexqual), offsetof(IndexOnlyScan, indexorderby)}},
    {T_IndexScan, {offsetof(IndexScan, indexqualorig), offsetof(IndexScan, indexorderbyorig)}},
    {T_Limit, {offsetof(Limit, limitOffset), offsetof(Limit, limitCount)}},
    {T_LockRows, {0}},
    {T_Material, {0}},
    {T_Memoize, {offsetof(Memoize, param_exprs)}},
    {T_MergeAppend, {0}},
    {T_MergeJoin, {offsetof(Join, joinqual), offsetof(MergeJoin, mergeclauses)}},
    {T_ModifyTable, {0}}, /* the INSERT itself, which has no RETURNING or ON CONFLICT */
    {T_NamedTuplestoreScan, {0}},
    {T_NestLoop, {offsetof(Join, joinqual)}},
    {T_ProjectSet, {0}},
    {T_RecursiveUnion, {0}},
    {T_Result, {offsetof(Result, resconstantqual)}},
    {T_SampleScan, {offsetof(SampleScan, tablesample)}},
    {T_SeqScan, {0}},
    {T_SetOp, {0}},
    {T_Sort, {0}},
    {T_SubqueryScan, {0}},
    {T_TableFuncScan, {offsetof(TableFuncScan, tablefunc)}},
    {T_TidRangeScan, {offsetof(TidRangeScan, tidrangequals)}},
    {T_TidScan, {offsetof(TidScan, tidquals)}},
    {T_Unique, {0}},
    {T_ValuesScan, {offsetof(ValuesScan, values_lists)}},
    {T_WindowAgg,
     {offsetof(WindowAgg, startOffset), offsetof(WindowAgg, endOffset),
      offsetof(WindowAgg, runCondition)}},
    {T_WorkTableScan, {0}},
};

static const node_layout *
layout_of(const Plan *plan)
{
    for (size_t i = 0; i < lengthof(layouts); i++)
        if (layouts[i].tag == nodeTag(plan))
            return &layouts[i];
    return NULL;
}

/* Whether a user's aggregate is made of a volatile function.  The catalog calls all immutable. */
static bool
aggregate_is_volatile(Oid aggregate)
{
    HeapTuple tuple;
    Form_pg_aggregate row;
    bool found = false;

    if (aggregate < FirstNormalObjectId)
        return false;
    tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggregate));
    if (!HeapTupleIsValid(tuple))
        elog(ERROR, "cache lookup failed for aggregate %u", aggregate);
    row = (Form_pg_aggregate) GETSTRUCT(tuple);

    const Oid parts[] = {row->aggtransfn,     row->aggfinalfn,    row->aggcombinefn,
                         row->aggserialfn,    row->aggdeserialfn, row->aggmtransfn,
                         row->aggminvtransfn, row->aggmfinalfn};

    for (size_t i = 0; i < lengthof(parts); i++)
        found |= OidIsValid(parts[i]) && func_volatile(parts[i]) == PROVOLATILE_VOLATILE;
    ReleaseSysCache(tuple);
    return found;
}

/* A walker that finds such aggregates. */
static bool
has_volatile_aggregate(Node *node, void *unused)
{
    if (node == NULL)
        return false;
    if (IsA(node, Aggref) && aggregate_is_volatile(((Aggref *) node)->aggfnoid))
        return true;
    if (IsA(node, WindowFunc) && ((WindowFunc *) node)->winagg &&
        aggregate_is_volatile(((WindowFunc *) node)->winfnoid))
        return true;
    return expression_tree_walker(node, has_volatile_aggregate, NULL);
}

/* Why one node could see the rows stored so far, or NULL. */
static const char *
node_sees_rows(const Plan *plan)
{
    const node_layout *layout = layout_of(plan);
    List *expressions;

    if (layout == NULL)
        return "the plan has another extension's node, which may read the table";
    expressions = list_make2(plan->targetlist, plan->qual);
    for (size_t i = 0; i < lengthof(layout->fields) && layout->fields[i] != 0; i++)
        expressions =
            lappend(expressions, *(void *const *) ((const char *) plan + layout->fields[i]));

    if (haul_may_see_load((Node *) expressions) ||
        has_volatile_aggregate((Node *) expressions, NULL))
        return "the query or a default calls a volatile function, which may read the table";
    if (haul_casts_may_see_load((Node *) expressions))
        return REASON_DOMAIN;
    return NULL;
}

/* A walker of plan states that fills in the hazards, and stops once the rows can be seen. */
static bool
examine_node(PlanState *node, void *context)
{
    haul_query_hazards *hazards = context;

    if (IsA(node, LockRowsState) || IsA(node, ForeignScanState))
        hazards->waits = "the query may wait for row locks or a foreign table, and other sessions "
                         "could take its keys meanwhile; lock the table in the same transaction";
    hazards->sees_rows = node_sees_rows(node->plan);

    /* A foreign scan reads its values through the input functions, which check their domains. */
    if (hazards->sees_rows == NULL && IsA(node, ForeignScanState) &&
        haul_columns_may_see_load(node->scandesc))
        hazards->sees_rows = REASON_DOMAIN;
    return hazards->sees_rows != NULL || planstate_tree_walker(node, examine_node, context);
}

haul_query_hazards
haul_examine_query(PlanState *top)
{
    haul_query_hazards hazards = {0};

    if (top->state->es_plannedstmt->hasModifyingCTE)
        hazards.sees_rows = "the statement has a WITH query that changes data";
    else
        (void) examine_node(top, &hazards);
    return hazards;
}
