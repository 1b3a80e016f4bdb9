/*
 * cell_grid.c: fills a grid of cells, and finds its usual width.
 */
#include "cli/detect/cell_grid.h"

#include "cli/input/evidence.h"

haul_grid_row *
haul_grid_add_row(haul_cell_grid *grid, size_t width, uint64_t lines)
{
    haul_grid_row *row = &grid->rows[grid->count];

    haul_assert(grid->count < HAUL_GRID_ROWS);
    *row = (haul_grid_row){.width = width,
                           .cells = haul_arena_array(&grid->arena, width, sizeof(haul_cell)),
                           .quoted = haul_arena_array(&grid->arena, width, sizeof(bool)),
                           .lines = lines};
    if (grid->count++ > 0)
        row->lines_before = row[-1].lines_before + row[-1].lines;
    for (size_t field = 0; field < width; field++)
        row->cells[field].data = "";
    return row;
}

void
haul_grid_set_cell(haul_cell_grid *grid, size_t field, haul_cell value, bool quoted)
{
    haul_grid_row *row = &grid->rows[grid->count - 1];

    row->cells[field].data = haul_arena_text(&grid->arena, value.data, value.length);
    row->cells[field].length = value.length;
    row->quoted[field] = quoted;
    row->filled += haul_trimmed(value).length > 0;
}

/* The usual width is that with the most cells, so that a title's many short lines do not win. */
void
haul_grid_finish(haul_cell_grid *grid)
{
    for (size_t i = 0; i < grid->count; i++)
    {
        const haul_grid_row *row = &grid->rows[i];
        size_t alike = 0;

        if (row->filled == 0)
            continue;
        if (grid->counted++ == 0)
            grid->first = i;
        for (size_t j = 0; j < grid->count; j++)
            alike += grid->rows[j].filled > 0 && grid->rows[j].width == row->width;
        if (alike * row->width > grid->agreeing * grid->width)
        {
            grid->agreeing = alike;
            grid->width = row->width;
        }
    }
    if (grid->counted == 0 && grid->count > 0)
        grid->width = grid->rows[0].width;
}

size_t
haul_grid_quoted_text(const haul_cell_grid *grid, const haul_file_options *options)
{
    size_t most = 0;

    for (size_t i = grid->first; i < grid->count; i++)
    {
        const haul_grid_row *row = &grid->rows[i];
        size_t quoted = 0;

        for (size_t field = 0; field < row->width && row->width == grid->width; field++)
        {
            haul_cell cell = haul_trimmed(row->cells[field]);
            unsigned evidence = 0;

            quoted += row->quoted[field];
            if (!row->quoted[field] && i > grid->first && cell.length > 0 &&
                !haul_means_missing(cell) &&
                haul_classify_value(cell, options, &evidence) == HAUL_INFERRED_TEXT &&
                evidence == 0)
                return 0;
        }
        most = haul_max(most, quoted);
    }
    return most;
}
