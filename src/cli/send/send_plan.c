/*
 * send_plan.c: chooses the wire for an input, and how each column is converted.
 *
 * The extension parses faster than rows could be converted here and read again there, so it gets
 * the input's own bytes.  A stock server gets binary, which spares it parsing and converting.
 * Whatever does not convert here for certain goes as text, for the server to judge.
 */
#include "cli/send/send_plan.h"

#include "cli/send/copy_sql.h"
#include "cli/merge/stage.h"
#include "cli/detect/keys.h"
#include "cli/input/record.h"
#include "core/format/binary.h"
#include "core/format/builtin.h"
#include "core/format/registry.h"
#include "core/value/zone.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

#include <common/shortest_dec.h>

static const haul_zone utc = {0};

static const haul_writer *const wire_writers[HAUL_WIRE_COUNT] = {
    [HAUL_WIRE_BINARY] = &haul_binary_writer, [HAUL_WIRE_TEXT] = &haul_text_writer};

static void
add_strand(haul_feed *feed, int field, int column, const haul_column *described)
{
    feed->strands[feed->strand_count++] =
        (haul_strand){.field = field,
                      .column = column,
                      .name = described->name,
                      .sql_name = haul_quote_name(described->name),
                      .type_name = described->type_name,
                      .has_default = described->has_default,
                      .form = described->form,
                      .codec = {.type = described->type, .typmod = described->typmod}};
}

static void
add_stage_strands(haul_feed *feed)
{
    static const haul_column place = {HAUL_STAGE_PLACE, .type = HAUL_TYPE_INT8, .typmod = -1,
                                      .form = HAUL_FORM_WORD};
    static const haul_column absent = {HAUL_STAGE_ABSENT, .type = HAUL_TYPE_TEXT, .typmod = -1};
    static const haul_column saved = {HAUL_STAGE_SAVED, .type = HAUL_TYPE_BYTEA, .typmod = -1,
                                      .form = HAUL_FORM_BINARY};
    add_strand(feed, HAUL_FIELD_PLACE, HAUL_NO_COLUMN, &place);
    if (feed->may_default)
        add_strand(feed, HAUL_FIELD_ABSENT, HAUL_NO_COLUMN, &absent);
    if (feed->load->request.rejects != NULL)
        add_strand(feed, HAUL_FIELD_SAVED, HAUL_NO_COLUMN, &saved);
}

static haul_origin *
make_origin(const haul_feed *feed)
{
    static const char signature[BINARY_HEADER_LENGTH] = BINARY_SIGNATURE;
    const haul_input *input = feed->input;
    haul_origin *origin = haul_alloc(1, sizeof(*origin));
    bool has_lines = (!feed->is_remote || input->format == &haul_csv_format) &&
                     input->reader->fetch == NULL && input->format != &haul_binary_format;
    haul_buffer layout = {0};

    origin->name = haul_string("%s", input->name);
    origin->unit = has_lines ? "line" : "row";
    haul_put(&origin->heading, "", 0);
    if (feed->is_remote || feed->spells_rejects)
        for (size_t i = 0; i < feed->loaded_count; i++)
            haul_putf(&origin->heading, "%s%c", feed->strands[i].sql_name,
                      i + 1 < feed->loaded_count ? ',' : '\n');
    else if (input->format == &haul_binary_format)
        haul_put(&origin->heading, signature, sizeof(signature));
    else if (!haul_input_heading(input, &origin->heading))
        haul_need(NULL);

    haul_putf(&layout, "%s %s", input->format->name, input->summary != NULL ? input->summary : "");
    if (feed->is_remote || feed->spells_rejects)
        origin->options = haul_string(HAUL_RECALL_OWN_CSV);
    else
    {
        origin->options = haul_record_options(input);
        origin->spellings = haul_record_spellings(input, &layout);
    }
    origin->layout = layout.data;
    return origin;
}

haul_target
haul_feed_target(const haul_load *load)
{
    static bool numbered[HAUL_MAX_FIELDS];
    const haul_table *table = &load->destination.table;

    for (size_t i = 0; i < table->count; i++)
        numbered[i] = table->attributes[i].is_numbered;
    return (haul_target){.columns = table->columns,
                         .not_null = table->not_null,
                         .count = table->count,
                         .key = load->stage != NULL ? haul_stage_key(load->stage) : NULL,
                         .numbered = numbered,
                         .generated = table->generated,
                         .generated_count = table->generated_count};
}

void
haul_feed_warn(const haul_feed *feed)
{
    if (!feed->is_remote)
        haul_keys_warn(feed->input);
}

