/*
 * convert.c: the parts of a converter's loop that are not worth inlining into every converter.
 */
#include "core/value/convert.h"

/* How many cells haul_convert_densely() gathers at a time: 6 kB of stack with their origins. */
#define DENSE_CELLS 256

size_t
haul_count_unconverted(const haul_cell *cells, size_t count, haul_cell_state from)
{
    size_t stored = 0;

    for (size_t i = 0; i < count; i++)
        stored += cells[i].state == HAUL_CELL_STORED;
    return from == HAUL_CELL_STORED ? stored : count - stored;
}

size_t
haul_convert_carefully(const haul_codec *codec, haul_cell *cells, size_t count, haul_arena *arena,
                       haul_cell_state from, haul_careful careful)
{
    size_t converted = 0;

    for (haul_cell *cell = cells; cell < cells + count; cell++)
    {
        if (cell->state != from || !careful(codec, cell, arena))
            continue;
        cell->state = from == HAUL_CELL_VALUE ? HAUL_CELL_STORED : HAUL_CELL_VALUE;
        converted++;
    }
    return converted;
}

size_t
haul_convert_densely(const haul_codec *codec, haul_cell *cells, size_t count, haul_arena *arena,
                     haul_cell_state from, haul_converter *converter)
{
    haul_cell dense[DENSE_CELLS];
    haul_cell *origins[DENSE_CELLS];
    size_t absent = 0;
    size_t left = 0;

    for (haul_cell *cell = cells, *end = cells + count; cell < end;)
    {
        size_t taken = 0;

        for (; cell < end && taken < DENSE_CELLS; cell++)
        {
            /*
             * Every cell is copied, but one in another state is overwritten: that needs no branch.
             */
            dense[taken] = *cell;
            origins[taken] = cell;
            taken += cell->state == from;
            absent += (cell->state == HAUL_CELL_NULL) | (cell->state == HAUL_CELL_DEFAULT);
        }
        left += converter(codec, dense, taken, arena);
        for (size_t i = 0; i < taken; i++)
            *origins[i] = dense[i];
    }
    return from == HAUL_CELL_VALUE ? absent + left : left;
}
