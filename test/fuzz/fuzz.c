/*
 * fuzz.c: the small helpers of fuzz.h: checks, memory and input.
 */
#include "fuzz.h"

#include <stdio.h>
#include <stdlib.h>

void
fuzz_fail(const char *file, int line, const char *condition)
{
    (void) fprintf(stderr, "%s:%d: expected %s\n", file, line, condition);
    abort();
}

uint8_t
fuzz_take(const uint8_t **data, size_t *size)
{
    if (*size == 0)
        return 0;
    --*size;
    return *(*data)++;
}

char *
fuzz_padded(const void *data, size_t size, char filler)
{
    char *copy = malloc(size + HAUL_PADDING);

    FUZZ_CHECK(copy != NULL);
    if (size > 0)
        memcpy(copy, data, size);
    memset(copy + size, filler, HAUL_PADDING);
    return copy;
}

static haul_buffer kept;

void *
fuzz_keep(void *memory)
{
    FUZZ_CHECK(memory != NULL && haul_buffer_append(&kept, &memory, sizeof(memory)));
    return memory;
}

void
fuzz_free_kept(void)
{
    for (size_t at = 0; at < kept.length; at += sizeof(void *))
        free(*(void **) (kept.data + at));
    haul_buffer_free(&kept);
}

size_t
fuzz_cells(const uint8_t *data, size_t size, haul_cell *cells)
{
    const uint8_t *end = data + size;

    for (size_t count = 1;; count++)
    {
        const uint8_t *bar =
            count < FUZZ_MOST_CELLS ? memchr(data, '|', (size_t) (end - data)) : NULL;
        size_t length = (size_t) ((bar != NULL ? bar : end) - data);

        if (length == 2 && memcmp(data, "\\N", 2) == 0)
            *cells++ = (haul_cell){.state = HAUL_CELL_NULL};
        else
            *cells++ = (haul_cell){.data = fuzz_keep(fuzz_padded(data, length, '7')),
                                   .length = (uint32_t) length};
        if (bar == NULL)
            return count;
        data = bar + 1;
    }
}

haul_setup
fuzz_text_table(size_t columns, const haul_option *options, size_t option_count)
{
    static const char *const names[] = {"a", "b", "c", "d"};
    static haul_column table[haul_lengthof(names)];

    for (size_t i = 0; i < haul_lengthof(names); i++)
        table[i] = (haul_column){names[i], "text", HAUL_TYPE_TEXT, .typmod = -1};
    return (haul_setup){NULL, table, columns, options, option_count};
}
