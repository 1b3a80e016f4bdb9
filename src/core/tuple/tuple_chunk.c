/*
 * tuple_chunk.c: turns a chunk into tuples, gaps and flags, a batch at a time.  Runs on any thread.
 */
#include "core/tuple/tuple_chunk.h"

#include <stdlib.h>

/*
 * Each bad row costs a scan of the batch that it ends.  After this many in one chunk, the rest of
 * the chunk is taken as a single bad row.
 */
#define MOST_BAD_ROWS 256

/*
 * Converters get no more room once a draft has this much, and so many times its chunk's length.  A
 * few bytes of input can stand for megabytes of padding; such values are left to the server.
 */
#define EXPANSION_BYTES ((size_t) 2 << 20)
#define EXPANSION_FACTOR 16

/* A gap's text that is shorter than this is copied in whole vectors. */
#define SHORT_TEXT 32

struct haul_drafter
{
    haul_batch *batch;
    haul_batch *unconverted; /* copies of the checked columns; NULL if there are none */
    haul_former *former;
    size_t overhead;
    size_t longest_value;
    size_t most_draft_bytes; /* for the present chunk */
    int64_t clock;           /* when the present stage began */
    uint8_t *has_null;
    size_t gap_column_count; /* the columns that may have gaps in this batch */
    uint16_t gap_columns[];
};

void
haul_drafter_free(haul_drafter *drafter)
{
    if (drafter == NULL)
        return;
    haul_batch_free(drafter->batch);
    haul_batch_free(drafter->unconverted);
    free(drafter->former);
    free(drafter);
}

static haul_drafter *
create_drafter(const haul_draft_plan *plan, size_t capacity)
{
    size_t columns = plan->setup->column_count;
    haul_drafter *drafter = calloc(1, sizeof(*drafter) + columns * sizeof(uint16_t) + capacity);
    bool checks = false;

    if (drafter == NULL)
        return NULL;
    for (size_t column = 0; column < columns; column++)
        checks |= plan->columns[column].checked;

    drafter->overhead = haul_layout_overhead(&plan->layout);
    drafter->longest_value = haul_layout_longest_value(&plan->layout);
    drafter->has_null = (uint8_t *) (drafter->gap_columns + columns);
    drafter->batch = haul_batch_create(columns, capacity);
    drafter->unconverted = checks ? haul_batch_create(columns, capacity) : NULL;
    if (drafter->batch != NULL)
        drafter->former = haul_former_create(&plan->layout, drafter->batch);
    if (drafter->former == NULL || (checks && drafter->unconverted == NULL))
    {
        haul_drafter_free(drafter);
        return NULL;
    }
    return drafter;
}

void
haul_draft_reset(haul_draft *draft, size_t keep)
{
    draft->rows = draft->bad_rows = draft->flagged = 0;
    haul_buffer_reset(&draft->tuples, keep);
    haul_buffer_reset(&draft->gaps, keep);
    haul_buffer_reset(&draft->gap_text, keep);
}

void
haul_draft_free(haul_draft *draft)
{
    haul_buffer_free(&draft->tuples);
    haul_buffer_free(&draft->gaps);
    haul_buffer_free(&draft->gap_text);
    free(draft->starts);
}

/* The four arrays share one allocation. */
static bool
make_room_for_rows(haul_draft *draft, size_t more)
{
    size_t capacity = haul_max(2 * draft->capacity, draft->rows + more + 1);
    uint32_t *memory;

    if (draft->rows + more < draft->capacity)
        return true;
    memory = malloc(capacity * (3 * sizeof(uint32_t) + 1));
    if (memory == NULL)
        return false;
    if (draft->starts != NULL)
    {
        size_t size = (draft->rows + 1) * sizeof(uint32_t);

        memcpy(memory, draft->starts, size);
        memcpy(memory + capacity, draft->offsets, size);
        memcpy(memory + 2 * capacity, draft->lines, size);
        memcpy(memory + 3 * capacity, draft->flags, draft->rows);
        free(draft->starts);
    }
    draft->starts = memory;
    draft->offsets = memory + capacity;
    draft->lines = memory + 2 * capacity;
    draft->flags = (uint8_t *) (memory + 3 * capacity);
    draft->capacity = capacity;
    return true;
}

static void
flag_row(haul_draft *draft, size_t row, uint8_t flag)
{
    draft->flags[row] = flag;
    draft->flagged++;
}

