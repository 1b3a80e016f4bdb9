/*
 * insert.c: the executor's part of a load: its statement triggers and, for each whole row, WHERE,
 * partition routing, row triggers, generated columns and constraints, in the server's order.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "executor/nodeModifyTable.h"
#include "foreign/fdwapi.h"
#include "optimizer/optimizer.h"

#include "server/compat_index.h"
#include "server/load/describe.h"
#include "server/load/target.h"
#include "server/load/volatility.h"

/* Foreign tables and partition routing expect to be driven by a plan node. */
static ModifyTableState *
make_modify_state(haul_load_state *load)
{
    ModifyTableState *modify = makeNode(ModifyTableState);

    modify->ps.state = load->estate;
    modify->operation = CMD_INSERT;
    modify->mt_nrels = 1;
    modify->resultRelInfo = modify->rootResultRelInfo = load->root;
    return modify;
}

static void
begin_foreign_table(haul_load_state *load)
{
    ResultRelInfo *table = load->root;
    const FdwRoutine *wrapper = table->ri_FdwRoutine;

    if (wrapper != NULL && wrapper->BeginForeignInsert != NULL)
        wrapper->BeginForeignInsert(load->modify, table);

    /* A wrapper expects to find the batch size unset when it is asked for it. */
    if (HAUL_FOREIGN_TABLES_BATCH && wrapper != NULL &&
        wrapper->GetForeignModifyBatchSize != NULL && wrapper->ExecForeignBatchInsert != NULL)
        table->ri_BatchSize = wrapper->GetForeignModifyBatchSize(table);
    else
        table->ri_BatchSize = 1;
}

static bool
defaults_may_see_load(const haul_load_state *load)
{
    CopyFromState parser = load->parser;

    for (int i = 0; parser->volatile_defexprs && i < parser->num_defaults; i++)
        if (haul_may_see_load(haul_omitted_default(parser, i)->expr))
            return true;
    for (int i = 0; i < RelationGetNumberOfAttributes(load->table); i++)
        if (load->column_defaults[i] != NULL && haul_may_see_load(load->column_defaults[i]->expr))
            return true;
    return false;
}

/* A plug-in may ask for any column's default, as the DEFAULT option does. */
static bool
has_volatile_default(const haul_load_state *load)
{
    for (int i = 0; i < RelationGetNumberOfAttributes(load->table); i++)
        if (load->column_defaults[i] != NULL &&
            contain_volatile_functions_not_nextval((Node *) load->column_defaults[i]->expr))
            return true;
    return load->parser->volatile_defexprs;
}

/*
 * Why all rows must go in one at a time, or NULL.  These are the cases of CopyFrom(), less the
 * volatile defaults that are known not to read the table.
 */
static const char *
reason_for_one_at_a_time(const haul_load_state *load)
{
    const TriggerDesc *triggers = load->root->ri_TrigDesc;

    if (triggers != NULL && (triggers->trig_insert_before_row || triggers->trig_insert_instead_row))
        return HAUL_BEFORE_TRIGGER_REASON;
    if (triggers != NULL && load->routing != NULL && triggers->trig_insert_new_table)
        return "a trigger on the partitioned table has a transition table";
    if (defaults_may_see_load(load))
        return "a default calls a volatile function, which may read the table";
    if (contain_volatile_functions(load->where))
        return "WHERE calls a volatile function, which may read the table";
    return NULL;
}

/* NOT NULL alone does not count: the core flags the rows that break it. */
static bool
has_work_for_every_row(const haul_load_state *load)
{
    const TupleConstr *constraints = RelationGetDescr(load->table)->constr;

    return load->where != NULL || load->routing != NULL || load->table->rd_rel->relispartition ||
           (constraints != NULL &&
            (constraints->num_check > 0 || constraints->has_generated_stored));
}

static void
make_slots(haul_load_state *load)
{
    TupleDesc descriptor = RelationGetDescr(load->table);
    List **slots = &load->estate->es_tupleTable;

    load->row_context = CreateExprContext(load->estate);
    load->draft_slot = ExecAllocTableSlot(slots, descriptor, &TTSOpsHeapTuple);
    load->values_slot = ExecAllocTableSlot(slots, descriptor, &TTSOpsVirtual);
}

