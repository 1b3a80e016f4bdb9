/*
 * target.c: sends each table's rows by its route, and decides when held rows are written.
 *
 * Rows for pages are held for as long as is efficient, which nothing can observe.  Whenever code
 * could (a BEFORE ROW trigger on another partition, say), everything is written first.  Rows for
 * slots are written at the very moments that stock COPY writes them: compare CopyFrom() and
 * CopyMultiInsertInfoFlush().  Those moments depend on all the rows, so rows for pages count too.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "lib/ilist.h"
#include "partitioning/partdesc.h"
#include "storage/bufmgr.h"
#include "storage/smgr.h"

#include "server/load/batch.h"
#include "server/load/target.h"
#include "server/settings.h"

/* An input this many times pg_haul.min_bytes repays the set-up of an index build. */
#define INDEX_BUILD_FACTOR 16

/* Pages are given up if they must be written more often than this, beyond the first few times. */
#define ROWS_PER_INTERRUPTION 2000
#define FREE_INTERRUPTIONS 8

/* How long a contested key may wait in a batch.  The rest of a second is for the chunk in hand. */
#define CLAIM_NANOSECONDS INT64CONST(800000000)

static const char small_input[] = "the input is smaller than pg_haul.min_bytes";

struct haul_target
{
    haul_load_state *load;
    ResultRelInfo *table;
    haul_route route;
    haul_batcher batcher;
    dlist_node place; /* in `batching`, if is_batching */
    bool is_batching;
    bool was_empty;  /* before this load, whose first rows may have come through slots */
    bool holds_rows; /* in its store */
    bool contested;  /* it has a store, and unique keys that other sessions could take */

    haul_store *store;
    haul_table_indexes *indexes;
    TupleTableSlot *stored_slot;

    uint64 *rows;       /* all that it has taken */
    uint64 *route_rows; /* those taken by the present route... */
    List *route_steps;  /* ...and the steps that count them */
    haul_table_steps steps;
};

typedef struct haul_targets
{
    List *all;
    List *holding; /* those with holds_rows */
    haul_target *previous;

    /* The tables for which stock COPY would have a buffer now, in the order that it flushes them.
     */
    dlist_head batching;
    int batching_count;
    int batched_rows;
    size_t batched_bytes;
    BulkInsertState single_bulk; /* for every table that takes single rows */

    /* Why no table may build pages; why none with row triggers may; why none that is contested. */
    const char *obstacle;
    const char *trigger_obstacle;
    const char *claim_obstacle;

    haul_store_commons commons;
    haul_indexer *indexer;
    bool owes_entries;     /* a store has taken rows since the indexes were last complete */
    int64 unclaimed_since; /* when the oldest key that is not claimed was taken; or 0 */
    uint64 interruptions;
} haul_targets;

void
haul_targets_begin(haul_load_state *load, CommandId command)
{
    load->targets = palloc0(sizeof(haul_targets));
    dlist_init(&load->targets->batching);
    load->targets->commons.command = command;
    load->targets->commons.ring.memory = load->memory;
    load->targets->commons.steps = &load->statement->steps;
    if (load->routing != NULL)
        load->targets->commons.tables = RelationGetPartitionDesc(load->table, true)->nparts;
    load->large = haul_setting.min_bytes == 0 || load->input.size >= haul_setting.min_bytes;

    /* Nothing is known of the size of an input that only the server's parser reads. */
    load->bulky = load->large || load->reader_state == NULL;
}

void
haul_target_count_rows(haul_target *target, uint64 rows)
{
    haul_tally *tally = &target->load->statement->tally;

    *target->rows += rows;
    *target->route_rows += rows;
    tally->rows += rows;
    pgstat_progress_update_param(PROGRESS_COPY_TUPLES_PROCESSED, (int64) tally->rows);
}