/* Adds up the lengths of a varlena column's stored values, and returns the greatest. */
haul_inline size_t
measure(const haul_cell *cells, size_t rows, bool all_stored, size_t *sum)
{
    size_t longest = 0;

#pragma GCC unroll 4
    for (size_t row = 0; row < rows; row++)
    {
        size_t length = cells[row].length;

        if (!all_stored)
            length &= -(size_t) (cells[row].state == HAUL_CELL_STORED);
        *sum += length;
        longest = haul_max(longest, length);
    }
    return longest;
}

/* Marks the rows in which a column has no stored value, and returns how many of those are NULL. */
static size_t
mark_nulls(const haul_cell *cells, size_t rows, uint8_t *has_null)
{
    size_t nulls = 0;

    for (size_t row = 0; row < rows; row++)
    {
        has_null[row] |= cells[row].state != HAUL_CELL_STORED;
        nulls += cells[row].state == HAUL_CELL_NULL;
    }
    return nulls;
}

/* Converts the batch and lists the columns with gaps.  Returns whether a cell is not stored. */
static bool
convert_columns(const haul_draft_plan *plan, haul_drafter *drafter, size_t *varlena_bytes)
{
    haul_batch *batch = drafter->batch;
    size_t rows = batch->rows;
    bool any_left = false;

    drafter->gap_column_count = 0;
    memset(drafter->has_null, 0, rows);
    for (size_t i = 0; i < plan->setup->column_count; i++)
    {
        const haul_draft_column *column = &plan->columns[i];
        haul_cell *cells = batch->cells[i];
        bool has_gaps = column->checked;
        size_t left;

        if (column->checked)
            memcpy(drafter->unconverted->cells[i], cells, rows * sizeof(haul_cell));
        left = haul_value_parse(&column->codec, plan->setup->columns[i].form, cells, rows,
                                batch->arena);
        if (left > 0)
            has_gaps |= mark_nulls(cells, rows, drafter->has_null) < left || column->not_null;
        if (plan->layout.attributes[column->attribute].storage >= HAUL_VARLENA)
        {
            size_t sum = 0;
            size_t longest =
                left == 0 ? measure(cells, rows, true, &sum) : measure(cells, rows, false, &sum);

            *varlena_bytes += haul_min(sum, rows * drafter->longest_value);
            haul_former_expect(drafter->former, column->attribute, longest);
            has_gaps |= longest > drafter->longest_value;
        }

        if (has_gaps)
            drafter->gap_columns[drafter->gap_column_count++] = (uint16_t) i;
        any_left |= left > 0 || has_gaps;
    }
    return any_left;
}

/* Copies the cell's data to gap_text, and returns where it is. */
static uint32_t
keep_any_data(haul_draft *draft, haul_cell cell, haul_gap_kind kind, bool is_word)
{
    haul_buffer *text = &draft->gap_text;
    size_t length = is_word ? sizeof(cell.word) : cell.length;
    size_t at = kind == HAUL_GAP_LONG ? haul_align(text->length, 4) + 4 : text->length;

    if (at + length >= UINT32_MAX || haul_buffer_reserve(text, at - text->length + length) == NULL)
    {
        draft->out_of_memory = true;
        return 0;
    }
    memcpy(text->data + at, is_word ? (const char *) &cell.word : cell.data, length);
    text->data[at + length] = '\0';
    text->length = at + length + 1;
    return (uint32_t) at;
}

/* Appends a gap, for which note_gaps() has made room. */
haul_inline void
add_gap(haul_draft *draft, size_t row, uint16_t column, haul_gap_kind kind, haul_cell cell,
        bool is_word)
{
    haul_gap *gap = (haul_gap *) (draft->gaps.data + draft->gaps.length);
    bool has_data = cell.state == HAUL_CELL_VALUE || kind == HAUL_GAP_LONG;
    size_t at = draft->gap_text.length;

    gap->row = (uint32_t) row;
    gap->column = column;
    gap->kind = (uint8_t) kind;
    gap->is_null = cell.state == HAUL_CELL_NULL;
    gap->length = cell.length;
    gap->text = (uint32_t) at;
    draft->gaps.length += sizeof(*gap);
    if (haul_likely(kind == HAUL_GAP_CONVERT && !is_word && cell.length < SHORT_TEXT &&
                    draft->gap_text.capacity - at > SHORT_TEXT && at < INT32_MAX))
    {
        char *text = draft->gap_text.data + at;

        draft->gap_text.length = at + cell.length + 1;
        haul_copy_vectors(text, cell.data, SHORT_TEXT);
        text[cell.length] = '\0';
    }
    else if (has_data)
        gap->text = keep_any_data(draft, cell, kind, is_word);
}

