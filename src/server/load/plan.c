/*
 * plan.c: describes a load to the core: its encoding, its columns, and the tuples to form.
 * Helpers read all of this, so none of it changes once the first chunk is drafted.
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "mb/pg_wchar.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"

#include "server/codec.h"
#include "server/formats.h"
#include "server/load/describe.h"
#include "server/load/volatility.h"
#include "server/options.h"
#include "server/report.h"
#include "server/threads.h"

/* What one chunk's draft may take, were its rows the shortest possible. */
#define DRAFT_BUDGET ((size_t) 2 << 20)
#define DRAFT_BYTES_PER_ROW 13

/* For a format whose whole input is text: the core checks what it can, and the server the rest. */
static void
plan_textual_encoding(haul_load_state *load, haul_value_settings *settings)
{
    const haul_kernel *kernel = load->statement->kernel;
    CopyFromState parser = load->parser;
    int encoding = parser->file_encoding;

    settings->text_is_valid = true;
    if (!parser->need_transcoding && encoding == PG_UTF8)
        load->plan.walk.valid = kernel->host.valid_utf8;
    else if (!parser->need_transcoding && pg_encoding_max_length(encoding) == 1)
        load->plan.walk.valid = kernel->without_nul;
    else
    {
        /* From here on, the server's parser sees only what has been converted already. */
        haul_input_recode(&load->input, parser, kernel->ascii);
        parser->need_transcoding = false;
        parser->file_encoding = PG_SQL_ASCII;
        parser->input_buf = parser->raw_buf;
    }

    /* The server lets such input in unchecked, so nothing is known about its characters. */
    if (encoding == PG_SQL_ASCII && settings->encoding == HAUL_ENCODING_UTF8)
        settings->encoding = HAUL_ENCODING_OTHER;
}

static haul_value_settings *
plan_encoding(haul_load_state *load)
{
    haul_value_settings *settings = haul_codec_settings(load->statement->kernel);
    const haul_format *format = load->statement->format;
    int database = GetDatabaseEncoding();

    if (format->flags & HAUL_FORMAT_UTF8)
        settings->ascii_only = database != PG_UTF8;
    else if (format->flags & HAUL_FORMAT_TEXTUAL)
        plan_textual_encoding(load, settings);
    else if (load->parser->opts.binary)
        settings->ascii_only = pg_get_client_encoding() != database;

    load->setup.encoding =
        format->flags & HAUL_FORMAT_UTF8 ? HAUL_ENCODING_UTF8 : settings->encoding;
    return settings;
}

/* A plug-in may ask for any column's default, which the server only prepares for omitted ones. */
static ExprState *
column_default(haul_load_state *load, int attribute)
{
    Expr *expression;

    if (load->statement->builtin)
        return haul_marked_default(load->parser, attribute);
    expression = (Expr *) build_column_default(load->table, attribute + 1);
    return expression != NULL ? ExecInitExpr(expression_planner(expression), NULL) : NULL;
}

static void
plan_columns(haul_load_state *load, haul_value_settings *settings)
{
    TupleDesc descriptor = RelationGetDescr(load->table);
    size_t count = list_length(load->parser->attnumlist);
    haul_draft_column *columns = palloc0(count * sizeof(*columns));

    load->plan.columns = columns;
    load->setup.columns = palloc0(count * sizeof(haul_column));
    load->setup.column_count = count;
    load->columns = palloc0(count * sizeof(haul_column_state));
    load->gap_values = palloc(2 * count * sizeof(NullableDatum));
    load->column_defaults = palloc0(descriptor->natts * sizeof(ExprState *));
    for (size_t i = 0; i < count; i++)
    {
        int number = list_nth_int(load->parser->attnumlist, (int) i) - 1;
        Form_pg_attribute attribute = TupleDescAttr(descriptor, number);
        haul_column *column = &load->setup.columns[i];

        columns[i].attribute = number;
        columns[i].not_null = attribute->attnotnull;
        columns[i].checked = haul_codec_describe(settings, attribute, &columns[i].codec, column);
        load->has_checked_column |= columns[i].checked;
        load->columns[i] = (haul_column_state){.attribute = number,
                                               .name = NameStr(attribute->attname),
                                               .typmod = attribute->atttypmod};
        load->column_defaults[number] = column_default(load, number);
        column->has_default = load->column_defaults[number] != NULL;
        if (load->statement->format->flags & HAUL_FORMAT_UTF8)
            column->name = pg_server_to_any(column->name, (int) strlen(column->name), PG_UTF8);
    }
}

