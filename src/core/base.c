/*
 * base.c: errors, buffers, arenas and batches.  Everything handed out is followed by HAUL_PADDING.
 */
#include "core/base.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define SMALLEST_BUFFER 512
#define SMALLEST_BLOCK 8192

/* An arena keeps one block across batches, unless an unusual row has made it larger than this. */
#define LARGEST_KEPT_BLOCK ((size_t) 2 << 20)

/* Cells per batch.  They take 64 kB, and so stay in the second-level cache from step to step. */
#define BATCH_CELLS 4096

typedef struct haul_arena_block
{
    struct haul_arena_block *older;
    size_t size;
    char data[];
} haul_arena_block;

/* A batch's arena, with the state of haul_batch_limit(). */
typedef struct limited_arena
{
    haul_arena arena;
    size_t allowance; /* under a limit: the bytes that further blocks may provide */
} limited_arena;

bool
haul_fail(haul_error *error, haul_error_kind kind, const char *format, ...)
{
    va_list arguments;

    error->kind = kind;
    error->system_errno = 0;
    error->hint[0] = '\0';
    va_start(arguments, format);
    (void) vsnprintf(error->message, sizeof(error->message), format, arguments);
    va_end(arguments);
    return false;
}

bool
haul_fail_memory(haul_error *error)
{
    return haul_fail(error, HAUL_ERROR_MEMORY, "out of memory");
}

char *
haul_buffer_grow(haul_buffer *buffer, size_t size)
{
    size_t capacity;
    char *data;

    if (buffer->capacity - buffer->length > size)
        return buffer->data + buffer->length;

    /* Refusing such sizes keeps the sums below from overflowing. */
    if (size > SIZE_MAX / 4)
        return NULL;

    capacity = haul_max(buffer->length + size + 1, haul_max(buffer->capacity * 2, SMALLEST_BUFFER));
    data = realloc(buffer->data, capacity + HAUL_PADDING);
    if (data == NULL)
        return NULL;
    buffer->data = data;
    buffer->capacity = capacity;
    return data + buffer->length;
}

bool
haul_buffer_append(haul_buffer *buffer, const void *data, size_t length)
{
    char *room = haul_buffer_reserve(buffer, length);

    if (room == NULL)
        return false;
    if (length > 0)
        memcpy(room, data, length);
    buffer->length += length;
    return true;
}

void
haul_buffer_free(haul_buffer *buffer)
{
    free(buffer->data);
    *buffer = (haul_buffer){0};
}

/*
 * Returns to the system the whole pages of a block that is about to be freed.  malloc() would keep
 * them for the thread that allocated them, so that in time every thread held the memory of a long
 * row.
 */
static void
release_pages(char *data, size_t size)
{
    size_t page = (size_t) sysconf(_SC_PAGESIZE);
    size_t before = -(uintptr_t) data % page; /* the bytes up to a page border */

    if (size > before)
        (void) madvise(data + before, (size - before) / page * page, MADV_DONTNEED);
}

void
haul_buffer_reset(haul_buffer *buffer, size_t keep)
{
    if (buffer->capacity > keep)
    {
        release_pages(buffer->data, buffer->capacity);
        haul_buffer_free(buffer);
    }
    buffer->length = 0;
}

/*
 * Starts a new block with room for size bytes, and returns that room.  The rest of the old block
 * goes unused.  Blocks double in size, so that the one that a reset keeps soon holds a whole batch.
 */
static char *
arena_grow(haul_arena *arena, size_t size)
{
    size_t doubled = arena->blocks != NULL ? arena->blocks->size * 2 : SMALLEST_BLOCK;
    haul_arena_block *block;

    if (size > SIZE_MAX / 4)
        return NULL;
    size = haul_max(size + 1, haul_min(doubled, LARGEST_KEPT_BLOCK));
    block = malloc(sizeof(*block) + size + HAUL_PADDING);
    if (block == NULL)
        return NULL;
    block->older = arena->blocks;
    block->size = size;
    arena->blocks = block;
    arena->next = block->data;
    arena->end = block->data + size;
    return arena->next;
}

