/*
 * delimited_open.c: the start of a text or CSV input: its options, line ends and header.
 */
#include "delimited.h"

/* How many bytes are scanned at a time in the search for the first line's end. */
#define STEP 256

/* The whole header is held in memory, so one of several lines is refused beyond this size. */
#define LONGEST_HEADER ((size_t) 16 << 20)

/* The marker for an option's value, which may be NULL. */
static haul_marker
marker(const char *text)
{
    return (haul_marker){text, text != NULL ? strlen(text) : SIZE_MAX};
}

/* The number of lines that the header option stands for. */
static size_t
count_header_lines(const char *option)
{
    size_t count = 0;

    if (option[0] < '0' || option[0] > '9')
        return strcmp(option, "false") != 0;
    for (; *option >= '0' && *option <= '9'; option++)
        count = count * 10 + (size_t) (*option - '0');
    return count;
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
        .header_lines = count_header_lines(haul_option_value(setup, "header", "false")),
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
        for (size_t i = 0; reader->header_lines > 0 && i < scan.mark_count && marks[i] < end; i++)
            *lines += data[marks[i]] == '\n';
        if (end != SIZE_MAX)
            return end;
    }
    return length;
}

/* Whether the bytes from a line's end on are too few to tell how the line ends. */
static bool
lacks_line_end(const char *data, size_t end, size_t length)
{
    return end == length || (end + 1 == length && data[end] == '\r');
}

/* Extends the preamble, which is the header's first line, over the header's other lines. */
static bool
pass_header(const haul_delimited *reader, const char *data, size_t length, bool at_end,
            haul_preamble *preamble, haul_error *error)
{
    const char *newline = reader->syntax.crlf ? "\r\n" : "\n";
    const size_t newline_length = strlen(newline);

    for (size_t line = 1; line < reader->header_lines; line++)
    {
        size_t start = preamble->length;
        size_t end = start + first_line_end(reader, data + start, length - start, &preamble->lines);

        if (end > LONGEST_HEADER)
            return reader->setup->host->fail(error, HAUL_ERROR_UNSUPPORTED,
                                             "the header is too long");
        preamble->incomplete = !at_end && lacks_line_end(data, end, length);
        preamble->length = end;
        if (preamble->incomplete || end == length)
            break;
        if (length - end < newline_length || memcmp(data + end, newline, newline_length) != 0)
            return reader->setup->host->fail(error, HAUL_ERROR_DATA,
                                             "the header's lines end in different ways");
        preamble->length += newline_length;
        preamble->lines++;
    }
    return true;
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

    if (!at_end && lacks_line_end(data, end, length))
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
    if (reader->header_lines == 0)
        return true;
    preamble->length = end;
    preamble->lines = lines;
    return pass_header(reader, data, length, at_end, preamble, error);
}

size_t
haul_delimited_cut(const void *state, const char *data, size_t length)
{
    const haul_delimited *reader = state;

    return reader->setup->host->whole_lines(&reader->syntax, data, length);
}
