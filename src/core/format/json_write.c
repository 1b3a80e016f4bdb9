/*
 * json_write.c: writes the JSON format of PostgreSQL 19's COPY TO, an object on each line.  Compare
 * CopyToJsonOneRow() and datum_to_json_internal().
 *
 * Each put_*() function writes at `to`, where there is room for the cell's text and VALUE_OVERHEAD,
 * and returns the end.
 */
#include "core/base.h"
#include "core/format/builtin.h"
#include "support/json_string.h"

#include <stdlib.h>

/* What a value may need beyond its key and its text: quotes, ":00", or "false" for "f". */
#define VALUE_OVERHEAD 16

typedef struct json_writer
{
    const haul_setup *setup;
    bool in_array;
    haul_buffer keys;  /* each column's "name": with a comma before all but the first */
    size_t key_ends[]; /* where each of those ends */
} json_writer;

static void
json_close(void *state)
{
    haul_buffer_free(&((json_writer *) state)->keys);
    free(state);
}

static void *
json_open(const haul_setup *setup, haul_error *error)
{
    json_writer *self = calloc(1, sizeof(*self) + setup->column_count * sizeof(size_t));

    if (self == NULL)
    {
        haul_out_of_memory(setup->host, error);
        return NULL;
    }
    self->setup = setup;
    self->in_array = strcmp(haul_option_value(setup, "force_array", "false"), "true") == 0;
    for (size_t i = 0; i < setup->column_count; i++)
    {
        const char *name = setup->columns[i].name;
        char *to = haul_buffer_reserve(&self->keys,
                                       strlen(name) * HAUL_JSON_LONGEST_ESCAPE + VALUE_OVERHEAD);

        if (to == NULL)
        {
            json_close(self);
            haul_out_of_memory(setup->host, error);
            return NULL;
        }
        *to = ',';
        to = haul_json_quote(to + (i > 0), name, strlen(name), /* short_forms = */ true);
        *to++ = ':';
        self->key_ends[i] = self->keys.length = (size_t) (to - self->keys.data);
    }
    return self;
}

/* Makes room for `size` bytes at `to`, and returns where that is now, or NULL. */
haul_inline char *
room_at(haul_buffer *out, const char *to, size_t size)
{
    out->length = (size_t) (to - out->data);
    return haul_likely(out->capacity - out->length > size) ? out->data + out->length
                                                           : haul_buffer_reserve(out, size);
}

/* Writes a string, making more room if it has escapes.  Returns NULL if memory runs out. */
haul_inline char *
put_string(haul_buffer *out, char *to, const haul_cell *cell)
{
    size_t plain = haul_json_copy_plain(to + 1, cell->data, cell->length);
    size_t room = (size_t) cell->length + VALUE_OVERHEAD;

    if (haul_likely(plain == cell->length))
    {
        to[0] = to[plain + 1] = '"';
        return to + plain + 2;
    }
    for (size_t i = plain; i < cell->length; i++)
        room += haul_json_needs_escape(cell->data[i]) ? HAUL_JSON_LONGEST_ESCAPE : 0;
    to = room_at(out, to, room);
    return to != NULL ? haul_json_quote_padded(to, cell->data, cell->length) : NULL;
}

/*
 * Writes a date or timestamp in ISO style as JsonEncodeDateTime() does: with a T before the time,
 * and with minutes in a zone's offset.
 */
haul_inline char *
put_datetime(char *to, const haul_cell *cell, haul_type type)
{
    static const char era[] = " BC";
    const size_t era_length = sizeof(era) - 1;
    bool is_bc = cell->data[cell->length - 1] == 'C';
    char *start = to + 1;
    char *space;

    *to = '"';
    to = haul_copy_padded(start, cell->data, cell->length - (is_bc ? era_length : 0));
    if (type != HAUL_TYPE_DATE && (space = memchr(start, ' ', (size_t) (to - start))) != NULL)
        *space = 'T';
    if (type == HAUL_TYPE_TIMESTAMPTZ && (to[-3] == '+' || to[-3] == '-'))
        to = stpcpy(to, ":00");
    if (is_bc)
        to = stpcpy(to, era);
    *to = '"';
    return to + 1;
}

/* Writes a value by its column's type.  Returns NULL if memory runs out. */
haul_inline char *
put_value(haul_buffer *out, char *to, const haul_cell *cell, haul_type type)
{
    if (cell->state == HAUL_CELL_NULL)
        return stpcpy(to, "null");
    switch (type)
    {
        case HAUL_TYPE_BOOL:
            return cell->data[0] == 't' ? stpcpy(to, "true") : stpcpy(to, "false");
        case HAUL_TYPE_NUMERIC:
            /* NaN and the infinities, which end in a letter, are strings. */
            if (cell->data[cell->length - 1] > '9')
                return put_string(out, to, cell);
            break;
        case HAUL_TYPE_DATE:
        case HAUL_TYPE_TIMESTAMP:
        case HAUL_TYPE_TIMESTAMPTZ:
            if (cell->data[0] != '"')
                return put_datetime(to, cell, type);
            break;
        case HAUL_TYPE_JSON:
            break;
        default:
            return put_string(out, to, cell);
    }
    return haul_copy_padded(to, cell->data, cell->length);
}

/* Appends a row's line to `out`.  Returns false if memory runs out or `out` exceeds 4 GB. */
static bool
put_row(const json_writer *self, const haul_batch *batch, size_t row, haul_buffer *out)
{
    char *to = haul_buffer_reserve(out, VALUE_OVERHEAD);
    size_t key = 0;

    if (to == NULL)
        return false;
    to = self->in_array ? stpcpy(to, ",{") : stpcpy(to, "{");
    for (size_t i = 0; i < self->setup->column_count; key = self->key_ends[i++])
    {
        const haul_cell *cell = &batch->cells[i][row];
        size_t key_length = self->key_ends[i] - key;
        size_t length = cell->state == HAUL_CELL_NULL ? 0 : cell->length;

        if ((to = room_at(out, to, key_length + length + VALUE_OVERHEAD)) == NULL)
            return false;
        to = haul_copy_padded(to, self->keys.data + key, key_length);
        if ((to = put_value(out, to, cell, self->setup->columns[i].type)) == NULL)
            return false;
    }
    out->length = (size_t) (stpcpy(to, "}\n") - out->data);
    return out->length <= UINT32_MAX;
}

static bool
json_encode(const void *state, haul_batch *batch, haul_buffer *out, haul_error *error)
{
    const json_writer *self = state;

    for (size_t row = 0; row < batch->rows; row++)
    {
        if (!put_row(self, batch, row, out))
            return haul_out_of_memory(self->setup->host, error);
        batch->row_end[row] = (uint32_t) out->length;
    }
    return true;
}

static bool
json_begin(void *state, haul_stream *output, haul_error *error)
{
    return !((json_writer *) state)->in_array || output->write(output, "[\n", 2, error);
}

static bool
json_finish(void *state, haul_stream *output, haul_error *error)
{
    return !((json_writer *) state)->in_array || output->write(output, "]\n", 2, error);
}

static const haul_writer json_writer_routines = {
    .open = json_open,
    .begin = json_begin,
    .encode = json_encode,
    .finish = json_finish,
    .close = json_close,
};

const haul_format haul_json_format = {
    .version = HAUL_FORMAT_VERSION,
    .name = "json",
    .description = "PostgreSQL's JSON output",
    .flags = HAUL_FORMAT_TEXTUAL,
    .write_options = (const char *const[]){"force_array", NULL},
    .writer = &json_writer_routines,
};