haul_table_steps
haul_target_steps(const haul_target *target)
{
    return target->steps;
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
open_indexes(haul_target *target)
{
    haul_load_state *load = target->load;
    haul_targets *targets = load->targets;
    ResultRelInfo *table = target->table;
    uint64 bytes = Max(load->input.size, (int64) load->bytes_seen);
    bool more_to_come = load->input.size < 0 && load->job != NULL && !load->job->piece.chunk.last;
    haul_indexed_table about = {.table = table,
                                .was_empty = target->was_empty,
                                .large = more_to_come || bytes >= (uint64) haul_setting.min_bytes *
                                                                      INDEX_BUILD_FACTOR,
                                .names = palloc(table->ri_NumIndices * sizeof(char *)),
                                .rows = target->route_rows};

    for (int i = 0; i < table->ri_NumIndices; i++)
        about.names[i] = haul_index_name(load, table->ri_IndexRelationDescs[i]);
    if (targets->indexer == NULL)
        targets->indexer =
            haul_indexer_begin(load->estate, &load->parser->cur_lineno, &load->statement->steps);
    target->indexes = haul_indexer_add_table(targets->indexer, about);
    target->contested = haul_keys_are_contested(table);
}

static void
open_store(haul_target *target)
{
    haul_load_state *load = target->load;
    ResultRelInfo *table = target->table;
    bool follows_up = table->ri_NumIndices > 0 || haul_has_row_triggers(table);

    Assert(target->store == NULL);
    if (table->ri_NumIndices > 0)
        open_indexes(target);
    if (follows_up)
        target->stored_slot =
            ExecAllocTableSlot(&load->estate->es_tupleTable,
                               RelationGetDescr(table->ri_RelationDesc), &TTSOpsHeapTuple);
    target->store =
        haul_store_begin(&load->targets->commons, table->ri_RelationDesc, load->options,
                         target->batcher.store_step, follows_up ? row_stored : NULL, target);
}

/* Keeps slots only for the targets that were opened last, and for the current one. */
static void
flush_batches(haul_load_state *load)
{
    haul_targets *targets = load->targets;
    bool had_text = load->parser->line_buf_valid;
    dlist_iter each;

    load->parser->line_buf_valid = false;
    dlist_foreach(each, &targets->batching)
        haul_batcher_flush(&dlist_container(haul_target, place, each.cur)->batcher);
    load->parser->line_buf_valid = had_text;
    targets->batched_rows = 0;
    targets->batched_bytes = 0;

    while (targets->batching_count > HAUL_BATCH_TABLES)
    {
        haul_target *oldest =
            dlist_container(haul_target, place, dlist_pop_head_node(&targets->batching));

        if (oldest == targets->previous)
        {
            dlist_push_tail(&targets->batching, &oldest->place);
            continue;
        }
        haul_batcher_rest(&oldest->batcher);
        oldest->is_batching = false;
        targets->batching_count--;
    }
}

/* Writes the rows that stores hold, and then has the indexer go as far as `index` does. */
static void
flush_stores(haul_load_state *load, void (*index)(haul_indexer *))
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
        index(targets->indexer);
    targets->unclaimed_since = 0;
    load->parser->cur_lineno = line;
    load->parser->line_buf_valid = had_text;
}

/* Writes the rows that stores hold and completes the indexes, for code that may read them. */
static void
complete_stores(haul_load_state *load)
{
    if (load->targets->owes_entries)
        flush_stores(load, haul_indexer_flush);
    load->targets->owes_entries = false;
}

static const char *
obstacle_for(const haul_target *target)
{
    const haul_targets *targets = target->load->targets;

    if (!target->load->large)
        return small_input;
    if (targets->obstacle != NULL)
        return targets->obstacle;
    if (targets->trigger_obstacle != NULL && haul_has_row_triggers(target->table))
        return targets->trigger_obstacle;
    return targets->claim_obstacle != NULL && haul_keys_are_contested(target->table)
               ? targets->claim_obstacle
               : NULL;
}

