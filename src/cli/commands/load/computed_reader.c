/*
 * computed_reader.c: wraps an input's reader, and appends the cells of the columns that it adds.
 */
#include "cli/commands/load/computed_reader.h"

#include "cli/commands/load/computed_values.h"
#include "cli/commands/load/folder_values.h"
#include "cli/input/name_index.h"

#include <stdatomic.h>

struct haul_computed_reader
{
    haul_row_reader base;
    haul_arena arena;
    haul_column_sources sources;
    haul_column_list target;
    haul_name_index table, read;
    bool *is_computed; /* for each column: whether --set fills it */
    int *pair_columns; /* for each pair: the column of its name, or HAUL_NO_COLUMN */

    /* These have an entry for each field. */
    int *column_of;
    const char **saved_names;
    haul_cell *fallbacks; /* a folder's value: for its own field, or where the input's has none */
    atomic_bool *contradicts; /* some row's own value differs from that */

    size_t first_computed; /* the first field of --set */
    haul_compute_ahead *ahead;
};

/* ---- The routine ---- */

static haul_rows_end
computed_rows(haul_row_reader *base, haul_row_walk *walk, haul_batch *batch,
              haul_rows_report *report)
{
    const haul_computed_reader *self = (haul_computed_reader *) base;
    haul_rows_end end = base->inner->routine->rows(base->inner, walk, batch, report);
    size_t own = base->inner->setup.column_count;

    /* A bad row may follow the batch's, and is then saved with the folders' values. */
    size_t rows = haul_min(batch->rows + (end == HAUL_ROWS_THEN_BAD), batch->capacity);

    for (size_t field = 0; field < own; field++)
    {
        haul_cell folder = self->fallbacks[field];

        if (folder.state != HAUL_CELL_DEFAULT && self->column_of[field] != HAUL_NO_COLUMN &&
            !self->contradicts[field] &&
            haul_cells_contradict(&base->setup.columns[field], batch->cells[field], batch->rows,
                                  folder))
            self->contradicts[field] = true;
        haul_apply_fallback(batch->cells[field], batch->rows, folder);
    }
    for (size_t field = own; field < self->first_computed; field++)
        for (size_t row = 0; row < rows; row++)
            batch->cells[field][row] = self->fallbacks[field];
    if (self->ahead != NULL && batch->rows > 0)
        haul_computed_values_fetch(&walk->chunk, batch, self->first_computed,
                                   base->setup.column_count - self->first_computed, report);
    return end;
}

static bool
computed_next_chunk(haul_row_reader *base, haul_piece *piece, size_t chunk_bytes, bool wait)
{
    haul_computed_reader *self = (haul_computed_reader *) base;
    haul_row_reader *inner = base->inner;

    if (inner->date_log == NULL)
        inner->date_log = base->date_log;
    if (!(self->ahead != NULL ? haul_compute_ahead_next(self->ahead, piece, wait)
                              : haul_row_reader_next_chunk(inner, piece, chunk_bytes, wait)))
        return false;

    /* A format may set the forms as late as the first chunk. */
    if (piece->chunk.first)
        memcpy(base->setup.columns, inner->setup.columns,
               inner->setup.column_count * sizeof(haul_column));
    return true;
}

static bool
computed_restore(const haul_row_reader *base, const char *row, size_t length, haul_buffer *out)
{
    return base->inner->routine->restore(base->inner, row, length, out);
}

static bool
computed_describe_rejects(const haul_row_reader *base, haul_reject_format *format,
                          haul_buffer *layout)
{
    const haul_row_reader *inner = base->inner;

    return inner->routine->describe_rejects != NULL &&
           inner->routine->describe_rejects(inner, format, layout);
}

static void
computed_progress(const haul_row_reader *base, uint64_t *done, uint64_t *total)
{
    base->inner->routine->progress(base->inner, done, total);
}

static void
computed_warn(haul_row_reader *base)
{
    base->inner->routine->warn(base->inner);
}

static uint64_t
computed_finish(haul_row_reader *base, uint64_t rows)
{
    const haul_computed_reader *self = (haul_computed_reader *) base;

    for (size_t field = 0; field < base->inner->setup.column_count; field++)
        if (self->contradicts[field])
            haul_warning("%s: column \"%s\" gets the file's own values, some of which differ from "
                         "its folder's\n"
                         "hint: To load the folder's value, leave the field out with --columns "
                         "FIELD=-.",
                         base->name, self->table.names[self->column_of[field]]);
    return base->inner->routine->finish(base->inner, rows);
}

