/*
 * target.c: chooses each table's way in, and decides when held rows are written.
 *
 * Rows for pages are held for as long as is efficient, which nothing can observe.  Whenever code
 * could (a BEFORE ROW trigger on another partition, say), everything is written first.  Rows for
 * slots are written at the very moments that stock COPY writes them.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/tableam.h"
#include "catalog/catalog.h"
#include "catalog/pg_trigger.h"
#include "partitioning/partdesc.h"
#include "storage/bufmgr.h"
#include "storage/smgr.h"

#include "server/blackhole.h"
#include "server/load/batch.h"
#include "server/load/target.h"
#include "server/load/volatility.h"
#include "server/settings.h"

/* An input this many times pg_haul.min_bytes repays the set-up of an index build. */
#define INDEX_BUILD_FACTOR 16

typedef enum route
{
    ROUTE_ONE_AT_A_TIME,
    ROUTE_BATCHES,
    ROUTE_PAGES,
    ROUTE_DISCARD
} route;

struct haul_target
{
    haul_load_state *load;
    ResultRelInfo *table;
    route route;
    haul_batcher batcher;
    bool holds_rows; /* in its store */

    haul_store *store;
    haul_table_indexes *indexes;
    TupleTableSlot *stored_slot;
};

typedef struct haul_targets
{
    List *all;
    List *batching; /* those that may have slots, in the order that stock COPY flushes them */
    List *holding;  /* those with holds_rows */
    haul_target *previous;
    int batched_rows;
    size_t batched_bytes;
    bool checks_see_load; /* those of some table do, so no table may hold its rows back */
    haul_store_commons commons;
    haul_indexer *indexer;
} haul_targets;

void
haul_targets_begin(haul_load_state *load, CommandId command)
{
    load->targets = palloc0(sizeof(haul_targets));
    load->targets->commons.command = command;
    if (load->routing != NULL)
        load->targets->commons.tables = RelationGetPartitionDesc(load->table, true)->nparts;
    load->large = haul_setting.min_bytes == 0 || load->input.size >= haul_setting.min_bytes;
}

void
haul_count_rows(haul_load_state *load, uint64 rows)
{
    load->statement->tally.rows += rows;
    pgstat_progress_update_param(PROGRESS_COPY_TUPLES_PROCESSED,
                                 (int64) load->statement->tally.rows);
}

static bool
must_go_one_at_a_time(const haul_load_state *load, const ResultRelInfo *table)
{
    const TriggerDesc *triggers = table->ri_TrigDesc;

    return load->one_at_a_time ||
           (triggers != NULL &&
            (triggers->trig_insert_before_row || triggers->trig_insert_instead_row)) ||
           (table->ri_FdwRoutine != NULL &&
            (table->ri_BatchSize <= 1 || !HAUL_FOREIGN_TABLES_BATCH));
}

bool
haul_target_discards(const haul_load_state *load, const ResultRelInfo *table)
{
    return haul_is_blackhole(table->ri_RelationDesc) && !must_go_one_at_a_time(load, table) &&
           table->ri_NumIndices == 0 && !haul_has_row_triggers(table);
}

/* The error about a row too big for a page names the line at which the server's batch was full. */
static bool
every_row_fits_a_page(Relation table)
{
    TupleDesc descriptor = RelationGetDescr(table);
    size_t longest = MAXALIGN(SizeofHeapTupleHeader + BITMAPLEN(descriptor->natts));

    for (int i = 0; i < descriptor->natts; i++)
    {
        Form_pg_attribute attribute = TupleDescAttr(descriptor, i);

        if (attribute->attisdropped)
            continue;
        if (attribute->attlen < 0 && attribute->attstorage == TYPSTORAGE_PLAIN)
            return false;

        /* The toaster leaves a value this short where it is. */
        longest +=
            attribute->attlen > 0 ? (size_t) attribute->attlen : MAXALIGN(TOAST_POINTER_SIZE);
        longest += att_align_nominal(1, attribute->attalign) - 1;
    }
    return longest <= MaxHeapTupleSize;
}

