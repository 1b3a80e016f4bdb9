/*
 * send_plan.c: chooses the wire for an input, and how each column is converted.
 *
 * A server with the extension gets the input's own bytes where possible, because the extension
 * parses those in less time than it takes to convert them here and to parse binary there.  A stock
 * server gets binary, which spares it parsing and converting.  Whatever does not convert here for
 * certain goes as text, for the server to judge.
 */
#include "cli/send/send_plan.h"

#include "cli/send/extension_types.h"
#include "core/format/builtin.h"
#include "core/value/types.h"
#include "core/value/zone.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

#include <common/shortest_dec.h>

static const haul_zone utc = {0};

/* ---- The columns ---- */

/*
 * Sets how the codecs read and print values.  The server's time zone rules are not known here, so
 * unless its zone is UTC a timestamptz without an offset is left to the server.  Only those dates
 * are read that mean the same in every DateStyle.
 */
static void
choose_value_settings(haul_send_plan *plan, PGconn *connection)
{
    static const char *const utc_names[] = {"UTC", "Etc/UTC", "GMT", "Etc/GMT"};
    const char *zone = PQparameterStatus(connection, "TimeZone");

    plan->reading = (haul_value_settings){.kernel = haul_kernel_find("auto"),
                                          .server_major = PQserverVersion(connection) / 10000,
                                          .encoding = HAUL_ENCODING_UTF8,
                                          .text_is_valid = true,
                                          .usual_zone_names = plan->settings->has_usual_zone_names};
    for (size_t i = 0; zone != NULL && i < haul_lengthof(utc_names); i++)
        if (strcmp(zone, utc_names[i]) == 0)
            plan->reading.zone = &utc;

    plan->printing = plan->reading;
    plan->printing.zone = &utc;
    plan->printing.iso_dates = plan->printing.postgres_intervals = plan->printing.hex_bytea = true;
    plan->printing.print_float4 = float_to_shortest_decimal_bufn;
    plan->printing.print_vector_element = float_to_shortest_decimal_bufn;
    plan->printing.print_float8 = double_to_shortest_decimal_bufn;
}

/* What the cells of a column need in order to travel in binary, by their form and type. */
static haul_conversion
conversion_of(const haul_copy_column *column, bool is_domain)
{
    if (column->described.form == HAUL_FORM_BINARY)
        return HAUL_CONVERT_NOTHING;
    if (column->described.form == HAUL_FORM_WORD)
        return HAUL_CONVERT_VALUE;

    /* In binary, the error for a domain's constraint would not show the value. */
    if (is_domain)
        return HAUL_CONVERT_IMPOSSIBLE;
    if (column->codec.type == HAUL_TYPE_CITEXT)
        return HAUL_CONVERT_NOTHING;
    switch (column->codec.type)
    {
        case HAUL_TYPE_TEXT:
        case HAUL_TYPE_ENUM:
            return HAUL_CONVERT_NOTHING;
        case HAUL_TYPE_VARCHAR:
        case HAUL_TYPE_BPCHAR:
        case HAUL_TYPE_JSON:
            return HAUL_CONVERT_CHECK;
        case HAUL_TYPE_OTHER:
        case HAUL_TYPE_ARRAY: /* how its text is read depends on array_nulls */
        case HAUL_TYPE_JSONB: /* its binary form is text, which the server would parse again */
            return HAUL_CONVERT_IMPOSSIBLE;
        default:
            return HAUL_CONVERT_VALUE;
    }
}

/* Adds a column to the COPY: a field of the input, or one that the target adds. */
static haul_copy_column *
add_column(haul_send_plan *plan, int field, haul_column described, haul_type type, bool is_domain)
{
    haul_copy_column *column = &plan->columns[plan->column_count++];

    *column = (haul_copy_column){
        .field = field,
        .described = described,
        .sql_name = described.name,
        .codec = {.type = type, .typmod = described.typmod, .settings = &plan->reading},
        .printer = {.type = type, .typmod = -1, .settings = &plan->printing}};
    column->conversion = conversion_of(column, is_domain);
    return column;
}

/* Adds the column that a field of the input is loaded into. */
static void
add_field(haul_send_plan *plan, size_t field)
{
    const haul_table *table = &plan->settings->destination->table;
    const haul_column_info *attribute = &table->attributes[plan->reader->column_of[field]];
    haul_column described = table->columns[plan->reader->column_of[field]];
    haul_type type = haul_converted_type(plan->settings, (size_t) plan->reader->column_of[field]);
    haul_copy_column *column;

    described.form = plan->reader->setup.columns[field].form;
    column = add_column(plan, (int) field, described, type, attribute->is_domain);
    column->sql_name = attribute->sql_name;

    /*
     * COPY reads an interval by its modifier, which a precheck's assignment applies afterwards.  An
     * extension's type may lie in a schema that the role cannot name.
     */
    column->is_prechecked = plan->settings->saves_rejects && described.form == HAUL_FORM_TEXT &&
                            !attribute->is_domain && type != HAUL_TYPE_INTERVAL &&
                            haul_type_entry_of(type)->extension == NULL &&
                            (column->conversion == HAUL_CONVERT_CHECK ||
                             column->conversion == HAUL_CONVERT_VALUE || type == HAUL_TYPE_JSONB);
    if (described.form == HAUL_FORM_WORD && (type == HAUL_TYPE_INT2 || type == HAUL_TYPE_INT4))
        column->printer.type = HAUL_TYPE_INT8;
    if (type == HAUL_TYPE_ARRAY)
    {
        column->element = column->printer;
        column->element.type = haul_type_of_oid(attribute->element_type, NULL);
        column->printer.element = &column->element;
        column->printer.element_oid = attribute->element_type;
    }
}

