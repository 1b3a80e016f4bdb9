/*
 * cell_grid.h: the first rows of an input as cells, whatever they were read from.
 *
 * Unlike a batch, a grid has rows of any width, as a title and the data below it have.
 */
#ifndef HAUL_DETECT_CELL_GRID_H
#define HAUL_DETECT_CELL_GRID_H

#include "cli/common/arena.h"
#include "cli/input/file_options.h"

/* Detection judges the header and the dialect by this many rows. */
#define HAUL_GRID_ROWS 200

typedef struct haul_grid_row
{
    size_t width;
    haul_cell *cells; /* each ends with a NUL; a NULL is empty */
    bool *quoted;     /* for each cell: its writer has marked it as text */
    size_t filled;    /* how many cells are not blank */
    bool is_comment;  /* it starts with a # that is not quoted */
    uint64_t lines_before, lines;
    haul_cell text; /* the row with its line end, if it was read from text */
} haul_grid_row;

/* A zeroed grid is empty.  Free it by its arena. */
typedef struct haul_cell_grid
{
    haul_arena arena;
    haul_grid_row rows[HAUL_GRID_ROWS];
    size_t count;

    /* haul_grid_finish() sets these, from the rows that are not blank. */
    size_t counted;  /* how many rows are not blank */
    size_t first;    /* the index of the first such row */
    size_t width;    /* their usual width */
    size_t agreeing; /* how many have the usual width */
} haul_cell_grid;

/* Adds a row of empty cells that takes up so many lines.  The grid must not be full. */
haul_grid_row *haul_grid_add_row(haul_cell_grid *grid, size_t width, uint64_t lines);

/* Copies a value, which is not empty, into a cell of the last row. */
void haul_grid_set_cell(haul_cell_grid *grid, size_t field, haul_cell value, bool quoted);

/* Sets the grid's counted, first, width and agreeing.  Call this after the last row is added. */
void haul_grid_finish(haul_cell_grid *grid);

/*
 * If the rows after the first have quotes around all text, the most quoted fields that one row has;
 * otherwise 0.  \N is not text.
 */
size_t haul_grid_quoted_text(const haul_cell_grid *grid, const haul_file_options *options);

#endif