/* The rarer gaps, of a cell that is not simply left to convert.  Returns whether to flag its row.
 */
static bool
note_other_gaps(const haul_draft_plan *plan, haul_drafter *drafter, size_t row, uint16_t i,
                haul_draft *draft)
{
    const haul_draft_column *column = &plan->columns[i];
    haul_cell *cell = &drafter->batch->cells[i][row];
    size_t gaps_before = draft->gaps.length;
    bool is_forbidden_null = cell->state == HAUL_CELL_NULL && column->not_null;

    if (cell->state == HAUL_CELL_DEFAULT)
    {
        add_gap(draft, draft->rows + row, i, HAUL_GAP_DEFAULT, *cell, false);
        return true;
    }
    if (cell->state == HAUL_CELL_STORED && cell->length > drafter->longest_value &&
        plan->layout.attributes[column->attribute].storage >= HAUL_VARLENA)
    {
        add_gap(draft, draft->rows + row, i, HAUL_GAP_LONG, *cell, false);
        cell->state = HAUL_CELL_NULL;
        drafter->has_null[row] = 1;
    }
    if (column->checked)
        add_gap(draft, draft->rows + row, i, HAUL_GAP_CHECK, drafter->unconverted->cells[i][row],
                plan->setup->columns[i].form == HAUL_FORM_WORD);
    return is_forbidden_null || draft->gaps.length > gaps_before;
}

static void
note_gaps(const haul_draft_plan *plan, haul_drafter *drafter, haul_draft *draft)
{
    const haul_column *columns = plan->setup->columns;
    haul_cell *const *cells = drafter->batch->cells;
    const uint16_t *first = drafter->gap_columns;
    const uint16_t *end = first + drafter->gap_column_count;
    size_t rows = drafter->batch->rows;

    /* A cell has two gaps at most: one for a long value, and one for its domain's check. */
    if (!haul_buffer_reserve(&draft->gaps, 2 * rows * drafter->gap_column_count * sizeof(haul_gap)))
    {
        draft->out_of_memory = true;
        return;
    }
    for (size_t row = 0, number = draft->rows; row < rows; row++, number++)
    {
        bool needs_server = false;

        for (const uint16_t *column = first; column < end; column++)
        {
            haul_cell cell = cells[*column][row];

            if (cell.state == HAUL_CELL_VALUE)
                add_gap(draft, number, *column, HAUL_GAP_CONVERT, cell,
                        columns[*column].form == HAUL_FORM_WORD);
            needs_server |= cell.state == HAUL_CELL_VALUE ||
                            note_other_gaps(plan, drafter, row, *column, draft);
        }
        if (needs_server)
            flag_row(draft, number, HAUL_ROW_NEEDS_SERVER);
    }
}

static bool
form_tuples(const haul_draft_plan *plan, const haul_drafter *drafter, bool any_left,
            size_t varlena_bytes, haul_draft *draft)
{
    size_t rows = drafter->batch->rows;
    size_t most = rows * drafter->overhead + varlena_bytes;
    uint32_t *starts = draft->starts + draft->rows;
    size_t longest;

    if (draft->tuples.length + most > UINT32_MAX || !haul_buffer_reserve(&draft->tuples, most))
        return false;
    starts[0] = (uint32_t) draft->tuples.length;
    longest = haul_form_tuples(drafter->former, rows, any_left ? drafter->has_null : NULL,
                               draft->tuples.data, starts);
    draft->tuples.length = starts[rows];

    for (size_t row = 0; longest > plan->longest_tuple && row < rows; row++)
        if (haul_packed_tuple_length(draft->tuples.data + starts[row]) > plan->longest_tuple)
            flag_row(draft, draft->rows + row, HAUL_ROW_NEEDS_SERVER);
    return true;
}

/* Adds the time since the last stage ended to *total. */
static void
end_stage(haul_drafter *drafter, int64_t *total)
{
    int64_t now = haul_nanoseconds();

    *total += now - drafter->clock;
    drafter->clock = now;
}

