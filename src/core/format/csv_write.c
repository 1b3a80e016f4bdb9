/*
 * csv_write.c: writes COPY's CSV format, as the server's CopyAttributeOutCSV() does.
 *
 * A value is quoted if its column is forced, if it holds the delimiter, the quote or a line end, or
 * if a reader could take it for something else: NULL, or the end marker.  NULL is never quoted.
 */
#include "builtin.h"
#include "join.h"

typedef struct csv_writer
{
    line_style style;
    char quote;
    char escape;
    const bool *forced; /* for each column, or NULL */
    bool plain_is_safe; /* no value of a plain column needs quotes */
} csv_writer;

/* Whether a value of a plain column could be this text. */
static bool
could_be_plain(const char *text)
{
    for (const char *c = text; *c != '\0'; c++)
        if (!is_plain_byte(*c))
            return false;
    return text[0] != '\0';
}

static void *
csv_open(const haul_setup *setup, haul_error *error)
{
    const haul_option *force_quote = haul_find_option(setup, "force_quote");
    const char *quote = haul_option_value(setup, "quote", "\"");
    csv_writer *writer = calloc(1, sizeof(*writer));

    if (writer == NULL)
    {
        haul_out_of_memory(setup->host, error);
        return NULL;
    }
    writer->style = line_style_of(setup, ",", "");
    writer->quote = quote[0];
    writer->escape = haul_option_value(setup, "escape", quote)[0];
    writer->forced = force_quote != NULL ? force_quote->columns : NULL;
    writer->plain_is_safe = !is_plain_byte(writer->style.delimiter) &&
                            !is_plain_byte(writer->quote) && !could_be_plain(writer->style.null);
    return writer;
}

/* Whether a reader would take this text, without quotes, for NULL or the end of the data. */
static inline bool
looks_like_marker(const csv_writer *writer, const char *data, size_t length)
{
    if (length == writer->style.null_length &&
        (length == 0 || memcmp(data, writer->style.null, length) == 0))
        return true;
    return length == 2 && writer->style.setup->column_count == 1 && memcmp(data, "\\.", 2) == 0;
}

/* Whether this byte makes a value need quotes. */
static inline bool
is_syntax(const csv_writer *writer, char c)
{
    return c == writer->style.delimiter || c == writer->quote || c == '\n' || c == '\r';
}

/*
 * Whether the cell has such a byte.  The search for `set` also stops at other control characters,
 * which do not call for quotes.
 */
join_inline bool
has_syntax_byte(const csv_writer *writer, const haul_host *host, const haul_cell *cell,
                byte_set set)
{
    size_t at = find_special(host, cell->data, cell->length, set);

    while (at < cell->length && !is_syntax(writer, cell->data[at]))
        at += 1 + find_special(host, cell->data + at + 1, cell->length - at - 1, set);
    return at < cell->length;
}

/*
 * Writes the cell in quotes, and returns the end.  Needs room for twice its length and the quotes.
 */
static char *
quote_cell(const csv_writer *writer, const haul_cell *cell, char *to)
{
    const byte_set escaped = byte_set_of(writer->quote, writer->escape, 0);
    const char *from = cell->data;
    const char *end = from + cell->length;

    *to++ = writer->quote;
    while (copy_until_special(&from, end, &to, escaped))
    {
        *to++ = writer->escape;
        *to++ = *from++;
    }
    *to++ = writer->quote;
    return to;
}

/* Replaces each cell that needs quotes by a quoted copy.  False when memory runs out. */
static bool
quote_column(const csv_writer *writer, bool forced, haul_cell *cells, size_t rows,
             haul_arena *arena)
{
    const haul_host *host = writer->style.setup->host;
    const byte_set syntax = byte_set_of(writer->style.delimiter, writer->quote, '\r' + 1);

    for (haul_cell *cell = cells; cell < cells + rows; cell++)
    {
        char *room;

        if (cell->state != HAUL_CELL_VALUE)
            continue;
        if (!forced && !looks_like_marker(writer, cell->data, cell->length) &&
            !has_syntax_byte(writer, host, cell, syntax))
            continue;
        room = haul_arena_reserve(arena, 2 * (size_t) cell->length + 2);
        if (room == NULL)
            return false;
        arena->next = quote_cell(writer, cell, room);
        cell->data = room;
        cell->length = (uint32_t) (arena->next - room);
    }
    return true;
}

/*
 * Writes a column's name for the header.  A name has no padding for the vector search, and
 * force_quote does not apply to it.
 */
static char *
write_name(const void *state, const char *name, size_t length, char *to)
{
    const csv_writer *writer = state;
    bool quoted = looks_like_marker(writer, name, length);

    for (size_t at = 0; at < length; at++)
        quoted |= is_syntax(writer, name[at]);
    if (!quoted)
        return (char *) memcpy(to, name, length) + length;
    *to++ = writer->quote;
    for (size_t at = 0; at < length; at++)
    {
        if (name[at] == writer->quote || name[at] == writer->escape)
            *to++ = writer->escape;
        *to++ = name[at];
    }
    *to++ = writer->quote;
    return to;
}

static bool
csv_begin(void *state, haul_stream *output, haul_error *error)
{
    csv_writer *writer = state;

    return write_header(&writer->style, write_name, writer, output, error);
}

/* haul_writer.encode: quotes each column that might need it, and joins the cells into lines. */
static bool
csv_encode(const void *state, haul_batch *batch, haul_buffer *out, haul_error *error)
{
    const csv_writer *writer = state;
    const haul_setup *setup = writer->style.setup;

    for (size_t column = 0; column < setup->column_count; column++)
    {
        bool forced = writer->forced != NULL && writer->forced[column];

        if (setup->columns[column].plain && writer->plain_is_safe && !forced)
            continue;
        if (!quote_column(writer, forced, batch->cells[column], batch->rows, batch->arena))
            return haul_out_of_memory(setup->host, error);
    }
    return join_lines(&writer->style, batch, out, error);
}

const haul_writer haul_csv_writer = {
    .open = csv_open,
    .begin = csv_begin,
    .encode = csv_encode,
    .close = free,
};
