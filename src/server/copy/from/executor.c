/*
 * executor.c: sets up and ends the executor's state for a COPY FROM.  Compare the start and the end
 * of CopyFrom(), whose order of calls this keeps.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "foreign/fdwapi.h"
#include "optimizer/optimizer.h"

#include "server/copy/from/executor.h"
#include "server/foreign_key/timing.h"
#include "server/writer/describe.h"
#include "server/writer/volatility.h"

/* Makes the plan node by which foreign tables and partition routing expect to be driven. */
static ModifyTableState *
make_modify_state(EState *estate, ResultRelInfo *root)
{
    ModifyTableState *modify = makeNode(ModifyTableState);

    modify->ps.state = estate;
    modify->operation = CMD_INSERT;
    modify->mt_nrels = 1;
    modify->resultRelInfo = modify->rootResultRelInfo = root;
    return modify;
}

/* Starts a foreign table's wrapper, and sets the batch size, which is 1 for any other table. */
static void
begin_foreign_table(ModifyTableState *modify, ResultRelInfo *table)
{
    const FdwRoutine *wrapper = table->ri_FdwRoutine;

    if (wrapper != NULL && wrapper->BeginForeignInsert != NULL)
        wrapper->BeginForeignInsert(modify, table);

    /* A wrapper expects to find the batch size unset when it is asked for it. */
    if (HAUL_FOREIGN_TABLES_BATCH && wrapper != NULL &&
        wrapper->GetForeignModifyBatchSize != NULL && wrapper->ExecForeignBatchInsert != NULL)
        table->ri_BatchSize = wrapper->GetForeignModifyBatchSize(table);
    else
        table->ri_BatchSize = 1;
}

/*
 * Tells the writer about the defaults and the WHERE condition.  CopyFrom() inserts row by row under
 * any volatile default but nextval(); here the functions that read no table are excepted too.
 */
static void
describe_expressions(haul_writer_options *options, const haul_copy_plan *plan,
                     const haul_server_parser *parser, Node *where)
{
    List *defaults = NIL;

    /* A plug-in may ask for any column's default, as the DEFAULT option does. */
    for (int i = 0; i < RelationGetNumberOfAttributes(plan->table); i++)
        if (plan->column_defaults[i] != NULL)
            defaults = lappend(defaults, plan->column_defaults[i]->expr);
    options->has_volatile_expression =
        parser->has_volatile_default || contain_volatile_functions_not_nextval((Node *) defaults);
    for (int i = 0; i < parser->omitted_count; i++)
        defaults = lappend(defaults, parser->defaults[parser->omitted[i]]->expr);

    if (options->has_volatile_expression && haul_may_see_load((Node *) defaults))
        options->row_by_row_reason =
            "a default calls a volatile function, which may read the table";
    else if (contain_volatile_functions(where))
        options->row_by_row_reason = "WHERE calls a volatile function, which may read the table";
    options->expressions = list_concat(defaults, (List *) where);
}

/* The writer's callback: publishes the number of rows processed. */
static void
report_rows(void *stats, uint64 rows)
{
    ((haul_copy_stats *) stats)->rows = rows;
    pgstat_progress_update_param(PROGRESS_COPY_TUPLES_PROCESSED, (int64) rows);
}

/* Prepares to make rows in the state of executor->modify, and returns the writer's options. */
static haul_writer_options
prepare_rows(haul_copy_executor *executor, const haul_copy_plan *plan, haul_server_parser *parser,
             Node *where, haul_load_size size)
{
    haul_copy_statement *statement = plan->statement;
    Relation table = plan->table;
    EState *estate = executor->estate = executor->modify->ps.state;
    haul_writer_options options = {.size = size,
                                   .position = &parser->position.row,
                                   .steps = &statement->steps,
                                   .report_rows = report_rows,
                                   .owner = &statement->stats};

    options.ends_transaction =
        haul_statement_ends_transaction(statement->pstate->p_sourcetext, CMDTAG_COPY);
    if (RELKIND_HAS_STORAGE(table->rd_rel->relkind) && haul_storage_is_new(table))
        options.insert_options |= TABLE_INSERT_SKIP_FSM;
    if (parser->options->freeze)
        options.insert_options |= TABLE_INSERT_FROZEN;
    if (where != NULL)
    {
        executor->where = ExecInitQual((List *) where, &executor->modify->ps);
        executor->where_step =
            haul_step_for(&statement->steps, HAUL_STEP_CHECK, "WHERE", HAUL_METHOD_ROW_BY_ROW,
                          "the server evaluates the condition");
    }
    executor->row_context = CreateExprContext(estate);
    executor->values_slot = haul_add_slot(estate, RelationGetDescr(table), &TTSOpsVirtual);
    describe_expressions(&options, plan, parser, where);
    return options;
}

