/*
 * keys.c: finds the column of a key: by its exact name for COPY, and by the guide for the command.
 *
 * The guide may give a key a column of another name.  Such a key is an alias.  Its value is held in
 * jsonl_parser.aliases until the object has ended, and only then moved into the row.  That way a
 * second key for the same column is noticed at no cost to the usual keys.
 */
#include "keys.h"

#include <stdio.h>

/* As much of a key as a message shows. */
#define SHOWN_BYTES 80

/*
 * Asks the guide about a key, and sets *column to its answer, or to UNKNOWN_COLUMN if that is no
 * column.  `taken` tells the guide that another key of the row fills the column.  If the guide
 * refuses the row, which fills in the error, this sets self->refused and returns false.
 */
static bool
ask_guide(jsonl_parser *self, const haul_cell *key, bool taken, size_t *column)
{
    haul_guide *guide = self->format->guide;
    int answer = guide->column_of_key(guide, key->data, key->length, taken, self->error);

    *column = answer >= 0 ? (size_t) answer : UNKNOWN_COLUMN;
    self->refused = answer == HAUL_KEY_REFUSE;
    return !self->refused;
}

/*
 * Finds a key's column by the guide, and for an alias points *cell at the place in self->aliases
 * that holds the value.  Returns false if the guide refuses the row.
 */
static bool
place_key(jsonl_parser *self, const haul_cell *key, size_t *column, haul_cell **cell)
{
    if (!ask_guide(self, key, /* taken = */ false, column) || *column == UNKNOWN_COLUMN)
        return !self->refused;
    if (jsonl_has_name(&self->format->columns[*column], key->data, key->length))
        return true;
    if (self->aliases[*column].key.data != NULL)
        return ask_guide(self, key, /* taken = */ true, column);
    self->has_aliases = true;
    self->aliases[*column].key = *key;
    *cell = &self->aliases[*column].value;
    return true;
}

bool
jsonl_apply_aliases(jsonl_parser *self, size_t row, bool row_is_good)
{
    for (size_t i = 0, ignored; i < self->format->column_count; i++)
    {
        jsonl_alias *waiting = &self->aliases[i];
        haul_cell *cell = &self->batch->cells[i][row];

        if (waiting->key.data == NULL)
            continue;
        if (row_is_good && cell->data == NULL)
            *cell = waiting->value;
        else if (row_is_good)
            row_is_good = ask_guide(self, &waiting->key, /* taken = */ true, &ignored);
        waiting->key.data = NULL;
    }
    self->has_aliases = false;
    return row_is_good;
}

const char *
jsonl_read_key(jsonl_parser *self, const char *at, size_t *column, haul_cell **cell)
{
    const haul_host *host = self->format->host;
    haul_cell key;

    if (*at != '"')
        return json_fail(&self->failure, at, "expected a key");
    if ((at = json_read_string(at, self->batch->arena, &key, &self->failure)) == NULL)
        return NULL;
    at = json_skip_space(at);
    if (*at != ':')
        return json_fail(&self->failure, at, "expected \":\"");
    if (self->format->guide != NULL)
        return place_key(self, &key, column, cell) ? at + 1 : NULL;

    /* An empty slot holds 0, which gives UNKNOWN_COLUMN. */
    *column = (size_t) *jsonl_find_slot(self->format, key.data, key.length) - 1;
    if (*column != UNKNOWN_COLUMN || self->format->ignore_unknown)
        return at + 1;
    self->refused = true;
    host->fail(self->error, HAUL_ERROR_DATA, "key \"%.*s\" does not name a column of this COPY",
               (int) host->valid_utf8(key.data, haul_min(key.length, SHOWN_BYTES)), key.data);
    (void) snprintf(self->error->hint, sizeof(self->error->hint),
                    "Use UNKNOWN_KEYS 'ignore' to load the other keys without it.");
    return NULL;
}