/* Across partitions, the order in which they fire is that of the server's batches. */
static bool
has_user_row_trigger(const ResultRelInfo *table)
{
    for (int i = 0; table->ri_TrigDesc != NULL && i < table->ri_TrigDesc->numtriggers; i++)
    {
        const Trigger *trigger = &table->ri_TrigDesc->triggers[i];

        if (!trigger->tgisinternal && TRIGGER_TYPE_MATCHES(trigger->tgtype, TRIGGER_TYPE_ROW,
                                                           TRIGGER_TYPE_AFTER, TRIGGER_TYPE_INSERT))
            return true;
    }
    return false;
}

static bool
can_take_pages(const haul_load_state *load, const ResultRelInfo *target)
{
    Relation table = target->ri_RelationDesc;

    return table->rd_rel->relkind == RELKIND_RELATION &&
           table->rd_tableam == GetHeapamTableAmRoutine() && !IsCatalogRelation(table) &&
           !RelationIsUsedAsCatalogTable(table) && !RELATION_IS_OTHER_TEMP(table) &&
           every_row_fits_a_page(table) && !(load->routing != NULL && has_user_row_trigger(target));
}

static void
row_stored(void *owner, HeapTuple tuple, uint64 line)
{
    haul_target *target = owner;
    haul_load_state *load = target->load;
    TupleTableSlot *slot = ExecStoreHeapTuple(tuple, target->stored_slot, false);
    uint64 current_line = load->parser->cur_lineno;
    bool had_text = load->parser->line_buf_valid;
    List *rechecks = NIL;

    load->parser->cur_lineno = line;
    load->parser->line_buf_valid = false;
    slot->tts_tableOid = RelationGetRelid(target->table->ri_RelationDesc);
    ResetPerTupleExprContext(load->estate);
    if (target->indexes != NULL)
        rechecks = haul_index_row(target->indexes, slot, line);
    if (haul_has_row_triggers(target->table))
        haul_queue_triggers(load, target->table, slot, rechecks);
    load->parser->cur_lineno = current_line;
    load->parser->line_buf_valid = had_text;
}

static void
open_store(haul_target *target)
{
    haul_load_state *load = target->load;
    haul_targets *targets = load->targets;
    ResultRelInfo *table = target->table;
    bool follows_up = table->ri_NumIndices > 0 || haul_has_row_triggers(table);
    uint64 bytes = Max(load->input.size, (int64) load->bytes_seen);
    bool more_to_come = load->input.size < 0 && load->job != NULL && !load->job->piece.chunk.last;

    if (table->ri_NumIndices > 0)
    {
        if (targets->indexer == NULL)
            targets->indexer = haul_indexer_begin(load->estate, &load->parser->cur_lineno);
        target->indexes = haul_indexer_add_table(
            targets->indexer, table,
            more_to_come || bytes >= (uint64) haul_setting.min_bytes * INDEX_BUILD_FACTOR);
    }
    if (follows_up)
        target->stored_slot =
            ExecAllocTableSlot(&load->estate->es_tupleTable,
                               RelationGetDescr(table->ri_RelationDesc), &TTSOpsHeapTuple);
    target->store =
        haul_store_begin(&targets->commons, table->ri_RelationDesc, target->batcher.options,
                         follows_up ? row_stored : NULL, target);
}

static void flush_everything(haul_load_state *load);

static void
choose_route(haul_target *target)
{
    haul_load_state *load = target->load;
    haul_targets *targets = load->targets;

    if (load->large && !targets->checks_see_load &&
        haul_checks_may_see_load(target->table->ri_RelationDesc))
    {
        flush_everything(load);
        targets->checks_see_load = true;
    }

    if (must_go_one_at_a_time(load, target->table))
        target->route = ROUTE_ONE_AT_A_TIME;
    else if (haul_target_discards(load, target->table))
        target->route = ROUTE_DISCARD;
    else if (load->large && !targets->checks_see_load && can_take_pages(load, target->table))
    {
        target->route = ROUTE_PAGES;
        open_store(target);
    }
    else
        target->route = ROUTE_BATCHES;
}

