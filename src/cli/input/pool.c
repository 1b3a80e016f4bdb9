/*
 * pool.c: small allocations that are freed together.
 */
#include "cli/input/pool.h"

#include "cli/common/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct haul_pool_entry
{
    struct haul_pool_entry *older;
    max_align_t data[];
} haul_pool_entry;

void *
haul_pool_array(haul_pool *pool, size_t count, size_t size)
{
    haul_pool_entry *entry = haul_alloc(1, sizeof(*entry) + count * size + HAUL_PADDING);

    entry->older = pool->newest;
    pool->newest = entry;
    return entry->data;
}

char *
haul_pool_text(haul_pool *pool, const char *data, size_t length)
{
    char *text = haul_pool_array(pool, length + 1, 1);

    if (length > 0)
        memcpy(text, data, length);
    return text;
}

char *
haul_pool_format(haul_pool *pool, const char *format, ...)
{
    va_list arguments;
    size_t size;
    char *text;

    va_start(arguments, format);
    size = (size_t) vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    text = haul_pool_array(pool, size, 1);
    va_start(arguments, format);
    (void) vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

void
haul_pool_free(haul_pool *pool)
{
    while (pool->newest != NULL)
    {
        haul_pool_entry *older = pool->newest->older;

        free(pool->newest);
        pool->newest = older;
    }
}

void
haul_pool_push(haul_pool *pool, const char ***list, size_t *count, const char *item)
{
    /* The list is full whenever its length is a power of two. */
    if ((*count & (*count - 1)) == 0)
    {
        const char **longer = haul_pool_array(pool, haul_max(2 * *count, 1), sizeof(char *));

        for (size_t i = 0; i < *count; i++)
            longer[i] = (*list)[i];
        *list = longer;
    }
    (*list)[(*count)++] = haul_pool_text(pool, item, strlen(item));
}
