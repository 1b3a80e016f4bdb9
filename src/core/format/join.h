/*
 * join.h: what the built-in writers share: finding bytes that need escapes, and joining cells.
 *
 * The text and CSV writers work in two steps.  They first replace the few cells that need escaping,
 * a column at a time, and then join the cells row by row without looking at their bytes.  Both
 * steps read whole vectors, and so rely on the padding after every cell.
 */
#ifndef HAUL_JOIN_H
#define HAUL_JOIN_H

#include "pg_haul/format.h"

#include <stdlib.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* The bytes in a vector. */
#define JOIN_VECTOR 16

typedef unsigned char join_bytes __attribute__((vector_size(JOIN_VECTOR)));

#define join_inline static inline __attribute__((always_inline))

/* The bytes to look for: a, b, and all below limit.  Each fills a vector. */
typedef struct byte_set
{
    join_bytes a;
    join_bytes b;
    join_bytes limit;
} byte_set;

join_inline byte_set
byte_set_of(char a, char b, unsigned char limit)
{
    const join_bytes zeros = {0};

    return (byte_set){zeros + (unsigned char) a, zeros + (unsigned char) b, zeros + limit};
}

/*
 * Writes a column's name as a field, in at most twice its length and two more bytes, and returns
 * the field's end.  Both sides are padded.
 */
typedef char *(*name_writer)(const void *state, const haul_cell *name, char *to);

/* What the text and CSV writers share.  It is the first member of the state of each. */
typedef struct line_style
{
    const haul_setup *setup;
    name_writer write_name;
    char delimiter;
    haul_cell null;               /* the marker, which is a C string and so is not padded */
    char short_null[JOIN_VECTOR]; /* a padded copy, if it fits */
} line_style;

/*
 * Returns a writer's state of that size, zeroed but for its line_style; or NULL with an error.
 * delimiter and null are the format's defaults.
 */
static inline void *
open_line_writer(const haul_setup *setup, size_t size, const char *delimiter, const char *null,
                 name_writer write_name, haul_error *error)
{
    line_style *style = calloc(1, size);

    if (style == NULL)
    {
        haul_out_of_memory(setup->host, error);
        return NULL;
    }
    style->setup = setup;
    style->write_name = write_name;
    style->delimiter = haul_option_value(setup, "delimiter", delimiter)[0];
    style->null.data = haul_option_value(setup, "null", null);
    style->null.length = (uint32_t) strlen(style->null.data);
    if (style->null.length <= JOIN_VECTOR)
        memcpy(style->short_null, style->null.data, style->null.length);
    return style;
}

/* Whether the byte can occur in a column that has haul_column.plain set. */
static inline bool
is_plain_byte(char c)
{
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
           (c != '\0' && strchr(" +-.:/", c) != NULL);
}

/* The offset of the first byte of the set in one vector, or JOIN_VECTOR. */
join_inline size_t
find_in_vector(const char *data, byte_set set)
{
    typedef uint64_t words __attribute__((vector_size(JOIN_VECTOR)));
    join_bytes bytes;
    words found;

    memcpy(&bytes, data, sizeof(bytes));
    found = (words) ((bytes == set.a) | (bytes == set.b) | (bytes < set.limit));
#ifdef __SSE2__
    return (size_t) __builtin_ctz((unsigned) _mm_movemask_epi8((__m128i) found) |
                                  1U << JOIN_VECTOR);
#else
    if (found[0] != 0)
        return (size_t) __builtin_ctzll(found[0]) / 8;
    return found[1] != 0 ? 8 + (size_t) __builtin_ctzll(found[1]) / 8 : JOIN_VECTOR;
#endif
}

/*
 * Returns the offset of the first byte that is in the set; length or more if there is none.  A
 * short cell is searched here, which saves the call of host->find().
 */
join_inline size_t
find_special(const haul_host *host, const char *data, size_t length, byte_set set)
{
    if (length <= JOIN_VECTOR)
        return find_in_vector(data, set);
    return host->find(data, length, (char) set.a[0], (char) set.b[0], set.limit[0]);
}

/*
 * Copies from *from to *to, up to the next byte of the set or up to end, and advances both
 * pointers.  Returns whether it stopped at a byte of the set.  It may write up to JOIN_VECTOR bytes
 * past the copy.
 */
join_inline bool
copy_until_special(const char **from, const char *end, char **to, byte_set set)
{
    for (;;)
    {
        size_t left = (size_t) (end - *from);
        size_t clean = find_in_vector(*from, set);

        memcpy(*to, *from, JOIN_VECTOR);
        if (clean < JOIN_VECTOR || left <= JOIN_VECTOR)
        {
            *to += clean < left ? clean : left;
            *from += clean < left ? clean : left;
            return clean < left && clean < JOIN_VECTOR;
        }
        *to += JOIN_VECTOR;
        *from += JOIN_VECTOR;
    }
}

