/*
 * deferred.c: gives a row that the core has formed the values that only the server can make.
 *
 * The order is that of NextCopyFrom(): the input's columns from left to right, then the omitted
 * columns' defaults.  While a value is being made, the position names it, for an error's context.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "server/copy/from/bulk_defaults.h"
#include "server/copy/from/deferred.h"
#include "server/copy/from/on_error.h"
#include "server/types/codec.h"
#include "server/writer/method.h"
#include "server/types/trial.h"

/* What is kept for the values of one of the input's columns. */
typedef struct column_state
{
    Form_pg_attribute attribute;
    int number;         /* of the attribute, from 0 */
    bool is_plain_text; /* a deferred value's text goes to the input function as it is */
    bool has_trial;     /* the type is an extension's; see trial.h */
    void *domain_cache; /* domain_check()'s */

    /* Each is made on first use. */
    haul_step *convert_step;
    haul_step *check_step;
    haul_step *default_step;
} column_state;

struct haul_row_completer
{
    const haul_copy_plan *plan;
    haul_server_parser *parser;
    haul_table_writer *writer;
    haul_copy_stats *stats;
    MemoryContext memory; /* lasts as long as the statement */
    ExprContext *row_context;
    column_state *columns;
    NullableDatum *values; /* one for each of a row's deferred values; a column can have two */

    /* A row is in tuple_slot for as long as it can stay a tuple, and then in values_slot. */
    TupleTableSlot *tuple_slot;
    TupleTableSlot *values_slot;
    HeapTupleData tuple;
    size_t tuple_room;
};

haul_row_completer *
haul_row_completer_create(const haul_copy_plan *plan, haul_server_parser *parser,
                          const haul_copy_executor *executor)
{
    haul_row_completer *self = palloc(sizeof(*self));
    TupleDesc descriptor = RelationGetDescr(plan->table);
    size_t count = plan->setup.column_count;

    *self = (haul_row_completer){.plan = plan,
                                 .parser = parser,
                                 .writer = executor->writer,
                                 .stats = &plan->statement->stats,
                                 .memory = CurrentMemoryContext,
                                 .row_context = executor->row_context,
                                 .columns = palloc(count * sizeof(column_state)),
                                 .values = palloc(2 * count * sizeof(NullableDatum)),
                                 .tuple_slot =
                                     haul_add_slot(executor->estate, descriptor, &TTSOpsHeapTuple),
                                 .values_slot = executor->values_slot};
    for (size_t i = 0; i < count; i++)
    {
        int number = (int) plan->core.columns[i].attribute;

        self->columns[i] =
            (column_state){.attribute = TupleDescAttr(descriptor, number),
                           .number = number,
                           .has_trial = plan->core.columns[i].codec.verified != NULL,
                           .is_plain_text = plan->setup.columns[i].form == HAUL_FORM_TEXT &&
                                            plan->core.columns[i].codec.settings->text_is_valid};
    }
    return self;
}

/* ---- One deferred value ---- */

/* The encoding of text from a plug-in whose input as a whole was not converted. */
static int
plugin_encoding(const haul_row_completer *self)
{
    return self->plan->statement->format->flags & HAUL_FORMAT_UTF8 ? PG_UTF8
                                                                   : GetDatabaseEncoding();
}

/* Calls a column's input function.  Returns false if it refuses the text under ON_ERROR. */
static inline bool
input_value(const haul_server_parser *parser, const column_state *column, char *text, Datum *value)
{
    return haul_call_input(&parser->input_functions[column->number], text,
                           parser->io_parameters[column->number], column->attribute->atttypmod,
                           parser->soft_errors, value);
}

