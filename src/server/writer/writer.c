/*
 * writer.c: sends each row through the writer's stages, and decides when held rows are written.
 *
 * Rows for pages are held for as long as is efficient, which nothing can observe.  Whenever code
 * could (a BEFORE ROW trigger on another partition, say), all rows are written and all indexes
 * completed first.  If such code may run for any row, pages are ruled out for the rest of the load.
 */
#include "postgres.h"

#include "partitioning/partdesc.h"
#include "utils/rel.h"

#include "server/runtime/settings.h"
#include "server/writer/before_insert.h"
#include "server/writer/foreign_keys.h"
#include "server/writer/prover.h"
#include "server/writer/writer.h"

/* Tuples of this length in all go through a ring of buffers, however short their input. */
#define RING_TUPLE_BYTES (256 << 10)

/* Pages are given up if they must be written more often than this, beyond the first few times. */
#define ROWS_PER_INTERRUPTION 2000
#define FREE_INTERRUPTIONS 8

/* How long a contested key may stay unclaimed.  The rest of a second is for the chunk in hand. */
#define CLAIM_NANOSECONDS INT64CONST(800000000)

struct haul_table_writer
{
    haul_insert_context context;
    haul_prover *prover;   /* NULL until haul_writer_compile_checks() */
    haul_step *route_step; /* that of the last row's partition, which times the next row */
    List *targets;
    haul_multi_insert multi_insert;
    haul_page_targets pages;
    haul_key_checks key_checks;

    /* Reasons against pages.  Each is NULL at first, and stays once it is set. */
    const char *against_all;
    const char *against_triggers;  /* for the tables that have AFTER ROW triggers */
    const char *against_contested; /* for the tables that have contested keys */

    List *holding;         /* the targets that have holds_rows set */
    bool owes_entries;     /* a store has taken rows since the indexes were last complete */
    int64 unclaimed_since; /* when the oldest contested key that is unclaimed was taken; or 0 */
    uint64 interruptions;  /* how often held rows were written for a table that goes row by row */
};

/* Works out what follows from the load's size for the server's insert routines. */
static void
note_size(haul_insert_context *context, haul_load_size size)
{
    context->uses_ring |= context->large || size.tuple_bytes > RING_TUPLE_BYTES;
    context->keeps_order = !context->uses_ring && size.open_ended;
}

haul_table_writer *
haul_writer_begin(const haul_writer_options *options)
{
    haul_table_writer *writer = palloc0(sizeof(*writer));
    haul_insert_context *context = &writer->context;
    Relation table = options->modify->rootResultRelInfo->ri_RelationDesc;

    context->options = *options;
    context->estate = options->modify->ps.state;
    context->root = options->modify->rootResultRelInfo;
    context->options.row_by_row_reason = haul_statement_row_by_row_reason(context);
    context->large = options->size.input_bytes >= (uint64) haul_setting.min_bytes;
    note_size(context, options->size);

    writer->pages.stores = (haul_store_shared){
        .command = options->command, .steps = options->steps, .ring.memory = CurrentMemoryContext};
    if (options->routing != NULL)
        writer->pages.stores.tables = RelationGetPartitionDesc(table, true)->nparts;
    haul_describe_statement_triggers(context);
    return writer;
}

/* ---- Writing the rows that are held ---- */

/* Writes the rows that the stores hold, and then calls `make_entries` for the indexer. */
static void
flush_stores(haul_table_writer *writer, void (*make_entries)(haul_indexer *))
{
    haul_row_position *position = writer->context.options.position;
    haul_row_position callers = *position;
    ListCell *cell;

    position->has_text = false;
    foreach(cell, writer->holding)
    {
        haul_target_table *target = lfirst(cell);

        haul_store_flush(target->store);
        target->holds_rows = false;
    }
    list_free(writer->holding);
    writer->holding = NIL;
    if (writer->pages.indexer != NULL)
        make_entries(writer->pages.indexer);
    writer->unclaimed_since = 0;
    *position = callers;
}

/* Writes the rows that the stores hold and completes the indexes, for code that may read them. */
static void
complete_stores(haul_table_writer *writer)
{
    if (writer->owes_entries)
        flush_stores(writer, haul_indexer_flush);
    writer->owes_entries = false;
}

