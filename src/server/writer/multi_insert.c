/*
 * multi_insert.c: inserts rows through slots, singly or many at once, into local and foreign
 * tables.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "executor/executor.h"
#include "foreign/fdwapi.h"

#include "server/compat/heap.h"
#include "server/writer/multi_insert.h"

/* The most buffers that outlive a flush: the server's MAX_PARTITION_BUFFERS. */
#define MOST_BUFFERS 32

/* So many rows of one flush may take several pages. */
#define ROWS_FOR_BULK_STATE 32

/*
 * Returns *bulk, made on first use.  Its ring of buffers is not worth making for a small load.  But
 * without it, a multi-insert of several pages gives an empty table a free space map, whose new
 * pages are logged whole.
 */
static BulkInsertState
bulk_state(const haul_slot_buffer *buffer, BulkInsertState *bulk)
{
    if (*bulk == NULL && (buffer->stage->context->uses_ring ||
                          (buffer->was_empty && buffer->count >= ROWS_FOR_BULK_STATE)))
        *bulk = GetBulkInsertState();
    if (*bulk != NULL)
        haul_limit_extension(*bulk, buffer->stage->table->ri_RelationDesc);
    return *bulk;
}

/*
 * Returns the TABLE_INSERT_* options.  They are the caller's, since only the free space map finds
 * the pages that a bulk state has added ahead.  But the first rows of an empty table skip that map,
 * to stay in order like the rows on the pages that follow.
 */
static int
insert_options(const haul_slot_buffer *buffer)
{
    const haul_insert_context *context = buffer->stage->context;

    return context->options.insert_options |
           (buffer->was_empty && context->keeps_order ? TABLE_INSERT_SKIP_FSM : 0);
}

void
haul_multi_insert_select(haul_multi_insert *all, haul_slot_buffer *buffer, bool singly)
{
    if (all->current != buffer && all->single_bulk != NULL)
        ReleaseBulkInsertStatePin(all->single_bulk);
    all->current = buffer;
    if (!singly && unlikely(!buffer->is_listed))
    {
        dlist_push_tail(&all->buffers, &buffer->link);
        buffer->is_listed = true;
        all->buffer_count++;
    }
}

void
haul_multi_insert_single(haul_multi_insert *all, TupleTableSlot *slot)
{
    const haul_slot_buffer *buffer = all->current;
    const haul_insert_context *context = buffer->stage->context;
    ResultRelInfo *table = buffer->stage->table;
    haul_timer timer = haul_step_sample(buffer->step);

    if (table->ri_FdwRoutine == NULL)
        table_tuple_insert(table->ri_RelationDesc, slot, context->options.command,
                           insert_options(buffer), bulk_state(buffer, &all->single_bulk));
    else
        slot = table->ri_FdwRoutine->ExecForeignInsert(context->estate, table, slot, NULL);
    haul_step_stop(timer);

    /* A foreign server may have dropped the row. */
    if (slot == NULL)
        return;
    haul_after_insert_row(buffer->stage, slot);
    haul_after_insert_count(buffer->stage, 1);
}

/* Makes one more slot.  The arrays start small, because many partitions get only a few rows. */
static void
add_slot(haul_slot_buffer *buffer)
{
    if (buffer->capacity == 0)
    {
        buffer->capacity = 16;
        buffer->slots = palloc(buffer->capacity * sizeof(TupleTableSlot *));
        buffer->lines = palloc(buffer->capacity * sizeof(uint64));
    }
    else if (buffer->slot_count == buffer->capacity)
    {
        buffer->capacity *= 4;
        buffer->slots = repalloc(buffer->slots, buffer->capacity * sizeof(TupleTableSlot *));
        buffer->lines = repalloc(buffer->lines, buffer->capacity * sizeof(uint64));
    }
    buffer->slots[buffer->slot_count++] =
        table_slot_create(buffer->stage->table->ri_RelationDesc, NULL);
}

