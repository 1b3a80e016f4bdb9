/*
 * delimited.h: what reading text and reading CSV have in common: lines of delimited fields.  The
 * two differ in their syntax, and in how they decode a field that has quotes or escapes.
 */
#ifndef HAUL_DELIMITED_H
#define HAUL_DELIMITED_H

#include "pg_haul/format.h"

#include <stdlib.h>

typedef struct haul_delimited haul_delimited;

/*
 * A field as it stands in the input, with its marks: the positions of the quotes, escapes and
 * quoted line ends that the scanner found in it.
 */
typedef struct haul_marked_field
{
    size_t column;
    const char *base; /* what the positions count from */
    uint32_t start;
    uint32_t end;
    const uint32_t *marks; /* NULL if there were too many to list: every byte then counts as one */
    size_t mark_count;
} haul_marked_field;

/* The position of the field's i-th mark. */
static inline uint32_t
haul_mark(const haul_marked_field *field, size_t i)
{
    return field->marks != NULL ? field->marks[i] : field->start + (uint32_t) i;
}

/*
 * Replaces a cell that points at the raw field by the field's value, and adds to *lines the line
 * ends inside the field.  Returns false, with error filled in, for a bad row or a lack of memory.
 */
typedef bool (*haul_field_decoder)(const haul_delimited *reader, const haul_marked_field *field,
                                   haul_cell *cell, uint32_t *lines, haul_arena *arena,
                                   haul_error *error);

/* The text that stands for NULL or for DEFAULT. */
typedef struct haul_marker
{
    const char *text; /* NULL if there is none */
    size_t length;    /* SIZE_MAX if there is none, which no field matches */
} haul_marker;

/* The state of a text or CSV reader. */
struct haul_delimited
{
    const haul_setup *setup;
    haul_syntax syntax;
    haul_field_decoder decode;
    size_t header_lines; /* how many lines at the start are not data */
    haul_marker null;
    haul_marker use_default;

    /* CSV only; the arrays may be NULL. */
    const bool *force_null;
    const bool *force_not_null;
    bool end_marker; /* a line of just \. ends the data */
};

/* Whether a field is that marker. */
static inline bool
haul_is_marker(const haul_marker *marker, const char *data, size_t length)
{
    return length == marker->length && memcmp(data, marker->text, length) == 0;
}

/* Fills in error for options that a reader cannot take, and returns NULL for open() to return. */
static inline void *
haul_refuse_options(const haul_setup *setup, haul_error *error, haul_error_kind kind,
                    const char *why)
{
    setup->host->fail(error, kind, "%s", why);
    return NULL;
}

/*
 * Returns a new reader with the options that both formats have, or NULL with an error.  delimiter
 * and null are the format's defaults.  The caller sets the quote, the escape and the decoder.
 */
haul_delimited *haul_delimited_open(const haul_setup *setup, const char *delimiter,
                                    const char *null, haul_error *error);

/* The begin(), cut() and parse() of both formats' haul_reader.  Their close() is free(). */
bool haul_delimited_begin(void *state, const char *data, size_t length, bool at_end,
                          haul_preamble *preamble, haul_error *error);
size_t haul_delimited_cut(const void *state, const char *data, size_t length);
bool haul_delimited_parse(const void *state, haul_chunk *chunk, haul_batch *batch,
                          haul_error *error);

#endif
