/*
 * feed.c: hands a query's rows to the table writer, in runs where it can, and records the steps.
 *
 * Control comes back from the query only with a row.  So the clock is read after every row, and
 * keys that are held when the query stalls stay unclaimed until its next row.
 */
#include "postgres.h"

#include <time.h>

#include "access/detoast.h"
#include "access/tableam.h"
#include "executor/executor.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

#include "server/copy/managed.h"
#include "server/copy/statement.h"
#include "server/insert/feed.h"
#include "server/insert/query.h"
#include "server/runtime/settings.h"
#include "server/writer/after_insert.h"
#include "server/writer/describe.h"
#include "server/writer/slot_run.h"

/* One of the first rows in this many is measured, which costs a small statement next to nothing. */
#define ROWS_PER_MEASUREMENT 7

/* What a row takes on a page besides its values. */
#define ROW_OVERHEAD (MAXALIGN(SizeofHeapTupleHeader) + sizeof(ItemIdData))

/* A query that takes this long for a row has paused, and may well do so again. */
#define PAUSE_MILLISECONDS 100

struct haul_feed
{
    EState *estate;
    haul_steps steps;
    bool is_shown;                /* in haul.last_steps() */
    MemoryContextCallback at_end; /* of the executor state */
    haul_step *stock_step;        /* once the statement is handed back */

    haul_table_writer *writer; /* NULL before it starts and after it ends */
    haul_row_position position;
    haul_first_rows first;
    uint64 rows;  /* that the writer has counted */
    uint64 bytes; /* of all the rows, roughly */
    bool takes_runs;
    bool may_hold_keys;
    int64 last_tick; /* what coarse_milliseconds() last gave */

    TupleTableSlot *values; /* for a row that goes singly, which the writer may change */
    haul_slot_run *run;     /* the tuples that wait; the last is row number position.line */
};

/* ---- Before the rows have proved many ---- */

/* The length of a row's values before any toasting, and of its header. */
static uint64
measure_row(TupleTableSlot *slot)
{
    uint64 bytes = ROW_OVERHEAD;

    slot_getallattrs(slot);
    for (int i = 0; i < slot->tts_tupleDescriptor->natts; i++)
    {
        int length = TupleDescAttr(slot->tts_tupleDescriptor, i)->attlen;

        if (!slot->tts_isnull[i])
            bytes += length == -1 ? toast_raw_datum_size(slot->tts_values[i]) : Max(length, 0);
    }
    return bytes;
}

void
haul_first_rows_add(haul_first_rows *first, TupleTableSlot *slot)
{
    if (++first->rows % ROWS_PER_MEASUREMENT == 0)
        first->bytes += ROWS_PER_MEASUREMENT * measure_row(slot);
}

bool
haul_first_rows_are_many(const haul_first_rows *first)
{
    return first->bytes >= (uint64) haul_setting.min_bytes;
}

const char *
haul_reason_against_feeds(void)
{
    if (!haul_setting.allow)
        return haul_reason_text(HAUL_REASON_FORBIDDEN);
    if (!haul_setting.enabled)
        return haul_reason_text(HAUL_REASON_DISABLED);
    return haul_setting.inserts ? NULL : "pg_haul.inserts is off";
}

/* ---- Steps ---- */

void
haul_feed_clean_up(haul_feed *feed)
{
    if (feed->is_shown)
        haul_steps_save(&feed->steps);
}

/*
 * Saves the steps once more as a statement that has succeeded ends, when its AFTER triggers have
 * run.  The state of one that has failed may be freed long after later statements.
 */
static void
save_final_steps(void *argument)
{
    haul_feed *feed = argument;

    if (!feed->estate->es_finished || !feed->is_shown)
        return;
    haul_gather_trigger_instruments(feed->estate);
    haul_steps_save(&feed->steps);
}

/* A trigger's statement is not shown, because a deferred one would hide the load that fired it. */
haul_feed *
haul_feed_create(EState *estate, const char *table, haul_first_rows first)
{
    haul_feed *feed = MemoryContextAllocZero(estate->es_query_cxt, sizeof(*feed));

    feed->estate = estate;
    feed->first = first;
    feed->steps.memory = estate->es_query_cxt;
    namestrcpy(&feed->steps.table, table);
    feed->is_shown = DatumGetInt32(OidFunctionCall0(F_PG_TRIGGER_DEPTH)) == 0;
    feed->at_end = (MemoryContextCallback){.func = save_final_steps, .arg = feed};
    MemoryContextRegisterResetCallback(estate->es_query_cxt, &feed->at_end);
    return feed;
}