static void
add_flag_option(haul_setup *setup, const char *name)
{
    haul_option *options = palloc((setup->option_count + 1) * sizeof(*options));

    memcpy(options, setup->options, setup->option_count * sizeof(*options));
    options[setup->option_count++] = (haul_option){.name = name, .value = "true"};
    setup->options = options;
}

/* What a built-in format will not read, the server's parser still can. */
static void
open_reader(haul_load_state *load)
{
    const haul_statement *statement = load->statement;
    const CopyFormatOptions *options = &load->parser->opts;
    haul_error error = {0};

    if (statement->builtin && (options->convert_selectively || load->setup.column_count == 0))
        return;
    haul_options_for_format(statement, options, RelationGetDescr(load->table),
                            load->parser->attnumlist, &load->setup);
    if (options->csv_mode && HAUL_CSV_HAS_END_MARKER)
        add_flag_option(&load->setup, "end_marker");

    /* The members from list_names on are the command's, and an older plug-in lacks them. */
    memcpy(&load->reader, statement->format->reader, offsetof(haul_reader, list_names));
    if (options->binary)
        load->reader.begin = NULL; /* the server has read the header */
    load->reader_state = load->reader.open(&load->setup, &error);
    if (load->reader_state == NULL && !statement->builtin)
        haul_raise(haul_format_error(statement->format, &error));
}

/* Before the statement's triggers fire, where the server has checked all of its options too. */
void
haul_plan_load(haul_load_state *load)
{
    haul_value_settings *settings = plan_encoding(load);

    load->setup.host = &load->statement->kernel->host;
    load->setup.skips_rows = load->skipping.enabled;
    plan_columns(load, settings);
    open_reader(load);
    for (size_t i = 0; i < load->setup.column_count; i++)
        load->columns[i].is_plain_text =
            load->setup.columns[i].form == HAUL_FORM_TEXT && settings->text_is_valid;
    load->session = haul_session_now();
    if (settings->usual_zone_names)
        haul_session_watch_abbreviations(&load->session);

    load->plan.setup = &load->setup;
    load->plan.walk.reader = &load->reader;
    load->plan.walk.state = load->reader_state;
    load->plan.longest_tuple = TOAST_TUPLE_THRESHOLD;
    load->plan.goes_past_bad_rows = load->statement->builtin && !load->parser->opts.binary;
}

static haul_attribute
describe_attribute(Form_pg_attribute from)
{
    haul_attribute attribute = {.width = Max(from->attlen, 0),
                                .alignment = (uint32) att_align_nominal(1, from->attalign),
                                .column = -1,
                                .constant = {.state = HAUL_CELL_NULL}};

    if (from->attlen > 0)
        attribute.storage = from->attbyval ? HAUL_BY_VALUE : HAUL_BY_REFERENCE;
    else
        attribute.storage =
            from->attstorage == TYPSTORAGE_PLAIN ? HAUL_VARLENA_PLAIN : HAUL_VARLENA;
    return attribute;
}

static haul_cell
padded_cell(const void *data, size_t length)
{
    char *copy = palloc0(length + HAUL_PADDING);

    if (data != NULL)
        memcpy(copy, data, length);
    return (haul_cell){.data = copy, .length = (uint32) length, .state = HAUL_CELL_STORED};
}

