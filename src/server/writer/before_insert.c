/*
 * before_insert.c: routes a row, fires its BEFORE triggers, and applies its table's constraints.
 */
#include "postgres.h"

#include "access/tupconvert.h"
#include "commands/trigger.h"
#include "executor/nodeModifyTable.h"

#include "server/compat/checks.h"
#include "server/compat/executor.h"
#include "server/writer/before_insert.h"

/* Makes one of a table's steps, and sets *first to it unless that is set already. */
static void
add_step(haul_check_steps *steps, haul_step **first, haul_steps *record, haul_step_kind kind,
         const char *object, haul_unproved unproved)
{
    const char *reason = unproved.reason;
    haul_step *step;

    if (reason != NULL && unproved.object != NULL && strcmp(unproved.object, object) != 0)
        reason = "the server has to evaluate another of the table's expressions, and so does all";
    step = haul_step_for(record, kind, object,
                         reason != NULL ? HAUL_METHOD_ROW_BY_ROW : HAUL_METHOD_VECTORIZED, reason);
    steps->all = lappend(steps->all, haul_step_count(step, steps->rows));
    if (*first == NULL)
        *first = step;
}

void
haul_describe_checks(haul_check_steps *steps, const haul_insert_context *context,
                     const ResultRelInfo *table, const uint64 *rows, haul_unproved unproved)
{
    haul_steps *record = context->options.steps;
    Relation relation = table->ri_RelationDesc;
    TupleDesc descriptor = RelationGetDescr(relation);
    const TupleConstr *constraints = descriptor->constr;
    ListCell *cell;

    if (steps->rows == rows)
        foreach(cell, steps->all)
            haul_step_move(lfirst(cell), NULL, rows);
    *steps = (haul_check_steps){.rows = rows};

    if (context->options.routing != NULL)
        add_step(steps, &steps->route, record, HAUL_STEP_ROUTE,
                 RelationGetRelationName(context->root->ri_RelationDesc), unproved);
    for (int i = 0;
         constraints != NULL && constraints->has_generated_stored && i < descriptor->natts; i++)
        if (TupleDescAttr(descriptor, i)->attgenerated == ATTRIBUTE_GENERATED_STORED)
            add_step(steps, &steps->generate, record, HAUL_STEP_DEFAULT,
                     NameStr(TupleDescAttr(descriptor, i)->attname), unproved);
    if (table->ri_FdwRoutine != NULL)
        return;
    if (relation->rd_rel->relispartition && context->options.routing == NULL)
        add_step(steps, &steps->check, record, HAUL_STEP_CHECK, RelationGetRelationName(relation),
                 unproved);
    for (int i = 0; constraints != NULL && i < constraints->num_check; i++)
        if (haul_check_is_enforced(&constraints->check[i]))
            add_step(steps, &steps->check, record, HAUL_STEP_CHECK, constraints->check[i].ccname,
                     unproved);
}

bool
haul_table_has_row_checks(Relation table)
{
    TupleDesc descriptor = RelationGetDescr(table);
    const TupleConstr *constraints = descriptor->constr;

    if (table->rd_rel->relispartition ||
        (constraints != NULL && (constraints->num_check > 0 || constraints->has_generated_stored)))
        return true;
    for (int i = 0;
         constraints != NULL && haul_has_virtual_columns(constraints) && i < descriptor->natts; i++)
        if (TupleDescAttr(descriptor, i)->attgenerated && TupleDescAttr(descriptor, i)->attnotnull)
            return true;
    return false;
}

static bool
has_before_trigger(const ResultRelInfo *table)
{
    return table->ri_TrigDesc != NULL && table->ri_TrigDesc->trig_insert_before_row;
}

/*
 * Makes any generated value that the core has computed NULL again.  Stock COPY has none yet when it
 * routes a row, as a partition's BEFORE ROW trigger and the errors of routing would show.
 */
static void
clear_generated_values(haul_pending_row *row)
{
    TupleTableSlot *slot = row->slot;
    TupleDesc descriptor = slot->tts_tupleDescriptor;
    bool has_value = false;

    slot_getallattrs(slot);
    for (int i = 0; i < descriptor->natts; i++)
    {
        if (!TupleDescAttr(descriptor, i)->attgenerated || slot->tts_isnull[i])
            continue;
        slot->tts_isnull[i] = true;
        has_value = true;
    }
    if (!has_value)
        return;

    /* Clearing the slot leaves its arrays alone, and the values lie in the caller's memory. */
    Assert(!TTS_SHOULDFREE(slot));
    ExecStoreVirtualTuple(ExecClearTuple(slot));
    row->packed = NULL;
}

ResultRelInfo *
haul_route_row(const haul_insert_context *context, haul_pending_row *row)
{
    ModifyTableState *modify = context->options.modify;
    const TupleConstr *constraints = RelationGetDescr(context->root->ri_RelationDesc)->constr;
    ResultRelInfo *partition;
    TupleConversionMap *map;

    if (constraints != NULL && constraints->has_generated_stored)
        clear_generated_values(row);
    partition = ExecFindPartition(modify, context->root, context->options.routing, row->slot,
                                  context->estate);
    map = ExecGetRootToChildMap(partition, context->estate);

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
haul_before_insert(const haul_insert_context *context, ResultRelInfo *table,
                   const haul_check_steps *steps, haul_pending_row *row)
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
        timer = haul_step_sample(steps->generate);
        ExecComputeStoredGenerated(table, context->estate, row->slot, CMD_INSERT);
        row->packed = NULL;
        haul_step_stop(timer);
    }
    timer = haul_step_sample(steps->check);
    if (constraints != NULL && table->ri_FdwRoutine == NULL)
        ExecConstraints(table, row->slot, context->estate);

    /* Routing has already shown that the row belongs here, unless a trigger changed it since. */
    if (relation->rd_rel->relispartition &&
        (context->options.routing == NULL || has_before_trigger(table)))
        ExecPartitionCheck(table, row->slot, context->estate, true);
    haul_step_stop(timer);
    return HAUL_OUTCOME_STORE;
}
