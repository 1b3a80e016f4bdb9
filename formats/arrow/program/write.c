/*
 * write.c: joins the plug-in's batches, and gives them to Arrow's writer.
 *
 * The plug-in's batches are small, to suit the processor's cache.  Arrays are only lent to Arrow,
 * which is done with each batch before it asks for the next.  So one set of fields and arrays
 * serves in turn for a batch that was received and for one that has been joined.
 */
#include "program.h"

/* Parquet makes its own row groups, from batches that keep both processes busy at once. */
#define PARQUET_BATCH_ROWS 2048
#define BATCH_BYTES ((size_t) 64 << 20)

/* A field as one of Arrow's C arrays, with the room for that array's pointers. */
typedef struct array_view
{
    struct ArrowArray array;
    const void *buffers[3];
    struct ArrowArray **children;
} array_view;

/* The state of a COPY TO. */
typedef struct joiner
{
    size_t batch_rows;       /* how many to give Arrow at a time */
    arrow_message_type type; /* of the plug-in's latest message */
    arrow_buffer message;
    size_t taken; /* how many of its rows are in a table already; 0 once they all are */
    table table;  /* the rows for Arrow's next batch */
    arrow_field *fields;
    array_view *views; /* the whole batch, and then each field */
} joiner;

/* Marks an array as released.  Its buffers are only lent, so nothing is freed. */
static void
release_array(struct ArrowArray *array)
{
    array->release = NULL;
}

/*
 * Points a view at a field's current buffers, and the views after it at the buffers of the field's
 * descendants, which start at `child`.  Returns the view's array.
 */
static struct ArrowArray *
update_view(array_view *view, const arrow_field *field, const arrow_field *child)
{
    struct ArrowArray *array = &view->array;

    if (view->children == NULL)
        view->children = program_allocate(field->type.descendants, sizeof(void *));
    *array = (struct ArrowArray){.length = (int64_t) field->length,
                                 .null_count = field->validity != NULL ? -1 : 0,
                                 .buffers = view->buffers,
                                 .children = view->children,
                                 .release = release_array};
    array->buffers[array->n_buffers++] = field->validity;
    if (arrow_kinds[field->type.kind].has_offsets)
        array->buffers[array->n_buffers++] = field->offsets;
    if (field->type.descendants == 0)
        array->buffers[array->n_buffers++] = field->data;
    for (size_t i = 0; i < field->type.descendants; i += 1 + child[i].type.descendants)
        array->children[array->n_children++] = update_view(view + 1 + i, &child[i], &child[i + 1]);
    return array;
}

/* The fields' current buffers as a batch, which to Arrow is a struct of the columns. */
static struct ArrowArray *
view_batch(const joiner *self, size_t rows)
{
    const arrow_field batch = {{KIND_STRUCT, .descendants = (uint32_t) self->table.count},
                               .length = rows};

    return update_view(self->views, &batch, self->fields);
}

/* Adds as many of the latest message's remaining rows to the table as fit in batch_rows. */
static void
take_rows(joiner *self)
{
    int64_t rows = arrow_read_batch(self->message.data, self->message.length, self->fields,
                                    self->table.count, /* check_offsets = */ self->taken == 0);
    size_t count = haul_min(self->batch_rows - self->table.rows, (size_t) rows - self->taken);

    if (self->type != MESSAGE_BATCH || rows < 0)
        program_fail("the plug-in sent a malformed batch");
    if (!table_append(&self->table, view_batch(self, (size_t) rows), self->taken, count,
                      ARROW_MAX_BYTES))
        program_fail("a batch is larger than a gigabyte");
    self->taken = (self->taken + count) % (size_t) rows;
}

/*
 * Makes Arrow's next batch by joining as many of the plug-in's batches as it needs.  Returns false
 * if no rows are left.
 */
static bool
next_batch(void *state, struct ArrowArray *batch)
{
    joiner *self = state;

    table_clear(&self->table);
    while (self->type != MESSAGE_END && self->table.rows < self->batch_rows &&
           table_bytes(&self->table) < BATCH_BYTES)
        if (self->taken > 0 || (self->type = program_receive(&self->message)) != MESSAGE_END)
            take_rows(self);

    for (size_t i = 0; i < self->table.count; i++)
    {
        builder *built = &self->table.fields[i];
        arrow_field *field = &self->fields[i];

        field->validity = builder_finish(built).validity > 0 ? built->validity.data : NULL;
        field->length = built->length;
        field->offsets = built->offsets.data;
        field->data = built->data.data;
    }
    *batch = *view_batch(self, self->table.rows);
    return self->table.rows > 0;
}

void
program_write(const shim_output *output)
{
    bool is_parquet = strcmp(output->container, "parquet") == 0;
    joiner self = {.batch_rows = is_parquet ? PARQUET_BATCH_ROWS : (size_t) output->row_group_rows};
    struct ArrowSchema schema;
    arrow_buffer described = {0};
    size_t count;

    if (program_receive(&described) != MESSAGE_SCHEMA ||
        (self.fields = arrow_read_schema(described.data, described.length, &count)) == NULL)
        program_fail("the plug-in sent a malformed schema");
    self.views = program_allocate(1 + count, sizeof(array_view));
    export_schema(self.fields, count, &schema);
    self.table = table_for(&schema);
    shim_write(output, &schema, next_batch, &self);
}
