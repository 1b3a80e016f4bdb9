/*
 * normalize.c: the changes to values that the command asks for, and that COPY never makes.
 */
#include "jsonl.h"

#define ESCAPED_NUL "\\u0000"
#define ESCAPED_NUL_LENGTH (sizeof(ESCAPED_NUL) - 1)

const char *
jsonl_strip_nuls(const char *line, size_t length, haul_arena *arena)
{
    const char *end = line + length;
    char *copy;

    if (memmem(line, length, ESCAPED_NUL, ESCAPED_NUL_LENGTH) == NULL)
        return line;
    if ((copy = haul_arena_reserve(arena, length)) == NULL)
        return NULL;
    while (line < end)
        if (memcmp(line, ESCAPED_NUL, ESCAPED_NUL_LENGTH) == 0)
            line += ESCAPED_NUL_LENGTH;
        else
        {
            /* An escaped backslash starts no escape of its own. */
            if (line[0] == '\\' && line[1] == '\\')
                *arena->next++ = *line++;
            *arena->next++ = *line++;
        }
    return copy;
}

const char *
jsonl_trim_number(const char *at, const char *end)
{
    const char *zeros = end;

    while (zeros > at && zeros[-1] == '0')
        zeros--;
    return zeros > at && zeros[-1] == '.' ? zeros - 1 : end;
}
