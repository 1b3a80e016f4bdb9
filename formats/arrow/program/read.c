/*
 * read.c: sends the plug-in a file's schema, and then its rows in batches of a useful size.
 */
#include "program.h"

/*
 * The size to aim for in a MESSAGE_BATCH, and the size at which send_rows() starts the message
 * again with fewer rows.
 */
#define USUAL_BYTES ((size_t) 512 << 10)
#define TOO_MANY_BYTES ((size_t) 16 << 20)

/*
 * Opens the file for the selected columns, or for all if the selection is empty, and returns
 * builders for them.  Their names point into the schema, which is therefore never released.
 */
static table
open_input(bool is_parquet, const arrow_buffer *selection)
{
    struct ArrowSchema schema = shim_open(is_parquet, PROGRAM_INPUT, (const int *) selection->data,
                                          selection->length / sizeof(int));

    return table_for(&schema);
}

/* Sends the body that has been collected, and empties it. */
static void
send_message(arrow_message_type type, arrow_buffer *message)
{
    if (message->failed)
        program_fail("out of memory");
    program_send(type, message->data, message->length);
    message->length = 0;
}

/* Sends the table's rows as one MESSAGE_BATCH. */
static void
send_table(table *table, arrow_buffer *message)
{
    arrow_append(message, &(uint64_t){table->rows}, sizeof(uint64_t));
    for (builder *field = table->fields; field < table->fields + table->count; field++)
    {
        arrow_sizes sizes = builder_finish(field);

        arrow_append(message, &sizes, sizeof(sizes));
        arrow_append_padded(message, field->validity.data, field->validity.length);
        arrow_append_padded(message, field->offsets.data, field->offsets.length);
        arrow_append_padded(message, field->data.data, field->data.length);
    }
    send_message(MESSAGE_BATCH, message);
}

/*
 * Sends one of Arrow's batches, in messages of about USUAL_BYTES.  *step is how many rows to try in
 * the next message, and is adjusted here to the size of the rows.
 */
static void
send_rows(table *table, const struct ArrowArray *batch, size_t *step, arrow_buffer *message)
{
    for (size_t done = 0; done < (size_t) batch->length;)
    {
        size_t count = haul_min(*step, (size_t) batch->length - done);

        table_clear(table);
        if (table_append(table, batch, done, count, count > 1 ? TOO_MANY_BYTES : ARROW_MAX_BYTES))
        {
            send_table(table, message);
            done += count;
            *step = haul_min(count * USUAL_BYTES / (table_bytes(table) + 1) + 1, ARROW_MAX_ROWS);
        }
        else if (count > 1)
            *step = (count + 3) / 4;
        else
            program_fail("a row is larger than a gigabyte");
    }
}

/* The file is opened twice: for its whole schema, and then for the columns that are selected. */
void
program_read(bool is_parquet)
{
    struct ArrowArray batch;
    arrow_buffer message = {0};
    table table = open_input(is_parquet, &message);
    size_t step = 1024;

    for (const builder *field = table.fields; field < table.fields + table.count; field++)
        arrow_append_field(&message, field->type, field->name);
    send_message(MESSAGE_SCHEMA, &message);

    if (program_receive(&message) != MESSAGE_SELECT || message.length == 0)
        program_fail("the plug-in selected no columns");
    table = open_input(is_parquet, &message);
    message.length = 0;
    while (shim_read(&batch))
    {
        send_rows(&table, &batch, &step, &message);
        batch.release(&batch);
    }
}
