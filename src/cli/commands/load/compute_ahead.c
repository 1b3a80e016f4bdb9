/*
 * compute_ahead.c: fills a queue of chunks, and gathers each one's arguments for evaluate.c.
 *
 * While the server computes one chunk, the next is read and parsed.
 */
#include "cli/commands/load/compute_ahead.h"

#include "cli/input/row_lines.h"
#include "cli/send/encode_cells.h"

#include <stdlib.h>

/* Each chunk is a query, and so a round trip. */
#define CHUNK_BYTES ((size_t) 1 << 20)

/* A turn ends when its chunks and their values have this size, or are this many. */
#define TURN_BYTES ((size_t) 32 << 20)
#define TURN_CHUNKS 256

/* A turn also ends after so many bad rows, which are slow to find, so that --max-rejects can act.
 */
#define TURN_FAILURES 100

struct haul_compute_ahead
{
    haul_compute_setup setup;
    haul_set_evaluator *evaluator;
    haul_send_plan plan; /* the reader's own, for the printers of fields that are not text */
    haul_batch *batch;
    uint64_t lines; /* of the input, before the next chunk */
    haul_argument_rows rows[2];

    haul_piece queue[TURN_CHUNKS];
    size_t next, count; /* queue[next, count) are yet to be given out */
};

haul_compute_ahead *
haul_compute_ahead_create(const haul_compute_setup *setup)
{
    haul_compute_ahead *self = haul_alloc(1, sizeof(*self));

    self->setup = *setup;
    self->plan = (haul_send_plan){setup->settings, setup->reader};
    self->lines = setup->reader->lines_before;
    self->batch =
        haul_need(haul_batch_create(setup->batch_fields, haul_batch_capacity(setup->batch_fields)));
    self->evaluator =
        haul_set_evaluator_create(setup->expressions, setup->arguments, setup->argument_count,
                                  setup->pool, setup->settings->saves_rejects);
    return self;
}

void
haul_compute_ahead_free(haul_compute_ahead *self)
{
    if (self == NULL)
        return;
    for (size_t i = 0; i < TURN_CHUNKS; i++)
        haul_buffer_free(&self->queue[i].buffer);
    for (size_t i = 0; i < haul_lengthof(self->rows); i++)
        haul_argument_rows_free(&self->rows[i]);
    haul_set_evaluator_free(self->evaluator);
    haul_send_plan_free(&self->plan);
    haul_batch_free(self->batch);
    free(self);
}

void
haul_apply_fallback(haul_cell *cells, size_t count, haul_cell fallback)
{
    for (size_t i = 0; fallback.state != HAUL_CELL_DEFAULT && i < count; i++)
        if (cells[i].state == HAUL_CELL_DEFAULT)
            cells[i] = fallback;
}

/* ---- One chunk ---- */

/* Appends a field of the batch's rows [from, to) to an argument, as text. */
static void
gather_field(haul_compute_ahead *self, haul_argument_rows *rows, size_t argument, size_t from,
             size_t to)
{
    const haul_argument *wanted = &self->setup.arguments[argument];
    haul_arena *arena = self->batch->arena;
    haul_cell *cells = haul_arena_array(arena, to - from, sizeof(*cells));

    memcpy(cells, self->batch->cells[wanted->field] + from, (to - from) * sizeof(*cells));
    for (size_t i = 0; i < self->plan.input_column_count; i++)
        if (self->plan.columns[i].field == wanted->field &&
            !haul_print_cells(&self->plan.columns[i], cells, to - from, arena))
            haul_throw(HAUL_EXIT_DATA, "%s: --set cannot read a value of field \"%s\" as text",
                       self->setup.reader->name, wanted->name);
    haul_apply_fallback(cells, to - from, self->setup.fallbacks[wanted->field]);
    haul_argument_rows_add(rows, argument, cells, to - from);
}

/* The line on which a row of the batch begins.  `start` is the chunk as it was before the batch. */
static uint64_t
line_of(const haul_compute_ahead *self, const haul_chunk *start, size_t row)
{
    return self->lines + (row > 0 ? self->batch->row_line[row - 1] : start->line) + 1;
}

static void
gather_lines(haul_compute_ahead *self, haul_argument_rows *rows, size_t argument,
             const haul_chunk *start, size_t from)
{
    for (size_t row = from; row < self->batch->rows; row++)
    {
        uint64_t line =
            haul_row_lines_find(self->setup.reader->row_lines, line_of(self, start, row)).line;
        char value[sizeof(int64_t)];

        haul_write_big_endian(value, (int64_t) line, sizeof(value));
        haul_argument_rows_add(rows, argument, &(haul_cell){.data = value, .length = sizeof(value)},
                               1);
    }
}