void
haul_insert_begin(haul_load_state *load)
{
    Relation table = load->table;

    /* Taken first, so that the triggers' own changes come after the rows. */
    CommandId command = GetCurrentCommandId(true);

    if (RELKIND_HAS_STORAGE(table->rd_rel->relkind) && haul_storage_is_new(table))
        load->options |= TABLE_INSERT_SKIP_FSM;
    if (load->parser->opts.freeze)
        load->options |= TABLE_INSERT_FROZEN;

    load->estate = CreateExecutorState();
    load->root = makeNode(ResultRelInfo);
    haul_init_result_relation(load->estate, load->parser, load->root);
    ExecOpenIndices(load->root, false);
    load->modify = make_modify_state(load);
    begin_foreign_table(load);

    AfterTriggerBeginQuery();
    load->modify->mt_transition_capture =
        MakeTransitionCaptureState(table->trigdesc, RelationGetRelid(table), CMD_INSERT);
    if (table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
        load->routing = ExecSetupPartitionTupleRouting(load->estate, table);
    if (load->where != NULL)
        load->filter = ExecInitQual((List *) load->where, &load->modify->ps);

    load->one_at_a_time = reason_for_one_at_a_time(load);
    load->has_volatile_default = has_volatile_default(load);
    load->checks_every_row = has_work_for_every_row(load);
    make_slots(load);
    haul_describe_statement(load);
    haul_targets_begin(load, command);
    ExecBSInsertTriggers(load->estate, load->root);
}

static bool
passes_filter(haul_load_state *load, TupleTableSlot *slot)
{
    ExprContext *context = GetPerTupleExprContext(load->estate);
    haul_timer timer = haul_step_sample(load->steps.filter);
    bool passes;

    context->ecxt_scantuple = slot;
    passes = ExecQual(load->filter, context);
    load->steps.filter->rows++;
    haul_step_stop(timer);
    if (!passes)
        pgstat_progress_update_param(PROGRESS_COPY_TUPLES_EXCLUDED, (int64) ++load->excluded);
    return passes;
}

static bool
has_before_trigger(const ResultRelInfo *table)
{
    return table->ri_TrigDesc != NULL && table->ri_TrigDesc->trig_insert_before_row;
}

/* Finds the row's partition, and gives the row that partition's order of columns. */
static ResultRelInfo *
route_row(haul_load_state *load, haul_row *row)
{
    haul_timer timer = haul_step_sample(load->steps.route);
    ResultRelInfo *partition =
        ExecFindPartition(load->modify, load->root, load->routing, row->slot, load->estate);
    TupleConversionMap *map = ExecGetRootToChildMap(partition, load->estate);
    TransitionCaptureState *capture = load->modify->mt_transition_capture;

    /* The transition table wants the row in the root's order, as it is unless a trigger runs. */
    if (capture != NULL)
        capture->tcs_original_insert_tuple = has_before_trigger(partition) ? NULL : row->slot;
    if (map != NULL)
    {
        row->slot =
            execute_attr_map_slot(map->attrMap, row->slot, partition->ri_PartitionTupleSlot);
        row->packed = NULL;
    }
    row->slot->tts_tableOid = RelationGetRelid(partition->ri_RelationDesc);
    load->steps.route->rows++;
    haul_step_stop(timer);
    return partition;
}

static void
apply_constraints(haul_load_state *load, ResultRelInfo *table, haul_table_steps steps,
                  haul_row *row)
{
    Relation relation = table->ri_RelationDesc;
    const TupleConstr *constraints = RelationGetDescr(relation)->constr;
    haul_timer timer;

    if (constraints != NULL && constraints->has_generated_stored)
    {
        timer = haul_step_sample(steps.generate);
        ExecComputeStoredGenerated(table, load->estate, row->slot, CMD_INSERT);
        row->packed = NULL;
        haul_step_stop(timer);
    }
    timer = haul_step_sample(steps.check);
    if (constraints != NULL && table->ri_FdwRoutine == NULL)
        ExecConstraints(table, row->slot, load->estate);

    /* Routing has already shown that the row belongs here, unless a trigger changed it since. */
    if (relation->rd_rel->relispartition && (load->routing == NULL || has_before_trigger(table)))
        ExecPartitionCheck(table, row->slot, load->estate, true);
    haul_step_stop(timer);
}

void
haul_insert_row(haul_load_state *load, haul_row row)
{
    ResultRelInfo *table = load->root;
    haul_target *target;

    ResetPerTupleExprContext(load->estate);
    row.slot->tts_tableOid = RelationGetRelid(load->table);
    if (load->filter != NULL && !passes_filter(load, row.slot))
        return;
    if (load->routing != NULL)
        table = route_row(load, &row);

    target = haul_target_of(load, table);
    haul_target_prepare(target);
    if (has_before_trigger(table) && !ExecBRInsertTriggers(load->estate, table, row.slot))
        return;
    if (table->ri_TrigDesc != NULL && table->ri_TrigDesc->trig_insert_instead_row)
    {
        ExecIRInsertTriggers(load->estate, table, row.slot);
        haul_target_count_rows(target, 1);
        return;
    }
    apply_constraints(load, table, haul_target_steps(target), &row);
    haul_target_take_row(target, row);
}

void
haul_insert_end(haul_load_state *load)
{
    EState *estate = load->estate;
    const FdwRoutine *wrapper = load->root->ri_FdwRoutine;

    ExecASInsertTriggers(estate, load->root, load->modify->mt_transition_capture);
    haul_fire_after_triggers(load);

    ExecResetTupleTable(estate->es_tupleTable, false);
    if (wrapper != NULL && wrapper->EndForeignInsert != NULL)
        wrapper->EndForeignInsert(estate, load->root);
    haul_targets_end(load);
    if (load->routing != NULL)
        ExecCleanupTupleRouting(load->modify, load->routing);
    ExecCloseResultRelations(estate);
    ExecCloseRangeTableRelations(estate);
    FreeExecutorState(estate);
}
