/*
 * read.c: the reader: asks the program for the COPY's columns, and turns its batches into cells.
 *
 * A chunk is the number of rows before it, the length of a MESSAGE_BATCH, and that batch.  Its rows
 * are not runs of bytes, so a chunk's offset counts rows, and jumps to the chunk's length after the
 * last row.
 */
#include "convert.h"

#include <stdio.h>
#include <stdlib.h>

/* How many rows are converted at first after a bad row; see fill_batch(). */
#define FIRST_STEP_ROWS 8

/* The start of a chunk.  rows_before lets an error name its row in the file. */
typedef struct chunk_header
{
    uint64_t rows_before;
    uint64_t length;
} chunk_header;

/* Where a column's values come from.  choose_fields() renumbers `field`. */
typedef struct column_source
{
    size_t field; /* an index in input.fields, then in reader.fields; or NO_FIELD */
    arrow_conversion conversion;
    arrow_conversion to_text; /* for a bad row */
} column_source;

typedef struct reader
{
    const haul_setup *setup;
    arrow_input input;
    uint64_t rows; /* fetched so far */
    bool ended;    /* the program has sent MESSAGE_END */

    /*
     * The fields that the COPY reads, for parse().  choose_fields() also copies them over
     * input.fields, which fetch_batch() then uses as scratch to check each batch.
     */
    arrow_field *fields;
    size_t field_count;
    column_source *sources; /* by column */
} reader;

static void
close_reader(void *state)
{
    reader *self = state;

    arrow_input_close(&self->input);
    free(self->fields);
    free(self->sources);
    free(self);
}

static void *
open_reader(const haul_setup *setup, haul_error *error)
{
    reader *self = calloc(1, sizeof(reader));

    if (self == NULL)
        haul_out_of_memory(setup->host, error);
    else if (arrow_process_init(&self->input.process, setup->host, /* writes = */ false, error))
    {
        self->setup = setup;
        return self;
    }
    free(self);
    return NULL;
}

/*
 * haul_reader.list_names.  A name that is not UTF-8 can match no column, so it need not stop the
 * load.
 */
static bool
list_names(void *state, haul_stream *stream, haul_schema *schema, haul_error *error)
{
    reader *self = state;
    bool good = arrow_input_open(&self->input, self->setup, stream, error);

    for (size_t i = 0; good && i < self->input.field_count;
         i += 1 + self->input.fields[i].type.descendants)
    {
        const arrow_field *field = &self->input.fields[i];
        size_t valid = self->setup->host->valid_utf8(field->name, field->type.name_size - 1);

        good = schema->add(schema, field->name[valid] == '\0' ? field->name : "(not UTF-8)", NULL,
                           error);
    }
    return good;
}

/*
 * Finds each column's field and conversion, and sets the column's form.  Fails if no column has a
 * field.
 */
static bool
match_columns(reader *self, haul_error *error)
{
    const haul_setup *setup = self->setup;
    bool any = false;

    if ((self->sources = calloc(setup->column_count + 1, sizeof(column_source))) == NULL)
        return haul_out_of_memory(setup->host, error);
    for (size_t i = 0; i < setup->column_count; i++)
    {
        haul_column *column = &setup->columns[i];
        column_source *source = &self->sources[i];
        const arrow_field *field;

        if (!arrow_match_field(&self->input, setup, column->name, &source->field, error))
            return false;
        if (source->field == NO_FIELD)
            continue;
        field = &self->input.fields[source->field];
        if (!arrow_find_conversion(&source->conversion, field, column, setup->skips_rows) ||
            !arrow_find_conversion(&source->to_text, field, column, /* skips_rows = */ true))
            return setup->host->fail(
                error, HAUL_ERROR_UNSUPPORTED, "cannot load %s%s into column \"%s\" of type %s",
                field->type.kind == KIND_LIST ? "a list of " : "",
                arrow_kinds[field[field->type.kind == KIND_LIST].type.kind].name, column->name,
                column->type_name);
        column->form = source->conversion.form;
        any = true;
    }
    if (any)
        return true;
    setup->host->fail(error, HAUL_ERROR_DATA, "no column of the input is a column of this COPY");
    (void) snprintf(error->hint, sizeof(error->hint),
                    "Columns are matched by name.  \"pg_haul sniff\" lists those of a file.");
    return false;
}

