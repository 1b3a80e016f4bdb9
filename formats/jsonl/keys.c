/*
 * keys.c: finds the column of a key: by its exact name for COPY, and by the guide for the command.
 *
 * The guide may give a key a column of another name.  Such an alias waits until its object has
 * ended, so that a second key for the same column is noticed at no cost to the usual keys.
 */
#include "keys.h"

#include <stdlib.h>

/* Where the search for a name starts in the hash table of columns. */
static size_t
first_slot(const jsonl *self, const char *name, size_t length)
{
    uint32_t hash = 2166136261U; /* FNV-1a */

    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char) name[i]) * 16777619U;
    return hash & self->slot_mask;
}

/* The number of the column with exactly that name, or UNKNOWN_COLUMN. */
static size_t
find_column(const jsonl *self, const char *name, size_t length)
{
    for (size_t slot = first_slot(self, name, length); self->slots[slot] != 0;
         slot = (slot + 1) & self->slot_mask)
    {
        const jsonl_column *column = &self->columns[self->slots[slot] - 1];

        if (column->name_length == length && memcmp(column->name, name, length) == 0)
            return self->slots[slot] - 1;
    }
    return UNKNOWN_COLUMN;
}

bool
jsonl_index_columns(jsonl *self, haul_error *error)
{
    size_t size = 4;

    while (size < 2 * self->column_count)
        size *= 2;
    self->slot_mask = size - 1;
    self->slots = calloc(size, sizeof(*self->slots));
    if (self->slots == NULL)
        return haul_out_of_memory(self->host, error);
    for (size_t i = 0; i < self->column_count; i++)
    {
        size_t slot = first_slot(self, self->columns[i].name, self->columns[i].name_length);

        while (self->slots[slot] != 0)
            slot = (slot + 1) & self->slot_mask;
        self->slots[slot] = (uint32_t) i + 1;
    }
    return true;
}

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
    const jsonl_column *found;

    if (!ask_guide(self, key, false, column) || *column == UNKNOWN_COLUMN)
        return !self->refused;
    found = &self->format->columns[*column];
    if (found->name_length == key->length && memcmp(found->name, key->data, key->length) == 0)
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
    *column = find_column(self->format, key.data, key.length);
    if (*column != UNKNOWN_COLUMN || self->format->ignore_unknown)
        return at + 1;
    self->unknown_key = key;
    return NULL;
}
