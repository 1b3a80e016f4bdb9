/*
 * complete.c: gives a drafted row the values that only the server can make.
 *
 * The order is the server's: the input's columns from left to right, then the omitted columns'
 * defaults.  While a value is converted, the parser's fields name it, for an error's context.
 *
 * Input functions, domain checks and defaults can have side effects.  So once one of them has run
 * for a row, the row is never handed back to the server's parser, which would run it again.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "server/codec.h"
#include "server/load/describe.h"

/* The tuples lie in the cache of the core that formed them. */
#define PREFETCH_DISTANCE 512

/* The gaps of one row. */
typedef struct gap_list
{
    const haul_gap *first;
    const haul_gap *end;
    char *text;
} gap_list;

/* The encoding of text from a plug-in whose input as a whole was not converted. */
static int
plugin_encoding(const haul_load_state *load)
{
    return load->statement->format->flags & HAUL_FORMAT_UTF8 ? PG_UTF8 : GetDatabaseEncoding();
}

/* Compare CopyReadBinaryAttribute(). */
static Datum
receive_value(haul_load_state *load, int number, char *data, uint32 length)
{
    CopyFromState parser = load->parser;
    Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(load->table), number);
    StringInfoData bytes = {.data = data, .len = (int) length, .maxlen = (int) length + 1};
    Datum value = load->statement->builtin
                      ? ReceiveFunctionCall(&parser->in_functions[number], &bytes,
                                            parser->typioparams[number], attribute->atttypmod)
                      : haul_receive_in_encoding(plugin_encoding(load), attribute, &bytes);

    if (bytes.cursor != bytes.len)
        ereport(ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
                errmsg("incorrect binary data format"));
    return value;
}

static void
check_domain(haul_load_state *load, const haul_gap *gap, NullableDatum value)
{
    haul_column_state *column = &load->columns[gap->column];
    Oid type = TupleDescAttr(RelationGetDescr(load->table), column->attribute)->atttypid;

    if (load->plan.columns[gap->column].checked)
        domain_check(value.value, value.isnull, type, &column->domain_cache, load->memory);
}

/* Names the gap's column and value in the parser, and returns its data in the server's encoding. */
static char *
point_at_value(haul_load_state *load, const haul_gap *gap, char *text)
{
    CopyFromState parser = load->parser;
    const haul_column_state *column = &load->columns[gap->column];
    bool is_text = load->setup.columns[gap->column].form == HAUL_FORM_TEXT;

    /* The server's callback names a column without a value only for binary input. */
    parser->opts.binary = true;
    parser->cur_attname = column->name;
    if (gap->is_null)
        text = NULL;
    else if (is_text && !column->is_plain_text)
        text = pg_any_to_server(text, (int) gap->length, plugin_encoding(load));
    parser->opts.binary = !is_text;
    parser->cur_attval = is_text ? text : NULL;
    return text;
}

/* Makes or checks a value.  False if ON_ERROR skips the row. */
static bool
convert(haul_load_state *load, const haul_gap *gap, char *data, NullableDatum *value)
{
    const haul_column_state *column = &load->columns[gap->column];
    haul_form form = load->setup.columns[gap->column].form;
    char *text = point_at_value(load, gap, data);

    /* Only a domain's input function can fail softly, for ON_ERROR. */
    if (gap->kind == HAUL_GAP_CHECK && !(load->skipping.enabled && form == HAUL_FORM_TEXT))
    {
        check_domain(load, gap, *value);
        return true;
    }

    value->isnull = gap->is_null;
    load->statement->tally.deferred_values++;
    if (form == HAUL_FORM_TEXT)
        return haul_call_input(load->parser, column->attribute, text, column->typmod,
                               &value->value);
    if (form == HAUL_FORM_BINARY)
        value->value = receive_value(load, column->attribute, text, gap->length);
    else
    {
        haul_cell cell = {.word = (int64) haul_load64(data), .length = gap->length};

        value->value = haul_codec_word_datum(&load->plan.columns[gap->column].codec, &cell);
        check_domain(load, gap, *value);
    }
    return true;
}

