/*
 * write.c: the writer: its options, and the passage of batches to the helper and of bytes back.
 *
 * encode() makes whole WIRE_BATCH messages, so all that is left for the main thread is to send
 * them.
 */
#include "encode.h"

#include <stdio.h>
#include <stdlib.h>

#define MOST_ROW_GROUP_ROWS 1000000000

typedef struct writer
{
    const haul_setup *setup;
    const char *container;
    const char *codec;
    char row_group_rows[24];
    arrow_process process;
    arrow_target targets[];
} writer;

/* The first choice is the default. */
static const char *
choose(const haul_setup *setup, const char *name, const char *const *choices, haul_error *error)
{
    const haul_option *option = haul_find_option(setup, name);
    char listed[sizeof(error->message) / 2];
    int length = 0;

    for (; *choices != NULL; choices++)
    {
        if (option == NULL || (option->value != NULL && strcmp(option->value, *choices) == 0))
            return *choices;
        length += snprintf(listed + length, sizeof(listed) - (size_t) length, "%s%s",
                           length > 0 ? ", " : "", *choices);
    }
    setup->host->fail(error, HAUL_ERROR_OPTION, "option \"%s\" must be one of: %.*s", name, length,
                      listed);
    return NULL;
}

static bool
read_row_group_size(writer *self, haul_error *error)
{
    const haul_option *option = haul_find_option(self->setup, "row_group_size");
    const char *digit = option != NULL && option->value != NULL ? option->value : "";
    long long rows = option != NULL ? 0 : arrow_this_dialect.row_group_rows;

    for (; *digit >= '0' && *digit <= '9' && rows <= MOST_ROW_GROUP_ROWS; digit++)
        rows = rows * 10 + (*digit - '0');
    if (*digit != '\0' || rows < 1 || rows > MOST_ROW_GROUP_ROWS)
        return self->setup->host->fail(
            error, HAUL_ERROR_OPTION,
            "option \"row_group_size\" must be a number of rows from 1 to %d", MOST_ROW_GROUP_ROWS);
    (void) snprintf(self->row_group_rows, sizeof(self->row_group_rows), "%lld", rows);
    return true;
}

static bool
read_options(writer *self, haul_error *error)
{
    static const char *const layouts[] = {"file", "stream", NULL};
    const arrow_dialect *dialect = &arrow_this_dialect;

    self->container =
        dialect->is_parquet ? "parquet" : choose(self->setup, "layout", layouts, error);
    self->codec = choose(self->setup, "codec", dialect->codecs, error);
    return self->container != NULL && self->codec != NULL && read_row_group_size(self, error);
}

static void *
open_writer(const haul_setup *setup, haul_error *error)
{
    writer *self;

    if (!arrow_process_is_installed(setup->host, error))
        return NULL;
    if (setup->column_count == 0)
    {
        setup->host->fail(error, HAUL_ERROR_UNSUPPORTED, "format \"%s\" needs at least one column",
                          arrow_this_dialect.name);
        return NULL;
    }
    if ((self = calloc(1, sizeof(writer) + setup->column_count * sizeof(arrow_target))) == NULL)
    {
        haul_out_of_memory(setup->host, error);
        return NULL;
    }
    self->setup = setup;
    self->process = (arrow_process){.host = setup->host, .writes = true};
    for (size_t i = 0; i < setup->column_count; i++)
        self->targets[i] = arrow_target_for(&setup->columns[i]);
    if (read_options(self, error))
        return self;
    free(self);
    return NULL;
}

static bool
begin(void *state, haul_stream *output, haul_error *error)
{
    writer *self = state;
    const char *const arguments[] = {"write", self->container, self->codec, self->row_group_rows,
                                     NULL};
    wire_bytes schema = {0};
    bool good;

    for (size_t i = 0; i < self->setup->column_count; i++)
    {
        const arrow_target *target = &self->targets[i];

        if (target->is_list)
            wire_append_field(&schema, (wire_type){WIRE_LIST, .descendants = 1},
                              target->column->name);
        wire_append_field(&schema, target->type, target->is_list ? "item" : target->column->name);
    }
    good = arrow_process_start(&self->process, arguments, -1, error) &&
           arrow_process_say(&self->process, WIRE_SCHEMA, &schema, output, error);
    free(schema.data);
    return good;
}

static bool
encode(const void *state, haul_batch *batch, haul_buffer *out, haul_error *error)
{
    const writer *self = state;
    const haul_host *host = self->setup->host;
    const size_t start = out->length;
    struct
    {
        wire_header header;
        uint64_t rows;
    } front = {{WIRE_BATCH}, batch->rows};
    bool good = host->reserve(out, sizeof(front)) != NULL || haul_out_of_memory(host, error);

    out->length += sizeof(front);
    for (size_t i = 0; good && i < self->setup->column_count; i++)
        good = arrow_encode_column(host, &self->targets[i], batch->cells[i], batch->rows,
                                   batch->arena, out, error);
    if (good && out->length - start >= WIRE_LONGEST)
        good = host->fail(error, HAUL_ERROR_UNSUPPORTED, "a batch of rows is larger than 1 GB");
    if (!good || batch->rows == 0)
    {
        out->length = start;
        return good;
    }
    front.header.length = (uint32_t) (out->length - start - sizeof(wire_header));
    memcpy(out->data + start, &front, sizeof(front));
    for (size_t row = 0; row < batch->rows; row++)
        batch->row_end[row] = (uint32_t) out->length;
    return true;
}

static bool
emit(void *state, const char *data, size_t length, haul_stream *output, haul_error *error)
{
    return arrow_process_send(&((writer *) state)->process, data, length, output, error);
}

static bool
finish(void *state, haul_stream *output, haul_error *error)
{
    arrow_process *process = &((writer *) state)->process;
    wire_header header;

    return arrow_process_say(process, WIRE_END, &(wire_bytes){0}, output, error) &&
           arrow_process_listen(process, &header, output, error) &&
           (header.word == WIRE_END || arrow_process_confused(process, error));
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
