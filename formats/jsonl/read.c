/*
 * read.c: turns lines of JSON into rows.
 *
 * Programs write the same keys in the same order line after line.  So the parser remembers, for
 * each column, which column's key came next, and first compares the text with that key.  Only if
 * the two differ does keys.c unescape the key and look it up.
 */
#include "keys.h"

#include "support/options.h"

#include <stdio.h>
#include <stdlib.h>

/*
 * Reads an option whose value is `usual`, the default, or `other`, and sets *is_other.  Fails for
 * any third value.
 */
static bool
read_choice(const haul_setup *setup, const char *name, const char *usual, const char *other,
            bool *is_other, haul_error *error)
{
    int choice = haul_option_choice(setup, name, (const char *const[]){usual, other, NULL},
                                    /* any_case = */ true);

    *is_other = choice == 1;
    return choice >= 0 ||
           setup->host->fail(error, HAUL_ERROR_OPTION, "option \"%s\" must be \"%s\" or \"%s\"",
                             name, usual, other);
}

/* Reads the options that only reading has, and works out what they mean for each column. */
static bool
read_options(jsonl *self, const haul_setup *setup, haul_error *error)
{
    const haul_option *force_null = haul_find_option(setup, "force_null");
    bool missing_is_null;

    if (!read_choice(setup, "unknown_keys", "error", "ignore", &self->ignore_unknown, error) ||
        !read_choice(setup, "missing_keys", "default", "null", &missing_is_null, error))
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

    if (self != NULL && read_options(self, setup, error))
        return self;
    free(self);
    return NULL;
}

/*
 * haul_reader.follow: from now on the command's guide says which column a key fills.  Returns false
 * under WHOLE_LINE, where keys play no part.
 */
static bool
follow(void *state, haul_guide *guide)
{
    jsonl *self = state;

    self->guide = guide;
    for (size_t i = 0; i < self->column_count; i++)
    {
        self->columns[i].trims_number = self->columns[i].is_integer && guide->trims_numbers;
        self->path_count +=
            guide->follows_paths && !self->whole_line && strchr(self->columns[i].name, '.') != NULL;
    }
    return !self->whole_line;
}

/* haul_reader.cut: a line feed always ends a row, since JSON has no raw one inside a string. */
static size_t
cut(const void *state, const char *data, size_t length)
{
    const char *last = length > 0 ? memrchr(data, '\n', length) : NULL;

    return last != NULL ? (size_t) (last - data) + 1 : 0;
}

/*
 * Whether the text at `at` is the column's key and colon, byte for byte.  No key has a line feed,
 * so this stops in the vector where the line ends, at the latest.
 */
haul_inline bool
has_key(const char *at, const jsonl_column *column)
{
    for (size_t done = 0;; done += HAUL_VECTOR_BYTES)
    {
        size_t same =
            haul_first_match(haul_read_vector(at + done) != haul_read_vector(column->key + done));

        if (done + same >= column->key_length)
            return true;
        if (same < HAUL_VECTOR_BYTES)
            return false;
    }
}

/*
 * Makes a cell of the value at `at`, and returns what follows, or NULL with self->failure set.  A
 * string is unescaped, except for a JSON column.  Other values keep their text, so numbers keep
 * every digit.
 */
haul_inline const char *
read_value(jsonl_parser *self, const jsonl_column *column, const char *at, haul_cell *cell)
{
    const char *end;

    if (*at == '"' && column->kind != JSONL_JSON)
        return json_read_string(at, self->batch->arena, cell, &self->failure);
    if (*at != '"' && *at != '[' && *at != '{')
        end = json_skip_bare(at, &self->failure);
    else if (column->kind == JSONL_ARRAY)
        return jsonl_read_array(column, at, self->batch->arena, cell, &self->failure);
    else
        end = json_skip_value(at, &self->failure);
    if (end == NULL)
        return NULL;

    cell->data = at;
    cell->length = (uint32_t) (end - at);
    if (column->trims_number && haul_unlikely(json_skip_digits(at + 1) < end))
        cell->length = (uint32_t) (jsonl_trim_number(at, end) - at);
    cell->state = *at == 'n' && !(column->keeps_null && column->kind == JSONL_JSON)
                      ? HAUL_CELL_NULL
                      : HAUL_CELL_VALUE;
    return end;
}

/*
 * Reads the object at `at` into a row of the batch, and returns what follows, or NULL if the row is
 * bad.  A cell that no key fills keeps NULL as its data, by which jsonl_apply_aliases() knows that
 * the cell is free.
 */