/* Lists the COPY's columns: the fields that are loaded, and then what the target adds. */
static void
list_columns(haul_send_plan *plan)
{
    const haul_row_reader *reader = plan->reader;
    const haul_copy_target *target = plan->settings->target;
    const haul_column added[] = {
        {target->position_column, .type = HAUL_TYPE_INT8, .typmod = -1, .form = HAUL_FORM_WORD},
        {plan->may_default ? target->absent_column : NULL, .type = HAUL_TYPE_TEXT, .typmod = -1},
        {target->original_column, .type = HAUL_TYPE_BYTEA, .typmod = -1, .form = HAUL_FORM_BINARY}};

    plan->columns =
        haul_alloc(reader->setup.column_count + haul_lengthof(added), sizeof(*plan->columns));
    for (size_t field = 0; field < reader->setup.column_count; field++)
        if (reader->column_of[field] != HAUL_NO_COLUMN)
            add_field(plan, field);
    plan->input_column_count = plan->column_count;

    /* `added` is in the order of the negative field numbers. */
    for (size_t i = 0; i < haul_lengthof(added); i++)
        if (added[i].name != NULL)
            add_column(plan, HAUL_FIELD_POSITION - (int) i, added[i], added[i].type,
                       /* is_domain = */ false);
}

/* Lists the fields that stand for a row in a file of rejects.  One without a column is text. */
static void
list_saved_fields(haul_send_plan *plan)
{
    const haul_row_reader *reader = plan->reader;
    const haul_copy_column *column = plan->columns;

    plan->saved = haul_alloc(reader->setup.column_count, sizeof(*plan->saved));
    for (size_t field = 0; field < reader->setup.column_count; field++)
    {
        haul_copy_column saved = {.field = (int) field};

        if (reader->column_of[field] != HAUL_NO_COLUMN)
            saved = *column++;
        if (haul_row_reader_saved_name(reader, plan->settings->destination->table.columns, field) !=
            NULL)
            plan->saved[plan->saved_count++] = saved;
    }
}

/* ---- The statements ---- */

/* Appends an option that lists columns, such as FORCE_NULL, unless it lists none. */
static void
put_column_option(haul_buffer *sql, const haul_send_plan *plan, const haul_option *option)
{
    bool any = false;

    for (size_t i = 0; i < plan->input_column_count; i++)
        if (option->columns[plan->columns[i].field])
        {
            haul_putf(sql, any ? ", " : ", %s (", option->name);
            haul_putf(sql, "%s", plan->columns[i].sql_name);
            any = true;
        }
    haul_putf(sql, "%s", any ? ")" : "");
}

/* Appends the format and the options with which COPY reads the input's own bytes. */
static void
put_verbatim_options(haul_buffer *sql, const haul_send_plan *plan, PGconn *connection)
{
    const haul_setup *setup = &plan->reader->setup;

    haul_putf(sql, "%s", plan->reader->format->name);
    for (const haul_option *option = setup->options; option < setup->options + setup->option_count;
         option++)
        if (option->value == NULL)
            put_column_option(sql, plan, option);
        else if (strcmp(option->name, "header") != 0)
        {
            haul_putf(sql, ", %s ", option->name);
            haul_put_sql_literal(connection, sql, option->value);
        }
    if (*plan->verbatim_header != '\0')
        haul_putf(sql, ", HEADER");
}

char *
haul_copy_sql(const haul_send_plan *plan, PGconn *connection, haul_wire wire, const bool *left_out)
{
    haul_buffer sql = {0};
    const char *before = "(";

    haul_putf(&sql, "COPY %s ", plan->settings->target->sql_name);
    for (size_t i = 0; i < plan->column_count; i++)
        if (left_out == NULL || !left_out[i])
        {
            haul_putf(&sql, "%s%s", before, plan->columns[i].sql_name);
            before = ", ";
        }
    haul_putf(&sql, ") FROM STDIN (FORMAT ");
    if (wire == HAUL_WIRE_VERBATIM)
        put_verbatim_options(&sql, plan, connection);
    else
        haul_putf(&sql, wire == HAUL_WIRE_BINARY ? "binary" : "text");
    if (wire == HAUL_WIRE_TEXT && plan->server_takes_marker)
        haul_putf(&sql, ", DEFAULT '%s'", plan->default_marker);
    if (plan->settings->upsert != NULL && plan->settings->upsert->options != NULL)
        haul_putf(&sql, ", %s", plan->settings->upsert->options);
    haul_putf(&sql, "%s)", plan->settings->freezes ? ", FREEZE" : "");
    return sql.data;
}

