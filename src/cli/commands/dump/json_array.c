/*
 * json_array.c: has the jsonl plug-in write each row, and adds the brackets and the commas.
 *
 * encode() cannot know which row is a file's first or last.  So it starts every row with a comma
 * and a line feed, and emit() leaves out the file's first comma.
 */
#include "cli/commands/dump/json_array.h"

#include "cli/common/plugins.h"
#include "core/format/registry.h"

#include <stdlib.h>

typedef struct array_writer
{
    const haul_writer *lines; /* the plug-in's writer */
    void *state;              /* and its state */
    bool has_rows;
} array_writer;

static void *
open_array(const haul_setup *setup, haul_error *error)
{
    const haul_format *jsonl = haul_format_load(haul_plugin_folder(), "jsonl", error);
    array_writer *self;

    if (jsonl == NULL)
        return NULL;
    if ((self = calloc(1, sizeof(*self))) == NULL)
    {
        haul_fail_memory(error);
        return NULL;
    }
    self->lines = jsonl->writer;
    if ((self->state = self->lines->open(setup, error)) != NULL)
        return self;
    free(self);
    return NULL;
}

static bool
begin_array(void *state, haul_stream *output, haul_error *error)
{
    return output->write(output, "[", 1, error);
}

/* Each row loses its line feed and gains two bytes in front, so the rows move from the last on. */
static bool
encode_elements(const void *state, haul_batch *batch, haul_buffer *out, haul_error *error)
{
    const array_writer *self = state;
    size_t first = out->length;

    if (!self->lines->encode(self->state, batch, out, error))
        return false;
    if (out->length + batch->rows >= UINT32_MAX || haul_buffer_reserve(out, batch->rows) == NULL)
        return haul_fail_memory(error);
    for (size_t row = batch->rows; row-- > 0;)
    {
        size_t start = row > 0 ? batch->row_end[row - 1] : first;
        char *to = out->data + start + row;

        memmove(to + 2, out->data + start, batch->row_end[row] - start - 1);
        to[0] = ',';
        to[1] = '\n';
        batch->row_end[row] += (uint32_t) row + 1;
    }
    out->length += batch->rows;
    return true;
}

static bool
emit_elements(void *state, const char *data, size_t length, haul_stream *output, haul_error *error)
{
    array_writer *self = state;
    size_t comma = !self->has_rows;

    if (length == 0)
        return true;
    self->has_rows = true;
    return output->write(output, data + comma, length - comma, error);
}

static bool
finish_array(void *state, haul_stream *output, haul_error *error)
{
    const char *ending = ((array_writer *) state)->has_rows ? "\n]\n" : "]\n";

    return output->write(output, ending, strlen(ending), error);
}

static void
close_array(void *state)
{
    array_writer *self = state;

    self->lines->close(self->state);
    free(self);
}

const haul_format haul_json_array_format = {
    .version = HAUL_FORMAT_VERSION,
    .name = "json",
    .description = "a JSON array of objects",
    .flags = HAUL_FORMAT_UTF8 | HAUL_FORMAT_BY_NAME,
    .write_options = (const char *const[]){"whole_line", NULL},
    .suffixes = (const char *const[]){".json", NULL},
    .writer = &(const haul_writer){.open = open_array,
                                   .begin = begin_array,
                                   .encode = encode_elements,
                                   .emit = emit_elements,
                                   .finish = finish_array,
                                   .close = close_array},
};
