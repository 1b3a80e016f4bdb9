/*
 * base.h: errors, buffers, arenas and batches; and an overview of the core.
 *
 * The core is the part of pg_haul that needs neither a server nor a terminal.  The extension and
 * the command both link it, and it uses only src/support and the public format.h.  A load and an
 * unload pass through its folders in opposite directions:
 *
 *   load:    io/source -> read/chunker -> format (reader) -> value (parse) -> tuple/tuple_chunk
 *            bytes        chunks of rows  batches of cells   stored values    packed tuples
 *   unload:  tuple/deform -> value (print) -> format (writer) -> io/compress_stream
 *            \______________ write/job.c _______________/
 *
 * scan/ finds the separators for the text formats, and pipeline/ runs either direction on several
 * threads while keeping the chunks in order.  docs/internals/core.md has the longer account.
 *
 * Core code runs on helper threads inside a backend.  It therefore never calls the server, writes a
 * message, exits or depends on the locale; its memory comes from malloc(); and every failure,
 * running out of memory included, is a result that callers pass up.
 *
 * To "parse" a value is to turn it into the bytes that the server stores.  To "print" it is to turn
 * those bytes back into a format's text, binary or number, in memory.
 *
 * The main hazard is padding.  Chunks, cells, arena blocks and buffers are all followed by
 * HAUL_PADDING bytes, and most loops read or write whole vectors past the end of a value.  Memory
 * from anywhere else, such as a C string, must be copied before the core sees it as a cell.
 */
#ifndef HAUL_BASE_H
#define HAUL_BASE_H

#include "support/bytes.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || __SIZEOF_POINTER__ != 8
#error "pg_haul lays out tuples for 64-bit little-endian machines only"
#endif

#define HAUL_VERSION "1.1.0"

/* Stands where the number of a column is expected and there is none. */
#define HAUL_NO_COLUMN (-1)

/* These two fill in error, and return false so that a caller can return their result. */
bool haul_fail(haul_error *error, haul_error_kind kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
bool haul_fail_memory(haul_error *error);

/* The out-of-line part of haul_buffer_reserve().  A zeroed haul_buffer is empty and ready. */
char *haul_buffer_grow(haul_buffer *buffer, size_t size);

/* Appends bytes to the buffer.  False when memory runs out. */
bool haul_buffer_append(haul_buffer *buffer, const void *data, size_t length);

/* Frees the buffer's memory, and leaves the buffer empty and ready for use. */
void haul_buffer_free(haul_buffer *buffer);

/* Returns room for size more bytes, or NULL.  The caller adds what it used to buffer->length. */
haul_inline char *
haul_buffer_reserve(haul_buffer *buffer, size_t size)
{
    if (haul_likely(buffer->capacity - buffer->length > size))
        return buffer->data + buffer->length;
    return haul_buffer_grow(buffer, size);
}

/* Empties the buffer, and frees its memory if its capacity has grown past `keep` bytes. */
void haul_buffer_reset(haul_buffer *buffer, size_t keep);

/*
 * An arena is a chain of blocks from which haul_arena_reserve() hands out bytes.  A reset takes
 * them all back but keeps the newest block; after haul_arena_free() the arena is as new.
 */
void haul_arena_init(haul_arena *arena);
void haul_arena_reset(haul_arena *arena);
void haul_arena_free(haul_arena *arena);

/* How much of the arena is in use, with what was left over at the ends of full blocks. */
size_t haul_arena_bytes(const haul_arena *arena);

/* The number of rows that keeps a batch of that many columns in the processor's cache. */
size_t haul_batch_capacity(size_t column_count);

/* Returns an empty batch with an arena of its own, or NULL when memory runs out. */
haul_batch *haul_batch_create(size_t column_count, size_t capacity);

/* Frees a batch, which may be NULL, and its arena. */
void haul_batch_free(haul_batch *batch);

/*
 * Lets the batch's arena give out only that many more bytes, until the limit is lifted.  A
 * converter that gets no room leaves its cell to the server, so a limit around the converters
 * bounds what short values can expand to.
 */
void haul_batch_limit(haul_batch *batch, size_t bytes);
void haul_batch_lift_limit(haul_batch *batch);

/* Returns the time of CLOCK_MONOTONIC, in nanoseconds. */
int64_t haul_nanoseconds(void);

#endif
