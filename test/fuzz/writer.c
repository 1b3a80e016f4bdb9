/*
 * writer.c: writes cells in a format, and reads them back.
 */
#include "fuzz.h"

#include "core/read/rows.h"

typedef struct memory_output
{
    haul_stream stream;
    haul_buffer bytes;
} memory_output;

static bool
write_memory(haul_stream *stream, const char *data, size_t size, haul_error *error)
{
    return haul_buffer_append(&((memory_output *) stream)->bytes, data, size);
}

static void
write_rows(const haul_writer *writer, const haul_setup *setup, const haul_cell *cells, size_t rows,
           memory_output *output)
{
    haul_batch *batch = haul_batch_create(setup->column_count, rows);
    haul_error error;
    void *state = writer->open(setup, &error);

    FUZZ_CHECK(batch != NULL && state != NULL);
    for (size_t i = 0; i < rows * setup->column_count; i++)
        batch->cells[i % setup->column_count][i / setup->column_count] = cells[i];
    batch->rows = rows;
    FUZZ_CHECK(writer->begin == NULL || writer->begin(state, &output->stream, &error));
    FUZZ_CHECK(writer->encode(state, batch, &output->bytes, &error));
    FUZZ_CHECK(batch->row_end[rows - 1] == output->bytes.length);
    FUZZ_CHECK(writer->finish == NULL || writer->finish(state, &output->stream, &error));
    writer->close(state);
    haul_batch_free(batch);
}

static void
read_back(const haul_reader *reader, const haul_setup *setup, const haul_cell *cells, size_t rows,
          const haul_buffer *bytes)
{
    haul_batch *batch = haul_batch_create(setup->column_count, 1);
    haul_preamble preamble = {0};
    haul_error error;
    void *state = reader->open(setup, &error);
    haul_row_walk walk = {reader, state, .chunk = {bytes->data, bytes->length, true, true}};

    FUZZ_CHECK(batch != NULL && state != NULL);
    FUZZ_CHECK(reader->begin == NULL ||
               reader->begin(state, bytes->data, bytes->length, true, &preamble, &error));
    walk.chunk.offset = preamble.length;
    for (size_t row = 0; row < rows; row++)
    {
        FUZZ_CHECK(walk.chunk.offset < bytes->length);
        FUZZ_CHECK(haul_next_rows(&walk, batch, &error) && batch->rows == 1);
        for (size_t column = 0; column < setup->column_count; column++, cells++)
        {
            const haul_cell *read = batch->cells[column];

            FUZZ_CHECK(read->state == cells->state);
            FUZZ_CHECK(read->state == HAUL_CELL_NULL ||
                       (read->length == cells->length &&
                        memcmp(read->data, cells->data, read->length) == 0));
        }
    }
    if (walk.chunk.offset < bytes->length)
        FUZZ_CHECK((haul_next_rows(&walk, batch, &error) || error.kind == HAUL_ERROR_END_MARKER) &&
                   batch->rows == 0);
    reader->close(state);
    haul_batch_free(batch);
}

void
fuzz_writer(const haul_format *format, haul_setup setup, const uint8_t *data, size_t size)
{
    const haul_host *scalar = &haul_kernel_find("scalar")->host;
    bool is_text = (format->flags & (HAUL_FORMAT_TEXTUAL | HAUL_FORMAT_UTF8)) != 0;
    haul_cell cells[FUZZ_MOST_CELLS];
    size_t rows = fuzz_cells(data, size, cells) / setup.column_count;

    for (size_t i = 0; is_text && i < rows * setup.column_count; i++)
        if (cells[i].state == HAUL_CELL_VALUE)
            cells[i].length = (uint32_t) scalar->valid_utf8(cells[i].data, cells[i].length);
    for (size_t i = 0; rows > 0 && haul_kernels[i] != NULL; i++)
    {
        memory_output output = {{.write = write_memory, .file = -1}};

        if (!haul_kernels[i]->supported())
            continue;
        setup.host = &haul_kernels[i]->host;
        write_rows(format->writer, &setup, cells, rows, &output);
        read_back(format->reader, &setup, cells, rows, &output.bytes);
        haul_buffer_free(&output.bytes);
    }
    fuzz_free_kept();
}