static void
computed_close(haul_row_reader *base)
{
    haul_computed_reader *self = (haul_computed_reader *) base;

    haul_compute_ahead_free(self->ahead);
    haul_row_reader_close(base->inner);
    haul_arena_free(&self->arena);
}

static const haul_row_reader_routine computed_routine = {computed_rows,
                                                         computed_restore,
                                                         computed_describe_rejects,
                                                         computed_progress,
                                                         computed_warn,
                                                         computed_finish,
                                                         computed_close,
                                                         .next_chunk = computed_next_chunk};

/* ---- Before the input is opened ---- */

/* The folder's pair that a name in an expression stands for, or HAUL_NO_COLUMN. */
static int
pair_named(haul_computed_reader *self, const char *name)
{
    const char **keys = haul_arena_array(&self->arena, self->sources.pair_count, sizeof(char *));
    haul_name_index index;

    for (size_t i = 0; i < self->sources.pair_count; i++)
        keys[i] = self->sources.pairs[i].key;
    index = haul_index_names(&self->arena, keys, self->sources.pair_count);
    return haul_look_up(&index, name, /* loosely = */ true);
}

/* Copies the table's flags, which may be NULL, with none set for the columns in `cleared`. */
static const bool *
flags_without(haul_arena *arena, const bool *flags, const bool *cleared, size_t count)
{
    bool *copy = flags != NULL ? haul_arena_array(arena, count, sizeof(bool)) : NULL;

    for (size_t i = 0; flags != NULL && i < count; i++)
        copy[i] = flags[i] && !cleared[i];
    return copy;
}

haul_computed_reader *
haul_computed_reader_create(const haul_column_sources *sources, const haul_column_list *table)
{
    haul_computed_reader *self = haul_alloc(1, sizeof(*self));
    const haul_expressions *expressions = sources->expressions;
    haul_arena *arena = &self->arena;
    haul_strings read = {0};
    haul_column *columns;
    bool *supplied;

    *self = (haul_computed_reader){
        .base.routine = &computed_routine, .sources = *sources, .target = *table};
    haul_resource_remember(self, haul_row_reader_close);
    self->table = haul_index_target(arena, table);
    self->is_computed = haul_arena_array(arena, table->count, sizeof(bool));
    self->pair_columns = haul_arena_array(arena, sources->pair_count, sizeof(int));
    supplied = haul_arena_array(arena, table->count, sizeof(bool));
    columns = haul_arena_array(arena, table->count, sizeof(*columns));
    memcpy(columns, table->columns, table->count * sizeof(*columns));

    /* The field of a computed column's name is text, so that nothing rewrites or refuses it. */
    for (size_t i = 0; expressions != NULL && i < expressions->sets.count; i++)
    {
        int column = expressions->columns[i];

        supplied[column] = self->is_computed[column] = true;
        columns[column] = (haul_column){columns[column].name, "text", HAUL_TYPE_TEXT, .typmod = -1};
    }

    /* A format reports a row's lack of a value only for a column that claims to have a default. */
    for (size_t i = 0; i < sources->pair_count; i++)
    {
        int column = self->pair_columns[i] =
            haul_look_up(&self->table, sources->pairs[i].key, /* loosely = */ true);

        if (column != HAUL_NO_COLUMN)
            supplied[column] = columns[column].has_default = true;
    }
    for (size_t i = 0; expressions != NULL && i < expressions->fields.count; i++)
        if (pair_named(self, expressions->fields.items[i]) == HAUL_NO_COLUMN)
            haul_arena_push(arena, &read, "%s", expressions->fields.items[i]);
    self->read = haul_index_names(arena, read.items, read.count);

    self->target.columns = columns;
    self->target.supplied = supplied;
    self->target.read = read.count > 0 ? &self->read : NULL;
    self->target.key = flags_without(arena, table->key, supplied, table->count);
    self->target.not_null = flags_without(arena, table->not_null, supplied, table->count);
    return self;
}

const haul_column_list *
haul_computed_reader_target(const haul_computed_reader *self)
{
    return &self->target;
}