static void
describe_route(haul_target *target, const char *reason)
{
    haul_load_state *load = target->load;
    ResultRelInfo *table = target->table;

    target->batcher.store_step = haul_describe_store(load, table, target->route, reason);
    target->route_steps =
        list_make1(haul_step_count(target->batcher.store_step, target->route_rows));
    for (int i = 0; target->route != HAUL_ROUTE_PAGES && i < table->ri_NumIndices; i++)
    {
        haul_step *step = haul_step_for(&load->statement->steps, HAUL_STEP_INDEX,
                                        haul_index_name(load, table->ri_IndexRelationDescs[i]),
                                        HAUL_METHOD_ROW_BY_ROW, reason);

        target->route_steps =
            lappend(target->route_steps, haul_step_count(step, target->route_rows));
        if (i == 0)
            target->batcher.index_step = step;
    }
}

static void
choose_route(haul_target *target)
{
    const char *reason;

    target->route = haul_choose_route(target->load, target->table, obstacle_for(target), &reason);
    describe_route(target, reason);
    if (target->route != HAUL_ROUTE_PAGES)
        return;

    /* Only a target that turns to pages may do this: triggers' order depends on when slots go. */
    haul_batcher_flush(&target->batcher);
    haul_batcher_rest(&target->batcher);
    open_store(target);
}

/*
 * Sets one of the three obstacles, and moves the targets that it concerns from pages to slots.  The
 * count toward a full batch runs on, so that from the next batch on all is as in stock COPY.
 */
static void
set_obstacle(haul_load_state *load, const char **obstacle, const char *reason)
{
    ListCell *cell;

    if (*obstacle != NULL || reason == NULL)
        return;
    *obstacle = reason;
    foreach(cell, load->targets->all)
    {
        haul_target *target = lfirst(cell);

        if (target->route != HAUL_ROUTE_PAGES || obstacle_for(target) == NULL)
            continue;
        complete_stores(load);
        target->route_rows = haul_steps_new_counter(&load->statement->steps);
        choose_route(target);
    }
}

/* A partition is only looked at once it has a row, as stock COPY locks no other. */
static void
look_for_watchers(const haul_target *target)
{
    haul_load_state *load = target->load;
    haul_targets *targets = load->targets;

    if (!load->large || targets->obstacle != NULL)
        return;
    set_obstacle(load, &targets->obstacle, haul_find_watcher(load, target->table));

    /* Such a trigger could add the very row that another partition's foreign key looks for. */
    if (load->routing != NULL && haul_has_user_row_trigger(target->table))
        set_obstacle(load, &targets->trigger_obstacle,
                     "its constraints must be checked in order with another partition's triggers");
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
                                     .target = target,
                                     .table = table,
                                     .command = load->targets->commons.command,
                                     .was_empty = target->was_empty};
    target->rows = haul_steps_new_counter(&load->statement->steps);
    target->route_rows = haul_steps_new_counter(&load->statement->steps);
    target->steps = haul_describe_table(load, table, target->rows);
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

/* Puts all earlier rows in their tables.  Pages that are cut short often cost more than slots. */
static void
interrupt_batches(haul_load_state *load)
{
    haul_targets *targets = load->targets;

    if (targets->batched_rows > 0)
        flush_batches(load);
    if (!targets->owes_entries)
        return;
    complete_stores(load);
    if (++targets->interruptions >
        FREE_INTERRUPTIONS + load->statement->tally.rows / ROWS_PER_INTERRUPTION)
        set_obstacle(load, &targets->obstacle,
                     "its rows alternate with those of a partition that takes them one at a time");
}

void
haul_target_prepare(haul_target *target)
{
    haul_targets *targets = target->load->targets;

    if (targets->previous != target && targets->single_bulk != NULL)
        ReleaseBulkInsertStatePin(targets->single_bulk);
    targets->previous = target;
    if (target->route == HAUL_ROUTE_ONE_AT_A_TIME)
        interrupt_batches(target->load);
    else if (unlikely(!target->is_batching))
    {
        dlist_push_tail(&targets->batching, &target->place);
        target->is_batching = true;
        targets->batching_count++;
    }
}

