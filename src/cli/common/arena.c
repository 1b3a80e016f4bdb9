/*
 * arena.c: arrays, strings and lists in an arena.
 */
#include "cli/common/arena.h"

#include <stdlib.h>

void *
haul_arena_array(haul_arena *arena, size_t count, size_t size)
{
    if (arena->grow == NULL)
        haul_arena_init(arena);
    return memset(haul_need(haul_arena_take(arena, count * size)), 0, count * size);
}

char *
haul_arena_text(haul_arena *arena, const char *data, size_t length)
{
    char *text = haul_arena_array(arena, length + 1, 1);

    if (length > 0)
        memcpy(text, data, length);
    return text;
}

static char *
format_in(haul_arena *arena, const char *format, va_list arguments)
{
    char *text = haul_vstring(format, arguments);
    char *kept = haul_arena_text(arena, text, strlen(text));

    free(text);
    return kept;
}

char *
haul_arena_format(haul_arena *arena, const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    text = format_in(arena, format, arguments);
    va_end(arguments);
    return text;
}

void
haul_arena_push(haul_arena *arena, haul_strings *list, const char *format, ...)
{
    va_list arguments;

    /* The list doubles, so it is full whenever its length is 0 or a power of two. */
    if ((list->count & (list->count - 1)) == 0)
    {
        const char **longer = haul_arena_array(arena, haul_max(2 * list->count, 1), sizeof(char *));

        for (size_t i = 0; i < list->count; i++)
            longer[i] = list->items[i];
        list->items = longer;
    }
    va_start(arguments, format);
    list->items[list->count++] = format_in(arena, format, arguments);
    va_end(arguments);
}
