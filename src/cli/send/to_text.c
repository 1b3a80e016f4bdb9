/*
 * to_text.c: the core's printers, and a way to write the dates that they leave alone.
 */
#include "cli/send/to_text.h"

#include "core/value/calendar.h"

#include <inttypes.h>
#include <stdio.h>

#define JULIAN_DAY_OF_2000 2451545
#define JULIAN_ROOM 48

/* Dates before the year 1 or after 9999 go as Julian days, which the server reads too. */
static void
spell_distant(haul_type type, haul_cell *cell, haul_arena *arena)
{
    char *room = haul_need(haul_arena_reserve(arena, JULIAN_ROOM));
    int64_t micros = (cell->word % HAUL_MICROS_PER_DAY + HAUL_MICROS_PER_DAY) % HAUL_MICROS_PER_DAY;
    int seconds = (int) (micros / HAUL_MICROS);
    int length;

    if (type == HAUL_TYPE_DATE)
        length = snprintf(room, JULIAN_ROOM, "J%d", (int32_t) cell->word + JULIAN_DAY_OF_2000);
    else
        length =
            snprintf(room, JULIAN_ROOM, "J%" PRId64 " %02d:%02d:%02d.%06d +00",
                     (cell->word - micros) / HAUL_MICROS_PER_DAY + JULIAN_DAY_OF_2000,
                     seconds / 3600, seconds / 60 % 60, seconds % 60, (int) (micros % HAUL_MICROS));
    arena->next += length;
    *cell = (haul_cell){.data = room, .length = (uint32_t) length};
}

bool
haul_spell_cells(const haul_strand *strand, haul_cell *cells, size_t count, haul_arena *arena,
                 haul_error *error)
{
    haul_type type = strand->printer.type;
    bool is_date =
        type == HAUL_TYPE_DATE || type == HAUL_TYPE_TIMESTAMP || type == HAUL_TYPE_TIMESTAMPTZ;
    bool valid = true;

    if (strand->form == HAUL_FORM_TEXT)
        return true;
    haul_value_parse(&strand->printer, strand->form, cells, count, arena);
    for (size_t i = 0; i < count; i++)
        valid &= cells[i].state != HAUL_CELL_VALUE;
    if (valid && haul_value_print(&strand->printer, HAUL_FORM_TEXT, cells, count, arena) == 0)
        return true;
    if (!valid || !is_date)
        return haul_fail(
            error, HAUL_ERROR_DATA,
            "a value for column \"%s\", in this row or soon after, cannot be sent as %s",
            strand->name, strand->type_name);
    for (size_t i = 0; i < count; i++)
        if (cells[i].state == HAUL_CELL_STORED)
            spell_distant(type, &cells[i], arena);
    return true;
}