/* Notes that the target's store is about to take rows. */
static inline void
note_holding(haul_table_writer *writer, haul_target_table *target)
{
    if (likely(target->holds_rows))
        return;
    target->holds_rows = true;
    writer->holding = lappend(writer->holding, target);
    writer->owes_entries = true;
    if (target->has_contested_keys && writer->unclaimed_since == 0)
        writer->unclaimed_since = haul_nanoseconds();
}

/* ---- Targets and their methods ---- */

/* Why the statement so far keeps this table from building pages, or NULL. */
static const char *
reason_against_pages(const haul_table_writer *writer, const ResultRelInfo *table)
{
    if (!writer->context.large)
        return HAUL_REASON_SMALL_INPUT;
    if (writer->against_all != NULL)
        return writer->against_all;
    if (writer->against_triggers != NULL && haul_has_after_row_triggers(table))
        return writer->against_triggers;
    return writer->against_contested != NULL && haul_keys_are_contested(table)
               ? writer->against_contested
               : NULL;
}

static void
choose_method(haul_table_writer *writer, haul_target_table *target)
{
    haul_target_choose_method(target, &writer->pages, reason_against_pages(writer, target->table));
    if (target->refusal == NULL)
        haul_prover_judge_target(writer->prover, target);
}

/*
 * Sets one of the three reasons against pages, and takes the targets that it concerns off pages.
 * Single rows for pages have counted toward a full buffer, so the flushes stay those of stock COPY.
 */
static void
rule_out_pages(haul_table_writer *writer, const char **against, const char *reason)
{
    ListCell *cell;

    if (*against != NULL || reason == NULL)
        return;
    *against = reason;
    foreach(cell, writer->targets)
    {
        haul_target_table *target = lfirst(cell);

        if (target->method != HAUL_INSERT_PAGES ||
            reason_against_pages(writer, target->table) == NULL)
            continue;
        complete_stores(writer);
        choose_method(writer, target);
    }
}

/*
 * Rules out pages if the table has code that could tell when rows are written.  A partition is only
 * examined once it has a row, because stock COPY locks no other.
 */
static void
look_for_observers(haul_table_writer *writer, const ResultRelInfo *table)
{
    if (!writer->context.large || writer->against_all != NULL)
        return;
    rule_out_pages(writer, &writer->against_all, haul_find_observer(&writer->context, table));

    /* Such a trigger could add the very row that another partition's foreign key looks for. */
    if (writer->context.options.routing != NULL && haul_has_user_row_trigger(table))
        rule_out_pages(
            writer, &writer->against_triggers,
            "its constraints must be checked in order with another partition's triggers");
}

/*
 * Returns the table's target, made on first use.  The pointer is kept in the field that the server
 * has for CopyFrom()'s own state, at which nothing else looks.
 */
static haul_target_table *
target_of(haul_table_writer *writer, ResultRelInfo *table)
{
    haul_target_table *target = (haul_target_table *) table->ri_CopyMultiInsertBuffer;

    if (likely(target != NULL))
        return target;
    target = haul_target_create(&writer->context, table);

    /* The server's few rows are listed with the first table's, as in grow_large(). */
    if (writer->targets == NIL)
        *target->after_insert.rows = *target->after_insert.method_rows =
            writer->context.options.earlier_rows;
    look_for_observers(writer, table);
    haul_choose_key_checks(&writer->key_checks, writer->targets, target);
    choose_method(writer, target);
    table->ri_CopyMultiInsertBuffer = (struct CopyMultiInsertBuffer *) target;
    writer->targets = lappend(writer->targets, target);
    return target;
}

/*
 * Chooses every target's method again, for a load that has turned out large.  The few rows so far
 * are then listed under the new method, which keeps haul.last_steps() short.
 */
static void
grow_large(haul_table_writer *writer)
{
    ListCell *cell;
    ListCell *step;

    writer->context.large = true;
    foreach(cell, writer->targets)
    {
        haul_target_table *target = lfirst(cell);

        foreach(step, target->method_steps)
            haul_step_move(lfirst(step), NULL, target->after_insert.method_rows);
        look_for_observers(writer, target->table);
        haul_choose_key_checks(&writer->key_checks, writer->targets, target);
    }
    foreach(cell, writer->targets)
        choose_method(writer, lfirst(cell));
}

void
haul_writer_expect(haul_table_writer *writer, haul_load_size size)
{
    writer->context.options.size = size;
    if (!writer->context.large && size.input_bytes >= (uint64) haul_setting.min_bytes)
        grow_large(writer);
    note_size(&writer->context, size);
}