haul_inline const char *
read_object(jsonl_parser *self, const char *at, size_t row)
{
    const jsonl_column *columns = self->format->columns;
    haul_cell **cells = self->batch->cells;
    size_t count = self->format->column_count;
    size_t previous = count;

    if (*at != '{')
        return json_fail(&self->failure, at, "expected an object");
    for (size_t i = 0; i < count; i++)
        cells[i][row] = (haul_cell){.state = columns[i].absent};
    at = json_skip_space(at + 1);
    if (*at == '}')
        return at + 1;

    for (;; at = json_skip_space(at + 1))
    {
        size_t column = self->successor[previous];
        haul_cell *alias_value = NULL;

        if (haul_likely(column < count && has_key(at, &columns[column])))
            at += columns[column].key_length;
        else if ((at = jsonl_read_key(self, at, &column, &alias_value)) == NULL)
            return NULL;
        else if (column != UNKNOWN_COLUMN && alias_value == NULL)
            self->successor[previous] = (uint32_t) column;

        at = json_skip_space(at);
        if (column == UNKNOWN_COLUMN)
            at = json_skip_value(at, &self->failure);
        else
        {
            at = read_value(self, &columns[column], at,
                            alias_value != NULL ? alias_value : &cells[column][row]);
            previous = column;
        }
        if (at == NULL)
            return NULL;
        at = json_skip_space(at);
        if (*at != ',')
            return *at == '}' ? at + 1 : json_fail(&self->failure, at, "expected \",\" or \"}\"");
    }
}

/*
 * Gives the columns that no key of an object has filled the values at their paths.  Returns false
 * if the row is bad.  Inlined, this would slow the rows that have no paths.
 */
static __attribute__((noinline)) bool
read_paths(jsonl_parser *self, const char *object, size_t row)
{
    const jsonl *format = self->format;

    if (!jsonl_find_paths(object, self->paths, format->path_count, self->batch->arena))
        return json_fail(&self->failure, object, NULL) != NULL;
    for (const jsonl_path *path = self->paths; path < self->paths + format->path_count; path++)
    {
        haul_cell *cell = &self->batch->cells[path->column][row];

        if (path->value == NULL || cell->data != NULL)
            continue;
        if (read_value(self, &format->columns[path->column], path->value, cell) == NULL)
            return false;

        /* The guide learns that some row has the path. */
        (void) format->guide->column_of_key(format->guide, path->name, path->length,
                                            /* taken = */ false, self->error);
    }
    return true;
}

/* Under WHOLE_LINE, makes the one cell of a row from the value at `at`. */
static const char *
read_whole_line(jsonl_parser *self, const char *at, haul_cell *cell)
{
    const jsonl_column *column = &self->format->columns[0];
    const char *end;

    /* Unlike a value within an object, a line that is a string keeps its quotes in any column. */
    if (*at != '"')
        return read_value(self, column, at, cell);
    if ((end = json_skip_string(at, &self->failure)) != NULL)
        *cell = (haul_cell){.data = at, .length = (uint32_t) (end - at)};
    return end;
}

/*
 * Reads a line that is not blank into the batch's next row, and returns the position of its line
 * feed, or NULL if the row is bad.  The caller counts the row.
 */
haul_inline const char *
read_line(jsonl_parser *self, const char *at)
{
    size_t row = self->batch->rows;
    const char *start = at;

    at = self->format->whole_line ? read_whole_line(self, at, &self->batch->cells[0][row])
                                  : read_object(self, at, row);
    if ((self->has_aliases && !jsonl_apply_aliases(self, row, at != NULL)) || at == NULL)
        return NULL;
    if (haul_unlikely(self->paths != NULL) && !read_paths(self, start, row))
        return NULL;
    at = json_skip_space(at);
    return *at == '\n' ? at : json_fail(&self->failure, at, "expected the end of the line");
}

/* As read_line(), but on a copy without escaped NULs.  *line becomes the copy, for messages. */
static const char *
read_stripped_line(jsonl_parser *self, const char **line, const char *end)
{
    const char *line_feed = memchr(*line, '\n', (size_t) (end - *line));
    const char *copy =
        jsonl_strip_nuls(*line, (size_t) (line_feed + 1 - *line), self->batch->arena);

    if (copy == NULL)
        return json_fail(&self->failure, *line, NULL);
    *line = copy;
    return read_line(self, json_skip_space(copy)) != NULL ? line_feed : NULL;
}

/* Fills in the error for a line that is malformed, and returns false. */
static bool
report_bad_json(const jsonl_parser *self, const char *line)
{
    const haul_host *host = self->format->host;

    if (self->failure.problem == NULL)
        return haul_out_of_memory(host, self->error);
    host->fail(self->error, HAUL_ERROR_DATA, "invalid JSON at byte %zu of the line: %s",
               (size_t) (self->failure.at - line) + 1, self->failure.problem);
    if (self->format->guide != NULL && self->failure.problem == json_nul_problem)
        (void) snprintf(self->error->hint, sizeof(self->error->hint),
                        "Pass --strip-nul to remove such characters.");
    return false;
}

