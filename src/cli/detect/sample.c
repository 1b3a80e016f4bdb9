/*
 * sample.c: the first rows of a delimited file, as one dialect would read them.
 *
 * The core's CSV and text readers want one width, and a title has another than the data, so each
 * row gets a reader of its own.
 */
#include "cli/detect/sample.h"

#include "cli/input/split_fields.h"
#include "core/format/builtin.h"
#include "core/scan/kernel.h"

/* A row is cut to this many fields, which is still too many for a table. */
#define WIDEST_ROW ((size_t) 2 * HAUL_MAX_FIELDS)

/* Adds the row of `width` fields at text[start, end) to the grid; without values if unreadable. */
static haul_grid_row *
add_row(haul_sample *sample, haul_setup setup, size_t start, size_t end, size_t width, bool padded)
{
    const haul_dialect *dialect = &sample->normalizer.dialect;
    const haul_reader *reader = dialect->csv ? &haul_csv_reader : &haul_text_reader;
    haul_chunk chunk = {.data = sample->text.data + start, .length = end - start, .last = true};
    haul_grid_row *row;
    haul_batch *batch;
    haul_error error;
    uint64_t lines = 0;
    void *state;

    for (size_t i = 0; i < chunk.length; i++)
        lines += chunk.data[i] == '\n' || i + 1 == chunk.length;
    row = haul_grid_add_row(&sample->grid, haul_min(width, WIDEST_ROW), lines);
    row->text = (haul_cell){.data = chunk.data, .length = (uint32_t) chunk.length};
    row->is_comment = chunk.data[0] == '#';

    setup.column_count = row->width;
    batch = haul_need(haul_batch_create(row->width, 1));
    state = haul_need(reader->open(&setup, &error));
    if (reader->parse(state, &chunk, batch, &error) && batch->rows == 1)
        for (size_t field = 0; field < row->width; field++)
        {
            haul_cell *cell = batch->cells[field];

            if (padded)
                haul_trim_padding(cell, 1, /* blank_is_null = */ true);
            if (cell->state == HAUL_CELL_VALUE && cell->length > 0)
                haul_grid_set_cell(&sample->grid, field, *cell,
                                   haul_was_quoted(dialect, &chunk, cell));
        }
    if (row->width < width)
        row->filled = row->width;
    reader->close(state);
    haul_batch_free(batch);
    return row;
}

void
haul_sample_take(haul_sample *sample, const haul_buffer *start, bool whole,
                 const haul_dialect *dialect, const haul_file_options *given)
{
    haul_setup setup = {.host = &haul_kernel_find("auto")->host};
    const haul_buffer *text = &sample->text;
    haul_dialect_options options;
    size_t used;
    uint64_t comments = 0; /* since the last row */

    haul_sample_free(sample);
    sample->normalizer.dialect = *dialect;
    if (!haul_normalize_csv(&sample->normalizer, start->data, start->length, whole, &used,
                            &sample->text))
        haul_need(NULL);
    haul_set_dialect_options(&setup, &options, dialect, NULL);

    for (size_t at = 0, end; at < text->length && sample->grid.count < HAUL_GRID_ROWS;
         at += end + 1)
    {
        size_t width = haul_count_fields(dialect, text->data + at, text->length - at, &end);

        if (haul_is_comment_mark(given, text->data + at, text->length - at))
        {
            comments++;
            continue;
        }

        /* An unfinished last row counts only if the text is whole, or has no other. */
        if (at + end < text->length || whole || at == 0)
            add_row(sample, setup, at, haul_min(at + end + 1, text->length), width,
                    given->width_count > 0)
                ->lines_before += comments;
        comments = 0;
    }
    haul_grid_finish(&sample->grid);
}

void
haul_sample_free(haul_sample *sample)
{
    haul_arena_free(&sample->grid.arena);
    haul_buffer_free(&sample->text);
    *sample = (haul_sample){0};
}
