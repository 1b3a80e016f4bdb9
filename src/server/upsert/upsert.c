/*
 * upsert.c: stands in for the INSERT's source of rows, and counts what becomes of each row.
 *
 * If the writer is to get the new rows, the spool is read twice: the executor takes the other rows
 * first.  The writer thus holds no row while the executor stores one.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/rel.h"

#include "server/compat/copy.h"
#include "server/heap/extend.h"
#include "server/runtime/settings.h"
#include "server/upsert/filter.h"
#include "server/upsert/update.h"
#include "server/upsert/upsert.h"
#include "server/writer/describe.h"
#include "server/writer/slot_run.h"

#define REASON_DOUBT                                                                               \
    "the rows were not probed, are in use by another transaction, or are new and no lock keeps "   \
    "other writers out"

typedef enum outcome
{
    INSERTED,
    UPDATED,
    UNCHANGED,
    SKIPPED,
    OUTCOMES
} outcome;

/* Which of the spool's rows are being read. */
typedef enum spool_pass
{
    PASS_NONE, /* the input has yet to be read */
    PASS_ALL,
    PASS_DOUBTS,
    PASS_NEW,
    PASS_ENDED
} spool_pass;

typedef struct delayed_default
{
    int attribute;
    ExprState *expression;
} delayed_default;

/* What the executor has counted. */
typedef struct executor_counts
{
    uint64 stored;
    double conflicts;
    double filtered; /* conflicts for which the WHERE was false */
} executor_counts;

struct haul_upsert
{
    haul_conflict_insert statement;
    haul_upsert_source source;
    List *delayed_defaults;
    Bitmapset *delayed_attributes;

    /* From haul_upsert_open(). */
    haul_writer_options options; /* as the caller gave them */
    haul_table_writer *writer;   /* NULL once it has ended */
    haul_filter *filter;
    haul_step *outcomes[OUTCOMES];
    uint64 written; /* the rows that the writer has stored */

    spool_pass pass;
    haul_filter_totals totals;
    uint64 replaced_in_spool;
    const char *against_writer; /* why it does not get the new rows, or no more of them; or NULL */
    haul_step *direct_step;     /* for update.c; this and the next are made on first use */
    haul_step *executor_step;   /* of the latest row */
    haul_timer timer;
    XLogRecPtr woke_wal_writer_at;

    /* The row that the executor was given last, or NULL. */
    const haul_upsert_row *row;
    haul_repetition repetition;
    executor_counts before;
    HeapTupleData tuple;
    TupleTableSlot *tuple_slot;
    TupleTableSlot *values_slot;
};

/* ---- Counting ---- */

static void
add_outcome(haul_upsert *self, outcome kind, uint64 rows)
{
    self->outcomes[kind]->rows += rows;
    self->options.report_rows(self->options.owner,
                              self->outcomes[INSERTED]->rows + self->outcomes[UPDATED]->rows);
}

/* The outcome of a row that meets its key in the table, and leaves that row alone. */
static outcome
outcome_of_no_work(const haul_upsert *self)
{
    return self->statement.clause.updates ? UNCHANGED : SKIPPED;
}

/* The writer's callback. */
static void
count_written(void *argument, uint64 rows)
{
    haul_upsert *self = argument;

    add_outcome(self, INSERTED, rows - self->written);
    self->written = rows;
}

static executor_counts
counts_of(const ModifyTableState *modify)
{
    return (executor_counts){modify->ps.state->es_processed, modify->ps.instrument->ntuples2,
                             modify->ps.instrument->nfiltered1};
}

/* Counts the row that the executor has just taken.  One that a trigger dropped counts nowhere. */
static void
count_executors_row(haul_upsert *self)
{
    executor_counts now = counts_of(self->statement.modify);
    bool is_stored = now.stored > self->before.stored;
    bool conflicted = now.conflicts > self->before.conflicts;

    if (is_stored)
        add_outcome(self, conflicted ? UPDATED : INSERTED, 1);
    else if (conflicted &&
             (self->statement.compared == NIL || now.filtered > self->before.filtered))
        add_outcome(self, outcome_of_no_work(self), 1);
    if (self->repetition == HAUL_ROW_REPLACES && (is_stored || conflicted))
        haul_filter_check_key(self->filter, self->row);
}