/* An empty table has no room to find, and rows must not go back to fill the gaps of earlier ones.
 */
static int
insert_options(const haul_load_state *load, const ResultRelInfo *target)
{
    Relation table = target->ri_RelationDesc;

    if (table->rd_tableam == GetHeapamTableAmRoutine() && !RELATION_IS_OTHER_TEMP(table) &&
        RelationGetTargetBlock(table) == InvalidBlockNumber &&
        RelationGetNumberOfBlocks(table) == 0)
        return load->options | TABLE_INSERT_SKIP_FSM;
    return load->options;
}

/* The field is the server's place for COPY's own state, and nothing else looks at it. */
haul_target *
haul_target_of(haul_load_state *load, ResultRelInfo *table)
{
    haul_target *target = (haul_target *) table->ri_CopyMultiInsertBuffer;

    if (likely(target != NULL))
        return target;
    target = palloc0(sizeof(*target));
    target->load = load;
    target->table = table;
    target->batcher = (haul_batcher){.load = load,
                                     .table = table,
                                     .command = load->targets->commons.command,
                                     .options = insert_options(load, table)};
    choose_route(target);
    table->ri_CopyMultiInsertBuffer = (struct CopyMultiInsertBuffer *) target;
    load->targets->all = lappend(load->targets->all, target);
    return target;
}

haul_target *
haul_target_for_runs(haul_load_state *load, ResultRelInfo *table)
{
    haul_target *target = haul_target_of(load, table);

    return target->route == ROUTE_PAGES || target->route == ROUTE_DISCARD ? target : NULL;
}

/* Keeps slots only for the targets that were opened last, and for the current one. */
static void
flush_batches(haul_load_state *load)
{
    haul_targets *targets = load->targets;
    bool had_text = load->parser->line_buf_valid;
    ListCell *cell;

    load->parser->line_buf_valid = false;
    foreach(cell, targets->batching)
        haul_batcher_flush(&((haul_target *) lfirst(cell))->batcher);
    load->parser->line_buf_valid = had_text;
    targets->batched_rows = 0;
    targets->batched_bytes = 0;

    while (list_length(targets->batching) > HAUL_BATCH_TABLES)
    {
        haul_target *oldest = linitial(targets->batching);

        targets->batching = list_delete_first(targets->batching);
        if (oldest == targets->previous)
            targets->batching = lappend(targets->batching, oldest);
        else
            haul_batcher_rest(&oldest->batcher);
    }
}

static void
flush_stores(haul_load_state *load, void (*flush_indexes)(haul_indexer *))
{
    haul_targets *targets = load->targets;
    uint64 line = load->parser->cur_lineno;
    bool had_text = load->parser->line_buf_valid;
    ListCell *cell;

    load->parser->line_buf_valid = false;
    foreach(cell, targets->holding)
    {
        haul_target *target = lfirst(cell);

        haul_store_flush(target->store);
        target->holds_rows = false;
    }
    list_free(targets->holding);
    targets->holding = NIL;
    if (targets->indexer != NULL)
        flush_indexes(targets->indexer);
    load->parser->cur_lineno = line;
    load->parser->line_buf_valid = had_text;
}

static void
flush_everything(haul_load_state *load)
{
    if (load->targets->batched_rows > 0)
        flush_batches(load);
    if (load->targets->holding != NIL)
        flush_stores(load, haul_indexer_flush);
}

