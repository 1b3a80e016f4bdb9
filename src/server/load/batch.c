/*
 * batch.c: inserts rows through slots, singly or in batches, into local and foreign tables.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "foreign/fdwapi.h"
#include "miscadmin.h"

#include "server/compat_extend.h"
#include "server/compat_index.h"
#include "server/load/batch.h"
#include "server/load/target.h"

bool
haul_has_row_triggers(const ResultRelInfo *table)
{
    const TriggerDesc *triggers = table->ri_TrigDesc;

    return triggers != NULL && (triggers->trig_insert_after_row || triggers->trig_insert_new_table);
}

void
haul_queue_triggers(haul_load_state *load, ResultRelInfo *table, TupleTableSlot *slot,
                    List *rechecks)
{
    ExecARInsertTriggers(load->estate, table, slot, rechecks, load->modify->mt_transition_capture);
    list_free(rechecks);
}

static void
follow_up(haul_batcher *batcher, TupleTableSlot *slot)
{
    ResultRelInfo *table = batcher->table;
    List *rechecks = NIL;

    slot->tts_tableOid = RelationGetRelid(table->ri_RelationDesc);
    if (table->ri_NumIndices > 0)
    {
        haul_timer timer = haul_step_sample(batcher->index_step);

        rechecks = haul_enter_in_indexes(table, slot, batcher->load->estate);
        haul_step_stop(timer);
    }
    haul_queue_triggers(batcher->load, table, slot, rechecks);
}

/* A bulk state brings a ring of buffers, which a small input has no need of. */
static BulkInsertState
bulk_state(const haul_batcher *batcher, BulkInsertState *bulk)
{
    if (*bulk == NULL && batcher->load->bulky)
        *bulk = GetBulkInsertState();
    if (*bulk != NULL)
        haul_limit_extension(*bulk, batcher->table->ri_RelationDesc);
    return *bulk;
}

/*
 * Stock COPY's options, since only the free space map finds the pages that a bulk state has added
 * ahead.  But the first rows of an empty table stay in order, like those on the pages that follow.
 */
static int
insert_options(const haul_batcher *batcher)
{
    return batcher->load->options |
           (batcher->was_empty && batcher->load->keeps_order ? TABLE_INSERT_SKIP_FSM : 0);
}

void
haul_batcher_insert(haul_batcher *batcher, TupleTableSlot *slot, BulkInsertState *bulk)
{
    ResultRelInfo *table = batcher->table;
    haul_timer timer = haul_step_sample(batcher->store_step);

    if (table->ri_FdwRoutine == NULL)
        table_tuple_insert(table->ri_RelationDesc, slot, batcher->command, insert_options(batcher),
                           bulk_state(batcher, bulk));
    else
        slot = table->ri_FdwRoutine->ExecForeignInsert(batcher->load->estate, table, slot, NULL);
    haul_step_stop(timer);

    /* The other server may have dropped the row. */
    if (slot == NULL)
        return;
    follow_up(batcher, slot);
    haul_target_count_rows(batcher->target, 1);
}

static void
add_slot(haul_batcher *batcher)
{
    if (batcher->capacity == 0)
    {
        batcher->capacity = 16;
        batcher->slots = palloc(batcher->capacity * sizeof(TupleTableSlot *));
        batcher->lines = palloc(batcher->capacity * sizeof(uint64));
    }
    else if (batcher->slot_count == batcher->capacity)
    {
        batcher->capacity *= 4;
        batcher->slots = repalloc(batcher->slots, batcher->capacity * sizeof(TupleTableSlot *));
        batcher->lines = repalloc(batcher->lines, batcher->capacity * sizeof(uint64));
    }
    batcher->slots[batcher->slot_count++] =
        table_slot_create(batcher->table->ri_RelationDesc, NULL);
}

void
haul_batcher_add(haul_batcher *batcher, TupleTableSlot *slot)
{
    if (batcher->count == batcher->slot_count)
        add_slot(batcher);
    ExecCopySlot(batcher->slots[batcher->count], slot);
    batcher->lines[batcher->count++] = batcher->load->parser->cur_lineno;
}

/* No line can be blamed for what the other server says of a batch. */
static void
flush_foreign(haul_batcher *batcher)
{
    haul_load_state *load = batcher->load;
    ResultRelInfo *table = batcher->table;

    haul_context_without_line(load->parser, true);
    for (int sent = 0; sent < batcher->count; sent += table->ri_BatchSize)
    {
        int count = Min(table->ri_BatchSize, batcher->count - sent);
        TupleTableSlot **inserted = table->ri_FdwRoutine->ExecForeignBatchInsert(
            load->estate, table, batcher->slots + sent, NULL, &count);

        for (int i = 0; i < count && haul_has_row_triggers(table); i++)
            follow_up(batcher, inserted[i]);
        haul_target_count_rows(batcher->target, Max(count, 0));
    }
    haul_context_without_line(load->parser, false);
}

static void
flush_local(haul_batcher *batcher)
{
    haul_load_state *load = batcher->load;
    ResultRelInfo *table = batcher->table;
    BulkInsertState bulk = bulk_state(batcher, &batcher->bulk);
    MemoryContext before = MemoryContextSwitchTo(GetPerTupleMemoryContext(load->estate));
    uint64 line = load->parser->cur_lineno;

    table_multi_insert(table->ri_RelationDesc, batcher->slots, batcher->count, batcher->command,
                       insert_options(batcher), bulk);
    MemoryContextSwitchTo(before);

    if (table->ri_NumIndices > 0 || haul_has_row_triggers(table))
    {
        for (int i = 0; i < batcher->count; i++)
        {
            load->parser->cur_lineno = batcher->lines[i];
            follow_up(batcher, batcher->slots[i]);
        }
    }
    load->parser->cur_lineno = line;
    haul_target_count_rows(batcher->target, batcher->count);
}

void
haul_batcher_flush(haul_batcher *batcher)
{
    haul_timer timer;

    if (batcher->count == 0)
        return;
    timer = haul_step_start(batcher->store_step);
    if (batcher->table->ri_FdwRoutine != NULL)
        flush_foreign(batcher);
    else
        flush_local(batcher);
    while (batcher->count > 0)
        ExecClearTuple(batcher->slots[--batcher->count]);
    haul_step_stop(timer);
}

void
haul_batcher_rest(haul_batcher *batcher)
{
    Assert(batcher->count == 0);
    while (batcher->slot_count > 0)
        ExecDropSingleTupleTableSlot(batcher->slots[--batcher->slot_count]);
    if (batcher->bulk != NULL)
        FreeBulkInsertState(batcher->bulk);
    batcher->bulk = NULL;
}
