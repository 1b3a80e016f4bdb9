/*
 * binary_read.c: reads COPY's binary format, as the server's CopyFromBinaryOneRow() and
 * CopyReadBinaryAttribute() do.
 *
 * Nothing marks where a row starts, so no row can be found after a malformed one.  A malformed row
 * therefore counts as running to the end of its chunk.  Only begin() knows about the file's header.
 *
 * Each length says where the next one is, and following that chain waits for one memory access
 * after another.  Where rows repeat a layout, it is quicker to check that the lengths are where
 * they were in the row before, as those accesses do not depend on each other.
 */
#include "binary.h"
#include "builtin.h"

/* MaxAllocSize.  The server refuses a field of this length without reading it. */
#define TOO_LONG 0x3fffffffU

/* The header's flags that a reader must understand.  The only one ever defined is for OIDs. */
#define CRITICAL_FLAGS 0xffff0000U

/* What walk_row() found. */
typedef enum row_shape
{
    ROW_WHOLE,
    ROW_UNFINISHED,
    ROW_TRAILER,
    ROW_WRONG_COUNT,
    ROW_BAD_LENGTH
} row_shape;

/* Checks the file's header, as ReceiveCopyBinaryHeader() does, and makes it the preamble. */
static bool
binary_begin(void *state, const char *data, size_t length, bool at_end, haul_preamble *preamble,
             haul_error *error)
{
    const haul_host *host = ((const haul_setup *) state)->host;
    size_t compared = haul_min(length, BINARY_SIGNATURE_LENGTH);
    size_t needed = BINARY_HEADER_LENGTH;

    if (compared > 0 && memcmp(data, BINARY_SIGNATURE, compared) != 0)
        return host->fail(error, HAUL_ERROR_DATA, "the input is not in COPY's binary format");
    if (length >= needed)
    {
        int64_t extension = haul_read_big_endian(data + BINARY_SIGNATURE_LENGTH + 4, 4);

        if ((haul_read_big_endian(data + BINARY_SIGNATURE_LENGTH, 4) & CRITICAL_FLAGS) != 0)
            return host->fail(error, HAUL_ERROR_DATA, "the binary header has unknown flags");
        if (extension < 0)
            return host->fail(error, HAUL_ERROR_DATA, "the binary header has a negative length");
        needed += (size_t) extension;
    }
    if (length < needed && at_end)
        return host->fail(error, HAUL_ERROR_DATA, "the input ends inside the binary header");
    preamble->incomplete = length < needed;
    preamble->length = length < needed ? 0 : needed;
    return true;
}

/*
 * Walks the row at *offset, and moves *offset past it if it is whole.  Unless cells is NULL, the
 * row's fields go to cells[column][row].
 */
haul_inline row_shape
walk_row(size_t columns, const char *data, size_t length, size_t *offset, haul_cell *const *cells,
         size_t row)
{
    size_t at = *offset + 2;
    uint16_t count;

    if (at > length)
        return ROW_UNFINISHED;
    count = (uint16_t) haul_read_big_endian(data + *offset, 2);
    if (count != columns)
        return count == BINARY_TRAILER ? ROW_TRAILER : ROW_WRONG_COUNT;
    for (size_t column = 0; column < columns; column++)
    {
        uint32_t size;

        if (at + 4 > length)
            return ROW_UNFINISHED;
        size = (uint32_t) haul_read_big_endian(data + at, 4);
        at += 4;
        if (size < TOO_LONG)
        {
            if (cells != NULL)
                cells[column][row] = (haul_cell){.data = data + at, .length = size};
            at += size;
        }
        else if (size != BINARY_NULL)
            return ROW_BAD_LENGTH;
        else if (cells != NULL)
            cells[column][row] = (haul_cell){.state = HAUL_CELL_NULL};
    }
    if (at > length)
        return ROW_UNFINISHED;
    *offset = at;
    return ROW_WHOLE;
}

/* How many of the `most` items, `stride` apart, start with the same `size` bytes as the first. */
haul_inline size_t
count_equal(const char *first, size_t size, size_t stride, size_t most)
{
    size_t count = 1;

    while (count < most && memcmp(first + count * stride, first, size) == 0)
        count++;
    return count;
}

/*
 * Returns how many consecutive rows from `row` on have the same field lengths as `row`, which is
 * whole.  The count includes `row` itself, and is at most `most`.
 */
static size_t
count_alike(size_t columns, const char *row, size_t row_length, size_t most)
{
    const char *field = row + 2;

    most = count_equal(row, 2, row_length, most);
    for (size_t column = 0; column < columns && most > 1; column++)
    {
        uint32_t size = (uint32_t) haul_read_big_endian(field, 4);

        most = count_equal(field, 4, row_length, most);
        field += 4 + (size == BINARY_NULL ? 0 : size);
    }
    return most;
}

/*
 * The history from which predict() decides when to look for a run of rows with one layout, and how
 * far.  It looks only after several rows of one length, and looks further each time that it
 * succeeds.
 */
typedef struct predictor
{
    size_t row_length; /* of the last row */
    size_t repeats;    /* how many rows before it had that length */
} predictor;

#define REPEATS_BEFORE_PREDICTING 8

