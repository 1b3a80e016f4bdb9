/*
 * encode.c: walks a chunk batch by batch, noting where each row lies and writing it for the wire.
 *
 * Encoding tries a wire, and starts the chunk again on the next if some value does not suit it.
 * Verbatim rows are walked too, since each must be checked and counted.
 */
#include "cli/send/encode.h"

/* How many chunks a fallback lasts at first; it doubles each time. */
#define FIRST_FALLBACK_CHUNKS 4

void
haul_restore_row(const haul_encoded_chunk *chunk, size_t row, haul_buffer *bytes)
{
    const haul_row_reader *reader = chunk->plan->reader;
    const haul_row_span *span = &chunk->rows[row];
    const char *start = chunk->original + span[-1].end;

    bytes->length = 0;
    if (chunk->plan->rejects_as_csv)
        haul_put(bytes, start, span->end - span[-1].end);
    else if (!reader->routine->restore(reader, start, span->end - span[-1].end, bytes))
        haul_need(NULL);
}

/* ---- Batches ---- */

/*
 * Makes the cells of a column that haul_copy_target adds to the input's.  `field` says which
 * column; see HAUL_FIELD_POSITION.
 */
static void
fill_added_column(haul_encoder *encoder, int field, haul_cell *cells)
{
    const haul_encoded_chunk *chunk = encoder->chunk;
    const haul_send_plan *plan = encoder->chunk->plan;
    const haul_copy_column *inputs_end = plan->columns + plan->input_column_count;
    haul_arena *arena = encoder->columns->arena;
    haul_buffer *bytes = &encoder->bytes;
    size_t width = plan->settings->destination->table.count;

    for (size_t i = 0; i < encoder->rows; i++)
    {
        const haul_row_span *span = &chunk->rows[chunk->row_count + i];
        char *room;

        cells[i] = (haul_cell){.word = haul_position_value(chunk->number, span[-1].line)};
        if (field == HAUL_FIELD_POSITION)
            continue;
        if (field == HAUL_FIELD_ORIGINAL)
            haul_restore_row(chunk, chunk->row_count + i, bytes);
        else
        {
            bytes->length = 0;
            memset(haul_need(haul_buffer_reserve(bytes, width)), '-', width);
            bytes->length = width;
            for (const haul_copy_column *column = plan->columns; column < inputs_end; column++)
                if (encoder->fields->cells[column->field][i].state == HAUL_CELL_DEFAULT)
                    bytes->data[plan->reader->column_of[column->field]] = '1';
        }
        room = haul_need(haul_arena_reserve(arena, bytes->length));
        arena->next = mempcpy(room, bytes->data, bytes->length);
        cells[i] = (haul_cell){.data = room, .length = (uint32_t) bytes->length};
    }
}

/*
 * Writes rows as CSV, to stand in for rows with no bytes of their own.  Defaults become NULL.  The
 * rows are the batch's, or else the bad row after them; see HAUL_FORMAT_SHOWS_BAD_ROWS.
 */
static bool
write_csv_originals(haul_encoder *encoder, bool of_bad_row)
{
    haul_encoded_chunk *chunk = encoder->chunk;
    const haul_plan_writer *csv = &chunk->plan->writers[HAUL_WIRE_VERBATIM];
    haul_batch *copies = encoder->copies;
    size_t first = of_bad_row ? encoder->rows : 0;

    copies->rows = of_bad_row ? 1 : encoder->rows;
    haul_arena_reset(copies->arena);
    for (size_t c = 0; c < chunk->plan->saved_count; c++)
    {
        const haul_copy_column *column = &chunk->plan->saved[c];
        haul_cell *cells = copies->cells[c];

        memcpy(cells, encoder->fields->cells[column->field] + first, copies->rows * sizeof(*cells));
        for (size_t i = 0; i < copies->rows; i++)
            cells[i].state = cells[i].state == HAUL_CELL_DEFAULT ? HAUL_CELL_NULL : cells[i].state;
        if (!of_bad_row && !haul_cells_to_text(encoder, column, cells))
            return false;
    }
    if (!csv->routine->encode(csv->state, copies, &chunk->csv, &chunk->error))
        return false;
    chunk->original = chunk->csv.data;
    for (size_t i = 0; i < copies->rows; i++)
        chunk->rows[chunk->row_count + i].end = copies->row_end[i];
    return true;
}

