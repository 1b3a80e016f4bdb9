/*
 * binary_write.c: writes COPY's binary format, as the server's CopyToBinaryOneRow() does.
 *
 * Short cells are copied in whole vectors, which relies on the padding after cells and buffers.
 */
#include "binary.h"
#include "builtin.h"
#include "join.h"

/* Writes the signature.  The zeros after it are the flags and the length of the extension. */
static bool
binary_begin(void *state, haul_stream *output, haul_error *error)
{
    static const char header[BINARY_HEADER_LENGTH] = BINARY_SIGNATURE;

    return output->write(output, header, sizeof(header), error);
}

/* Writes a field's length, and returns where its bytes go. */
haul_inline char *
put_length(char *to, uint32_t length)
{
    return haul_write_big_endian(to, length, 4);
}

/*
 * Appends the batch's rows to out, and sets their row_end.  Returns false if memory runs out or out
 * exceeds 4 GB.  Room for cells of up to HAUL_PADDING bytes is set aside at the start, so that such
 * cells need no check.
 */
haul_inline bool
put_rows(const haul_host *host, size_t columns, haul_batch *batch, haul_buffer *out)
{
    const size_t rows = batch->rows;
    const size_t row_room = 2 + columns * (4 + HAUL_PADDING);
    haul_cell *const *const cells = batch->cells;
    uint32_t *const row_end = batch->row_end;
    char *to = host->reserve(out, rows * row_room);

    if (to == NULL)
        return false;
    for (size_t row = 0; row < rows; row++)
    {
        to = haul_write_big_endian(to, (int64_t) columns, 2);
#pragma GCC unroll 2
        for (size_t column = 0; column < columns; column++)
        {
            const haul_cell *cell = &cells[column][row];
            uint64_t length = state_and_length(cell);

            if (haul_likely(length <= JOIN_VECTOR))
                to = (char *) memcpy(put_length(to, length), cell->data, JOIN_VECTOR) + length;
            else if (length <= HAUL_PADDING)
                to = (char *) memcpy(put_length(to, length), cell->data, HAUL_PADDING) + length;
            else if (cell->state == HAUL_CELL_NULL)
                to = put_length(to, BINARY_NULL);
            else if ((to = join_long_cell(host, cell, out, put_length(to, length),
                                          (rows - row) * row_room)) == NULL)
                return false;
        }
        row_end[row] = (uint32_t) (to - out->data);
    }
    out->length = (size_t) (to - out->data);
    return out->length <= UINT32_MAX;
}

/*
 * haul_writer.encode.  A batch of one column gets its own copy of the loop, since an inner loop
 * over the columns would cost as much as the copying.
 */
static bool
binary_encode(const void *state, haul_batch *batch, haul_buffer *out, haul_error *error)
{
    const haul_setup *setup = state;
    const size_t columns = setup->column_count;

    return (columns == 1 ? put_rows(setup->host, 1, batch, out)
                         : put_rows(setup->host, columns, batch, out)) ||
           haul_out_of_memory(setup->host, error);
}

static bool
binary_finish(void *state, haul_stream *output, haul_error *error)
{
    char trailer[2];

    haul_write_big_endian(trailer, BINARY_TRAILER, 2);
    return output->write(output, trailer, sizeof(trailer), error);
}

const haul_writer haul_binary_writer = {
    .open = binary_open,
    .begin = binary_begin,
    .encode = binary_encode,
    .finish = binary_finish,
    .close = binary_close,
};
