/*
 * text_read.c: reads COPY's text format, as the server's CopyReadAttributesText() does.
 *
 * delimited.c finds the fields; this file decodes those that have backslashes.
 */
#include "builtin.h"
#include "delimited.h"

/* The value of a digit in that base, or -1. */
static int
digit_value(char byte, int base)
{
    int letter = (byte | 0x20) - 'a';
    int value = -1;

    if (byte >= '0' && byte <= '9')
        value = byte - '0';
    else if (letter >= 0)
        value = 10 + letter;
    return value < base ? value : -1;
}

/* The byte that up to `most` digits at *at stand for.  Moves *at past them. */
static char
numeric_escape(const char **at, const char *end, int base, int most)
{
    int value = 0;

    for (; most > 0 && *at < end && digit_value(**at, base) >= 0; most--)
        value = value * base + digit_value(*(*at)++, base);
    return (char) value;
}

/*
 * Returns the byte that an escape stands for.  *at starts just after the backslash, and is moved
 * past the escape.  Sets *suspect if an octal or hexadecimal escape gives NUL or a byte outside
 * ASCII, which might not be valid text.
 */
static char
escape_value(const char **at, const char *end, bool *suspect)
{
    static const char controls[128] = {
        ['b'] = '\b', ['f'] = '\f', ['n'] = '\n', ['r'] = '\r', ['t'] = '\t', ['v'] = '\v'};
    unsigned char letter = (unsigned char) **at;
    char value;

    if (digit_value((char) letter, 8) >= 0)
        value = numeric_escape(at, end, 8, 3);
    else if (++*at < end && letter == 'x' && digit_value(**at, 16) >= 0)
        value = numeric_escape(at, end, 16, 2);
    else
        return (char) (letter < 128 && controls[letter] != 0 ? controls[letter] : letter);

    *suspect |= value == 0 || (value & 0x80) != 0;
    return value;
}

/*
 * Whether a decoded value is surely valid in the encoding.  Of the multibyte encodings only UTF-8
 * can be checked here.
 */
static bool
is_valid_text(const haul_setup *setup, const char *data, size_t length)
{
    if (setup->encoding == HAUL_ENCODING_UTF8)
        return setup->host->valid_utf8(data, length) == length;
    return setup->encoding == HAUL_ENCODING_SINGLE_BYTE && memchr(data, 0, length) == NULL;
}

/* The haul_field_decoder.  The server compares a field with the NULL marker before decoding it. */
static bool
decode(const haul_delimited *reader, const haul_marked_field *field, haul_cell *cell,
       uint32_t *lines, haul_arena *arena, haul_error *error)
{
    const haul_host *host = reader->setup->host;
    const char *at = field->base + field->start;
    const char *end = field->base + field->end;
    bool suspect = false;
    char *start;
    char *out;

    if (haul_is_marker(&reader->null, at, cell->length))
    {
        cell->state = HAUL_CELL_NULL;
        return true;
    }
    start = out = haul_arena_reserve(arena, cell->length);
    if (out == NULL)
        return haul_out_of_memory(host, error);

    for (size_t i = 0; i < field->mark_count; i++)
    {
        const char *backslash = field->base + haul_mark(field, i);

        /* A mark before `at` is the second backslash of a pair. */
        if (backslash < at || *backslash != '\\')
            continue;
        if (backslash[1] == '.')
            return host->fail(error, HAUL_ERROR_DATA, "\\. is not alone on its line");
        memcpy(out, at, (size_t) (backslash - at));
        out += backslash - at;
        at = backslash + 1;
        *out++ = escape_value(&at, end, &suspect);
    }
    memcpy(out, at, (size_t) (end - at));
    arena->next = out + (end - at);

    cell->data = start;
    cell->length = (uint32_t) (arena->next - start);
    return !suspect || is_valid_text(reader->setup, start, cell->length) ||
           host->fail(error, HAUL_ERROR_DATA,
                      "a backslash escape makes a byte that is not valid text");
}

/* haul_reader.open.  A NULL or DEFAULT marker must not hide the end marker from decode(). */
static void *
open_reader(const haul_setup *setup, haul_error *error)
{
    haul_delimited *reader;

    if (strstr(haul_option_value(setup, "null", ""), "\\.") != NULL ||
        strstr(haul_option_value(setup, "default", ""), "\\.") != NULL)
        return haul_refuse_options(setup, error, HAUL_ERROR_UNSUPPORTED,
                                   "a marker cannot contain \\.");
    reader = haul_delimited_open(setup, /* delimiter = */ "\t", /* null = */ "\\N", error);
    if (reader != NULL)
    {
        reader->syntax.escape = '\\';
        reader->decode = decode;
    }
    return reader;
}

const haul_reader haul_text_reader = {
    .open = open_reader,
    .begin = haul_delimited_begin,
    .cut = haul_delimited_cut,
    .parse = haul_delimited_parse,
    .close = free,
};
