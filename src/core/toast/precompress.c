/*
 * precompress.c: predicts which of a chunk's values the toaster will compress, and compresses them.
 *
 * The prediction follows the passes of heap_toast_insert_or_update(), but ignores alignment, and
 * knows nothing of the values that the server has yet to make.
 */
#include "core/toast/precompress.h"

#include <stdlib.h>

#include "core/tuple/deform.h"

/* The toaster leaves a varlena of up to this size alone: MAXALIGN(TOAST_POINTER_SIZE). */
#define LONGEST_IGNORED 24

#define LONG_HEADER 4
#define INCOMPRESSIBLE SIZE_MAX

/* Compressing ahead costs more than it saves if less than one byte in this many is asked for. */
#define LEAST_USED_SHARE 3

/* How many chunks are left alone after one such chunk, and after a long series of them. */
#define SHORTEST_PAUSE 8
#define LONGEST_PAUSE 1024

/* One result. */
typedef struct entry
{
    const char *data;
    uint32_t length;
    haul_toast_method method;
    size_t varlena; /* its offset in `varlenas`, or INCOMPRESSIBLE */
    uint32_t row;
    bool is_used;
} entry;

/* A value of the current row that the toaster could shorten. */
typedef struct candidate
{
    const char *data;
    uint32_t length;
    uint32_t size; /* in the tuple, as far as the row is toasted */
    haul_toast_attribute attribute;
    bool tried;
} candidate;

struct haul_precompress_worker
{
    haul_pglz_encoder *encoder; /* in the same allocation */
    uint32_t row;               /* the current row's number... */
    size_t tuple_length;        /* ...and its length, as far as it is toasted */
    size_t count;
    candidate candidates[];
};

static haul_precompress_worker *
create_worker(size_t attributes)
{
    haul_precompress_worker *worker =
        calloc(1, sizeof(*worker) + attributes * sizeof(candidate) + haul_pglz_encoder_size());

    if (worker != NULL)
        worker->encoder = (haul_pglz_encoder *) (worker->candidates + attributes);
    return worker;
}

/* Notes a varlena that takes `size` bytes, of which the last `length` are at `data`. */
static void
add_candidate(haul_precompress_worker *worker, haul_toast_attribute attribute, const char *data,
              size_t length, size_t size)
{
    if (attribute.storage != HAUL_TOAST_PLAIN && size > LONGEST_IGNORED &&
        size >> HAUL_RAW_LENGTH_BITS == 0)
        worker->candidates[worker->count++] =
            (candidate){data, (uint32_t) length, (uint32_t) size, attribute};
}

/* Notes the varlenas of a packed tuple.  The walk is that of haul_layout_offset(). */
static void
add_packed_candidates(const haul_precompress_plan *plan, const haul_layout *layout,
                      haul_precompress_worker *worker, const char *packed)
{
    const uint8_t *bitmap = (const uint8_t *) packed + HAUL_PACKED_HEADER;
    const char *data = packed + bitmap[-1] - HAUL_TUPLE_HEADER + HAUL_PACKED_HEADER;
    bool has_null = (haul_read16(packed + 4) & HAUL_TUPLE_HAS_NULL) != 0;
    size_t at = 0;

    for (size_t i = 0; i < layout->count; i++)
    {
        const haul_tuple_attribute *attribute = &layout->attributes[i];
        size_t header;
        size_t size;

        if (has_null && (bitmap[i / 8] >> i % 8 & 1) == 0)
            continue;
        if (attribute->storage < HAUL_VARLENA)
        {
            at = haul_align(at, attribute->alignment) + attribute->width;
            continue;
        }
        header = (data[at] & 1) != 0 ? 1 : LONG_HEADER;
        if (header == LONG_HEADER)
            at = haul_align(at, attribute->alignment);
        size = header == 1 ? (uint8_t) data[at] >> 1 : haul_read32(data + at) >> 2;
        add_candidate(worker, plan->attributes[i], data + at + header, size - header, size);
        at += size;
    }
}

static void
resize(haul_precompress_worker *worker, candidate *value, size_t size)
{
    worker->tuple_length -= value->size - size;
    value->size = (uint32_t) size;
}

/* Compresses a value, and adds the outcome to the result. */
static void
compress_candidate(haul_precompress_worker *worker, candidate *value, haul_precompressed *result)
{
    haul_toast_method method = value->attribute.method;
    entry made = {value->data, value->length, method, result->varlenas.length, worker->row};
    char *room =
        haul_buffer_reserve(&result->varlenas, haul_toast_compress_room(method, value->length) + 8);
    size_t size;

    if (room == NULL)
        return;
    size = haul_toast_compress(worker->encoder, method, value->data, value->length, room);
    result->varlenas.length += haul_align(size, 8);
    if (size == 0)
        made.varlena = INCOMPRESSIBLE;
    else
        resize(worker, value, size);
    result->given_bytes += value->length;
    (void) haul_buffer_append(&result->entries, &made, sizeof(made));
}

