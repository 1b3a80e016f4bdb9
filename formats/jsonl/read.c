/*
 * read.c: turns lines of JSON into rows.
 *
 * Programs write the same keys in the same order line after line, so each key is first compared
 * with the one that followed the previous key last time.  Only a miss unescapes it and looks it up.
 */
#include "keys.h"

#include <stdio.h>

/* As much of a key as a message shows. */
#define SHOWN_BYTES 80

static bool
read_options(jsonl *self, const haul_setup *setup, haul_error *error)
{
    const haul_option *force_null = haul_find_option(setup, "force_null");
    bool missing_is_null;

    if (!jsonl_choice(setup, "unknown_keys", "error", "ignore", &self->ignore_unknown, error) ||
        !jsonl_choice(setup, "missing_keys", "default", "null", &missing_is_null, error))
        return false;
    if (force_null != NULL && force_null->columns == NULL)
        return self->host->fail(error, HAUL_ERROR_OPTION,
                                "argument to option \"force_null\" must be a list of column names");

    for (size_t i = 0; i < self->column_count; i++)
    {
        jsonl_column *column = &self->columns[i];
        jsonl_kind kind = column->kind == JSONL_ARRAY ? column->element_kind : column->kind;

        column->keeps_null = kind == JSONL_JSON && !(force_null != NULL && force_null->columns[i]);
        column->absent =
            setup->columns[i].has_default && !missing_is_null ? HAUL_CELL_DEFAULT : HAUL_CELL_NULL;
    }
    return true;
}

static void *
open_reader(const haul_setup *setup, haul_error *error)
{
    jsonl *self = jsonl_open(setup, error);

    if (self != NULL && read_options(self, setup, error) && jsonl_index_columns(self, error))
        return self;
    jsonl_close(self);
    return NULL;
}

static bool
follow(void *state, haul_guide *guide)
{
    jsonl *self = state;

    self->guide = guide;
    for (size_t i = 0; i < self->column_count; i++)
        self->columns[i].trims_number = self->columns[i].is_integer && guide->trims_numbers;
    return !self->whole_line;
}

static size_t
cut(const void *state, const char *data, size_t length)
{
    const char *last = length > 0 ? memrchr(data, '\n', length) : NULL;

    return last != NULL ? (size_t) (last - data) + 1 : 0;
}

/* No key has a line feed, so this stops in the vector where the line ends, at the latest. */
json_inline bool
has_key(const char *at, const jsonl_column *column)
{
    for (size_t done = 0;; done += JSON_VECTOR)
    {
        size_t same = json_first(json_load(at + done) != json_load(column->key + done));

        if (done + same >= column->key_length)
            return true;
        if (same < JSON_VECTOR)
            return false;
    }
}

/* Anything but a string reaches the column as it is spelled, so numbers keep every digit. */
json_inline const char *
read_value(reading *self, const jsonl_column *column, const char *at, haul_cell *cell)
{
    const char *end;

    if (*at == '"' && column->kind != JSONL_JSON)
        return json_read_string(at, self->batch->arena, cell, &self->fault);
    if (*at != '"' && *at != '[' && *at != '{')
        end = json_skip_bare(at, &self->fault);
    else if (column->kind == JSONL_ARRAY)
        return jsonl_read_array(column, at, self->batch->arena, cell, &self->fault);
    else
        end = json_skip_value(at, &self->fault);
    if (end == NULL)
        return NULL;

    cell->data = at;
    cell->length = (uint32_t) (end - at);
    if (column->trims_number && __builtin_expect(json_skip_digits(at + 1) < end, 0))
        cell->length = (uint32_t) (jsonl_trim_number(at, end) - at);
    cell->state = *at == 'n' && !(column->keeps_null && column->kind == JSONL_JSON)
                      ? HAUL_CELL_NULL
                      : HAUL_CELL_VALUE;
    return end;
}