/* Calls a column's receive function.  Compare CopyReadBinaryAttribute(). */
static Datum
receive_value(const haul_row_completer *self, const column_state *column, char *data, uint32 length)
{
    const haul_server_parser *parser = self->parser;
    StringInfoData bytes = {.data = data, .len = (int) length, .maxlen = (int) length + 1};
    Datum value = self->plan->statement->builtin
                      ? ReceiveFunctionCall(&parser->input_functions[column->number], &bytes,
                                            parser->io_parameters[column->number],
                                            column->attribute->atttypmod)
                      : haul_receive_in_encoding(plugin_encoding(self), column->attribute, &bytes);

    if (bytes.cursor != bytes.len)
        ereport(ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
                errmsg("incorrect binary data format"));
    return value;
}

/* Applies the constraints of the column's domain, if it has any. */
static void
check_domain(haul_row_completer *self, const haul_deferred_value *deferred, NullableDatum value)
{
    column_state *column = &self->columns[deferred->column];

    if (self->plan->core.columns[deferred->column].checked)
        domain_check(value.value, value.isnull, column->attribute->atttypid, &column->domain_cache,
                     self->memory);
}

/* Points the position at the value, and returns the value's data in the database's encoding. */
static char *
point_at_value(haul_row_completer *self, const haul_deferred_value *deferred, char *data)
{
    haul_copy_position *position = &self->parser->position;
    const column_state *column = &self->columns[deferred->column];
    bool is_text = self->plan->setup.columns[deferred->column].form == HAUL_FORM_TEXT;

    /* Text that fails to convert cannot be quoted. */
    position->column = NameStr(column->attribute->attname);
    position->value_unknown = true;
    if (deferred->is_null)
        data = NULL;
    else if (is_text && !column->is_plain_text)
        data = pg_any_to_server(data, (int) deferred->length, plugin_encoding(self));
    position->value_unknown = !is_text;
    position->value = is_text ? data : NULL;
    return data;
}

/* Converts a value, or checks one that the core has converted.  False as for input_value(). */
static bool
convert_value(haul_row_completer *self, const haul_deferred_value *deferred, char *data,
              NullableDatum *value)
{
    const column_state *column = &self->columns[deferred->column];
    haul_form form = self->plan->setup.columns[deferred->column].form;
    char *text = point_at_value(self, deferred, data);

    /* domain_check() cannot fail softly, so ON_ERROR needs the domain's input function. */
    if (deferred->kind == HAUL_DEFERRED_CHECK &&
        !(self->parser->on_error.is_soft && form == HAUL_FORM_TEXT))
    {
        check_domain(self, deferred, *value);
        return true;
    }

    value->isnull = deferred->is_null;
    self->stats->deferred_values++;
    if (form == HAUL_FORM_TEXT)
        return input_value(self->parser, column, text, &value->value);
    if (form == HAUL_FORM_BINARY)
        value->value = receive_value(self, column, text, deferred->length);
    else
    {
        haul_cell cell = {.word = (int64) haul_read64(data), .length = deferred->length};

        value->value =
            haul_codec_word_datum(&self->plan->core.columns[deferred->column].codec, &cell);
        check_domain(self, deferred, *value);
    }
    return true;
}

/* Makes the value of a cell that asks for its column's default, which may be NULL. */
static void
evaluate_default_cell(haul_row_completer *self, const haul_deferred_value *deferred,
                      NullableDatum *value)
{
    haul_copy_position *position = &self->parser->position;
    const column_state *column = &self->columns[deferred->column];
    ExprState *expression = self->plan->column_defaults[column->number];

    *value = (NullableDatum){.isnull = true};
    if (expression == NULL)
    {
        check_domain(self, deferred, *value);
        return;
    }
    position->column = self->plan->statement->builtin ? NameStr(column->attribute->attname) : NULL;
    position->value = haul_default_marker(self->parser->options);
    position->value_unknown = false;
    value->value = ExecEvalExpr(expression, self->row_context, &value->isnull);
}