/* Compresses the biggest values first until the row is short enough: the first or third pass. */
static void
compress_biggest(const haul_precompress_plan *plan, haul_precompress_worker *worker, bool is_main,
                 haul_precompressed *result)
{
    while (worker->tuple_length > plan->target)
    {
        candidate *biggest = NULL;

        for (candidate *next = worker->candidates; next < worker->candidates + worker->count;
             next++)
            if (!next->tried && (next->attribute.storage == HAUL_TOAST_MAIN) == is_main &&
                (biggest == NULL || next->size > biggest->size))
                biggest = next;
        if (biggest == NULL)
            return;
        biggest->tried = true;
        if (biggest->attribute.storage != HAUL_TOAST_EXTERNAL)
            compress_candidate(worker, biggest, result);
        if (!is_main && biggest->size + HAUL_TUPLE_HEADER + 1 > plan->target)
            resize(worker, biggest, HAUL_TOAST_POINTER_SIZE);
    }
}

static void
compress_row(const haul_precompress_plan *plan, haul_precompress_worker *worker,
             haul_precompressed *result)
{
    compress_biggest(plan, worker, /* is_main = */ false, result);

    /* Values of STORAGE MAIN are compressed only once all others have been moved out. */
    for (candidate *next = worker->candidates; next < worker->candidates + worker->count; next++)
        if (next->attribute.storage != HAUL_TOAST_MAIN && next->size > LONGEST_IGNORED)
            resize(worker, next, HAUL_TOAST_POINTER_SIZE);
    compress_biggest(plan, worker, /* is_main = */ true, result);
}

void
haul_precompress(const haul_precompress_plan *plan, const haul_tuple_chunk_plan *chunk_plan,
                 haul_precompress_worker **worker, const haul_tuple_chunk *chunk,
                 haul_precompressed *result)
{
    const haul_deferred_value *deferred = (const haul_deferred_value *) chunk->deferred_values.data;
    const size_t deferred_count = chunk->deferred_values.length / sizeof(*deferred);
    const int64_t started = haul_nanoseconds();
    haul_precompress_worker *self;

    if (chunk->out_of_memory || chunk->flagged == 0 || chunk_plan->discards)
        return;
    if (*worker == NULL && (*worker = create_worker(chunk_plan->layout.count)) == NULL)
        return;
    self = *worker;

    for (size_t row = 0, next = 0; row < chunk->rows; row++)
    {
        const char *packed;

        if (chunk->flags[row] != HAUL_ROW_NEEDS_SERVER)
            continue;
        packed = chunk->tuples.data + chunk->starts[row];
        self->tuple_length = haul_packed_tuple_length(packed);
        self->row = (uint32_t) row;
        self->count = 0;
        for (; next < deferred_count && deferred[next].row <= row; next++)
        {
            const haul_deferred_value *value = &deferred[next];

            if (value->kind != HAUL_DEFERRED_LONG || value->row != row)
                continue;
            self->tuple_length += LONG_HEADER + (size_t) value->length;
            add_candidate(self, plan->attributes[chunk_plan->columns[value->column].attribute],
                          chunk->deferred_text.data + value->text, value->length,
                          LONG_HEADER + (size_t) value->length);
        }
        if (self->tuple_length <= chunk_plan->longest_tuple)
            continue;
        add_packed_candidates(plan, &chunk_plan->layout, self, packed);
        compress_row(plan, self, result);
    }
    result->nanoseconds = haul_nanoseconds() - started;
}

/* ---- Using the results ---- */

haul_precompressed *
haul_precompressed_row(haul_precompressed *result, size_t row)
{
    const entry *entries = (const entry *) result->entries.data;
    const size_t count = result->entries.length / sizeof(entry);

    while (result->first < count && entries[result->first].row < row)
        result->first++;
    result->next = result->end = result->first;
    while (result->end < count && entries[result->end].row == row)
        result->end++;
    return result;
}

bool
haul_precompressed_find(haul_precompressed *result, haul_toast_method method, const char *data,
                        size_t length, const char **varlena)
{
    result->lookups++;
    for (size_t left = result->end - result->first, at = result->next; left > 0; left--, at++)
    {
        entry *found;

        if (at == result->end)
            at = result->first;
        found = (entry *) result->entries.data + at;
        if (found->length != length || found->method != method ||
            memcmp(found->data, data, length) != 0)
            continue;
        *varlena = found->varlena != INCOMPRESSIBLE ? result->varlenas.data + found->varlena : NULL;
        result->next = at + 1;
        result->used_bytes += found->is_used ? 0 : length;
        found->is_used = true;
        return true;
    }
    return false;
}

bool
haul_precompress_pays(haul_precompress_pause *pause, const haul_precompressed *result)
{
    if (result->used_bytes * LEAST_USED_SHARE < result->given_bytes && result->lookups > 0)
        pause->left = pause->length =
            haul_min(haul_max(2 * pause->length, SHORTEST_PAUSE), LONGEST_PAUSE);
    else if (result->used_bytes > 0)
        *pause = (haul_precompress_pause){0};
    else if (pause->left > 0)
        pause->left--;
    return result->lookups > 0 && pause->left == 0;
}

void
haul_precompressed_reset(haul_precompressed *result, size_t keep)
{
    haul_buffer_reset(&result->entries, keep);
    haul_buffer_reset(&result->varlenas, keep);
    *result = (haul_precompressed){result->entries, result->varlenas};
}

void
haul_precompressed_free(haul_precompressed *result)
{
    haul_buffer_free(&result->entries);
    haul_buffer_free(&result->varlenas);
}
