/*
 * encoder.c: encodes the rows that the server cannot send in their final form: those for a plug-in,
 * those whose formulas or decimal marks are to be changed, those that come with a partition's key,
 * and those to be checked against the text format's --null.  So a plug-in needs no extension on the
 * server.
 *
 * The rows come as COPY text if the writer wants every column as text, and as COPY binary if not.
 */
#include "cli/commands/dump/encoder.h"

#include "core/format/builtin.h"
#include "core/format/registry.h"
#include "core/read/rows.h"
#include "core/value/types.h"
#include "support/bytes.h"

#include <stdlib.h>

/* Whether a spreadsheet may run a cell that starts with this character. */
static bool
starts_formula(char first)
{
    return first != '\0' && strchr("=+-@\t\r", first) != NULL;
}

/* Whether --decimal applies to a column.  Arrays, ranges and money have a syntax of their own. */
static bool
has_decimal_point(const haul_column *column)
{
    return column->type == HAUL_TYPE_NUMERIC || column->type == HAUL_TYPE_FLOAT4 ||
           column->type == HAUL_TYPE_FLOAT8;
}

/* Chooses the wire by the forms that the writer has asked for, and opens a reader for it. */
static void
open_wire(haul_dump_encoder *encoder)
{
    size_t count = encoder->setup.column_count;
    size_t fields = count + encoder->has_keys;
    haul_error error = {0};

    encoder->wire = HAUL_DUMP_TEXT;
    for (size_t i = 0; i < count; i++)
        if (encoder->setup.columns[i].form != HAUL_FORM_TEXT)
            encoder->wire = HAUL_DUMP_BINARY;
    encoder->reader = encoder->wire == HAUL_DUMP_TEXT ? &haul_text_reader : &haul_binary_reader;
    encoder->wire_setup = (haul_setup){.host = encoder->setup.host,
                                       .columns = haul_alloc(fields, sizeof(haul_column)),
                                       .column_count = fields};
    encoder->wire_state = encoder->reader->open(&encoder->wire_setup, &error);
    if (encoder->wire_state == NULL)
        haul_throw_error(&error, encoder->format->name);
}

void
haul_dump_encoder_open(haul_dump_encoder *encoder, haul_table *table)
{
    const char *null = haul_option_value(&encoder->setup, "null", NULL);
    haul_error error = {0};

    encoder->setup.columns = table->columns;
    encoder->setup.column_count = table->count;
    for (haul_column *column = table->columns; column < table->columns + table->count; column++)
    {
        if (encoder->escape_formulas && starts_formula(column->name[0]))
            column->name = haul_arena_format(&table->arena, "'%s", column->name);
        if (encoder->has_decimal_comma && has_decimal_point(column))
            column->plain = false;
    }

    encoder->writer = encoder->format->writer->open(&encoder->setup, &error);
    if (encoder->writer == NULL)
        haul_throw_error(&error, encoder->format->name);

    /*
     * A value's own backslashes are doubled, so no value is spelled like a NULL marker such as \N.
     */
    if (encoder->format == &haul_text_format && null != NULL && strchr(null, '\\') == NULL)
        encoder->ambiguous_null = null;
    if (encoder->escape_formulas || encoder->has_decimal_comma || encoder->has_keys ||
        encoder->ambiguous_null != NULL || haul_format_builtin(encoder->format->name) == NULL)
        open_wire(encoder);
}

bool
haul_dump_encoder_wants_text(const haul_dump_encoder *encoder, size_t column)
{
    const haul_column *described = &encoder->setup.columns[column];

    return encoder->wire == HAUL_DUMP_BINARY && described->form == HAUL_FORM_TEXT &&
           !haul_type_is(described->type, HAUL_CATEGORY_BINARY_IS_TEXT);
}

bool
haul_dump_wire_is_binary(const haul_dump_encoder *encoder)
{
    return encoder->wire == HAUL_DUMP_BINARY || encoder->format == &haul_binary_format;
}

size_t
haul_dump_row_length(const haul_dump_encoder *encoder, const char *rows, size_t length)
{
    bool csv = encoder->wire == HAUL_DUMP_FINAL && encoder->format == &haul_csv_format;
    bool in_quotes = false;
    size_t at = 0;

    if (haul_dump_wire_is_binary(encoder))
    {
        int64_t fields = haul_read_big_endian(rows, sizeof(int16_t));

        for (at = sizeof(int16_t); fields > 0 && at + sizeof(int32_t) <= length; fields--)
        {
            int64_t size = haul_read_big_endian(rows + at, sizeof(int32_t));

            /* A NULL has a size of -1, and no bytes. */
            at += sizeof(int32_t) + (size > 0 ? (size_t) size : 0);
        }
        return haul_min(at, length);
    }
    do
    {
        const char *newline = memchr(rows + at, '\n', length - at);
        const char *end = newline != NULL ? newline + 1 : rows + length;

        for (const char *quote = rows + at;
             csv && (quote = memchr(quote, '"', (size_t) (end - quote))) != NULL; quote++)
            in_quotes = !in_quotes;
        at = (size_t) (end - rows);
    } while (in_quotes && at < length);
    return at;
}

/*
 * Turns a column's cells from COPY's binary form into machine words (HAUL_FORM_WORD).  Every type
 * that has a word form is sent as one big-endian number.  A date's infinities become those of 64
 * bits, and a float4 becomes a double.
 */
static void
make_words(haul_type type, haul_cell *cells, size_t rows)
{
    for (haul_cell *cell = cells; cell < cells + rows; cell++)
    {
        int64_t word;
        float narrow;

        if (cell->state != HAUL_CELL_VALUE)
            continue;
        word = haul_read_big_endian(cell->data, cell->length);
        if (type == HAUL_TYPE_DATE && (word == INT32_MIN || word == INT32_MAX))
            word = word < 0 ? INT64_MIN : INT64_MAX;
        *cell = (haul_cell){.word = word};
        if (type == HAUL_TYPE_FLOAT4)
        {
            memcpy(&narrow, &word, sizeof(narrow));
            cell->real = narrow;
        }
    }
}

