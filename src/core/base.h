/*
 * base.h: what all of the core shares: compiler hints, unaligned access, errors and memory.
 *
 * The core runs on helper threads, so its memory comes from malloc, and running out of it is a
 * result that callers pass up, never a jump.
 */
#ifndef HAUL_BASE_H
#define HAUL_BASE_H

#include "support/bytes.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || __SIZEOF_POINTER__ != 8
#error "pg_haul lays out tuples for 64-bit little-endian machines only"
#endif

#define HAUL_VERSION "1.1.0"

/* These fill in error and return false. */
bool haul_fail(haul_error *error, haul_error_kind kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
bool haul_fail_memory(haul_error *error);

/* A zeroed haul_buffer is empty and ready for use. */
char *haul_buffer_grow(haul_buffer *buffer, size_t size);
bool haul_buffer_append(haul_buffer *buffer, const void *data, size_t length);
void haul_buffer_free(haul_buffer *buffer);

/* Returns room for size more bytes, or NULL.  The caller adds what it used to buffer->length. */
haul_inline char *
haul_buffer_reserve(haul_buffer *buffer, size_t size)
{
    if (haul_likely(buffer->capacity - buffer->length > size))
        return buffer->data + buffer->length;
    return haul_buffer_grow(buffer, size);
}

/* Empties the buffer, and frees its memory if one long row has grown it past keep bytes. */
void haul_buffer_reset(haul_buffer *buffer, size_t keep);

void haul_arena_init(haul_arena *arena);
void haul_arena_reset(haul_arena *arena);
void haul_arena_free(haul_arena *arena);

/* How much of the arena is in use, with what was left over at the ends of full blocks. */
size_t haul_arena_bytes(const haul_arena *arena);

/*
 * A batch with its own arena, or NULL.  haul_batch_capacity() is the number of rows that keeps a
 * batch of that width in the processor's cache.
 */
size_t haul_batch_capacity(size_t column_count);
haul_batch *haul_batch_create(size_t column_count, size_t capacity);
void haul_batch_free(haul_batch *batch);

/*
 * Lets the batch's arena give out only that many more bytes, until the limit is lifted.  A
 * converter that gets no room leaves its cell to the server, so a limit around the converters
 * bounds what short values can expand to.
 */
void haul_batch_limit(haul_batch *batch, size_t bytes);
void haul_batch_lift_limit(haul_batch *batch);

/* A monotonic clock. */
int64_t haul_nanoseconds(void);

#endif
