/*
 * after_insert.c: does what is due once a row is in its table.  Compare the end of
 * CopyMultiInsertBufferFlush().
 */
#include "postgres.h"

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
haul_after_insert_count(const haul_after_insert *stage, uint64 rows)
{
    haul_insert_context *context = stage->context;

    *stage->rows += rows;
    *stage->method_rows += rows;
    context->rows += rows;
    context->options.report_rows(context->options.owner, context->rows);
}
