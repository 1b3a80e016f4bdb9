/*
 * writing.c: offers the plug-in's batches to Arrow as a C stream, and sends back the file.
 *
 * The plug-in's batches are small, to suit the processor's cache; they are joined here.  Arrays are
 * only lent to Arrow, which is done with each before it asks for the next.
 */
#include "helper.h"

/* Parquet makes its own row groups, from batches that keep both processes busy at once. */
#define PARQUET_BATCH_ROWS 2048
#define BATCH_BYTES ((size_t) 64 << 20)
#define OUTPUT_BYTES ((size_t) 1 << 20)

/* Arrow's view of some wire_fields.  The last array is the batch itself. */
typedef struct loan
{
    wire_field *fields;
    struct ArrowArray *arrays;
    struct ArrowArray **children;
    const void *(*buffers)[3];
} loan;

typedef struct feed
{
    size_t count; /* of fields */
    size_t batch_rows;
    wire_bytes message;
    loan received;
    size_t rows_left; /* of those received */
    bool ended;
    table table;
    loan joined;
} feed;

static loan
loan_for(const wire_field *fields, size_t count)
{
    loan self = {helper_allocate(count, sizeof(wire_field)),
                 helper_allocate(count + 1, sizeof(struct ArrowArray)),
                 helper_allocate(count, sizeof(void *)),
                 helper_allocate(count + 1, sizeof(*self.buffers))};

    memcpy(self.fields, fields, count * sizeof(wire_field));
    return self;
}

static void
release_array(struct ArrowArray *array)
{
    array->release = NULL;
}

static void
adopt_children(const loan *self, struct ArrowArray *parent, size_t first, size_t count,
               size_t *adopted)
{
    parent->children = self->children + *adopted;
    for (size_t i = first; i < first + count; i += 1 + self->fields[i].type.descendants)
        parent->children[parent->n_children++] = &self->arrays[i];
    *adopted += (size_t) parent->n_children;
}

static struct ArrowArray *
lend(const loan *self, size_t count, size_t rows)
{
    size_t adopted = 0;

    for (size_t i = 0; i < count; i++)
    {
        const wire_field *field = &self->fields[i];
        struct ArrowArray *array = &self->arrays[i];

        *array = (struct ArrowArray){.length = (int64_t) field->length,
                                     .null_count = field->validity != NULL ? -1 : 0,
                                     .buffers = self->buffers[i],
                                     .release = release_array};
        array->buffers[array->n_buffers++] = field->validity;
        if (wire_has_offsets(field->type.kind))
            array->buffers[array->n_buffers++] = field->offsets;
        if (field->type.descendants == 0)
            array->buffers[array->n_buffers++] = field->data;
        adopt_children(self, array, i + 1, field->type.descendants, &adopted);
    }
    self->arrays[count] = (struct ArrowArray){.length = (int64_t) rows,
                                              .n_buffers = 1,
                                              .buffers = self->buffers[count],
                                              .release = release_array};
    adopt_children(self, &self->arrays[count], 0, count, &adopted);
    return &self->arrays[count];
}

static void
receive_batch(feed *self)
{
    wire_word word = helper_receive(&self->message);
    int64_t rows;

    self->ended = word == WIRE_END;
    if (self->ended)
        return;
    rows = wire_read_batch(self->message.data, self->message.length, self->received.fields,
                           self->count, true);
    if (word != WIRE_BATCH || rows < 0)
        helper_fail("the plug-in sent a malformed batch");
    self->rows_left = (size_t) rows;
    (void) lend(&self->received, self->count, self->rows_left);
}

static void
fill_table(feed *self)
{
    const struct ArrowArray *batch = &self->received.arrays[self->count];

    table_clear(&self->table);
    while (!self->ended && self->table.rows < self->batch_rows &&
           table_bytes(&self->table) < BATCH_BYTES)
    {
        size_t wanted = self->batch_rows - self->table.rows;
        size_t count = wanted < self->rows_left ? wanted : self->rows_left;

        if (count == 0)
            receive_batch(self);
        else if (!table_append(&self->table, batch, (size_t) batch->length - self->rows_left, count,
                               WIRE_LONGEST))
            helper_fail("a batch is larger than a gigabyte");
        self->rows_left -= count;
    }
}

static int
get_next(struct ArrowArrayStream *stream, struct ArrowArray *out)
{
    feed *self = stream->private_data;

    fill_table(self);
    for (size_t i = 0; i < self->count; i++)
    {
        builder *built = &self->table.fields[i];
        wire_field *field = &self->joined.fields[i];

        field->validity = builder_finish(built).validity > 0 ? built->validity.data : NULL;
        field->length = built->length;
        field->offsets = built->offsets.data;
        field->data = built->data.data;
    }
    *out = *lend(&self->joined, self->count, self->table.rows);
    if (self->table.rows == 0)
        out->release = NULL;
    return 0;
}

static int
get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out)
{
    const feed *self = stream->private_data;

    export_schema(self->joined.fields, self->count, out);
    return 0;
}

static const char *
get_last_error(struct ArrowArrayStream *stream)
{
    return NULL;
}

static void
release_stream(struct ArrowArrayStream *stream)
{
    stream->release = NULL;
}

static void
send_output(const char *data, size_t length)
{
    for (size_t done = 0; done < length; done += OUTPUT_BYTES)
        helper_send(WIRE_OUTPUT, data + done,
                    length - done < OUTPUT_BYTES ? length - done : OUTPUT_BYTES);
}

void
helper_write(shim_output *output)
{
    feed self = {.batch_rows = (size_t) output->row_group_rows};
    struct ArrowArrayStream stream = {get_schema, get_next, get_last_error, release_stream, &self};
    struct ArrowSchema schema;
    wire_bytes described = {0};
    wire_field *fields = NULL;

    if (helper_receive(&described) == WIRE_SCHEMA)
        fields = wire_read_schema(described.data, described.length, &self.count);
    if (fields == NULL)
        helper_fail("the plug-in sent a malformed schema");
    self.received = loan_for(fields, self.count);
    self.joined = loan_for(fields, self.count);
    export_schema(fields, self.count, &schema);
    self.table = table_for(&schema);
    if (strcmp(output->container, "parquet") == 0)
        self.batch_rows = PARQUET_BATCH_ROWS;
    output->write = send_output;
    shim_write(&stream, output);
}
