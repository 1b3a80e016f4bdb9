/*
 * encoded_chunk.c: the memory of an encoded chunk, and the errors of its bad rows.
 */
#include "cli/send/encoded_chunk.h"

/* A buffer that a long row has grown past this is freed when its chunk is reset. */
#define KEPT_BYTES ((size_t) 16 << 20)

/* The buffers that are filled anew for each wire, for an array's initializer. */
#define BUFFERS_OF(chunk)                                                                          \
    &(chunk)->span_memory, &(chunk)->encoded, &(chunk)->csv, &(chunk)->precheck_now,               \
        &(chunk)->precheck_later

void
haul_encoded_chunk_reset(haul_encoded_chunk *chunk, haul_wire wire)
{
    const haul_chunk *input = &chunk->piece.chunk;
    haul_buffer *const buffers[] = {BUFFERS_OF(chunk)};
    haul_row_span start = {.end = (uint32_t) input->offset,
                           .wire_end = wire == HAUL_WIRE_VERBATIM ? (uint32_t) input->offset : 0,
                           .line = input->line};

    for (size_t i = 0; i < haul_lengthof(buffers); i++)
        haul_buffer_reset(buffers[i], KEPT_BYTES);
    haul_put(&chunk->span_memory, (const char *) &start, sizeof(start));
    chunk->rows = (haul_row_span *) chunk->span_memory.data + 1;
    chunk->row_count = 0;
    chunk->wire = wire;
    chunk->original = input->data;
    chunk->has_defaults = chunk->lacks_values = false;
    chunk->error.kind = HAUL_ERROR_NONE;
}

size_t
haul_encoded_chunk_bytes(const haul_encoded_chunk *chunk)
{
    const haul_buffer *const buffers[] = {&chunk->piece.buffer, &chunk->row_errors,
                                          BUFFERS_OF(chunk)};
    size_t bytes = sizeof(*chunk) + haul_arena_bytes(&chunk->strings);

    for (size_t i = 0; i < haul_lengthof(buffers); i++)
        bytes += buffers[i]->capacity;
    return bytes;
}

void
haul_encoded_chunk_free(haul_encoded_chunk *chunk)
{
    haul_buffer *const buffers[] = {&chunk->piece.buffer, &chunk->row_errors, BUFFERS_OF(chunk)};

    for (size_t i = 0; i < haul_lengthof(buffers); i++)
        haul_buffer_free(buffers[i]);
    haul_arena_free(&chunk->strings);
}

void
haul_encoded_chunk_mark_bad(haul_encoded_chunk *chunk, size_t row, haul_row_error why)
{
    chunk->rows[row].state = HAUL_SPAN_BAD + (uint32_t) (chunk->row_errors.length / sizeof(why));
    haul_put(&chunk->row_errors, (const char *) &why, sizeof(why));
}

size_t
haul_encoded_chunk_row_at(const haul_encoded_chunk *chunk, uint64_t line)
{
    size_t low = 0;
    size_t high = chunk->row_count;

    while (low < high)
    {
        size_t middle = low + (high - low) / 2;

        if (haul_encoded_chunk_line(chunk, middle) < line)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
