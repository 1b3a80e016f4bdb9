/*
 * reader.c: reads one input in several ways, and compares what they find.
 */
#include "fuzz.h"

#include "core/read/rows.h"

#include <stdlib.h>

/* One way through an input, and everything that it has found. */
typedef struct reading
{
    const haul_reader *reader;
    const haul_setup *setup;
    size_t window; /* how much more input is offered to cut() each time */
    size_t capacity;
    char filler;
    void *state;
    haul_buffer found;
    bool stopped; /* by a bad row, after which nothing is noted */
} reading;

static void
note_bytes(reading *self, const void *data, size_t length)
{
    size_t before = self->found.length;

    FUZZ_CHECK(haul_buffer_append(&self->found, data, length));
    if (self->stopped)
        self->found.length = before;
}

static void
note(reading *self, uint64_t number)
{
    note_bytes(self, &number, sizeof(number));
}

static void
note_row(reading *self, const haul_batch *batch, size_t row)
{
    for (size_t column = 0; column < self->setup->column_count; column++)
    {
        const haul_cell *cell = &batch->cells[column][row];

        FUZZ_CHECK(cell->state < HAUL_CELL_STORED);
        note(self, cell->state);
        if (cell->state == HAUL_CELL_VALUE && self->setup->columns[column].form == HAUL_FORM_WORD)
            note(self, (uint64_t) cell->word);
        else if (cell->state == HAUL_CELL_VALUE)
        {
            note(self, cell->length);
            note_bytes(self, cell->data, cell->length);
        }
    }
}

/* The chunk starts at start in the input, after *lines lines. */
static void
read_chunk(reading *self, haul_chunk chunk, size_t start, uint32_t *lines)
{
    haul_row_walk walk = {.reader = self->reader, .state = self->state, .chunk = chunk};
    haul_batch *batch = haul_batch_create(self->setup->column_count, self->capacity);
    haul_error error = {0};

    FUZZ_CHECK(batch != NULL);
    while (walk.chunk.offset < chunk.length)
    {
        size_t before = walk.chunk.offset;
        bool good = haul_next_rows(&walk, batch, &error);

        FUZZ_CHECK(walk.chunk.offset > before && walk.chunk.offset <= chunk.length);
        FUZZ_CHECK(batch->rows <= batch->capacity && (good || error.kind != HAUL_ERROR_NONE));
        for (size_t row = 0; row < batch->rows; row++)
        {
            note_row(self, batch, row);
            note(self, start + batch->row_end[row]);
            note(self, *lines + batch->row_line[row]);
        }
        if (!good)
            note(self, UINT64_MAX);
        self->stopped |= !good;
    }
    *lines += walk.chunk.line;
    haul_batch_free(batch);
}

static size_t
next_cut(const reading *self, const uint8_t *data, size_t size)
{
    for (size_t window = self->window; window < size; window *= 2)
    {
        char *copy = fuzz_padded(data, window, self->filler);
        size_t length = self->reader->cut(self->state, copy, window);

        free(copy);
        FUZZ_CHECK(length <= window);
        if (length > 0)
            return length;
    }
    return size;
}

static void
read_all(reading *self, const uint8_t *data, size_t size)
{
    haul_preamble preamble = {0};
    haul_error error = {0};
    char *copy;
    bool good;

    self->state = self->reader->open(self->setup, &error);
    if (self->state == NULL)
        return;
    copy = fuzz_padded(data, size, self->filler);
    good = self->reader->begin == NULL ||
           self->reader->begin(self->state, copy, size, true, &preamble, &error);
    free(copy);
    FUZZ_CHECK(!preamble.incomplete && preamble.length <= size);
    for (size_t at = preamble.length, length; good && at < size; at += length)
    {
        length = next_cut(self, data + at, size - at);
        copy = fuzz_padded(data + at, length, self->filler);
        read_chunk(self, (haul_chunk){copy, length, at == 0, at + length == size}, at,
                   &preamble.lines);
        free(copy);
    }
    self->reader->close(self->state);
}

void
fuzz_reader(const haul_reader *reader, haul_setup setup, const uint8_t *data, size_t size)
{
    reading plain = {reader, &setup, SIZE_MAX, 1, '\0'};

    setup.host = &haul_kernel_find("scalar")->host;
    read_all(&plain, data, size);
    for (size_t i = 0; haul_kernels[i] != NULL; i++)
    {
        reading other = {reader, &setup, 1 + (size * 7 + i * 61) % 200, 3 + 30 * i,
                         "\n\"\\,"[i % 4]};

        if (!haul_kernels[i]->supported())
            continue;
        setup.host = &haul_kernels[i]->host;
        read_all(&other, data, size);
        FUZZ_CHECK(other.found.length == plain.found.length);
        FUZZ_CHECK(plain.found.length == 0 ||
                   memcmp(other.found.data, plain.found.data, plain.found.length) == 0);
        haul_buffer_free(&other.found);
    }
    haul_buffer_free(&plain.found);
}
