/*
 * plan.c: works out what the core needs to know about the input's text, its columns, and the
 * table's tuples and defaults.
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "mb/pg_wchar.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"

#include "server/copy/from/plan.h"
#include "server/copy/options.h"
#include "server/defaults/sequence.h"
#include "server/defaults/uuid.h"
#include "server/runtime/errors.h"
#include "server/types/codec.h"
#include "server/writer/volatility.h"

/* What the tuples of one chunk may take, were its rows the shortest possible. */
#define TUPLE_CHUNK_BUDGET ((size_t) 2 << 20)

/* What the core keeps for a row beside its tuple: three offsets and a flag. */
#define BOOKKEEPING_PER_ROW 13

/* The widest default for which tuples keep a place: a uuid.  Many wider ones would bloat a chunk.
 */
#define WIDEST_PLACE 16

/*
 * Plans how the text of a format like CSV is checked or converted.  The core checks UTF-8 and
 * one-byte encodings; anything else goes through the server's routines before it is scanned.
 */
static void
plan_textual_encoding(haul_copy_plan *plan, haul_server_parser *parser,
                      haul_value_settings *settings)
{
    const haul_kernel *kernel = plan->statement->kernel;
    int encoding = parser->file_encoding;

    settings->text_is_valid = true;
    if (!OidIsValid(parser->conversion) && encoding == PG_UTF8)
        plan->core.walk.valid = kernel->host.valid_utf8;
    else if (!OidIsValid(parser->conversion) && pg_encoding_max_length(encoding) == 1)
        plan->core.walk.valid = kernel->without_nul;
    else
        haul_server_parser_recode_first(parser);

    /* The server lets such input in unchecked, so nothing is known about its characters. */
    if (encoding == PG_SQL_ASCII && settings->encoding == HAUL_ENCODING_UTF8)
        settings->encoding = HAUL_ENCODING_OTHER;
}

/* Returns the converters' settings, with what they may assume about the input's text. */
static haul_value_settings *
plan_encoding(haul_copy_plan *plan, haul_server_parser *parser)
{
    haul_value_settings *settings = haul_codec_settings(plan->statement->kernel);
    const haul_format *format = plan->statement->format;
    int database = GetDatabaseEncoding();

    if (format->flags & HAUL_FORMAT_UTF8)
        settings->ascii_only = database != PG_UTF8;
    else if (format->flags & HAUL_FORMAT_TEXTUAL)
        plan_textual_encoding(plan, parser, settings);
    else if (haul_copy_is_binary(parser->options))
        settings->ascii_only = pg_get_client_encoding() != database;

    plan->setup.encoding =
        format->flags & HAUL_FORMAT_UTF8 ? HAUL_ENCODING_UTF8 : settings->encoding;
    return settings;
}

/* Prepares a column's default, if it has one.  A plug-in may ask for that of any column. */
static ExprState *
prepare_default(Relation table, int attribute)
{
    Expr *expression = (Expr *) build_column_default(table, attribute + 1);

    return expression != NULL ? ExecInitExpr(expression_planner(expression), NULL) : NULL;
}

/* Describes the input's columns to the format and to the converters. */
static void
describe_columns(haul_copy_plan *plan, const haul_server_parser *parser,
                 haul_value_settings *settings)
{
    TupleDesc descriptor = RelationGetDescr(plan->table);
    size_t count = list_length(parser->attnums);
    haul_tuple_chunk_column *columns = palloc0(count * sizeof(*columns));

    plan->core.columns = columns;
    plan->setup.columns = palloc0(count * sizeof(haul_column));
    plan->setup.column_count = count;
    plan->column_defaults = palloc0(descriptor->natts * sizeof(ExprState *));
    for (size_t i = 0; i < count; i++)
    {
        int number = list_nth_int(parser->attnums, (int) i) - 1;
        Form_pg_attribute attribute = TupleDescAttr(descriptor, number);
        haul_column *column = &plan->setup.columns[i];

        columns[i].attribute = number;
        columns[i].not_null = attribute->attnotnull;
        columns[i].checked = haul_codec_describe(settings, attribute, &columns[i].codec, column);
        if (!plan->statement->builtin)
            haul_codec_describe_vector(&columns[i].codec, column);
        plan->has_checked_column |= columns[i].checked;
        plan->column_defaults[number] = plan->statement->builtin
                                            ? parser->defaults[number]
                                            : prepare_default(plan->table, number);
        column->has_default = plan->column_defaults[number] != NULL;
        if (plan->statement->format->flags & HAUL_FORMAT_UTF8)
            column->name = pg_server_to_any(column->name, (int) strlen(column->name), PG_UTF8);
    }
}