/* ---- The whole plan ---- */

/* Chooses the best wire for the input, and the one for chunks that do not suit that. */
static void
choose_wires(haul_send_plan *plan)
{
    const haul_send_settings *settings = plan->settings;
    const haul_row_reader *input = plan->reader->inner != NULL ? plan->reader->inner : plan->reader;
    bool suits_copy = input->verbatim && !plan->may_default && !settings->is_indirect;

    /* Where such an input has fields added, the extension gets text, as for any rewritten rows. */
    bool verbatim = suits_copy && input == plan->reader;
    bool all_text = true;
    bool convertible = !plan->rejects_as_csv;

    for (size_t i = 0; i < plan->input_column_count; i++)
    {
        all_text &= plan->columns[i].described.form == HAUL_FORM_TEXT;
        convertible &= plan->columns[i].conversion != HAUL_CONVERT_IMPOSSIBLE;
    }
    plan->wire = plan->fallback = verbatim ? HAUL_WIRE_VERBATIM : HAUL_WIRE_TEXT;

    /* A row may refer to a later one only within one statement, so the wire must never change. */
    if (settings->upsert != NULL
            ? settings->upsert->as_text
            : all_text && settings->destination->refers_to_itself && !settings->is_indirect)
        plan->wire = plan->fallback = HAUL_WIRE_TEXT;
    else if (convertible && !(all_text ? suits_copy && settings->has_extension : verbatim))
        plan->wire = HAUL_WIRE_BINARY;
    else if (verbatim)
        plan->fallback = HAUL_WIRE_TEXT;
}

/* Opens a wire's writer, for that many of the COPY's first columns. */
static void
open_writer(haul_send_plan *plan, haul_wire wire, const haul_writer *routine, size_t count)
{
    haul_plan_writer *writer = &plan->writers[wire];
    haul_error error;

    writer->routine = routine;
    writer->setup = (haul_setup){.host = &plan->reading.kernel->host,
                                 .columns = haul_alloc(count, sizeof(haul_column)),
                                 .column_count = count};
    if ((writer->state = routine->open(&writer->setup, &error)) == NULL)
        haul_throw_error(&error, "could not prepare to send rows");
}

void
haul_send_plan_make(haul_send_plan *plan, PGconn *connection)
{
    const haul_row_reader *reader = plan->reader;
    bool is_crlf = haul_row_reader_chunker(plan->reader)->preamble.newline == HAUL_NEWLINE_CRLF;
    uint64_t unguessable;

    plan->may_default = haul_row_reader_may_default(reader);
    plan->rejects_as_csv = plan->settings->saves_rejects && !haul_row_reader_has_row_bytes(reader);
    choose_value_settings(plan, connection);
    list_columns(plan);
    list_saved_fields(plan);
    choose_wires(plan);

    /*
     * Verbatim CSV gets an empty header line.  Until COPY has seen one line end, it does not count
     * those within quotes properly, and the line numbers in its errors would be off.
     */
    plan->verbatim_header = reader->format != &haul_csv_format ? "" : is_crlf ? "\r\n" : "\n";
    plan->verbatim_is_binary = reader->format == &haul_binary_format;

    /* The marker is random, so that no value of the input can equal it. */
    if (getrandom(&unguessable, sizeof(unguessable), 0) != sizeof(unguessable))
        haul_throw_errno("could not get random bytes");
    (void) snprintf(plan->default_marker, sizeof(plan->default_marker), "default%016" PRIx64,
                    unguessable);
    plan->server_takes_marker =
        plan->reading.server_major >= 16 && plan->may_default && plan->settings->upsert == NULL;

    open_writer(plan, HAUL_WIRE_VERBATIM, &haul_csv_writer, plan->saved_count);
    open_writer(plan, HAUL_WIRE_BINARY, &haul_binary_writer, plan->column_count);
    open_writer(plan, HAUL_WIRE_TEXT, &haul_text_writer, plan->column_count);
    for (haul_wire wire = 0; wire < HAUL_WIRE_COUNT; wire++)
        plan->copy_sql[wire] = haul_copy_sql(plan, connection, wire, /* left_out = */ NULL);
}

void
haul_send_plan_free(haul_send_plan *plan)
{
    for (haul_wire wire = 0; wire < HAUL_WIRE_COUNT; wire++)
    {
        if (plan->writers[wire].state != NULL)
            plan->writers[wire].routine->close(plan->writers[wire].state);
        free(plan->writers[wire].setup.columns);
        free(plan->copy_sql[wire]);
    }
    free(plan->columns);
    free(plan->saved);
}
