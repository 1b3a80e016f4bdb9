/*
 * inputs.c: chooses between the kinds of row reader, so that the rest of a load need not.
 */
#include "cli/commands/load/inputs.h"

#include <inttypes.h>
#include <stdlib.h>

static void
release_arena(void *arena)
{
    haul_arena_free(arena);
    free(arena);
}

haul_load_inputs
haul_load_inputs_find(const haul_load_options *options, const haul_login *login)
{
    haul_remote_table *remote;

    if (options->from == NULL)
    {
        haul_arena *arena = haul_alloc(1, sizeof(*arena));

        haul_resource_remember(arena, release_arena);
        return (haul_load_inputs){options, options->files.count, .arena = arena,
                                  .statuses = haul_resource_keep(haul_alloc(
                                      options->files.count, sizeof(haul_location_status)))};
    }
    remote = haul_remote_table_open(&(haul_remote_options){.conninfo = options->from,
                                                           .table = options->from_table,
                                                           .query = options->from_query,
                                                           .lock_timeout = options->lock_timeout,
                                                           .never_prompt = login->never_prompt,
                                                           .as_csv = options->rejects != NULL});
    haul_resource_remember(remote, haul_remote_table_close);
    return (haul_load_inputs){options, 1, remote};
}

/* Appends a column to a CREATE TABLE statement. */
static void
put_column(haul_buffer *sql, const char *name, const char *type_name, bool not_null)
{
    haul_putf(sql, "%s", sql->data[sql->length - 1] != '(' ? ", " : "");
    haul_put_double_quoted(sql, name);
    haul_putf(sql, " %s%s", type_name, not_null ? " NOT NULL" : "");
}

/* The statement that creates a table of the source's columns and those of --set; from malloc. */
static char *
remote_table_sql(const haul_load_inputs *inputs, const char *sql_name)
{
    const haul_table *table = haul_remote_table_columns(inputs->remote);
    haul_assignments sets =
        inputs->expressions != NULL ? inputs->expressions->sets : (haul_assignments){0};
    haul_arena arena = {0};
    const char **names = haul_arena_array(&arena, table->count + sets.count, sizeof(char *));
    const char **types = haul_arena_array(&arena, table->count + sets.count, sizeof(char *));
    size_t count = table->count;
    haul_strings notes = {0};
    haul_buffer sql = {0};

    for (size_t i = 0; i < count; i++)
        names[i] = table->columns[i].name;
    for (const haul_assignment *set = sets.items; set < sets.items + sets.count; set++)
    {
        int column = haul_column_named(table, set->column);
        size_t place = column != HAUL_NO_COLUMN ? (size_t) column : count++;

        names[place] = set->column;
        types[place] = set->type_name;
    }
    if (inputs->options->file_options.lower_names)
        haul_lower_names(&arena, names, count, &notes);
    for (size_t i = 0; i < notes.count; i++)
        haul_notice("%s", notes.items[i]);
    haul_putf(&sql, "CREATE TABLE %s (", sql_name);
    for (size_t i = 0; i < count; i++)
        put_column(&sql, names[i], types[i] != NULL ? types[i] : table->columns[i].type_name,
                   types[i] == NULL && table->not_null[i]);
    haul_putf(&sql, ")");
    haul_arena_free(&arena);
    return sql.data;
}

char *
haul_load_inputs_create_sql(haul_load_inputs *inputs, PGconn *connection, const char *sql_name)
{
    const haul_load_options *options = inputs->options;
    haul_strings notes;

    inputs->expressions = haul_expressions_create(connection, &options->file_options, NULL);
    if (inputs->expressions != NULL)
        haul_expressions_describe(inputs->expressions);
    if (inputs->remote != NULL)
        return remote_table_sql(inputs, sql_name);
    if (inputs->count == 0)
        haul_throw(HAUL_EXIT_DATA, "there is no file to take the table's columns from");
    inputs->inferred = haul_infer_table(
        &(haul_table_basis){&options->files, options->places, &options->file_options,
                            inputs->expressions != NULL ? &inputs->expressions->sets : NULL,
                            .tolerant = options->rejects != NULL});
    haul_resource_remember(inputs->inferred, haul_inferred_table_free);
    notes = haul_inferred_table_notes(inputs->inferred);
    for (size_t i = 0; i < notes.count; i++)
        haul_notice("%s", notes.items[i]);
    return haul_inferred_table_sql(inputs->inferred, sql_name);
}

void
haul_load_inputs_bind(haul_load_inputs *inputs, PGconn *connection,
                      const haul_destination *destination)
{
    const haul_load_options *options = inputs->options;

    if (inputs->expressions == NULL)
        inputs->expressions = haul_expressions_create(connection, &options->file_options,
                                                      options->tables ? &destination->table : NULL);
    if (inputs->expressions != NULL)
        haul_expressions_bind(inputs->expressions, destination);
}

void
haul_check_assignments_apply(const haul_file_options *options, const haul_table *const *tables,
                             size_t count)
{
    haul_arena arena = {0};
    haul_assignments sets = haul_parse_assignments(&arena, options);

    for (const haul_assignment *set = sets.items; count > 0 && set < sets.items + sets.count; set++)
    {
        size_t i = 0;

        while (i < count && haul_assigned_column(tables[i], set->column) == HAUL_NO_COLUMN)
            i++;
        if (i == count)
            haul_throw(HAUL_EXIT_USAGE, "--set names \"%s\", which is not a column of any table",
                       set->column);
    }
    haul_arena_free(&arena);
}

