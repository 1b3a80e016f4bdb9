/*
 * timestamp.c: timestamp, with and without time zone; both are stored as microseconds from
 * 2000-01-01.
 *
 * Mirrors timestamp_in() and timestamptz_in() for ISO 8601 text and the spellings of spelling.h,
 * their receive functions, and EncodeDateTime() for the ISO DateStyle.  The words in a timestamp
 * (T, Z, UTC, infinity) mean what timezone_abbreviations makes them mean, so they are read only if
 * usual_zone_names is set.
 */
#include "core/value/simd/calendar_group.h"
#include "core/value/spelling.h"
#include "core/value/zone.h"

/* Where HH:MM:SS lies in "YYYY-MM-DD HH:MM:SS". */
#define CLOCK_START (HAUL_DATE_LENGTH + 1)
#define CLOCK_END (CLOCK_START + HAUL_CLOCK_LENGTH)
#define TEXT_ROOM 36 /* with ".ffffff+HH:MM:SS" */

/* Sets *offset to that of the session's time zone at a local time.  False if that is not known. */
haul_inline bool
offset_of_local(const haul_value_settings *settings, int64_t local, int32_t *offset)
{
    return settings->zone != NULL && haul_zone_offset_of_local(settings->zone, local, offset);
}

/*
 * Stores a local time, in the session's time zone unless it has an offset.  A timestamp without
 * time zone drops its offset, as the server does.
 */
haul_inline bool
store_local(const haul_codec *codec, haul_cell *cell, haul_spelled time)
{
    int64_t local = (int64_t) time.days * HAUL_SECONDS_PER_DAY + time.seconds;
    bool zoned = codec->type == HAUL_TYPE_TIMESTAMPTZ;

    if (zoned && !time.has_offset && !offset_of_local(codec->settings, local, &time.offset))
        return false;
    cell->word = haul_round_micros((local - (zoned ? time.offset : 0)) * HAUL_MICROS + time.micros,
                                   codec->typmod);
    return true;
}

/* Whether the byte may stand between the date and the time. */
haul_inline bool
is_separator(const haul_codec *codec, char byte)
{
    return byte == ' ' || (byte == 'T' && codec->settings->usual_zone_names);
}

/* The quick part: a date, HH:MM:SS, and perhaps a fraction and an offset. */
haul_inline bool
parse_iso(const haul_codec *codec, haul_cell *cell, char *room)
{
    const char *text = cell->data;
    const char *end = text + cell->length;
    haul_spelled time = {0};

    if (cell->length < CLOCK_END || !haul_read_date(text, &time.days) ||
        !is_separator(codec, text[HAUL_DATE_LENGTH]) ||
        !haul_read_clock(text + CLOCK_START, &time.seconds) ||
        (text = haul_read_fraction(text + CLOCK_END, end, &time.micros)) == NULL)
        return false;
    time.has_offset = text < end;
    return (!time.has_offset ||
            haul_read_offset(codec->settings, text, (size_t) (end - text), &time.offset)) &&
           store_local(codec, cell, time);
}

/*
 * By the first byte of an offset, or 0 if there is none: its sign, and bit n for each length n that
 * the group part takes.
 */
static const struct
{
    int16_t sign;
    uint8_t lengths;
    uint8_t letter_lengths; /* further ones, with the usual zone names */
} signs[256] = {[0] = {0, 1 << 0},
                ['Z'] = {1, 0, 1 << 1},
                ['+'] = {1, 1 << 3 | 1 << 6},
                ['-'] = {-1, 1 << 3 | 1 << 6}};

/*
 * Takes apart what follows the seconds: up to six decimal places, then nothing, Z, +HH or +HH:MM.
 * *places becomes the digit word of the microseconds.  *offset becomes the text of a clock, filled
 * up from "00:00:00", and *sign its sign, or 0 if there is no offset.  `letters` allows Z.
 */
