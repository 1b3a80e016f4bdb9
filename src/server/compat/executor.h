/*
 * executor.h: the executor's routines, with one signature on every major version.
 */
#ifndef HAUL_SERVER_COMPAT_EXECUTOR_H
#define HAUL_SERVER_COMPAT_EXECUTOR_H

#include "catalog/pg_proc_d.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "parser/parse_node.h"
#include "tcop/tcopprot.h"
#include "utils/acl.h"
#include "utils/rel.h"

#include "server/compat/version.h"

/* Whether COPY sends a foreign table its rows in batches. */
#define HAUL_FOREIGN_TABLES_BATCH (PG_VERSION_NUM >= 160000)

/* haul_permissions is the struct that holds the privileges which a range table entry needs. */
#if PG_VERSION_NUM >= 160000

typedef RTEPermissionInfo haul_permissions;

#define haul_permissions_of(item) ((item)->p_perminfo)
#define haul_check_permissions(pstate, wanted)                                                     \
    ExecCheckPermissions((pstate)->p_rtable, list_make1(wanted), true)

#else

typedef RangeTblEntry haul_permissions;

#define haul_permissions_of(item) ((item)->p_rte)
#define haul_check_permissions(pstate, wanted) ExecCheckRTPerms((pstate)->p_rtable, true)
#define rd_newRelfilelocatorSubid rd_newRelfilenodeSubid
#define ExecGetRootToChildMap(table, estate) ((table)->ri_RootToPartitionMap)

#endif

/* Makes the range table's one entry the result relation, and checks that it takes inserts. */
static inline void
haul_init_result_relation(EState *estate, const ParseState *pstate, ResultRelInfo *table)
{
#if PG_VERSION_NUM >= 180000
    ExecInitRangeTable(estate, pstate->p_rtable, pstate->p_rteperminfos, bms_make_singleton(1));
#elif PG_VERSION_NUM >= 160000
    ExecInitRangeTable(estate, pstate->p_rtable, pstate->p_rteperminfos);
#else
    ExecInitRangeTable(estate, pstate->p_rtable);
#endif
    ExecInitResultRelation(estate, table, 1);
#if PG_VERSION_NUM >= 180000
    CheckValidResultRel(table, CMD_INSERT, ONCONFLICT_NONE, NIL);
#elif PG_VERSION_NUM >= 170000
    CheckValidResultRel(table, CMD_INSERT, NIL);
#else
    CheckValidResultRel(table, CMD_INSERT);
#endif
}

/* Makes a slot that the executor's state frees.  Its rows may break NOT NULL constraints. */
static inline TupleTableSlot *
haul_add_slot(EState *estate, TupleDesc descriptor, const TupleTableSlotOps *kind)
{
#if PG_VERSION_NUM >= 190000
    return ExecAllocTableSlot(&estate->es_tupleTable, descriptor, kind, /* flags = */ 0);
#else
    return ExecAllocTableSlot(&estate->es_tupleTable, descriptor, kind);
#endif
}

/* Plans a query that has no parameters. */
static inline PlannedStmt *
haul_plan_query(Query *query, const char *text, int cursor_options)
{
#if PG_VERSION_NUM >= 190000
    return pg_plan_query(query, text, cursor_options, NULL, NULL);
#else
    return pg_plan_query(query, text, cursor_options, NULL);
#endif
}

/* Enters a new row in all the table's indexes, and returns the constraints to check again. */
static inline List *
haul_insert_index_tuples(ResultRelInfo *table, TupleTableSlot *slot, EState *estate)
{
#if PG_VERSION_NUM >= 190000
    return ExecInsertIndexTuples(table, estate, 0, slot, NIL, NULL);
#elif PG_VERSION_NUM >= 160000
    return ExecInsertIndexTuples(table, slot, estate, false, false, NULL, NIL, false);
#else
    return ExecInsertIndexTuples(table, slot, estate, false, false, NULL, NIL);
#endif
}

/* Whether this transaction created the table or gave it new files, which no other can use. */
static inline bool
haul_storage_is_new(Relation table)
{
#if PG_VERSION_NUM >= 160000
    SubTransactionId replaced = table->rd_firstRelfilelocatorSubid;
#else
    SubTransactionId replaced = table->rd_firstRelfilenodeSubid;
#endif

    return table->rd_createSubid != InvalidSubTransactionId || replaced != InvalidSubTransactionId;
}

/* Whether the current user has EXECUTE on the function. */
static inline bool
haul_may_execute(Oid function)
{
#if PG_VERSION_NUM >= 160000
    return object_aclcheck(ProcedureRelationId, function, GetUserId(), ACL_EXECUTE) == ACLCHECK_OK;
#else
    return pg_proc_aclcheck(function, GetUserId(), ACL_EXECUTE) == ACLCHECK_OK;
#endif
}

#endif
