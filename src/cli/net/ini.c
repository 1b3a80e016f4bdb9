/*
 * ini.c: reads "[section]" and "key = value" lines, and passes over all others.
 */
#include "cli/net/ini.h"

#include <ctype.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

typedef struct span
{
    const char *start, *end;
} span;

static span
trimmed(const char *start, const char *end)
{
    while (start < end && isspace((unsigned char) *start))
        start++;
    while (end > start && isspace((unsigned char) end[-1]))
        end--;
    return (span){start, end};
}

/* Whether the text is these words, with any white space between them and any double quotes. */
static bool
says(span text, const char *words)
{
    for (const char *at = text.start; at < text.end; at++)
    {
        bool is_space = isspace((unsigned char) *at);

        if (*at == '"' || (is_space && at > text.start && isspace((unsigned char) at[-1])))
            continue;
        if (*words++ != (is_space ? ' ' : *at))
            return false;
    }
    return *words == '\0';
}

/* Where a line ends, or else its comment begins. */
static const char *
end_of_content(const char *line)
{
    const char *at = line;

    while (*at != '\0' && *at != '\n' &&
           !((*at == '#' || *at == ';') && (at == line || isspace((unsigned char) at[-1]))))
        at++;
    return at;
}

const char *
haul_ini_find(const char *text, const char *section, const char *parent, const char *key,
              size_t *length)
{
    span found = {0};
    bool in_section = false;
    bool in_parent = false;
    ptrdiff_t outer_indent = PTRDIFF_MAX; /* of the last key that is not nested */

    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    for (const char *next; *text != '\0'; text = next + (*next != '\0'))
    {
        span line = trimmed(text, end_of_content(text));
        const char *sign = memchr(line.start, '=', (size_t) (line.end - line.start));
        bool is_nested = line.start - text > outer_indent;

        next = strchrnul(text, '\n');
        if (line.end - line.start >= 2 && *line.start == '[' && line.end[-1] == ']')
        {
            in_section = says(trimmed(line.start + 1, line.end - 1), section);
            outer_indent = PTRDIFF_MAX;
            continue;
        }
        if (!in_section || sign == NULL)
            continue;
        if (!is_nested)
        {
            outer_indent = line.start - text;
            in_parent = parent != NULL && says(trimmed(line.start, sign), parent);
        }
        if ((is_nested ? in_parent : parent == NULL) && says(trimmed(line.start, sign), key))
            found = trimmed(sign + 1, line.end);
    }
    *length = found.start != NULL ? (size_t) (found.end - found.start) : 0;
    return found.start;
}