bool
haul_computed_reader_uses(const haul_computed_reader *self, size_t pair)
{
    const haul_expressions *expressions = self->sources.expressions;
    haul_arena arena = {0};
    haul_name_index key = haul_index_names(&arena, &self->sources.pairs[pair].key, 1);
    bool is_used = self->pair_columns[pair] != HAUL_NO_COLUMN;

    for (size_t i = 0; expressions != NULL && i < expressions->fields.count; i++)
        is_used |= haul_look_up(&key, expressions->fields.items[i], /* loosely = */ true) == 0;
    haul_arena_free(&arena);
    return is_used;
}

/* ---- Wrapping the input ---- */

/* Appends a field that fills a column, and returns its number. */
static size_t
add_field(haul_computed_reader *self, int column)
{
    size_t field = self->base.setup.column_count++;

    self->base.setup.columns[field] = self->target.columns[column];
    self->base.setup.columns[field].form = HAUL_FORM_TEXT;
    self->column_of[field] = column;
    return field;
}

/* Lets a folder's value fill its column, wherever no field of the input does. */
static void
add_pair(haul_computed_reader *self, const haul_hive_pair *pair, int column)
{
    const haul_row_reader *inner = self->base.inner;
    haul_cell value = {.state = HAUL_CELL_NULL};
    size_t field = 0;

    if (pair->value != NULL)
        value = (haul_cell){.data = haul_arena_text(&self->arena, pair->value, strlen(pair->value)),
                            .length = (uint32_t) strlen(pair->value)};
    while (field < inner->setup.column_count && inner->column_of[field] != column)
        field++;
    if (field == inner->setup.column_count)
    {
        if (self->is_computed[column])
            return;
        for (size_t earlier = field; earlier < self->base.setup.column_count; earlier++)
            if (self->column_of[earlier] == column)
                haul_throw(HAUL_EXIT_DATA, "%s: two folders would fill column \"%s\"", inner->name,
                           self->table.names[column]);
        field = add_field(self, column);
        self->saved_names[field] = self->table.names[column];
    }
    self->fallbacks[field] = value;
}

/* An index of one of the input's lists of names, which may be NULL or have gaps. */
static haul_name_index
index_fields(haul_computed_reader *self, const char *const *names)
{
    size_t count = names != NULL ? self->base.inner->setup.column_count : 0;
    const char **filled = haul_arena_array(&self->arena, count, sizeof(char *));

    for (size_t field = 0; field < count; field++)
        filled[field] = names[field] != NULL ? names[field] : "";
    return haul_index_names(&self->arena, filled, count);
}

/* Whether an input has no bytes, and so no names. */
static bool
is_empty(haul_row_reader *input)
{
    const haul_buffer *whole = haul_row_reader_has_row_bytes(input) && input->lines_before == 0
                                   ? haul_chunker_peek(&input->chunker, 1)
                                   : NULL;

    return whole != NULL && whole->length == 0;
}

/* What a name in an expression stands for: a field by either of its names, or a folder's key. */
static haul_argument
argument_named(haul_computed_reader *self, const char *name)
{
    haul_row_reader *inner = self->base.inner;
    haul_name_index written = index_fields(self, inner->written_names);
    haul_name_index renamed = index_fields(self, inner->field_names);
    const haul_name_index *shown =
        written.count > 0 && *written.names[0] != '\0' ? &written : &renamed;
    int field = haul_look_up(&written, name, /* loosely = */ true);
    int pair = pair_named(self, name);

    if (field == HAUL_NO_COLUMN)
        field = haul_look_up(&renamed, name, /* loosely = */ true);
    if (field != HAUL_NO_COLUMN)
    {
        if (self->saved_names[field] == NULL)
            self->saved_names[field] = name;
        return (haul_argument){name, field};
    }
    if (pair != HAUL_NO_COLUMN)
        return (haul_argument){name, HAUL_NO_COLUMN, .constant = self->sources.pairs[pair].value};
    if (!is_empty(inner))
        haul_throw(HAUL_EXIT_USAGE, "%s: --set names \"%s\", which is not a field\nhint: %s",
                   inner->name, name,
                   haul_list_names("The fields are: ", shown->names, shown->count,
                                   ". Put text in single quotes.")
                       .text);
    return (haul_argument){name, HAUL_NO_COLUMN};
}