static void
evaluate_default(haul_load_state *load, const haul_gap *gap, NullableDatum *value)
{
    const haul_column_state *column = &load->columns[gap->column];
    ExprState *expression = load->column_defaults[column->attribute];

    *value = (NullableDatum){.isnull = true};
    if (expression == NULL)
    {
        check_domain(load, gap, *value);
        return;
    }
    load->parser->cur_attname = load->statement->builtin ? column->name : NULL;
    load->parser->cur_attval = haul_default_marker(load->parser);
    value->value = ExecEvalExpr(expression, load->row_context, &value->isnull);
}

/* Makes a varlena of a long value where it lies, behind the room for its header. */
static Datum
long_value(char *data, uint32 length)
{
    if (!AllocSizeIsValid((size_t) length + VARHDRSZ))
        (void) palloc((size_t) length + VARHDRSZ); /* words the error */
    SET_VARSIZE(data - VARHDRSZ, length + VARHDRSZ);
    return PointerGetDatum(data - VARHDRSZ);
}

/* The step that the gap's work belongs to, or NULL. */
static haul_step *
step_of_gap(haul_load_state *load, const haul_gap *gap)
{
    haul_column_state *column = &load->columns[gap->column];

    switch (gap->kind)
    {
        case HAUL_GAP_CONVERT:
            if (unlikely(column->convert_step == NULL))
                column->convert_step = haul_describe_conversion(load, gap->column);
            return column->convert_step;
        case HAUL_GAP_CHECK:
            if (unlikely(column->check_step == NULL))
                column->check_step = haul_describe_domain(load, column->attribute);
            return column->check_step;
        case HAUL_GAP_DEFAULT:
            if (column->default_step == NULL && load->column_defaults[column->attribute] != NULL)
                column->default_step = haul_describe_default(load, column->attribute, false);
            return column->default_step;
        default:
            return NULL;
    }
}

/*
 * Sets *value.  A domain's check finds its value in the gap before, if the value is long, and else
 * in the values slot.  False if ON_ERROR skips the row; the parser then still names the column.
 */
static pg_noinline bool
fill_gap(haul_load_state *load, const gap_list *gaps, const haul_gap *gap, NullableDatum *value)
{
    CopyFromState parser = load->parser;
    const TupleTableSlot *slot = load->values_slot;
    int number = load->columns[gap->column].attribute;
    haul_step *step = step_of_gap(load, gap);
    haul_timer timer = haul_step_sample(step);
    bool binary = parser->opts.binary;
    bool filled = true;

    if (step != NULL)
        step->rows++;
    if (gap->kind == HAUL_GAP_CHECK)
        *value = gap > gaps->first && gap[-1].column == gap->column
                     ? value[-1]
                     : (NullableDatum){slot->tts_values[number], slot->tts_isnull[number]};

    parser->cur_attname = parser->cur_attval = NULL;
    if (gap->kind == HAUL_GAP_LONG)
        *value = (NullableDatum){.value = long_value(gaps->text + gap->text, gap->length)};
    else if (gap->kind == HAUL_GAP_DEFAULT)
        evaluate_default(load, gap, value);
    else
        filled = convert(load, gap, gaps->text + gap->text, value);
    parser->opts.binary = binary;
    haul_step_stop(timer);
    return filled;
}

/* The notice of CopyFromTextLikeOneRow(), which for a plug-in does not quote the value. */
static void
report_skipped_row(haul_load_state *load)
{
    CopyFromState parser = load->parser;

#define SKIPPING                                                                                   \
    "skipping row due to data type incompatibility at line " HAUL_UNSIGNED_FORMAT                  \
    " for column \"%s\""

    haul_context_without_line(parser, true);
    if (!load->statement->builtin)
        ereport(NOTICE, errmsg(SKIPPING, HAUL_UNSIGNED(parser->cur_lineno), parser->cur_attname));
    else if (parser->cur_attval == NULL)
        ereport(NOTICE, errmsg(SKIPPING ": null input", HAUL_UNSIGNED(parser->cur_lineno),
                               parser->cur_attname));
    else
        ereport(NOTICE, errmsg(SKIPPING ": \"%s\"", HAUL_UNSIGNED(parser->cur_lineno),
                               parser->cur_attname, CopyLimitPrintoutLength(parser->cur_attval)));
    haul_context_without_line(parser, false);
}

static inline Datum
evaluate_late_default(haul_load_state *load, const haul_late_default *late, bool *is_null)
{
    haul_timer timer = haul_step_sample(late->step);
    Datum value = ExecEvalExpr(late->expression, load->row_context, is_null);

    late->step->rows++;
    haul_step_stop(timer);
    return value;
}

