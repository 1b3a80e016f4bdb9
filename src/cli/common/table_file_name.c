/*
 * table_file_name.c: escapes the names of a schema and a table for a file's name, and reads them
 * back.  Different tables always get different stems, and no stem is that of a hidden file.
 */
#include "cli/common/table_file_name.h"

#include <ctype.h>
#include <stdlib.h>

/* The escape itself, the two separators, and what the file systems of Windows refuse. */
#define UNSAFE_CHARACTERS "%./\\:*?\"<>|\x7F"

#define ESCAPE_LENGTH 3

/* Appends a name with its escapes.  A leading dash gets one, since it would pass for an option. */
static void
put_escaped_name(haul_buffer *stem, const char *name)
{
    for (const char *at = name; *at != '\0'; at++)
        if ((unsigned char) *at < ' ' || strchr(UNSAFE_CHARACTERS, *at) != NULL ||
            (*at == '-' && at == name))
            haul_putf(stem, "%%%02X", (unsigned char) *at);
        else
            haul_put(stem, at, 1);
}

char *
haul_table_file_stem(const char *schema, const char *table)
{
    haul_buffer stem = {0};

    if (schema != NULL)
    {
        put_escaped_name(&stem, schema);
        haul_put(&stem, ".", 1);
    }
    put_escaped_name(&stem, table);
    return stem.data;
}

/* The byte that an escape at `at` stands for, or 0 if there is no escape. */
static char
escaped_byte(const char *at, const char *end)
{
    if (end - at < ESCAPE_LENGTH || at[0] != '%' || !isxdigit((unsigned char) at[1]) ||
        !isxdigit((unsigned char) at[2]))
        return '\0';
    return (char) strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
}

/* Returns the name that the bytes from `at` to `end` spell, from malloc. */
static char *
unescaped_name(const char *at, const char *end)
{
    char *name = haul_alloc((size_t) (end - at) + 1, 1);

    for (char *out = name; at < end; out++)
    {
        *out = escaped_byte(at, end);
        if (*out != '\0')
            at += ESCAPE_LENGTH;
        else
            *out = *at++;
    }
    return name;
}

bool
haul_parse_table_file_stem(const char *name, size_t length, char **schema, char **table)
{
    const char *end = name + length;
    const char *dot = memchr(name, '.', length);
    const char *last = dot != NULL ? dot + 1 : name;

    if (dot == name || last == end || memchr(last, '.', (size_t) (end - last)) != NULL)
        return false;
    *schema = dot != NULL ? unescaped_name(name, dot) : NULL;
    *table = unescaped_name(last, end);
    return true;
}
