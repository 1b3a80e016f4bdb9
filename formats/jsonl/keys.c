/*
 * keys.c: finds the column of a key: by its exact name for COPY, and by the guide for the command.
 *
 * The guide may give a key a column of another name.  Such an alias waits until its object has
 * ended, so that a second key for the same column is noticed at no cost to the usual keys.
 */
#include "keys.h"

#include <stdio.h>

/* As much of a key as a message shows. */
#define SHOWN_BYTES 80

/* Sets *column to the guide's answer about a key.  Returns false if that makes the row bad. */
static bool
ask_guide(jsonl_parser *self, const haul_cell *key, bool taken, size_t *column)
{
    haul_guide *guide = self->format->guide;
    int answer = guide->column_of_key(guide, key->data, key->length, taken, self->error);

    *column = answer >= 0 ? (size_t) answer : UNKNOWN_COLUMN;
    self->refused = answer == HAUL_KEY_REFUSE;
    return !self->refused;
}

/* Finds a key's column by the guide, and points *cell elsewhere if the key is an alias. */
static bool
place_key(jsonl_parser *self, const haul_cell *key, size_t *column, haul_cell **cell)
{
    if (!ask_guide(self, key, false, column) || *column == UNKNOWN_COLUMN)
        return !self->refused;
    if (jsonl_has_name(&self->format->columns[*column], key->data, key->length))
        return true;
    if (self->aliases[*column].key.data != NULL)
        return ask_guide(self, key, true, column);
    self->has_aliases = true;
    self->aliases[*column].key = *key;
    *cell = &self->aliases[*column].value;
    return true;
}

bool
jsonl_apply_aliases(jsonl_parser *self, size_t row, bool row_is_good)
{
    for (size_t i = 0, none; i < self->format->column_count; i++)
    {
        jsonl_alias *waiting = &self->aliases[i];
        haul_cell *cell = &self->batch->cells[i][row];

        if (waiting->key.data == NULL)
            continue;
        if (row_is_good && cell->data == NULL)
            *cell = waiting->value;
        else if (row_is_good)
            row_is_good = ask_guide(self, &waiting->key, true, &none);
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