/* Warns of the columns that another server's table lacks, as match.c does for a file. */
static void
warn_of_remote_columns(const haul_feed *feed)
{
    const haul_table *table = &feed->load->destination.table;
    bool *filled = haul_alloc(table->count, sizeof(bool));
    haul_buffer names = {0};

    for (size_t i = 0; i < feed->loaded_count; i++)
        filled[feed->strands[i].column] = true;
    for (size_t column = 0; column < table->count; column++)
        if (!filled[column] && !table->attributes[column].is_numbered)
            haul_putf(&names, "%s%s", names.length > 0 ? ", " : "",
                      table->attributes[column].sql_name);
    if (names.length > 0)
        haul_warning("%s lacks columns, which get their defaults: %s\n"
                     "hint: If that is meant, list the columns to load with --from-query.",
                     feed->input->name, names.data);
    haul_buffer_free(&names);
    free(filled);
}

/* A format that lists its names is opened for just those, as a file with a header is. */
static bool
may_leave_defaults(const haul_format *format)
{
    return haul_format_builtin(format->name) == NULL &&
           ((format->flags & HAUL_FORMAT_BY_NAME) == 0 || format->reader->list_names == NULL);
}

haul_feed *
haul_feed_create(haul_load *load, haul_input *input, bool is_remote)
{
    haul_feed *feed = haul_alloc(1, sizeof(*feed));

    feed->load = load;
    feed->input = input;
    feed->is_remote = is_remote;
    feed->may_default = may_leave_defaults(input->format);
    feed->spells_rejects = load->request.rejects != NULL && input->reader->fetch != NULL;
    feed->strands = haul_alloc(input->setup.column_count + 3, sizeof(*feed->strands));
    for (size_t field = 0; field < input->setup.column_count; field++)
        if (input->column_of[field] != HAUL_NO_COLUMN)
            add_strand(feed, (int) field, input->column_of[field],
                       &load->destination.table.columns[input->column_of[field]]);
    feed->loaded_count = feed->strand_count;
    if (load->request.from_table != NULL)
        warn_of_remote_columns(feed);
    if (load->stage != NULL)
        add_stage_strands(feed);
    feed->origin = make_origin(feed);
    return feed;
}

void
haul_feed_free(haul_feed *feed)
{
    for (haul_wire wire = 0; wire < HAUL_WIRE_COUNT; wire++)
    {
        free((char *) feed->copy_sql[wire]);
        if (wire_writers[wire] != NULL && feed->writers[wire] != NULL)
            wire_writers[wire]->close(feed->writers[wire]);
    }
    if (feed->speller != NULL)
        haul_csv_writer.close(feed->speller);
    for (size_t i = 0; i < feed->strand_count; i++)
        free((char *) feed->strands[i].sql_name);
    free(feed->wire_setup.columns);
    free(feed->strands);
    free(feed);
}

/* ---- The plan ---- */

/*
 * The server's time zone rules are not known here, so unless its zone is UTC a timestamptz without
 * an offset is left to it.  Dates are only read in ISO form, which no DateStyle changes.
 */
static void
choose_settings(haul_feed *feed)
{
    static const char *const utc_names[] = {"UTC", "Etc/UTC", "GMT", "Etc/GMT"};
    const char *zone = PQparameterStatus(feed->load->connection, "TimeZone");

    feed->reading =
        (haul_value_settings){.kernel = haul_kernel_find("auto"),
                              .server_major = PQserverVersion(feed->load->connection) / 10000,
                              .encoding = HAUL_ENCODING_UTF8,
                              .text_is_valid = true,
                              .usual_zone_names = feed->load->has_usual_zone_names};
    for (size_t i = 0; zone != NULL && i < haul_lengthof(utc_names); i++)
        if (strcmp(zone, utc_names[i]) == 0)
            feed->reading.zone = &utc;

    feed->printing = feed->reading;
    feed->printing.zone = &utc;
    feed->printing.iso_dates = feed->printing.postgres_intervals = feed->printing.hex_bytea = true;
    feed->printing.print_float4 = float_to_shortest_decimal_bufn;
    feed->printing.print_float8 = double_to_shortest_decimal_bufn;
}

