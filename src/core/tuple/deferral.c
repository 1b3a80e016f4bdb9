/*
 * deferral.c: records those values of a converted batch that are left to the server.  Any thread.
 */
#include "core/tuple/chunk_worker.h"

/*
 * Copies a cell's data to result->deferred_text, in the layout that haul_deferred_value describes,
 * and returns the copy's offset.  Sets result->out_of_memory if there is no room.
 */
static uint32_t
copy_deferred_data(haul_tuple_chunk *result, haul_cell cell, haul_deferred_kind kind, bool is_word)
{
    haul_buffer *text = &result->deferred_text;
    size_t length = is_word ? sizeof(cell.word) : cell.length;
    size_t at = kind == HAUL_DEFERRED_LONG ? haul_align(text->length, 4) + 4 : text->length;

    if (at + length >= UINT32_MAX || haul_buffer_reserve(text, at - text->length + length) == NULL)
    {
        result->out_of_memory = true;
        return 0;
    }
    memcpy(text->data + at, is_word ? (const char *) &cell.word : cell.data, length);
    text->data[at + length] = '\0';
    text->length = at + length + 1;
    return (uint32_t) at;
}

/*
 * Appends a deferred value, for which haul_record_deferred() has made room.  is_word says that the
 * cell is in HAUL_FORM_WORD.  The usual case, a short text to convert, is copied here without a
 * call.
 */
haul_inline void
defer_value(haul_tuple_chunk *result, size_t row, uint16_t column, haul_deferred_kind kind,
            haul_cell cell, bool is_word)
{
    haul_deferred_value *deferred =
        (haul_deferred_value *) (result->deferred_values.data + result->deferred_values.length);
    bool has_data = cell.state == HAUL_CELL_VALUE || kind == HAUL_DEFERRED_LONG;
    size_t at = result->deferred_text.length;

    deferred->row = (uint32_t) row;
    deferred->column = column;
    deferred->kind = (uint8_t) kind;
    deferred->is_null = cell.state == HAUL_CELL_NULL;
    deferred->length = cell.length;
    deferred->text = (uint32_t) at;
    result->deferred_values.length += sizeof(*deferred);
    if (haul_likely(
            kind == HAUL_DEFERRED_CONVERT && !is_word && cell.length < HAUL_SHORT_DEFERRED_TEXT &&
            result->deferred_text.capacity - at > HAUL_SHORT_DEFERRED_TEXT && at < INT32_MAX))
    {
        char *text = result->deferred_text.data + at;

        result->deferred_text.length = at + cell.length + 1;
        haul_copy_vectors(text, cell.data, HAUL_SHORT_DEFERRED_TEXT);
        text[cell.length] = '\0';
    }
    else if (has_data)
        deferred->text = copy_deferred_data(result, cell, kind, is_word);
}

/*
 * Defers what a cell may need besides conversion: its column's default, its insertion into the
 * tuple if it is longer than worker->longest_value, or its domain's check.  A cell that is too long
 * is made NULL.  Returns whether the row must be flagged, which it must if anything was deferred or
 * the cell is a NULL in a NOT NULL column.  `i` is the column's number.
 */
static bool
defer_unusual(const haul_tuple_chunk_plan *plan, haul_tuple_chunk_worker *worker, size_t row,
              uint16_t i, haul_tuple_chunk *result)
{
    const haul_tuple_chunk_column *column = &plan->columns[i];
    haul_cell *cell = &worker->batch->cells[i][row];
    size_t length_before = result->deferred_values.length;
    bool is_forbidden_null = cell->state == HAUL_CELL_NULL && column->not_null;

    if (cell->state == HAUL_CELL_DEFAULT)
    {
        defer_value(result, result->rows + row, i, HAUL_DEFERRED_DEFAULT, *cell,
                    /* is_word = */ false);
        return true;
    }
    if (cell->state == HAUL_CELL_STORED && cell->length > worker->longest_value &&
        plan->layout.attributes[column->attribute].storage >= HAUL_VARLENA)
    {
        defer_value(result, result->rows + row, i, HAUL_DEFERRED_LONG, *cell,
                    /* is_word = */ false);
        cell->state = HAUL_CELL_NULL;
        worker->has_null[row] = 1;
    }
    if (column->checked && worker->unconverted->cells[i][row].state != HAUL_CELL_STORED)
        defer_value(result, result->rows + row, i, HAUL_DEFERRED_CHECK,
                    worker->unconverted->cells[i][row],
                    plan->setup->columns[i].form == HAUL_FORM_WORD);
    return is_forbidden_null || result->deferred_values.length > length_before;
}

void
haul_record_deferred(const haul_tuple_chunk_plan *plan, haul_tuple_chunk_worker *worker,
                     haul_tuple_chunk *result)
{
    const haul_column *columns = plan->setup->columns;
    haul_cell *const *cells = worker->batch->cells;
    const uint16_t *first = worker->deferring;
    const uint16_t *end = first + worker->deferring_count;
    size_t rows = worker->batch->rows;

    /* A cell is deferred twice at most: as a long value, and for its domain's check. */
    if (!haul_buffer_reserve(&result->deferred_values,
                             2 * rows * worker->deferring_count * sizeof(haul_deferred_value)))
    {
        result->out_of_memory = true;
        return;
    }
    for (size_t row = 0, number = result->rows; row < rows; row++, number++)
    {
        bool needs_server = false;

        for (const uint16_t *column = first; column < end; column++)
        {
            haul_cell cell = cells[*column][row];

            if (cell.state == HAUL_CELL_VALUE)
                defer_value(result, number, *column, HAUL_DEFERRED_CONVERT, cell,
                            columns[*column].form == HAUL_FORM_WORD);
            needs_server |=
                cell.state == HAUL_CELL_VALUE || defer_unusual(plan, worker, row, *column, result);
        }
        if (needs_server)
            haul_flag_row(result, number, HAUL_ROW_NEEDS_SERVER);
    }
}