/*
 * Reads a cell's length and state as one number.  That is the length for HAUL_CELL_VALUE, and 2^32
 * or more for any other state, so one comparison finds the short values.
 */
join_inline uint64_t
state_and_length(const haul_cell *cell)
{
    uint64_t both;

    memcpy(&both, (const char *) cell + offsetof(haul_cell, length), sizeof(both));
    return both;
}

/*
 * Copies a cell that needs a check for room to `to`, which points into out, and makes sure that
 * `room` more bytes follow it.  Returns the end of the copy, or NULL when memory runs out.
 * out->data may have moved.
 */
static __attribute__((noinline)) char *
join_long_cell(const haul_host *host, const haul_cell *cell, haul_buffer *out, char *to,
               size_t room)
{
    if ((size_t) (out->data + out->capacity - to) <= cell->length + room)
    {
        out->length = (size_t) (to - out->data);
        to = host->reserve(out, cell->length + room);
        if (to == NULL)
            return NULL;
    }
    memcpy(to, cell->data, cell->length);
    return to + cell->length;
}

/*
 * Appends the batch's rows to out, with delimiters and line ends, and sets their row_end.  Returns
 * false if memory runs out or out exceeds 4 GB.  Room for cells of up to HAUL_PADDING bytes is set
 * aside at the start, so that such cells need no check.  Most of that room is never touched, and so
 * costs only address space.
 */
join_inline bool
join_columns(const line_style *style, size_t columns, haul_batch *batch, haul_buffer *out)
{
    const size_t rows = batch->rows;
    const size_t row_room = columns * (HAUL_PADDING + 1) + 1;
    const char delimiter = style->delimiter;
    haul_cell *const *const cells = batch->cells;
    uint32_t *const row_end = batch->row_end;
    char *to = style->setup->host->reserve(out, rows * row_room);

    for (size_t row = 0; to != NULL && row < rows; row++)
    {
#pragma GCC unroll 2
        for (size_t column = 0; column < columns; column++)
        {
            const haul_cell *cell = &cells[column][row];
            uint64_t length = state_and_length(cell);

            if (__builtin_expect(length <= JOIN_VECTOR, 1))
                to = (char *) memcpy(to, cell->data, JOIN_VECTOR) + length;
            else if (length <= HAUL_PADDING)
                to = (char *) memcpy(to, cell->data, HAUL_PADDING) + length;
            else if (cell->state == HAUL_CELL_NULL && style->null.length <= JOIN_VECTOR)
                to = (char *) memcpy(to, style->short_null, JOIN_VECTOR) + style->null.length;
            else if ((to = join_long_cell(style->setup->host,
                                          cell->state == HAUL_CELL_NULL ? &style->null : cell, out,
                                          to, (rows - row) * row_room)) == NULL)
                return false;
            *to++ = delimiter;
        }

        /* The line feed replaces the last delimiter, if there is one. */
        to += columns == 0;
        to[-1] = '\n';
        row_end[row] = (uint32_t) (to - out->data);
    }
    if (to == NULL)
        return false;
    out->length = (size_t) (to - out->data);
    return out->length <= UINT32_MAX;
}

/*
 * Joins the batch's cells into lines, which is the second step of encode().  A batch of one column
 * gets its own copy of the loop, since an inner loop would cost as much as the copying.
 */
static inline bool
join_lines(const line_style *style, haul_batch *batch, haul_buffer *out, haul_error *error)
{
    const size_t columns = style->setup->column_count;

    return (columns == 1 ? join_columns(style, 1, batch, out)
                         : join_columns(style, columns, batch, out)) ||
           haul_out_of_memory(style->setup->host, error);
}

/* haul_writer.begin: writes the line of column names, if the options ask for one. */
static inline bool
write_header(void *state, haul_stream *output, haul_error *error)
{
    const line_style *style = state;
    const haul_setup *setup = style->setup;
    size_t room = 1 + HAUL_PADDING;
    char *line;
    char *to;
    bool written;

    if (strcmp(haul_option_value(setup, "header", "false"), "false") == 0)
        return true;
    for (size_t column = 0; column < setup->column_count; column++)
        room += 2 * strlen(setup->columns[column].name) + 3;

    /* The second half is for a copy of each name, which gives the name its padding. */
    to = line = calloc(2, room);
    if (line == NULL)
        return haul_out_of_memory(setup->host, error);
    for (size_t column = 0; column < setup->column_count; column++)
    {
        haul_cell name = {.length = (uint32_t) strlen(setup->columns[column].name)};

        name.data = memcpy(line + room, setup->columns[column].name, name.length);
        if (column > 0)
            *to++ = style->delimiter;
        to = style->write_name(state, &name, to);
    }
    *to++ = '\n';
    written = output->write(output, line, (size_t) (to - line), error);
    free(line);
    return written;
}

#endif
