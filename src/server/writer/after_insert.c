/*
 * after_insert.c: does what is due once a row is in its table.  Compare the end of
 * CopyMultiInsertBufferFlush().
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/trigger.h"

#include "server/compat/executor.h"
#include "server/writer/after_insert.h"

/* Whether the rows have any trigger or transition table, apart from keys that go in bulk. */
static bool
needs_trigger_manager(const haul_after_insert *stage)
{
    if (stage->context->options.modify->mt_transition_capture != NULL)
        return true;
    return stage->keys != NULL ? haul_fk_table_has_other_triggers(stage->keys)
                               : haul_has_after_row_triggers(stage->table);
}

/* Makes a row's index entries, and queues the events of the triggers that are switched on. */
static void
index_and_queue(const haul_after_insert *stage, TupleTableSlot *slot)
{
    const haul_insert_context *context = stage->context;
    uint64 line = context->options.position->line;
    ResultRelInfo *table = stage->table;
    List *rechecks = NIL; /* the deferrable constraints that the row may break */

    slot->tts_tableOid = RelationGetRelid(table->ri_RelationDesc);
    if (stage->bulk_indexes != NULL)
        rechecks = haul_index_row(stage->bulk_indexes, slot);
    else if (table->ri_NumIndices > 0)
    {
        haul_timer timer = haul_step_sample(stage->index_step);

        rechecks = haul_insert_index_tuples(table, slot, context->estate);
        haul_step_stop(timer);
    }
    if (rechecks != NIL && stage->keys != NULL)
        rechecks = haul_fk_hold_rechecks(stage->keys, slot->tts_tid, line, rechecks);
    ExecARInsertTriggers(context->estate, table, slot, rechecks,
                         context->options.modify->mt_transition_capture);
    list_free(rechecks);
}

void
haul_after_insert_row(const haul_after_insert *stage, TupleTableSlot *slot)
{
    if (stage->keys != NULL)
        haul_fk_add_slot(stage->keys, slot, stage->context->options.position->line);
    index_and_queue(stage, slot);
}

/* Calls `take` for a store's tuple, with the position at the tuple's line. */
static void
take_tuple(const haul_after_insert *stage, HeapTuple tuple, uint64 line,
           void (*take)(const haul_after_insert *, TupleTableSlot *))
{
    const haul_insert_context *context = stage->context;
    haul_row_position callers = *context->options.position;

    *context->options.position = (haul_row_position){.line = line};
    ResetPerTupleExprContext(context->estate);
    take(stage, ExecStoreHeapTuple(tuple, stage->tuple_slot, false));
    *context->options.position = callers;
}

void
haul_after_insert_tuple(const haul_after_insert *stage, HeapTuple tuple, uint64 line)
{
    take_tuple(stage, tuple, line, haul_after_insert_row);
}

/* Passes one of the rows through the stage, as a copy of its tuple in the heap. */
static void
take_one_of(const haul_after_insert *stage, haul_stored_rows rows, size_t row)
{
    union
    {
        HeapTupleHeaderData header;
        char bytes[MaxHeapTupleSize + HAUL_PADDING];
        double alignment;
    } copy;
    const char *packed = rows.tuples.bytes + rows.tuples.starts[row];
    ItemPointerData tid = ((const ItemPointerData *) rows.tids)[row];
    haul_stamp stamp = {GetCurrentTransactionId(), stage->context->options.command,
                        ItemPointerGetBlockNumber(&tid)};
    HeapTupleData tuple = {.t_len = (uint32) haul_packed_tuple_length(packed),
                           .t_self = tid,
                           .t_tableOid = RelationGetRelid(stage->table->ri_RelationDesc),
                           .t_data = &copy.header};

    haul_unpack(copy.bytes, packed, &stamp, ItemPointerGetOffsetNumber(&tid));
    take_tuple(stage, &tuple, rows.lines[row], index_and_queue);
}

/* Gives the indexer the rows from `first` on, and returns how many it took without a slot. */
static size_t
index_some_of(const haul_after_insert *stage, haul_stored_rows rows, size_t first)
{
    haul_row_position *position = stage->context->options.position;
    haul_row_position callers = *position;
    haul_stored_rows rest = {haul_tuple_run_part(rows.tuples, first, rows.tuples.count - first),
                             rows.tids + first, rows.lines + first};
    size_t taken;

    *position = (haul_row_position){.line = rest.lines[0]};
    taken = haul_index_rows(stage->bulk_indexes, rest);
    *position = callers;
    return taken;
}

void
haul_after_insert_rows(const haul_after_insert *stage, haul_stored_rows rows)
{
    bool only_indexes = stage->bulk_indexes != NULL && !needs_trigger_manager(stage);

    if (stage->keys != NULL)
        haul_fk_add_rows(stage->keys, rows);
    if (stage->table->ri_NumIndices == 0 && !needs_trigger_manager(stage))
        return;
    for (size_t row = 0; row < rows.tuples.count;)
    {
        size_t taken = only_indexes ? index_some_of(stage, rows, row) : 0;

        if (taken == 0)
            take_one_of(stage, rows, row);
        row += Max(taken, 1);
    }
}

void
haul_after_insert_count(const haul_after_insert *stage, uint64 rows)
{
    haul_insert_context *context = stage->context;

    *stage->rows += rows;
    *stage->method_rows += rows;
    context->rows += rows;
    context->options.report_rows(context->options.owner, context->rows);
}
