/*
 * jsonl.h: the JSON Lines plug-in.  docs/formats.md says how JSON's values map to columns.
 *
 * entry.c has the entry point, and state.c makes the state that both directions use.
 *
 * To read, read.c cuts the input at line feeds and walks each line's object with the scanners of
 * json.h.  read.c guesses each key from the key before it; keys.c finds the column when the guess
 * is wrong.  Values become cells in text form, which the host converts.  array.c rewrites JSON's
 * arrays as PostgreSQL's, and normalize.c makes the changes that only the command asks for.
 * paths.c finds the nested values that the command asks for.  describe.c proposes a table for "load
 * --create".
 *
 * To write, write.c appends one line for each row, and array.c rewrites arrays the other way.
 *
 * parse() and encode() run on many threads at once, so neither changes the state.  The scanners
 * stop only at a line feed, so they must never be given a line without one.
 */
#ifndef JSONL_H
#define JSONL_H

#include "json.h"

/* How a type's values appear in JSON. */
typedef enum jsonl_kind
{
    JSONL_STRING,
    JSONL_NUMBER,
    JSONL_BOOL,
    JSONL_JSON,
    JSONL_ARRAY
} jsonl_kind;

/* What the plug-in knows about one column of the COPY. */
typedef struct jsonl_column
{
    const char *name;
    size_t name_length;
    const char *key; /* the quoted name and a colon, as it is written; padded */
    size_t key_length;
    jsonl_kind kind;
    jsonl_kind element_kind; /* of an array */
    bool plain;              /* writing: no value needs an escape; see haul_column */
    bool splits_at_commas;   /* writing: commas are known to part the elements; not so in box[] */
    bool is_integer;
    bool trims_number;      /* reading: 12.0 is 12 */
    bool keeps_null;        /* reading: null is a json value, not SQL's NULL */
    haul_cell_state absent; /* reading: what a line without this key gives */
} jsonl_column;

/*
 * The state of a reader or a writer.  One allocation holds this struct, its columns, `slots` and
 * the columns' `key` texts.
 */
typedef struct jsonl
{
    const haul_host *host;
    bool whole_line;     /* the option WHOLE_LINE */
    bool ignore_unknown; /* the option UNKNOWN_KEYS */

    /*
     * For reading: an open-addressed hash table of the columns, by name.  A slot holds a column's
     * number plus one, or 0 if the slot is empty.
     */
    uint32_t *slots;
    size_t slot_mask;
    haul_guide *guide; /* in the command, is asked in place of `slots`; otherwise NULL */
    size_t path_count; /* how many columns the guide lets take a nested value */

    size_t column_count;
    jsonl_column columns[];
} jsonl;

/* ---- state.c ---- */

/*
 * Makes the state for either direction, for the caller to free().  Returns NULL, with the error
 * filled in, if WHOLE_LINE is misused or memory runs out.
 */
jsonl *jsonl_open(const haul_setup *setup, haul_error *error);

/* Reads the option WHOLE_LINE into *on.  Fails if its value is not a Boolean. */
bool jsonl_whole_line_option(const haul_setup *setup, bool *on, haul_error *error);

/* ---- read.c, write.c, describe.c: the calls of format.h ---- */

extern const haul_reader jsonl_reader;
extern const haul_writer jsonl_writer;
bool jsonl_describe(const haul_setup *setup, haul_stream *input, haul_schema *schema,
                    haul_error *error);
bool jsonl_recognize(const char *data, size_t length);

/* ---- normalize.c ---- */

/*
 * Copies a line, with its line feed, to the arena without its escaped NULs.  Returns the line
 * itself if it has none, and NULL when memory runs out.
 */
const char *jsonl_strip_nuls(const char *line, size_t length, haul_arena *arena);

/*
 * Returns where the value in [at, end) ends if a fraction of only zeros is left off, as in 12.00.
 * Returns `end` for a value without such a fraction.
 */
const char *jsonl_trim_number(const char *at, const char *end);

/* ---- paths.c ---- */

/* A name such as properties.mag, and the value that it leads to in an object. */
typedef struct jsonl_path
{
    const char *name;
    size_t length;
    size_t column;     /* the caller's */
    const char *value; /* or NULL */
    size_t steps;      /* private to paths.c */
} jsonl_path;

/*
 * Sets each path's value in a well-formed object; the last counts if there are several.  The arena
 * is for keys with escapes.  False when memory runs out.
 */
bool jsonl_find_paths(const char *object, jsonl_path *paths, size_t count, haul_arena *arena);

/* ---- array.c ---- */

/*
 * Rewrites the JSON array at `at` as PostgreSQL's text for an array, in the arena, and points the
 * cell there.  An object becomes a text that no array type accepts.  Returns what follows the JSON
 * value, or NULL with *failure filled in.
 */
const char *jsonl_read_array(const jsonl_column *column, const char *at, haul_arena *arena,
                             haul_cell *cell, json_failure *failure);

/*
 * Writes PostgreSQL's text of an array as a JSON array, in at most HAUL_JSON_LONGEST_ESCAPE times
 * its length, and returns the end.  Returns NULL if the JSON would not load as the same array.
 * scratch is padded room of the text's length.
 */
char *jsonl_write_array(jsonl_kind element_kind, const haul_cell *array, char *scratch, char *to);

/* Whether the column has exactly that name. */
haul_inline bool
jsonl_has_name(const jsonl_column *column, const char *name, size_t length)
{
    return column->name_length == length && memcmp(column->name, name, length) == 0;
}

/*
 * The slot of the column with exactly that name, or else the empty slot where such a column would
 * go.
 */
haul_inline uint32_t *
jsonl_find_slot(const jsonl *self, const char *name, size_t length)
{
    uint32_t hash = 2166136261U; /* FNV-1a */

    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char) name[i]) * 16777619U;
    for (;; hash++)
    {
        uint32_t *slot = &self->slots[hash & self->slot_mask];

        if (*slot == 0 || jsonl_has_name(&self->columns[*slot - 1], name, length))
            return slot;
    }
}

/* The length of the byte order mark that data starts with, or 0. */
haul_inline size_t
jsonl_bom_length(const char *data, size_t length)
{
    return length >= 3 && memcmp(data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

/*
 * Whether PostgreSQL's text of a number is also a number in JSON.  NaN and the infinities are not.
 */
haul_inline bool
jsonl_is_finite(const haul_cell *number)
{
    return haul_is_digit(number->data[number->length - 1]);
}

/* Turns a line break into a space.  Within JSON a break is only white space, so nothing is lost. */
haul_inline char
jsonl_break_to_space(char byte)
{
    return (char) (byte == '\n' || byte == '\r' ? ' ' : byte);
}

#endif
