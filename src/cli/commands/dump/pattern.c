/*
 * pattern.c: turns a pattern into regular expressions.  Compare patternToSQLRegex(), whose library
 * not every installation has.
 *
 * Outside double quotes, letters are folded to lower case, * and ? are a shell's wildcards, and the
 * other operators of a regular expression keep their meaning, except for the dot and $.
 */
#include "cli/commands/dump/pattern.h"

#include <ctype.h>

#define OPERATORS "|*+?()[]{}.^$\\"

/* The operators that let several names match. */
#define WILDCARDS "|*+?[{"

/* Returns the expression so far, anchored at both ends, and empties the buffer. */
static const char *
take_expression(haul_arena *arena, haul_buffer *expression)
{
    const char *anchored =
        haul_arena_format(arena, "^(%s)$", expression->length > 0 ? expression->data : "");

    expression->length = 0;
    return anchored;
}

haul_name_pattern
haul_parse_name_pattern(haul_arena *arena, const char *text)
{
    haul_name_pattern pattern = {0};
    haul_buffer expression = {0};
    bool in_quotes = false;

    for (const char *at = text; *at != '\0'; at++)
    {
        pattern.has_wildcards |= !in_quotes && strchr(WILDCARDS, *at) != NULL;
        if (*at == '"' && in_quotes && at[1] == '"')
            haul_put(&expression, at++, 1);
        else if (*at == '"')
            in_quotes = !in_quotes;
        else if (*at == '.' && !in_quotes && pattern.schema == NULL)
            pattern.schema = take_expression(arena, &expression);
        else if (strchr(in_quotes ? OPERATORS : ".$", *at) != NULL)
            haul_putf(&expression, "\\%c", *at);
        else if (in_quotes)
            haul_put(&expression, at, 1);
        else if (*at == '*' || *at == '?')
            haul_putf(&expression, *at == '*' ? ".*" : ".");
        else
            haul_putf(&expression, "%c", tolower((unsigned char) *at));
    }
    pattern.name = take_expression(arena, &expression);
    haul_buffer_free(&expression);
    return pattern;
}