/* Tells the program which columns to read, and keeps only their fields. */
static bool
choose_fields(reader *self, haul_stream *stream, haul_error *error)
{
    const arrow_input *input = &self->input;
    arrow_buffer numbers = {0};
    int32_t number = 0;
    bool sent;

    if ((self->fields = calloc(input->field_count, sizeof(arrow_field))) == NULL)
        return haul_out_of_memory(self->setup->host, error);
    for (size_t i = 0, size; i < input->field_count; i += size, number++)
    {
        bool chosen = false;

        size = 1 + (size_t) input->fields[i].type.descendants;
        for (size_t column = 0; column < self->setup->column_count; column++)
            if (self->sources[column].field == i)
            {
                self->sources[column].field = self->field_count;
                chosen = true;
            }
        if (!chosen)
            continue;
        memcpy(self->fields + self->field_count, input->fields + i, size * sizeof(arrow_field));
        self->field_count += size;
        arrow_append(&numbers, &number, sizeof(number));
    }
    memcpy(input->fields, self->fields, self->field_count * sizeof(arrow_field));
    sent =
        arrow_process_send_message(&self->input.process, MESSAGE_SELECT, &numbers, stream, error);
    free(numbers.data);
    return sent;
}

/* Reads the body of a MESSAGE_BATCH into the chunk, and checks it once for all later readers. */
static bool
fetch_batch(reader *self, size_t length, haul_stream *stream, haul_buffer *chunk, haul_error *error)
{
    const chunk_header header = {self->rows, length};
    char *room = self->setup->host->reserve(chunk, sizeof(header) + length + ARROW_MAX_ROWS);
    int64_t rows;

    if (room == NULL)
        return haul_out_of_memory(self->setup->host, error);
    memcpy(room, &header, sizeof(header));
    room += sizeof(header);
    if (!arrow_process_read(&self->input.process, room, length, stream, error))
        return false;
    rows = arrow_read_batch(room, length, self->input.fields, self->field_count,
                            /* check_offsets = */ true);
    if (rows < 0)
        return arrow_process_bad_message(&self->input.process, error);
    self->rows += (uint64_t) rows;

    /*
     * The chunk's offset counts rows, and must stay below the chunk's length.  A batch of booleans
     * or nulls can have more rows than bytes, so such a chunk is lengthened with zeros.
     */
    if ((size_t) rows > length)
    {
        memset(room + length, 0, (size_t) rows - length);
        length = (size_t) rows;
    }
    chunk->length += sizeof(header) + length;
    return true;
}

/*
 * haul_reader.fetch: receives the next batch.  The first call agrees on the columns with the
 * program.
 */
static bool
fetch(void *state, haul_stream *stream, haul_buffer *chunk, haul_error *error)
{
    reader *self = state;
    arrow_header header;

    if (self->ended)
        return true;
    if (self->fields == NULL && !(arrow_input_open(&self->input, self->setup, stream, error) &&
                                  match_columns(self, error) && choose_fields(self, stream, error)))
        return false;
    if (!arrow_process_next_message(&self->input.process, &header, stream, error))
        return false;
    if (header.type == MESSAGE_BATCH)
        return fetch_batch(self, header.length, stream, chunk, error);
    if (header.type != MESSAGE_END)
        return arrow_process_bad_message(&self->input.process, error);
    self->ended = true;
    arrow_process_stop(&self->input.process);
    return true;
}

/*
 * Adds `count` rows to the batch, whose first row is row `from` of the fields.  If a value is
 * refused, adds only the rows before the first refused value, and returns that value's column;
 * otherwise returns NULL.
 */
static const haul_column *
convert_columns(const reader *self, const arrow_field *fields, size_t from, size_t count,
                haul_batch *batch, arrow_workspace *work)
{
    const haul_column *failed_column = NULL;

    for (size_t i = 0; i < self->setup->column_count; i++)
    {
        const haul_column *column = &self->setup->columns[i];
        const column_source *source = &self->sources[i];
        const arrow_conversion *conversion =
            work->shows_bad_row ? &source->to_text : &source->conversion;
        haul_cell *cells = batch->cells[i] + batch->rows;
        size_t done = 0;

        if (source->field != NO_FIELD)
            done = conversion->convert(conversion, &fields[source->field], from + batch->rows,
                                       count, cells, work);
        else
            for (; done < count; done++)
                cells[done] =
                    (haul_cell){.state = column->has_default ? HAUL_CELL_DEFAULT : HAUL_CELL_NULL};
        if (done < count)
            failed_column = column;
        count = done;
    }
    batch->rows += count;
    return failed_column;
}

