/*
 * binary_write.c: writes COPY's binary format.  Short cells are copied in whole vectors, which
 * relies on the padding after cells and buffers.
 */
#include "binary.h"
#include "builtin.h"

/* A cell up to this long is copied with no loop, into room that was set aside for every cell. */
#define SHORT_CELL 16

static bool
binary_begin(void *state, haul_stream *output, haul_error *error)
{
    static const char header[BINARY_HEADER_LENGTH] = BINARY_SIGNATURE;

    (void) state;
    return output->write(output, header, sizeof(header), error);
}

/*
 * Writes a NULL or a long cell at `to`, and makes sure that `room` more bytes follow it.  Returns
 * where it ends, in a buffer that may have moved, or NULL.
 */
static char *
put_unusual_cell(const haul_host *host, const haul_cell *cell, haul_buffer *out, char *to,
                 size_t room)
{
    if (cell->state == HAUL_CELL_NULL)
        return binary_put32(to, BINARY_NULL);
    if ((size_t) (out->data + out->capacity - to) <= cell->length + room)
    {
        out->length = (size_t) (to - out->data);
        to = host->reserve(out, cell->length + room);
        if (to == NULL)
            return NULL;
    }
    to = binary_put32(to, cell->length);
    memcpy(to, cell->data, cell->length);
    return to + cell->length;
}

static bool
binary_encode(const void *state, haul_batch *batch, haul_buffer *out, haul_error *error)
{
    const haul_setup *setup = state;
    const haul_host *host = setup->host;
    const size_t columns = setup->column_count;
    const size_t rows = batch->rows;
    const size_t row_room = 2 + columns * (4 + SHORT_CELL);
    haul_cell *const *const cells = batch->cells;
    uint32_t *const row_end = batch->row_end;
    char *to = host->reserve(out, rows * row_room);

    if (to == NULL)
        return host->fail(error, HAUL_ERROR_MEMORY, "out of memory");
    for (size_t row = 0; row < rows; row++)
    {
        to = binary_put16(to, (uint16_t) columns);
        for (size_t column = 0; column < columns; column++)
        {
            const haul_cell *cell = &cells[column][row];
            uint64_t length = (uint64_t) cell->state << 32 | cell->length; /* huge for a NULL */

            if (__builtin_expect(length <= SHORT_CELL, 1))
            {
                memcpy(to + 4, cell->data, SHORT_CELL);
                to = binary_put32(to, (uint32_t) length) + length;
            }
            else if ((to = put_unusual_cell(host, cell, out, to, (rows - row) * row_room)) == NULL)
                return host->fail(error, HAUL_ERROR_MEMORY, "out of memory");
        }
        row_end[row] = (uint32_t) (to - out->data);
    }
    out->length = (size_t) (to - out->data);
    return out->length <= UINT32_MAX || host->fail(error, HAUL_ERROR_MEMORY, "out of memory");
}

static bool
binary_finish(void *state, haul_stream *output, haul_error *error)
{
    char trailer[2];

    (void) state;
    binary_put16(trailer, BINARY_TRAILER);
    return output->write(output, trailer, sizeof(trailer), error);
}

const haul_writer haul_binary_writer = {
    .open = binary_open,
    .begin = binary_begin,
    .encode = binary_encode,
    .finish = binary_finish,
    .close = binary_close,
};
