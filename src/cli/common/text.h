/*
 * text.h: memory and strings for the command.  Running out of memory is fatal here.
 */
#ifndef HAUL_TEXT_H
#define HAUL_TEXT_H

#include "cli/common/message.h"

#include <stdarg.h>

/* Zeroed memory. */
void *haul_alloc(size_t count, size_t size);
void *haul_resize(void *memory, size_t count, size_t size);

/* Returns memory, unless it is NULL: for the core's constructors. */
void *haul_need(void *memory);

/* A string from malloc. */
char *haul_string(const char *format, ...) haul_printf(1);
char *haul_vstring(const char *format, va_list arguments);

/* These append to a buffer, and leave a NUL after its length. */
void haul_put(haul_buffer *buffer, const char *data, size_t length);
void haul_putf(haul_buffer *buffer, const char *format, ...) haul_printf(2);

/* Appends a name in double quotes, or a value as a string constant that any setting reads alike. */
void haul_put_name(haul_buffer *buffer, const char *name);
void haul_put_literal(haul_buffer *buffer, const char *value);

/* The same, as strings from malloc. */
char *haul_quote_name(const char *name);
char *haul_quote_literal(const char *value);

/* A user's query, fit to go in brackets: without its semicolon, and with any comment ended. */
char *haul_bare_query(const char *sql);

/* A growing list of strings that it does not own.  Zeroed, it is empty. */
typedef struct haul_strings
{
    const char **items;
    size_t count;
} haul_strings;

void haul_strings_add(haul_strings *list, const char *item);

/* "" for one, otherwise "s". */
const char *haul_plural(uint64_t count);

#endif