/* Adds the rows of the batch, which began at `start`.  `changed` is as the reader has reported. */
static void
gather_batch(haul_compute_ahead *self, haul_argument_rows *rows, const haul_chunk *start,
             bool changed)
{
    const haul_compute_setup *setup = &self->setup;
    haul_row_reader *reader = setup->reader;
    size_t count = self->batch->rows;
    size_t from = 0;
    bool may_differ = false;

    haul_put(&rows->ends, (const char *) self->batch->row_end, count * sizeof(uint32_t));
    while (from < count && line_of(self, start, from) <= setup->after_line)
        from++;
    rows->skipped += from;
    rows->count += count - from;
    for (size_t i = 0; i < setup->argument_count; i++)
    {
        int field = setup->arguments[i].field;

        if (setup->arguments[i].is_line)
            gather_lines(self, rows, i, start, from);
        may_differ |=
            field != HAUL_NO_COLUMN && reader->setup.columns[field].type != HAUL_TYPE_TEXT;
    }

    /* A field that also fills a column has been rewritten for that column's type. */
    if (changed && may_differ && from < count && reader->routine->rows_as_written != NULL)
    {
        haul_row_walk walk = haul_row_reader_walk(reader, start);

        reader->routine->rows_as_written(reader, &walk, self->batch);
        haul_assert(self->batch->rows >= count);
    }
    for (size_t i = 0; i < setup->argument_count; i++)
        if (setup->arguments[i].field != HAUL_NO_COLUMN)
            gather_field(self, rows, i, from, count);
}

/* Gathers the arguments of a piece's good rows.  The consumer will meet the others again. */
static void
gather_chunk(haul_compute_ahead *self, haul_argument_rows *rows, haul_piece *piece)
{
    haul_row_reader *reader = self->setup.reader;
    haul_row_walk walk = haul_row_reader_walk(reader, &piece->chunk);

    haul_argument_rows_reset(rows, piece, self->setup.argument_count);
    if (piece->ending != HAUL_ENDING_NONE && piece->ending != HAUL_ENDING_INPUT)
        return;
    if (self->plan.columns == NULL)
        haul_send_plan_make(&self->plan, self->setup.expressions->connection);
    while (walk.chunk.offset < walk.chunk.length)
    {
        const haul_chunk start = walk.chunk;
        haul_rows_report report;
        haul_rows_end end = reader->routine->rows(reader, &walk, self->batch, &report);

        if (end == HAUL_ROWS_THEN_BAD && report.error.kind != HAUL_ERROR_DATA)
            haul_throw_error(&report.error, reader->name);
        if (self->batch->rows > 0)
            gather_batch(self, rows, &start, report.changed);

        /* A format need not be able to go on after a bad row, if that row ends the load. */
        if (end == HAUL_ROWS_THEN_BAD && walk.chunk.offset <= start.offset)
            break;
    }
    self->lines += walk.chunk.line;
}

/* ---- Turns ---- */

/* Fills the empty queue. */
static void
take_turn(haul_compute_ahead *self)
{
    const haul_argument_rows *running = NULL;
    size_t bytes = 0, failures = 0;
    bool has_ended = false;

    self->next = self->count = 0;
    haul_set_evaluator_begin(self->evaluator);
    while (!has_ended && self->count < TURN_CHUNKS && bytes < TURN_BYTES &&
           failures < (self->setup.settings->saves_rejects ? TURN_FAILURES : 1))
    {
        haul_argument_rows *rows = &self->rows[self->count % 2];
        haul_piece *piece = &self->queue[self->count++];

        (void) haul_row_reader_next_chunk(self->setup.reader, piece, CHUNK_BYTES,
                                          /* wait = */ true);
        has_ended = piece->ending != HAUL_ENDING_NONE;
        gather_chunk(self, rows, piece);
        if (running != NULL)
        {
            failures += haul_evaluate_finish(self->evaluator, running);
            bytes += running->piece->buffer.length;
        }
        haul_evaluate_start(self->evaluator, rows);
        running = rows;
    }
    (void) haul_evaluate_finish(self->evaluator, running);
    haul_set_evaluator_end(self->evaluator);

    /* The spare pieces keep their memory only as far as another such turn would need it. */
    for (size_t i = self->count; i < TURN_CHUNKS; i++)
        haul_buffer_free(&self->queue[i].buffer);
}

bool
haul_compute_ahead_next(haul_compute_ahead *self, haul_piece *piece, bool wait)
{
    haul_piece spent = *piece;

    if (self->next == self->count && !wait)
        return false;
    if (self->next == self->count)
        take_turn(self);
    *piece = self->queue[self->next];
    self->queue[self->next++] = spent;
    return true;
}
