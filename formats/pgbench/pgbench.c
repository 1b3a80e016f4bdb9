/*
 * pgbench.c: a "format" that reads no input, and makes up the rows of one of pgbench's tables.
 *
 *     COPY pgbench_accounts FROM STDIN (FORMAT 'pgbench', rows 'accounts', scale 100)
 *
 * A chunk is the number of its first row, and then one zero byte for each row.  The host follows a
 * format's progress by a byte offset in the chunk, so each row needs a byte to stand for it.
 */
#include "support/options.h"

#include <stdlib.h>

/* The rows of one chunk.  So many accounts fill about two megabytes of heap pages. */
#define CHUNK_ROWS 16384
#define CHUNK_HEADER sizeof(int64_t)

/* One table.  Its columns are an id, the branch's id unless it is a branch, a balance, a filler. */
typedef struct table_shape
{
    const char *name;
    int64_t rows_per_branch;
    size_t column_count;
    haul_cell_state filler; /* NULL, or else the empty string */
} table_shape;

static const table_shape shapes[] = {
    {"branches", 1, 3, HAUL_CELL_NULL},
    {"tellers", 10, 4, HAUL_CELL_NULL},
    {"accounts", 100000, 4, HAUL_CELL_VALUE},
};

typedef struct generator
{
    const haul_host *host;
    const table_shape *shape;
    int64_t rows;    /* of the whole table */
    int64_t fetched; /* how many of them are in chunks already */
} generator;

static const char empty_text[HAUL_PADDING];

static const table_shape *
find_shape(const char *name)
{
    for (size_t i = 0; i < haul_lengthof(shapes); i++)
        if (strcmp(name, shapes[i].name) == 0)
            return &shapes[i];
    return NULL;
}

/* Checks that the COPY's columns fit the table, and asks for the integers in HAUL_FORM_WORD. */
static bool
check_columns(const haul_setup *setup, const table_shape *shape, haul_error *error)
{
    if (setup->column_count != shape->column_count)
        return setup->host->fail(error, HAUL_ERROR_OPTION, "pgbench's %s have %zu columns, not %zu",
                                 shape->name, shape->column_count, setup->column_count);
    for (size_t i = 0; i < shape->column_count - 1; i++)
    {
        haul_column *column = &setup->columns[i];

        if (column->type != HAUL_TYPE_INT2 && column->type != HAUL_TYPE_INT4 &&
            column->type != HAUL_TYPE_INT8)
            return setup->host->fail(error, HAUL_ERROR_UNSUPPORTED,
                                     "column \"%s\" must be of an integer type, not %s",
                                     column->name, column->type_name);
        column->form = HAUL_FORM_WORD;
    }
    return true;
}

static void *
open_generator(const haul_setup *setup, haul_error *error)
{
    const haul_host *host = setup->host;
    const table_shape *shape = find_shape(haul_option_value(setup, "rows", ""));
    int64_t scale = haul_parse_count(haul_option_value(setup, "scale", "1"), INT32_MAX);
    generator *self = NULL;

    if (shape == NULL)
        host->fail(error, HAUL_ERROR_OPTION,
                   "option \"rows\" must be \"branches\", \"tellers\" or \"accounts\"");
    else if (scale == 0)
        host->fail(error, HAUL_ERROR_OPTION, "option \"scale\" must be from 1 to %d", INT32_MAX);
    else if (!check_columns(setup, shape, error))
        return NULL;
    else if ((self = malloc(sizeof(generator))) == NULL)
        haul_out_of_memory(host, error);
    else
        *self = (generator){.host = host, .shape = shape, .rows = scale * shape->rows_per_branch};
    return self;
}

/*
 * Fails if the input is not empty.  This check comes after the last row, so that the rows need not
 * wait for the client to end its empty input.
 */
static bool
expect_no_input(const generator *self, haul_stream *input, haul_error *error)
{
    char byte;
    size_t got;

    if (!input->read(input, &byte, 1, &got, error))
        return false;
    return got == 0 || self->host->fail(error, HAUL_ERROR_DATA,
                                        "format \"pgbench\" makes its own rows, and takes no data");
}

/* haul_reader.fetch: makes the chunk that stands for the next rows. */
static bool
fetch_range(void *state, haul_stream *input, haul_buffer *chunk, haul_error *error)
{
    generator *self = state;
    size_t count = haul_min((size_t) (self->rows - self->fetched), CHUNK_ROWS);
    char *to;

    if (count == 0)
        return expect_no_input(self, input, error);
    to = self->host->reserve(chunk, CHUNK_HEADER + count);
    if (to == NULL)
        return haul_out_of_memory(self->host, error);
    memcpy(to, &self->fetched, CHUNK_HEADER);
    memset(to + CHUNK_HEADER, 0, count);
    chunk->length += CHUNK_HEADER + count;
    self->fetched += (int64_t) count;
    return true;
}

static void
fill_same(haul_cell *cells, size_t count, haul_cell cell)
{
    for (size_t i = 0; i < count; i++)
        cells[i] = cell;
}

/* Fills in the branch's id for `count` rows, the first of which is row `first`, counting from 0. */
static void
fill_branch_ids(haul_cell *cells, size_t count, int64_t first, int64_t rows_per_branch)
{
    for (size_t done = 0; done < count;)
    {
        int64_t row = first + (int64_t) done;
        size_t same = haul_min((size_t) (rows_per_branch - row % rows_per_branch), count - done);

        fill_same(cells + done, same, (haul_cell){.word = row / rows_per_branch + 1});
        done += same;
    }
}

/* haul_reader.parse: makes the cells of a chunk's next rows, as pgbench's own generator would. */
static bool
make_rows(const void *state, haul_chunk *chunk, haul_batch *batch, haul_error *error)
{
    const table_shape *shape = ((const generator *) state)->shape;
    size_t start = chunk->offset == 0 ? CHUNK_HEADER : chunk->offset;
    size_t count = haul_min(chunk->length - start, batch->capacity);
    int64_t first;

    memcpy(&first, chunk->data, CHUNK_HEADER);
    first += (int64_t) (start - CHUNK_HEADER);
    for (size_t i = 0; i < count; i++)
    {
        batch->cells[0][i] = (haul_cell){.word = first + (int64_t) i + 1};
        batch->row_end[i] = (uint32_t) (start + i + 1);
        batch->row_line[i] = chunk->line + (uint32_t) i + 1;
    }
    if (shape->rows_per_branch > 1)
        fill_branch_ids(batch->cells[1], count, first, shape->rows_per_branch);
    fill_same(batch->cells[shape->column_count - 2], count, (haul_cell){.word = 0});
    fill_same(batch->cells[shape->column_count - 1], count,
              (haul_cell){.data = empty_text, .state = shape->filler});

    batch->rows = count;
    chunk->offset = start + count;
    chunk->line += (uint32_t) count;
    return true;
}

const haul_format *
haul_format_entry(void)
{
    static const char *const options[] = {"rows", "scale", NULL};
    static const haul_reader reader = {
        .open = open_generator,
        .fetch = fetch_range,
        .parse = make_rows,
        .close = free,
    };
    static const haul_format format = {
        .version = HAUL_FORMAT_VERSION,
        .name = "pgbench",
        .description = "generates the rows of pgbench's tables, from no input",
        .read_options = options,
        .reader = &reader,
    };

    return &format;
}
