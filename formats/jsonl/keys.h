/*
 * keys.h: the state of one parse() call, and the slow path from a key to its column.
 */
#ifndef JSONL_KEYS_H
#define JSONL_KEYS_H

#include "jsonl.h"

#define UNKNOWN_COLUMN SIZE_MAX

/* A key that the guide has given to a column of another name, with its value. */
typedef struct jsonl_alias
{
    haul_cell key; /* data is NULL while the object has no alias for the column */
    haul_cell value;
} jsonl_alias;

/* One call of parse(). */
typedef struct jsonl_parser
{
    const jsonl *format;
    haul_batch *batch;
    uint32_t *successor; /* by column: the one expected next; the last entry is for the first key */
    json_failure failure; /* why the current line is bad, if it is malformed */
    bool refused;         /* or else a key is not wanted, and the error is filled in */
    haul_error *error;

    /* Under a guide. */
    jsonl_alias *aliases; /* by column */
    bool has_aliases;     /* the current object has one */
} jsonl_parser;

/*
 * Reads a key that was not the expected one, and its colon.  Returns what follows, or NULL if the
 * row is bad.  Sets *column, perhaps to UNKNOWN_COLUMN, and for an alias sets *cell to where its
 * value goes.
 */
const char *jsonl_read_key(jsonl_parser *self, const char *at, size_t *column, haul_cell **cell);

/*
 * Moves the aliases' values into the row, where no other key has put one, and forgets the aliases.
 * Returns whether the row is still good: the guide decides about two keys for one column.
 */
bool jsonl_apply_aliases(jsonl_parser *self, size_t row, bool row_is_good);

#endif
