/*
 * csv_write.c: writes COPY's CSV format, as the server's CopyAttributeOutCSV() does.
 *
 * A value is quoted if FORCE_QUOTE names its column, if it holds the delimiter, the quote or a line
 * end, or if a reader could take it for NULL or for the end marker.  NULL is never quoted.
 *
 * A "plain" column is one whose text has only letters, digits and a few signs; see
 * haul_column.plain.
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

/* The bytes that may call for quotes.  The set also has other control characters, which do not. */
join_inline byte_set
syntax_bytes(const csv_writer *writer)
{
    return byte_set_of(writer->style.delimiter, writer->quote, '\r' + 1);
}

/* Whether this byte makes a value need quotes. */
static inline bool
is_syntax(const csv_writer *writer, char c)
{
    return c == writer->style.delimiter || c == writer->quote || c == '\n' || c == '\r';
}

/* Whether a reader would take the cell for NULL or the end of the data, or find syntax in it. */
join_inline bool
needs_quotes(const csv_writer *writer, const haul_host *host, const haul_cell *cell, byte_set set)
{
    const line_style *style = &writer->style;
    size_t length = cell->length;
    size_t at;

    if (length == style->null.length &&
        (length == 0 || memcmp(cell->data, style->null.data, length) == 0))
        return true;
    if (length == 2 && style->setup->column_count == 1 && memcmp(cell->data, "\\.", 2) == 0)
        return true;
    at = find_special(host, cell->data, length, set);
    while (at < length && !is_syntax(writer, cell->data[at]))
        at += 1 + find_special(host, cell->data + at + 1, length - at - 1, set);
    return at < length;
}

/*
 * Writes the cell in quotes, and returns the end.  Needs room for twice its length and the quotes.
 */
join_inline char *
quote_cell(const csv_writer *writer, const haul_cell *cell, char *to)
{
    const byte_set escaped = byte_set_of(writer->quote, writer->escape, /* limit = */ 0);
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
    const byte_set syntax = syntax_bytes(writer);

    for (haul_cell *cell = cells; cell < cells + rows; cell++)
    {
        char *room;

        if (cell->state != HAUL_CELL_VALUE || !(forced || needs_quotes(writer, host, cell, syntax)))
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

/* The name_writer.  force_quote does not apply to a name. */
static char *
write_name(const void *state, const haul_cell *name, char *to)
{
    const csv_writer *writer = state;

    if (needs_quotes(writer, writer->style.setup->host, name, syntax_bytes(writer)))
        return quote_cell(writer, name, to);
    return (char *) memcpy(to, name->data, name->length) + name->length;
}

static void *
csv_open(const haul_setup *setup, haul_error *error)
{
    const haul_option *force_quote = haul_find_option(setup, "force_quote");
    const char *quote = haul_option_value(setup, "quote", "\"");
    csv_writer *writer = open_line_writer(setup, sizeof(*writer), /* delimiter = */ ",",
                                          /* null = */ "", write_name, error);

    if (writer == NULL)
        return NULL;
    writer->quote = quote[0];
    writer->escape = haul_option_value(setup, "escape", quote)[0];
    writer->forced = force_quote != NULL ? force_quote->columns : NULL;
    writer->plain_is_safe = !is_plain_byte(writer->style.delimiter) &&
                            !is_plain_byte(writer->quote) &&
                            !could_be_plain(writer->style.null.data);
    return writer;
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
    .begin = write_header,
    .encode = csv_encode,
    .close = free,
};