bool
haul_writer_is_large(const haul_table_writer *writer)
{
    return writer->context.large;
}

bool
haul_writer_goes_row_by_row(const haul_table_writer *writer)
{
    return writer->context.options.row_by_row_reason != NULL;
}

/* ---- Adding rows ---- */

/* Whether no row needs routing, generated columns or a CHECK. */
static bool
may_skip_before_insert(const haul_insert_context *context)
{
    return context->options.routing == NULL &&
           !haul_table_has_row_checks(context->root->ri_RelationDesc);
}

bool
haul_writer_discards_runs(const haul_table_writer *writer)
{
    const char *reason;

    return may_skip_before_insert(&writer->context) &&
           haul_choose_insert_method(&writer->context, writer->context.root, NULL, &reason) ==
               HAUL_INSERT_DISCARD;
}

bool
haul_writer_takes_runs(haul_table_writer *writer)
{
    haul_insert_method method;

    if (!may_skip_before_insert(&writer->context))
        return false;
    method = target_of(writer, writer->context.root)->method;
    return method == HAUL_INSERT_PAGES || method == HAUL_INSERT_DISCARD;
}

/* Gives a run to a target that builds pages or discards its rows. */
static inline void
store_run(haul_table_writer *writer, haul_target_table *target, haul_tuple_run tuples,
          uint64 first_line, const uint32 *lines)
{
    if (target->method == HAUL_INSERT_PAGES)
    {
        haul_timer timer = haul_step_sample(target->buffer.step);

        note_holding(writer, target);
        haul_store_add_run(target->store, tuples, first_line, lines);
        haul_step_stop(timer);
    }
    haul_after_insert_count(&target->after_insert, tuples.count);
}

void
haul_writer_add_run(haul_table_writer *writer, haul_tuple_run tuples, uint64 first_line,
                    const uint32 *lines)
{
    Assert(haul_writer_takes_runs(writer));
    store_run(writer, target_of(writer, writer->context.root), tuples, first_line, lines);
}

void
haul_writer_compile_checks(haul_table_writer *writer, haul_tuple_chunk_plan *plan,
                           const char *against_runs)
{
    ListCell *cell;

    Assert(writer->context.large && writer->prover == NULL);
    writer->prover = haul_prover_create(&writer->context, plan, against_runs);
    foreach(cell, writer->targets)
        haul_prover_judge_target(writer->prover, lfirst(cell));
}

void
haul_writer_begin_chunk(haul_table_writer *writer, haul_tuple_chunk *chunk)
{
    if (writer->prover != NULL)
        haul_prover_begin_chunk(writer->prover, chunk);
}

size_t
haul_writer_next_unproved(haul_table_writer *writer, size_t row, size_t end)
{
    return writer->prover != NULL ? haul_prover_next_unproved(writer->prover, row, end) : row;
}

haul_step *
haul_writer_domain_step(haul_table_writer *writer, size_t column)
{
    return writer->prover != NULL ? haul_prover_domain_step(writer->prover, column) : NULL;
}

/* Routed rows count toward a full buffer, as another partition may need stock COPY's flushes. */
void
haul_writer_add_proved(haul_table_writer *writer, size_t row, size_t end, uint64 first_line,
                       size_t uncounted)
{
    const haul_tuple_chunk *chunk = writer->prover->chunk;

    while (row < end)
    {
        haul_target_table *target = writer->prover->targets[chunk->partitions[row]];
        size_t first = row;

        while (row < end && chunk->partitions[row] == chunk->partitions[first])
            row++;
        store_run(writer, target,
                  (haul_tuple_run){chunk->tuples.data, chunk->starts + first, row - first},
                  first_line, chunk->lines + first + 1);
        if (writer->context.options.routing == NULL)
            continue;

        haul_multi_insert_select(&writer->multi_insert, &target->buffer, /* singly = */ false);
        for (size_t i = first; i < row; i++)
        {
            size_t bytes = chunk->offsets[i + 1] - chunk->offsets[i];

            writer->context.options.position->line = first_line + chunk->lines[i + 1];
            haul_multi_insert_count(&writer->multi_insert, bytes - Min(bytes, uncounted));
        }
    }
}

/*
 * Puts all earlier rows in their tables, for a row whose triggers may read them.  If that happens
 * often, pages are given up: writing them part-filled costs more than multi-inserts do.
 */
