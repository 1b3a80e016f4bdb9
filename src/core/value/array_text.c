/*
 * array_text.c: the text form of an array of one dimension: {a,"b c",NULL}.
 *
 * The server's array_in() and array_out() are the specification.  Its versions disagree about odd
 * input, such as quotes in the middle of an element, so that is left to the server, along with
 * explicit bounds and backslashes outside quotes.
 */
#include "core/value/array.h"
#include "core/value/text.h"
#include "support/array_literal.h"

/* The bytes that may mean something outside quotes.  Any control character counts, for speed. */
haul_inline haul_signed_bytes
special_bytes(haul_bytes bytes)
{
    return (bytes <= ' ') | (bytes == ',') | (bytes == '"') | (bytes == '\\') | (bytes == '{') |
           (bytes == '}');
}

/* Whether an element's text is NULL in any case.  Setting bit 0x20 makes a letter lower case. */
haul_inline bool
is_null_word(const haul_cell *element)
{
    return element->length == 4 && (haul_read32(element->data) | 0x20202020) == haul_read32("null");
}

haul_inline const char *
skip_spaces(const char *at, const char *end)
{
    while (at < end && *at == ' ')
        at++;
    return at;
}

/*
 * Reads an element from past its opening quote, and returns what follows it, or NULL.  end is the
 * array's closing brace.  Only an element with backslashes is copied.
 */
haul_inline const char *
read_quoted(const char *at, const char *end, haul_cell *element, haul_arena *arena)
{
    const char *stop = haul_find_match(at, end, haul_array_escaped_bytes);
    char *room;

    if (haul_likely(stop < end && *stop == '"'))
    {
        haul_cell_set(element, at, stop);
        return stop + 1;
    }
    room = haul_arena_reserve(arena, (size_t) (end - at));
    if (room == NULL)
        return NULL;
    at = haul_array_unquote(at, end, room, element);
    arena->next = room + element->length;
    return at <= end ? at : NULL;
}

/*
 * Reads an element without quotes, and returns what follows it and its spaces; NULL if it is empty.
 */
haul_inline const char *
read_bare(const char *at, const char *end, haul_cell *element)
{
    const char *stop = haul_find_match(at, end, special_bytes);
    const char *next = skip_spaces(stop, end);

    /* Spaces belong to the element only if more of it follows. */
    while (haul_unlikely(next > stop) && next < end && *next != ',')
    {
        stop = haul_find_match(next, end, special_bytes);
        next = skip_spaces(stop, end);
    }
    haul_cell_set(element, at, stop);
    if (is_null_word(element))
        element->state = HAUL_CELL_NULL;
    return stop > at ? next : NULL;
}

bool
haul_array_read_text(const haul_codec *codec, const haul_cell *cell, haul_elements *elements,
                     haul_arena *arena)
{
    const char *at = cell->data;
    const char *end = at + cell->length - (cell->length > 0);

    if (cell->length < 2 || *at != '{' || *end != '}')
        return false;
    if (cell->length == 2)
        return true;
    if (!haul_text_acceptable(codec, cell) || !haul_elements_reserve(elements, cell->length / 2))
        return false;
    do
    {
        haul_cell *element = &elements->cells[elements->count++];

        element->state = HAUL_CELL_VALUE;
        at = skip_spaces(at + 1, end);
        at = *at == '"' ? read_quoted(at + 1, end, element, arena) : read_bare(at, end, element);
        if (at == NULL)
            return false;
        elements->has_bitmap |= element->state == HAUL_CELL_NULL;
        at = skip_spaces(at, end);
    } while (*at == ',');
    return at == end && (codec->settings->array_nulls || !elements->has_bitmap);
}

/* Whether array_out() would put the element in quotes. */
haul_inline bool
needs_quotes(const haul_cell *element)
{
    const char *end = element->data + element->length;
    const char *at = haul_find_match(element->data, end, special_bytes);

    /* Of the control characters, only white space counts. */
    while (at < end && (uint8_t) *at < ' ' && (*at < '\t' || *at > '\r'))
        at = haul_find_match(at + 1, end, special_bytes);
    return at < end || element->length == 0 || is_null_word(element);
}

bool
haul_array_write_text(const haul_elements *elements, haul_cell *cell, haul_arena *arena)
{
    size_t size = 2;
    char *room;
    char *to;

    for (size_t i = 0; i < elements->count; i++)
        size += sizeof("NULL") + 2 * (size_t) elements->cells[i].length;
    if (elements->lower_bound != 1 || size > 8 * HAUL_LONGEST_ARRAY)
        return false;
    room = haul_arena_reserve(arena, size);
    if (room == NULL)
        return false;
    *room = '{';
    to = room + 1;
    for (size_t i = 0; i < elements->count; i++)
    {
        const haul_cell *element = &elements->cells[i];

        if (element->state == HAUL_CELL_NULL)
        {
            haul_write32(to, haul_read32("NULL"));
            to += 4;
        }
        else if (needs_quotes(element))
            to = haul_array_quote(to, element->data, element->length);
        else
            to = haul_copy_padded(to, element->data, element->length);
        *to++ = ',';
    }
    to -= elements->count > 0;
    *to++ = '}';
    return haul_cell_keep(cell, arena, room, to);
}