/* NextCopyFrom() may evaluate the defaults even of a row that it skips, and draw from sequences. */
static void
skip_row(haul_load_state *load)
{
    bool is_null;

    if (load->skipping.names_rows)
        report_skipped_row(load);
    if (load->statement->builtin)
    {
        for (int i = 0; HAUL_SKIPPED_ROWS_GET_DEFAULTS && i < load->late_default_count; i++)
            (void) evaluate_late_default(load, &load->late_defaults[i], &is_null);
        load->statement->tally.deferred_rows++;
    }
    haul_count_skipped(load);
}

/* Makes the gaps' values in load->gap_values.  False if ON_ERROR skips the row. */
static inline bool
fill_gaps(haul_load_state *load, const gap_list *gaps)
{
    CopyFromState parser = load->parser;
    NullableDatum *value = load->gap_values;
    bool filled = true;

    for (const haul_gap *gap = gaps->first; filled && gap < gaps->end; gap++, value++)
    {
        const haul_column_state *column = &load->columns[gap->column];
        char *text = gaps->text + gap->text;

        /* A table of unknown types has this gap for every value, so it has a short way. */
        if (likely(gap->kind == HAUL_GAP_CONVERT && column->is_plain_text &&
                   column->convert_step != NULL && haul_step_pass(column->convert_step)))
        {
            column->convert_step->rows++;
            load->statement->tally.deferred_values++;
            parser->cur_attname = column->name;
            parser->cur_attval = text;
            value->isnull = false;
            filled =
                haul_call_input(parser, column->attribute, text, column->typmod, &value->value);
        }
        else
            filled = fill_gap(load, gaps, gap, value);
    }
    if (!filled)
        skip_row(load);
    parser->cur_attname = parser->cur_attval = NULL;
    return filled;
}

static void
load_draft_slot(haul_load_state *load, const char *packed)
{
    const haul_stamp no_stamp = {0};
    HeapTuple tuple = &load->draft_tuple;
    size_t length = haul_packed_tuple_length(packed);

    tuple->t_len = (uint32) length;
    if (unlikely(length > load->draft_tuple_room))
    {
        load->draft_tuple_room = 2 * length;
        tuple->t_data = MemoryContextAlloc(load->memory, load->draft_tuple_room + HAUL_PADDING);
    }
    haul_unpack((char *) tuple->t_data, packed, &no_stamp, InvalidOffsetNumber);
    ExecStoreHeapTuple(tuple, load->draft_slot, false);
}

/* Turns a row from a tuple into separate values, any of which can then be replaced. */
static void
take_apart(haul_load_state *load, haul_row *row)
{
    TupleTableSlot *slot = ExecClearTuple(load->values_slot);

    heap_deform_tuple(&load->draft_tuple, slot->tts_tupleDescriptor, slot->tts_values,
                      slot->tts_isnull);
    row->slot = ExecStoreVirtualTuple(slot);
    row->packed = NULL;
}

/* Overwrites the zeros that stand for a default, in the packed tuple and in its unpacked copy. */
static void
put_in_place(haul_load_state *load, char *packed, int number, Datum value)
{
    const haul_attribute *attribute = &load->plan.layout.attributes[number];
    const void *bytes =
        attribute->storage == HAUL_BY_VALUE ? (void *) &value : DatumGetPointer(value);
    size_t offset = haul_layout_offset(&load->plan.layout, packed, number);
    char *tuple = (char *) load->draft_tuple.t_data;

    memcpy(packed + offset, bytes, attribute->width);
    memcpy(tuple + offset + HAUL_TUPLE_HEADER - HAUL_PACKED_HEADER, bytes, attribute->width);
}

static void
add_late_defaults(haul_load_state *load, char *packed, haul_row *row)
{
    for (int i = 0; i < load->late_default_count; i++)
    {
        const haul_late_default *late = &load->late_defaults[i];
        bool is_null;
        Datum value = evaluate_late_default(load, late, &is_null);

        if (row->slot == load->draft_slot)
        {
            if (late->has_place && !is_null)
            {
                put_in_place(load, packed, late->attribute, value);
                continue;
            }
            take_apart(load, row);
        }
        row->slot->tts_values[late->attribute] = value;
        row->slot->tts_isnull[late->attribute] = is_null;
    }
}

