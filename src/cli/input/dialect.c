/*
 * dialect.c: questions about text in a known dialect.
 */
#include "cli/input/dialect.h"

void
haul_set_dialect_options(haul_setup *setup, haul_dialect_options *room, const haul_dialect *dialect,
                         const char *null)
{
    *room = (haul_dialect_options){
        .options = {{"delimiter", room->values[0]},
                    {"quote", room->values[1]},
                    {"escape", room->values[2]}},
        .values = {{dialect->delimiter}, {dialect->quote}, {dialect->escape}}};
    setup->options = room->options;
    setup->option_count = dialect->csv ? 3 : 1;
    if (null != NULL)
        room->options[setup->option_count++] = (haul_option){"null", null};
}

haul_dialect
haul_given_dialect(const haul_file_options *options, char delimiter)
{
    char quote = (char) (options->quote != '\0' ? options->quote : '"');

    return (haul_dialect){.csv = true,
                          .delimiter = delimiter,
                          .quote = quote,
                          .escape = (char) (options->escape != '\0' ? options->escape : quote),
                          .no_quote = options->no_quote,
                          .strict = options->strict};
}

haul_syntax
haul_dialect_syntax(const haul_dialect *dialect)
{
    if (!dialect->csv)
        return (haul_syntax){dialect->delimiter, HAUL_NO_BYTE, '\\', false};
    return (haul_syntax){dialect->delimiter, (unsigned char) dialect->quote,
                         dialect->escape != dialect->quote ? dialect->escape : HAUL_NO_BYTE, false};
}

size_t
haul_field_end(const haul_dialect *dialect, const char *row, size_t at, size_t length)
{
    haul_syntax syntax = haul_dialect_syntax(dialect);
    const unsigned char *bytes = (const unsigned char *) row; /* 0xFF is not HAUL_NO_BYTE */

    for (bool quoted = false; at < length; at++)
        if (!quoted && (bytes[at] == syntax.delimiter || bytes[at] == '\n'))
            break;
        else if (bytes[at] == syntax.escape && (quoted || !dialect->csv))
            at++;
        else if (bytes[at] == syntax.quote)
            quoted = !quoted;
    return haul_min(at, length);
}

size_t
haul_count_fields(const haul_dialect *dialect, const char *text, size_t length, size_t *end)
{
    size_t fields = 1;

    for (*end = haul_field_end(dialect, text, 0, length); *end < length && text[*end] != '\n';
         fields++)
        *end = haul_field_end(dialect, text, *end + 1, length);
    return fields;
}

bool
haul_needs_quotes(const haul_dialect *dialect, haul_cell cell)
{
    if (cell.length == 0 || cell.data[0] == '\'' || cell.data[0] == '\\')
        return true;
    for (const char *at = cell.data; at < cell.data + cell.length; at++)
        if (*at == dialect->delimiter || *at == dialect->quote || strchr(",\r\n", *at) != NULL)
            return true;
    return false;
}

bool
haul_was_quoted(const haul_dialect *dialect, const haul_chunk *chunk, const haul_cell *cell)
{
    return dialect->csv && (!haul_is_in_chunk(chunk, cell) ||
                            (cell->data > chunk->data && cell->data[-1] == dialect->quote));
}
