/*
 * csv_write.c: writes COPY's CSV format.
 *
 * A value is quoted if its column is forced, if it holds the delimiter, the quote or a line end,
 * or if a reader could take it for something else: NULL, or the end marker.  NULL is never quoted.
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
    const char *quote = option_or(setup, "quote", "\"");
    csv_writer *writer = calloc(1, sizeof(*writer));

    if (writer == NULL)
    {
        out_of_memory(setup, error);
        return NULL;
    }
    writer->style = line_style_of(setup, ",", "");
    writer->quote = quote[0];
    writer->escape = option_or(setup, "escape", quote)[0];
    writer->forced = force_quote != NULL ? force_quote->columns : NULL;
    writer->plain_is_safe = !is_plain_byte(writer->style.delimiter) &&
                            !is_plain_byte(writer->quote) && !could_be_plain(writer->style.null);
    return writer;
}

static inline bool
looks_like_marker(const csv_writer *writer, const char *data, size_t length)
{
    if (length == writer->style.null_length &&
        (length == 0 || memcmp(data, writer->style.null, length) == 0))
        return true;
    return length == 2 && writer->style.setup->column_count == 1 && memcmp(data, "\\.", 2) == 0;
}

static inline bool
is_syntax(const csv_writer *writer, char c)
{
    return c == writer->style.delimiter || c == writer->quote || c == '\n' || c == '\r';
}

/* The vector search stops at every control character, but only the line ends call for quotes. */
static bool
cell_holds_syntax(const csv_writer *writer, const haul_cell *cell)
{
    const haul_host *host = writer->style.setup->host;

    for (size_t at = 0; at < cell->length; at++)
    {
        at += host->find(cell->data + at, cell->length - at, writer->style.delimiter, writer->quote,
                         '\r' + 1);
        if (at < cell->length && is_syntax(writer, cell->data[at]))
            return true;
    }
    return false;
}

/* Puts the escape before each quote and escape, with no branch on the bytes. */
static char *
escape_bytes(const csv_writer *writer, const char *data, size_t length, char *to)
{
    const char quote = writer->quote;
    const char escape = writer->escape;

    for (size_t at = 0; at < length; at++)
    {
        char c = data[at];

        *to = escape;
        to += (c == quote) | (c == escape);
        *to++ = c;
    }
    return to;
}

static char *
quote_cell(const csv_writer *writer, const haul_cell *cell, char *to)
{
    const haul_host *host = writer->style.setup->host;
    size_t at = 0;

    *to++ = writer->quote;
    while (at < cell->length)
    {
        size_t clean =
            host->find(cell->data + at, cell->length - at, writer->quote, writer->escape, 0);
        size_t dirty = cell->length - at - clean < 8 ? cell->length - at - clean : 8;

        memcpy(to, cell->data + at, clean);
        to = escape_bytes(writer, cell->data + at + clean, dirty, to + clean);
        at += clean + dirty;
    }
    *to++ = writer->quote;
    return to;
}

static bool
quote_column(const csv_writer *writer, bool forced, haul_cell *cells, size_t rows,
             haul_arena *arena)
{
    const haul_host *host = writer->style.setup->host;
    const char delimiter = writer->style.delimiter;
    const char quote = writer->quote;

    for (haul_cell *cell = cells; cell < cells + rows; cell++)
    {
        char *room;

        if (cell->state != HAUL_CELL_VALUE)
            continue;
        if (!forced && !looks_like_marker(writer, cell->data, cell->length) &&
            !(holds_special(host, cell, delimiter, quote) && cell_holds_syntax(writer, cell)))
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

/* A name has no padding for the vector search, and force_quote does not apply to it. */
static char *
spell_name(const void *state, const char *name, size_t length, char *to)
{
    const csv_writer *writer = state;
    bool quoted = looks_like_marker(writer, name, length);

    for (size_t at = 0; at < length; at++)
        quoted |= is_syntax(writer, name[at]);
    if (!quoted)
        return (char *) memcpy(to, name, length) + length;
    *to++ = writer->quote;
    to = escape_bytes(writer, name, length, to);
    *to++ = writer->quote;
    return to;
}

static bool
csv_begin(void *state, haul_stream *output, haul_error *error)
{
    csv_writer *writer = state;

    return write_header(&writer->style, spell_name, writer, output, error);
}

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
            return out_of_memory(setup, error);
    }
    return join_lines(&writer->style, batch, out, error);
}

const haul_writer haul_csv_writer = {
    .open = csv_open,
    .begin = csv_begin,
    .encode = csv_encode,
    .close = free,
};
