/*
 * keys.h: the state of a parse, and the slow way from a key to its column.
 */
#ifndef JSONL_KEYS_H
#define JSONL_KEYS_H

#include "jsonl.h"

#pragma GCC visibility push(hidden)

#define UNKNOWN_COLUMN SIZE_MAX

typedef struct alias
{
    haul_cell key; /* data is NULL while the object has no alias for the column */
    haul_cell value;
} alias;

/* One call of parse(). */
typedef struct reading
{
    const jsonl *format;
    haul_batch *batch;
    uint32_t *successor; /* by column: the one expected next; the last entry is for the first key */
    json_fault fault;
    haul_cell unknown_key; /* set instead of the fault */

    /* Under a guide. */
    alias *aliases; /* by column */
    bool has_aliases;
    bool refused; /* the guide has filled in the error */
    haul_error *error;
} reading;

/* Fills in the reader's table of columns by name. */
bool jsonl_index_columns(jsonl *self, haul_error *error);

/* Reads a key that was not the expected one, and its colon.  Sets *cell only for an alias. */
const char *jsonl_read_key(reading *self, const char *at, size_t *column, haul_cell **cell);

/* Moves the aliases' values into the row, where no key has put one.  Leaves no alias behind. */
bool jsonl_settle_aliases(reading *self, size_t row, bool row_is_good);

#pragma GCC visibility pop

#endif