static void
write_earlier_rows(haul_table_writer *writer)
{
    if (writer->multi_insert.rows > 0)
        haul_multi_insert_flush(&writer->multi_insert);
    if (!writer->owes_entries)
        return;
    complete_stores(writer);
    if (++writer->interruptions > FREE_INTERRUPTIONS + writer->context.rows / ROWS_PER_INTERRUPTION)
        rule_out_pages(
            writer, &writer->against_all,
            "its rows alternate with those of a partition that takes them one at a time");
}

/* Stores, buffers or drops a row that has passed its table's constraints. */
static void
store_row(haul_table_writer *writer, haul_target_table *target, haul_pending_row row)
{
    switch (target->method)
    {
        case HAUL_INSERT_SINGLE:
            haul_multi_insert_single(&writer->multi_insert, row.slot);
            return;
        case HAUL_INSERT_MULTI:
            haul_slot_buffer_add(&target->buffer, row.slot);
            break;
        case HAUL_INSERT_PAGES:
            note_holding(writer, target);
            haul_target_store_row(target, row);
            haul_after_insert_count(&target->after_insert, 1);
            break;
        case HAUL_INSERT_DISCARD:
            haul_after_insert_count(&target->after_insert, 1);
            break;
    }
    haul_multi_insert_count(&writer->multi_insert, row.input_bytes);
}

const char *
haul_writer_add_row(haul_table_writer *writer, haul_pending_row row)
{
    ResultRelInfo *table = writer->context.root;
    haul_target_table *target;
    haul_row_outcome outcome;

    row.slot->tts_tableOid = RelationGetRelid(table->ri_RelationDesc);
    if (writer->context.options.routing != NULL)
    {
        haul_timer timer = haul_step_sample(writer->route_step);

        table = haul_route_row(&writer->context, &row);
        haul_step_stop(timer);
    }
    target = target_of(writer, table);
    if (unlikely(target->refusal != NULL))
        return target->refusal;
    writer->route_step = target->check_steps.route;
    if (target->takes_proved_rows)
        haul_prover_count_doubt(writer->prover, target);
    haul_multi_insert_select(&writer->multi_insert, &target->buffer,
                             target->method == HAUL_INSERT_SINGLE);
    if (target->method == HAUL_INSERT_SINGLE)
        write_earlier_rows(writer);

    outcome = haul_before_insert(&writer->context, table, &target->check_steps, &row);
    if (outcome == HAUL_OUTCOME_STORE)
        store_row(writer, target, row);
    else if (outcome == HAUL_OUTCOME_HANDLED)
        haul_after_insert_count(&target->after_insert, 1);
    return NULL;
}

/* ---- Claiming keys, and ending ---- */

bool
haul_writer_has_unclaimed_keys(const haul_table_writer *writer)
{
    return writer->unclaimed_since != 0;
}

bool
haul_writer_claim_is_due(const haul_table_writer *writer)
{
    return (writer->pages.indexer != NULL && haul_indexer_has_duplicate(writer->pages.indexer)) ||
           (writer->unclaimed_since != 0 &&
            haul_nanoseconds() - writer->unclaimed_since >= CLAIM_NANOSECONDS);
}

void
haul_writer_claim_keys(haul_table_writer *writer)
{
    flush_stores(writer, haul_indexer_claim);
}

void
haul_writer_stop_holding_keys(haul_table_writer *writer, const char *reason)
{
    rule_out_pages(writer, &writer->against_contested, reason);
}

void
haul_writer_finish(haul_table_writer *writer)
{
    haul_multi_insert_flush(&writer->multi_insert);
    flush_stores(writer, haul_indexer_finish);
}

void
haul_writer_check_foreign_keys(haul_table_writer *writer)
{
    haul_finish_key_checks(&writer->key_checks, writer->targets);
}

void
haul_writer_end(haul_table_writer *writer)
{
    ListCell *cell;

    if (writer->key_checks.checker != NULL)
        haul_abandon_key_checks(&writer->key_checks, writer->targets,
                                "the server stores the statement's later rows");
    if (writer->multi_insert.single_bulk != NULL)
        FreeBulkInsertState(writer->multi_insert.single_bulk);
    foreach(cell, writer->targets)
    {
        haul_target_table *target = lfirst(cell);

        haul_target_end(target);
        target->table->ri_CopyMultiInsertBuffer = NULL;
    }
}
