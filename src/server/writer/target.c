/*
 * target.c: sets up one table's insert method, and connects its store to the after-insert stage.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/smgr.h"

#include "server/compat/executor.h"
#include "server/runtime/settings.h"
#include "server/writer/target.h"

/* An input this many times pg_haul.min_bytes repays the set-up of indexing in bulk. */
#define BULK_INDEX_FACTOR 16

/* Whether the table is a heap that has no more than the statement's own earlier rows. */
static bool
is_empty_heap(Relation table, BlockNumber earlier_blocks)
{
    return table->rd_tableam == GetHeapamTableAmRoutine() && !RELATION_IS_OTHER_TEMP(table) &&
           (earlier_blocks > 0 || RelationGetTargetBlock(table) == InvalidBlockNumber) &&
           RelationGetNumberOfBlocks(table) <= earlier_blocks;
}

haul_target_table *
haul_target_create(haul_insert_context *context, ResultRelInfo *table)
{
    haul_target_table *target = palloc0(sizeof(*target));

    target->table = table;
    target->after_insert =
        (haul_after_insert){.context = context,
                            .table = table,
                            .rows = haul_steps_new_counter(context->options.steps),
                            .method_rows = haul_steps_new_counter(context->options.steps)};
    target->buffer.stage = &target->after_insert;
    target->buffer.was_empty =
        is_empty_heap(table->ri_RelationDesc, context->options.earlier_blocks);
    haul_describe_row_steps(context, table, target->after_insert.rows);
    return target;
}

/* The store's callbacks, which pass its rows on to the after-insert stage. */
static void
rows_stored(void *stage, haul_stored_rows rows)
{
    haul_after_insert_rows(stage, rows);
}

static void
long_row_stored(void *stage, HeapTuple tuple, uint64 line)
{
    haul_after_insert_tuple(stage, tuple, line);
}

/* Hands the table's indexes over to the statement's indexer. */
static void
open_bulk_indexes(haul_target_table *target, haul_page_targets *shared)
{
    const haul_insert_context *context = target->after_insert.context;
    const haul_writer_options *options = &context->options;
    ResultRelInfo *table = target->table;
    haul_indexed_table about = {.table = table,
                                .was_empty = target->buffer.was_empty,
                                .large = options->size.open_ended ||
                                         options->size.input_bytes >=
                                             (uint64) haul_setting.min_bytes * BULK_INDEX_FACTOR,
                                .names = palloc(table->ri_NumIndices * sizeof(char *)),
                                .rows = target->after_insert.method_rows};

    for (int i = 0; i < table->ri_NumIndices; i++)
        about.names[i] = haul_index_step_name(context, table->ri_IndexRelationDescs[i]);
    if (shared->indexer == NULL)
        shared->indexer =
            haul_indexer_begin(context->estate, &options->position->line, options->steps,
                               (Size) maintenance_work_mem * 1024 - context->key_memory_bytes);
    target->after_insert.bulk_indexes = haul_indexer_add_table(shared->indexer, about);
    target->has_contested_keys = haul_keys_are_contested(table);
}

static void
open_store(haul_target_table *target, haul_page_targets *shared)
{
    const haul_insert_context *context = target->after_insert.context;
    Relation table = target->table->ri_RelationDesc;
    haul_store_owner owner = {0};

    Assert(target->store == NULL);
    if (target->table->ri_NumIndices > 0)
        open_bulk_indexes(target, shared);
    if (haul_has_after_insert_work(target->table))
    {
        owner = (haul_store_owner){&target->after_insert, rows_stored, long_row_stored};
        target->after_insert.tuple_slot =
            haul_add_slot(context->estate, RelationGetDescr(table), &TTSOpsHeapTuple);
    }
    target->store = haul_store_begin(&shared->stores, table, context->options.insert_options,
                                     target->buffer.step, owner);
}

/* Makes the method's steps: one for storing, and one for each index that the server fills. */
static void
describe_method(haul_target_table *target, const char *reason)
{
    haul_after_insert *stage = &target->after_insert;
    ResultRelInfo *table = target->table;

    target->buffer.step = haul_describe_store(stage->context, table, target->method, reason);
    target->method_steps = list_make1(haul_step_count(target->buffer.step, stage->method_rows));
    for (int i = 0; target->method != HAUL_INSERT_PAGES && i < table->ri_NumIndices; i++)
    {
        haul_step *step =
            haul_step_for(stage->context->options.steps, HAUL_STEP_INDEX,
                          haul_index_step_name(stage->context, table->ri_IndexRelationDescs[i]),
                          HAUL_METHOD_ROW_BY_ROW, reason);

        target->method_steps =
            lappend(target->method_steps, haul_step_count(step, stage->method_rows));
        if (i == 0)
            stage->index_step = step;
    }
}

void
haul_target_choose_method(haul_target_table *target, haul_page_targets *shared,
                          const char *against_pages)
{
    haul_after_insert *stage = &target->after_insert;
    const char *reason;

    /* The rows that went onto pages stay listed under that method. */
    if (target->method == HAUL_INSERT_PAGES)
    {
        Assert(!target->holds_rows && against_pages != NULL);
        stage->method_rows = haul_steps_new_counter(stage->context->options.steps);
        stage->bulk_indexes = NULL;
    }
    target->method =
        haul_choose_insert_method(stage->context, target->table, against_pages, &reason);
    if (stage->context->options.takes_over && reason != NULL)
    {
        target->refusal = reason;
        return;
    }
    describe_method(target, reason);
    if (target->method != HAUL_INSERT_PAGES)
        return;

    /* An early flush would change the order of triggers, but with pages none can tell. */
    haul_slot_buffer_flush(&target->buffer);
    haul_slot_buffer_release(&target->buffer);
    open_store(target, shared);
}

void
haul_target_store_row(haul_target_table *target, haul_pending_row row)
{
    haul_row_position *position = target->after_insert.context->options.position;
    haul_timer timer = haul_step_sample(target->buffer.step);

    /* Stock COPY stores rows while it flushes a buffer, when its errors quote no line. */
    position->has_text = false;
    if (row.packed != NULL)
    {
        /* A run of one tuple.  starts[0], which is 0, also serves as the tuple's line offset. */
        const uint32 starts[] = {0, (uint32) haul_align(haul_packed_length(row.packed), 2)};

        haul_store_add_run(target->store, (haul_tuple_run){row.packed, starts, 1}, position->line,
                           starts);
    }
    else
        haul_store_add_slot(target->store, row.slot, row.ahead, position->line);
    haul_step_stop(timer);
}

void
haul_target_end(haul_target_table *target)
{
    Relation table = target->table->ri_RelationDesc;

    haul_slot_buffer_release(&target->buffer);
    if (target->store != NULL)
        haul_store_end(target->store);
    if (table->rd_tableam != NULL)
        table_finish_bulk_insert(table, target->after_insert.context->options.insert_options);
}
