/*
 * modify_table.c: takes the rows of an INSERT from under its ModifyTable node.
 *
 * The node runs as always, but fetches from a shim that stands in for its query.  At first the shim
 * passes each row on.  Once the rows are many, it feeds them to the table writer within one fetch,
 * and returns only with the end of the rows, or with a row that the writer hands back.  The node
 * thus still fires the statement's triggers, and owns the routing state and the trigger queue.
 */
#include "postgres.h"

#include "utils/rel.h"

#include "server/foreign_key/timing.h"
#include "server/insert/feed.h"
#include "server/insert/insert.h"
#include "server/runtime/guard.h"
#include "server/runtime/settings.h"
#include "server/writer/method.h"

/* The server stores this many rows in about ten times the writer's set-up for a partition. */
#define FIRST_ROWS_PER_PARTITION 64

typedef struct query_shim
{
    PlanState node;
    ModifyTableState *modify;
    PlanState *query;
    haul_first_rows first;
    haul_feed *feed;      /* once the rows have proved many */
    TupleTableSlot *slot; /* the query's latest row */
} query_shim;

/* ExecModifyTable(), which is static. */
static ExecProcNodeMtd server_modify_table;

static const char *
table_name_of(const ModifyTableState *modify)
{
    return RelationGetRelationName(modify->rootResultRelInfo->ri_RelationDesc);
}

/*
 * Whether one of the first rows went to a partition with an AFTER ROW trigger.  The writer may
 * never meet that partition, and has to know of all the code that runs before its own checks.
 */
static bool
has_queued_user_trigger(const EState *estate)
{
    ListCell *cell;

    foreach(cell, estate->es_tuple_routing_result_relations)
        if (haul_has_user_row_trigger(lfirst_node(ResultRelInfo, cell)))
            return true;
    return false;
}

/* Feeds the writer from shim->slot on, and leaves there what the ModifyTable node is to get. */
static void
feed_rows(void *argument)
{
    query_shim *shim = argument;
    ModifyTableState *modify = shim->modify;
    ResultRelInfo *root = modify->rootResultRelInfo;
    EState *estate = modify->ps.state;
    TupleTableSlot *slot = shim->slot;
    uint64 rows;

    /* ExecInsert() opens the indexes for its first row, of which there may have been none. */
    if (modify->mt_partition_tuple_routing == NULL && root->ri_IndexRelationDescs == NULL)
        ExecOpenIndices(root, /* speculative = */ false);

    if (has_queued_user_trigger(estate))
        haul_feed_hand_back(shim->feed, HAUL_REASON_TRIGGER_ORDER);
    else
        haul_feed_open(shim->feed, &modify->ps, slot->tts_tupleDescriptor,
                       (haul_writer_options){.modify = modify,
                                             .routing = modify->mt_partition_tuple_routing,
                                             .command = estate->es_output_cid,
                                             .ends_transaction = haul_statement_ends_transaction(
                                                 estate->es_sourceText, CMDTAG_INSERT)});
    while (!TupIsNull(slot) && haul_feed_row(shim->feed, slot))
    {
        ResetPerTupleExprContext(estate);
        slot = ExecProcNode(shim->query);
    }
    shim->slot = slot;

    rows = haul_feed_finish(shim->feed);
    if (modify->canSetTag)
        estate->es_processed += rows;

    /* The partitions that are opened anew for their triggers then count the calls. */
    if (rows > 0 && estate->es_instrument == 0)
        estate->es_instrument = INSTRUMENT_TIMER;
}

static void
clean_up_feed(void *shim)
{
    haul_feed_clean_up(((query_shim *) shim)->feed);
}

/* Whether the rows so far are many, also for each of the partitions that they have gone to. */
static bool
has_proved_large(const query_shim *shim)
{
    uint64 partitions = list_length(shim->modify->ps.state->es_tuple_routing_result_relations);

    return haul_first_rows_are_many(&shim->first) &&
           shim->first.rows >= partitions * FIRST_ROWS_PER_PARTITION;
}

/* The shim's ExecProcNode: returns the next row that the server is to store. */
static TupleTableSlot *
fetch_for_server(PlanState *node)
{
    query_shim *shim = (query_shim *) node;

    /* ExecModifyTable() has its own pointer to the shim by now, and others may walk the tree. */
    outerPlanState(shim->modify) = shim->query;

    shim->slot = ExecProcNode(shim->query);
    if (TupIsNull(shim->slot))
        return shim->slot;
    if (shim->feed != NULL)
    {
        bool taken PG_USED_FOR_ASSERTS_ONLY = haul_feed_row(shim->feed, shim->slot);

        Assert(!taken);
    }
    else if (!has_proved_large(shim))
        haul_first_rows_add(&shim->first, shim->slot);
    else
    {
        shim->feed =
            haul_feed_create(shim->modify->ps.state, table_name_of(shim->modify), shim->first);
        haul_run_guarded(feed_rows, clean_up_feed, shim);
    }
    return shim->slot;
}

/*
 * Stands in for ExecModifyTable(), which stores all the rows in one call.  The shim is put in place
 * only here, since an earlier hook may walk the plan before it runs.
 */
static TupleTableSlot *
run_with_shim(PlanState *node)
{
    query_shim *shim = palloc0(sizeof(*shim));
    TupleTableSlot *result;

    shim->node.ExecProcNode = fetch_for_server;
    shim->modify = castNode(ModifyTableState, node);
    shim->query = outerPlanState(node);
    outerPlanState(node) = &shim->node;
    result = server_modify_table(node);
    outerPlanState(node) = shim->query;
    return result;
}

/* Why the server has to store each row before it fetches the next, or NULL. */
static const char *
reason_against_shim(const ModifyTableState *modify)
{
    const ModifyTable *plan = castNode(ModifyTable, modify->ps.plan);

    if (plan->returningLists != NIL)
        return "the statement has RETURNING";
    if (plan->onConflictAction != ONCONFLICT_NONE)
        return "the statement has ON CONFLICT";
    if (plan->withCheckOptionLists != NIL)
        return "row security, or a view's CHECK OPTION, applies to the rows";
    if (modify->ps.ExecProcNodeReal != server_modify_table)
        return "another extension has changed how the statement runs";
    return NULL;
}

/* Whether the INSERT has one row at most, as INSERT ... VALUES (...) has. */
static bool
has_one_row(const PlanState *modify)
{
    return IsA(outerPlanState(modify), ResultState) &&
           outerPlanState(outerPlanState(modify)) == NULL;
}

void
haul_run_insert(const haul_executor_call *call)
{
    PlanState *top = call->query->planstate;
    const char *reason;

    /* Citus and TimescaleDB put a node of their own on top, for the tables that they manage. */
    if (top == NULL || !IsA(top, ModifyTableState) ||
        (has_one_row(top) && haul_setting.min_bytes > 0))
    {
        haul_run_executor(call);
        return;
    }

    if (server_modify_table == NULL)
        server_modify_table = top->ExecProcNodeReal;
    reason = haul_reason_against_feeds();
    if (reason == NULL)
        reason = reason_against_shim((ModifyTableState *) top);
    if (reason == NULL)
        ExecSetExecProcNode(top, run_with_shim);
    haul_run_executor(call);
    if (reason != NULL)
        haul_record_stock_statement(call->query, outerPlan(top->plan),
                                    table_name_of((ModifyTableState *) top), reason);
}
