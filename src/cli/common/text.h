/*
 * text.h: memory and strings for the command.  Whatever allocates here throws when memory runs out.
 */
#ifndef HAUL_TEXT_H
#define HAUL_TEXT_H

#include "cli/common/failure.h"

#include <stdarg.h>

/* calloc() and reallocarray().  A count of zero still gives memory. */
void *haul_alloc(size_t count, size_t size);
void *haul_resize(void *memory, size_t count, size_t size);

/* Returns `memory`, or throws if it is NULL.  This wraps constructors that can only lack memory. */
void *haul_need(void *memory);

/* These format a string, which is from malloc. */
char *haul_string(const char *format, ...) haul_printf(1);
char *haul_vstring(const char *format, va_list arguments);

/* These append to a buffer, and leave a NUL after its last byte. */
void haul_put(haul_buffer *buffer, const char *data, size_t length);
void haul_putf(haul_buffer *buffer, const char *format, ...) haul_printf(2);

/* Appends text between two quotes, with `escape` before each quote or escape within. */
void haul_put_escaped(haul_buffer *buffer, const char *text, char quote, char escape);

/*
 * These put text in double quotes and double the quotes within, as both CSV and SQL's names do.
 * The second returns a string from malloc.  With a connection at hand, use haul_sql_name().
 */
void haul_put_double_quoted(haul_buffer *buffer, const char *text);
char *haul_double_quoted(const char *text);

/*
 * Returns a user's query in a form that can go in parentheses, from malloc.  The form has no final
 * semicolon, and ends in a newline in case the query ends in a comment.
 */
char *haul_bare_query(const char *sql);

/* A growing list of strings, which the list does not own.  A zeroed list is empty. */
typedef struct haul_strings
{
    const char **items;
    size_t count;
} haul_strings;

void haul_strings_add(haul_strings *list, const char *item);

/*
 * Joins the items into one string in the arena, in which haul_arena_push() must have made the list.
 */
const char *haul_strings_join(haul_arena *arena, const haul_strings *list, const char *separator);

/* The ending of a regular plural: "" for a count of one, and otherwise "s". */
const char *haul_plural(uint64_t count);

#endif