/* Adds the fields of --set, and sets up their computing. */
static void
add_expressions(haul_computed_reader *self)
{
    const haul_column_sources *sources = &self->sources;
    const haul_expressions *expressions = sources->expressions;
    haul_argument *arguments =
        haul_arena_array(&self->arena, expressions->fields.count + 2, sizeof(*arguments));
    bool has_field = false;
    size_t count = 0;

    for (size_t i = 0; i < expressions->sets.count; i++)
        (void) add_field(self, expressions->columns[i]);
    for (; count < expressions->fields.count; count++)
    {
        arguments[count] = argument_named(self, expressions->fields.items[count]);
        has_field |= arguments[count].field != HAUL_NO_COLUMN;
    }
    if (expressions->reads_file)
        arguments[count++] =
            (haul_argument){HAUL_FILE_NAME, HAUL_NO_COLUMN, .constant = self->base.name};

    /* Without any field, the lines give the query its rows. */
    if (expressions->reads_line || !has_field)
        arguments[count++] = (haul_argument){HAUL_LINE_NAME, HAUL_NO_COLUMN, .is_line = true};
    self->ahead = haul_compute_ahead_create(&(haul_compute_setup){
        expressions, sources->settings, sources->pool, self->base.inner, sources->after_line,
        arguments, count, self->fallbacks, self->base.setup.column_count});
}

/* Whether each rejected row is saved with a value for a column, which may be HAUL_NO_COLUMN. */
static bool
is_saved(const haul_computed_reader *self, int column)
{
    const haul_row_reader *inner = self->base.inner;

    if (column == HAUL_NO_COLUMN || self->is_computed[column])
        return false;
    for (size_t field = 0; field < inner->setup.column_count; field++)
        if (inner->column_of[field] == column && !haul_row_reader_may_default(inner))
            return true;
    return !haul_row_reader_has_row_bytes(inner);
}

/* The folders whose values are needed to load a rejected row again, or NULL. */
static const char *
unsaved_folders(haul_computed_reader *self)
{
    haul_buffer path = {0};
    const char *kept;

    for (size_t i = 0; i < self->sources.pair_count; i++)
        if (haul_computed_reader_uses(self, i) && !is_saved(self, self->pair_columns[i]))
            haul_put_folder(&path, &self->sources.pairs[i]);
    kept = path.length > 0 ? haul_arena_text(&self->arena, path.data, path.length) : NULL;
    haul_buffer_free(&path);
    return kept;
}

haul_row_reader *
haul_computed_reader_wrap(haul_computed_reader *self, haul_row_reader *input)
{
    const haul_column_sources *sources = &self->sources;
    haul_row_reader *base = &self->base;
    size_t own = input->setup.column_count;
    size_t most = own + self->target.count;

    *base = (haul_row_reader){.routine = &computed_routine,
                              .inner = input,
                              .name = input->name,
                              .summary = input->summary,
                              .format = input->format,
                              .counts_lines = input->counts_lines,
                              .lines_before = input->lines_before,
                              .row_lines = input->row_lines};
    base->setup =
        (haul_setup){.columns = haul_alloc(most, sizeof(haul_column)), .column_count = own};
    base->column_of = self->column_of = haul_arena_array(&self->arena, most, sizeof(int));
    base->saved_names = self->saved_names = haul_arena_array(&self->arena, most, sizeof(char *));
    self->fallbacks = haul_arena_array(&self->arena, most, sizeof(haul_cell));
    self->contradicts = haul_arena_array(&self->arena, most, sizeof(atomic_bool));
    for (size_t field = 0; field < own; field++)
    {
        int column = input->column_of[field];

        base->setup.columns[field] = input->setup.columns[field];
        self->column_of[field] =
            column != HAUL_NO_COLUMN && self->is_computed[column] ? HAUL_NO_COLUMN : column;
        self->saved_names[field] = haul_row_reader_saved_name(input, self->target.columns, field);
        self->fallbacks[field].state = HAUL_CELL_DEFAULT;
    }
    for (size_t i = 0; i < sources->pair_count; i++)
        if (self->pair_columns[i] != HAUL_NO_COLUMN)
            add_pair(self, &sources->pairs[i], self->pair_columns[i]);
    base->folders = unsaved_folders(self);
    self->first_computed = base->setup.column_count;
    if (sources->expressions != NULL)
        add_expressions(self);
    return base;
}