/* Opens the format's reader.  If a built-in format declines, reader_state stays NULL. */
static void
open_reader(haul_copy_plan *plan, const haul_server_parser *parser)
{
    const haul_copy_statement *statement = plan->statement;
    const CopyFormatOptions *options = parser->options;
    haul_error error = {0};

    if (statement->builtin && (options->convert_selectively || plan->setup.column_count == 0))
        return;
    haul_options_for_format(statement, options, RelationGetDescr(plan->table), parser->attnums,
                            &plan->setup);

    /* Only the command uses the members from list_names on, and an older plug-in lacks them. */
    memcpy(&plan->reader, statement->format->reader, offsetof(haul_reader, list_names));
    if (haul_copy_is_binary(options))
        plan->reader.begin = NULL; /* the server has read the header */
    plan->reader_state = plan->reader.open(&plan->setup, &error);
    if (plan->reader_state == NULL && !statement->builtin)
        haul_raise(haul_format_error(statement->format, &error));
}

void
haul_plan_columns(haul_copy_plan *plan, haul_server_parser *parser)
{
    haul_value_settings *settings = plan_encoding(plan, parser);

    plan->setup.host = &plan->statement->kernel->host;
    plan->setup.skips_rows = parser->on_error.is_soft;
    describe_columns(plan, parser, settings);
    open_reader(plan, parser);
    plan->session = haul_session_now();
    if (settings->usual_zone_names)
        haul_session_watch_abbreviations(&plan->session);

    plan->core.setup = &plan->setup;
    plan->core.settings = settings;
    plan->core.walk.reader = &plan->reader;
    plan->core.walk.state = plan->reader_state;
    plan->core.longest_tuple = TOAST_TUPLE_THRESHOLD;
    plan->core.goes_past_bad_rows =
        plan->statement->builtin && !haul_copy_is_binary(parser->options);
}

