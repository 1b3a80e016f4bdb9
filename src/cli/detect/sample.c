/*
 * sample.c: the first rows of a delimited file, as one dialect would read them.
 *
 * The core's scanner finds the rows and their widths.  Its readers want one width, and a title has
 * another than the data, so each row gets a reader of its own.
 */
#include "cli/detect/sample.h"

#include "cli/input/spelling.h"
#include "cli/common/text.h"
#include "core/format/builtin.h"
#include "core/scan/kernel.h"

#include <stdlib.h>

#define SAMPLE_ROWS 200

size_t
haul_dialect_options(const haul_dialect *dialect, const char *null, haul_pool *pool,
                     haul_option options[4])
{
    size_t count = 0;

    options[count++] = (haul_option){"delimiter", haul_pool_text(pool, &dialect->delimiter, 1)};
    if (dialect->csv)
    {
        options[count++] = (haul_option){"quote", haul_pool_text(pool, &dialect->quote, 1)};
        options[count++] = (haul_option){"escape", haul_pool_text(pool, &dialect->escape, 1)};
    }
    if (null != NULL)
        options[count++] = (haul_option){"null", null};
    return count;
}

haul_syntax
haul_dialect_syntax(const haul_dialect *dialect)
{
    if (!dialect->csv)
        return (haul_syntax){dialect->delimiter, HAUL_NO_BYTE, '\\', false};
    return (haul_syntax){dialect->delimiter, (unsigned char) dialect->quote,
                         dialect->escape != dialect->quote ? dialect->escape : HAUL_NO_BYTE, false};
}

size_t
haul_field_end(const haul_dialect *dialect, const char *row, size_t at, size_t length)
{
    haul_syntax syntax = haul_dialect_syntax(dialect);

    for (bool quoted = false; at < length && (quoted || row[at] != syntax.delimiter); at++)
        if (row[at] == syntax.escape && (quoted || !dialect->csv))
            at++;
        else if (row[at] == syntax.quote)
            quoted = !quoted;
    return haul_min(at, length);
}

bool
haul_needs_quotes(const haul_dialect *dialect, haul_cell cell)
{
    if (cell.length == 0 || cell.data[0] == '\'' || cell.data[0] == '\\')
        return true;
    for (const char *at = cell.data; at < cell.data + cell.length; at++)
        if (*at == dialect->delimiter || *at == dialect->quote || strchr(",\r\n", *at) != NULL)
            return true;
    return false;
}

bool
haul_was_quoted(const haul_dialect *dialect, const haul_chunk *chunk, const haul_cell *cell)
{
    return dialect->csv && (!haul_is_in_chunk(chunk, cell) ||
                            (cell->data > chunk->data && cell->data[-1] == dialect->quote));
}

static void
parse_row(haul_sample *sample, haul_setup setup, haul_sample_row *row)
{
    const haul_reader *reader = sample->mender.dialect.csv ? &haul_csv_reader : &haul_text_reader;
    haul_batch *batch = haul_need(haul_batch_create(row->width, 1));
    haul_chunk chunk = {.data = row->data, .length = row->length, .last = true};
    haul_error error;
    void *state;
    bool parsed;

    setup.column_count = row->width;
    state = haul_need(reader->open(&setup, &error));
    parsed = reader->parse(state, &chunk, batch, &error) && batch->rows == 1;
    row->cells = haul_pool_array(&sample->pool, row->width, sizeof(haul_cell));
    row->quoted = haul_pool_array(&sample->pool, row->width, sizeof(bool));
    for (size_t field = 0; field < row->width; field++)
    {
        const haul_cell *cell = batch->cells[field];
        haul_cell *copy = &row->cells[field];

        copy->length = parsed && cell->state == HAUL_CELL_VALUE ? cell->length : 0;
        copy->data =
            copy->length > 0 ? haul_pool_text(&sample->pool, cell->data, cell->length) : "";
        row->quoted[field] =
            copy->length > 0 && haul_was_quoted(&sample->mender.dialect, &chunk, cell);
        row->filled += haul_trimmed(*copy).length > 0;
    }
    reader->close(state);
    haul_batch_free(batch);
}

