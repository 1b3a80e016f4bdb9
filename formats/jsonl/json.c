/*
 * json.c: scans the less common tokens: strings with escapes, and nested values.
 *
 * Nothing here recurses, since the code runs on threads with small stacks.
 */
#include "json.h"

const char json_nul_problem[] = "\\u0000 cannot be converted to text";

#define STRINGIFY(value) #value
#define VALUE_TEXT(macro) STRINGIFY(macro)

const char *
json_skip_string(const char *at, json_failure *failure)
{
    const char *next;

    for (at = json_skip_plain(at + 1); *at == '\\'; at = json_skip_plain(next))
        if ((next = haul_json_skip_escape(at)) == NULL)
            return json_fail(failure, at, "invalid escape sequence");

    if (*at == '"')
        return at + 1;
    if (*at == '\n' || (*at == '\r' && at[1] == '\n'))
        return json_fail(failure, at, "the line ends inside a string");
    return json_fail(failure, at, "a control character in a string is not escaped");
}

char *
json_unescape(const char *at, char *to, json_failure *failure)
{
    for (at++;;)
    {
        haul_bytes bytes = haul_read_vector(at);
        size_t count = haul_first_match(haul_json_special_bytes(bytes));
        const char *stop = at + count;

        haul_write_vector(to, bytes);
        to += count;
        if (count == HAUL_VECTOR_BYTES)
            at = stop;
        else if (*stop == '"')
            return to;
        else if ((at = haul_json_decode_escape(stop, &to)) == NULL)
        {
            json_fail(failure, stop,
                      haul_json_code_unit(stop) == 0 ? json_nul_problem
                                                     : "a Unicode surrogate is not paired");
            return NULL;
        }
    }
}

const char *
json_read_escaped(const char *at, haul_arena *arena, haul_cell *cell, json_failure *failure)
{
    const char *end = json_skip_string(at, failure);
    char *text;
    char *text_end;

    if (end == NULL)
        return NULL;
    text = haul_arena_reserve(arena, (size_t) (end - at));
    if (text == NULL)
        return json_fail(failure, at, NULL);
    text_end = json_unescape(at, text, failure);
    if (text_end == NULL)
        return NULL;
    arena->next = text_end;
    *cell = (haul_cell){.data = text, .length = (uint32_t) (text_end - text)};
    return end;
}

/* Skips a key and its colon, and stops at the value. */
static const char *
skip_key(const char *at, json_failure *failure)
{
    if (*at != '"')
        return json_fail(failure, at, "expected a key");
    if ((at = json_skip_string(at, failure)) == NULL)
        return NULL;
    at = json_skip_space(at);
    return *at == ':' ? json_skip_space(at + 1) : json_fail(failure, at, "expected \":\"");
}

/*
 * Each round of the loop takes an opening bracket or a scalar, then any brackets that close after
 * it, then a comma unless a container has just opened, and in an object the next key.
 */
const char *
json_skip_value(const char *at, json_failure *failure)
{
    char closers[JSON_MAX_DEPTH]; /* ']' or '}' for each open container */
    size_t depth = 0;

    for (;;)
    {
        bool opened = *at == '[' || *at == '{';

        if (opened && depth == JSON_MAX_DEPTH)
            return json_fail(failure, at,
                             "nesting is deeper than " VALUE_TEXT(JSON_MAX_DEPTH) " levels");
        if (opened)
            closers[depth++] = *at++ == '[' ? ']' : '}';
        else if ((at = *at == '"' ? json_skip_string(at, failure) : json_skip_bare(at, failure)) ==
                 NULL)
            return NULL;

        for (; depth > 0 && *(at = json_skip_space(at)) == closers[depth - 1]; depth--, at++)
            opened = false;
        if (depth == 0)
            return at;

        if (!opened && *at != ',')
            return json_fail(failure, at,
                             closers[depth - 1] == ']' ? "expected \",\" or \"]\""
                                                       : "expected \",\" or \"}\"");
        if (!opened)
            at = json_skip_space(at + 1);
        if (closers[depth - 1] == '}' && (at = skip_key(at, failure)) == NULL)
            return NULL;
    }
}
