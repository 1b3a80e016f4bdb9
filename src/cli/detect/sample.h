/*
 * sample.h: the first rows of a delimited file, as one dialect would read them.
 */
#ifndef HAUL_SNIFF_SAMPLE_H
#define HAUL_SNIFF_SAMPLE_H

#include "cli/input/normalize_csv.h"
#include "cli/input/pool.h"
#include "cli/detect/sniff.h"

typedef struct haul_sample_row
{
    const char *data; /* mended, with its line end */
    size_t length;
    uint64_t lines_before, lines;
    size_t width;
    size_t filled;    /* how many cells are not blank */
    haul_cell *cells; /* a NULL is empty */
    bool *quoted;
} haul_sample_row;

typedef struct haul_sample
{
    haul_pool pool;
    haul_buffer text;
    haul_mender mender;
    haul_sample_row *rows;
    size_t count;

    /* Among the rows that are not blank: the first, the usual width, and how many have that. */
    size_t first;
    size_t width;
    size_t agreeing, counted;
} haul_sample;

/* Replaces the sample, which is zeroed or has been taken before. */
void haul_sample_take(haul_sample *sample, const haul_buffer *start, bool whole,
                      const haul_dialect *dialect);
void haul_sample_free(haul_sample *sample);

/*
 * Whether the rows after the first have quotes around all text, and some text.  \N is not text.
 * If fields is not NULL, it is set to the most quoted fields that one row has.
 */
bool haul_sample_quotes_all_text(const haul_sample *sample, const haul_file_options *options,
                                 size_t *fields);

/* Whether a cell that was read from the chunk in that dialect had quotes.  Any thread. */
bool haul_was_quoted(const haul_dialect *dialect, const haul_chunk *chunk, const haul_cell *cell);

/* The reader copies a cell only to take out quotes that do more than enclose it. */
haul_inline bool
haul_is_in_chunk(const haul_chunk *chunk, const haul_cell *cell)
{
    return (uintptr_t) cell->data - (uintptr_t) chunk->data <= chunk->length;
}

haul_syntax haul_dialect_syntax(const haul_dialect *dialect);

/* The offset of the delimiter that ends the field at `at` of a row, or length.  Any thread. */
size_t haul_field_end(const haul_dialect *dialect, const char *row, size_t at, size_t length);

/* Whether COPY or a spreadsheet would have put quotes around a value.  Any thread. */
bool haul_needs_quotes(const haul_dialect *dialect, haul_cell cell);

/* Sets the reader's options for a dialect, and returns their number.  null may be NULL. */
size_t haul_dialect_options(const haul_dialect *dialect, const char *null, haul_pool *pool,
                            haul_option options[4]);

#endif
