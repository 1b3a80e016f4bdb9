/*
 * text_write.c: writes COPY's text format.
 *
 * A backslash goes before the delimiter and before a backslash, and six control characters become
 * letters.  Every other byte goes out as it is, other control characters included.
 */
#include "builtin.h"
#include "join.h"

typedef struct text_writer
{
    line_style style;
    bool plain_is_safe; /* the delimiter cannot occur in a plain column */
    char escaped[256];  /* what follows the backslash that replaces a byte, or 0 */
} text_writer;

static void *
text_open(const haul_setup *setup, haul_error *error)
{
    static const char controls[] = "\b\f\n\r\t\v";
    static const char letters[] = "bfnrtv";
    text_writer *writer = calloc(1, sizeof(*writer));

    if (writer == NULL)
    {
        out_of_memory(setup, error);
        return NULL;
    }
    writer->style = line_style_of(setup, "\t", "\\N");
    writer->plain_is_safe = !is_plain_byte(writer->style.delimiter);
    writer->escaped['\\'] = '\\';
    writer->escaped[(unsigned char) writer->style.delimiter] = writer->style.delimiter;
    for (size_t i = 0; controls[i] != '\0'; i++)
        writer->escaped[(unsigned char) controls[i]] = letters[i];
    return writer;
}

/* Escapes byte by byte, with no branch on the bytes.  Needs room for twice the length. */
static char *
escape_bytes(const void *state, const char *data, size_t length, char *to)
{
    const text_writer *writer = state;

    for (size_t at = 0; at < length; at++)
    {
        char escaped = writer->escaped[(unsigned char) data[at]];

        *to = '\\';
        to += escaped != 0;
        *to++ = (char) (escaped != 0 ? escaped : data[at]);
    }
    return to;
}

/* The same for a cell, skipping the stretches that have nothing to escape. */
static char *
escape_cell(const text_writer *writer, const haul_cell *cell, char *to)
{
    const haul_host *host = writer->style.setup->host;
    size_t at = 0;

    while (at < cell->length)
    {
        size_t clean =
            host->find(cell->data + at, cell->length - at, '\\', writer->style.delimiter, ' ');
        size_t dirty = cell->length - at - clean < 8 ? cell->length - at - clean : 8;

        memcpy(to, cell->data + at, clean);
        to = escape_bytes(writer, cell->data + at + clean, dirty, to + clean);
        at += clean + dirty;
    }
    return to;
}

static bool
escape_column(const text_writer *writer, haul_cell *cells, size_t rows, haul_arena *arena)
{
    const haul_host *host = writer->style.setup->host;
    const char delimiter = writer->style.delimiter;

    for (haul_cell *cell = cells; cell < cells + rows; cell++)
    {
        char *room;

        if (cell->state != HAUL_CELL_VALUE || !holds_special(host, cell, '\\', delimiter))
            continue;
        room = haul_arena_reserve(arena, 2 * (size_t) cell->length);
        if (room == NULL)
            return false;
        arena->next = escape_cell(writer, cell, room);
        cell->data = room;
        cell->length = (uint32_t) (arena->next - room);
    }
    return true;
}

static bool
text_begin(void *state, haul_stream *output, haul_error *error)
{
    text_writer *writer = state;

    return write_header(&writer->style, escape_bytes, writer, output, error);
}

static bool
text_encode(const void *state, haul_batch *batch, haul_buffer *out, haul_error *error)
{
    const text_writer *writer = state;
    const haul_setup *setup = writer->style.setup;

    for (size_t column = 0; column < setup->column_count; column++)
    {
        if (setup->columns[column].plain && writer->plain_is_safe)
            continue;
        if (!escape_column(writer, batch->cells[column], batch->rows, batch->arena))
            return out_of_memory(setup, error);
    }
    return join_lines(&writer->style, batch, out, error);
}

const haul_writer haul_text_writer = {
    .open = text_open,
    .begin = text_begin,
    .encode = text_encode,
    .close = free,
};