/* Converts the batch, and appends it to the chunk in COPY's binary or text format. */
static bool
write_batch(haul_encoder *encoder)
{
    const haul_send_plan *plan = encoder->chunk->plan;
    haul_encoded_chunk *chunk = encoder->chunk;
    const haul_plan_writer *writer = &plan->writers[chunk->wire];
    haul_batch *out = encoder->columns;
    bool binary = chunk->wire == HAUL_WIRE_BINARY;

    /*
     * The loop runs backwards so that the added columns, which are last, are filled first.  They
     * need to see which cells ask for a default, before those become NULLs.
     */
    out->rows = encoder->rows;
    for (size_t c = plan->column_count; c-- > 0;)
    {
        const haul_copy_column *column = &plan->columns[c];

        if (column->field < 0)
            fill_added_column(encoder, column->field, out->cells[c]);
        else
            out->cells[c] = encoder->fields->cells[column->field];
        if (!(binary ? haul_cells_to_binary : haul_cells_to_text)(encoder, column, out->cells[c]) ||
            (plan->may_default && !haul_cells_replace_defaults(encoder, column, out->cells[c])))
            return false;
    }
    if (!writer->routine->encode(writer->state, out, &chunk->encoded, &chunk->error))
        return false;
    for (size_t i = 0; i < out->rows; i++)
        chunk->rows[chunk->row_count + i].wire_end = out->row_end[i];
    return true;
}

/*
 * Encodes the current batch for the chunk's wire, and notes its values for the precheck.  `changed`
 * says that the reader has rewritten a cell.  Returns false if the batch has an error, which is
 * then in chunk->error, or if the batch does not suit the wire, in which case chunk->error is not
 * set.
 */
static bool
encode_batch(haul_encoder *encoder, bool changed)
{
    const haul_send_plan *plan = encoder->chunk->plan;
    haul_wire wire = encoder->chunk->wire;

    if (wire == HAUL_WIRE_VERBATIM && changed)
        return false;
    haul_arena_reset(encoder->columns->arena);
    if (plan->rejects_as_csv && !write_csv_originals(encoder, /* of_bad_row = */ false))
        return false;
    if (encoder->prechecks && wire != HAUL_WIRE_BINARY)
        for (size_t c = 0; c < plan->input_column_count; c++)
            if (plan->columns[c].is_prechecked)
                haul_cells_note_unconverted(encoder, &plan->columns[c],
                                            encoder->fields->cells[plan->columns[c].field]);
    return wire == HAUL_WIRE_VERBATIM || write_batch(encoder);
}

/*
 * Notes where `count` rows lie, as though they were good and went verbatim: the batch's, and any
 * blank or bad one after them.  They are not yet added to row_count.
 */
static void
note_spans(haul_encoded_chunk *chunk, const haul_batch *batch, const uint32_t *blanks, size_t count)
{
    haul_row_span *spans;

    chunk->span_memory.length = (chunk->row_count + 1) * sizeof(*spans);
    spans = haul_need(haul_buffer_reserve(&chunk->span_memory, count * sizeof(*spans)));
    chunk->rows = (haul_row_span *) chunk->span_memory.data + 1;
    for (size_t i = 0; i < count; i++)
        spans[i] =
            (haul_row_span){batch->row_end[i], batch->row_end[i], batch->row_line[i],
                            HAUL_SPAN_GOOD, blanks != NULL && i < batch->rows ? blanks[i] : 0};
}

/* Adds the blank or bad row that ended a batch.  False if the error must fail the whole load. */
static bool
add_unsent_row(haul_encoder *encoder, haul_rows_end end, const haul_rows_report *report)
{
    haul_encoded_chunk *chunk = encoder->chunk;
    const haul_send_plan *plan = chunk->plan;
    const haul_error *error = &report->error;
    haul_row_span *span = &chunk->rows[chunk->row_count];
    bool needs_csv = end == HAUL_ROWS_THEN_BAD && plan->rejects_as_csv;

    /* A row that is bad in a field was good for the format, whose cells are then not all text. */
    bool is_shown = (plan->reader->format->flags & HAUL_FORMAT_SHOWS_BAD_ROWS) != 0 &&
                    report->field == HAUL_NO_COLUMN;

    if (end == HAUL_ROWS_THEN_BAD && (error->kind != HAUL_ERROR_DATA || (needs_csv && !is_shown)))
    {
        chunk->error = *error;
        return false;
    }
    if (needs_csv && !write_csv_originals(encoder, /* of_bad_row = */ true))
        return false;
    if (chunk->wire != HAUL_WIRE_VERBATIM)
        span->wire_end = span[-1].wire_end;
    span->state = HAUL_SPAN_BLANK;
    if (end == HAUL_ROWS_THEN_BAD)
    {
        int column = report->field != HAUL_NO_COLUMN ? plan->reader->column_of[report->field]
                                                     : HAUL_NO_COLUMN;
        haul_row_error why = {
            .message = haul_arena_format(&chunk->strings, "%s%s%s", error->message,
                                         error->hint[0] != '\0' ? "\nhint: " : "", error->hint)};

        if (column != HAUL_NO_COLUMN)
            why.column = plan->settings->destination->table.columns[column].name;
        haul_encoded_chunk_mark_bad(chunk, chunk->row_count, why);
    }
    chunk->row_count++;
    return true;
}