uint64_t
haul_load_input_size(const haul_load_inputs *inputs, size_t index)
{
    haul_location_status status;

    if (inputs->remote != NULL ||
        !haul_location_examine(inputs->options->files.items[index], &status))
        return 0;
    return status.size;
}

bool
haul_load_input_is_empty(const haul_load_inputs *inputs, size_t index, haul_row_reader *reader)
{
    const haul_buffer *whole;

    if (haul_load_input_size(inputs, index) > 0 || !haul_row_reader_has_row_bytes(reader))
        return false;
    whole = haul_chunker_peek(haul_row_reader_chunker(reader), 1);
    return whole != NULL && whole->length == 0;
}

static void
end_repeats(void *flag)
{
    *(bool *) flag = false;
}

/* Drops the messages about an input below *done, until the result is released.  Moves *done on. */
static void *
drop_repeats(size_t *done, size_t index)
{
    haul_messages_are_repeats = index < *done;
    *done = haul_max(*done, index + 1);
    haul_resource_remember(&haul_messages_are_repeats, end_repeats);
    return &haul_messages_are_repeats;
}

/* A file that has changed since it was last opened may give other messages. */
static void
forget_if_changed(haul_load_inputs *inputs, size_t index)
{
    haul_location_status now = {0};

    if (inputs->remote != NULL)
        return;
    (void) haul_location_examine(inputs->options->files.items[index], &now);
    if (!haul_location_is_unchanged(&inputs->statuses[index], &now))
    {
        inputs->opened = haul_min(inputs->opened, index);
        inputs->closed = haul_min(inputs->closed, index);
    }
    inputs->statuses[index] = now;
}

/* Opens an input's own reader, which the caller must close. */
static haul_row_reader *
open_reader(haul_load_inputs *inputs, size_t index, const haul_destination *destination,
            const haul_column_list *list)
{
    if (inputs->remote != NULL)
        return haul_remote_table_read(inputs->remote, destination, list);
    if (inputs->inferred != NULL)
        return haul_inferred_table_open(inputs->inferred, index, list);
    return haul_open_file(inputs->options->files.items[index], &inputs->options->file_options,
                          list);
}

/* Says, once for each key, that a folder's value is left out.  --columns shows that to be meant. */
static void
tell_of_unused_key(haul_load_inputs *inputs, const char *file, const char *key)
{
    for (size_t i = 0; i < inputs->unused_key_count; i++)
        if (strcmp(inputs->unused_keys[i], key) == 0)
            return;
    if (inputs->unused_key_count < haul_lengthof(inputs->unused_keys))
        inputs->unused_keys[inputs->unused_key_count++] = key;
    if (inputs->options->file_options.columns == NULL)
        haul_warning("%s: the folders' key \"%s\" is left out, because no column takes it\n"
                     "hint: If that is meant, list the fields to load with --columns.",
                     file, key);
}

/* Opens an input with any columns of --set and of its folders, as a remembered resource. */
static haul_row_reader *
open_with_sources(haul_load_inputs *inputs, size_t index, uint64_t line,
                  const haul_destination *destination, const haul_column_list *list)
{
    const haul_file_place *places = inputs->remote == NULL ? inputs->options->places : NULL;
    haul_file_place place = places != NULL ? places[index] : (haul_file_place){0};
    haul_computed_reader *computed;
    haul_row_reader *reader;

    if (inputs->remote == NULL)
        haul_recall_folders(inputs->arena, inputs->options->files.items[index], &place);
    if (inputs->expressions == NULL && place.pair_count == 0)
    {
        reader = open_reader(inputs, index, destination, list);
        haul_resource_remember(reader, haul_row_reader_close);
        return reader;
    }
    computed = haul_computed_reader_create(
        &(haul_column_sources){inputs->expressions, place.pairs, place.pair_count, inputs->settings,
                               inputs->pool, line},
        list);
    reader = haul_computed_reader_wrap(
        computed, open_reader(inputs, index, destination, haul_computed_reader_target(computed)));
    for (size_t i = 0; i < place.pair_count; i++)
        if (!haul_computed_reader_uses(computed, i))
            tell_of_unused_key(inputs, reader->name, place.pairs[i].key);
    return reader;
}

haul_row_reader *
haul_load_input_open(haul_load_inputs *inputs, size_t index, uint64_t line,
                     haul_destination *destination, const haul_column_list *list, bool *columns)
{
    haul_row_reader *reader;
    void *repeats;

    forget_if_changed(inputs, index);
    repeats = drop_repeats(&inputs->opened, index);
    reader = open_with_sources(inputs, index, line, destination, list);
    haul_row_reader_announce(reader);
    if (line > 0)
        haul_notice("%s: resuming after line %" PRIu64, reader->name, line);
    haul_resource_release(repeats);
    for (size_t field = 0; field < reader->setup.column_count; field++)
        if (reader->column_of[field] != HAUL_NO_COLUMN)
            destination->loaded[reader->column_of[field]] = columns[reader->column_of[field]] =
                true;
    return reader;
}

void
haul_load_input_close(haul_load_inputs *inputs, size_t index, haul_row_reader *reader,
                      haul_send_counts *counts, uint64_t read_before)
{
    void *repeats = drop_repeats(&inputs->closed, index);
    uint64_t left_out = reader->routine->finish(reader, counts->read - read_before);

    counts->read += left_out;
    counts->skipped += left_out;
    haul_resource_release(repeats);
    haul_resource_release(reader);
}