/* ---- Giving out rows ---- */

static haul_step *
store_step(const haul_upsert *self, const char *method, const char *reason)
{
    haul_steps *steps = self->options.steps;

    return haul_step_for(steps, HAUL_STEP_STORE, NameStr(steps->table), method, reason);
}

/* Why the new rows cannot go to the writer, or NULL. */
static const char *
reason_against_writer(const haul_filter_totals *totals)
{
    if (totals->rows[HAUL_VERDICT_NEW] == 0)
        return REASON_DOUBT;
    if (totals->new_bytes < (uint64) haul_setting.min_bytes)
        return "the new rows are fewer than pg_haul.min_bytes";
    if (totals->rows[HAUL_VERDICT_DOUBT] > 0 && totals->minds_order)
        return "a row trigger or a second unique index needs the inserts and updates in order";
    return NULL;
}

static void
begin_pass(haul_upsert *self, spool_pass pass)
{
    self->pass = pass;
    haul_filter_rewind(self->filter);
}

/* Reads the pass's next row that no other replaces into `row` and tuple_slot.  False at the end. */
static bool
read_row(haul_upsert *self)
{
    while ((self->row = haul_filter_next(self->filter, &self->repetition)) != NULL)
    {
        if (self->pass != PASS_ALL &&
            (self->pass == PASS_NEW) != (self->row->verdict == HAUL_VERDICT_NEW))
            continue;
        if (self->repetition != HAUL_ROW_IS_REPLACED)
        {
            self->options.position->line = self->row->line;
            haul_upsert_row_store(self->row, &self->tuple, self->tuple_slot);
            return true;
        }
        self->replaced_in_spool++;
    }
    return false;
}

/* Ends the writer.  Foreign keys can be checked in bulk only if no further row is to come. */
static void
end_writer(haul_upsert *self, bool has_all_rows)
{
    haul_writer_finish(self->writer);
    self->options.position->line = 0;
    if (has_all_rows)
        haul_writer_check_foreign_keys(self->writer);
    haul_writer_end(self->writer);
    self->writer = NULL;
    self->statement.modify->ps.state->es_processed += self->written;
}

/* Gives the writer the current row, in a run if it can.  Returns the writer's refusal, or NULL. */
static const char *
write_row(haul_upsert *self, haul_slot_run *run, bool takes_runs)
{
    uint64 line = self->row->line;
    const char *packed;

    if (line - run->first_line > PG_UINT32_MAX)
        haul_slot_run_send(run, self->writer);
    packed = haul_slot_run_pack(run, self->tuple_slot);
    if (packed != NULL && takes_runs)
    {
        if (haul_slot_run_keep(run, line))
            haul_slot_run_send(run, self->writer);
        return NULL;
    }
    haul_slot_run_send(run, self->writer);
    self->options.position->line = line;
    ResetPerTupleExprContext(self->statement.modify->ps.state);
    return haul_writer_add_row(
        self->writer,
        (haul_pending_row){haul_borrow_values(self->values_slot, self->tuple_slot), packed});
}

/* Gives the writer the new rows.  Returns true if it has refused one, which is then the current. */
static bool
write_new_rows(haul_upsert *self)
{
    haul_slot_run *run = palloc0(sizeof(*run));
    uint64 bytes = self->totals.new_bytes;
    const char *refusal = NULL;
    bool takes_runs;

    haul_slot_packer_init(&run->packer, self->tuple_slot->tts_tupleDescriptor, /* frozen = */ false,
                          /* needs_all_columns = */ true);
    haul_writer_expect(self->writer, (haul_load_size){.input_bytes = bytes, .tuple_bytes = bytes});
    takes_runs = haul_writer_takes_runs(self->writer);

    begin_pass(self, PASS_NEW);
    while (refusal == NULL && read_row(self))
        refusal = write_row(self, run, takes_runs);
    haul_slot_run_send(run, self->writer);
    end_writer(self, /* has_all_rows = */ refusal == NULL);
    if (refusal == NULL)
        return false;
    self->against_writer = refusal;
    self->options.position->line = self->row->line;
    return true;
}

/* Makes the next row that the writer does not take the current one.  False at the end. */
static bool
find_next_row(haul_upsert *self)
{
    if (self->pass != PASS_DOUBTS)
        return read_row(self);
    return (self->totals.rows[HAUL_VERDICT_DOUBT] > 0 && read_row(self)) || write_new_rows(self);
}

