/*
 * write.c: offers the plug-in's batches to Arrow as a C stream, and sends back the file.
 *
 * The plug-in's batches are small, to suit the processor's cache; they are joined here.  Arrays are
 * only lent to Arrow, which is done with each before it asks for the next.
 */
#include "program.h"

/* Parquet makes its own row groups, from batches that keep both processes busy at once. */
#define PARQUET_BATCH_ROWS 2048
#define BATCH_BYTES ((size_t) 64 << 20)
#define OUTPUT_BYTES ((size_t) 1 << 20)

/* Some fields as Arrow's C arrays, which point at the fields' buffers.  The last is the batch. */
typedef struct array_view
{
    arrow_field *fields;
    struct ArrowArray *arrays;
    struct ArrowArray **children;
    const void *(*buffers)[3];
} array_view;

/* The state of the stream that Arrow pulls its batches from. */
typedef struct batch_stream
{
    size_t count;         /* of fields */
    size_t batch_rows;    /* how many to give Arrow at a time */
    arrow_buffer message; /* the plug-in's latest batch */
    array_view received;  /* of that message */
    size_t rows_left;     /* of those received */
    bool ended;
    table table;       /* the rows for Arrow's next batch */
    array_view joined; /* of that table */
} batch_stream;

/* Allocates a view, with its own copy of the fields. */
static array_view
view_for(const arrow_field *fields, size_t count)
{
    array_view self = {program_allocate(count, sizeof(arrow_field)),
                       program_allocate(count + 1, sizeof(struct ArrowArray)),
                       program_allocate(count, sizeof(void *)),
                       program_allocate(count + 1, sizeof(*self.buffers))};

    memcpy(self.fields, fields, count * sizeof(arrow_field));
    return self;
}

static void
release_array(struct ArrowArray *array)
{
    array->release = NULL;
}

/*
 * Makes the outermost of `count` fields, from `first` on, the parent's children.  *linked is how
 * many of the view's child pointers are in use.
 */
static void
link_children(const array_view *self, struct ArrowArray *parent, size_t first, size_t count,
              size_t *linked)
{
    parent->children = self->children + *linked;
    for (size_t i = first; i < first + count; i += 1 + self->fields[i].type.descendants)
        parent->children[parent->n_children++] = &self->arrays[i];
    *linked += (size_t) parent->n_children;
}

/* Points the view's arrays at its fields' present buffers, and returns the batch. */
static struct ArrowArray *
update_view(const array_view *self, size_t count, size_t rows)
{
    size_t linked = 0;

    for (size_t i = 0; i < count; i++)
    {
        const arrow_field *field = &self->fields[i];
        struct ArrowArray *array = &self->arrays[i];

        *array = (struct ArrowArray){.length = (int64_t) field->length,
                                     .null_count = field->validity != NULL ? -1 : 0,
                                     .buffers = self->buffers[i],
                                     .release = release_array};
        array->buffers[array->n_buffers++] = field->validity;
        if (arrow_has_offsets(field->type.kind))
            array->buffers[array->n_buffers++] = field->offsets;
        if (field->type.descendants == 0)
            array->buffers[array->n_buffers++] = field->data;
        link_children(self, array, i + 1, field->type.descendants, &linked);
    }
    self->arrays[count] = (struct ArrowArray){.length = (int64_t) rows,
                                              .n_buffers = 1,
                                              .buffers = self->buffers[count],
                                              .release = release_array};
    link_children(self, &self->arrays[count], 0, count, &linked);
    return &self->arrays[count];
}

/* Receives the plug-in's next batch, or notes that there are no more. */
static void
receive_batch(batch_stream *self)
{
    arrow_message_type type = program_receive(&self->message);
    int64_t rows;

    self->ended = type == MESSAGE_END;
    if (self->ended)
        return;
    rows = arrow_read_batch(self->message.data, self->message.length, self->received.fields,
                            self->count, true);
    if (type != MESSAGE_BATCH || rows < 0)
        program_fail("the plug-in sent a malformed batch");
    self->rows_left = (size_t) rows;
    (void) update_view(&self->received, self->count, self->rows_left);
}

/* Collects the rows of Arrow's next batch from as many of the plug-in's as that takes. */
static void
fill_table(batch_stream *self)
{
    const struct ArrowArray *batch = &self->received.arrays[self->count];

    table_clear(&self->table);
    while (!self->ended && self->table.rows < self->batch_rows &&
           table_bytes(&self->table) < BATCH_BYTES)
    {
        size_t count = haul_min(self->batch_rows - self->table.rows, self->rows_left);

        if (count == 0)
            receive_batch(self);
        else if (!table_append(&self->table, batch, (size_t) batch->length - self->rows_left, count,
                               ARROW_MAX_BYTES))
            program_fail("a batch is larger than a gigabyte");
        self->rows_left -= count;
    }
}

/* ArrowArrayStream.get_next.  An array without a release function ends the stream. */
static int
get_next(struct ArrowArrayStream *stream, struct ArrowArray *out)
{
    batch_stream *self = stream->private_data;

    fill_table(self);
    for (size_t i = 0; i < self->count; i++)
    {
        builder *built = &self->table.fields[i];
        arrow_field *field = &self->joined.fields[i];

        field->validity = builder_finish(built).validity > 0 ? built->validity.data : NULL;
        field->length = built->length;
        field->offsets = built->offsets.data;
        field->data = built->data.data;
    }
    *out = *update_view(&self->joined, self->count, self->table.rows);
    if (self->table.rows == 0)
        out->release = NULL;
    return 0;
}

static int
get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out)
{
    const batch_stream *self = stream->private_data;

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
        program_send(MESSAGE_OUTPUT, data + done, haul_min(length - done, OUTPUT_BYTES));
}

void
program_write(shim_output *output)
{
    batch_stream self = {.batch_rows = (size_t) output->row_group_rows};
    struct ArrowArrayStream stream = {get_schema, get_next, get_last_error, release_stream, &self};
    struct ArrowSchema schema;
    arrow_buffer described = {0};
    arrow_field *fields = NULL;

    if (program_receive(&described) == MESSAGE_SCHEMA)
        fields = arrow_read_schema(described.data, described.length, &self.count);
    if (fields == NULL)
        program_fail("the plug-in sent a malformed schema");
    self.received = view_for(fields, self.count);
    self.joined = view_for(fields, self.count);
    export_schema(fields, self.count, &schema);
    self.table = table_for(&schema);
    if (strcmp(output->container, "parquet") == 0)
        self.batch_rows = PARQUET_BATCH_ROWS;
    output->write = send_output;
    shim_write(&stream, output);
}
