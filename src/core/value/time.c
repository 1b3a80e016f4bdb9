/*
 * time.c: time without time zone, which is stored as microseconds from midnight.
 *
 * Mirrors time_in(), time_recv() and time_out().
 */
#include "core/value/simd/calendar_group.h"

#define TIME_ROOM 16 /* for HH:MM:SS.ffffff */

/* Stores a time from 00:00 to 24:00, rounded to the typmod as AdjustTimeForTypmod() does. */
haul_inline bool
set_time(const haul_codec *codec, haul_cell *cell, int64_t micros)
{
    if ((uint64_t) micros > HAUL_MICROS_PER_DAY)
        return false;
    cell->word = haul_round_micros(micros, codec->typmod);
    return true;
}

/* The quick part: HH:MM:SS, perhaps with a fraction. */
haul_inline bool
parse_time(const haul_codec *codec, haul_cell *cell, char *room)
{
    const char *end = cell->data + cell->length;
    int32_t seconds;
    int64_t micros;

    return cell->length >= HAUL_CLOCK_LENGTH && haul_read_clock(cell->data, &seconds) &&
           haul_read_fraction(cell->data + HAUL_CLOCK_LENGTH, end, &micros) == end &&
           set_time(codec, cell, seconds * HAUL_MICROS + micros);
}

/* The careful part: 24:00:00, and HH:MM. */
static bool
parse_unusual_time(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    char clock[] = "HH:MM:00";
    int32_t seconds;

    if (haul_cell_is(cell, "24:00:00"))
        return set_time(codec, cell, HAUL_MICROS_PER_DAY);
    memcpy(clock, cell->data, 5);
    return cell->length == 5 && haul_read_clock(clock, &seconds) &&
           set_time(codec, cell, seconds * HAUL_MICROS);
}

/* Stores the binary form. */
haul_inline bool
receive_time(const haul_codec *codec, haul_cell *cell, char *room)
{
    return cell->length == 8 && set_time(codec, cell, haul_read_big_endian(cell->data, 8));
}

/* Stores a HAUL_FORM_WORD cell. */
haul_inline bool
check_time(const haul_codec *codec, haul_cell *cell, char *room)
{
    return set_time(codec, cell, cell->word);
}

/* Prints a time, which looks the same in every DateStyle. */
haul_inline bool
print_time(const haul_codec *codec, haul_cell *cell, char *room)
{
    uint64_t micros = (uint64_t) cell->word;

    if (micros > HAUL_MICROS_PER_DAY)
        return false;
    haul_write_clock(room, (uint32_t) (micros / HAUL_MICROS));
    return haul_cell_set(
        cell, room,
        haul_write_fraction(room + HAUL_CLOCK_LENGTH, (uint32_t) (micros % HAUL_MICROS)));
}

HAUL_PARSER(time_text_in, 0, parse_time, parse_unusual_time)
HAUL_PARSER(time_binary_in, 0, receive_time, NULL)
HAUL_PARSER(time_word_in, 0, check_time, NULL)
HAUL_PRINTER(time_text_out, TIME_ROOM, print_time, NULL)

const haul_converters haul_time_converters = {{time_text_in, time_binary_in, time_word_in},
                                              {time_text_out, haul_send_8, haul_print_as_is}};