/* Has the whole input read and judged, and chooses how its rows are stored. */
static void
read_input(haul_upsert *self)
{
    self->source.read_rows(self->source.owner, self);

    /* The rest of the rows are judged under the context that names their lines. */
    self->pass = PASS_ALL;
    *self->options.position = (haul_row_position){0};
    self->totals = haul_filter_finish(self->filter);
    if (self->totals.all_rows > 0)
        haul_conflict_insert_check_nulls(&self->statement);

    self->against_writer = reason_against_writer(&self->totals);
    begin_pass(self, self->against_writer != NULL ? PASS_ALL : PASS_DOUBTS);
    if (self->against_writer != NULL)
        end_writer(self, /* has_all_rows = */ false);
}

/* Counts the rows that were not given out. */
static void
end_rows(haul_upsert *self)
{
    uint64 replaced_and_settled = self->totals.replaced - self->replaced_in_spool;

    add_outcome(self, SKIPPED, self->totals.replaced);
    add_outcome(self, outcome_of_no_work(self),
                self->totals.rows[HAUL_VERDICT_SETTLED] - replaced_and_settled);
    haul_filter_close(self->filter);
    self->pass = PASS_ENDED;
}

/* Returns the current row with its delayed defaults, which last until the executor's next fetch. */
static TupleTableSlot *
complete_row(haul_upsert *self)
{
    ExprContext *context = GetPerTupleExprContext(self->statement.modify->ps.state);
    TupleTableSlot *slot = self->values_slot;
    ListCell *cell;

    if (self->delayed_defaults == NIL)
        return self->tuple_slot;
    ExecClearTuple(slot);
    heap_deform_tuple(&self->tuple, slot->tts_tupleDescriptor, slot->tts_values, slot->tts_isnull);
    foreach(cell, self->delayed_defaults)
    {
        const delayed_default *delayed = lfirst(cell);

        slot->tts_values[delayed->attribute] = ExecEvalExprSwitchContext(
            delayed->expression, context, &slot->tts_isnull[delayed->attribute]);
    }
    return ExecStoreVirtualTuple(slot);
}

/* Updates the current row's match directly if it can.  Returns why it has not, or NULL. */
static const char *
try_direct_update(haul_upsert *self)
{
    const haul_upsert_table *table;
    haul_timer timer;
    bool is_done;

    if (self->row->verdict == HAUL_VERDICT_NEW)
        return self->against_writer;
    if (!ItemPointerIsValid(&self->row->found))
        return REASON_DOUBT;
    table = haul_filter_table_of(self->filter, self->row);
    if (table->against_direct_updates != NULL)
        return table->against_direct_updates;

    timer = haul_step_sample(self->direct_step);
    is_done =
        haul_update_directly(self->statement.modify, table, self->tuple_slot, self->row->found);
    haul_step_stop(timer);
    if (!is_done)
        return REASON_DOUBT;
    if (self->direct_step == NULL)
        self->direct_step = store_step(self, "direct update", NULL);
    self->direct_step->rows++;
    add_outcome(self, UPDATED, 1);
    return NULL;
}

/* The ExecProcNode of the INSERT's source: returns the next row that the executor is to take. */
static TupleTableSlot *
fetch_for_insert(PlanState *node)
{
    haul_upsert *self = haul_conflict_insert_owner(node);
    const char *reason;

    if (self->pass == PASS_NONE)
        read_input(self);
    else
    {
        haul_step_stop(self->timer);
        count_executors_row(self);
    }

    do
    {
        if (!find_next_row(self))
        {
            end_rows(self);
            return NULL;
        }
        haul_wake_wal_writer(&self->woke_wal_writer_at);
        reason = try_direct_update(self);
    } while (reason == NULL);

    if (self->executor_step == NULL || self->executor_step->reason != reason)
        self->executor_step = store_step(self, HAUL_METHOD_ROW_BY_ROW, reason);
    self->executor_step->rows++;
    self->timer = haul_step_sample(self->executor_step);
    self->before = counts_of(self->statement.modify);
    return complete_row(self);
}

/* ---- The caller's side ---- */

