/*
 * join.h: what the text and CSV writers share: finding cells that need escapes, and joining cells
 * into lines.
 *
 * Both writers work in two steps.  They first replace the few cells that need escaping, a column
 * at a time, and then join the cells row by row without looking at their bytes.  Both steps read
 * whole vectors, and so rely on the padding after every cell.
 */
#ifndef HAUL_JOIN_H
#define HAUL_JOIN_H

#include "pg_haul/format.h"

#include <stdlib.h>

/* A cell up to this long is copied with no loop, into room that was set aside for every cell. */
#define JOIN_SHORT_CELL 32

typedef unsigned char join_bytes __attribute__((vector_size(16)));
typedef uint64_t join_words __attribute__((vector_size(16)));

typedef struct line_style
{
    const haul_setup *setup;
    char delimiter;
    const char *null;
    size_t null_length;
} line_style;

static inline const char *
option_or(const haul_setup *setup, const char *name, const char *otherwise)
{
    const haul_option *option = haul_find_option(setup, name);

    return option != NULL && option->value != NULL ? option->value : otherwise;
}

static inline line_style
line_style_of(const haul_setup *setup, const char *usual_delimiter, const char *usual_null)
{
    const char *null = option_or(setup, "null", usual_null);

    return (line_style){setup, option_or(setup, "delimiter", usual_delimiter)[0], null,
                        strlen(null)};
}

static inline bool
out_of_memory(const haul_setup *setup, haul_error *error)
{
    return setup->host->fail(error, HAUL_ERROR_MEMORY, "out of memory");
}

/* Whether the byte can occur in a column that is marked plain. */
static inline bool
is_plain_byte(char c)
{
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
           (c != '\0' && strchr(" +-.:/", c) != NULL);
}

/* Whether any of the cell's bytes is a, b or a control character. */
static inline bool
holds_special(const haul_host *host, const haul_cell *cell, char a, char b)
{
    const join_bytes places = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    join_words found = {0, 0};

    if (cell->length > 64)
        return host->find(cell->data, cell->length, a, b, ' ') < cell->length;
    for (uint32_t at = 0; at < cell->length; at += sizeof(join_bytes))
    {
        join_bytes bytes;

        memcpy(&bytes, cell->data + at, sizeof(bytes));
        found |= (join_words) (((bytes == (unsigned char) a) | (bytes == (unsigned char) b) |
                                (bytes < ' ')) &
                               (places < (unsigned char) (cell->length - at)));
    }
    return (found[0] | found[1]) != 0;
}

/* The state and the length in one number, which is just the length for a value. */
static inline uint64_t
state_and_length(const haul_cell *cell)
{
    return (uint64_t) cell->state << 32 | cell->length;
}

/*
 * Writes a NULL or a long cell at `to`, and makes sure that `room` more bytes follow it.  Returns
 * where it ends, in a buffer that may have moved, or NULL.
 */
static inline char *
join_unusual_cell(const line_style *style, const haul_cell *cell, haul_buffer *out, char *to,
                  size_t room)
{
    bool is_null = cell->state == HAUL_CELL_NULL;
    size_t length = is_null ? style->null_length : cell->length;

    if ((size_t) (out->data + out->capacity - to) <= length + room)
    {
        out->length = (size_t) (to - out->data);
        to = style->setup->host->reserve(out, length + room);
        if (to == NULL)
            return NULL;
    }
    if (length > 0)
        memcpy(to, is_null ? style->null : cell->data, length);
    return to + length;
}

static inline bool
join_lines(const line_style *style, haul_batch *batch, haul_buffer *out, haul_error *error)
{
    const size_t columns = style->setup->column_count;
    const size_t rows = batch->rows;
    const size_t row_room = columns * (JOIN_SHORT_CELL + 1) + 1;
    const char delimiter = style->delimiter;
    haul_cell *const *const cells = batch->cells;
    uint32_t *const row_end = batch->row_end;
    char *to = style->setup->host->reserve(out, rows * row_room);

    if (to == NULL)
        return out_of_memory(style->setup, error);
    for (size_t row = 0; row < rows; row++)
    {
        for (size_t column = 0; column < columns; column++)
        {
            const haul_cell *cell = &cells[column][row];
            uint64_t length = state_and_length(cell);

            if (__builtin_expect(length <= JOIN_SHORT_CELL, 1))
            {
                memcpy(to, cell->data, JOIN_SHORT_CELL);
                to += length;
            }
            else if ((to = join_unusual_cell(style, cell, out, to, (rows - row) * row_room)) ==
                     NULL)
                return out_of_memory(style->setup, error);
            *to++ = delimiter;
        }
        to += columns == 0;
        to[-1] = '\n';
        row_end[row] = (uint32_t) (to - out->data);
    }
    out->length = (size_t) (to - out->data);
    return out->length <= UINT32_MAX || out_of_memory(style->setup, error);
}

/*
 * Writes the line of column names, if the options ask for one.  spell() writes a name as a field,
 * in at most twice its length and two more bytes, and returns the field's end.
 */
static inline bool
write_header(const line_style *style, char *(*spell)(const void *, const char *, size_t, char *),
             const void *state, haul_stream *output, haul_error *error)
{
    const haul_setup *setup = style->setup;
    size_t room = 1;
    char *line;
    char *to;
    bool written;

    if (strcmp(option_or(setup, "header", "false"), "false") == 0)
        return true;
    for (size_t column = 0; column < setup->column_count; column++)
        room += 2 * strlen(setup->columns[column].name) + 3;
    to = line = malloc(room);
    if (line == NULL)
        return out_of_memory(setup, error);
    for (size_t column = 0; column < setup->column_count; column++)
    {
        if (column > 0)
            *to++ = style->delimiter;
        to = spell(state, setup->columns[column].name, strlen(setup->columns[column].name), to);
    }
    *to++ = '\n';
    written = output->write(output, line, (size_t) (to - line), error);
    free(line);
    return written;
}

#endif
