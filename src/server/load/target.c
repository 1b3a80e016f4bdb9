/*
 * target.c: sends each table's rows by its route, and decides when held rows are written.
 *
 * Rows for pages are held for as long as is efficient, which nothing can observe.  Whenever code
 * could (a BEFORE ROW trigger on another partition, say), everything is written first.  Rows for
 * slots are written at the very moments that stock COPY writes them.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "partitioning/partdesc.h"
#include "storage/bufmgr.h"
#include "storage/smgr.h"

#include "server/load/batch.h"
#include "server/load/route.h"
#include "server/load/target.h"
#include "server/settings.h"

/* An input this many times pg_haul.min_bytes repays the set-up of an index build. */
#define INDEX_BUILD_FACTOR 16

struct haul_target
{
    haul_load_state *load;
    ResultRelInfo *table;
    haul_route route;
    haul_batcher batcher;
    bool was_empty;  /* before this load, whose first rows may have come through slots */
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
    bool watched; /* by code of some table, so no table may build pages */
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
            targets->indexer, table, target->was_empty,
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

/*
 * A partition is only looked at once it has a row, as stock COPY locks no other.  If its code
 * watches the load, those that have been building pages go over to slots.  The count toward a full
 * batch runs on, so that from the next batch on all is as in stock COPY.
 */
static void
stop_building_pages(haul_load_state *load)
{
    haul_targets *targets = load->targets;
    ListCell *cell;

    targets->watched = true;
    if (targets->commons.open == 0)
        return;
    flush_stores(load, haul_indexer_flush);
    targets->batching = NIL;
    foreach(cell, targets->all)
    {
        haul_target *target = lfirst(cell);

        if (target->route == HAUL_ROUTE_PAGES)
            target->route = HAUL_ROUTE_BATCHES;
        if (target->route == HAUL_ROUTE_BATCHES)
            targets->batching = lappend(targets->batching, target);
    }
}

static void
look_for_watchers(const haul_target *target)
{
    haul_load_state *load = target->load;

    if (load->large && !load->targets->watched && haul_table_watches_load(load, target->table))
        stop_building_pages(load);
}

static void
choose_route(haul_target *target)
{
    haul_load_state *load = target->load;

    target->route = haul_choose_route(load, target->table, load->large && !load->targets->watched);
    if (target->route != HAUL_ROUTE_PAGES)
        return;

    /* Only a target that turns to pages may do this: triggers' order depends on when slots go. */
    haul_batcher_flush(&target->batcher);
    haul_batcher_rest(&target->batcher);
    open_store(target);
}

static bool
is_empty_heap(Relation table)
{
    return table->rd_tableam == GetHeapamTableAmRoutine() && !RELATION_IS_OTHER_TEMP(table) &&
           RelationGetTargetBlock(table) == InvalidBlockNumber &&
           RelationGetNumberOfBlocks(table) == 0;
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
    target->was_empty = is_empty_heap(table->ri_RelationDesc);
    target->batcher = (haul_batcher){.load = load,
                                     .table = table,
                                     .command = load->targets->commons.command,
                                     .options = load->options};

    /* An empty table has no room to find, and rows must not go back to fill earlier gaps. */
    if (target->was_empty)
        target->batcher.options |= TABLE_INSERT_SKIP_FSM;
    look_for_watchers(target);
    choose_route(target);
    table->ri_CopyMultiInsertBuffer = (struct CopyMultiInsertBuffer *) target;
    load->targets->all = lappend(load->targets->all, target);
    return target;
}

haul_target *
haul_target_for_runs(haul_load_state *load, ResultRelInfo *table)
{
    haul_target *target = haul_target_of(load, table);

    return target->route == HAUL_ROUTE_PAGES || target->route == HAUL_ROUTE_DISCARD ? target : NULL;
}

void
haul_target_prepare(haul_target *target)
{
    haul_targets *targets = target->load->targets;
    haul_target *previous = targets->previous;

    targets->previous = target;
    if (previous != target && previous != NULL && previous->route == HAUL_ROUTE_ONE_AT_A_TIME &&
        previous->batcher.bulk != NULL)
        ReleaseBulkInsertStatePin(previous->batcher.bulk);
    if (target->route == HAUL_ROUTE_ONE_AT_A_TIME)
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
    if (target->route == HAUL_ROUTE_PAGES)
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

    if (target->route == HAUL_ROUTE_ONE_AT_A_TIME)
    {
        haul_batcher_insert(&target->batcher, row.slot);
        return;
    }
    if (target->route == HAUL_ROUTE_BATCHES)
    {
        if (target->batcher.slot_count == 0)
            targets->batching = list_append_unique_ptr(targets->batching, target);
        haul_batcher_add(&target->batcher, row.slot);
    }
    else
    {
        if (target->route == HAUL_ROUTE_PAGES)
            store_row(target, row);
        haul_count_rows(load, 1);
    }

    targets->batched_bytes += row.input_length;
    if (++targets->batched_rows == HAUL_BATCH_ROWS || targets->batched_bytes >= HAUL_BATCH_BYTES)
        flush_batches(load);
}

void
haul_targets_grow_large(haul_load_state *load)
{
    ListCell *cell;

    load->large = true;
    foreach(cell, load->targets->all)
        look_for_watchers(lfirst(cell));
    foreach(cell, load->targets->all)
        choose_route(lfirst(cell));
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