/*
 * Adds the lines in [data, data + length), which ends in a line feed, to the batch, until the batch
 * is full or a line is bad.  data is the chunk's text from chunk->offset on, or a copy of that
 * text.  Advances chunk->offset and chunk->line past each line, even a bad one.  For a bad line,
 * returns false with the error filled in.
 */
static bool
read_lines(jsonl_parser *self, const char *data, size_t length, haul_chunk *chunk)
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
        const char *line_feed = *first == '\n' ? first
                                : strips       ? read_stripped_line(self, &parsed, end)
                                               : read_line(self, first);

        if (line_feed == NULL)
        {
            good = !self->refused && report_bad_json(self, parsed);
            line_feed = memchr(line, '\n', (size_t) (end - line));
        }
        line = line_feed + 1;

        /* The line feed that read_unended_line() adds is not in the chunk. */
        chunk->offset = haul_min(base + (size_t) (line - data), chunk->length);
        batch->row_end[batch->rows] = (uint32_t) chunk->offset;
        batch->row_line[batch->rows] = ++chunk->line;
        batch->rows += good && line_feed != first;
    }
    return good;
}

/*
 * Reads the input's last line if it has no line feed.  The scanners stop only at a line feed, so
 * the line is read from a copy that has one.
 */
static bool
read_unended_line(jsonl_parser *self, haul_chunk *chunk)
{
    size_t length = chunk->length - chunk->offset;
    char *copy = haul_arena_reserve(self->batch->arena, length + 1);

    if (copy == NULL)
        return haul_out_of_memory(self->format->host, self->error);
    memcpy(copy, chunk->data + chunk->offset, length);
    copy[length] = '\n';
    self->batch->arena->next += length + 1;
    return read_lines(self, copy, length + 1, chunk);
}

/*
 * Checks that all the text read since `start` is UTF-8, in one pass, which is much faster than
 * value by value.  If the text is not, removes the bad row and all later ones from the batch, moves
 * the chunk's offset and line back to match, and fails.
 */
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

/*
 * Sets up the first guesses: the keys come in the columns' order.  With a guide, which must be
 * asked about each key at least once, nothing is guessed at first.  Returns false when memory runs
 * out.
 */
static bool
expect_keys(jsonl_parser *self)
{
    size_t count = self->format->column_count;
    haul_arena *arena = self->batch->arena;
    bool guided = self->format->guide != NULL;

    self->successor = haul_arena_take(arena, (count + 1) * sizeof(uint32_t));
    if (self->successor == NULL)
        return false;
    for (size_t i = 0; i <= count; i++)
        self->successor[i] = (uint32_t) (guided ? count : i < count ? i + 1 : 0);
    if (guided && (self->aliases = haul_arena_take(arena, count * sizeof(jsonl_alias))) != NULL)
        memset(self->aliases, 0, count * sizeof(jsonl_alias));
    return !guided || self->aliases != NULL;
}

/* Lists the columns that may take a nested value.  Returns false when memory runs out. */
static bool
list_paths(jsonl_parser *self)
{
    const jsonl *format = self->format;
    jsonl_path *next;

    if (format->path_count == 0)
        return true;
    next = self->paths = haul_arena_take(self->batch->arena, format->path_count * sizeof(*next));
    for (size_t i = 0; next != NULL && i < format->column_count; i++)
        if (strchr(format->columns[i].name, '.') != NULL)
            *next++ = (jsonl_path){format->columns[i].name, format->columns[i].name_length, i};
    return next != NULL;
}

/* haul_reader.parse: adds the chunk's next lines to the batch. */
static bool
parse(const void *state, haul_chunk *chunk, haul_batch *batch, haul_error *error)
{
    jsonl_parser self = {.format = state, .batch = batch, .error = error};
    const haul_host *host = self.format->host;
    size_t start;
    size_t ended_bytes; /* of the lines that end in a line feed */
    bool good;

    if (chunk->first && chunk->offset == 0)
        chunk->offset = jsonl_bom_length(chunk->data, chunk->length);
    if (!expect_keys(&self) || !list_paths(&self))
        return haul_out_of_memory(host, error);

    start = chunk->offset;
    ended_bytes = cut(state, chunk->data + start, chunk->length - start);
    good = read_lines(&self, chunk->data + start, ended_bytes, chunk);
    if (good && batch->rows < batch->capacity && chunk->offset < chunk->length)
        good = read_unended_line(&self, chunk);
    return check_encoding(host, start, chunk, batch, error) && good;
}

const haul_reader jsonl_reader = {
    .open = open_reader,
    .cut = cut,
    .parse = parse,
    .close = free,
    .describe = jsonl_describe,
    .recognize = jsonl_recognize,
    .follow = follow,
};
