/*
 * dialect.h: how a delimited file separates and quotes its fields.  Any thread.
 */
#ifndef HAUL_INPUT_DIALECT_H
#define HAUL_INPUT_DIALECT_H

#include "cli/input/file_options.h"

typedef struct haul_dialect
{
    bool csv; /* otherwise COPY's text format, which has no quotes */
    char delimiter;
    char quote;
    char escape;   /* comes before a quote inside quotes; usually the quote itself */
    bool no_quote; /* the file's quotes are ordinary characters */
    bool spaced;   /* a space follows every delimiter */
    bool strict;   /* quotes mean what they mean to COPY, wherever they are */
} haul_dialect;

/* The options for the core's CSV or text reader, with room for their one-character values. */
typedef struct haul_dialect_options
{
    haul_option options[4];
    char values[3][2];
} haul_dialect_options;

/* Gives a setup the options of a dialect, kept in *room.  null is the NULL string, or NULL. */
void haul_set_dialect_options(haul_setup *setup, haul_dialect_options *room,
                              const haul_dialect *dialect, const char *null);

/* The CSV dialect with that delimiter, and with the quoting that the options give or the usual. */
haul_dialect haul_given_dialect(const haul_file_options *options, char delimiter);

/* The dialect as the core's scanner takes it. */
haul_syntax haul_dialect_syntax(const haul_dialect *dialect);

/* The offset of the delimiter or line end after the field at `at` of a row, or else length. */
size_t haul_field_end(const haul_dialect *dialect, const char *row, size_t at, size_t length);

/* The number of fields in a text's first row.  Sets *end as haul_field_end() does for the last. */
size_t haul_count_fields(const haul_dialect *dialect, const char *text, size_t length, size_t *end);

/* Whether COPY or a spreadsheet would have put quotes around a value. */
bool haul_needs_quotes(const haul_dialect *dialect, haul_cell cell);

/* Whether a cell that was read from the chunk in that dialect had quotes. */
bool haul_was_quoted(const haul_dialect *dialect, const haul_chunk *chunk, const haul_cell *cell);

/*
 * Whether a cell points into the chunk that it was read from.  A format's reader copies a cell only
 * to take out escapes, or quotes that do more than enclose the value.
 */
haul_inline bool
haul_is_in_chunk(const haul_chunk *chunk, const haul_cell *cell)
{
    return (uintptr_t) cell->data - (uintptr_t) chunk->data <= chunk->length;
}

/* Whether a byte may be part of a blank row.  0x1A is the end-of-file mark of DOS. */
haul_inline bool
haul_is_filler(const haul_dialect *dialect, char byte)
{
    return byte == dialect->delimiter || byte == ' ' || byte == '\t' || byte == '\n' ||
           byte == '\x1A' || (byte == dialect->quote && !dialect->no_quote);
}

#endif