/* Evaluates a default once for all rows, unless its value is one that the core cannot store. */
static bool
set_constant(haul_load_state *load, ExprState *expression, haul_attribute *attribute)
{
    bool is_null;
    Datum value = ExecEvalExpr(expression, load->row_context, &is_null);
    const char *pointer = DatumGetPointer(value);

    if (is_null)
        return true;
    if (attribute->storage == HAUL_BY_VALUE)
        attribute->constant = (haul_cell){.word = (int64) value, .state = HAUL_CELL_STORED};
    else if (attribute->storage == HAUL_BY_REFERENCE)
        attribute->constant = padded_cell(pointer, attribute->width);
    else if (VARATT_IS_4B_U(pointer) &&
             VARSIZE(pointer) <= haul_layout_longest_value(&load->plan.layout))
        attribute->constant = padded_cell(VARDATA(pointer), VARSIZE(pointer) - VARHDRSZ);
    return attribute->constant.state == HAUL_CELL_STORED;
}

/* Only words and uuids are put in drafted tuples, so that their total width stays small. */
static void
plan_default(haul_load_state *load, int number, ExprState *expression, haul_attribute *attribute)
{
    bool is_small = attribute->width > 0 && attribute->width <= 16;

    /* Between rows that go in one at a time, a trigger could change the time zone. */
    if ((is_small || attribute->width == 0) &&
        (IsA(expression->expr, Const) ||
         (load->one_at_a_time == NULL && !haul_conversion_is_stale(load) &&
          haul_is_statement_constant(expression->expr))) &&
        set_constant(load, expression, attribute))
    {
        haul_step_count(haul_describe_default(load, number, true), &load->statement->tally.rows);
        return;
    }

    if (is_small)
        attribute->constant = attribute->storage == HAUL_BY_VALUE
                                  ? (haul_cell){.state = HAUL_CELL_STORED}
                                  : padded_cell(NULL, attribute->width);
    load->late_defaults[load->late_default_count++] = (haul_late_default){
        number, expression, is_small, haul_describe_default(load, number, false)};
}

/* Rows of a byte a column can make tuples a hundred times their size, and get smaller chunks. */
static size_t
choose_chunk_bytes(const haul_load_state *load)
{
    size_t count = load->setup.column_count;
    size_t row = haul_layout_overhead(&load->plan.layout) + DRAFT_BYTES_PER_ROW;

    for (size_t i = 0; i < count; i++)
    {
        const haul_draft_column *column = &load->plan.columns[i];

        if (column->codec.type == HAUL_TYPE_BPCHAR)
            row += Max(column->codec.typmod, 0);
        if (column->codec.type == HAUL_TYPE_OTHER || column->checked)
            row += sizeof(haul_gap);
    }
    return haul_min(haul_threads_chunk_bytes(), Max(DRAFT_BUDGET * count / row, 64));
}

/* After the BEFORE STATEMENT triggers, whose effects the defaults have to see. */
void
haul_plan_tuples(haul_load_state *load)
{
    CopyFromState parser = load->parser;
    TupleDesc descriptor = RelationGetDescr(load->table);
    haul_attribute *attributes = palloc(descriptor->natts * sizeof(*attributes));
    bool frozen = (load->options & TABLE_INSERT_FROZEN) != 0;
    const char *reason;

    load->plan.layout = (haul_layout){attributes, descriptor->natts,
                                      HEAP_XMAX_INVALID | (frozen ? HEAP_XMIN_FROZEN : 0)};
    for (int i = 0; i < descriptor->natts; i++)
        attributes[i] = describe_attribute(TupleDescAttr(descriptor, i));
    for (size_t i = 0; i < load->setup.column_count; i++)
        attributes[load->plan.columns[i].attribute].column = (int) i;

    load->late_defaults = palloc(parser->num_defaults * sizeof(haul_late_default));
    for (int i = 0; i < parser->num_defaults; i++)
        plan_default(load, parser->defmap[i], haul_omitted_default(parser, i),
                     &attributes[parser->defmap[i]]);

    load->checks_every_row |= load->late_default_count > 0;
    for (int i = 0; i < descriptor->natts; i++)
        load->checks_every_row |= TupleDescAttr(descriptor, i)->attnotnull &&
                                  attributes[i].column < 0 &&
                                  attributes[i].constant.state == HAUL_CELL_NULL;
    load->plan.discards = !load->checks_every_row &&
                          haul_choose_route(load, load->root, NULL, &reason) == HAUL_ROUTE_DISCARD;
    load->chunk_bytes = choose_chunk_bytes(load);
}
