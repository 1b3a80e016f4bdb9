/*
 * update.c: the plain case of ExecOnConflictUpdate() and ExecUpdate(), in which nothing is in
 * doubt.
 *
 * The executor locks the row, so that it cannot change while the WHERE and the BEFORE triggers run.
 * Here no user code runs that could write, and heap_update() itself refuses a version that has been
 * replaced.  The filter has seen that version under the statement's snapshot, which keeps VACUUM
 * from giving its TID to another row.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "commands/trigger.h"
#include "executor/nodeModifyTable.h"
#include "utils/snapmgr.h"

#include "server/compat/upsert.h"
#include "server/upsert/update.h"

/* Whether a row has no locker or updater, for whom the executor would have to wait. */
static bool
is_free(TupleTableSlot *stored)
{
    const HeapTupleData *tuple = ExecFetchSlotHeapTuple(stored, /* materialize = */ false, NULL);

    return (tuple->t_data->t_infomask & HEAP_XMAX_INVALID) != 0;
}

/* Returns the row that DO UPDATE makes of the two. */
static TupleTableSlot *
apply_assignments(ModifyTableState *modify, const haul_upsert_table *table, TupleTableSlot *stored,
                  TupleTableSlot *proposed)
{
    const TupleConstr *constraints = stored->tts_tupleDescriptor->constr;
    ExprContext *context = modify->ps.ps_ExprContext;
    TupleTableSlot *updated;

    context->ecxt_scantuple = stored;
    context->ecxt_innertuple = proposed;
    updated = ExecProject(table->info->ri_onConflict->oc_ProjInfo);
    updated->tts_tableOid = table->oid;
    if (constraints != NULL && constraints->has_generated_stored)
        ExecComputeStoredGenerated(table->info, modify->ps.state, updated, CMD_UPDATE);
    return updated;
}

/* Returns the row's new version, or NULL if the executor would do anything but store one. */
static TupleTableSlot *
make_new_version(ModifyTableState *modify, const haul_upsert_table *table, TupleTableSlot *stored,
                 TupleTableSlot *slot)
{
    EState *estate = modify->ps.state;
    TupleTableSlot *proposed =
        haul_upsert_table_proposes(table, estate, slot, /* generates = */ true);
    TupleTableSlot *updated;

    if (!is_free(stored) || !haul_upsert_table_accepts(table, estate, proposed) ||
        !haul_rows_have_same_key(table, stored, proposed) ||
        !haul_rows_differ(table, stored, proposed))
        return NULL;
    updated = apply_assignments(modify, table, stored, proposed);
    return haul_upsert_table_accepts(table, estate, updated) ? updated : NULL;
}

bool
haul_update_directly(ModifyTableState *modify, const haul_upsert_table *table, TupleTableSlot *slot,
                     ItemPointerData tid)
{
    EState *estate = modify->ps.state;
    ResultRelInfo *info = table->info;
    TupleTableSlot *stored = info->ri_onConflict->oc_Existing;
    TupleTableSlot *updated = NULL;
    List *to_recheck = NIL;
    bool is_done;

    Assert(table->reason == NULL && table->against_direct_updates == NULL);
    ResetExprContext(modify->ps.ps_ExprContext);
    if (table_tuple_fetch_row_version(info->ri_RelationDesc, &tid, SnapshotAny, stored))
    {
        MemoryContext caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(estate));

        updated = make_new_version(modify, table, stored, slot);
        MemoryContextSwitchTo(caller);
    }
    is_done =
        updated != NULL && haul_update_row_and_indexes(info, estate, &tid, updated, &to_recheck);
    if (is_done)
    {
        estate->es_processed++;
        ExecARUpdateTriggers(estate, info, NULL, NULL, &tid, NULL, updated, to_recheck,
                             /* transition_capture = */ NULL, /* is_crosspart_update = */ false);
        list_free(to_recheck);
    }
    ExecClearTuple(stored);
    return is_done;
}