void
haul_target_prepare(haul_target *target)
{
    haul_targets *targets = target->load->targets;
    haul_target *previous = targets->previous;

    targets->previous = target;
    if (previous != target && previous != NULL && previous->route == ROUTE_ONE_AT_A_TIME &&
        previous->batcher.bulk != NULL)
        ReleaseBulkInsertStatePin(previous->batcher.bulk);
    if (target->route == ROUTE_ONE_AT_A_TIME)
        flush_everything(target->load);
}

static inline void
note_holding(haul_target *target)
{
    haul_targets *targets = target->load->targets;

    if (unlikely(!target->holds_rows))
        targets->holding = lappend(targets->holding, target);
    target->holds_rows = true;
}

void
haul_target_take_run(haul_target *target, haul_run tuples, uint64 first_line, const uint32 *lines)
{
    if (target->route == ROUTE_PAGES)
    {
        note_holding(target);
        haul_store_add_run(target->store, tuples, first_line, lines);
    }
    haul_count_rows(target->load, tuples.count);
}

static void
store_row(haul_target *target, haul_row row)
{
    haul_load_state *load = target->load;
    uint64 line = load->parser->cur_lineno;

    note_holding(target);
    load->parser->line_buf_valid = false;
    if (row.packed != NULL)
    {
        const uint32 starts[] = {0, (uint32) haul_align(haul_packed_length(row.packed), 2)};

        haul_store_add_run(target->store, (haul_run){row.packed, starts, 1}, line, starts);
    }
    else
        haul_store_add_slot(target->store, row.slot, line);
}

void
haul_target_take_row(haul_target *target, haul_row row)
{
    haul_load_state *load = target->load;
    haul_targets *targets = load->targets;

    if (target->route == ROUTE_ONE_AT_A_TIME)
    {
        haul_batcher_insert(&target->batcher, row.slot);
        return;
    }
    if (target->route == ROUTE_BATCHES)
    {
        if (target->batcher.slot_count == 0)
            targets->batching = list_append_unique_ptr(targets->batching, target);
        haul_batcher_add(&target->batcher, row.slot);
    }
    else
    {
        if (target->route == ROUTE_PAGES)
            store_row(target, row);
        haul_count_rows(load, 1);
    }

    targets->batched_bytes += row.input_length;
    if (++targets->batched_rows == HAUL_BATCH_ROWS || targets->batched_bytes >= HAUL_BATCH_BYTES)
    {
        flush_batches(load);
        if (targets->checks_see_load)
            flush_everything(load);
    }
}

void
haul_targets_grow_large(haul_load_state *load)
{
    ListCell *cell;

    load->large = true;
    foreach(cell, load->targets->all)
        if (haul_checks_may_see_load(((haul_target *) lfirst(cell))->table->ri_RelationDesc))
            load->targets->checks_see_load = true;
    if (load->targets->checks_see_load)
        return;

    /* A table that stays with slots keeps them: its triggers' order depends on when they go. */
    foreach(cell, load->targets->all)
    {
        haul_target *target = lfirst(cell);

        if (can_take_pages(load, target->table))
            haul_batcher_flush(&target->batcher);
        choose_route(target);
    }
}

void
haul_targets_check_indexes(haul_load_state *load)
{
    if (load->targets->indexer != NULL && haul_indexer_wants_flush(load->targets->indexer))
        flush_stores(load, haul_indexer_flush);
}

void
haul_targets_finish(haul_load_state *load)
{
    flush_batches(load);
    flush_stores(load, haul_indexer_finish);
}

void
haul_targets_end(haul_load_state *load)
{
    ListCell *cell;

    foreach(cell, load->targets->all)
    {
        haul_target *target = lfirst(cell);

        haul_batcher_rest(&target->batcher);
        if (target->store != NULL)
            haul_store_end(target->store);
        if (target->table->ri_RelationDesc->rd_tableam != NULL)
            table_finish_bulk_insert(target->table->ri_RelationDesc, target->batcher.options);
        target->table->ri_CopyMultiInsertBuffer = NULL;
    }
}