haul_inline bool
split_tail(const haul_cell *cell, bool letters, uint64_t *places, uint64_t *offset, int32_t *sign)
{
    const char *at = cell->data + CLOCK_END;
    size_t length = cell->length - CLOCK_END;

    /*
     * A point becomes the digit 0.  Adding 0x7F then marks any other first byte as no digit, so
     * `used` counts the point and the places.
     */
    uint64_t digits = haul_read64(at) ^ haul_read64(".0000000");
    size_t used = haul_min(haul_leading_digits(digits | (((digits & 0xFF) + 0x7F) & 0x80)), length);
    size_t rest = haul_min(length - used, 8);
    uint64_t zone = haul_read64(at + used) & haul_low_bytes[rest];
    uint8_t first = (uint8_t) zone;
    uint32_t lengths =
        (uint32_t) signs[first].lengths | (letters ? signs[first].letter_lengths : 0);

    *places = (digits & haul_low_bytes[used]) << 8;
    *offset = zone >> 8 | (haul_read64("00:00:00") & ~(haul_low_bytes[rest] >> 8));
    *sign = signs[first].sign;

    /* 0xFD has a bit for each allowed `used`: not 1, a point alone, and not 8, a seventh place. */
    return (0xFD >> used & lengths >> rest & 1) != 0;
}

/* The group part: what split_tail() takes, after a date and a clock. */
haul_inline bool
parse_group(const haul_codec *codec, haul_cell *cells, char *room)
{
    const haul_value_settings *settings = codec->settings;
    bool zoned = codec->type == HAUL_TYPE_TIMESTAMPTZ;
    uint64_t places[HAUL_GROUP_SIZE];
    uint64_t zones[HAUL_GROUP_SIZE];
    int32_t sign[HAUL_GROUP_SIZE];
    int64_t moments[HAUL_GROUP_SIZE];
    haul_words wrong = {0};
    haul_quads days;
    haul_quads seconds;
    haul_quads offsets;
    haul_quads micros;

    if (haul_group_surplus(cells, CLOCK_END) >= 16)
        return false;
    HAUL_UNROLLED
    for (size_t i = 0; i < HAUL_GROUP_SIZE; i++)
        if (!split_tail(&cells[i], settings->usual_zone_names, &places[i], &zones[i], &sign[i]) ||
            !is_separator(codec, cells[i].data[HAUL_DATE_LENGTH]))
            return false;
    days = haul_read_four_dates(cells, &wrong);
    seconds = haul_read_four_clocks(
        haul_read_two(cells[0].data + CLOCK_START, cells[1].data + CLOCK_START),
        haul_read_two(cells[2].data + CLOCK_START, cells[3].data + CLOCK_START), &wrong);
    offsets = haul_read_four_clocks((haul_words){zones[0], zones[1]},
                                    (haul_words){zones[2], zones[3]}, &wrong);
    micros = haul_join_pairs(haul_vector_digits_to_limbs((haul_words){places[0], places[1]},
                                                         (haul_words){places[2], places[3]}),
                             10000);
    if (!haul_is_zero(wrong | (haul_words) (offsets >= (HAUL_MAX_OFFSET_HOURS + 1) * 3600)))
        return false;

    HAUL_UNROLLED
    for (size_t i = 0; i < HAUL_GROUP_SIZE; i++)
    {
        int64_t local = (int64_t) days[i] * HAUL_SECONDS_PER_DAY + seconds[i];
        int32_t offset = zoned ? sign[i] * offsets[i] : 0;

        if (zoned && sign[i] == 0 && !offset_of_local(settings, local, &offset))
            return false;
        moments[i] = haul_round_micros((local - offset) * HAUL_MICROS + micros[i], codec->typmod);
    }
    HAUL_UNROLLED
    for (size_t i = 0; i < HAUL_GROUP_SIZE; i++)
        cells[i] = (haul_cell){.word = moments[i], .state = HAUL_CELL_STORED};
    return true;
}

