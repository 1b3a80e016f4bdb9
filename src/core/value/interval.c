/*
 * interval.c: interval, as the postgres IntervalStyle prints it and as ISO 8601 writes it.
 *
 * Mirrors interval_in() with DecodeInterval() and DecodeISO8601Interval(), interval_recv(),
 * interval_send() and EncodeInterval().  A column that names its fields, such as interval day to
 * hour, is left alone.  So are signs under other styles: in sql_standard a leading minus applies to
 * every field.
 */
#include "support/calendar.h"
#include "core/value/convert.h"

#define INTERVAL_SIZE 16
#define TEXT_ROOM 80

/* INTERVAL_FULL_RANGE, in the upper half of a typmod.  The lower half is the precision. */
#define ALL_FIELDS 0x7FFF

/* The most digits in a field.  With so few, no sum can overflow. */
#define MOST_DIGITS 8

/* The most microseconds that are rounded here.  More could overflow, or be an infinity. */
#define LONGEST_TIME (INT64_C(1) << 62)

/* The stored form: the server's Interval. */
typedef struct interval
{
    int64_t micros;
    int32_t days;
    int32_t months;
} interval;

typedef enum unit
{
    YEARS,
    MONTHS,
    DAYS,
    HOURS,
    MINUTES,
    SECONDS,
    UNIT_COUNT
} unit;

/* By unit: its names, each of which may take an s; the first is the one that is printed. */
static const struct
{
    const char *names[2];
    char iso_letter;
    interval size;
} units[UNIT_COUNT] = {
    {{"year", "yr"}, 'Y', {.months = 12}},
    {{"mon", "month"}, 'M', {.months = 1}},
    {{"day", "day"}, 'D', {.days = 1}},
    {{"hour", "hr"}, 'H', {.micros = 3600 * HAUL_MICROS}},
    {{"min", "minute"}, 'M', {.micros = 60 * HAUL_MICROS}},
    {{"sec", "second"}, 'S', {.micros = HAUL_MICROS}},
};

/* Adds `count` of a unit to the sum. */
static void
add_units(interval *sum, size_t which, int64_t count)
{
    sum->micros += units[which].size.micros * count;
    sum->days += units[which].size.days * (int32_t) count;
    sum->months += units[which].size.months * (int32_t) count;
}

/* The first unit from first on that the word names, or UNIT_COUNT. */
static size_t
find_unit(const char *word, size_t length, size_t first)
{
    length -= length > 0 && word[length - 1] == 's';
    for (size_t which = first; which < UNIT_COUNT; which++)
        for (size_t i = 0; i < 2 && units[which].names[0][0] == *word; i++)
            if (strlen(units[which].names[i]) == length &&
                memcmp(units[which].names[i], word, length) == 0)
                return which;
    return UNIT_COUNT;
}

/* Reads the ":MM:SS.ffffff" that ends an interval. */
static bool
read_rest_of_clock(const char *at, const char *end, int64_t *micros)
{
    char clock[] = "00:MM:SS";
    int32_t seconds;

    memcpy(clock + 2, at, 6);
    if (end - at < 6 || !haul_read_clock(clock, &seconds) ||
        haul_read_fraction(at + 6, end, micros) != end)
        return false;
    *micros += seconds * HAUL_MICROS;
    return true;
}

/*
 * Reads numbers and their units from large to small, with perhaps a clock in place of the last
 * three: "1 year 2 mons 3 days 04:05:06".  `signs` allows + and - before a number.
 */
static bool
read_words(const char *at, const char *end, bool signs, interval *sum)
{
    for (size_t next = YEARS; at < end; at++)
    {
        int64_t sign = *at == '-' ? -1 : 1;
        const char *word;
        uint64_t count;
        int64_t micros;

        at += signs && (*at == '-' || *at == '+');
        if (!haul_take_digits(&at, end, MOST_DIGITS, &count) || at == end)
            return false;
        if (*at != ' ')
        {
            if (next > HOURS || !read_rest_of_clock(at, end, &micros))
                return false;
            add_units(sum, HOURS, sign * (int64_t) count);
            sum->micros += sign * micros;
            return true;
        }
        word = ++at;
        while (at < end && *at != ' ')
            at++;
        next = find_unit(word, (size_t) (at - word), next);
        if (next == UNIT_COUNT)
            return false;
        add_units(sum, next++, sign * (int64_t) count);
        if (at == end)
            return true;
    }
    return false;
}

/* Reads what follows the P of P1Y2M3DT4H5M6.7S.  Only the seconds may have a fraction. */
static bool
read_iso(const char *at, const char *end, interval *sum)
{
    size_t next = YEARS;
    size_t last = DAYS;

    do
    {
        const char *point;
        uint64_t count;
        int64_t micros;

        if (at < end && *at == 'T' && last == DAYS)
        {
            next = HOURS;
            last = SECONDS;
            at++;
        }
        if (!haul_take_digits(&at, end, MOST_DIGITS, &count))
            return false;
        point = at;
        at = haul_read_fraction(point, end, &micros);
        if (at == NULL || at == end || at - point > 7 || (at > point && *at != 'S'))
            return false;
        while (next <= last && units[next].iso_letter != *at)
            next++;
        if (next > last)
            return false;
        add_units(sum, next++, (int64_t) count);
        sum->micros += micros;
    } while (++at < end);
    return true;
}

