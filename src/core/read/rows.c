/*
 * rows.c: walks a chunk batch by batch.
 *
 * The encoding is checked after parsing, over just the bytes that the batch covered, while they
 * are in the cache.  Parsers only look for ASCII bytes, so a bad character cannot mislead them.
 */
#include "core/read/rows.h"

bool
haul_next_rows(haul_row_walk *walk, haul_batch *batch, haul_error *error)
{
    haul_chunk *chunk = &walk->chunk;
    size_t start = chunk->offset;
    size_t row = 0;
    bool good;

    batch->rows = 0;
    haul_arena_reset(batch->arena);
    good = walk->reader->parse(walk->state, chunk, batch, error);
    if (walk->valid == NULL || (!good && error->kind == HAUL_ERROR_MEMORY))
        return good;

    walk->valid_to = start + walk->valid(chunk->data + start, chunk->offset - start);
    if (walk->valid_to == chunk->offset)
        return good;

    /* The row that holds the invalid byte becomes the bad row that ends the batch. */
    while (row < batch->rows && batch->row_end[row] <= walk->valid_to)
        row++;
    if (row == batch->rows && good)
    {
        /* The byte is among some that the format passed over after its last row. */
        batch->row_end[row] = (uint32_t) chunk->offset;
        batch->row_line[row] = chunk->line;
    }
    batch->rows = row;
    chunk->offset = batch->row_end[row];
    chunk->line = batch->row_line[row];
    return haul_fail(error, HAUL_ERROR_DATA, "invalid byte 0x%02x for the input's encoding",
                     (unsigned char) chunk->data[walk->valid_to]);
}
