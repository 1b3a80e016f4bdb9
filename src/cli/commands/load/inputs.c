/*
 * inputs.c: chooses between the kinds of row reader, so that the rest of a load need not.
 */
#include "cli/commands/load/inputs.h"

#include <inttypes.h>

haul_load_inputs
haul_load_inputs_find(const haul_load_options *options, const haul_login *login)
{
    haul_remote_table *remote;

    if (options->from == NULL)
        return (haul_load_inputs){options, options->files.count,
                                  .statuses = haul_resource_keep(haul_alloc(
                                      options->files.count, sizeof(haul_location_status)))};
    remote = haul_remote_table_open(&(haul_remote_options){.conninfo = options->from,
                                                           .table = options->from_table,
                                                           .query = options->from_query,
                                                           .lock_timeout = options->lock_timeout,
                                                           .never_prompt = login->never_prompt,
                                                           .as_csv = options->rejects != NULL});
    haul_resource_remember(remote, haul_remote_table_close);
    return (haul_load_inputs){options, 1, remote};
}

static char *
remote_table_sql(const haul_table *table, const char *name)
{
    haul_buffer sql = {0};

    haul_putf(&sql, "CREATE TABLE %s (", name);
    for (size_t i = 0; i < table->count; i++)
        haul_putf(&sql, "%s%s %s%s", i > 0 ? ", " : "", table->attributes[i].sql_name,
                  table->columns[i].type_name, table->not_null[i] ? " NOT NULL" : "");
    haul_putf(&sql, ")");
    return sql.data;
}

char *
haul_load_inputs_create_sql(haul_load_inputs *inputs, const char *sql_name)
{
    const haul_load_options *options = inputs->options;
    haul_strings notes;

    if (inputs->remote != NULL)
        return remote_table_sql(haul_remote_table_columns(inputs->remote), sql_name);
    if (inputs->count == 0)
        haul_throw(HAUL_EXIT_DATA, "there is no file to take the table's columns from");
    inputs->inferred =
        haul_infer_table(&options->files, &options->file_options, options->rejects != NULL);
    haul_resource_remember(inputs->inferred, haul_inferred_table_free);
    notes = haul_inferred_table_notes(inputs->inferred);
    for (size_t i = 0; i < notes.count; i++)
        haul_notice("%s", notes.items[i]);
    return haul_inferred_table_sql(inputs->inferred, sql_name);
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
    whole = haul_chunker_peek(&reader->chunker, 1);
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

haul_row_reader *
haul_load_input_open(haul_load_inputs *inputs, size_t index, uint64_t line,
                     haul_destination *destination, const haul_column_list *list, bool *columns)
{
    const haul_load_options *options = inputs->options;
    haul_row_reader *reader;
    void *repeats;

    forget_if_changed(inputs, index);
    repeats = drop_repeats(&inputs->opened, index);
    if (inputs->remote != NULL)
        reader = haul_remote_table_read(inputs->remote, destination, list);
    else if (inputs->inferred != NULL)
        reader = haul_inferred_table_open(inputs->inferred, index, list);
    else
        reader = haul_open_file(options->files.items[index], &options->file_options, list);
    haul_resource_remember(reader, haul_row_reader_close);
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
