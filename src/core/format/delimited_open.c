/*
 * delimited_open.c: the start of a text or CSV input: its options, line ends and header.
 */
#include "delimited.h"

/* How many bytes are scanned at a time in the search for the first line's end. */
#define STEP 256

/* The marker for an option's value, which may be NULL. */
static haul_marker
marker(const char *text)
{
    return (haul_marker){text, text != NULL ? strlen(text) : SIZE_MAX};
}

haul_delimited *
haul_delimited_open(const haul_setup *setup, const char *delimiter, const char *null,
                    haul_error *error)
{
    haul_delimited *reader;

    delimiter = haul_option_value(setup, "delimiter", delimiter);
    if (strlen(delimiter) != 1 || setup->column_count == 0)
        return haul_refuse_options(setup, error, HAUL_ERROR_OPTION,
                                   "a one-byte delimiter and a column are needed");
    reader = malloc(sizeof(*reader));
    if (reader == NULL)
    {
        haul_out_of_memory(setup->host, error);
        return NULL;
    }
    *reader = (haul_delimited){
        .setup = setup,
        .syntax = {(unsigned char) delimiter[0], HAUL_NO_BYTE, HAUL_NO_BYTE, false},
        .header = strcmp(haul_option_value(setup, "header", "false"), "false") != 0,
        .null = marker(haul_option_value(setup, "null", null)),
        .use_default = marker(haul_option_value(setup, "default", NULL)),
    };
    return reader;
}

/*
 * Returns the offset of the first CR or LF that is not quoted or escaped; length if there is none.
 * If the line is a header, this also adds its quoted line feeds to *lines.
 */
static size_t
first_line_end(const haul_delimited *reader, const char *data, size_t length, uint32_t *lines)
{
    uint32_t separators[STEP + HAUL_PADDING];
    uint32_t marks[STEP + HAUL_PADDING];
    haul_scan scan = {.separators = separators, .marks = marks, .stray = SIZE_MAX};
    haul_syntax syntax = reader->syntax;

    /* With the line feed as its own delimiter, the only separators are line ends. */
    syntax.delimiter = '\n';
    syntax.crlf = false;
    for (size_t at = 0; at < length; at += STEP)
    {
        size_t end;

        scan.mark_count = 0;
        reader->setup->host->scan(&syntax, data, at, length - at < STEP ? length : at + STEP,
                                  &scan);
        end = scan.lines > 0 && separators[0] < scan.stray ? separators[0] : scan.stray;
        for (size_t i = 0; reader->header && i < scan.mark_count && marks[i] < end; i++)
            *lines += data[marks[i]] == '\n';
        if (end != SIZE_MAX)
            return end;
    }
    return length;
}

/*
 * haul_reader.begin.  As in CopyReadLineText(), the first line's end decides how all lines must
 * end.  Lines that end in a CR alone are not supported here.
 */
bool
haul_delimited_begin(void *state, const char *data, size_t length, bool at_end,
                     haul_preamble *preamble, haul_error *error)
{
    haul_delimited *reader = state;
    uint32_t lines = 1;
    size_t end = first_line_end(reader, data, length, &lines);

    if (!at_end && (end == length || (end + 1 == length && data[end] == '\r')))
    {
        preamble->incomplete = true;
        return true;
    }
    if (end < length)
    {
        reader->syntax.crlf = data[end] == '\r';
        end += reader->syntax.crlf;
        if (end == length || data[end++] != '\n')
            return reader->setup->host->fail(error, HAUL_ERROR_UNSUPPORTED,
                                             "the first line ends in a lone carriage return");
        preamble->newline = reader->syntax.crlf ? HAUL_NEWLINE_CRLF : HAUL_NEWLINE_LF;
    }
    if (reader->header)
    {
        preamble->length = end;
        preamble->lines = lines;
    }
    return true;
}

size_t
haul_delimited_cut(const void *state, const char *data, size_t length)
{
    const haul_delimited *reader = state;

    return reader->setup->host->whole_lines(&reader->syntax, data, length);
}
