/*
 * fuzz.c: the helpers of fuzz.h.
 */
#include "fuzz.h"

#include "core/read/rows.h"

#include <stdio.h>
#include <stdlib.h>

void
fuzz_fail(const char *file, int line, const char *condition)
{
    (void) fprintf(stderr, "%s:%d: expected %s\n", file, line, condition);
    abort();
}

uint8_t
fuzz_take(const uint8_t **data, size_t *size)
{
    if (*size == 0)
        return 0;
    --*size;
    return *(*data)++;
}

char *
fuzz_padded(const void *data, size_t size, char filler)
{
    char *copy = malloc(size + HAUL_PADDING);

    FUZZ_CHECK(copy != NULL);
    if (size > 0)
        memcpy(copy, data, size);
    memset(copy + size, filler, HAUL_PADDING);
    return copy;
}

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
} reading;

static void
note(reading *self, uint64_t number)
{
    FUZZ_CHECK(haul_buffer_append(&self->found, &number, sizeof(number)));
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
            FUZZ_CHECK(haul_buffer_append(&self->found, cell->data, cell->length));
    }
}

/* The chunk starts at start in the input, after *lines lines.  False after a bad row. */
static bool
read_chunk(reading *self, haul_chunk chunk, size_t start, uint32_t *lines)
{
    haul_row_walk walk = {.reader = self->reader, .state = self->state, .chunk = chunk};
    haul_batch *batch = haul_batch_create(self->setup->column_count, self->capacity);
    haul_error error = {0};
    bool good = true;

    FUZZ_CHECK(batch != NULL);
    while (good && walk.chunk.offset < chunk.length)
    {
        size_t before = walk.chunk.offset;

        good = haul_next_rows(&walk, batch, &error);
        FUZZ_CHECK(walk.chunk.offset > before && walk.chunk.offset <= chunk.length);
        FUZZ_CHECK(batch->rows <= batch->capacity && (good || error.kind != HAUL_ERROR_NONE));
        for (size_t row = 0; row < batch->rows; row++)
        {
            note_row(self, batch, row);
            note(self, start + batch->row_end[row]);
            note(self, *lines + batch->row_line[row]);
        }
    }
    if (!good)
        note(self, UINT64_MAX);
    *lines += walk.chunk.line;
    haul_batch_free(batch);
    return good;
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
        good = read_chunk(self, (haul_chunk){copy, length, at == 0, at + length == size}, at,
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

void
fuzz_reader_of_text(const haul_reader *reader, size_t columns, const haul_option *options,
                    size_t option_count, const uint8_t *data, size_t size)
{
    static const char *const names[] = {"a", "b", "c", "d"};
    haul_column table[haul_lengthof(names)];

    for (size_t i = 0; i < haul_lengthof(names); i++)
        table[i] = (haul_column){names[i], "text", HAUL_TYPE_TEXT, .typmod = -1};
    fuzz_reader(reader, (haul_setup){NULL, table, columns, options, option_count}, data, size);
}