void
haul_slot_buffer_add(haul_slot_buffer *buffer, TupleTableSlot *slot)
{
    if (buffer->count == buffer->slot_count)
        add_slot(buffer);
    ExecCopySlot(buffer->slots[buffer->count], slot);
    buffer->lines[buffer->count++] = buffer->stage->context->options.position->line;
}

/* Sends the rows to a foreign table, in batches of the size that its wrapper has asked for. */
static void
flush_foreign(const haul_slot_buffer *buffer, haul_row_position *position)
{
    ResultRelInfo *table = buffer->stage->table;

    position->line_unknown = true;
    for (int sent = 0; sent < buffer->count; sent += table->ri_BatchSize)
    {
        int count = Min(table->ri_BatchSize, buffer->count - sent);
        TupleTableSlot **inserted = table->ri_FdwRoutine->ExecForeignBatchInsert(
            buffer->stage->context->estate, table, buffer->slots + sent, NULL, &count);

        for (int i = 0; i < count && haul_has_after_insert_work(table); i++)
            haul_after_insert_row(buffer->stage, inserted[i]);
        haul_after_insert_count(buffer->stage, Max(count, 0));
    }
}

static void
flush_local(haul_slot_buffer *buffer, haul_row_position *position)
{
    const haul_insert_context *context = buffer->stage->context;
    ResultRelInfo *table = buffer->stage->table;
    BulkInsertState bulk = bulk_state(buffer, &buffer->bulk);
    MemoryContext before = MemoryContextSwitchTo(GetPerTupleMemoryContext(context->estate));

    table_multi_insert(table->ri_RelationDesc, buffer->slots, buffer->count,
                       context->options.command, insert_options(buffer), bulk);
    MemoryContextSwitchTo(before);

    for (int i = 0; i < buffer->count && haul_has_after_insert_work(table); i++)
    {
        position->line = buffer->lines[i];
        haul_after_insert_row(buffer->stage, buffer->slots[i]);
    }
    haul_after_insert_count(buffer->stage, buffer->count);
}

/* Compare CopyMultiInsertBufferFlush(). */
void
haul_slot_buffer_flush(haul_slot_buffer *buffer)
{
    haul_row_position *position = buffer->stage->context->options.position;
    haul_row_position callers = *position;
    haul_timer timer;

    if (buffer->count == 0)
        return;
    timer = haul_step_start(buffer->step);
    position->has_text = false;
    if (buffer->stage->table->ri_FdwRoutine != NULL)
        flush_foreign(buffer, position);
    else
        flush_local(buffer, position);
    *position = callers;
    while (buffer->count > 0)
        ExecClearTuple(buffer->slots[--buffer->count]);
    haul_step_stop(timer);
}

/* Compare CopyMultiInsertInfoFlush(), which also drops the oldest buffers but the current one. */
void
haul_multi_insert_flush(haul_multi_insert *all)
{
    dlist_iter each;

    dlist_foreach(each, &all->buffers)
        haul_slot_buffer_flush(dlist_container(haul_slot_buffer, link, each.cur));
    all->rows = 0;
    all->bytes = 0;

    while (all->buffer_count > MOST_BUFFERS)
    {
        haul_slot_buffer *oldest =
            dlist_container(haul_slot_buffer, link, dlist_pop_head_node(&all->buffers));

        if (oldest == all->current)
        {
            dlist_push_tail(&all->buffers, &oldest->link);
            continue;
        }
        haul_slot_buffer_release(oldest);
        oldest->is_listed = false;
        all->buffer_count--;
    }
}

void
haul_multi_insert_count(haul_multi_insert *all, size_t input_bytes)
{
    all->bytes += input_bytes;
    if (++all->rows == HAUL_BUFFERED_ROWS || all->bytes >= HAUL_BUFFERED_BYTES)
        haul_multi_insert_flush(all);
}

void
haul_slot_buffer_release(haul_slot_buffer *buffer)
{
    Assert(buffer->count == 0);
    while (buffer->slot_count > 0)
        ExecDropSingleTupleTableSlot(buffer->slots[--buffer->slot_count]);
    if (buffer->bulk != NULL)
        FreeBulkInsertState(buffer->bulk);
    buffer->bulk = NULL;
}