/* The careful part: the spellings of spelling.h, and the infinities. */
static bool
parse_spelled(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    haul_spelled time;
    bool late;

    if (haul_read_spelled_date(codec->settings, cell, &time))
        return store_local(codec, cell, time);
    late = haul_cell_is(cell, "infinity");
    if (!codec->settings->usual_zone_names || !(late || haul_cell_is(cell, "-infinity")))
        return false;
    cell->word = late ? INT64_MAX : INT64_MIN;
    return true;
}

/* Whether the server can hold this moment: IS_VALID_TIMESTAMP(). */
haul_inline bool
is_finite(int64_t micros)
{
    return micros >= HAUL_EARLIEST_DAY * HAUL_MICROS_PER_DAY && micros < HAUL_END_OF_TIMESTAMPS;
}

/* Stores an infinity, or a moment rounded as by AdjustTimestampForTypmod() if that is in range. */
haul_inline bool
set_checked(const haul_codec *codec, haul_cell *cell, int64_t micros)
{
    if (haul_likely(is_finite(micros)))
    {
        micros = haul_round_micros(micros, codec->typmod);
        if (!is_finite(micros))
            return false;
    }
    else if (micros != INT64_MIN && micros != INT64_MAX)
        return false;
    cell->word = micros;
    return true;
}

/* Stores the binary form. */
haul_inline bool
receive(const haul_codec *codec, haul_cell *cell, char *room)
{
    return cell->length == 8 && set_checked(codec, cell, haul_read_big_endian(cell->data, 8));
}

/* Stores a HAUL_FORM_WORD cell. */
haul_inline bool
check_word(const haul_codec *codec, haul_cell *cell, char *room)
{
    return set_checked(codec, cell, cell->word);
}

/*
 * Sets *offset to the one with which a moment is printed.  False if the settings rule out printing,
 * or if the offset is more than a day, as that of a POSIX zone can be.
 */
haul_inline bool
offset_to_print(const haul_codec *codec, int64_t time, int32_t *offset)
{
    const haul_zone *zone = codec->settings->zone;

    *offset = 0;
    if (codec->type == HAUL_TYPE_TIMESTAMPTZ &&
        (zone == NULL || !haul_zone_offset_at(zone, time, offset)))
        return false;
    return codec->settings->iso_dates &&
           (uint32_t) (*offset + HAUL_SECONDS_PER_DAY) <= 2 * HAUL_SECONDS_PER_DAY;
}

/* A moment as it is printed. */
typedef struct local_time
{
    int32_t day;    /* from 2000-01-01 */
    int32_t second; /* of the day */
    int32_t micros;
    int32_t offset;
} local_time;

/* Splits a stored cell into its local time.  False outside the years 1 to 9999. */
haul_inline bool
localize(const haul_codec *codec, const haul_cell *cell, local_time *local)
{
    const int64_t first = (int64_t) HAUL_FIRST_DAY * HAUL_SECONDS_PER_DAY;
    const uint64_t span = (uint64_t) (HAUL_END_DAY - HAUL_FIRST_DAY) * HAUL_SECONDS_PER_DAY;

    /* Counting from the year 1 makes the divisions unsigned. */
    uint64_t micros = (uint64_t) cell->word - (uint64_t) (first * HAUL_MICROS);
    uint64_t seconds = micros / HAUL_MICROS;
    int32_t offset;

    if (!offset_to_print(codec, (int64_t) seconds + first, &offset))
        return false;
    seconds += (uint64_t) (int64_t) offset;
    *local = (local_time){(int32_t) (seconds / HAUL_SECONDS_PER_DAY) + HAUL_FIRST_DAY,
                          (int32_t) (seconds % HAUL_SECONDS_PER_DAY),
                          (int32_t) (micros % HAUL_MICROS), offset};
    return micros < span * HAUL_MICROS && seconds < span;
}

/*
 * Completes a date and a clock in room with the space between them, the fraction and the offset,
 * and returns the end.  places is the digit word of the microseconds.
 */
haul_inline char *
write_tail(const haul_codec *codec, char *room, uint64_t places, int32_t offset)
{
    char *end = haul_write_places(room + CLOCK_END, places);

    room[HAUL_DATE_LENGTH] = ' ';
    return codec->type == HAUL_TYPE_TIMESTAMPTZ ? haul_write_offset(end, offset) : end;
}

