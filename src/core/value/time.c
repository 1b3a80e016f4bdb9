/*
 * time.c: time, which is stored as microseconds from midnight; and time with time zone, which adds
 * its offset in 32 bits, as seconds west of UTC.
 *
 * Mirrors time_in(), time_recv() and time_out(), and their twins for timetz.
 */
#include "core/value/spelling.h"
#include "core/value/zone.h"

#define TIME_ROOM 16 /* for HH:MM:SS.ffffff */
#define TIMETZ_ROOM (TIME_ROOM + 9)
#define TIMETZ_SIZE 12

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

/* The careful part: the spellings of spelling.h, whose offset is dropped, and 24:00:00. */
static bool
parse_unusual_time(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    haul_spelled time;

    if (haul_read_spelled_time(codec->settings, cell, &time))
        return set_time(codec, cell, time.seconds * HAUL_MICROS + time.micros);
    return haul_cell_is(cell, "24:00:00") && set_time(codec, cell, HAUL_MICROS_PER_DAY);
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

/* Whether the server can hold the time and its offset; see timetz_recv() and TZDISP_LIMIT. */
haul_inline bool
is_valid_timetz(int64_t micros, int64_t west)
{
    const int64_t limit = (HAUL_MAX_OFFSET_HOURS + 1) * INT64_C(3600);

    return (uint64_t) micros <= HAUL_MICROS_PER_DAY && west > -limit && west < limit;
}

/* Stores a time with time zone, rounded to the typmod. */
haul_inline bool
set_timetz(const haul_codec *codec, haul_cell *cell, char *room, int64_t micros, int64_t west)
{
    if (!is_valid_timetz(micros, west))
        return false;
    haul_write64(room, (uint64_t) haul_round_micros(micros, codec->typmod));
    haul_write32(room + 8, (uint32_t) west);
    return haul_cell_set(cell, room, room + TIMETZ_SIZE);
}

/* A time without an offset gets today's, which is known here only if the zone never changes. */
haul_inline bool
parse_timetz(const haul_codec *codec, haul_cell *cell, char *room)
{
    const haul_zone *zone = codec->settings->zone;
    haul_spelled time;

    return haul_read_spelled_time(codec->settings, cell, &time) &&
           (time.has_offset || (zone != NULL && zone->periods == NULL)) &&
           set_timetz(codec, cell, room, time.seconds * HAUL_MICROS + time.micros,
                      time.has_offset ? -time.offset : -zone->offset);
}

haul_inline bool
receive_timetz(const haul_codec *codec, haul_cell *cell, char *room)
{
    return cell->length == TIMETZ_SIZE &&
           set_timetz(codec, cell, room, haul_read_big_endian(cell->data, 8),
                      haul_read_big_endian(cell->data + 8, 4));
}

haul_inline bool
print_timetz(const haul_codec *codec, haul_cell *cell, char *room)
{
    haul_cell time = {.word = (int64_t) haul_read64(cell->data)};
    int32_t west = (int32_t) haul_read32(cell->data + 8);

    return is_valid_timetz(time.word, west) && print_time(codec, &time, room) &&
           haul_cell_set(cell, room, haul_write_offset(room + time.length, -west));
}

haul_inline bool
send_timetz(const haul_codec *codec, haul_cell *cell, char *room)
{
    char *to = haul_write_big_endian(room, (int64_t) haul_read64(cell->data), 8);

    return haul_cell_set(cell, room, haul_write_big_endian(to, haul_read32(cell->data + 8), 4));
}

HAUL_PARSER(timetz_text_in, TIMETZ_SIZE, parse_timetz, NULL)
HAUL_PARSER(timetz_binary_in, TIMETZ_SIZE, receive_timetz, NULL)
HAUL_PRINTER(timetz_text_out, TIMETZ_ROOM, print_timetz, NULL)
HAUL_PRINTER(timetz_binary_out, TIMETZ_SIZE, send_timetz, NULL)
HAUL_PARSER(time_text_in, 0, parse_time, parse_unusual_time)
HAUL_PARSER(time_binary_in, 0, receive_time, NULL)
HAUL_PARSER(time_word_in, 0, check_time, NULL)
HAUL_PRINTER(time_text_out, TIME_ROOM, print_time, NULL)

const haul_converters haul_time_converters = {{time_text_in, time_binary_in, time_word_in},
                                              {time_text_out, haul_send_8, haul_print_as_is}};
const haul_converters haul_timetz_converters = {{timetz_text_in, timetz_binary_in, NULL},
                                                {timetz_text_out, timetz_binary_out, NULL}};
