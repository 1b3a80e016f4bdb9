/*
 * reading.c: sends the plug-in a file's schema, and then its rows in batches of a useful size.
 */
#include "helper.h"

/* The size to aim for, and the size at which a batch is given up for one of fewer rows. */
#define USUAL_BYTES ((size_t) 512 << 10)
#define TOO_MANY_BYTES ((size_t) 16 << 20)

static void
check(struct ArrowArrayStream *stream, int status)
{
    const char *message = status != 0 ? stream->get_last_error(stream) : NULL;

    if (status != 0)
        helper_fail(message != NULL ? message : strerror(status));
}

static table
open_input(bool is_parquet, const wire_bytes *selection, struct ArrowArrayStream *stream)
{
    struct ArrowSchema *schema = helper_allocate(1, sizeof(*schema));

    shim_read(is_parquet, WIRE_INPUT, (const int *) selection->data,
              selection->length / sizeof(int), stream);
    check(stream, stream->get_schema(stream, schema));
    return table_for(schema);
}

static void
send_message(wire_word word, wire_bytes *message)
{
    if (message->failed)
        helper_fail("out of memory");
    helper_send(word, message->data, message->length);
    message->length = 0;
}

static void
append_padded(wire_bytes *message, const wire_bytes *buffer)
{
    wire_append(message, buffer->data, buffer->length);
    wire_append(message, &(uint64_t){0}, wire_padded(buffer->length) - buffer->length);
}

static void
send_table(table *table, wire_bytes *message)
{
    wire_append(message, &(uint64_t){table->rows}, sizeof(uint64_t));
    for (builder *field = table->fields; field < table->fields + table->count; field++)
    {
        wire_sizes sizes = builder_finish(field);

        wire_append(message, &sizes, sizeof(sizes));
        append_padded(message, &field->validity);
        append_padded(message, &field->offsets);
        append_padded(message, &field->data);
    }
    send_message(WIRE_BATCH, message);
}

/* *step is how many rows to try next; it follows the size of the rows. */
static void
send_rows(table *table, const struct ArrowArray *batch, size_t *step, wire_bytes *message)
{
    for (size_t done = 0; done < (size_t) batch->length;)
    {
        size_t left = (size_t) batch->length - done;
        size_t count = *step < left ? *step : left;

        table_clear(table);
        if (table_append(table, batch, done, count, count > 1 ? TOO_MANY_BYTES : WIRE_LONGEST))
        {
            send_table(table, message);
            done += count;
            *step = count * USUAL_BYTES / (table_bytes(table) + 1) + 1;
            *step = *step < WIRE_MAX_ROWS ? *step : WIRE_MAX_ROWS;
        }
        else if (count > 1)
            *step = (count + 3) / 4;
        else
            helper_fail("a row is larger than a gigabyte");
    }
}

void
helper_read(bool is_parquet)
{
    struct ArrowArrayStream stream;
    struct ArrowArray batch;
    wire_bytes message = {0};
    table table = open_input(is_parquet, &message, &stream);
    size_t step = 1024;

    for (const builder *field = table.fields; field < table.fields + table.count; field++)
        wire_append_field(&message, field->type, field->name);
    send_message(WIRE_SCHEMA, &message);
    stream.release(&stream);

    if (helper_receive(&message) != WIRE_SELECT || message.length == 0)
        helper_fail("the plug-in selected no columns");
    table = open_input(is_parquet, &message, &stream);
    message.length = 0;
    for (;;)
    {
        check(&stream, stream.get_next(&stream, &batch));
        if (batch.release == NULL)
            return;
        send_rows(&table, &batch, &step, &message);
        batch.release(&batch);
    }
}