/*
 * Puts an apostrophe before each value that starts like a formula, so that a spreadsheet takes the
 * value as text.
 */
static void
escape_formulas(haul_cell *cells, size_t rows, haul_arena *arena)
{
    for (haul_cell *cell = cells; cell < cells + rows; cell++)
        if (cell->state == HAUL_CELL_VALUE && cell->length > 0 && starts_formula(cell->data[0]))
        {
            char *escaped = haul_need(haul_arena_reserve(arena, cell->length + 1));

            escaped[0] = '\'';
            memcpy(escaped + 1, cell->data, cell->length++);
            cell->data = escaped;
            arena->next = escaped + cell->length;
        }
}

/* Changes each number's decimal point to a comma.  The cells lie in the chunk or in the arena. */
static void
use_decimal_comma(const haul_cell *cells, size_t rows)
{
    for (const haul_cell *cell = cells; cell < cells + rows; cell++)
    {
        char *point = cell->state == HAUL_CELL_VALUE ? memchr(cell->data, '.', cell->length) : NULL;

        if (point != NULL)
            *point = ',';
    }
}

/*
 * Notes the cells that a load would not read back the same: a value that is spelled like NULL, and
 * a NULL that stands for the default.  JSON Lines writes the SQL NULL of a JSON column as no key at
 * all, since null is a value there.
 */
static void
note_misreadings(haul_dump_encoder *encoder, const haul_column *column, const haul_cell *cells,
                 size_t rows)
{
    const char *null = encoder->ambiguous_null;
    size_t length = null != NULL ? strlen(null) : 0;
    bool omits_null =
        column->has_default &&
        (column->type == HAUL_TYPE_JSON || column->type == HAUL_TYPE_JSONB) &&
        haul_names_include((const char *const[]){"json", "jsonl", NULL}, encoder->format->name);

    for (size_t i = 0; null != NULL && !encoder->has_false_null && i < rows; i++)
        if (cells[i].state == HAUL_CELL_VALUE && cells[i].length == length &&
            memcmp(cells[i].data, null, length) == 0)
            encoder->has_false_null = true;
    for (size_t i = 0; omits_null && encoder->false_default != column->name && i < rows; i++)
        if (cells[i].state == HAUL_CELL_NULL)
            encoder->false_default = column->name;
}

void
haul_dump_encode(haul_dump_encoder *encoder, haul_buffer *rows, haul_batch *fields,
                 haul_buffer *out, haul_buffer *ends)
{
    haul_row_walk walk = {.reader = encoder->reader,
                          .state = encoder->wire_state,
                          .chunk = {.data = rows->data, .length = rows->length}};
    haul_error error = {0};

    while (walk.chunk.offset < walk.chunk.length)
    {
        haul_batch batch;

        if (!haul_next_rows(&walk, fields, &error))
            haul_throw_error(&error, "the server's rows");
        batch = *fields;
        batch.cells += encoder->has_keys;
        for (size_t i = 0; i < encoder->setup.column_count; i++)
        {
            const haul_column *column = &encoder->setup.columns[i];

            if (column->form == HAUL_FORM_WORD)
                make_words(column->type, batch.cells[i], batch.rows);
            else if (encoder->has_decimal_comma && has_decimal_point(column))
                use_decimal_comma(batch.cells[i], batch.rows);
            else if (encoder->escape_formulas &&
                     !haul_type_is(column->type, HAUL_CATEGORY_HAS_DIGITS))
                escape_formulas(batch.cells[i], batch.rows, batch.arena);
            note_misreadings(encoder, column, batch.cells[i], batch.rows);
        }
        if (!encoder->format->writer->encode(encoder->writer, &batch, out, &error))
            haul_throw_error(&error, encoder->format->name);
        if (ends != NULL)
            haul_put(ends, (const char *) batch.row_end, batch.rows * sizeof(*batch.row_end));
    }
}

/* A name that several columns have, or NULL. */
static const char *
repeated_name(const haul_setup *setup)
{
    for (size_t i = 0; i < setup->column_count; i++)
        for (size_t before = 0; before < i; before++)
            if (strcmp(setup->columns[i].name, setup->columns[before].name) == 0)
                return setup->columns[i].name;
    return NULL;
}

void
haul_dump_encoder_close(haul_dump_encoder *encoder)
{
    const char *repeated = repeated_name(&encoder->setup);
    char *subject = encoder->table_label != NULL ? haul_string("%s: ", encoder->table_label)
                                                 : haul_string("%s", "");

    encoder->format->writer->close(encoder->writer);
    if (encoder->reader != NULL)
        encoder->reader->close(encoder->wire_state);
    free(encoder->wire_setup.columns);
    if (encoder->has_false_null)
        haul_warning("%ssome values are spelled \"%s\", and will be read back as NULL\n"
                     "hint: Choose another --null, or format csv, which quotes such values.",
                     subject, encoder->ambiguous_null);
    if (encoder->false_default != NULL)
        haul_warning("%sthe NULLs of column \"%s\" will be read back as its default\n"
                     "hint: Load the file with --format-option missing_keys=null.",
                     subject, encoder->false_default);
    if (repeated != NULL && (encoder->format->flags & HAUL_FORMAT_BY_NAME) != 0)
        haul_warning("several columns are named \"%s\", and a reader cannot tell them apart\n"
                     "hint: Rename them in the query.",
                     repeated);
    free(subject);
}
