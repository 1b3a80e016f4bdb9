/*
 * multi_insert.h: inserts rows with the server's own routines, which serve every kind of table.
 *
 * A row goes in either at once, or through its table's multi-insert buffer.  The buffers are
 * flushed at the very moments at which stock COPY flushes its own.  Those moments depend on all of
 * a statement's rows, so a table that builds pages has a buffer too, which stays empty.
 */
#ifndef HAUL_SERVER_WRITER_MULTI_INSERT_H
#define HAUL_SERVER_WRITER_MULTI_INSERT_H

#include "access/heapam.h"
#include "lib/ilist.h"

#include "server/writer/after_insert.h"

/* One table's buffer.  Compare CopyMultiInsertBuffer.  The caller sets the first group. */
typedef struct haul_slot_buffer
{
    const haul_after_insert *stage; /* names the table too */
    bool was_empty;                 /* the table had no page before this load */
    haul_step *step;                /* times the storing */

    dlist_node link; /* in haul_multi_insert.buffers, if is_listed */
    bool is_listed;
    BulkInsertState bulk;
    int count;      /* of rows */
    int slot_count; /* of slots made, which are reused */
    int capacity;   /* of the two arrays */
    TupleTableSlot **slots;
    uint64 *lines;
} haul_slot_buffer;

/* All of a statement's buffers.  Compare CopyMultiInsertInfo.  It starts zeroed. */
typedef struct haul_multi_insert
{
    dlist_head buffers; /* that stock COPY would have now, in its order of flushing */
    int buffer_count;
    haul_slot_buffer *current; /* of the table that the last row went to */
    int rows;                  /* counted since the last flush */
    size_t bytes;
    BulkInsertState single_bulk; /* for every table that takes single rows */
} haul_multi_insert;

/* Says that the next row is for this buffer's table, and whether it goes in singly. */
void haul_multi_insert_select(haul_multi_insert *all, haul_slot_buffer *buffer, bool singly);

/* Inserts a row into the selected table at once. */
void haul_multi_insert_single(haul_multi_insert *all, TupleTableSlot *slot);

/* Keeps a copy of a row for the buffer's next flush. */
void haul_slot_buffer_add(haul_slot_buffer *buffer, TupleTableSlot *slot);

/* Counts a row that does not go in singly, and flushes all buffers if that makes them full. */
void haul_multi_insert_count(haul_multi_insert *all, size_t input_bytes);

void haul_multi_insert_flush(haul_multi_insert *all);
void haul_slot_buffer_flush(haul_slot_buffer *buffer);

/* Gives up the slots and the pinned page of an empty buffer, which can still be used. */
void haul_slot_buffer_release(haul_slot_buffer *buffer);

#endif
