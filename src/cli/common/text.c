/*
 * text.c: allocation and string building.
 */
#include "cli/common/text.h"

#include <stdio.h>
#include <stdlib.h>

void *
haul_need(void *memory)
{
    if (memory == NULL)
        haul_throw(HAUL_EXIT_FAILED, "out of memory");
    return memory;
}

void *
haul_alloc(size_t count, size_t size)
{
    return haul_need(calloc(haul_max(count, 1), size));
}

void *
haul_resize(void *memory, size_t count, size_t size)
{
    return haul_need(reallocarray(memory, haul_max(count, 1), size));
}

char *
haul_vstring(const char *format, va_list arguments)
{
    char *string;

    return haul_need(vasprintf(&string, format, arguments) < 0 ? NULL : string);
}

char *
haul_string(const char *format, ...)
{
    va_list arguments;
    char *string;

    va_start(arguments, format);
    string = haul_vstring(format, arguments);
    va_end(arguments);
    return string;
}

void
haul_put(haul_buffer *buffer, const char *data, size_t length)
{
    char *room = haul_need(haul_buffer_reserve(buffer, length + 1));

    if (length > 0)
        memcpy(room, data, length);
    room[length] = '\0';
    buffer->length += length;
}

void
haul_putf(haul_buffer *buffer, const char *format, ...)
{
    va_list arguments;
    char *string;
    int length;

    va_start(arguments, format);
    length = vasprintf(&string, format, arguments);
    va_end(arguments);
    haul_put(buffer, haul_need(length < 0 ? NULL : string), (size_t) length);
    free(string);
}

void
haul_put_escaped(haul_buffer *buffer, const char *text, char quote, char escape)
{
    haul_put(buffer, &quote, 1);
    for (; *text != '\0'; text++)
    {
        if (*text == quote || *text == escape)
            haul_put(buffer, &escape, 1);
        haul_put(buffer, text, 1);
    }
    haul_put(buffer, &quote, 1);
}

void
haul_put_double_quoted(haul_buffer *buffer, const char *text)
{
    haul_put_escaped(buffer, text, '"', '"');
}

char *
haul_double_quoted(const char *text)
{
    haul_buffer quoted = {0};

    haul_put_double_quoted(&quoted, text);
    return quoted.data;
}

char *
haul_bare_query(const char *sql)
{
    size_t length = strlen(sql);

    while (length > 0 && strchr("; \t\r\n", sql[length - 1]) != NULL)
        length--;
    return haul_string("%.*s\n", (int) length, sql);
}

void
haul_strings_add(haul_strings *list, const char *item)
{
    list->items = haul_resize(list->items, list->count + 1, sizeof(*list->items));
    list->items[list->count++] = item;
}

const char *
haul_strings_join(haul_arena *arena, const haul_strings *list, const char *separator)
{
    size_t size = 1;
    char *joined, *end;

    if (list->count == 0)
        return "";
    for (size_t i = 0; i < list->count; i++)
        size += strlen(separator) + strlen(list->items[i]);
    end = joined = haul_need(haul_arena_take(arena, size));
    for (size_t i = 0; i < list->count; i++)
        end = stpcpy(stpcpy(end, i > 0 ? separator : ""), list->items[i]);
    return joined;
}

const char *
haul_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