static inline void
note_holding(haul_target *target)
{
    haul_targets *targets = target->load->targets;

    if (likely(target->holds_rows))
        return;
    target->holds_rows = true;
    targets->holding = lappend(targets->holding, target);
    targets->owes_entries = true;
    if (target->contested && targets->unclaimed_since == 0)
        targets->unclaimed_since = haul_nanoseconds();
}

void
haul_target_take_run(haul_target *target, haul_run tuples, uint64 first_line, const uint32 *lines)
{
    if (target->route == HAUL_ROUTE_PAGES)
    {
        haul_timer timer = haul_step_sample(target->batcher.store_step);

        note_holding(target);
        haul_store_add_run(target->store, tuples, first_line, lines);
        haul_step_stop(timer);
    }
    haul_target_count_rows(target, tuples.count);
}

static void
store_row(haul_target *target, haul_row row)
{
    haul_load_state *load = target->load;
    haul_timer timer = haul_step_sample(target->batcher.store_step);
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
    haul_step_stop(timer);
}

void
haul_target_take_row(haul_target *target, haul_row row)
{
    haul_load_state *load = target->load;
    haul_targets *targets = load->targets;

    if (target->route == HAUL_ROUTE_ONE_AT_A_TIME)
    {
        haul_batcher_insert(&target->batcher, row.slot, &targets->single_bulk);
        return;
    }
    if (target->route == HAUL_ROUTE_BATCHES)
        haul_batcher_add(&target->batcher, row.slot);
    else
    {
        if (target->route == HAUL_ROUTE_PAGES)
            store_row(target, row);
        haul_target_count_rows(target, 1);
    }

    targets->batched_bytes += row.input_length;
    if (++targets->batched_rows == HAUL_BATCH_ROWS || targets->batched_bytes >= HAUL_BATCH_BYTES)
        flush_batches(load);
}

/* The few rows that have come so far are listed under the new route, so that the list is short. */
void
haul_targets_grow_large(haul_load_state *load)
{
    ListCell *cell;
    ListCell *step;

    load->large = true;
    foreach(cell, load->targets->all)
    {
        haul_target *target = lfirst(cell);

        foreach(step, target->route_steps)
            haul_step_move(lfirst(step), NULL, target->route_rows);
        look_for_watchers(target);
    }
    foreach(cell, load->targets->all)
        choose_route(lfirst(cell));
}

bool
haul_targets_have_unclaimed_keys(const haul_load_state *load)
{
    return load->targets->unclaimed_since != 0;
}

void
haul_targets_claim_keys(haul_load_state *load)
{
    flush_stores(load, haul_indexer_claim);
}

bool
haul_targets_must_claim(const haul_load_state *load)
{
    const haul_targets *targets = load->targets;

    return (targets->indexer != NULL && haul_indexer_has_duplicate(targets->indexer)) ||
           (targets->unclaimed_since != 0 &&
            haul_nanoseconds() - targets->unclaimed_since >= CLAIM_NANOSECONDS);
}

void
haul_targets_claim_at_once(haul_load_state *load)
{
    set_obstacle(load, &load->targets->claim_obstacle,
                 "the server's parser reads the input, and other sessions can write to the table");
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

    if (load->targets->single_bulk != NULL)
        FreeBulkInsertState(load->targets->single_bulk);
    foreach(cell, load->targets->all)
    {
        haul_target *target = lfirst(cell);

        haul_batcher_rest(&target->batcher);
        if (target->store != NULL)
            haul_store_end(target->store);
        if (target->table->ri_RelationDesc->rd_tableam != NULL)
            table_finish_bulk_insert(target->table->ri_RelationDesc, load->options);
        target->table->ri_CopyMultiInsertBuffer = NULL;
    }
}
