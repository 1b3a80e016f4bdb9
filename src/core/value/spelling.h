/*
 * spelling.h: dates and times in the common spellings that are not ISO 8601's, and offsets from
 * UTC.
 *
 * The server's ParseDateTime(), DecodeDateTime() and DecodeTimeOnly() are the specification.  These
 * spellings are read, and any other is left to the server:
 *
 *     date     12/31/2024   31.12.24   2024-1-5   05-Jan-2024   Jan 5, 2024   5 January 2024
 *     time     9:05   09:05:00.25   9:05 PM   9:05:00am
 *     offset   +01   -0330   +05:45   Z   UTC, with or without a space in front
 */
#ifndef HAUL_SPELLING_H
#define HAUL_SPELLING_H

#include "core/value/convert.h"
#include "support/calendar.h"

/* A date or a time as it was written.  The parts that were not written are zero. */
typedef struct haul_spelled
{
    int32_t days;    /* from 2000-01-01 */
    int32_t seconds; /* of the day */
    int64_t micros;  /* up to a whole second, after rounding */
    int32_t offset;  /* in seconds east of UTC */
    bool has_offset;
} haul_spelled;

/* Reads a date, perhaps with a time and an offset.  Returns false unless that is the whole cell. */
bool haul_read_spelled_date(const haul_value_settings *settings, const haul_cell *cell,
                            haul_spelled *spelled);

/* Reads a time, perhaps with an offset.  Returns false unless that is the whole cell. */
bool haul_read_spelled_time(const haul_value_settings *settings, const haul_cell *cell,
                            haul_spelled *spelled);

/*
 * The words for months and for the halves of the day, in lower case and ending with NULL.  The
 * server looks a word up as a time zone first, so usual_zone_names must rule that out for each.
 */
extern const char *const haul_spelling_words[];

/* The value of two digits; 100 or more if either byte is no digit. */
haul_inline uint32_t
haul_two_digits(const char *text)
{
    uint32_t tens = (uint8_t) (text[0] - '0');
    uint32_t ones = (uint8_t) (text[1] - '0');

    return tens * 10 + ones + (ones > 9 ? 100 : 0);
}

/* The part of haul_read_offset() for +HHMM, +HH:MM:SS and " UTC". */
bool haul_read_unusual_offset(const haul_value_settings *settings, const char *at, size_t length,
                              int32_t *offset);

/*
 * Reads the `length` bytes at `at` as an offset from UTC, in seconds east, as DecodeTimezone()
 * does.  Z, +HH and +HH:MM are the usual ones, and the last two share their code by means of a
 * mask.
 */
haul_inline bool
haul_read_offset(const haul_value_settings *settings, const char *at, size_t length,
                 int32_t *offset)
{
    uint32_t has_minutes = 0 - (uint32_t) (length == 6);
    uint32_t hours = haul_two_digits(at + 1);
    uint32_t minutes = (haul_two_digits(at + 4) + (at[3] == ':' ? 0 : 100)) & has_minutes;

    /* In ASCII the comma lies between + and -, so this is 1 or -1 exactly for those two. */
    int32_t sign = ',' - (uint8_t) *at;

    if (length == 1)
    {
        *offset = 0;
        return *at == 'Z' && settings->usual_zone_names;
    }

    /* This holds for any length but 3 and 6. */
    if (haul_unlikely(length - (3 & has_minutes) != 3))
        return haul_read_unusual_offset(settings, at, length, offset);
    *offset = sign * (int32_t) (hours * 3600 + minutes * 60);
    return sign * sign == 1 && hours <= HAUL_MAX_OFFSET_HOURS && minutes <= 59;
}

/* Writes an offset as EncodeTimezone() does, with minutes and seconds only if needed. */
haul_inline char *
haul_write_offset(char *to, int32_t offset)
{
    uint32_t seconds = (uint32_t) (offset < 0 ? -offset : offset);

    *to = offset < 0 ? '-' : '+';
    if (haul_likely(seconds % 3600 == 0))
    {
        haul_put_pair(to + 1, seconds / 3600);
        return to + 3;
    }
    haul_write_clock(to + 1, seconds);
    return to + (seconds % 60 == 0 ? 6 : 9);
}

#endif
