/*
 * json.c: the less common tokens: escapes, and nested values.
 *
 * Nothing here recurses, since it runs on threads with small stacks.
 */
#include "json.h"

const char json_nul_problem[] = "\\u0000 cannot be converted to text";

#define STRINGIFY(value) #value
#define SPELL(macro) STRINGIFY(macro)

/* What the byte after a backslash stands for, and the reverse. */
static const char unescaped[256] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                    ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
static const char escaped[256] = {['"'] = '"',  ['\\'] = '\\', ['\b'] = 'b', ['\f'] = 'f',
                                  ['\n'] = 'n', ['\r'] = 'r',  ['\t'] = 't'};

/* The code unit of a \uXXXX, or -1. */
static int32_t
code_unit(const char *at)
{
    int32_t unit = 0;

    if (at[0] != '\\' || at[1] != 'u')
        return -1;
    for (int i = 2; i < 6; i++)
    {
        int letter = at[i] | 0x20;

        if (json_is_digit(at[i]))
            unit = unit << 4 | (at[i] - '0');
        else if (letter >= 'a' && letter <= 'f')
            unit = unit << 4 | (letter - 'a' + 10);
        else
            return -1;
    }
    return unit;
}

const char *
json_skip_string(const char *at, json_fault *fault)
{
    for (at = json_skip_plain(at + 1); *at == '\\'; at = json_skip_plain(at))
        if (unescaped[(unsigned char) at[1]] != 0)
            at += 2;
        else if (code_unit(at) >= 0)
            at += 6;
        else
            return json_fail(fault, at, "invalid escape sequence");

    if (*at == '"')
        return at + 1;
    if (*at == '\n' || (*at == '\r' && at[1] == '\n'))
        return json_fail(fault, at, "the line ends inside a string");
    return json_fail(fault, at, "a control character in a string is not escaped");
}

static char *
put_utf8(int32_t code, char *to)
{
    static const unsigned char leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    int trailers = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

    *to++ = (char) (leads[trailers] | code >> 6 * trailers);
    while (trailers-- > 0)
        *to++ = (char) (0x80 | (code >> 6 * trailers & 0x3f));
    return to;
}

/* Reads a \uXXXX, or a surrogate pair of them. */
static const char *
read_code_point(const char *at, int32_t *code, json_fault *fault)
{
    int32_t low;

    *code = code_unit(at);
    if (*code == 0)
        return json_fail(fault, at, json_nul_problem);
    if ((*code & 0xf800) != 0xd800)
        return at + 6;
    low = code_unit(at + 6);
    if (*code >= 0xdc00 || low < 0xdc00 || low > 0xdfff)
        return json_fail(fault, at, "a Unicode surrogate is not paired");
    *code = 0x10000 + ((*code & 0x3ff) << 10 | (low & 0x3ff));
    return at + 12;
}

char *
json_unescape(const char *at, char *to, json_fault *fault)
{
    for (at++;;)
    {
        json_bytes bytes = json_load(at);
        size_t count = json_plain_bytes(bytes);
        int32_t code;

        memcpy(to, &bytes, sizeof(bytes));
        at += count;
        to += count;
        if (count == JSON_VECTOR)
            continue;
        if (*at == '"')
            return to;
        if (at[1] != 'u')
        {
            *to++ = unescaped[(unsigned char) at[1]];
            at += 2;
        }
        else if ((at = read_code_point(at, &code, fault)) != NULL)
            to = put_utf8(code, to);
        else
            return NULL;
    }
}

const char *
json_read_escaped(const char *at, haul_arena *arena, haul_cell *cell, json_fault *fault)
{
    const char *end = json_skip_string(at, fault);
    char *text;
    char *text_end;

    if (end == NULL)
        return NULL;
    text = haul_arena_reserve(arena, (size_t) (end - at));
    if (text == NULL)
        return json_fail(fault, at, NULL);
    text_end = json_unescape(at, text, fault);
    if (text_end == NULL)
        return NULL;
    arena->next = text_end;
    *cell = (haul_cell){.data = text, .length = (uint32_t) (text_end - text)};
    return end;
}

/* Passes a key and its colon, and stops at the value. */
static const char *
skip_key(const char *at, json_fault *fault)
{
    if (*at != '"')
        return json_fail(fault, at, "expected a key");
    if ((at = json_skip_string(at, fault)) == NULL)
        return NULL;
    at = json_skip_space(at);
    return *at == ':' ? json_skip_space(at + 1) : json_fail(fault, at, "expected \":\"");
}

const char *
json_skip_value(const char *at, json_fault *fault)
{
    char closers[JSON_MAX_DEPTH];
    size_t depth = 0;

    for (;;)
    {
        bool opened = *at == '[' || *at == '{';

        if (opened && depth == JSON_MAX_DEPTH)
            return json_fail(fault, at, "nesting is deeper than " SPELL(JSON_MAX_DEPTH) " levels");
        if (opened)
            closers[depth++] = *at++ == '[' ? ']' : '}';
        else if ((at = *at == '"' ? json_skip_string(at, fault) : json_skip_bare(at, fault)) ==
                 NULL)
            return NULL;

        for (; depth > 0 && *(at = json_skip_space(at)) == closers[depth - 1]; depth--, at++)
            opened = false;
        if (depth == 0)
            return at;

        if (!opened && *at != ',')
            return json_fail(fault, at,
                             closers[depth - 1] == ']' ? "expected \",\" or \"]\""
                                                       : "expected \",\" or \"}\"");
        if (!opened)
            at = json_skip_space(at + 1);
        if (closers[depth - 1] == '}' && (at = skip_key(at, fault)) == NULL)
            return NULL;
    }
}

char *
json_escape_byte(char byte, char *to)
{
    *to++ = '\\';
    if (escaped[(unsigned char) byte] != 0)
    {
        *to++ = escaped[(unsigned char) byte];
        return to;
    }
    *to++ = 'u';
    *to++ = '0';
    *to++ = '0';
    *to++ = (char) ('0' + (byte >> 4));
    *to++ = "0123456789abcdef"[byte & 0xf];
    return to;
}

char *
json_quote(const char *text, size_t length, char *to)
{
    *to++ = '"';
    for (size_t i = 0; i < length; i++)
        if (json_needs_escape(text[i]))
            to = json_escape_byte(text[i], to);
        else
            *to++ = text[i];
    *to++ = '"';
    return to;
}