/* The quick part of printing: the years 1 to 9999. */
haul_inline bool
print_iso(const haul_codec *codec, haul_cell *cell, char *room)
{
    local_time local;

    if (!localize(codec, cell, &local))
        return false;
    haul_write_date(room, local.day);
    haul_write_clock(room + CLOCK_START, (uint32_t) local.second);
    return haul_cell_set(
        cell, room,
        write_tail(codec, room, haul_value_digits((uint32_t) local.micros), local.offset));
}

/*
 * The group part of printing.  Time zones are looked up cell by cell, and the digits made together.
 */
haul_inline bool
print_group(const haul_codec *codec, haul_cell *cells, char *room)
{
    local_time at[HAUL_GROUP_SIZE];
    haul_words places[2];

    if (!haul_group_is_stored(cells))
        return false;
    HAUL_UNROLLED
    for (size_t i = 0; i < HAUL_GROUP_SIZE; i++)
        if (!localize(codec, &cells[i], &at[i]))
            return false;
    haul_write_four_dates(room, TEXT_ROOM,
                          (haul_quads){at[0].day, at[1].day, at[2].day, at[3].day});
    haul_write_four_clocks(room + CLOCK_START, TEXT_ROOM,
                           (haul_quads){at[0].second, at[1].second, at[2].second, at[3].second});
    haul_vector_limbs_to_digits(
        haul_split_quads((haul_quads){at[0].micros, at[1].micros, at[2].micros, at[3].micros}),
        places);
    HAUL_UNROLLED
    for (size_t i = 0; i < HAUL_GROUP_SIZE; i++, room += TEXT_ROOM)
        haul_group_set_bytes(
            &cells[i], room,
            (size_t) (write_tail(codec, room, places[i / 2][i % 2], at[i].offset) - room),
            HAUL_CELL_VALUE);
    return true;
}

/* The careful part of printing: an infinity, or a year outside 1 to 9999. */
static bool
print_far(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    /* Counting from before the earliest local time makes the divisions unsigned. */
    const int64_t first_day = HAUL_EARLIEST_DAY - 2;
    uint64_t micros = (uint64_t) cell->word - (uint64_t) (first_day * HAUL_MICROS_PER_DAY);
    int64_t seconds = (int64_t) (micros / HAUL_MICROS);
    char *room = haul_arena_reserve(arena, TEXT_ROOM + sizeof(" BC"));
    int32_t offset;
    int64_t day;
    char *to;

    if (cell->word == INT64_MIN || cell->word == INT64_MAX)
        return haul_cell_keep_string(cell, arena, cell->word < 0 ? "-infinity" : "infinity");
    if (room == NULL || !is_finite(cell->word) ||
        !offset_to_print(codec, seconds + first_day * HAUL_SECONDS_PER_DAY, &offset))
        return false;
    seconds += offset;
    day = first_day + seconds / HAUL_SECONDS_PER_DAY;

    /* The year can have more than four digits, so `to` is where a usual date would have started. */
    to = haul_write_far_date(room, day) - HAUL_DATE_LENGTH;
    haul_write_clock(to + CLOCK_START, (uint32_t) (seconds % HAUL_SECONDS_PER_DAY));
    to = write_tail(codec, to, haul_value_digits((uint32_t) (micros % HAUL_MICROS)), offset);
    return haul_cell_keep(cell, arena, room, haul_write_era(to, day));
}

HAUL_PARSER(timestamp_text_in, 0, parse_iso, parse_spelled, parse_group)
HAUL_PARSER(timestamp_binary_in, 0, receive, NULL)
HAUL_PARSER(timestamp_word_in, 0, check_word, NULL)
HAUL_PRINTER(timestamp_text_out, TEXT_ROOM, print_iso, print_far, print_group)

const haul_converters haul_timestamp_converters = {
    {timestamp_text_in, timestamp_binary_in, timestamp_word_in},
    {timestamp_text_out, haul_send_8, haul_print_as_is}};