/* Nobody has measured the rows, so the planner's estimate of their width has to do. */
void
haul_record_stock_statement(const QueryDesc *query, const Plan *source, const char *table,
                            const char *reason)
{
    uint64 rows = query->estate->es_processed;
    haul_first_rows all = {rows, rows * (ROW_OVERHEAD + source->plan_width)};

    if (rows > 0 && haul_first_rows_are_many(&all))
        haul_feed_hand_back(haul_feed_create(query->estate, table, all), reason);
}

/* ---- Starting and ending the writer ---- */

/*
 * Whether the rows have the table's layout.  ExecCheckPlanOutput() raises an error if not, but only
 * once the server is given a row.
 */
static bool
has_layout_of(TupleDesc row, TupleDesc table)
{
    if (row->natts != table->natts)
        return false;
    for (int i = 0; i < table->natts; i++)
    {
        Form_pg_attribute column = TupleDescAttr(table, i);

        if (!column->attisdropped && !column->attgenerated &&
            column->atttypid != TupleDescAttr(row, i)->atttypid)
            return false;
    }
    return true;
}

/* The writer's callback. */
static void
count_rows(void *feed, uint64 rows)
{
    ((haul_feed *) feed)->rows = rows;
}

static haul_load_size
size_so_far(const haul_feed *feed)
{
    return (haul_load_size){
        .input_bytes = feed->bytes, .tuple_bytes = feed->bytes, .open_ended = true};
}

/* A clock that is good to a few milliseconds, and cheap enough to be read for every row. */
static inline int64
coarse_milliseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (int64) now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void
begin_writer(haul_feed *feed, haul_writer_options options)
{
    feed->bytes = feed->first.bytes;
    feed->position.line = feed->first.rows;

    options.size = size_so_far(feed);
    options.position = &feed->position;
    options.steps = &feed->steps;
    options.report_rows = count_rows;
    options.owner = feed;
    options.takes_over = true;
    options.earlier_rows = feed->first.rows;

    /* The estimate is doubled for its error and for a fillfactor.  No row needs over a block. */
    options.earlier_blocks = Min(2 * feed->first.bytes / BLCKSZ + 2, feed->first.rows);
    feed->writer = haul_writer_begin(&options);
}

void
haul_feed_open(haul_feed *feed, PlanState *top, TupleDesc row, haul_writer_options options)
{
    const ResultRelInfo *root = options.modify->rootResultRelInfo;
    TupleDesc descriptor = RelationGetDescr(root->ri_RelationDesc);
    haul_query_hazards hazards = haul_examine_query(top);
    const char *reason = hazards.sees_rows;

    if (haul_table_is_managed(root->ri_RelationDesc))
        reason = haul_reason_text(HAUL_REASON_MANAGED);
    else if (!has_layout_of(row, descriptor))
        reason = haul_reason_text(HAUL_REASON_REFUSED);
    if (reason != NULL)
    {
        haul_feed_hand_back(feed, reason);
        return;
    }

    begin_writer(feed, options);
    haul_writer_stop_holding_keys(feed->writer, hazards.waits);

    /* A row for a partition may have to be handed back, so the query must not run ahead of it. */
    feed->takes_runs = options.routing == NULL && haul_writer_takes_runs(feed->writer);
    feed->may_hold_keys = options.routing != NULL || root->ri_NumIndices > 0;
    feed->last_tick = coarse_milliseconds();

    feed->run = palloc0(sizeof(haul_slot_run));
    haul_slot_packer_init(&feed->run->packer, descriptor,
                          (options.insert_options & TABLE_INSERT_FROZEN) != 0,
                          options.routing != NULL || haul_has_after_insert_work(root));
    feed->values = MakeSingleTupleTableSlot(descriptor, &TTSOpsVirtual);
}

/* Gives the writer the tuples that wait.  Their bytes stay as they are until the next row. */
static void
send_run(haul_feed *feed)
{
    uint64 last_line = feed->position.line;

    if (feed->run->count == 0)
        return;
    feed->bytes += haul_slot_run_send(feed->run, feed->writer);
    haul_writer_expect(feed->writer, size_so_far(feed));
    feed->position.line = last_line;
}