haul_upsert *
haul_upsert_begin(const haul_upsert_clause *clause)
{
    haul_upsert *self = palloc0(sizeof(*self));

    haul_conflict_insert_start(&self->statement, clause, fetch_for_insert, self);
    return self;
}

ModifyTableState *
haul_upsert_node(const haul_upsert *upsert)
{
    return upsert->statement.modify;
}

void
haul_upsert_delay_default(haul_upsert *upsert, int attribute, ExprState *expression)
{
    delayed_default *delayed = palloc(sizeof(*delayed));

    *delayed = (delayed_default){attribute, expression};
    upsert->delayed_defaults = lappend(upsert->delayed_defaults, delayed);
    upsert->delayed_attributes = bms_add_member(upsert->delayed_attributes, attribute);
}

haul_table_writer *
haul_upsert_open(haul_upsert *upsert, haul_writer_options options)
{
    static const char *const names[] = {[INSERTED] = "inserted",
                                        [UPDATED] = "updated",
                                        [UNCHANGED] = "unchanged",
                                        [SKIPPED] = "skipped"};
    ModifyTableState *modify = upsert->statement.modify;
    EState *estate = modify->ps.state;
    ResultRelInfo *root = modify->rootResultRelInfo;
    TupleDesc descriptor = RelationGetDescr(root->ri_RelationDesc);

    /*
     * ExecInsert() would open the indexes only for its first row.  For a partitioned table,
     * ExecInitInsertProjection() would make a virtual slot, whose row haul_filter_check_key() could
     * no longer read.
     */
    if (modify->mt_partition_tuple_routing == NULL)
        ExecOpenIndices(root, /* speculative = */ true);
    else
    {
        root->ri_newTupleSlot = haul_add_slot(estate, descriptor, &TTSOpsBufferHeapTuple);
        root->ri_projectNewInfoValid = true;
    }
    upsert->options = options;
    upsert->tuple_slot = haul_add_slot(estate, descriptor, &TTSOpsHeapTuple);
    upsert->values_slot = haul_add_slot(estate, descriptor, &TTSOpsVirtual);
    upsert->filter = haul_filter_create(&upsert->statement, upsert->delayed_attributes,
                                        options.position, options.steps);
    for (outcome kind = 0; kind < OUTCOMES; kind++)
        upsert->outcomes[kind] = haul_step_for(options.steps, HAUL_STEP_CONFLICT,
                                               NameStr(options.steps->table), names[kind], NULL);

    /* The writer knows nothing of UPDATE triggers, which could run before a deferred check. */
    if (root->ri_TrigDesc != NULL && root->ri_TrigDesc->trig_update_after_statement)
        options.ends_transaction = false;
    options.modify = modify;
    options.routing = modify->mt_partition_tuple_routing;
    options.command = estate->es_output_cid;
    options.takes_over = true;
    options.report_rows = count_written;
    options.owner = upsert;
    upsert->writer = haul_writer_begin(&options);
    return upsert->writer;
}

void
haul_upsert_add_run(haul_upsert *upsert, haul_tuple_run tuples, uint64 first_line,
                    const uint32 *lines)
{
    haul_filter_add_run(upsert->filter, tuples, first_line, lines);
}

void
haul_upsert_add_row(haul_upsert *upsert, haul_pending_row row)
{
    haul_filter_add_row(upsert->filter, row);
}

/* The error context callback.  The source has its own while it reads. */
static void
name_line(void *argument)
{
    const haul_upsert *self = argument;

    if (self->pass != PASS_NONE && self->pass != PASS_ENDED && self->options.position->line > 0)
        self->source.name_line(self->source.owner);
}

void
haul_upsert_run(haul_upsert *upsert, haul_upsert_source source)
{
    ErrorContextCallback context = {error_context_stack, name_line, upsert};
    QueryDesc *query = upsert->statement.query;

    upsert->source = source;
    error_context_stack = &context;
    haul_executor_run(query);
    error_context_stack = context.previous;
    if (upsert->pass != PASS_ENDED)
        elog(ERROR, "the INSERT for ON_CONFLICT did not read its rows");

    ExecutorFinish(query);
    haul_gather_trigger_instruments(query->estate);
    haul_steps_add_up(upsert->options.steps);
    ExecutorEnd(query);
    FreeQueryDesc(query);
}