/* Returns how an attribute is laid out in a tuple.  Its value is NULL so far. */
static haul_tuple_attribute
describe_attribute(Form_pg_attribute from)
{
    haul_tuple_attribute attribute = {.width = Max(from->attlen, 0),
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

/* Makes a stored cell from a copy of `data`, or from zeros if that is NULL. */
static haul_cell
padded_cell(const void *data, size_t length)
{
    char *copy = palloc0(length + HAUL_PADDING);

    if (data != NULL)
        memcpy(copy, data, length);
    return (haul_cell){.data = copy, .length = (uint32) length, .state = HAUL_CELL_STORED};
}

/* Evaluates a default once for all rows.  Returns false if the core cannot store its value. */
static bool
set_constant(const haul_copy_plan *plan, ExprState *expression, ExprContext *context,
             haul_tuple_attribute *attribute)
{
    bool is_null;
    Datum value = ExecEvalExpr(expression, context, &is_null);
    const char *pointer = DatumGetPointer(value);

    if (is_null)
        return true;
    if (attribute->storage == HAUL_BY_VALUE)
        attribute->constant = (haul_cell){.word = (int64) value, .state = HAUL_CELL_STORED};
    else if (attribute->storage == HAUL_BY_REFERENCE)
        attribute->constant = padded_cell(pointer, attribute->width);
    else if (VARATT_IS_4B_U(pointer) &&
             VARSIZE(pointer) <= haul_layout_longest_value(&plan->core.layout))
        attribute->constant = padded_cell(VARDATA(pointer), VARSIZE(pointer) - VARHDRSZ);
    return attribute->constant.state == HAUL_CELL_STORED;
}

haul_step *
haul_default_step(const haul_copy_plan *plan, int attribute, bool once)
{
    return haul_step_for(&plan->statement->steps, HAUL_STEP_DEFAULT,
                         NameStr(TupleDescAttr(RelationGetDescr(plan->table), attribute)->attname),
                         once ? HAUL_METHOD_ONCE : HAUL_METHOD_ROW_BY_ROW,
                         once ? NULL
                              : "the server evaluates the default for each row that needs it");
}

/*
 * Plans an omitted column's default: as a constant in every tuple if it can be, or else to be
 * evaluated for each row.  `settings_hold` says that no setting can change between rows.  Without
 * that, even now() cast to a date is evaluated for each row, since it depends on the time zone.
 */
static void
plan_default(haul_copy_plan *plan, int number, ExprState *expression, ExprContext *context,
             bool settings_hold, haul_tuple_attribute *attribute)
{
    bool has_place = attribute->width > 0 && attribute->width <= WIDEST_PLACE;

    if ((has_place || attribute->width == 0) &&
        (IsA(expression->expr, Const) ||
         (settings_hold && haul_is_statement_constant(expression->expr))) &&
        set_constant(plan, expression, context, attribute))
    {
        haul_step_count(haul_default_step(plan, number, true), &plan->statement->stats.rows);
        return;
    }

    attribute->is_pending = true;
    if (has_place)
        attribute->constant = attribute->storage == HAUL_BY_VALUE
                                  ? (haul_cell){.state = HAUL_CELL_STORED}
                                  : padded_cell(NULL, attribute->width);
    plan->row_defaults[plan->row_default_count++] =
        (haul_row_default){number, expression, has_place};
}

/*
 * Returns the size of a chunk.  Rows of a byte a column can make tuples a hundred times their size,
 * so a table that could have such rows gets smaller chunks.
 */
static size_t
choose_chunk_bytes(const haul_copy_plan *plan)
{
    size_t count = plan->setup.column_count;
    size_t row = haul_layout_overhead(&plan->core.layout) + BOOKKEEPING_PER_ROW;

    for (size_t i = 0; i < count; i++)
    {
        const haul_tuple_chunk_column *column = &plan->core.columns[i];

        if (column->codec.type == HAUL_TYPE_BPCHAR)
            row += Max(column->codec.typmod, 0);
        if (column->codec.type == HAUL_TYPE_OTHER || column->checked)
            row += sizeof(haul_deferred_value);
    }
    return haul_min(haul_threads_chunk_bytes(), Max(TUPLE_CHUNK_BUDGET * count / row, 64));
}

void
haul_plan_tuples(haul_copy_plan *plan, const haul_server_parser *parser,
                 const haul_table_writer *writer, ExprContext *context, bool has_where)
{
    TupleDesc descriptor = RelationGetDescr(plan->table);
    haul_tuple_attribute *attributes = palloc(descriptor->natts * sizeof(*attributes));

    /* Between rows that go in one at a time, a trigger could change the time zone. */
    bool settings_hold = !haul_writer_goes_row_by_row(writer) && !haul_conversion_is_stale(plan);

    plan->core.layout =
        (haul_layout){attributes, descriptor->natts,
                      HEAP_XMAX_INVALID | (parser->options->freeze ? HEAP_XMIN_FROZEN : 0)};
    for (int i = 0; i < descriptor->natts; i++)
        attributes[i] = describe_attribute(TupleDescAttr(descriptor, i));
    for (size_t i = 0; i < plan->setup.column_count; i++)
        attributes[plan->core.columns[i].attribute].column = (int) i;

    plan->row_defaults = palloc(parser->omitted_count * sizeof(haul_row_default));
    for (int i = 0; i < parser->omitted_count; i++)
    {
        int number = parser->omitted[i];

        plan_default(plan, number, parser->defaults[number], context, settings_hold,
                     &attributes[number]);
    }

    /* The core flags a forbidden NULL in the input's columns, and the writer in generated ones. */
    plan->forms_runs = !has_where;
    for (int i = 0; i < descriptor->natts; i++)
        if (TupleDescAttr(descriptor, i)->attnotnull && attributes[i].column < 0 &&
            attributes[i].constant.state == HAUL_CELL_NULL &&
            !TupleDescAttr(descriptor, i)->attgenerated)
            plan->forms_runs = false;
    plan->core.discards =
        plan->forms_runs && plan->row_default_count == 0 && haul_writer_discards_runs(writer);
    plan->chunk_bytes = choose_chunk_bytes(plan);
}

const char *
haul_reason_against_runs(const haul_copy_plan *plan)
{
    for (int i = 0; i < plan->row_default_count; i++)
    {
        const Expr *expression = plan->row_defaults[i].expression->expr;
        haul_nextval call;

        if (!haul_is_random_uuid(expression) && !haul_is_nextval(expression, &call))
            return "the server evaluates a default for each row";
    }
    return plan->forms_runs ? NULL : "the server evaluates WHERE for each row";
}