/* The columns of a run are checked one after another, so it should fit the first-level cache. */
#define LONGEST_RUN_BYTES 16384

/*
 * Returns how many rows after the whole row at data[start, end), up to `most`, have the same field
 * lengths as that row, and updates the history.  Returns 0 without looking until enough rows of one
 * length have been seen.  `length` is that of all the data.
 */
static inline size_t
predict(predictor *history, size_t columns, const char *data, size_t start, size_t end,
        size_t length, size_t most)
{
    size_t row_length = end - start;
    size_t reach = haul_min(length - end, LONGEST_RUN_BYTES);
    size_t alike;

    history->repeats = row_length == history->row_length ? history->repeats + 1 : 0;
    history->row_length = row_length;
    if (history->repeats < REPEATS_BEFORE_PREDICTING)
        return 0;
    most = haul_min(haul_min(most, history->repeats), reach / row_length);
    alike = count_alike(columns, data + start, row_length, most + 1) - 1;
    history->repeats = alike == most ? history->repeats + alike : 0;
    return alike;
}

/* haul_reader.cut: walks the rows' lengths up to the first row that is not whole. */
static size_t
binary_cut(const void *state, const char *data, size_t length)
{
    const size_t columns = ((const haul_setup *) state)->column_count;
    predictor history = {0};
    size_t at = 0;

    for (;;)
    {
        size_t start = at;
        row_shape shape = walk_row(columns, data, length, &at, /* cells = */ NULL, /* row = */ 0);

        /* More input cannot mend a malformed row, and none need follow the trailer. */
        if (shape != ROW_WHOLE)
            return shape == ROW_UNFINISHED ? at : length;
        at += (at - start) * predict(&history, columns, data, start, at, length, SIZE_MAX);
    }
}

/* Fills in the `count` rows after `row`, which are laid out like it. */
static void
repeat_row(size_t columns, haul_batch *batch, size_t row, size_t row_length, size_t count)
{
    for (size_t column = 0; column < columns; column++)
    {
        haul_cell *cells = batch->cells[column] + row;
        haul_cell cell = cells[0];

        /* `word` overlays the cell's address, so adding to it moves a value on by one row. */
        int64_t step = cell.state == HAUL_CELL_VALUE ? (int64_t) row_length : 0;

        for (size_t i = 1; i <= count; i++)
        {
            cell.word += step;
            cells[i] = cell;
        }
    }
}

/* Fills in error for a row that is not whole, of which `length` bytes are there.  Returns false. */
static bool
fail_row(const haul_setup *setup, row_shape shape, const char *row, size_t length,
         haul_error *error)
{
    const haul_host *host = setup->host;

    if (shape == ROW_TRAILER && length == 2)
        return host->fail(error, HAUL_ERROR_END_MARKER, "the data ends here");
    if (shape == ROW_TRAILER)
        return host->fail(error, HAUL_ERROR_DATA, "data follows the binary trailer");
    if (shape == ROW_WRONG_COUNT)
        return host->fail(error, HAUL_ERROR_DATA, "the row has %d fields instead of %zu",
                          (int) haul_read_big_endian(row, 2), setup->column_count);
    if (shape == ROW_BAD_LENGTH)
        return host->fail(error, HAUL_ERROR_DATA, "a field's length is negative or too large");
    return host->fail(error, HAUL_ERROR_DATA, "the input ends inside a row");
}

/* haul_reader.parse.  Each row counts as a line, as it does in the server's messages. */
static bool
binary_parse(const void *state, haul_chunk *chunk, haul_batch *batch, haul_error *error)
{
    const haul_setup *setup = state;
    const size_t columns = setup->column_count;
    const char *const data = chunk->data;
    const size_t length = chunk->length;
    const uint32_t line = chunk->line;
    predictor history = {0};
    row_shape shape = ROW_WHOLE;
    size_t at = chunk->offset;
    size_t row = 0;

    while (row < batch->capacity && at < length)
    {
        size_t start = at;
        size_t row_length;
        size_t alike;

        shape = walk_row(columns, data, length, &at, batch->cells, row);
        if (shape != ROW_WHOLE)
            break;
        row_length = at - start;
        alike = predict(&history, columns, data, start, at, length, batch->capacity - row - 1);
        if (alike > 0)
            repeat_row(columns, batch, row, row_length, alike);
        for (size_t i = 0; i <= alike; i++)
            batch->row_end[row + i] = (uint32_t) (at + i * row_length);
        row += alike + 1;
        at += alike * row_length;
    }
    for (size_t i = 0; i < row + (shape != ROW_WHOLE); i++)
        batch->row_line[i] = line + (uint32_t) i + 1;
    batch->rows = row;
    chunk->line = line + (uint32_t) row + (shape != ROW_WHOLE);
    chunk->offset = shape == ROW_WHOLE ? at : length;
    if (shape == ROW_WHOLE)
        return true;
    batch->row_end[row] = (uint32_t) length;
    return fail_row(setup, shape, data + at, length - at, error);
}

const haul_reader haul_binary_reader = {
    .open = binary_open,
    .begin = binary_begin,
    .cut = binary_cut,
    .parse = binary_parse,
    .close = binary_close,
};
