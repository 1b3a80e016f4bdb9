/*
 * fixed.c: conversions that do not look at the value: a change of byte order, or none at all.
 *
 * The first kind mirrors int2recv(), int4recv(), int8recv() and their send functions, and serves
 * every type whose binary form is just its Datum, big-endian.
 */
#include "core/value/convert.h"

#define FIXED_WIDTH(width)                                                                         \
    haul_inline bool receive_##width(const haul_codec *codec, haul_cell *cell, char *room)         \
    {                                                                                              \
        if (cell->length != (width))                                                               \
            return false;                                                                          \
        cell->word = haul_read_big_endian(cell->data, width);                                      \
        return true;                                                                               \
    }                                                                                              \
    haul_inline bool send_##width(const haul_codec *codec, haul_cell *cell, char *room)            \
    {                                                                                              \
        return haul_cell_set(cell, room, haul_write_big_endian(room, cell->word, width));          \
    }                                                                                              \
    HAUL_CONVERTER(haul_receive_##width, HAUL_CELL_VALUE, 0, receive_##width)                      \
    HAUL_CONVERTER(haul_send_##width, HAUL_CELL_STORED, width, send_##width)

FIXED_WIDTH(2)
FIXED_WIDTH(4)
FIXED_WIDTH(8)

size_t
haul_parse_as_is(const haul_codec *codec, haul_cell *cells, size_t count, haul_arena *arena)
{
    size_t left = 0;

    for (haul_cell *cell = cells; cell < cells + count; cell++)
    {
        uint32_t state = cell->state == HAUL_CELL_VALUE ? HAUL_CELL_STORED : cell->state;

        cell->state = state;
        left += state != HAUL_CELL_STORED;
    }
    return left;
}

size_t
haul_print_as_is(const haul_codec *codec, haul_cell *cells, size_t count, haul_arena *arena)
{
    for (haul_cell *cell = cells; cell < cells + count; cell++)
        cell->state = cell->state == HAUL_CELL_STORED ? HAUL_CELL_VALUE : cell->state;
    return 0;
}
