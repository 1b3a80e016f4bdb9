/*
 * recode.c: rewrites rows that the server cannot send in their final form: those for a plug-in,
 * those to be guarded against formulas, and those to be checked against the text format's --null.
 * So a plug-in needs no extension on the server.
 *
 * The rows come as COPY text if the writer wants every column as text, and as COPY binary if not.
 */
#include "cli/commands/dump/dump.h"

#include "core/format/builtin.h"
#include "core/format/registry.h"
#include "core/read/rows.h"

static bool
is_number_or_time(haul_type type)
{
    return type >= HAUL_TYPE_BOOL && type <= HAUL_TYPE_UUID;
}

static bool
starts_formula(char first)
{
    return first != '\0' && strchr("=+-@\t\r", first) != NULL;
}

static void
open_wire(haul_dump *dump)
{
    size_t count = dump->setup.column_count;
    haul_error error = {0};

    dump->wire = HAUL_DUMP_TEXT;
    for (size_t i = 0; i < count; i++)
        if (dump->setup.columns[i].form != HAUL_FORM_TEXT)
            dump->wire = HAUL_DUMP_BINARY;
    dump->reader = dump->wire == HAUL_DUMP_TEXT ? &haul_text_reader : &haul_binary_reader;
    dump->wire_setup = (haul_setup){.host = dump->setup.host,
                                    .columns = haul_alloc(count, sizeof(haul_column)),
                                    .column_count = count};
    dump->wire_state = dump->reader->open(&dump->wire_setup, &error);
    if (dump->wire_state == NULL)
        haul_die_of(&error, dump->format->name);
}

void
haul_recode_open(haul_dump *dump)
{
    const char *null = haul_option_value(&dump->setup, "null", NULL);
    haul_error error = {0};

    dump->setup.columns = dump->table.columns;
    dump->setup.column_count = dump->table.count;
    for (haul_column *column = dump->table.columns;
         column < dump->table.columns + dump->table.count; column++)
        if (dump->escape_formulas && starts_formula(column->name[0]))
            column->name = haul_string("'%s", column->name);

    dump->writer = dump->format->writer->open(&dump->setup, &error);
    if (dump->writer == NULL)
        haul_die_of(&error, dump->format->name);

    /* A value's own backslashes are doubled, so none is spelled like \N. */
    if (dump->format == &haul_text_format && null != NULL && strchr(null, '\\') == NULL)
        dump->bare_null = null;
    if (dump->escape_formulas || dump->bare_null != NULL ||
        haul_format_builtin(dump->format->name) == NULL)
        open_wire(dump);
}

bool
haul_recode_wants_text(const haul_dump *dump, size_t column)
{
    haul_type type = dump->setup.columns[column].type;

    /* These types' binary form is their text. */
    return dump->wire == HAUL_DUMP_BINARY && dump->setup.columns[column].form == HAUL_FORM_TEXT &&
           type != HAUL_TYPE_TEXT && type != HAUL_TYPE_VARCHAR && type != HAUL_TYPE_BPCHAR &&
           type != HAUL_TYPE_JSON && type != HAUL_TYPE_ENUM;
}

/* Every type that has a word form is sent as one big-endian number. */
static void
make_words(haul_type type, haul_cell *cells, size_t rows)
{
    for (haul_cell *cell = cells; cell < cells + rows; cell++)
    {
        int64_t word;
        float narrow;

        if (cell->state != HAUL_CELL_VALUE)
            continue;
        word = (int64_t) __builtin_bswap64(haul_load64(cell->data)) >> (64 - 8 * cell->length);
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

/* A spreadsheet shows a cell that starts with an apostrophe as text. */
static void
guard_formulas(haul_cell *cells, size_t rows, haul_arena *arena)
{
    for (haul_cell *cell = cells; cell < cells + rows; cell++)
        if (cell->state == HAUL_CELL_VALUE && cell->length > 0 && starts_formula(cell->data[0]))
        {
            char *guarded = haul_need(haul_arena_reserve(arena, cell->length + 1));

            guarded[0] = '\'';
            memcpy(guarded + 1, cell->data, cell->length++);
            cell->data = guarded;
            arena->next = guarded + cell->length;
        }
}

static bool
has_value(const haul_cell *cells, size_t rows, const char *text)
{
    size_t length = strlen(text);

    for (const haul_cell *cell = cells; cell < cells + rows; cell++)
        if (cell->state == HAUL_CELL_VALUE && cell->length == length &&
            memcmp(cell->data, text, length) == 0)
            return true;
    return false;
}

/* Whether some NULL is written as no key at all, which a load takes for the column's default. */
static bool
has_false_default(const haul_dump *dump, const haul_column *column, const haul_cell *cells,
                  size_t rows)
{
    if (!column->has_default ||
        (column->type != HAUL_TYPE_JSON && column->type != HAUL_TYPE_JSONB) ||
        strcmp(dump->format->name, "jsonl") != 0)
        return false;
    for (const haul_cell *cell = cells; cell < cells + rows; cell++)
        if (cell->state == HAUL_CELL_NULL)
            return true;
    return false;
}

void
haul_recode(haul_dump *dump, const haul_buffer *rows, haul_batch *batch, haul_buffer *out)
{
    haul_row_walk walk = {.reader = dump->reader,
                          .state = dump->wire_state,
                          .chunk = {.data = rows->data, .length = rows->length}};
    haul_error error = {0};

    while (walk.chunk.offset < walk.chunk.length)
    {
        if (!haul_next_rows(&walk, batch, &error))
            haul_die_of(&error, "the server's rows");
        for (size_t i = 0; i < dump->setup.column_count; i++)
        {
            const haul_column *column = &dump->setup.columns[i];

            if (column->form == HAUL_FORM_WORD)
                make_words(column->type, batch->cells[i], batch->rows);
            else if (dump->escape_formulas && !is_number_or_time(column->type))
                guard_formulas(batch->cells[i], batch->rows, batch->arena);
            if (dump->bare_null != NULL && has_value(batch->cells[i], batch->rows, dump->bare_null))
                dump->has_false_null = true;
            if (has_false_default(dump, column, batch->cells[i], batch->rows))
                dump->false_default = column->name;
        }
        if (!dump->format->writer->encode(dump->writer, batch, out, &error))
            haul_die_of(&error, dump->format->name);
    }
}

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
haul_recode_warn(const haul_dump *dump)
{
    const char *repeated = repeated_name(&dump->setup);

    if (dump->has_false_null)
        haul_warning("some values are spelled \"%s\", and will be read back as NULL\n"
                     "hint: Choose another --null, or format csv, which quotes such values.",
                     dump->bare_null);
    if (dump->false_default != NULL)
        haul_warning("the NULLs of column \"%s\" will be read back as its default\n"
                     "hint: Load the file with --format-option missing_keys=null.",
                     dump->false_default);
    if (repeated != NULL && (dump->format->flags & HAUL_FORMAT_BY_NAME) != 0)
        haul_warning("several columns are named \"%s\", and a reader cannot tell them apart\n"
                     "hint: Rename them in the query.",
                     repeated);
}
