/*
 * array_text.c: the text form of an array of one dimension: {a,"b c",NULL}.
 *
 * Versions of the server disagree about odd spellings, such as quotes in the middle of an element,
 * so those are left alone, along with explicit bounds and backslashes outside quotes.
 */
#include "core/value/array.h"
#include "core/value/text.h"

/* Bit i says that byte i may mean something in an array; all control characters are suspects. */
haul_inline uint32_t
suspect_bytes(haul_bytes bytes)
{
    return haul_top_bits((bytes <= ' ') | (bytes == ',') | (bytes == '"') | (bytes == '\\') |
                         (bytes == '{') | (bytes == '}'));
}

haul_inline uint32_t
escaped_bytes(haul_bytes bytes)
{
    return haul_top_bits((bytes == '"') | (bytes == '\\'));
}

/* The first byte that test finds; end if there is none. */
haul_inline const char *
find(const char *at, const char *end, uint32_t (*test)(haul_bytes))
{
    for (; at < end; at += 16)
    {
        uint32_t found = test(haul_load_bytes(at));

        if (found != 0)
            return at + haul_min((size_t) __builtin_ctz(found), (size_t) (end - at));
    }
    return end;
}

haul_inline bool
spells_null(const haul_cell *element)
{
    return element->length == 4 && (haul_load32(element->data) | 0x20202020) == haul_load32("null");
}

haul_inline const char *
skip_spaces(const char *at, const char *end)
{
    while (at < end && *at == ' ')
        at++;
    return at;
}

/* The readers get what lies between the braces, and return what follows the element, or NULL. */

haul_inline const char *
read_quoted(const char *at, const char *end, haul_cell *element, haul_arena *arena)
{
    const char *stop = find(at, end, escaped_bytes);
    char *room;
    char *to;

    if (haul_likely(stop < end && *stop == '"'))
    {
        haul_cell_set(element, at, stop);
        return stop + 1;
    }
    to = room = haul_arena_reserve(arena, (size_t) (end - at));
    if (room == NULL)
        return NULL;
    for (; at < end && *at != '"'; at++)
    {
        at += *at == '\\';
        *to++ = *at;
    }
    return at < end && haul_cell_keep(element, arena, room, to) ? at + 1 : NULL;
}

haul_inline const char *
read_bare(const char *at, const char *end, haul_cell *element)
{
    const char *stop = find(at, end, suspect_bytes);
    const char *next = skip_spaces(stop, end);

    /* Spaces belong to the element only if more of it follows. */
    while (haul_unlikely(next > stop) && next < end && *next != ',')
    {
        stop = find(next, end, suspect_bytes);
        next = skip_spaces(stop, end);
    }
    haul_cell_set(element, at, stop);
    if (spells_null(element))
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
    if (!haul_text_acceptable(codec->settings, HAUL_FORM_TEXT, cell) ||
        !haul_elements_reserve(elements, cell->length / 2))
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

haul_inline bool
needs_quotes(const haul_cell *element)
{
    const char *end = element->data + element->length;
    const char *at = find(element->data, end, suspect_bytes);

    /* Of the control characters, only white space counts. */
    while (at < end && (uint8_t) *at < ' ' && (*at < '\t' || *at > '\r'))
        at = find(at + 1, end, suspect_bytes);
    return at < end || element->length == 0 || spells_null(element);
}

haul_inline char *
write_quoted(const haul_cell *element, char *to)
{
    const char *at = element->data;
    const char *end = at + element->length;

    for (*to++ = '"';; *to++ = *at++)
    {
        const char *stop = find(at, end, escaped_bytes);

        haul_copy_padded(to, at, (size_t) (stop - at));
        to += stop - at;
        at = stop;
        *to++ = at < end ? '\\' : '"';
        if (at == end)
            return to;
    }
}

bool
haul_array_write_text(const haul_codec *codec, const haul_elements *elements, haul_cell *cell,
                      haul_arena *arena)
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
            haul_store32(to, haul_load32("NULL"));
            to += 4;
        }
        else if (needs_quotes(element))
            to = write_quoted(element, to);
        else
        {
            haul_copy_padded(to, element->data, element->length);
            to += element->length;
        }
        *to++ = ',';
    }
    to -= elements->count > 0;
    *to++ = '}';
    return haul_cell_keep(cell, arena, room, to);
}
