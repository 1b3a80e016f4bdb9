/*
 * text_write.c: writes COPY's text format, as the server's CopyAttributeOutText() does.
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

/* The bytes that may need a backslash. */
join_inline byte_set
special_bytes(const text_writer *writer)
{
    return byte_set_of('\\', writer->style.delimiter, ' ');
}

/* Writes the cell with its escapes, and returns the end.  Needs room for twice its length. */
join_inline char *
escape_cell(const text_writer *writer, const haul_cell *cell, byte_set special, char *to)
{
    const char *from = cell->data;
    const char *end = from + cell->length;

    while (copy_until_special(&from, end, &to, special))
    {
        char byte = *from++;
        char escaped = writer->escaped[(unsigned char) byte];

        *to = '\\';
        to += escaped != 0;
        *to++ = (char) (escaped != 0 ? escaped : byte);
    }
    return to;
}

/* The name_writer. */
static char *
write_name(const void *state, const haul_cell *name, char *to)
{
    return escape_cell(state, name, special_bytes(state), to);
}

/* haul_writer.open: makes the table of escapes for this delimiter. */
static void *
text_open(const haul_setup *setup, haul_error *error)
{
    static const char controls[] = "\b\f\n\r\t\v";
    static const char letters[] = "bfnrtv";
    text_writer *writer = open_line_writer(setup, sizeof(*writer), "\t", "\\N", write_name, error);

    if (writer == NULL)
        return NULL;
    writer->plain_is_safe = !is_plain_byte(writer->style.delimiter);
    writer->escaped['\\'] = '\\';
    writer->escaped[(unsigned char) writer->style.delimiter] = writer->style.delimiter;
    for (size_t i = 0; controls[i] != '\0'; i++)
        writer->escaped[(unsigned char) controls[i]] = letters[i];
    return writer;
}

/* Replaces each cell that may need escapes by an escaped copy.  False when memory runs out. */
static bool
escape_column(const text_writer *writer, haul_cell *cells, size_t rows, haul_arena *arena)
{
    const haul_host *host = writer->style.setup->host;
    const byte_set special = special_bytes(writer);

    for (haul_cell *cell = cells; cell < cells + rows; cell++)
    {
        char *room;

        if (cell->state != HAUL_CELL_VALUE ||
            find_special(host, cell->data, cell->length, special) >= cell->length)
            continue;
        room = haul_arena_reserve(arena, 2 * (size_t) cell->length);
        if (room == NULL)
            return false;
        arena->next = escape_cell(writer, cell, special, room);
        cell->data = room;
        cell->length = (uint32_t) (arena->next - room);
    }
    return true;
}

/* haul_writer.encode: escapes each column that might need it, and joins the cells into lines. */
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
            return haul_out_of_memory(setup->host, error);
    }
    return join_lines(&writer->style, batch, out, error);
}

const haul_writer haul_text_writer = {
    .open = text_open,
    .begin = write_header,
    .encode = text_encode,
    .close = free,
};
