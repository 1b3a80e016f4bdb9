/*
 * before_insert.c: routes a row, fires its BEFORE triggers, and applies its table's constraints.
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "executor/nodeModifyTable.h"

#include "server/compat/executor.h"
#include "server/writer/before_insert.h"

bool
haul_table_has_row_checks(Relation table)
{
    const TupleConstr *constraints = RelationGetDescr(table)->constr;

    return table->rd_rel->relispartition ||
           (constraints != NULL &&
            (constraints->num_check > 0 || constraints->has_generated_stored));
}

static bool
has_before_trigger(const ResultRelInfo *table)
{
    return table->ri_TrigDesc != NULL && table->ri_TrigDesc->trig_insert_before_row;
}

ResultRelInfo *
haul_route_row(const haul_insert_context *context, haul_pending_row *row)
{
    ModifyTableState *modify = context->options.modify;
    ResultRelInfo *partition = ExecFindPartition(modify, context->root, context->options.routing,
                                                 row->slot, context->estate);
    TupleConversionMap *map = ExecGetRootToChildMap(partition, context->estate);

    /* The transition table wants the row in the root's order, as it is unless a trigger runs. */
    if (modify->mt_transition_capture != NULL)
        modify->mt_transition_capture->tcs_original_insert_tuple =
            has_before_trigger(partition) ? NULL : row->slot;
    if (map != NULL)
    {
        row->slot =
            execute_attr_map_slot(map->attrMap, row->slot, partition->ri_PartitionTupleSlot);
        row->packed = NULL;
    }
    row->slot->tts_tableOid = RelationGetRelid(partition->ri_RelationDesc);
    return partition;
}

haul_row_outcome
haul_before_insert(const haul_insert_context *context, ResultRelInfo *table, haul_check_steps steps,
                   haul_pending_row *row)
{
    Relation relation = table->ri_RelationDesc;
    const TupleConstr *constraints = RelationGetDescr(relation)->constr;
    haul_timer timer;

    if (has_before_trigger(table) && !ExecBRInsertTriggers(context->estate, table, row->slot))
        return HAUL_OUTCOME_DROPPED;
    if (table->ri_TrigDesc != NULL && table->ri_TrigDesc->trig_insert_instead_row)
    {
        ExecIRInsertTriggers(context->estate, table, row->slot);
        return HAUL_OUTCOME_HANDLED;
    }

    if (constraints != NULL && constraints->has_generated_stored)
    {
        timer = haul_step_sample(steps.generate);
        ExecComputeStoredGenerated(table, context->estate, row->slot, CMD_INSERT);
        row->packed = NULL;
        haul_step_stop(timer);
    }
    timer = haul_step_sample(steps.check);
    if (constraints != NULL && table->ri_FdwRoutine == NULL)
        ExecConstraints(table, row->slot, context->estate);

    /* Routing has already shown that the row belongs here, unless a trigger changed it since. */
    if (relation->rd_rel->relispartition &&
        (context->options.routing == NULL || has_before_trigger(table)))
        ExecPartitionCheck(table, row->slot, context->estate, true);
    haul_step_stop(timer);
    return HAUL_OUTCOME_STORE;
}