json_inline const char *
read_object(reading *self, const char *at, size_t row)
{
    const jsonl_column *columns = self->format->columns;
    haul_cell **cells = self->batch->cells;
    size_t count = self->format->column_count;
    size_t previous = count;

    if (*at != '{')
        return json_fail(&self->fault, at, "expected an object");
    for (size_t i = 0; i < count; i++)
        cells[i][row] = (haul_cell){.state = columns[i].absent};
    at = json_skip_space(at + 1);
    if (*at == '}')
        return at + 1;

    for (;; at = json_skip_space(at + 1))
    {
        size_t column = self->successor[previous];
        haul_cell *aside = NULL;

        if (__builtin_expect(column < count && has_key(at, &columns[column]), 1))
            at += columns[column].key_length;
        else if ((at = jsonl_read_key(self, at, &column, &aside)) == NULL)
            return NULL;
        else if (column != UNKNOWN_COLUMN && aside == NULL)
            self->successor[previous] = (uint32_t) column;

        at = json_skip_space(at);
        if (column == UNKNOWN_COLUMN)
            at = json_skip_value(at, &self->fault);
        else
        {
            at =
                read_value(self, &columns[column], at, aside != NULL ? aside : &cells[column][row]);
            previous = column;
        }
        if (at == NULL)
            return NULL;
        at = json_skip_space(at);
        if (*at != ',')
            return *at == '}' ? at + 1 : json_fail(&self->fault, at, "expected \",\" or \"}\"");
    }
}

static const char *
read_whole_line(reading *self, const char *at, haul_cell *cell)
{
    const jsonl_column *column = &self->format->columns[0];
    const char *end;

    /* Unlike a member's value, a line that is a string keeps its quotes in any column. */
    if (*at != '"')
        return read_value(self, column, at, cell);
    if ((end = json_skip_string(at, &self->fault)) != NULL)
        *cell = (haul_cell){.data = at, .length = (uint32_t) (end - at)};
    return end;
}

/* Reads a line that is not blank into the batch's next row, and returns its line feed. */
json_inline const char *
read_line(reading *self, const char *at)
{
    size_t row = self->batch->rows;

    at = self->format->whole_line ? read_whole_line(self, at, &self->batch->cells[0][row])
                                  : read_object(self, at, row);
    if ((self->has_aliases && !jsonl_settle_aliases(self, row, at != NULL)) || at == NULL)
        return NULL;
    at = json_skip_space(at);
    return *at == '\n' ? at : json_fail(&self->fault, at, "expected the end of the line");
}

/* As read_line(), but on a copy without escaped NULs.  *line becomes the copy, for messages. */
static const char *
read_stripped_line(reading *self, const char **line, const char *end)
{
    const char *feed = memchr(*line, '\n', (size_t) (end - *line));
    const char *copy = jsonl_strip_nuls(*line, (size_t) (feed + 1 - *line), self->batch->arena);

    if (copy == NULL)
        return json_fail(&self->fault, *line, NULL);
    *line = copy;
    return read_line(self, json_skip_space(copy)) != NULL ? feed : NULL;
}

static bool
report(const reading *self, const char *line, haul_error *error)
{
    const haul_host *host = self->format->host;
    const haul_cell *key = &self->unknown_key;

    if (self->refused)
        return false;
    if (key->data == NULL)
    {
        jsonl_report(host, &self->fault, line, error);
        if (self->format->guide != NULL && self->fault.problem == json_nul_problem)
            (void) snprintf(error->hint, sizeof(error->hint),
                            "Pass --strip-nul to remove such characters.");
        return false;
    }
    host->fail(
        error, HAUL_ERROR_DATA, "key \"%.*s\" does not name a column of this COPY",
        (int) host->valid_utf8(key->data, key->length < SHOWN_BYTES ? key->length : SHOWN_BYTES),
        key->data);
    (void) snprintf(error->hint, sizeof(error->hint),
                    "Use UNKNOWN_KEYS 'ignore' to load the other keys without it.");
    return false;
}

/*
 * Reads the lines in [data, data + length), which ends in a line feed, as those at chunk->offset.
 * They lie in the chunk itself, or in a copy.
 */
