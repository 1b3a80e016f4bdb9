/*
 * array_literal.h: the elements of an array's text form, such as {a,"b \"c\"",NULL}.
 *
 * An element is bare or stands in double quotes, inside which a backslash makes the next byte
 * ordinary.  The server's array_out() and array_in() are the specification.  Braces, commas and
 * dimensions are left to the callers.
 */
#ifndef HAUL_ARRAY_LITERAL_H
#define HAUL_ARRAY_LITERAL_H

#include "support/search.h"

/* The bytes that need a backslash inside quotes. */
haul_inline haul_signed_bytes
haul_array_escaped_bytes(haul_bytes bytes)
{
    return (bytes == '"') | (bytes == '\\');
}

/*
 * Writes text as an element in quotes, in at most 2 * length + 2 bytes, and returns the end.  `to`
 * and text must be padded.
 */
haul_inline char *
haul_array_quote(char *to, const char *text, size_t length)
{
    const char *end = text + length;

    for (*to++ = '"';; *to++ = *text++)
    {
        const char *stop = haul_find_match(text, end, haul_array_escaped_bytes);

        to = haul_copy_padded(to, text, (size_t) (stop - text));
        text = stop;
        *to++ = text < end ? '\\' : '"';
        if (text == end)
            return to;
    }
}

/*
 * Copies a quoted element to room without its backslashes, and makes *element a cell of that copy.
 * `at` is past the opening quote.  Returns what follows the closing quote, or a position past `end`
 * if the closing quote is missing.
 */
haul_inline const char *
haul_array_unquote(const char *at, const char *end, char *room, haul_cell *element)
{
    char *to = room;

    for (; at < end && *at != '"'; at++)
    {
        at += *at == '\\';
        *to++ = *at;
    }
    *element = (haul_cell){.data = room, .length = (uint32_t) (to - room)};
    return at + 1;
}

/*
 * Makes a cell of the element at `at`, in text that the server has printed, and returns what
 * follows the element.  A bare NULL gives a NULL cell.  A quoted element is copied to room, which
 * needs end - at bytes.
 */
haul_inline const char *
haul_array_read_printed(const char *at, const char *end, char *room, haul_cell *element)
{
    const char *stop = at;

    if (*at == '"')
        return haul_array_unquote(at + 1, end, room, element);
    while (stop < end && *stop != ',' && *stop != '}')
        stop++;
    *element = (haul_cell){.data = at, .length = (uint32_t) (stop - at)};
    if (element->length == 4 && memcmp(at, "NULL", 4) == 0)
        element->state = HAUL_CELL_NULL;
    return stop;
}

#endif
