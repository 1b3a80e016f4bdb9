/*
 * write.c: turns rows into lines of JSON.
 *
 * Room is reserved for each value at its unescaped length.  put_string() reserves more at each byte
 * that it escapes, so that a long string does not need six times its length in advance.  Each
 * put_*() function writes at `to`, in the output buffer, and returns the end, or NULL when memory
 * runs out.
 */
#include "jsonl.h"

#include <stdlib.h>

/* What a value may need beyond its key and its text: punctuation, or "false" for "f". */
#define VALUE_OVERHEAD 16

/*
 * Makes room for size more bytes after `to`, which may move the buffer.  Returns the new address of
 * `to`, or NULL when memory runs out.
 */
haul_inline char *
make_room(const jsonl *self, haul_buffer *out, char *to, size_t size)
{
    if (haul_likely((size_t) (out->data + out->capacity - to) > size))
        return to;
    out->length = (size_t) (to - out->data);
    return self->host->reserve(out, size);
}

/* Writes a string that is known to need no escapes. */
haul_inline char *
put_plain_string(char *to, const haul_cell *cell)
{
    *to = '"';
    to = haul_copy_padded(to + 1, cell->data, cell->length);
    *to = '"';
    return to + 1;
}

/* Writes any string.  This is haul_json_quote_padded(), but making room at each escape. */
static char *
put_string(const jsonl *self, haul_buffer *out, char *to, const haul_cell *cell)
{
    const char *at = cell->data;
    size_t left = cell->length;
    size_t count;

    *to++ = '"';
    while ((count = haul_json_copy_plain(to, at, left)) < left)
    {
        at += count;
        to += count;
        left -= count;
        if ((to = make_room(self, out, to, left + VALUE_OVERHEAD)) == NULL)
            return NULL;
        to = haul_json_write_escape(to, *at++, /* short_form = */ true);
        left--;
    }
    to[left] = '"';
    return to + left + 1;
}

/* Writes a json or jsonb value as it is, but on one line. */
static char *
put_json(const jsonl *self, char *to, const haul_cell *cell)
{
    memcpy(to, cell->data, cell->length);
    for (size_t i = self->host->find(cell->data, cell->length, '\n', '\r', 0); i < cell->length;
         i++)
        to[i] = jsonl_break_to_space(to[i]);
    return to + cell->length;
}

/*
 * Writes an array as a JSON array.  If that would not load as the same array, writes PostgreSQL's
 * text for the array as a JSON string instead.  Inlined, this would take registers from the loop
 * over all the other values.
 */
static __attribute__((noinline)) char *
put_array(const jsonl *self, const jsonl_column *column, const haul_batch *batch, haul_buffer *out,
          char *to, const haul_cell *cell)
{
    char *scratch;
    char *end;

    if (!column->splits_at_commas)
        return put_string(self, out, to, cell);
    to =
        make_room(self, out, to, (size_t) cell->length * HAUL_JSON_LONGEST_ESCAPE + VALUE_OVERHEAD);
    if (to == NULL || (scratch = haul_arena_reserve(batch->arena, cell->length)) == NULL)
        return NULL;
    end = jsonl_write_array(column->element_kind, cell, scratch, to);
    return end != NULL ? end : put_string(self, out, to, cell);
}

/*
 * Writes a value by its column's kind.  The caller has made room for the value's text and
 * VALUE_OVERHEAD.
 */
haul_inline char *
put_value(const jsonl *self, const jsonl_column *column, const haul_batch *batch, haul_buffer *out,
          char *to, const haul_cell *cell)
{
    if (cell->state == HAUL_CELL_NULL)
        return stpcpy(to, "null");
    switch (column->kind)
    {
        case JSONL_NUMBER:
            return jsonl_is_finite(cell) ? haul_copy_padded(to, cell->data, cell->length)
                                         : put_plain_string(to, cell);
        case JSONL_BOOL:
            return cell->data[0] == 't' ? stpcpy(to, "true") : stpcpy(to, "false");
        case JSONL_JSON:
            return put_json(self, to, cell);
        case JSONL_ARRAY:
            return put_array(self, column, batch, out, to, cell);
        default:
            return column->plain ? put_plain_string(to, cell) : put_string(self, out, to, cell);
    }
}

/* Writes a row as an object, and leaves room for the line feed. */
static char *
put_object(const jsonl *self, const haul_batch *batch, size_t row, haul_buffer *out, char *to)
{
    bool first = true;

    *to++ = '{';
    for (size_t i = 0; i < self->column_count; i++)
    {
        const jsonl_column *column = &self->columns[i];
        const haul_cell *cell = &batch->cells[i][row];
        size_t length = cell->state == HAUL_CELL_NULL ? 0 : cell->length;

        /* In a JSON column null is a value, so there NULL is written by leaving the key out. */
        if (cell->state == HAUL_CELL_NULL && column->kind == JSONL_JSON)
            continue;
        if ((to = make_room(self, out, to, column->key_length + length + VALUE_OVERHEAD)) == NULL)
            return NULL;
        *to = ',';
        to = haul_copy_padded(to + !first, column->key, column->key_length);
        if ((to = put_value(self, column, batch, out, to, cell)) == NULL)
            return NULL;
        first = false;
    }
    *to++ = '}';
    return to;
}

/* haul_writer.encode: appends one line for each row of the batch. */
static bool
encode(const void *state, haul_batch *batch, haul_buffer *out, haul_error *error)
{
    const jsonl *self = state;

    for (size_t row = 0; row < batch->rows; row++)
    {
        char *to;

        if (self->whole_line && batch->cells[0][row].state == HAUL_CELL_NULL)
            return self->host->fail(error, HAUL_ERROR_DATA, "cannot write NULL as a whole line");
        to = self->host->reserve(
            out, (self->whole_line ? (size_t) batch->cells[0][row].length : 0) + VALUE_OVERHEAD);
        if (to != NULL)
            to = self->whole_line ? put_json(self, to, &batch->cells[0][row])
                                  : put_object(self, batch, row, out, to);
        if (to == NULL || to - out->data >= UINT32_MAX)
            return haul_out_of_memory(self->host, error);
        *to++ = '\n';
        out->length = (size_t) (to - out->data);
        batch->row_end[row] = (uint32_t) out->length;
    }
    return true;
}

static void *
open_writer(const haul_setup *setup, haul_error *error)
{
    jsonl *self = jsonl_open(setup, error);

    if (self == NULL || !self->whole_line || self->columns[0].kind == JSONL_JSON)
        return self;
    setup->host->fail(error, HAUL_ERROR_OPTION,
                      "option \"whole_line\" can only write a column of type json or jsonb");
    free(self);
    return NULL;
}

const haul_writer jsonl_writer = {
    .open = open_writer,
    .encode = encode,
    .close = free,
};
