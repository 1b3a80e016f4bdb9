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

/*
 * One call of parse().  `successor` has one more entry than there are columns, for an object's
 * first key.  An entry that equals the number of columns means that no key is expected.
 */
typedef struct jsonl_parser
{
    const jsonl *format;
    haul_batch *batch;
    uint32_t *successor;  /* by column: the column whose key is expected next */
    json_failure failure; /* why the current line is bad, if it is malformed */
    bool refused;         /* the line is bad for a key instead, and *error is filled in */
    haul_error *error;

    /* These are used only if there is a guide. */
    jsonl_alias *aliases; /* by column */
    bool has_aliases;     /* the current object has an alias */
    jsonl_path *paths;    /* format->path_count of them */
} jsonl_parser;

/*
 * Reads a key that was not the expected one, and its colon.  Returns what follows, or NULL if the
 * row is bad, with self->failure or self->refused set.  Sets *column, to UNKNOWN_COLUMN if the
 * value is to be skipped.  For an alias, also sets *cell to where the value goes.
 */
const char *jsonl_read_key(jsonl_parser *self, const char *at, size_t *column, haul_cell **cell);

/*
 * Moves the aliases' values into the row, where no other key has put one, and forgets the aliases.
 * If row_is_good is false, only forgets them.  Returns whether the row is still good: where two
 * keys name one column, the guide decides that.
 */
bool jsonl_apply_aliases(jsonl_parser *self, size_t row, bool row_is_good);

#endif