static void
add_row(haul_sample *sample, const haul_setup *setup, size_t start, size_t end, size_t width)
{
    haul_sample_row *row = &sample->rows[sample->count];

    *row = (haul_sample_row){.data = sample->text.data + start,
                             .length = end - start,
                             .width = haul_min(width, (size_t) 2 * HAUL_MAX_FIELDS)};
    if (sample->count++ > 0)
        row->lines_before = row[-1].lines_before + row[-1].lines;
    for (size_t i = 0; i < row->length; i++)
        row->lines += row->data[i] == '\n' || i + 1 == row->length;
    parse_row(sample, *setup, row);
    if (row->width < width)
        row->filled = row->width;
}

static void
split_rows(haul_sample *sample, bool whole)
{
    const haul_dialect *dialect = &sample->mender.dialect;
    const haul_buffer *text = &sample->text;
    haul_option options[4];
    haul_setup setup = {.host = &haul_kernel_find("auto")->host, .options = options};
    haul_syntax syntax = haul_dialect_syntax(dialect);
    haul_scan scan = {.separators = haul_alloc(text->length + HAUL_PADDING, sizeof(uint32_t)),
                      .marks = haul_alloc(text->length + HAUL_PADDING, sizeof(uint32_t)),
                      .stray = SIZE_MAX};
    size_t start = 0;
    size_t width = 1;

    setup.option_count = haul_dialect_options(dialect, NULL, &sample->pool, options);
    setup.host->scan(&syntax, text->data, 0, text->length, &scan);
    for (size_t i = 0; i < scan.separator_count && sample->count < SAMPLE_ROWS; i++, width++)
        if (text->data[scan.separators[i]] == '\n')
        {
            add_row(sample, &setup, start, scan.separators[i] + 1, width);
            start = scan.separators[i] + 1;
            width = 0;
        }
    if (start < text->length && sample->count < SAMPLE_ROWS && (whole || sample->count == 0))
        add_row(sample, &setup, start, text->length, width);
    free(scan.separators);
    free(scan.marks);
}

/* The width with the most cells, so that many short lines of a title do not outvote the data. */
static void
find_usual_width(haul_sample *sample)
{
    for (size_t i = 0; i < sample->count; i++)
    {
        const haul_sample_row *row = &sample->rows[i];
        size_t alike = 0;

        if (row->filled == 0)
            continue;
        if (sample->counted++ == 0)
            sample->first = i;
        for (size_t j = 0; j < sample->count; j++)
            alike += sample->rows[j].filled > 0 && sample->rows[j].width == row->width;
        if (alike * row->width > sample->agreeing * sample->width)
        {
            sample->agreeing = alike;
            sample->width = row->width;
        }
    }
    if (sample->counted == 0 && sample->count > 0)
        sample->width = sample->rows[0].width;
}

void
haul_sample_take(haul_sample *sample, const haul_buffer *start, bool whole,
                 const haul_dialect *dialect)
{
    size_t used;

    haul_sample_free(sample);
    sample->mender.dialect = *dialect;
    sample->rows = haul_pool_array(&sample->pool, SAMPLE_ROWS, sizeof(*sample->rows));
    if (!haul_mend(&sample->mender, start->data, start->length, whole, &used, &sample->text))
        haul_need(NULL);
    split_rows(sample, whole);
    find_usual_width(sample);
}

bool
haul_sample_quotes_all_text(const haul_sample *sample, const haul_file_options *options,
                            size_t *fields)
{
    size_t most = 0;

    for (size_t i = sample->first; i < sample->count; i++)
    {
        const haul_sample_row *row = &sample->rows[i];
        size_t quoted = 0;

        for (size_t field = 0; field < row->width && row->width == sample->width; field++)
        {
            haul_cell cell = haul_trimmed(row->cells[field]);
            unsigned signs = 0;

            quoted += row->quoted[field];
            if (!row->quoted[field] && i > sample->first && cell.length > 0 &&
                !haul_means_missing(cell) &&
                haul_kind_of(cell, options, &signs) == HAUL_KIND_TEXT && signs == 0)
                return false;
        }
        most = haul_max(most, quoted);
    }
    if (fields != NULL)
        *fields = most;
    return most > 0;
}

void
haul_sample_free(haul_sample *sample)
{
    haul_pool_free(&sample->pool);
    haul_buffer_free(&sample->text);
    *sample = (haul_sample){0};
}