/* Stores an interval, rounded to the typmod as AdjustIntervalForTypmod() does. */
haul_inline bool
set_interval(const haul_codec *codec, haul_cell *cell, interval value, char *room)
{
    if (codec->typmod >= 0)
    {
        if (codec->typmod >> 16 != ALL_FIELDS || value.micros > LONGEST_TIME ||
            value.micros < -LONGEST_TIME)
            return false;
        value.micros = haul_round_micros(value.micros, codec->typmod & 0xFFFF);
    }
    memcpy(room, &value, INTERVAL_SIZE);
    return haul_cell_set(cell, room, room + INTERVAL_SIZE);
}

/* Parses ISO 8601 text, which starts with a P, or else words. */
haul_inline bool
parse_either(const haul_codec *codec, haul_cell *cell, char *room)
{
    const char *end = cell->data + cell->length;
    interval sum = {0};

    return (cell->length > 0 && cell->data[0] == 'P'
                ? read_iso(cell->data + 1, end, &sum)
                : read_words(cell->data, end, codec->settings->postgres_intervals, &sum)) &&
           set_interval(codec, cell, sum, room);
}

/* Stores the binary form: the three fields, big-endian. */
haul_inline bool
receive(const haul_codec *codec, haul_cell *cell, char *room)
{
    interval value = {haul_read_big_endian(cell->data, 8),
                      (int32_t) haul_read_big_endian(cell->data + 8, 4),
                      (int32_t) haul_read_big_endian(cell->data + 12, 4)};

    return cell->length == INTERVAL_SIZE && set_interval(codec, cell, value, room);
}

/*
 * Writes a count, its unit and a space, unless the count is 0, as AddPostgresIntPart() does.  A
 * field gets a plus sign if the one before it was negative.
 */
haul_inline char *
write_field(char *to, int32_t count, unit which, bool *after_minus)
{
    if (count == 0)
        return to;
    *to = '+';
    to = haul_put_signed(to + (*after_minus && count > 0), count);
    *to++ = ' ';
    memcpy(to, units[which].names[0], 4);
    to += strlen(units[which].names[0]);
    *to = 's';
    to += count != 1;
    *to++ = ' ';
    *after_minus = count < 0;
    return to;
}

/* Writes the time part as HH:MM:SS with any fraction.  The hours can have more than two digits. */
haul_inline char *
write_time(char *to, int64_t micros, bool after_minus)
{
    uint64_t magnitude = (uint64_t) (micros < 0 ? -micros : micros);
    uint64_t seconds = magnitude / HAUL_MICROS;
    const uint64_t hundred_hours = UINT64_C(100) * 3600;

    *to = micros < 0 ? '-' : '+';
    to += micros < 0 || after_minus;
    if (seconds >= hundred_hours)
        to = haul_put_unsigned(to, seconds / hundred_hours);
    haul_write_clock(to, (uint32_t) (seconds % hundred_hours));
    return haul_write_fraction(to + HAUL_CLOCK_LENGTH, (uint32_t) (magnitude % HAUL_MICROS));
}

/* Prints in the postgres IntervalStyle. */
haul_inline bool
print_words(const haul_codec *codec, haul_cell *cell, char *room)
{
    bool after_minus = false;
    interval value;
    char *to;

    memcpy(&value, cell->data, INTERVAL_SIZE);

    /* The infinities, on servers that have them, are among the values with an extreme time. */
    if (!codec->settings->postgres_intervals || value.micros == INT64_MIN ||
        value.micros == INT64_MAX)
        return false;
    to = write_field(room, value.months / 12, YEARS, &after_minus);
    to = write_field(to, value.months % 12, MONTHS, &after_minus);
    to = write_field(to, value.days, DAYS, &after_minus);
    if (value.micros == 0 && to > room)
        return haul_cell_set(cell, room, to - 1);
    return haul_cell_set(cell, room, write_time(to, value.micros, after_minus));
}

/* Makes the binary form. */
haul_inline bool
send_fields(const haul_codec *codec, haul_cell *cell, char *room)
{
    interval value;

    memcpy(&value, cell->data, INTERVAL_SIZE);
    haul_write_big_endian(room, value.micros, 8);
    haul_write_big_endian(room + 8, value.days, 4);
    return haul_cell_set(cell, room, haul_write_big_endian(room + 12, value.months, 4));
}

HAUL_PARSER(interval_text_in, INTERVAL_SIZE, parse_either, NULL)
HAUL_PARSER(interval_binary_in, INTERVAL_SIZE, receive, NULL)
HAUL_PRINTER(interval_text_out, TEXT_ROOM, print_words, NULL)
HAUL_PRINTER(interval_binary_out, INTERVAL_SIZE, send_fields, NULL)

const haul_converters haul_interval_converters = {{interval_text_in, interval_binary_in, NULL},
                                                  {interval_text_out, interval_binary_out, NULL}};