/* Marks the batch's rows that the reader has found bad although it gave their cells. */
static void
mark_faults(haul_encoded_chunk *chunk, const haul_row_fault *faults, size_t count)
{
    const haul_send_plan *plan = chunk->plan;

    for (size_t i = 0; i < count; i++)
    {
        const haul_row_fault *fault = &faults[i];
        haul_row_error why = {0};

        if (fault->message == NULL)
            continue;
        why.message = haul_arena_format(&chunk->strings, "%s", fault->message);
        if (fault->state != NULL)
            why.state = haul_arena_format(&chunk->strings, "%s", fault->state);
        if (fault->field != HAUL_NO_COLUMN)
            why.column =
                plan->settings->destination->table.columns[plan->reader->column_of[fault->field]]
                    .name;
        haul_encoded_chunk_mark_bad(chunk, chunk->row_count + i, why);
    }
}

/* ---- Chunks ---- */

/* Encodes the chunk, up to any error, for one wire.  False if the chunk does not suit the wire. */
static bool
try_wire(haul_encoder *encoder, haul_wire wire)
{
    haul_encoded_chunk *chunk = encoder->chunk;
    haul_row_reader *reader = chunk->plan->reader;
    haul_batch *batch = encoder->fields;
    haul_row_walk walk = haul_row_reader_walk(reader, &chunk->piece.chunk);
    bool going = true;

    haul_encoded_chunk_reset(chunk, wire);
    while (going && walk.chunk.offset < walk.chunk.length)
    {
        haul_rows_report report;
        haul_rows_end end;

        report.blanks_after = NULL;
        report.faults = NULL;
        end = reader->routine->rows(reader, &walk, batch, &report);
        encoder->rows = batch->rows;
        note_spans(chunk, batch, report.blanks_after, batch->rows + (end != HAUL_ROWS_GOOD));
        going = batch->rows == 0 || encode_batch(encoder, report.changed);
        if (!going && chunk->error.kind == HAUL_ERROR_NONE)
            return false;
        if (going && report.faults != NULL)
            mark_faults(chunk, report.faults, batch->rows);
        chunk->row_count += going ? batch->rows : 0;
        going = going && (end == HAUL_ROWS_GOOD || add_unsent_row(encoder, end, &report));
    }
    chunk->lines = walk.chunk.line;
    chunk->sent = wire == HAUL_WIRE_VERBATIM ? chunk->piece.chunk.data : chunk->encoded.data;
    return true;
}

/* Makes the encoder's batches, if this is its first chunk. */
static void
make_batches(haul_encoder *encoder, const haul_send_plan *plan)
{
    size_t fields = plan->reader->setup.column_count;

    if (encoder->fields != NULL)
        return;
    encoder->columns =
        haul_need(haul_batch_create(plan->column_count, haul_batch_capacity(fields)));
    encoder->copies =
        haul_need(haul_batch_create(haul_max(plan->saved_count, 1), haul_batch_capacity(fields)));
    encoder->fields = haul_need(haul_batch_create(fields, haul_batch_capacity(fields)));
}

/* Encodes the chunk for the plan's fallback or else as text, which suits every chunk. */
static void
fall_back(haul_encoder *encoder)
{
    if (!try_wire(encoder, encoder->chunk->plan->fallback))
        try_wire(encoder, HAUL_WIRE_TEXT);
}

void
haul_encode_chunk(void *argument)
{
    haul_encoder *encoder = argument;
    haul_encoded_chunk *chunk = encoder->chunk;
    haul_send_plan *plan = chunk->plan;

    make_batches(encoder, plan);
    encoder->prechecks = true;
    haul_arena_free(&chunk->strings);
    chunk->row_errors.length = 0;
    if (chunk->number >= plan->fallback_until)
    {
        if (try_wire(encoder, plan->wire))
            return;
        plan->fallback_chunks = haul_max(2 * plan->fallback_chunks, FIRST_FALLBACK_CHUNKS);
        plan->fallback_until = chunk->number + plan->fallback_chunks;
    }
    fall_back(encoder);
}

void
haul_encode_chunk_again(haul_encoder *encoder, haul_encoded_chunk *chunk)
{
    haul_row_span *before = chunk->rows;
    haul_buffer memory = chunk->span_memory;

    make_batches(encoder, chunk->plan);
    encoder->chunk = chunk;
    encoder->prechecks = false;
    chunk->span_memory = (haul_buffer){0};
    fall_back(encoder);
    for (size_t row = 0; row < chunk->row_count; row++)
        chunk->rows[row].state = before[row].state;
    haul_buffer_free(&memory);
}

void
haul_encoder_free(haul_encoder *encoder)
{
    haul_batch_free(encoder->fields);
    haul_batch_free(encoder->columns);
    haul_batch_free(encoder->copies);
    haul_buffer_free(&encoder->bytes);
    *encoder = (haul_encoder){0};
}
