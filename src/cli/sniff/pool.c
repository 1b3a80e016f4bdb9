/*
 * pool.c: small allocations that are freed together, and the wording of problems.
 */
#include "cli/sniff/pool.h"

#include "cli/text.h"

#include <inttypes.h>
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

bool
haul_refuse(haul_problem *problem, haul_error_kind kind, uint64_t line, const char *format, ...)
{
    va_list arguments;

    problem->kind = kind;
    problem->line = line;
    problem->hint[0] = '\0';
    va_start(arguments, format);
    (void) vsnprintf(problem->message, sizeof(problem->message), format, arguments);
    va_end(arguments);
    return false;
}

bool
haul_advise(haul_problem *problem, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    (void) vsnprintf(problem->hint, sizeof(problem->hint), format, arguments);
    va_end(arguments);
    return false;
}

bool
haul_refuse_for(haul_problem *problem, const haul_error *error, uint64_t line)
{
    if (error->system_errno != 0)
        haul_refuse(problem, error->kind, line, "%s: %s", error->message,
                    strerror(error->system_errno));
    else
        haul_refuse(problem, error->kind, line, "%s", error->message);
    return haul_advise(problem, "%s", error->hint);
}

void
haul_problem_die(const haul_problem *problem)
{
    haul_exit status = problem->kind == HAUL_ERROR_DATA     ? HAUL_EXIT_DATA
                       : problem->kind == HAUL_ERROR_OPTION ? HAUL_EXIT_USAGE
                                                            : HAUL_EXIT_FAILED;
    char line[32] = "";

    if (problem->line > 0)
        (void) snprintf(line, sizeof(line), ", line %" PRIu64, problem->line);
    haul_die(status, "%s%s: %s%s%s", problem->file, line, problem->message,
             problem->hint[0] != '\0' ? "\nhint: " : "", problem->hint);
}

size_t
haul_clip(const char *data, size_t length, size_t limit)
{
    if (length <= limit)
        return length;
    while (limit > 0 && ((unsigned char) data[limit] & 0xC0) == 0x80)
        limit--;
    return limit;
}

haul_excerpt
haul_excerpt_of(const char *data, size_t length)
{
    haul_excerpt excerpt = {{0}};
    size_t kept = haul_clip(data, length, sizeof(excerpt.text) - sizeof("..."));

    for (size_t i = 0; i < kept; i++)
    {
        excerpt.text[i] = data[i];
        if ((unsigned char) data[i] < ' ' || data[i] == 0x7F)
            excerpt.text[i] = '?';
    }
    if (kept < length)
        memcpy(excerpt.text + kept, "...", sizeof("..."));
    return excerpt;
}
