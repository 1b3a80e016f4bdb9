/*
 * row_reader.c: what all row readers share.
 */
#include "cli/input/row_reader.h"

#include "cli/input/input_error.h"
#include "cli/input/name_index.h"
#include "cli/input/record.h"
#include "core/format/registry.h"

#include <stdlib.h>

/* The options that read rows which COPY, or pg_haul itself, has written as CSV. */
#define OWN_CSV_OPTIONS                                                                            \
    "--format csv --encoding UTF-8 --delimiter , --quote '\"' --escape '\"' --header --decimal "   \
    "point"

bool
haul_field_is_read(const haul_column_list *target, const char *name)
{
    return target->read != NULL && name != NULL &&
           haul_look_up(target->read, name, /* loosely = */ true) != HAUL_NO_COLUMN;
}

bool
haul_column_has_position(const haul_column_list *target, size_t column)
{
    return target->supplied == NULL || !target->supplied[column] ||
           haul_field_is_read(target, target->columns[column].name);
}

void
haul_row_reader_start(haul_row_reader *reader, haul_source *source, haul_stream *stream,
                      size_t longest_row)
{
    const haul_reader *format = reader->format->reader;
    haul_error error = {0};

    reader->chunker = (haul_chunker){
        .source = source, .reader = format, .longest_row = longest_row, .stream = stream};
    if ((reader->chunker.state = format->open(&reader->setup, &error)) == NULL)
        haul_input_throw_error(reader->name, 0, &error);
}

void
haul_row_reader_announce(haul_row_reader *reader)
{
    haul_notice("%s: %s", reader->name, reader->summary);
    reader->routine->warn(reader);
}

bool
haul_row_reader_next_chunk(haul_row_reader *reader, haul_piece *piece, size_t chunk_bytes,
                           bool wait)
{
    if (reader->routine->next_chunk != NULL)
        return reader->routine->next_chunk(reader, piece, chunk_bytes, wait);
    reader->chunker.chunk_bytes = chunk_bytes;
    return haul_chunker_next(&reader->chunker, piece, wait);
}

haul_row_walk
haul_row_reader_walk(const haul_row_reader *reader, const haul_chunk *chunk)
{
    if (reader->inner != NULL)
        reader = reader->inner;
    return (haul_row_walk){.reader = reader->chunker.reader,
                           .state = reader->chunker.state,
                           .valid = reader->valid_text,
                           .chunk = *chunk};
}

/* A format that lists its names is opened for just those, so it has a value for each. */
bool
haul_row_reader_may_default(const haul_row_reader *reader)
{
    const haul_format *format = reader->format;

    return haul_format_builtin(format->name) == NULL &&
           ((format->flags & HAUL_FORMAT_BY_NAME) == 0 || format->reader->list_names == NULL);
}

const char *
haul_row_reader_saved_name(const haul_row_reader *reader, const haul_column *columns, size_t field)
{
    if (reader->saved_names != NULL)
        return reader->saved_names[field];
    return reader->column_of[field] != HAUL_NO_COLUMN ? columns[reader->column_of[field]].name
                                                      : NULL;
}

haul_reject_format
haul_row_reader_rejects(const haul_row_reader *reader, const haul_column *columns)
{
    haul_reject_format format = {0};
    haul_buffer layout = {0};

    haul_put(&format.heading, "", 0);
    haul_putf(&layout, "%s %s", reader->format->name, reader->summary);
    if (reader->routine->describe_rejects == NULL ||
        !reader->routine->describe_rejects(reader, &format, &layout))
    {
        for (size_t field = 0; field < reader->setup.column_count; field++)
        {
            const char *name = haul_row_reader_saved_name(reader, columns, field);

            if (name == NULL)
                continue;
            haul_put(&format.heading, ",", format.heading.length > 0);
            haul_put_double_quoted(&format.heading, name);
        }
        haul_putf(&format.heading, "\n");
        format.options = haul_string(OWN_CSV_OPTIONS);
    }
    if (reader->folders != NULL)
    {
        char *options = format.options;

        format.options = haul_string("%s" HAUL_RECORD_FOLDERS " %s", options, reader->folders);
        haul_putf(&layout, " %s", reader->folders);
        free(options);
    }
    format.layout = layout.data;
    return format;
}

void
haul_row_reader_close(void *self)
{
    haul_row_reader *reader = self;

    if (reader == NULL)
        return;
    haul_resource_forget(reader);
    if (reader->chunker.state != NULL)
        reader->chunker.reader->close(reader->chunker.state);
    haul_chunker_free(&reader->chunker);
    reader->routine->close(reader);
    free(reader->setup.columns);
    free(reader);
}