/* Makes a varlena of a long value where it lies.  The core has left room for the header. */
static Datum
long_value(char *data, uint32 length)
{
    if (!AllocSizeIsValid((size_t) length + VARHDRSZ))
        (void) palloc((size_t) length + VARHDRSZ); /* raises the server's error */
    SET_VARSIZE(data - VARHDRSZ, length + VARHDRSZ);
    return PointerGetDatum(data - VARHDRSZ);
}

/* Why the server converts some of a column's values, for haul.last_steps(). */
static const char *
reason_for_conversion(const haul_codec *codec)
{
    if (haul_trial_reason(codec) != NULL)
        return haul_trial_reason(codec);
    if (codec->type == HAUL_TYPE_OTHER ||
        (codec->type == HAUL_TYPE_ARRAY &&
         (codec->element == NULL || codec->element->type == HAUL_TYPE_OTHER)))
        return "pg_haul has no converter for the column's type";
    return "these values are invalid, very long, or not spelled as COPY TO writes them";
}

/* Returns the step that the work on a deferred value belongs to, or NULL. */
static haul_step *
step_of_value(haul_row_completer *self, const haul_deferred_value *deferred)
{
    const haul_copy_plan *plan = self->plan;
    column_state *column = &self->columns[deferred->column];
    const char *name = NameStr(column->attribute->attname);

    switch (deferred->kind)
    {
        case HAUL_DEFERRED_CONVERT:
            if (unlikely(column->convert_step == NULL))
                column->convert_step = haul_step_for(
                    &plan->statement->steps, HAUL_STEP_CONVERT, name, HAUL_METHOD_FUNCTION,
                    reason_for_conversion(&plan->core.columns[deferred->column].codec));
            return column->convert_step;
        case HAUL_DEFERRED_CHECK:
            if (haul_writer_is_large(self->writer))
                return haul_writer_domain_step(self->writer, deferred->column);
            if (unlikely(column->check_step == NULL))
                column->check_step = haul_step_for(&plan->statement->steps, HAUL_STEP_CHECK, name,
                                                   HAUL_METHOD_ROW_BY_ROW, HAUL_REASON_SMALL_INPUT);
            return column->check_step;
        case HAUL_DEFERRED_DEFAULT:
            if (column->default_step == NULL && plan->column_defaults[column->number] != NULL)
                column->default_step = haul_default_step(plan, column->number, false);
            return column->default_step;
        default:
            return NULL;
    }
}

/*
 * Makes a deferred value of any kind in *value.  Returns false for a bad value under ON_ERROR; the
 * position then still names the column.
 */
static pg_noinline bool
make_value(haul_row_completer *self, const haul_deferred_list *list,
           const haul_deferred_value *deferred, NullableDatum *value)
{
    const TupleTableSlot *slot = self->values_slot;
    int number = self->columns[deferred->column].number;
    char *data = list->text + deferred->text;
    haul_step *step = step_of_value(self, deferred);
    haul_timer timer = haul_step_sample(step);
    bool made = true;

    if (step != NULL)
        step->rows++;

    /* The value to check is in the slot or, if it is long, has just been made. */
    if (deferred->kind == HAUL_DEFERRED_CHECK)
        *value = deferred > list->first && deferred[-1].column == deferred->column
                     ? value[-1]
                     : (NullableDatum){slot->tts_values[number], slot->tts_isnull[number]};

    haul_forget_column(&self->parser->position);
    if (deferred->kind == HAUL_DEFERRED_LONG)
        *value = (NullableDatum){.value = long_value(data, deferred->length)};
    else if (deferred->kind == HAUL_DEFERRED_DEFAULT)
        evaluate_default_cell(self, deferred, value);
    else
        made = convert_value(self, deferred, data, value);
    haul_step_stop(timer);
    return made;
}

/*
 * make_value() for a value of an extension's type, whose converter the first values check.  Once
 * that has passed, it also takes the values that had been deferred in the meantime.
 */
