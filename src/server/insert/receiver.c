/*
 * receiver.c: takes the rows of CREATE TABLE AS, SELECT INTO and materialized views from their
 * DestReceiver.  Compare intorel_receive() and transientrel_receive().
 *
 * The server's receiver still makes the table, stores the first rows and closes the table.  Its
 * struct is private, so the table is learnt from a slot that the receiver has stored.
 *
 * Rows may arrive in parallel mode, which forbids new commands and subtransactions.  The writer
 * needs those only for indexes and triggers, of which a new table has none.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "storage/bufmgr.h"
#include "storage/smgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "server/insert/feed.h"
#include "server/insert/insert.h"
#include "server/runtime/guard.h"

/* One statement whose receiver has its functions replaced. */
typedef struct table_fill
{
    const haul_executor_call *call;
    DestReceiver *receiver;
    DestReceiver original; /* the functions that it had */
    struct table_fill *outer;

    CommandId command;
    haul_first_rows first;
    Relation table;     /* once the rows have proved many */
    BlockNumber blocks; /* of the table, when they were last counted */
    EState *estate;     /* the writer's */
    haul_feed *feed;
} table_fill;

/* The statement that is running.  A function in its query may run another. */
static table_fill *current_fill;

/* Whether the receiver is the server's own, rather than another extension's of the same kind. */
static bool
is_servers_receiver(const DestReceiver *receiver)
{
    DestReceiver *model = CreateDestReceiver(receiver->mydest);
    bool is_same = model->receiveSlot == receiver->receiveSlot;

    model->rDestroy(model);
    return is_same;
}

/* The name that the user knows: a materialized view is refreshed through a table of its own. */
static const char *
name_of(Relation table)
{
    const char *view = get_rel_name(table->rd_rel->relrewrite);

    return view != NULL ? view : RelationGetRelationName(table);
}

static void
open_feed(table_fill *fill, TupleDesc row)
{
    QueryDesc *query = fill->call->query;
    ModifyTableState *modify = makeNode(ModifyTableState);
    haul_writer_options options = {
        .modify = modify, .command = fill->command, .insert_options = TABLE_INSERT_SKIP_FSM};

    if (fill->receiver->mydest == DestTransientRel)
        options.insert_options |= TABLE_INSERT_FROZEN;
    modify->ps.state = fill->estate = CreateExecutorState();
    modify->operation = CMD_INSERT;
    modify->mt_nrels = 1;
    modify->resultRelInfo = modify->rootResultRelInfo = makeNode(ResultRelInfo);
    InitResultRelInfo(modify->resultRelInfo, fill->table, 0, NULL, 0);

    fill->feed = haul_feed_create(query->estate, name_of(fill->table), fill->first);
    haul_feed_open(fill->feed, query->planstate, row, options);
}

/*
 * Whether the server has reached the table's last block.  It adds blocks ahead of need, and any
 * that it had not reached when the writer began would stay empty.
 */
static bool
has_used_its_blocks(table_fill *fill)
{
    BlockNumber target = RelationGetTargetBlock(fill->table);

    if (fill->table->rd_tableam != GetHeapamTableAmRoutine())
        return true;
    if (target == InvalidBlockNumber || target + 1 < fill->blocks)
        return false;
    fill->blocks = RelationGetNumberOfBlocks(fill->table);
    return target + 1 == fill->blocks;
}

/* Has the server store one of the first rows, and opens the feed if the time has come. */
static bool
receive_first_row(table_fill *fill, TupleTableSlot *slot)
{
    bool wants_more;

    haul_first_rows_add(&fill->first, slot);

    /* table_tuple_insert() sets this.  An access method that does not keeps all its rows. */
    slot->tts_tableOid = InvalidOid;
    wants_more = fill->original.receiveSlot(slot, fill->receiver);
    if (fill->table == NULL && haul_first_rows_are_many(&fill->first) &&
        OidIsValid(slot->tts_tableOid))
        fill->table = table_open(slot->tts_tableOid, NoLock);
    if (fill->table != NULL && has_used_its_blocks(fill))
        open_feed(fill, slot->tts_tupleDescriptor);
    return wants_more;
}

/*
 * Materializes a virtual slot that has an expanded value, as table_tuple_insert() does with any.
 * Only a value that is flattened before its tuple is formed can get a short header.
 */
static inline void
flatten_expanded_values(TupleTableSlot *slot)
{
    TupleDesc row = slot->tts_tupleDescriptor;

    for (int i = 0; TTS_IS_VIRTUAL(slot) && i < slot->tts_nvalid; i++)
        if (TupleDescAttr(row, i)->attlen == -1 && !slot->tts_isnull[i] &&
            VARATT_IS_EXTERNAL_EXPANDED(DatumGetPointer(slot->tts_values[i])))
            ExecMaterializeSlot(slot);
}

/* ---- The functions that stand in for the receiver's ---- */

static void
start_receiving(DestReceiver *receiver, int operation, TupleDesc row)
{
    Assert(receiver == current_fill->receiver);
    current_fill->original.rStartup(receiver, operation, row);

    /* The server's receiver has just taken this command for its rows. */
    current_fill->command = GetCurrentCommandId(false);
}

static bool
receive_row(TupleTableSlot *slot, DestReceiver *receiver)
{
    table_fill *fill = current_fill;

    Assert(receiver == fill->receiver);
    if (fill->feed == NULL)
        return receive_first_row(fill, slot);
    ResetPerTupleExprContext(fill->estate);
    flatten_expanded_values(slot);
    return haul_feed_row(fill->feed, slot) || fill->original.receiveSlot(slot, receiver);
}

static void
stop_receiving(DestReceiver *receiver)
{
    table_fill *fill = current_fill;

    Assert(receiver == fill->receiver);
    if (fill->feed != NULL)
    {
        (void) haul_feed_finish(fill->feed);
        ExecResetTupleTable(fill->estate->es_tupleTable, false);
        FreeExecutorState(fill->estate);
    }
    if (fill->table != NULL)
        table_close(fill->table, NoLock);
    fill->original.rShutdown(receiver);
}

/* ---- The statement ---- */

static void
run_fill(void *argument)
{
    table_fill *fill = argument;

    current_fill = fill;
    fill->receiver->rStartup = start_receiving;
    fill->receiver->receiveSlot = receive_row;
    fill->receiver->rShutdown = stop_receiving;
    haul_run_executor(fill->call);
}

static void
clean_up_fill(void *argument)
{
    table_fill *fill = argument;

    *fill->receiver = fill->original;
    current_fill = fill->outer;
    if (fill->feed != NULL)
        haul_feed_clean_up(fill->feed);
}

void
haul_run_into_new_table(const haul_executor_call *call)
{
    DestReceiver *receiver = call->query->dest;
    table_fill fill = {
        .call = call, .receiver = receiver, .original = *receiver, .outer = current_fill};
    const char *reason = haul_reason_against_feeds();

    if (reason == NULL && !is_servers_receiver(receiver))
        reason = "another extension has changed how the statement runs";
    if (reason == NULL)
    {
        haul_run_guarded(run_fill, clean_up_fill, &fill);
        return;
    }
    haul_run_executor(call);
    haul_record_stock_statement(call->query, call->query->plannedstmt->planTree, "", reason);
}
