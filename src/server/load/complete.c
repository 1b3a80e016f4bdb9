/*
 * complete.c: gives a drafted row the values that only the server can make.
 *
 * The order is the server's: the input's columns from left to right, then the omitted columns'
 * defaults.  While a value is converted, the parser's fields name it, for an error's context.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "server/codec.h"
#include "server/load/load.h"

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

static bool
receive_value(haul_load_state *load, int number, char *data, uint32 length, Datum *value)
{
    CopyFromState parser = load->parser;
    Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(load->table), number);
    StringInfoData bytes = {.data = data, .len = (int) length, .maxlen = (int) length + 1};

    if (load->statement->builtin)
    {
        *value = ReceiveFunctionCall(&parser->in_functions[number], &bytes,
                                     parser->typioparams[number], attribute->atttypmod);
        return bytes.cursor == bytes.len;
    }
    *value = haul_receive_in_encoding(plugin_encoding(load), attribute, &bytes);
    if (bytes.cursor != bytes.len)
        ereport(ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
                errmsg("incorrect binary data format"));
    return true;
}

static void
check_domain(haul_load_state *load, const haul_gap *gap, Datum value, bool is_null)
{
    const haul_draft_column *column = &load->plan.columns[gap->column];
    Oid type = TupleDescAttr(RelationGetDescr(load->table), column->attribute)->atttypid;

    if (column->checked)
        domain_check(value, is_null, type, &load->domain_caches[gap->column], load->memory);
}

/* Makes or checks a value.  False if the row is to be skipped, or judged by the server. */
static bool
convert(haul_load_state *load, const haul_gap *gap, char *text, Datum *value, bool *is_null)
{
    CopyFromState parser = load->parser;
    const haul_draft_column *column = &load->plan.columns[gap->column];
    int number = (int) column->attribute;
    Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(load->table), number);
    haul_form form = load->setup.columns[gap->column].form;

    /* The server's callback names a column without a value only for binary input. */
    parser->opts.binary = form != HAUL_FORM_TEXT;
    parser->cur_attname = NameStr(attribute->attname);
    if (gap->cell.state == HAUL_CELL_NULL)
        text = NULL;
    else if (form == HAUL_FORM_TEXT && !column->codec.settings->text_is_valid)
    {
        parser->opts.binary = true;
        text = pg_any_to_server(text, (int) gap->cell.length, plugin_encoding(load));
        parser->opts.binary = false;
    }
    parser->cur_attval = form == HAUL_FORM_TEXT ? text : NULL;

    /* Only a domain's input function can fail softly, for ON_ERROR. */
    if (gap->kind == HAUL_GAP_CHECK && !(load->skipping.enabled && form == HAUL_FORM_TEXT))
    {
        check_domain(load, gap, *value, *is_null);
        return true;
    }

    *is_null = text == NULL;
    load->statement->tally.deferred_values++;
    if (form == HAUL_FORM_TEXT)
        return haul_call_input(parser, number, text, attribute->atttypmod, value);
    if (form == HAUL_FORM_BINARY)
        return receive_value(load, number, text, gap->cell.length, value);
    *value = haul_codec_word_datum(&column->codec, &gap->cell);
    check_domain(load, gap, *value, false);
    return true;
}

static bool
fill_gap(haul_load_state *load, const haul_gap *gap, char *text)
{
    int number = (int) load->plan.columns[gap->column].attribute;
    Datum *value = &load->values_slot->tts_values[number];
    bool *is_null = &load->values_slot->tts_isnull[number];

    if (gap->kind == HAUL_GAP_LONG)
    {
        *value = PointerGetDatum(cstring_to_text_with_len(text, (int) gap->cell.length));
        *is_null = false;
    }
    else if (gap->kind != HAUL_GAP_DEFAULT)
        return convert(load, gap, text, value, is_null);
    else if (load->column_defaults[number] != NULL)
    {
        load->parser->cur_attname =
            load->statement->builtin ? load->setup.columns[gap->column].name : NULL;
        load->parser->cur_attval = haul_default_marker(load->parser);
        *value = ExecEvalExpr(load->column_defaults[number], load->row_context, is_null);
    }
    else
        check_domain(load, gap, (Datum) 0, true);
    return true;
}

/* A plug-in's rows cannot be handed to the server's parser, so this words what it would. */
static void
skip_plugin_row(haul_load_state *load)
{
    CopyFromState parser = load->parser;

    if (load->skipping.names_rows)
    {
        haul_context_without_line(parser, true);
        ereport(NOTICE, errmsg("skipping row due to data type incompatibility at line %llu for "
                               "column \"%s\"",
                               (unsigned long long) parser->cur_lineno, parser->cur_attname));
        haul_context_without_line(parser, false);
    }
    haul_count_skipped(load);
}

static bool
fill_gaps(haul_load_state *load, gap_list gaps)
{
    CopyFromState parser = load->parser;
    bool binary = parser->opts.binary;
    bool filled = true;

    for (const haul_gap *gap = gaps.first; filled && gap < gaps.end; gap++)
    {
        filled = fill_gap(load, gap, gaps.text + gap->text);
        if (!filled && !load->statement->builtin)
            skip_plugin_row(load);
        parser->cur_attname = parser->cur_attval = NULL;
        parser->opts.binary = binary;
    }
    return filled;
}

/* A row that is handed back is done over, which must not draw from a sequence a second time. */
static bool
could_repeat_default(const haul_load_state *load, gap_list gaps)
{
    bool after_default = false;

    if (!load->skipping.enabled || !load->statement->builtin)
        return false;
    for (const haul_gap *gap = gaps.first; gap < gaps.end; gap++)
    {
        if (after_default && (gap->kind == HAUL_GAP_CONVERT || gap->kind == HAUL_GAP_CHECK))
            return true;
        after_default |= gap->kind == HAUL_GAP_DEFAULT;
    }
    return false;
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
        Datum value = ExecEvalExpr(late->expression, load->row_context, &is_null);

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

void
haul_complete_row(haul_load_state *load, size_t number, size_t *next_gap)
{
    const haul_draft *draft = &load->job->draft;
    char *packed = draft->tuples.data + draft->starts[number];
    gap_list gaps = gaps_of_row(draft, number, next_gap);
    haul_row row = {.slot = load->draft_slot};
    MemoryContext before;
    bool complete = true;

    if (haul_conversion_is_stale(load))
    {
        haul_hand_back_row(load, number);
        return;
    }

    CHECK_FOR_INTERRUPTS();
    __builtin_prefetch(packed + PREFETCH_DISTANCE);
    __builtin_prefetch(packed + PREFETCH_DISTANCE + 64);
    set_error_context(load, number);
    row.input_length = counted_length(load);
    if (haul_packed_tuple_length(packed) <= load->plan.longest_tuple)
        row.packed = packed;

    ResetExprContext(load->row_context);
    before = MemoryContextSwitchTo(load->row_context->ecxt_per_tuple_memory);
    load_draft_slot(load, packed);
    if (gaps.first != NULL)
    {
        take_apart(load, &row);
        complete = !could_repeat_default(load, gaps) && fill_gaps(load, gaps);
    }
    if (complete)
        add_late_defaults(load, packed, &row);
    MemoryContextSwitchTo(before);

    if (complete)
        haul_insert_row(load, row);
    else if (load->statement->builtin)
        haul_hand_back_row(load, number);
}
