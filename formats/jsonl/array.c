/*
 * array.c: between JSON's arrays and PostgreSQL's text for arrays.
 *
 * Nested JSON arrays are dimensions, unless the elements are JSON themselves.  Whether the
 * dimensions are regular is for the array's input function to say.
 */
#include "jsonl.h"

/* An element's text at most doubles, and gains two quotes: "1" for 1 is the worst. */
#define LITERAL_GROWTH 3

/* An object's own text could pass for an array.  This is refused, in a way that ON_ERROR skips. */
static const char not_an_array[32 + HAUL_PADDING] = "a JSON object, not an array";

static char *
put_element(const char *text, const char *end, char *to)
{
    *to++ = '"';
    while (text < end)
    {
        char byte = *text++;

        if (byte == '"' || byte == '\\')
            *to++ = '\\';
        *to++ = byte;
    }
    *to++ = '"';
    return to;
}

/* Converts the element in [at, end); scratch has room for that many bytes. */
static char *
read_element(const jsonl_column *column, const char *at, const char *end, char *scratch, char *to,
             json_fault *fault)
{
    bool is_json = column->element_kind == JSONL_JSON;

    if (*at == '"' && !is_json)
    {
        end = json_unescape(at, scratch, fault);
        return end != NULL ? put_element(scratch, end, to) : NULL;
    }
    if (is_json ? *at != 'n' || column->keeps_null : *at == '{')
        return put_element(at, end, to);

    /* Numbers and booleans need no quotes, and null without them is NULL. */
    return mempcpy(to, at, (size_t) (end - at));
}

const char *
jsonl_read_array(const jsonl_column *column, const char *at, haul_arena *arena, haul_cell *cell,
                 json_fault *fault)
{
    const char *start = at;
    const char *end = json_skip_value(at, fault);
    char *literal;
    char *scratch;
    char *to;

    if (end == NULL)
        return NULL;
    if (*at != '[')
    {
        *cell = (haul_cell){.data = not_an_array, .length = (uint32_t) strlen(not_an_array)};
        return end;
    }
    to = literal = haul_arena_reserve(arena, (size_t) (end - at) * (LITERAL_GROWTH + 1));
    if (literal == NULL)
        return json_fail(fault, at, NULL);
    scratch = literal + (end - at) * LITERAL_GROWTH;

    for (; at < end; at = json_skip_space(at))
        if (*at == '[' && (at == start || column->element_kind != JSONL_JSON))
        {
            *to++ = '{';
            at++;
        }
        else if (*at == ']' || *at == ',')
            *to++ = *at++ == ']' ? '}' : ',';
        else
        {
            const char *element = at;

            at = json_skip_value(element, fault);
            if ((to = read_element(column, element, at, scratch, to, fault)) == NULL)
                return NULL;
        }
    if (to - literal > INT32_MAX)
        return json_fail(fault, start, "an array is too large");
    arena->next = to;
    *cell = (haul_cell){.data = literal, .length = (uint32_t) (to - literal)};
    return end;
}

/* The end of the element that starts at `at`, in text that the server wrote. */
static const char *
element_end(const char *at, const char *end)
{
    if (*at != '"')
    {
        while (at < end && *at != ',' && *at != '}')
            at++;
        return at;
    }
    for (at++; at < end && *at != '"'; at++)
        at += *at == '\\';
    return at + 1;
}

static char *
write_element(jsonl_kind kind, const char *at, const char *end, char *to)
{
    size_t length = (size_t) (end - at);
    bool quoted = *at == '"';

    if (length == 4 && memcmp(at, "NULL", 4) == 0)
        return kind != JSONL_JSON ? stpcpy(to, "null") : NULL;
    if (kind == JSONL_BOOL)
        return stpcpy(to, *at == 't' ? "true" : "false");
    if (kind == JSONL_NUMBER && jsonl_is_finite(at, length))
        return mempcpy(to, at, length);

    if (kind != JSONL_JSON)
        *to++ = '"';
    for (at += quoted, end -= quoted; at < end; at++)
    {
        at += *at == '\\';
        if (kind == JSONL_JSON)
            *to++ = jsonl_unbroken(*at);
        else if (json_needs_escape(*at))
            to = json_escape_byte(*at, to);
        else
            *to++ = *at;
    }
    if (kind != JSONL_JSON)
        *to++ = '"';
    return to;
}

char *
jsonl_write_array(jsonl_kind element_kind, const char *text, size_t length, char *to)
{
    const char *end = text + length;

    /* JSON has no place for bounds, as in [0:1]={7,8}, nor for dimensions around JSON arrays. */
    if (text[0] != '{' || (element_kind == JSONL_JSON && text[1] == '{'))
        return NULL;
    while (to != NULL && text < end)
        if (*text == '{' || *text == '}')
            *to++ = *text++ == '{' ? '[' : ']';
        else if (*text == ',')
            *to++ = *text++;
        else
        {
            const char *element = text;

            text = element_end(element, end);
            to = write_element(element_kind, element, text, to);
        }
    return to;
}