static gap_list
gaps_of_row(const haul_draft *draft, size_t row, size_t *next)
{
    const haul_gap *all = (const haul_gap *) draft->gaps.data;
    size_t count = draft->gaps.length / sizeof(haul_gap);
    size_t first = *next;

    if (first < count)
        __builtin_prefetch((const char *) (all + first) + PREFETCH_DISTANCE);
    while (*next < count && all[*next].row == row)
        ++*next;
    if (first == *next)
        return (gap_list){0};
    return (gap_list){all + first, all + *next, draft->gap_text.data};
}

/* Another core read the row's text, so it is not touched unless there is an error to report. */
static void
set_error_context(haul_load_state *load, size_t row)
{
    const haul_draft *draft = &load->job->draft;

    load->parser->cur_lineno = load->first_line + draft->lines[row + 1];
    load->parser->line_buf_valid = (load->statement->format->flags & HAUL_FORMAT_TEXTUAL) != 0;
    load->line_text = load->job->piece.chunk.data + draft->offsets[row];
    load->line_length = draft->offsets[row + 1] - draft->offsets[row];
}

/* What the server counts toward a full batch: a line without its end, and nothing for binary. */
static size_t
counted_length(const haul_load_state *load)
{
    size_t ending = haul_newline_length(load->intake.chunker.preamble.newline);

    return load->parser->line_buf_valid && load->line_length > ending ? load->line_length - ending
                                                                      : 0;
}

/*
 * Whether the row is one that the server's parser has to skip, if it is to be skipped.  The parser
 * goes on naming a skipped row's column in the context of errors until it has read another value.
 * That shows if a malformed row or the end of the input follows, as may be after a chunk's last.
 */
static bool
may_leave_context(const haul_load_state *load, size_t number)
{
    const haul_draft *draft = &load->job->draft;

    return load->skipping.enabled && load->statement->builtin &&
           (number + 1 == draft->rows || draft->flags[number + 1] == HAUL_ROW_BAD);
}

/* Makes the row from its draft and its gaps.  False if ON_ERROR skips it. */
static bool
assemble_row(haul_load_state *load, const char *packed, const gap_list *gaps, haul_row *row)
{
    /* A row that is skipped need not be unpacked at all, unless a domain's check needs a value. */
    bool fills_first = gaps->first != NULL && !load->has_checked_column;
    const NullableDatum *value = load->gap_values;

    if (fills_first && !fill_gaps(load, gaps))
        return false;
    load_draft_slot(load, packed);
    if (gaps->first == NULL)
        return true;
    take_apart(load, row);
    if (!fills_first && !fill_gaps(load, gaps))
        return false;

    for (const haul_gap *gap = gaps->first; gap < gaps->end; gap++, value++)
    {
        int number = load->columns[gap->column].attribute;

        row->slot->tts_values[number] = value->value;
        row->slot->tts_isnull[number] = value->isnull;
    }
    return true;
}

void
haul_complete_row(haul_load_state *load, size_t number, size_t *next_gap)
{
    const haul_draft *draft = &load->job->draft;
    char *packed = draft->tuples.data + draft->starts[number];
    gap_list gaps = gaps_of_row(draft, number, next_gap);
    haul_row row = {.slot = load->draft_slot};
    MemoryContext before;
    bool complete;

    if (haul_conversion_is_stale(load) || (gaps.first != NULL && may_leave_context(load, number)))
    {
        haul_hand_back_row(load, number);
        return;
    }

    CHECK_FOR_INTERRUPTS();
    __builtin_prefetch(packed + PREFETCH_DISTANCE);
    __builtin_prefetch(packed + PREFETCH_DISTANCE + 64);
    set_error_context(load, number);

    ResetExprContext(load->row_context);
    before = MemoryContextSwitchTo(load->row_context->ecxt_per_tuple_memory);
    if (haul_packed_tuple_length(packed) <= load->plan.longest_tuple)
        row.packed = packed;
    complete = assemble_row(load, packed, &gaps, &row);
    if (complete)
        add_late_defaults(load, packed, &row);
    MemoryContextSwitchTo(before);

    if (!complete)
        return;
    row.input_length = counted_length(load);
    haul_insert_row(load, row);
}
