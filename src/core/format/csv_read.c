/*
 * csv_read.c: reads CSV, as the server's CopyReadAttributesCSV() does.
 *
 * Quotes may open and close anywhere in a field, and inside them the escape byte stands before a
 * quote or another escape.  delimited.c finds the fields; this file decodes those that have marks.
 */
#include "builtin.h"
#include "delimited.h"

/*
 * Copies the bytes between two marks, and returns the end of the copy.  Most stretches are short,
 * and source and destination are both padded, so a copy of a fixed 32 bytes usually serves.
 */
static char *
copy_stretch(char *out, const char *from, size_t length)
{
    if (length <= 32)
        memcpy(out, from, 32);
    else
        memcpy(out, from, length);
    return out + length;
}

/*
 * unquote() for the form in which writers quote text: quotes at both ends, and no mark between them
 * but escaped quotes.  Returns NULL for any other field.
 */
static char *
unquote_usual(const haul_syntax *syntax, haul_marked_field field, char *out)
{
    char quote = (char) syntax->quote;
    char escaped_quote[] = {syntax->escape != HAUL_NO_BYTE ? (char) syntax->escape : quote, quote};
    uint32_t copied = field.start + 1;

    if (field.marks == NULL || field.mark_count % 2 != 0 || field.base[field.start] != quote ||
        field.base[field.end - 1] != quote)
        return NULL;

    /* Both bytes of an escaped quote are marks. */
    for (size_t i = 1; i < field.mark_count - 1; i += 2)
    {
        uint32_t at = field.marks[i];

        if (memcmp(field.base + at, escaped_quote, sizeof(escaped_quote)) != 0)
            return NULL;
        out = copy_stretch(out, field.base + copied, at - copied);
        copied = at + 1;
    }
    return copy_stretch(out, field.base + copied, field.end - 1 - copied);
}

/*
 * Copies the field without its quotes and escapes, and returns the end of the copy.  Adds the line
 * ends inside the quotes to *lines.
 */
static char *
unquote(const haul_delimited *reader, const haul_marked_field *field, char *out, uint32_t *lines)
{
    const haul_syntax *syntax = &reader->syntax;
    const unsigned char *base = (const unsigned char *) field->base;
    int quote = syntax->quote;
    int escape = syntax->escape != HAUL_NO_BYTE ? syntax->escape : quote;
    int line_end = syntax->crlf ? '\r' : '\n';
    uint32_t copied = field->start;
    bool inside = false;

    for (size_t i = 0; i < field->mark_count; i++)
    {
        uint32_t at = haul_mark(field, i);

        if (inside && base[at] == escape && at + 1 < field->end &&
            (base[at + 1] == quote || base[at + 1] == escape))
            i++;
        else if (base[at] == quote)
            inside = !inside;
        else
        {
            *lines += base[at] == line_end;
            continue;
        }
        out = copy_stretch(out, field->base + copied, at - copied);
        copied = at + 1;
    }
    return copy_stretch(out, field->base + copied, field->end - copied);
}

/* The haul_field_decoder.  A field whose only marks are the quotes around it needs no copy. */
static bool
decode(const haul_delimited *reader, const haul_marked_field *field, haul_cell *cell,
       uint32_t *lines, haul_arena *arena, haul_error *error)
{
    const unsigned char *raw = (const unsigned char *) cell->data;

    if (field->mark_count == 2 && raw[0] == reader->syntax.quote && raw[cell->length - 1] == raw[0])
    {
        cell->data++;
        cell->length -= 2;
    }
    else
    {
        char *start = haul_arena_reserve(arena, cell->length);
        char *end;

        if (start == NULL)
            return haul_out_of_memory(reader->setup->host, error);
        end = unquote_usual(&reader->syntax, *field, start);
        arena->next = end != NULL ? end : unquote(reader, field, start, lines);
        cell->data = start;
        cell->length = (uint32_t) (arena->next - start);
    }

    /*
     * FORCE_NULL applies to a NULL marker that was quoted, which shows in the cell being shorter
     * than the field.  An unquoted marker gets here only if FORCE_NOT_NULL has kept it a value, and
     * then stays one.
     */
    if (reader->force_null != NULL && reader->force_null[field->column] &&
        cell->length < field->end - field->start &&
        haul_is_marker(&reader->null, cell->data, cell->length))
        cell->state = HAUL_CELL_NULL;
    return true;
}

/* For an option that lists columns: whether each column is in it.  NULL if it was not given. */
static const bool *
column_option(const haul_setup *setup, const char *name)
{
    const haul_option *option = haul_find_option(setup, name);

    return option != NULL ? option->columns : NULL;
}

/*
 * haul_reader.open.  Refuses the odd options under which the scanner would differ from the server.
 */
static void *
open_reader(const haul_setup *setup, haul_error *error)
{
    const char *quote = haul_option_value(setup, "quote", "\"");
    const char *escape = haul_option_value(setup, "escape", quote);
    const char *delimiter = haul_option_value(setup, "delimiter", ",");
    bool end_marker = haul_find_option(setup, "end_marker") != NULL;
    haul_delimited *reader;

    /* The marker is looked for as a line of one field without quotes. */
    if (end_marker && (strpbrk(delimiter, "\\.") != NULL || strpbrk(quote, "\\.") != NULL))
        return haul_refuse_options(
            setup, error, HAUL_ERROR_UNSUPPORTED,
            "the delimiter and the quote cannot be part of the end-of-data marker");
    if (strpbrk(quote, "\r\n") != NULL || strpbrk(escape, "\r\n") != NULL ||
        escape[0] == delimiter[0])
        return haul_refuse_options(
            setup, error, HAUL_ERROR_UNSUPPORTED,
            "the quote and the escape cannot be a line end or the delimiter");
    reader = haul_delimited_open(setup, /* delimiter = */ ",", /* null = */ "", error);
    if (reader == NULL)
        return NULL;
    reader->syntax.quote = (unsigned char) quote[0];
    if (escape[0] != quote[0])
        reader->syntax.escape = (unsigned char) escape[0];
    reader->decode = decode;
    reader->force_null = column_option(setup, "force_null");
    reader->force_not_null = column_option(setup, "force_not_null");
    reader->end_marker = end_marker;
    return reader;
}

const haul_reader haul_csv_reader = {
    .open = open_reader,
    .begin = haul_delimited_begin,
    .cut = haul_delimited_cut,
    .parse = haul_delimited_parse,
    .close = free,
};
