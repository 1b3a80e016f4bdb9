/*
 * array.c: converts between JSON's arrays and PostgreSQL's text for arrays.
 *
 * Nested JSON arrays are dimensions, unless the column is an array of json or jsonb.  Whether the
 * dimensions are regular is for the array's input function to say.
 */
#include "jsonl.h"

#include "support/array_literal.h"

/* An element's text at most doubles, and gains two quotes: "1" for 1 is the worst. */
#define LITERAL_GROWTH 3

/*
 * The text that an array column gets in place of a JSON object, because the object {} would pass
 * for an empty array.  The array's input function refuses this text, and ON_ERROR can then skip the
 * row.
 */
static const char not_an_array[32 + HAUL_PADDING] = "a JSON object, not an array";

/*
 * Writes the JSON value in [at, end) at `to`, as an element of PostgreSQL's array text.  Returns
 * the element's end, or NULL with *failure filled in.  scratch is padded room for the value.
 */
static char *
read_element(const jsonl_column *column, const char *at, const char *end, char *scratch, char *to,
             json_failure *failure)
{
    bool is_json = column->element_kind == JSONL_JSON;

    if (*at == '"' && !is_json)
    {
        end = json_unescape(at, scratch, failure);
        return end != NULL ? haul_array_quote(to, scratch, (size_t) (end - scratch)) : NULL;
    }
    if (is_json ? *at != 'n' || column->keeps_null : *at == '{')
        return haul_array_quote(to, at, (size_t) (end - at));

    /* Numbers and booleans need no quotes, and null without them is NULL. */
    return mempcpy(to, at, (size_t) (end - at));
}

const char *
jsonl_read_array(const jsonl_column *column, const char *at, haul_arena *arena, haul_cell *cell,
                 json_failure *failure)
{
    const char *start = at;
    const char *end = json_skip_value(at, failure);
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
    to = literal =
        haul_arena_reserve(arena, (size_t) (end - at) * (LITERAL_GROWTH + 1) + HAUL_PADDING);
    if (literal == NULL)
        return json_fail(failure, at, NULL);
    scratch = literal + (end - at) * LITERAL_GROWTH + HAUL_PADDING;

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

            at = json_skip_value(element, failure);
            if ((to = read_element(column, element, at, scratch, to, failure)) == NULL)
                return NULL;
        }
    if (to - literal > INT32_MAX)
        return json_fail(failure, start, "an array is too large");
    arena->next = to;
    *cell = (haul_cell){.data = literal, .length = (uint32_t) (to - literal)};
    return end;
}

/*
 * Writes an element as JSON, and returns the end.  Returns NULL for an SQL NULL among json or jsonb
 * elements, which would read back as JSON's null.
 */
static char *
write_element(jsonl_kind kind, const haul_cell *element, char *to)
{
    if (element->state == HAUL_CELL_NULL)
        return kind != JSONL_JSON ? stpcpy(to, "null") : NULL;
    if (kind == JSONL_BOOL)
        return stpcpy(to, element->data[0] == 't' ? "true" : "false");
    if (kind == JSONL_NUMBER && jsonl_is_finite(element))
        return haul_copy_padded(to, element->data, element->length);
    if (kind != JSONL_JSON)
        return haul_json_quote_padded(to, element->data, element->length);
    for (size_t i = 0; i < element->length; i++)
        *to++ = jsonl_break_to_space(element->data[i]);
    return to;
}

char *
jsonl_write_array(jsonl_kind element_kind, const haul_cell *array, char *scratch, char *to)
{
    const char *text = array->data;
    const char *end = text + array->length;

    /*
     * JSON has no place for bounds, as in [0:1]={7,8}, and a second dimension of json or jsonb
     * elements would read back as elements that are JSON arrays.
     */
    if (text[0] != '{' || (element_kind == JSONL_JSON && text[1] == '{'))
        return NULL;
    while (to != NULL && text < end)
        if (*text == '{' || *text == '}')
            *to++ = *text++ == '{' ? '[' : ']';
        else if (*text == ',')
            *to++ = *text++;
        else
        {
            haul_cell element;

            text = haul_array_read_printed(text, end, scratch, &element);
            to = write_element(element_kind, &element, to);
        }
    return to;
}
