/*
 * sheet_cells.c: gives a sheet's cells their line ends back, and refuses formulas without results.
 */
#include "cli/input/workbook/sheet_cells.h"

#include "cli/input/input_error.h"
#include "cli/input/workbook/sheet_text.h"

static bool
unescape(haul_cell *cell, bool is_loaded, haul_arena *arena, haul_error *error)
{
    bool is_formula = haul_sheet_is_formula(*cell);
    char *text = haul_arena_reserve(arena, cell->length);

    if (text == NULL)
        return haul_fail_memory(error);
    cell->length = (uint32_t) haul_sheet_unescape(text, cell->data, cell->length);
    cell->data = text;
    arena->next = text + cell->length;
    return !is_formula || !is_loaded ||
           haul_fail_row(error,
                         "Open the workbook in a spreadsheet program and save it, which calculates "
                         "its formulas. If this is a row of totals, pass --skip-footer.",
                         "the formula \"%s\" has no stored result",
                         haul_excerpt_of(cell->data, cell->length).text);
}

size_t
haul_unescape_sheet_cells(const haul_file_profile *profile, size_t field, const haul_chunk *chunk,
                          haul_batch *batch, size_t rows, haul_rows_report *report)
{
    /* A field that only --set reads has no column, but it has a role. */
    bool is_loaded = profile->rules[field].role != HAUL_ROLE_IGNORED;

    for (size_t row = 0; row < rows; row++)
    {
        haul_cell *cell = &batch->cells[field][row];

        if (cell->state != HAUL_CELL_VALUE || !haul_was_quoted(&profile->dialect, chunk, cell) ||
            memchr(cell->data, HAUL_SHEET_ESCAPE, cell->length) == NULL)
            continue;
        report->changed = true;
        if (!unescape(cell, is_loaded, batch->arena, &report->error))
            return row;
    }
    return rows;
}