static pg_noinline bool
make_value_on_trial(haul_row_completer *self, const haul_deferred_list *list,
                    const haul_deferred_value *deferred, NullableDatum *value)
{
    const haul_tuple_chunk_column *column = &self->plan->core.columns[deferred->column];
    haul_form form = self->plan->setup.columns[deferred->column].form;
    haul_cell given = {.data = list->text + deferred->text, .length = deferred->length};

    if (!column->checked && haul_trial_parse(&column->codec, form, given, &value->value))
        value->isnull = false;
    else if (!make_value(self, list, deferred, value))
        return false;
    else if (haul_trial_check_input(&column->codec, form, given, value->value))
        self->columns[deferred->column].convert_step = NULL;
    return true;
}

/* ---- One row ---- */

static inline Datum
evaluate_row_default(haul_row_completer *self, haul_row_default *omitted, bool *is_null)
{
    haul_timer timer;
    Datum value;

    if (unlikely(omitted->step == NULL))
        omitted->step = haul_row_default_step(self->plan, omitted);
    timer = haul_step_sample(omitted->step);
    value = ExecEvalExpr(omitted->expression, self->row_context, is_null);
    omitted->step->rows++;
    haul_step_stop(timer);
    return value;
}

/* Does what NextCopyFrom() does for a row that it skips, which may include drawing defaults. */
static void
skip_row(haul_row_completer *self)
{
    bool is_null;

    haul_report_bad_value(self->parser);
    if (!self->plan->statement->builtin)
        return;
    for (int i = 0; HAUL_SKIPPED_ROWS_GET_DEFAULTS && i < self->plan->row_default_count; i++)
        if (!self->plan->row_defaults[i].is_in_tuple)
            (void) evaluate_row_default(self, &self->plan->row_defaults[i], &is_null);
    self->stats->deferred_rows++;
}

/* Makes a row's deferred values in self->values.  Returns false if ON_ERROR skips the row. */
static inline bool
make_values(haul_row_completer *self, const haul_deferred_list *list)
{
    haul_copy_position *position = &self->parser->position;
    NullableDatum *value = self->values;
    const haul_deferred_value *nulled = NULL; /* the last that ON_ERROR has replaced */

    for (const haul_deferred_value *deferred = list->first; deferred < list->end;
         deferred++, value++)
    {
        const column_state *column = &self->columns[deferred->column];
        bool made;

        if (unlikely(column->has_trial) && deferred->kind == HAUL_DEFERRED_CONVERT)
            made = make_value_on_trial(self, list, deferred, value);
        else if (likely(deferred->kind == HAUL_DEFERRED_CONVERT && column->is_plain_text &&
                        column->convert_step != NULL && haul_step_pass(column->convert_step)))
        {
            /* A short cut for the usual case of make_value(): text for an input function. */
            char *text = list->text + deferred->text;

            column->convert_step->rows++;
            self->stats->deferred_values++;
            position->column = NameStr(column->attribute->attname);
            position->value = text;
            position->value_unknown = false;
            value->isnull = false;
            made = input_value(self->parser, column, text, &value->value);
        }
        else
            made = make_value(self, list, deferred, value);
        if (likely(made))
            continue;
        if (!self->parser->on_error.sets_null)
        {
            skip_row(self);
            return false;
        }
        haul_set_bad_value_null(self->parser, column->attribute, value);
        self->parser->nulled_rows += nulled == NULL;
        nulled = deferred;
    }
    if (nulled != NULL && nulled->column == (int) self->plan->setup.column_count - 1 &&
        self->plan->statement->builtin)
        position->nulled_line = position->row.line;
    else
        haul_forget_column(position);
    return true;
}

/* Unpacks the row into tuple_slot. */
static void
unpack_row(haul_row_completer *self, const char *packed)
{
    const haul_stamp no_stamp = {0};
    size_t length = haul_packed_tuple_length(packed);

    self->tuple.t_len = (uint32) length;
    if (unlikely(length > self->tuple_room))
    {
        self->tuple_room = 2 * length;
        self->tuple.t_data = MemoryContextAlloc(self->memory, self->tuple_room + HAUL_PADDING);
    }
    haul_unpack((char *) self->tuple.t_data, packed, &no_stamp, InvalidOffsetNumber);
    ExecStoreHeapTuple(&self->tuple, self->tuple_slot, false);
}