/* Ends the writer.  Foreign keys can be checked in bulk only if no further row is to come. */
static uint64
end_writer(haul_feed *feed, bool has_all_rows)
{
    if (feed->writer == NULL)
        return feed->rows;
    send_run(feed);
    haul_writer_finish(feed->writer);
    if (has_all_rows)
        haul_writer_check_foreign_keys(feed->writer);
    haul_writer_end(feed->writer);
    feed->writer = NULL;
    ExecDropSingleTupleTableSlot(feed->values);

    /* scripts/conformance counts these lines, and those of haul_feed_hand_back(). */
    if (feed->rows > 0)
        elog(DEBUG2, "pg_haul: the table writer stored a query's rows");
    return feed->rows;
}

uint64
haul_feed_finish(haul_feed *feed)
{
    return end_writer(feed, /* has_all_rows = */ true);
}

void
haul_feed_hand_back(haul_feed *feed, const char *reason)
{
    bool took_none = end_writer(feed, /* has_all_rows = */ false) == 0;

    Assert(feed->stock_step == NULL);
    if (took_none)
        feed->steps.list = NIL;
    feed->stock_step = haul_step_for(&feed->steps, HAUL_STEP_STORE, NameStr(feed->steps.table),
                                     "stock INSERT", reason);
    feed->stock_step->rows = took_none ? feed->first.rows : 0;
    elog(DEBUG2, "pg_haul: the server stores %s of a query's rows: %s", took_none ? "all" : "some",
         reason);
}

/* ---- Rows ---- */

/* Whether the server is about to refuse these values.  Generated columns are not computed yet. */
static bool
breaks_not_null(const TupleTableSlot *values)
{
    for (int i = 0; i < values->tts_tupleDescriptor->natts; i++)
    {
        Form_pg_attribute column = TupleDescAttr(values->tts_tupleDescriptor, i);

        if (values->tts_isnull[i] && column->attnotnull && !column->attgenerated)
            return true;
    }
    return false;
}

/* Gives the writer one row, with its packed tuple if it has one.  Returns the writer's refusal. */
static const char *
send_single_row(haul_feed *feed, TupleTableSlot *slot, const char *packed)
{
    TupleTableSlot *values = haul_borrow_values(feed->values, slot);

    /* The earlier rows go in first, as in ExecInsert(), so that a duplicate among them wins. */
    if (packed == NULL && breaks_not_null(values))
        haul_writer_claim_keys(feed->writer);

    feed->bytes += packed != NULL ? haul_packed_length(packed) : measure_row(values);
    haul_writer_expect(feed->writer, size_so_far(feed));
    return haul_writer_add_row(feed->writer, (haul_pending_row){.slot = values, .packed = packed});
}

/* At each tick of the clock, claims the keys that are held if that is due or the query is slow. */
static inline void
watch_keys(haul_feed *feed)
{
    int64 elapsed = coarse_milliseconds() - feed->last_tick;

    if (likely(elapsed == 0))
        return;
    send_run(feed);
    if (haul_writer_claim_is_due(feed->writer) ||
        (elapsed >= PAUSE_MILLISECONDS && haul_writer_has_unclaimed_keys(feed->writer)))
        haul_writer_claim_keys(feed->writer);
    feed->last_tick = coarse_milliseconds();
}

/* Takes a row while the writer runs, and returns the writer's refusal. */
static inline const char *
take_row(haul_feed *feed, TupleTableSlot *slot)
{
    const char *packed = haul_slot_run_pack(feed->run, slot);

    if (packed == NULL || !feed->takes_runs)
    {
        send_run(feed);
        feed->position.line++;
        return send_single_row(feed, slot, packed);
    }
    if (haul_slot_run_keep(feed->run, ++feed->position.line))
        send_run(feed);
    return NULL;
}

bool
haul_feed_row(haul_feed *feed, TupleTableSlot *slot)
{
    if (likely(feed->writer != NULL))
    {
        const char *refusal = take_row(feed, slot);

        if (likely(refusal == NULL))
        {
            if (feed->may_hold_keys)
                watch_keys(feed);
            return true;
        }
        haul_feed_hand_back(feed, refusal);
    }
    feed->stock_step->rows++;
    return false;
}
