/*
 * queue.h: packed tuples that wait to be written, in the order of their arrival.
 */
#ifndef HAUL_SERVER_HEAP_QUEUE_H
#define HAUL_SERVER_HEAP_QUEUE_H

#include "core/tuple/packed.h"

/* Laid out as a haul_tuple_run.  Callers may read the fields. */
typedef struct haul_tuple_queue
{
    char *bytes;
    uint32 *starts;
    uint64 *lines; /* a number of the caller's for each tuple; NULL if none are kept */
    size_t count;
    size_t byte_capacity;
    size_t row_capacity;
} haul_tuple_queue;

/* Makes an empty queue, which lives in the current memory context. */
void haul_tuple_queue_init(haul_tuple_queue *queue, bool keeps_lines);

/* The out-of-line part of haul_tuple_queue_reserve(). */
void haul_tuple_queue_grow(haul_tuple_queue *queue, size_t rows, size_t bytes);

/* Removes the first tuples. */
void haul_tuple_queue_drop(haul_tuple_queue *queue, size_t count);

static inline size_t
haul_tuple_queue_bytes(const haul_tuple_queue *queue)
{
    return queue->starts[queue->count];
}

/* Returns the tuples from `first` on. */
static inline haul_tuple_run
haul_tuple_queue_from(const haul_tuple_queue *queue, size_t first)
{
    return (haul_tuple_run){queue->bytes, queue->starts + first, queue->count - first};
}

/* Makes room for more tuples, and returns where their bytes go. */
static inline char *
haul_tuple_queue_reserve(haul_tuple_queue *queue, size_t rows, size_t bytes)
{
    if (unlikely(haul_tuple_queue_bytes(queue) + bytes > queue->byte_capacity ||
                 queue->count + rows > queue->row_capacity))
        haul_tuple_queue_grow(queue, rows, bytes);
    return queue->bytes + haul_tuple_queue_bytes(queue);
}

/* Adds the tuple that has been packed into the reserved room. */
static inline void
haul_tuple_queue_push(haul_tuple_queue *queue, size_t stride, uint64 line)
{
    if (queue->lines != NULL)
        queue->lines[queue->count] = line;
    queue->starts[queue->count + 1] = queue->starts[queue->count] + (uint32) stride;
    queue->count++;
}

/* Adds copies of tuples.  Tuple i is from line first_line + lines[i]. */
static inline void
haul_tuple_queue_add_run(haul_tuple_queue *queue, haul_tuple_run tuples, uint64 first_line,
                         const uint32 *lines)
{
    size_t bytes = tuples.starts[tuples.count] - tuples.starts[0];
    char *to = haul_tuple_queue_reserve(queue, tuples.count, bytes);
    uint32 *starts = queue->starts + queue->count;
    uint32 shift = starts[0] - tuples.starts[0];

    memcpy(to, tuples.bytes + tuples.starts[0], bytes);

    /* With many partitions, a queue's end has left the cache by the time of its next row. */
    __builtin_prefetch(to + bytes + 64, 1);
    __builtin_prefetch(to + bytes + 128, 1);
    for (size_t i = 1; i <= tuples.count; i++)
        starts[i] = tuples.starts[i] + shift;
    for (size_t i = 0; queue->lines != NULL && i < tuples.count; i++)
        queue->lines[queue->count + i] = first_line + lines[i];
    queue->count += tuples.count;
}

#endif
