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

/* The options that the text and CSV writers share. */
typedef struct line_style
{
    const haul_setup *setup;
    char delimiter;
    const char *null;
    size_t null_length;
    char short_null[JOIN_VECTOR]; /* a padded copy, if it fits */
} line_style;

/* Reads those options, given the format's defaults. */
static inline line_style
line_style_of(const haul_setup *setup, const char *usual_delimiter, const char *usual_null)
{
    const char *null = haul_option_value(setup, "null", usual_null);
    line_style style = {.setup = setup,
                        .delimiter = haul_option_value(setup, "delimiter", usual_delimiter)[0],
                        .null = null,
                        .null_length = strlen(null)};

    if (style.null_length <= JOIN_VECTOR)
        memcpy(style.short_null, null, style.null_length);
    return style;
}

/* Whether the byte can occur in a column that is marked plain. */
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

/* The offset of the first byte of the set, or at least length.  A short cell costs no call. */
join_inline size_t
find_special(const haul_host *host, const char *data, size_t length, byte_set set)
{
    if (length <= JOIN_VECTOR)
        return find_in_vector(data, set);
    return host->find(data, length, (char) set.a[0], (char) set.b[0], set.limit[0]);
}

/*
 * Copies up to the next byte of the set or the end, and moves both pointers on.  Returns whether
 * it stopped at such a byte.  It may write a vector too many.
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
 * A cell's length and state as one number: its length if it is a value, and else huge.  One
 * comparison then finds the short values.
 */
join_inline uint64_t
state_and_length(const haul_cell *cell)
{
    uint64_t both;

    memcpy(&both, (const char *) cell + offsetof(haul_cell, length), sizeof(both));
    return both;
}

/*
 * Writes a NULL or a long cell at `to`, and makes sure that `room` more bytes follow it.  Returns
 * where it ends, in a buffer that may have moved, or NULL.
 */
static __attribute__((noinline, unused)) char *
join_any_cell(const line_style *style, const haul_cell *cell, haul_buffer *out, char *to,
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

/*
 * Appends the batch's rows to out, with delimiters and line ends.  Room for cells of up to
 * HAUL_PADDING bytes is set aside at the start, so that those need no check.  Only address space is
 * spent on that, as most of it is never touched.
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
            else if (cell->state == HAUL_CELL_NULL && style->null_length <= JOIN_VECTOR)
                to = (char *) memcpy(to, style->short_null, JOIN_VECTOR) + style->null_length;
            else if ((to = join_any_cell(style, cell, out, to, (rows - row) * row_room)) == NULL)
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
 * The second step of encode().  One column gets its own copy of the loop, since an inner loop would
 * cost as much as the copying.
 */
static inline bool
join_lines(const line_style *style, haul_batch *batch, haul_buffer *out, haul_error *error)
{
    const size_t columns = style->setup->column_count;

    return (columns == 1 ? join_columns(style, 1, batch, out)
                         : join_columns(style, columns, batch, out)) ||
           haul_out_of_memory(style->setup->host, error);
}

/*
 * Writes the line of column names, if the options ask for one.  write_name() writes a name as a
 * field, in at most twice its length and two more bytes, and returns the field's end.
 */
static inline bool
write_header(const line_style *style,
             char *(*write_name)(const void *, const char *, size_t, char *), const void *state,
             haul_stream *output, haul_error *error)
{
    const haul_setup *setup = style->setup;
    size_t room = 1;
    char *line;
    char *to;
    bool written;

    if (strcmp(haul_option_value(setup, "header", "false"), "false") == 0)
        return true;
    for (size_t column = 0; column < setup->column_count; column++)
        room += 2 * strlen(setup->columns[column].name) + 3;
    to = line = malloc(room);
    if (line == NULL)
        return haul_out_of_memory(setup->host, error);
    for (size_t column = 0; column < setup->column_count; column++)
    {
        if (column > 0)
            *to++ = style->delimiter;
        to =
            write_name(state, setup->columns[column].name, strlen(setup->columns[column].name), to);
    }
    *to++ = '\n';
    written = output->write(output, line, (size_t) (to - line), error);
    free(line);
    return written;
}

#endif