static void
draft_batch(const haul_draft_plan *plan, haul_drafter *drafter, haul_draft *draft)
{
    haul_batch *batch = drafter->batch;
    size_t rows = batch->rows;
    size_t used = haul_min(haul_draft_bytes(draft), drafter->most_draft_bytes);
    size_t varlena_bytes = 0;
    bool any_left;

    haul_batch_limit(batch, drafter->most_draft_bytes - used);
    any_left = convert_columns(plan, drafter, &varlena_bytes);
    haul_batch_lift_limit(batch);

    memset(draft->flags + draft->rows, 0, rows);
    memcpy(draft->offsets + draft->rows + 1, batch->row_end, rows * sizeof(uint32_t));
    memcpy(draft->lines + draft->rows + 1, batch->row_line, rows * sizeof(uint32_t));
    if (drafter->gap_column_count > 0)
        note_gaps(plan, drafter, draft);

    if (!draft->out_of_memory && (!plan->discards || drafter->gap_column_count > 0))
        draft->out_of_memory = !form_tuples(plan, drafter, any_left, varlena_bytes, draft);
    draft->rows += rows;
    end_stage(drafter, &draft->converting_nanoseconds);
}

static void
add_bad_row(haul_draft *draft, const haul_chunk *rest)
{
    flag_row(draft, draft->rows++, HAUL_ROW_BAD);
    draft->starts[draft->rows] = (uint32_t) draft->tuples.length;
    draft->offsets[draft->rows] = (uint32_t) rest->offset;
    draft->lines[draft->rows] = rest->line;
}

static bool
start_draft(const haul_draft_plan *plan, haul_drafter **drafter, const haul_chunk *chunk,
            haul_draft *draft)
{
    size_t columns = plan->setup->column_count;
    size_t capacity = haul_batch_capacity(columns);

    /* An input that is one short chunk needs only a small batch. */
    if (chunk->first && chunk->last && plan->walk.reader->cut != NULL)
        capacity = haul_min(capacity, chunk->length / haul_max(2 * columns, 1) + 1);
    if (*drafter == NULL)
        *drafter = create_drafter(plan, capacity);

    haul_draft_reset(draft, SIZE_MAX);
    draft->parsing_nanoseconds = draft->converting_nanoseconds = 0;
    if (*drafter == NULL || !make_room_for_rows(draft, (*drafter)->batch->capacity + 1))
        return false;
    (*drafter)->most_draft_bytes = EXPANSION_BYTES + EXPANSION_FACTOR * chunk->length;
    (*drafter)->clock = haul_nanoseconds();
    draft->starts[0] = 0;
    draft->offsets[0] = (uint32_t) chunk->offset;
    draft->lines[0] = chunk->line;
    return true;
}

void
haul_draft_chunk(const haul_draft_plan *plan, haul_drafter **drafter, const haul_chunk *chunk,
                 haul_draft *draft)
{
    haul_row_walk walk = plan->walk;

    walk.chunk = *chunk;
    draft->out_of_memory = !start_draft(plan, drafter, chunk, draft);
    if (walk.chunk.offset < chunk->length && !draft->out_of_memory && atomic_load(&plan->futile))
    {
        walk.chunk.offset = chunk->length;
        draft->bad_rows++;
        add_bad_row(draft, &walk.chunk);
    }
    while (walk.chunk.offset < chunk->length && !draft->out_of_memory)
    {
        haul_batch *batch = (*drafter)->batch;
        bool good = haul_next_rows(&walk, batch, &draft->error);

        end_stage(*drafter, &draft->parsing_nanoseconds);
        if (!make_room_for_rows(draft, batch->rows + 1))
        {
            draft->out_of_memory = true;
            return;
        }
        if (batch->rows > 0)
            draft_batch(plan, *drafter, draft);
        if (good)
            continue;

        if (++draft->bad_rows == MOST_BAD_ROWS || !plan->goes_past_bad_rows)
            walk.chunk.offset = chunk->length;
        add_bad_row(draft, &walk.chunk);
    }
    draft->line_count = walk.chunk.line;

    /* Otherwise each thread would keep the memory of the last long row that it met. */
    if (*drafter != NULL)
        haul_arena_reset((*drafter)->batch->arena);
}
