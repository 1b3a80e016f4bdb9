/*
 * array_text.c: the text form of an array: {a,"b c",NULL}, or {{1,2},{3,4}}.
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
    while (haul_unlikely(next > stop) && next < end && *next != ',' && *next != '}')
    {
        stop = haul_find_match(next, end, special_bytes);
        next = skip_spaces(stop, end);
    }
    haul_cell_set(element, at, stop);
    if (is_null_word(element))
        element->state = HAUL_CELL_NULL;
    return stop > at ? next : NULL;
}

/* Reads one element, and returns what follows it, or NULL. */
haul_inline const char *
read_element(const char *at, const char *end, haul_elements *elements, haul_arena *arena)
{
    haul_cell *element = &elements->cells[elements->count++];

    element->state = HAUL_CELL_VALUE;
    at = *at == '"' ? read_quoted(at + 1, end, element, arena) : read_bare(at, end, element);
    elements->has_bitmap |= element->state == HAUL_CELL_NULL;
    return at;
}

/*
 * Reads a list of that dimension, counted from 0, from its opening brace.  Returns what follows its
 * closing brace, or NULL.  The first list of a dimension sets the extent that the others must have.
 */
static const char *
read_list(const char *at, const char *end, size_t dimension, haul_elements *elements,
          haul_arena *arena)
{
    bool innermost = dimension + 1 == elements->dimensions;
    uint32_t extent = 0;

    if (*at != '{')
        return NULL;
    do
    {
        at = skip_spaces(at + 1, end);
        at = haul_likely(innermost) ? read_element(at, end, elements, arena)
                                    : read_list(at, end, dimension + 1, elements, arena);
        if (at == NULL || at > end)
            return NULL;
        at = skip_spaces(at, end);
        extent++;
    } while (*at == ',');
    if (elements->extents[dimension] == 0)
        elements->extents[dimension] = extent;
    return *at == '}' && elements->extents[dimension] == extent ? at + 1 : NULL;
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
    for (const char *next = at; *next == '{'; next = skip_spaces(next + 1, end))
    {
        if (elements->dimensions == HAUL_MOST_DIMENSIONS)
            return false;
        elements->extents[elements->dimensions] = 0;
        elements->lower_bounds[elements->dimensions++] = 1;
    }
    return read_list(at, end, 0, elements, arena) == end + 1 &&
           (codec->settings->array_nulls || !elements->has_bitmap);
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

/* Writes an element, and returns its end. */
haul_inline char *
write_element(char *to, const haul_cell *element)
{
    if (element->state == HAUL_CELL_NULL)
    {
        haul_write32(to, haul_read32("NULL"));
        return to + 4;
    }
    return needs_quotes(element) ? haul_array_quote(to, element->data, element->length)
                                 : haul_copy_padded(to, element->data, element->length);
}

/* Writes a list of that dimension from the elements at *next, moves past them, and returns its end.
 */
static char *
write_list(char *to, const haul_elements *elements, size_t dimension, const haul_cell **next)
{
    bool innermost = dimension + 1 == elements->dimensions;
    const haul_cell *element = *next;

    *to++ = '{';
    for (uint32_t left = elements->extents[dimension]; left > 0; left--)
    {
        to = haul_likely(innermost) ? write_element(to, element++)
                                    : write_list(to, elements, dimension + 1, next);
        *to++ = ',';
    }
    if (innermost)
        *next = element;
    to[-1] = '}';
    return to;
}

bool
haul_array_write_text(const haul_elements *elements, haul_cell *cell, haul_arena *arena)
{
    const haul_cell *next = elements->cells;
    size_t size = 0;
    char *room;

    if (elements->dimensions == 0)
        return haul_cell_keep_string(cell, arena, "{}");
    for (size_t i = 0; i < elements->dimensions; i++)
        if (elements->lower_bounds[i] != 1)
            return false;

    /* At worst, an element has a pair of braces to itself in each dimension. */
    for (size_t i = 0; i < elements->count; i++)
        size += sizeof("NULL") + 2 * (elements->dimensions + elements->cells[i].length);
    room = size <= 8 * HAUL_LONGEST_ARRAY ? haul_arena_reserve(arena, size) : NULL;
    return room != NULL && haul_cell_keep(cell, arena, room, write_list(room, elements, 0, &next));
}