/* Moves the row from tuple_slot to values_slot, where any of its values can be replaced. */
static void
deform_row(haul_row_completer *self, haul_pending_row *row)
{
    TupleTableSlot *slot = ExecClearTuple(self->values_slot);

    heap_deform_tuple(&self->tuple, slot->tts_tupleDescriptor, slot->tts_values, slot->tts_isnull);
    row->slot = ExecStoreVirtualTuple(slot);
    row->packed = NULL;
}

/* Overwrites the zeros that stand for a default, in the packed tuple and in its unpacked copy. */
static void
put_default_in_place(haul_row_completer *self, char *packed, int number, Datum value)
{
    const haul_layout *layout = &self->plan->core.layout;
    size_t width = layout->attributes[number].width;
    const void *bytes = layout->attributes[number].storage == HAUL_BY_VALUE
                            ? (void *) &value
                            : DatumGetPointer(value);
    size_t offset = haul_layout_offset(layout, packed, number);

    memcpy(packed + offset, bytes, width);
    memcpy((char *) self->tuple.t_data + offset + HAUL_TUPLE_HEADER - HAUL_PACKED_HEADER, bytes,
           width);
}

/* Evaluates the omitted columns' defaults, and keeps the row a tuple if all of them have a place.
 */
static void
add_row_defaults(haul_row_completer *self, char *packed, haul_pending_row *row)
{
    for (int i = 0; i < self->plan->row_default_count; i++)
    {
        haul_row_default *omitted = &self->plan->row_defaults[i];
        bool is_null;
        Datum value;

        if (omitted->is_in_tuple)
            continue;
        value = evaluate_row_default(self, omitted, &is_null);
        if (row->slot == self->tuple_slot)
        {
            if (omitted->has_place && !is_null)
            {
                put_default_in_place(self, packed, omitted->attribute, value);
                continue;
            }
            deform_row(self, row);
        }
        row->slot->tts_values[omitted->attribute] = value;
        row->slot->tts_isnull[omitted->attribute] = is_null;
    }
}

/* Makes a row from its tuple and its deferred values.  Returns false if ON_ERROR skips the row. */
static bool
assemble_row(haul_row_completer *self, const char *packed, const haul_deferred_list *list,
             haul_pending_row *row)
{
    /* A row that is skipped need not be unpacked at all, unless a domain's check needs a value. */
    bool has_deferred = list->first != list->end;
    bool makes_first = has_deferred && !self->plan->has_checked_column;
    const NullableDatum *value = self->values;

    if (makes_first && !make_values(self, list))
        return false;
    unpack_row(self, packed);
    if (!has_deferred)
        return true;
    deform_row(self, row);
    if (!makes_first && !make_values(self, list))
        return false;

    for (const haul_deferred_value *deferred = list->first; deferred < list->end;
         deferred++, value++)
    {
        int number = self->columns[deferred->column].number;

        row->slot->tts_values[number] = value->value;
        row->slot->tts_isnull[number] = value->isnull;
    }
    return true;
}

bool
haul_complete_row(haul_row_completer *self, char *packed, const haul_deferred_list *deferred,
                  haul_pending_row *row)
{
    MemoryContext before;
    bool complete;

    ResetExprContext(self->row_context);
    before = MemoryContextSwitchTo(self->row_context->ecxt_per_tuple_memory);
    row->slot = self->tuple_slot;
    row->packed =
        haul_packed_tuple_length(packed) <= self->plan->core.longest_tuple ? packed : NULL;
    complete = assemble_row(self, packed, deferred, row);
    if (complete)
        add_row_defaults(self, packed, row);
    MemoryContextSwitchTo(before);
    return complete;
}