void
haul_copy_executor_begin(haul_copy_executor *executor, const haul_copy_plan *plan,
                         haul_server_parser *parser, Node *where, haul_load_size size)
{
    Relation table = plan->table;
    EState *estate = CreateExecutorState();
    ResultRelInfo *root = makeNode(ResultRelInfo);
    haul_writer_options options;

    /* The command ID is taken first, so that the triggers' own changes come after the rows. */
    CommandId command = GetCurrentCommandId(true);

    haul_init_result_relation(estate, plan->statement->pstate, root);
    ExecOpenIndices(root, false);
    executor->modify = make_modify_state(estate, root);
    begin_foreign_table(executor->modify, root);

    AfterTriggerBeginQuery();
    executor->modify->mt_transition_capture =
        MakeTransitionCaptureState(table->trigdesc, RelationGetRelid(table), CMD_INSERT);
    if (table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
        executor->routing = ExecSetupPartitionTupleRouting(estate, table);

    options = prepare_rows(executor, plan, parser, where, size);
    options.modify = executor->modify;
    options.routing = executor->routing;
    options.command = command;
    executor->writer = haul_writer_begin(&options);
    ExecBSInsertTriggers(estate, root);
}

void
haul_copy_executor_begin_upsert(haul_copy_executor *executor, haul_upsert *upsert,
                                const haul_copy_plan *plan, haul_server_parser *parser, Node *where,
                                haul_load_size size)
{
    executor->upsert = upsert;
    executor->modify = haul_upsert_node(upsert);
    executor->writer = haul_upsert_open(upsert, prepare_rows(executor, plan, parser, where, size));
}

static bool
passes_where(haul_copy_executor *executor, TupleTableSlot *slot)
{
    ExprContext *context = GetPerTupleExprContext(executor->estate);
    haul_timer timer = haul_step_sample(executor->where_step);
    bool passes;

    slot->tts_tableOid = RelationGetRelid(executor->modify->rootResultRelInfo->ri_RelationDesc);
    context->ecxt_scantuple = slot;
    passes = ExecQual(executor->where, context);
    executor->where_step->rows++;
    haul_step_stop(timer);
    if (!passes)
        pgstat_progress_update_param(PROGRESS_COPY_TUPLES_EXCLUDED, (int64) ++executor->excluded);
    return passes;
}

void
haul_copy_executor_insert(haul_copy_executor *executor, haul_pending_row row)
{
    ResetPerTupleExprContext(executor->estate);
    if (executor->where != NULL && !passes_where(executor, row.slot))
        return;
    if (executor->upsert != NULL)
        haul_upsert_add_row(executor->upsert, row);
    else
        haul_writer_add_row(executor->writer, row);
}

void
haul_copy_executor_end(haul_copy_executor *executor)
{
    EState *estate = executor->estate;
    ResultRelInfo *root = executor->modify->rootResultRelInfo;

    haul_writer_check_foreign_keys(executor->writer);
    ExecASInsertTriggers(estate, root, executor->modify->mt_transition_capture);
    haul_fire_after_triggers(estate);

    ExecResetTupleTable(estate->es_tupleTable, false);
    if (root->ri_FdwRoutine != NULL && root->ri_FdwRoutine->EndForeignInsert != NULL)
        root->ri_FdwRoutine->EndForeignInsert(estate, root);
    haul_writer_end(executor->writer);
    if (executor->routing != NULL)
        ExecCleanupTupleRouting(executor->modify, executor->routing);
    ExecCloseResultRelations(estate);
    ExecCloseRangeTableRelations(estate);
    FreeExecutorState(estate);
}