/* Frees a block and all that are older. */
static void
free_blocks(haul_arena_block *block)
{
    while (block != NULL)
    {
        haul_arena_block *older = block->older;

        if (block->size > LARGEST_KEPT_BLOCK)
            release_pages(block->data, block->size);
        free(block);
        block = older;
    }
}

void
haul_arena_init(haul_arena *arena)
{
    *arena = (haul_arena){.grow = arena_grow};
}

void
haul_arena_free(haul_arena *arena)
{
    free_blocks(arena->blocks);
    haul_arena_init(arena);
}

void
haul_arena_reset(haul_arena *arena)
{
    haul_arena_block *newest = arena->blocks;

    if (newest == NULL || newest->size > LARGEST_KEPT_BLOCK)
    {
        haul_arena_free(arena);
        return;
    }
    free_blocks(newest->older);
    newest->older = NULL;
    arena->next = newest->data;
}

size_t
haul_arena_bytes(const haul_arena *arena)
{
    size_t bytes = 0;

    for (const haul_arena_block *block = arena->blocks; block != NULL; block = block->older)
        bytes += block == arena->blocks ? (size_t) (arena->next - block->data) : block->size;
    return bytes;
}

size_t
haul_batch_capacity(size_t column_count)
{
    /* Fewer than 16 rows would not repay the start of each column's loop. */
    return haul_min(haul_max(BATCH_CELLS / haul_max(column_count, 1), 16), 1024);
}

/*
 * One allocation holds the batch, its arena, and its arrays in order of alignment.  The cells start
 * at a cache line, and the padding pays for aligning them.
 */
haul_batch *
haul_batch_create(size_t column_count, size_t capacity)
{
    /* Columns a power of two apart would compete for the same cache sets. */
    size_t stride = capacity + 4;
    size_t entries = capacity + 1; /* a reader also reports where a bad row ends */
    haul_batch *batch =
        malloc(sizeof(haul_batch) + sizeof(limited_arena) + 2 * entries * sizeof(uint32_t) +
               column_count * (sizeof(haul_cell *) + stride * sizeof(haul_cell)) + HAUL_PADDING);
    haul_cell *cells;

    if (batch == NULL)
        return NULL;
    batch->rows = 0;
    batch->capacity = capacity;
    batch->arena = (haul_arena *) (batch + 1);
    batch->cells = (haul_cell **) ((limited_arena *) batch->arena + 1);
    cells = (haul_cell *) haul_align((uintptr_t) (batch->cells + column_count), 64);
    for (size_t column = 0; column < column_count; column++)
        batch->cells[column] = cells + column * stride;
    batch->row_end = (uint32_t *) (cells + column_count * stride);
    batch->row_line = batch->row_end + entries;
    haul_arena_init(batch->arena);
    return batch;
}

void
haul_batch_free(haul_batch *batch)
{
    if (batch == NULL)
        return;
    haul_arena_free(batch->arena);
    free(batch);
}

/*
 * Cuts the free room of the newest block down to the allowance, and deducts that room from the
 * allowance.  haul_arena_reserve() then needs no test of its own for the limit.
 */
static void
apply_allowance(limited_arena *limited)
{
    haul_arena *arena = &limited->arena;
    size_t room = (size_t) (arena->end - arena->next);

    if (room > limited->allowance)
        arena->end = arena->next + limited->allowance;
    limited->allowance -= haul_min(room, limited->allowance);
}

/* The arena's grow() while a limit holds. */
static char *
grow_within_limit(haul_arena *arena, size_t size)
{
    limited_arena *limited = (limited_arena *) arena;

    if (size >= limited->allowance || arena_grow(arena, size) == NULL)
        return NULL;
    apply_allowance(limited);
    return arena->next;
}

void
haul_batch_limit(haul_batch *batch, size_t bytes)
{
    limited_arena *limited = (limited_arena *) batch->arena;

    limited->arena.grow = grow_within_limit;
    limited->allowance = bytes;
    apply_allowance(limited);
}

void
haul_batch_lift_limit(haul_batch *batch)
{
    haul_arena *arena = batch->arena;

    arena->grow = arena_grow;
    if (arena->blocks != NULL)
        arena->end = arena->blocks->data + arena->blocks->size;
}

int64_t
haul_nanoseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}
