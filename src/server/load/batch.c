/*
 * batch.c: inserts rows through slots, singly or in batches, into local and foreign tables.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "foreign/fdwapi.h"
#include "miscadmin.h"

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
        rechecks = haul_enter_in_indexes(table, slot, batcher->load->estate);
    haul_queue_triggers(batcher->load, table, slot, rechecks);
}

/* With this state the server extends ahead of need, which a small input should not make it do. */
static BulkInsertState
bulk_state(haul_batcher *batcher)
{
    if (batcher->bulk == NULL && batcher->load->large)
        batcher->bulk = GetBulkInsertState();
    return batcher->bulk;
}

void
haul_batcher_insert(haul_batcher *batcher, TupleTableSlot *slot)
{
    ResultRelInfo *table = batcher->table;

    if (table->ri_FdwRoutine == NULL)
        table_tuple_insert(table->ri_RelationDesc, slot, batcher->command, batcher->options,
                           bulk_state(batcher));
    else
        slot = table->ri_FdwRoutine->ExecForeignInsert(batcher->load->estate, table, slot, NULL);

    /* The other server may have dropped the row. */
    if (slot == NULL)
        return;
    follow_up(batcher, slot);
    haul_count_rows(batcher->load, 1);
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
        haul_count_rows(load, Max(count, 0));
    }
    haul_context_without_line(load->parser, false);
}

static void
flush_local(haul_batcher *batcher)
{
    haul_load_state *load = batcher->load;
    ResultRelInfo *table = batcher->table;
    BulkInsertState bulk = bulk_state(batcher);
    MemoryContext before = MemoryContextSwitchTo(GetPerTupleMemoryContext(load->estate));
    uint64 line = load->parser->cur_lineno;

    table_multi_insert(table->ri_RelationDesc, batcher->slots, batcher->count, batcher->command,
                       batcher->options, bulk);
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
    haul_count_rows(load, batcher->count);
}

void
haul_batcher_flush(haul_batcher *batcher)
{
    if (batcher->count == 0)
        return;
    if (batcher->table->ri_FdwRoutine != NULL)
        flush_foreign(batcher);
    else
        flush_local(batcher);
    while (batcher->count > 0)
        ExecClearTuple(batcher->slots[--batcher->count]);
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
