/*
 * queue.c: the memory of a queue of packed tuples.
 */
#include "postgres.h"

#include "server/heap/queue.h"

/* What the page builder may read past the queue's end. */
#define QUEUE_PADDING (HAUL_EVEN_COPY + HAUL_PADDING)

void
haul_tuple_queue_init(haul_tuple_queue *queue, bool keeps_lines)
{
    *queue = (haul_tuple_queue){.bytes = palloc(QUEUE_PADDING),
                                .starts = palloc0(sizeof(uint32)),
                                .lines = keeps_lines ? palloc(0) : NULL};
}

void
haul_tuple_queue_grow(haul_tuple_queue *queue, size_t rows, size_t bytes)
{
    if (haul_tuple_queue_bytes(queue) + bytes > queue->byte_capacity)
    {
        queue->byte_capacity = (haul_tuple_queue_bytes(queue) + bytes) * 5 / 4;
        queue->bytes = repalloc_huge(queue->bytes, queue->byte_capacity + QUEUE_PADDING);
    }
    if (queue->count + rows > queue->row_capacity)
    {
        queue->row_capacity = (queue->count + rows) * 3 / 2;
        queue->starts = repalloc_huge(queue->starts, (queue->row_capacity + 1) * sizeof(uint32));
        if (queue->lines != NULL)
            queue->lines = repalloc_huge(queue->lines, queue->row_capacity * sizeof(uint64));
    }
}

void
haul_tuple_queue_drop(haul_tuple_queue *queue, size_t count)
{
    uint32 dropped = queue->starts[count];

    Assert(count <= queue->count);
    queue->count -= count;
    for (size_t i = 0; i <= queue->count; i++)
        queue->starts[i] = queue->starts[count + i] - dropped;
    memmove(queue->bytes, queue->bytes + dropped, haul_tuple_queue_bytes(queue));
    if (queue->lines != NULL)
        memmove(queue->lines, queue->lines + count, queue->count * sizeof(uint64));
}
