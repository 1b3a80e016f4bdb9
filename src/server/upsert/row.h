/*
 * row.h: a row of an upsert's input, as it lies in a batch and in the spool.
 */
#ifndef HAUL_SERVER_UPSERT_ROW_H
#define HAUL_SERVER_UPSERT_ROW_H

#include "access/htup_details.h"
#include "executor/tuptable.h"

#include "core/base.h"
#include "server/runtime/errors.h"

/* What the filter has found out about a row. */
typedef enum haul_row_verdict
{
    HAUL_VERDICT_DOUBT,   /* nothing: the executor is to take the row */
    HAUL_VERDICT_NEW,     /* the table lacks its key, and no other session can add that key */
    HAUL_VERDICT_SETTLED, /* the INSERT would leave the table as it is, or the batch replaces it */
    HAUL_VERDICTS
} haul_row_verdict;

typedef struct haul_upsert_row
{
    uint64 number; /* among the input's rows, from 0 */
    uint64 line;
    uint32 length; /* of the tuple, which has the layout of the statement's table */
    haul_row_verdict verdict;
    ItemPointerData found; /* under 'update', a live row that may have the key; or invalid */
    _Alignas(MAXIMUM_ALIGNOF) char tuple[FLEXIBLE_ARRAY_MEMBER];
} haul_upsert_row;

/* The distance to the next row. */
static inline Size
haul_upsert_row_size(const haul_upsert_row *row)
{
    return offsetof(haul_upsert_row, tuple) + MAXALIGN(row->length);
}

/* Puts the row into a slot for heap tuples, by way of `holder`, which must last as long. */
static inline TupleTableSlot *
haul_upsert_row_store(const haul_upsert_row *row, HeapTuple holder, TupleTableSlot *slot)
{
    *holder = (HeapTupleData){.t_len = row->length, .t_data = (HeapTupleHeader) row->tuple};
    return ExecStoreHeapTuple(holder, slot, /* shouldFree = */ false);
}

/* Makes a buffer that many bytes longer, and returns the new part. */
static inline void *
haul_buffer_extend(haul_buffer *buffer, Size bytes)
{
    char *room = haul_buffer_reserve(buffer, bytes);

    if (unlikely(room == NULL))
        haul_raise_out_of_memory();
    buffer->length += bytes;
    return room;
}

#endif