static bool
read_lines(reading *self, const char *data, size_t length, haul_chunk *chunk, haul_error *error)
{
    haul_batch *batch = self->batch;
    const char *end = data + length;
    size_t base = chunk->offset;
    bool strips = self->format->guide != NULL && self->format->guide->strips_nul;
    bool good = true;

    for (const char *line = data; good && line < end && batch->rows < batch->capacity;)
    {
        const char *first = json_skip_space(line);
        const char *parsed = line;
        const char *feed = *first == '\n' ? first
                           : strips       ? read_stripped_line(self, &parsed, end)
                                          : read_line(self, first);

        if (feed == NULL)
        {
            good = report(self, parsed, error);
            feed = memchr(line, '\n', (size_t) (end - line));
        }
        line = feed + 1;
        chunk->offset = base + (size_t) (line - data);
        if (chunk->offset > chunk->length)
            chunk->offset = chunk->length;
        batch->row_end[batch->rows] = (uint32_t) chunk->offset;
        batch->row_line[batch->rows] = ++chunk->line;
        batch->rows += good && feed != first;
    }
    return good;
}

/* The input's last line may lack the line feed that the scanners stop at. */
static bool
read_unended_line(reading *self, haul_chunk *chunk, haul_error *error)
{
    size_t length = chunk->length - chunk->offset;
    char *copy = haul_arena_reserve(self->batch->arena, length + 1);

    if (copy == NULL)
        return haul_out_of_memory(self->format->host, error);
    memcpy(copy, chunk->data + chunk->offset, length);
    copy[length] = '\n';
    self->batch->arena->next += length + 1;
    return read_lines(self, copy, length + 1, chunk, error);
}

/* Checks all that was read since `start` at once, and takes back the rows from a bad one on. */
static bool
check_encoding(const haul_host *host, size_t start, haul_chunk *chunk, haul_batch *batch,
               haul_error *error)
{
    size_t bad = start + host->valid_utf8(chunk->data + start, chunk->offset - start);

    if (bad == chunk->offset)
        return true;
    while (batch->rows > 0 && batch->row_end[batch->rows - 1] > bad)
        batch->rows--;
    chunk->offset = batch->row_end[batch->rows];
    chunk->line = batch->row_line[batch->rows];
    return host->fail(error, HAUL_ERROR_DATA, "invalid byte sequence for encoding \"UTF8\": 0x%02x",
                      (unsigned char) chunk->data[bad]);
}

/* Expects the keys in the columns' order; or, since a guide must hear of each key, in none. */
static bool
expect_keys(reading *self)
{
    size_t count = self->format->column_count;
    haul_arena *arena = self->batch->arena;
    bool guided = self->format->guide != NULL;

    self->successor = haul_arena_take(arena, (count + 1) * sizeof(uint32_t));
    if (self->successor == NULL)
        return false;
    for (size_t i = 0; i <= count; i++)
        self->successor[i] = (uint32_t) (guided ? count : i < count ? i + 1 : 0);
    if (guided && (self->aliases = haul_arena_take(arena, count * sizeof(alias))) != NULL)
        memset(self->aliases, 0, count * sizeof(alias));
    return !guided || self->aliases != NULL;
}

static bool
parse(const void *state, haul_chunk *chunk, haul_batch *batch, haul_error *error)
{
    reading self = {.format = state, .batch = batch, .error = error};
    const haul_host *host = self.format->host;
    size_t start;
    size_t whole;
    bool good;

    if (chunk->first && chunk->offset == 0)
        chunk->offset = jsonl_bom_length(chunk->data, chunk->length);
    if (!expect_keys(&self))
        return haul_out_of_memory(host, error);

    start = chunk->offset;
    whole = cut(state, chunk->data + start, chunk->length - start);
    good = read_lines(&self, chunk->data + start, whole, chunk, error);
    if (good && batch->rows < batch->capacity && chunk->offset < chunk->length)
        good = read_unended_line(&self, chunk, error);
    return check_encoding(host, start, chunk, batch, error) && good;
}

const haul_reader jsonl_reader = {
    .open = open_reader,
    .cut = cut,
    .parse = parse,
    .close = jsonl_close,
    .describe = jsonl_describe,
    .recognize = jsonl_recognize,
    .follow = follow,
};
