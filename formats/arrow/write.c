/*
 * write.c: the writer: its options, and the passage of batches to the program and of bytes back.
 *
 * encode() makes whole MESSAGE_BATCH messages, so all that is left for the main thread is to send
 * them.
 */
#include "encode.h"

#include <stdio.h>
#include <stdlib.h>

#include "support/options.h"

#define MOST_ROW_GROUP_ROWS 1000000000

typedef struct writer
{
    const haul_setup *setup;
    const char *container; /* "parquet", or the LAYOUT of Arrow IPC */
    const char *codec;
    char row_group_rows[24]; /* as text, for the program's arguments */
    arrow_process process;
    arrow_target targets[]; /* by column */
} writer;

/*
 * Returns the option's value, which must be one of the choices, or else NULL with the error filled
 * in.  The first choice is the default.
 */
static const char *
choose(const haul_setup *setup, const char *name, const char *const *choices, haul_error *error)
{
    int choice = haul_option_choice(setup, name, choices, /* any_case = */ false);
    char listed[sizeof(error->message) / 2];
    int length = 0;

    if (choice >= 0)
        return choices[choice];
    for (; *choices != NULL; choices++)
        length += snprintf(listed + length, sizeof(listed) - (size_t) length, "%s%s",
                           length > 0 ? ", " : "", *choices);
    setup->host->fail(error, HAUL_ERROR_OPTION, "option \"%s\" must be one of: %.*s", name, length,
                      listed);
    return NULL;
}

/* Checks that there are columns, and reads the options. */
static bool
read_setup(writer *self, haul_error *error)
{
    static const char *const layouts[] = {"file", "stream", NULL};
    const haul_setup *setup = self->setup;
    long long rows = arrow_this_variant.row_group_rows;

    if (setup->column_count == 0)
        return setup->host->fail(error, HAUL_ERROR_UNSUPPORTED,
                                 "format \"%s\" needs at least one column",
                                 arrow_this_variant.name);
    self->container =
        arrow_this_variant.is_parquet ? "parquet" : choose(setup, "layout", layouts, error);
    self->codec = choose(setup, "codec", arrow_this_variant.codecs, error);
    if (self->container == NULL || self->codec == NULL)
        return false;
    if (haul_find_option(setup, "row_group_size") != NULL)
        rows =
            haul_parse_count(haul_option_value(setup, "row_group_size", ""), MOST_ROW_GROUP_ROWS);
    (void) snprintf(self->row_group_rows, sizeof(self->row_group_rows), "%lld", rows);
    return rows > 0 ||
           setup->host->fail(error, HAUL_ERROR_OPTION,
                             "option \"row_group_size\" must be a number of rows from 1 to %d",
                             MOST_ROW_GROUP_ROWS);
}

static void *
open_writer(const haul_setup *setup, haul_error *error)
{
    writer *self = calloc(1, sizeof(writer) + setup->column_count * sizeof(arrow_target));

    if (self == NULL)
    {
        haul_out_of_memory(setup->host, error);
        return NULL;
    }
    self->setup = setup;
    for (size_t i = 0; i < setup->column_count; i++)
        self->targets[i] = arrow_target_for(&setup->columns[i]);
    if (arrow_process_init(&self->process, setup->host, /* writes = */ true, error) &&
        read_setup(self, error))
        return self;
    free(self);
    return NULL;
}

/* haul_writer.begin: starts the program and sends it the schema. */
static bool
begin(void *state, haul_stream *output, haul_error *error)
{
    writer *self = state;
    const char *const arguments[] = {"write", self->container, self->codec, self->row_group_rows,
                                     NULL};
    arrow_buffer schema = {0};
    bool good;

    for (size_t i = 0; i < self->setup->column_count; i++)
    {
        const arrow_target *target = &self->targets[i];

        if (target->is_list)
            arrow_append_field(&schema, (arrow_type){KIND_LIST, .descendants = 1},
                               target->column->name);
        arrow_append_field(&schema, target->type, target->is_list ? "item" : target->column->name);
    }
    good = arrow_process_start(&self->process, arguments, /* input = */ -1, error) &&
           arrow_process_send_message(&self->process, MESSAGE_SCHEMA, &schema, output, error);
    free(schema.data);
    return good;
}

/*
 * haul_writer.encode: appends one MESSAGE_BATCH.  The message is laid out by column, so every row's
 * row_end is the message's end.
 */
static bool
encode(const void *state, haul_batch *batch, haul_buffer *out, haul_error *error)
{
    const writer *self = state;
    const haul_host *host = self->setup->host;
    const size_t start = out->length;
    struct
    {
        arrow_header header;
        uint64_t rows;
    } front = {{MESSAGE_BATCH}, batch->rows};
    bool good = host->reserve(out, sizeof(front)) != NULL || haul_out_of_memory(host, error);

    out->length += sizeof(front);
    for (size_t i = 0; good && i < self->setup->column_count; i++)
        good = arrow_encode_column(host, &self->targets[i], batch->cells[i], batch->rows,
                                   batch->arena, out, error);
    if (good && out->length - start >= ARROW_MAX_BYTES)
        good = host->fail(error, HAUL_ERROR_UNSUPPORTED, "a batch of rows is larger than 1 GB");
    if (!good || batch->rows == 0)
    {
        out->length = start;
        return good;
    }
    front.header.length = (uint32_t) (out->length - start - sizeof(arrow_header));
    memcpy(out->data + start, &front, sizeof(front));
    for (size_t row = 0; row < batch->rows; row++)
        batch->row_end[row] = (uint32_t) out->length;
    return true;
}

/* haul_writer.emit: sends encode()'s messages to the program, and writes out what it sends back. */
static bool
emit(void *state, const char *data, size_t length, haul_stream *output, haul_error *error)
{
    return arrow_process_send(&((writer *) state)->process, data, length, output, error);
}

/* haul_writer.finish: says that the rows have ended, and writes the rest of the file. */
static bool
finish(void *state, haul_stream *output, haul_error *error)
{
    arrow_process *process = &((writer *) state)->process;
    arrow_header header;

    return arrow_process_send_message(process, MESSAGE_END, &(arrow_buffer){0}, output, error) &&
           arrow_process_next_message(process, &header, output, error) &&
           (header.type == MESSAGE_END || arrow_process_bad_message(process, error));
}

static void
close_writer(void *state)
{
    arrow_process_stop(&((writer *) state)->process);
    free(state);
}

const haul_writer arrow_writer = {
    .open = open_writer,
    .begin = begin,
    .encode = encode,
    .emit = emit,
    .finish = finish,
    .close = close_writer,
};