/*
 * As convert_columns(), for an empty batch.  What the earlier columns convert beyond a bad row is
 * wasted, so a batch that follows a bad row is filled in steps that double.
 */
static const haul_column *
fill_batch(const reader *self, const arrow_field *fields, size_t from, size_t count,
           haul_batch *batch, arrow_workspace *work)
{
    const haul_column *failed_column = NULL;

    for (size_t step = from % batch->capacity == 0 ? count : FIRST_STEP_ROWS;
         failed_column == NULL && batch->rows < count; step *= 2)
        failed_column =
            convert_columns(self, fields, from, haul_min(step, count - batch->rows), batch, work);
    return failed_column;
}

/*
 * Puts the bad row after the batch's rows as text; see HAUL_FORMAT_SHOWS_BAD_ROWS.  Returns false
 * if memory runs out or a text is too long.
 */
static bool
show_bad_row(const reader *self, const arrow_field *fields, size_t from, const haul_batch *batch,
             arrow_workspace *work)
{
    haul_batch longer = *batch;

    work->shows_bad_row = true;
    work->text.length = 0;
    return convert_columns(self, fields, from, 1, &longer, work) == NULL;
}

/*
 * haul_reader.parse.  Threads share the reader, so each call points its own copy of the fields at
 * the chunk.
 */
static bool
parse(const void *state, haul_chunk *chunk, haul_batch *batch, haul_error *error)
{
    const reader *self = state;
    const haul_host *host = self->setup->host;
    arrow_workspace work = {.arena = batch->arena};
    arrow_field *fields = haul_arena_take(batch->arena, self->field_count * sizeof(arrow_field));
    const haul_column *failed_column;
    const char *problem;
    bool is_shown;
    chunk_header header;
    size_t from = chunk->offset;
    size_t rows;

    if (from == chunk->length)
        return true;
    if (fields == NULL || (work.c_locale = newlocale(LC_ALL_MASK, "C", NULL)) == NULL)
        return haul_out_of_memory(host, error);
    memcpy(fields, self->fields, self->field_count * sizeof(arrow_field));
    memcpy(&header, chunk->data, sizeof(header));
    rows = (size_t) arrow_read_batch(chunk->data + sizeof(header), header.length, fields,
                                     self->field_count, /* check_offsets = */ false);

    failed_column =
        fill_batch(self, fields, from, haul_min(rows - from, batch->capacity), batch, &work);
    problem = work.problem;
    is_shown = failed_column != NULL && show_bad_row(self, fields, from, batch, &work);
    free(work.text.data);
    free(work.elements.data);
    freelocale(work.c_locale);
    /* A refused row gets its line and its end too, so that the chunk moves past it. */
    for (size_t i = 0, passed = from + 1; i < batch->rows + (failed_column != NULL); i++, passed++)
    {
        batch->row_line[i] = (uint32_t) passed;
        batch->row_end[i] = (uint32_t) (passed < rows ? passed : chunk->length);
    }
    chunk->line = batch->row_line[batch->rows - (failed_column == NULL)];
    chunk->offset = batch->row_end[batch->rows - (failed_column == NULL)];

    if (failed_column == NULL)
        return true;
    if (problem == NULL)
        return haul_out_of_memory(host, error);
    return host->fail(error, is_shown ? HAUL_ERROR_DATA : HAUL_ERROR_UNSUPPORTED,
                      "the value in column \"%s\", row %llu, %s for type %s", failed_column->name,
                      (unsigned long long) header.rows_before + chunk->line, problem,
                      failed_column->type_name);
}

const haul_reader arrow_reader = {
    .open = open_reader,
    .fetch = fetch,
    .parse = parse,
    .close = close_reader,
    .describe = arrow_describe,
    .recognize = arrow_recognize,
    .list_names = list_names,
};
