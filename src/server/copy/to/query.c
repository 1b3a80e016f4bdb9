/*
 * query.c: makes, plans, starts and ends the query that a COPY TO reads.  Compare BeginCopyTo().
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "tcop/tcopprot.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "server/compat/copy.h"
#include "server/copy/to/query.h"

/* Makes an entry of a select list, from a column's name or a star. */
static ResTarget *
target_for(void *field)
{
    ResTarget *target = makeNode(ResTarget);
    ColumnRef *reference = makeNode(ColumnRef);

    reference->fields = list_make1(field);
    reference->location = -1;
    target->val = (Node *) reference;
    target->location = -1;
    return target;
}

/* Makes SELECT columns FROM [ONLY] table, as DoCopy() does for a table with row security. */
static Node *
select_from(Relation table, List *columns)
{
    SelectStmt *select = makeNode(SelectStmt);
    RangeVar *name = makeRangeVar(get_namespace_name(RelationGetNamespace(table)),
                                  pstrdup(RelationGetRelationName(table)), -1);
    ListCell *cell;

    name->inh = haul_copies_partitions_of(table);
    select->fromClause = list_make1(name);
    if (columns == NIL)
        columns = list_make1(makeNode(A_Star));
    foreach(cell, columns)
        select->targetList = lappend(select->targetList, target_for(lfirst(cell)));
    return (Node *) select;
}

RawStmt *
haul_query_of(const haul_copy_statement *statement, Relation table)
{
    RawStmt *raw = makeNode(RawStmt);

    raw->stmt =
        table != NULL ? select_from(table, statement->copy->attlist) : statement->copy->query;
    raw->stmt_location = statement->location;
    raw->stmt_len = statement->length;
    return raw;
}

Query *
haul_query_analyze(const haul_copy_statement *statement, const RawStmt *raw)
{
    /* Analysis may change its input, which the server needs again if it is to word a refusal. */
    List *queries = pg_analyze_and_rewrite_fixedparams(
        copyObjectImpl(raw), statement->pstate->p_sourcetext, NULL, 0, NULL);
    Query *query;

    if (list_length(queries) != 1)
        return NULL;
    query = linitial_node(Query, queries);
    if (query->utilityStmt != NULL ||
        (query->commandType != CMD_SELECT && query->returningList == NIL))
        return NULL;
    return query;
}

/* A statement that writes can fire triggers, which its tree does not show. */
bool
haul_query_may_change_settings(Query *query)
{
    return query->commandType != CMD_SELECT || query->hasModifyingCTE ||
           contain_volatile_functions((Node *) query);
}

/* Whether a function may send a notice.  A leakproof one has no message about its arguments. */
static bool
function_may_send_notices(Oid function, void *unused)
{
    return !get_func_leakproof(function);
}

static bool
node_may_send_notices(Node *node, void *unused)
{
    if (node == NULL)
        return false;
    if (IsA(node, Query))
        return query_tree_walker((Query *) node, node_may_send_notices, NULL, 0);
    return IsA(node, CoerceToDomain) || IsA(node, TableFunc) || IsA(node, XmlExpr) ||
           check_functions_in_node(node, function_may_send_notices, NULL) ||
           expression_tree_walker(node, node_may_send_notices, NULL);
}

bool
haul_query_calls_may_send_notices(Query *query)
{
    return node_may_send_notices((Node *) query, NULL);
}

bool
haul_query_reads_foreign_table(const QueryDesc *query)
{
    ListCell *cell;

    foreach(cell, query->plannedstmt->rtable)
        if (lfirst_node(RangeTblEntry, cell)->relkind == RELKIND_FOREIGN_TABLE)
            return true;
    return false;
}

QueryDesc *
haul_query_start(const haul_copy_statement *statement, Query *query, Oid table,
                 DestReceiver *receiver)
{
    const char *text = statement->pstate->p_sourcetext;
    PlannedStmt *plan = haul_plan_query(query, text, CURSOR_OPT_PARALLEL_OK);
    QueryDesc *started;

    /* The query found the table by name, and a schema can be renamed in spite of its lock. */
    if (OidIsValid(table) && !list_member_oid(plan->relationOids, table))
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("relation referenced by COPY statement has changed"));

    PushCopiedSnapshot(GetActiveSnapshot());
    UpdateActiveSnapshotCommandId();
    started =
        CreateQueryDesc(plan, text, GetActiveSnapshot(), InvalidSnapshot, receiver, NULL, NULL, 0);
    ExecutorStart(started, 0);
    return started;
}

void
haul_query_end(QueryDesc *query)
{
    ExecutorFinish(query);
    ExecutorEnd(query);
    FreeQueryDesc(query);
    PopActiveSnapshot();
}