static haul_conversion
conversion_of(const haul_strand *strand, bool is_domain)
{
    if (strand->form == HAUL_FORM_BINARY)
        return HAUL_CONVERT_NOTHING;
    if (strand->form == HAUL_FORM_WORD)
        return HAUL_CONVERT_VALUE;

    /* In binary, the error for a domain's constraint would not show the value. */
    if (is_domain)
        return HAUL_CONVERT_IMPOSSIBLE;
    switch (strand->codec.type)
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

static void
plan_strand(haul_feed *feed, haul_strand *strand)
{
    const haul_table *table = &feed->load->destination.table;
    haul_type type = strand->codec.type;
    bool is_domain = strand->field >= 0 && table->attributes[strand->column].is_domain;

    if (strand->field >= 0)
        strand->form = feed->input->setup.columns[strand->field].form;
    strand->conversion = conversion_of(strand, is_domain);
    strand->screened = feed->load->request.rejects != NULL && strand->form == HAUL_FORM_TEXT &&
                       !is_domain && type != HAUL_TYPE_INTERVAL &&
                       (strand->conversion == HAUL_CONVERT_CHECK ||
                        strand->conversion == HAUL_CONVERT_VALUE || type == HAUL_TYPE_JSONB);
    strand->codec.settings = &feed->reading;
    strand->printer = (haul_codec){.type = type, .typmod = -1, .settings = &feed->printing};
    if (strand->form == HAUL_FORM_WORD && (type == HAUL_TYPE_INT2 || type == HAUL_TYPE_INT4))
        strand->printer.type = HAUL_TYPE_INT8;
    if (type == HAUL_TYPE_ARRAY)
    {
        strand->element = strand->printer;
        strand->element.type = table->columns[strand->column].element_type;
        strand->printer.element = &strand->element;
        strand->printer.element_oid = table->attributes[strand->column].element_type;
    }
}

static void
choose_wires(haul_feed *feed)
{
    const haul_load *load = feed->load;
    bool verbatim = feed->input->verbatim && !feed->may_default && load->stage == NULL;
    bool all_text = true;
    bool convertible = !feed->spells_rejects;

    for (size_t i = 0; i < feed->loaded_count; i++)
    {
        all_text &= feed->strands[i].form == HAUL_FORM_TEXT;
        convertible &= feed->strands[i].conversion != HAUL_CONVERT_IMPOSSIBLE;
    }
    feed->wire = feed->fallback = verbatim ? HAUL_WIRE_VERBATIM : HAUL_WIRE_TEXT;

    /* A row may refer to a later one, as long as both are in one statement: so no changing. */
    if (all_text && load->destination.refers_to_itself && load->stage == NULL)
        feed->wire = feed->fallback = HAUL_WIRE_TEXT;
    else if (convertible && !(verbatim && (load->has_extension || !all_text)))
        feed->wire = HAUL_WIRE_BINARY;
    else if (verbatim)
        feed->fallback = HAUL_WIRE_TEXT;
}

static void *
open_writer(const haul_writer *writer, const haul_setup *setup)
{
    haul_error error;
    void *state = writer->open(setup, &error);

    if (state == NULL)
        haul_die_of(&error, "could not prepare to send rows");
    return state;
}

void
haul_feed_plan(haul_feed *feed, haul_newline newline)
{
    const haul_format *format = feed->input->format;
    uint64_t unguessable;

    choose_settings(feed);
    for (size_t i = 0; i < feed->strand_count; i++)
        plan_strand(feed, &feed->strands[i]);
    choose_wires(feed);

    /* Until it has seen one line end, COPY does not count those inside quotes. */
    feed->verbatim_header = format != &haul_csv_format     ? ""
                            : newline == HAUL_NEWLINE_CRLF ? "\r\n"
                                                           : "\n";
    feed->verbatim_is_binary = format == &haul_binary_format;

    if (getrandom(&unguessable, sizeof(unguessable), 0) != sizeof(unguessable))
        haul_die_errno("could not get random bytes");
    (void) snprintf(feed->default_marker, sizeof(feed->default_marker), "default%016" PRIx64,
                    unguessable);
    feed->server_takes_marker = feed->reading.server_major >= 16 && feed->may_default;

    feed->wire_setup = (haul_setup){.host = &feed->reading.kernel->host,
                                    .columns = haul_alloc(feed->strand_count, sizeof(haul_column)),
                                    .column_count = feed->strand_count};
    feed->spelling_setup = feed->wire_setup;
    feed->spelling_setup.column_count = feed->loaded_count;
    feed->speller = open_writer(&haul_csv_writer, &feed->spelling_setup);
    for (haul_wire wire = 0; wire < HAUL_WIRE_COUNT; wire++)
    {
        feed->copy_sql[wire] = haul_copy_sql(feed, wire, NULL);
        if (wire_writers[wire] != NULL)
            feed->writers[wire] = open_writer(wire_writers[wire], &feed->wire_setup);
    }
}

/* ---- Rows ---- */

haul_row_walk
haul_feed_walk(const haul_feed *feed, const haul_chunk *chunk)
{
    if (!feed->is_remote)
        return haul_input_walk(feed->input, chunk);
    return (haul_row_walk){
        .reader = feed->input->reader, .state = feed->input->state, .chunk = *chunk};
}

haul_rows_end
haul_feed_rows(const haul_feed *feed, haul_row_walk *walk, haul_batch *batch,
               haul_rows_report *report)
{
    if (!feed->is_remote)
        return haul_input_rows(feed->input, walk, batch, report);
    report->changed = false;
    report->field = HAUL_NO_COLUMN;
    if (haul_next_rows(walk, batch, &report->error) || report->error.kind == HAUL_ERROR_END_MARKER)
        return HAUL_ROWS_GOOD;
    return HAUL_ROWS_THEN_BAD;
}

void
haul_feed_restore(const haul_feed *feed, const char *row, size_t length, haul_buffer *out)
{
    if (feed->is_remote || feed->spells_rejects)
        haul_put(out, row, length);
    else if (!haul_input_restore(feed->input, row, length, out))
        haul_need(NULL);
}
