/*
 * after_insert.c: does what is due once a row is in its table.  Compare the end of
 * CopyMultiInsertBufferFlush().
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/trigger.h"

#include "server/compat/executor.h"
#include "server/writer/after_insert.h"

void
haul_after_insert_row(const haul_after_insert *stage, TupleTableSlot *slot)
{
    const haul_insert_context *context = stage->context;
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
    ExecARInsertTriggers(context->estate, table, slot, rechecks,
                         context->options.modify->mt_transition_capture);
    list_free(rechecks);
}

void
haul_after_insert_tuple(const haul_after_insert *stage, HeapTuple tuple, uint64 line)
{
    const haul_insert_context *context = stage->context;
    haul_row_position callers = *context->options.position;

    *context->options.position = (haul_row_position){.line = line};
    ResetPerTupleExprContext(context->estate);
    haul_after_insert_row(stage, ExecStoreHeapTuple(tuple, stage->tuple_slot, false));
    *context->options.position = callers;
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
    haul_after_insert_tuple(stage, &tuple, rows.lines[row]);
}

void
haul_after_insert_rows(const haul_after_insert *stage, haul_stored_rows rows)
{
    for (size_t row = 0; row < rows.tuples.count; row++)
        take_one_of(stage, rows, row);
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
