/*
 * jsonl.h: what the parts of the JSON Lines format share.  docs/formats.md has the mapping.
 */
#ifndef JSONL_H
#define JSONL_H

#include "json.h"

#pragma GCC visibility push(hidden)

/* How a type's values appear in JSON. */
typedef enum jsonl_kind
{
    JSONL_STRING,
    JSONL_NUMBER,
    JSONL_BOOL,
    JSONL_JSON,
    JSONL_ARRAY
} jsonl_kind;

typedef struct jsonl_column
{
    const char *name;
    size_t name_length;
    const char *key; /* "name": as it is written, and most often read; padded */
    size_t key_length;
    jsonl_kind kind;
    jsonl_kind element_kind;
    bool plain;
    bool splits_at_commas; /* an array's text surely does; that of box[] does not */
    bool is_integer;
    bool trims_number;      /* reading: 12.0 is 12 */
    bool keeps_null;        /* reading: null is JSON's, not SQL's */
    haul_cell_state absent; /* reading: what a line without this key gives */
} jsonl_column;

/* The state of a reader or a writer. */
typedef struct jsonl
{
    const haul_host *host;
    bool whole_line;
    bool ignore_unknown;
    char *keys;

    /* Reading: an open-addressed table of column numbers plus one, by name. */
    uint32_t *slots;
    size_t slot_mask;
    haul_guide *guide; /* the command's, which then takes that table's place; or NULL */

    size_t column_count;
    jsonl_column columns[];
} jsonl;

/* jsonl.c */
jsonl *jsonl_open(const haul_setup *setup, haul_error *error);
void jsonl_close(void *state);
bool jsonl_choice(const haul_setup *setup, const char *name, const char *usual, const char *other,
                  bool *is_other, haul_error *error);
bool jsonl_whole_line_option(const haul_setup *setup, bool *on, haul_error *error);
bool jsonl_report(const haul_host *host, const json_fault *fault, const char *line,
                  haul_error *error);

/* read.c, write.c, describe.c */
extern const haul_reader jsonl_reader;
extern const haul_writer jsonl_writer;
bool jsonl_describe(const haul_setup *setup, haul_stream *input, haul_schema *schema,
                    haul_error *error);
bool jsonl_recognize(const char *data, size_t length);

/*
 * tidy.c: copies a line, with its line feed, to the arena without its escaped NULs.  Returns the
 * line itself if there are none, and NULL when memory runs out.
 */
const char *jsonl_strip_nuls(const char *line, size_t length, haul_arena *arena);

/* tidy.c: the end of the bare value in [at, end), without a fraction that is all zeros. */
const char *jsonl_trim_number(const char *at, const char *end);

/* array.c: makes a cell of the JSON array at `at`, spelled as PostgreSQL spells arrays. */
const char *jsonl_read_array(const jsonl_column *column, const char *at, haul_arena *arena,
                             haul_cell *cell, json_fault *fault);

/*
 * array.c: writes PostgreSQL's text of an array as a JSON array, in at most JSON_LONGEST_ESCAPE
 * times its length, and returns the end.  Returns NULL if that would not read back the same.
 */
char *jsonl_write_array(jsonl_kind element_kind, const char *text, size_t length, char *to);

/* The length of the byte order mark that data starts with, or 0. */
json_inline size_t
jsonl_bom_length(const char *data, size_t length)
{
    return length >= 3 && memcmp(data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

/* Whether PostgreSQL's text of a number is JSON's too, as NaN and the infinities are not. */
json_inline bool
jsonl_is_finite(const char *text, size_t length)
{
    return json_is_digit(text[length - 1]);
}

/* Within JSON a line break can only be white space, so a space means the same. */
json_inline char
jsonl_unbroken(char byte)
{
    return (char) (byte == '\n' || byte == '\r' ? ' ' : byte);
}

#pragma GCC visibility pop

#endif
