/*
 * calendar.h: the Gregorian calendar, and the ISO 8601 text of a day and of a time of day.
 *
 * Days count from 2000-01-01, as the server's do; compare its date2j() and j2date().  Only the
 * years 1 to 9999 are read.  With a year of four digits in front, the order of the fields does not
 * depend on DateStyle.  haul_read_date() and haul_read_clock() read a fixed number of bytes, which
 * must be readable; the caller checks that the text is that long.  digits.h explains digit words.
 *
 * A function that "scribbles on" bytes may overwrite them with garbage, even past the end that it
 * returns, so the caller must have room for them.
 */
#ifndef HAUL_CALENDAR_H
#define HAUL_CALENDAR_H

#include "support/digits.h"

#define HAUL_DATE_LENGTH 10 /* YYYY-MM-DD */
#define HAUL_CLOCK_LENGTH 8 /* HH:MM:SS */

#define HAUL_SECONDS_PER_DAY 86400
#define HAUL_MICROS INT64_C(1000000) /* in a second */
#define HAUL_MICROS_PER_DAY (HAUL_SECONDS_PER_DAY * HAUL_MICROS)

/* The days 0001-01-01, 10000-01-01 and 0000-03-01. */
#define HAUL_FIRST_DAY (-730119)
#define HAUL_END_DAY 2921940
#define HAUL_MARCH_OF_YEAR_0 (-730425)
#define HAUL_DAYS_PER_400_YEARS 146097

/* The start of the Julian day count, before which the server has no dates. */
#define HAUL_EARLIEST_DAY (-2451545)

/* The first day and the first moment that the server cannot hold: the years 5874898 and 294277. */
#define HAUL_END_OF_DATES 2145031949
#define HAUL_END_OF_TIMESTAMPS INT64_C(9223371331200000000)

/* The largest hour of an offset from UTC that the server reads: its MAX_TZDISP_HOUR. */
#define HAUL_MAX_OFFSET_HOURS 15

/*
 * Whether a month of 0 to 12 has that day, in the Gregorian calendar; month 0 has no days.  The
 * year 0 is 1 BC, and -1 is 2 BC.
 */
haul_inline bool
haul_month_has_day(int32_t year, uint32_t month, uint32_t day)
{
    static const uint8_t lengths[13] = {0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};

    return haul_likely(day - 1 < lengths[month]) ||
           (month == 2 && day == 29 && year % (year % 100 == 0 ? 400 : 4) == 0);
}

/* The value of the two digits that start at byte `index` of a digit word. */
haul_inline uint32_t
haul_pair_at(uint64_t digits, int index)
{
    return (uint8_t) ((digits * 10 + (digits >> 8)) >> 8 * index);
}

/* The day of a valid date in the years 1 to 9999. */
haul_inline int32_t
haul_day_of_date(uint32_t year, uint32_t month, uint32_t day)
{
    /*
     * Years are counted from March, which puts the leap day last.  The table has, for each month,
     * the days from 1 March to the month's start.
     */
    static const uint16_t starts[13] = {0, 306, 337, 0, 31, 61, 92, 122, 153, 184, 214, 245, 275};

    /* January and February belong to the year before.  Four years have 1461 days. */
    year -= (month - 3) >> 31;
    return (int32_t) (year * 1461 / 4 - year / 100 + year / 400 + starts[month] + day - 1) +
           HAUL_MARCH_OF_YEAR_0;
}

/* Reads YYYY-MM-DD as a day.  Returns false unless the text is a valid date. */
haul_inline bool
haul_read_date(const char *text, int32_t *days)
{
    uint64_t head = haul_read64(text) ^ haul_read64("0000-00-");
    uint32_t tens = (uint8_t) text[8] - (uint32_t) '0';
    uint32_t ones = (uint8_t) text[9] - (uint32_t) '0';
    uint32_t year = haul_pair_at(head, 0) * 100 + haul_pair_at(head, 2);
    uint32_t month = haul_pair_at(head, 5);
    uint32_t day = tens * 10 + ones;

    /*
     * The XOR has made a digit 0 to 9 and a dash 0.  Adding 0x76 to a byte above 9, or 0x7F to one
     * above 0, sets its top bit.
     */
    if ((((head + UINT64_C(0x7F76767F76767676)) | head) & HAUL_EACH_BYTE(0x80)) != 0 || ones > 9 ||
        month > 12 || year == 0 || !haul_month_has_day((int32_t) year, month, day))
        return false;
    *days = haul_day_of_date(year, month, day);
    return true;
}

/* Reads HH:MM:SS as seconds.  Returns false for other text, 24:00:00 and leap seconds included. */
haul_inline bool
haul_read_clock(const char *text, int32_t *seconds)
{
    uint64_t digits = haul_read64(text) ^ haul_read64("00:00:00");
    uint32_t hour = haul_pair_at(digits, 0);

    *seconds = (int32_t) (hour * 3600 + haul_pair_at(digits, 3) * 60 + haul_pair_at(digits, 6));

    /* As in haul_read_date(); 0x7A lets the tens of minutes and seconds go up to 5. */
    return (((digits + UINT64_C(0x767A7F767A7F7676)) | digits) & HAUL_EACH_BYTE(0x80)) == 0 &&
           hour < 24;
}

/*
 * The slow part of haul_read_fraction(), for no decimals or more than 6.  `at` is past the point.
 */
const char *haul_read_long_fraction(const char *at, const char *end, int64_t *micros);

/*
 * Reads a decimal point and the decimals of a second into *micros, and returns what follows them.
 * If there is no point at `at`, sets *micros to 0 and returns `at`.  Returns NULL if the point has
 * no decimals after it, or more than 15.  The text must be padded.
 */
haul_inline const char *
haul_read_fraction(const char *at, const char *end, int64_t *micros)
{
    uint64_t digits;
    size_t count;

    *micros = 0;
    if (at >= end || *at != '.')
        return at;
    digits = haul_read_digits(++at);
    count = haul_min(haul_leading_digits(digits), (size_t) (end - at));
    if (haul_unlikely(count - 1 >= 6))
        return haul_read_long_fraction(at, end, micros);
    *micros = (int64_t) haul_digits_value((digits & haul_low_bytes[count]) << 16);
    return at + count;
}

/*
 * Rounds microseconds to `precision` decimals of a second, which is a typmod; -1 changes nothing.
 * Halves round away from zero, as in the server's AdjustTimestampForTypmod().  micros must be far
 * from overflowing.
 */
haul_inline int64_t
haul_round_micros(int64_t micros, int32_t precision)
{
    int64_t unit;

    if (haul_likely((uint32_t) precision >= 6))
        return micros;
    unit = (int64_t) haul_powers_of_ten[6 - precision];
    return (micros + (micros < 0 ? -unit : unit) / 2) / unit * unit;
}

/*
 * Writes a day as YYYY-MM-DD.  The day must be from HAUL_FIRST_DAY to before HAUL_END_DAY.  The
 * divisions by the lengths of a century, a year and a month are the affine forms of Neri and
 * Schneider's "Euclidean affine functions".
 */
haul_inline void
haul_write_date(char *to, int32_t days)
{
    uint32_t quarters = 4 * (uint32_t) (days - HAUL_MARCH_OF_YEAR_0) + 3;
    uint32_t century = quarters / HAUL_DAYS_PER_400_YEARS;
    uint32_t in_century = quarters % HAUL_DAYS_PER_400_YEARS | 3;
    uint32_t year = in_century / 1461;
    uint32_t in_year = in_century % 1461 / 4;
    uint32_t scaled = 2141 * in_year + 197913;  /* the month, 3 to 14, is above bit 16 */
    uint32_t next_year = (305 - in_year) >> 31; /* 1 from January, 306 days after 1 March */

    year += next_year;
    if (haul_unlikely(year == 100))
    {
        century++;
        year = 0;
    }
    haul_write64(to, haul_read64("0000-00-"));
    haul_put_pair(to, century);
    haul_put_pair(to + 2, year);
    haul_put_pair(to + 5, (scaled >> 16) - 12 * next_year);
    haul_put_pair(to + 8, (scaled & 0xFFFF) / 2141 + 1);
}

/*
 * Writes a day of any year, with four digits of the year at least and without its era, and returns
 * the end.  The server's days take up to 13 bytes.  Scribbles on 8 more.
 */
char *haul_write_far_date(char *to, int64_t days);

/* Writes " BC" if the day is before the year 1, and returns the end.  Scribbles on 4 bytes. */
char *haul_write_era(char *to, int64_t days);

/* Writes a number of seconds, which must be less than 100 hours, as HH:MM:SS. */
haul_inline void
haul_write_clock(char *to, uint32_t seconds)
{
    uint32_t minutes = seconds / 60;

    haul_write64(to, haul_read64("00:00:00"));
    haul_put_pair(to, seconds / 3600);
    haul_put_pair(to + 3, minutes - seconds / 3600 * 60);
    haul_put_pair(to + 6, seconds - minutes * 60);
}

/*
 * Writes a point and microseconds, given as a digit word, without zeros at the end.  For 0 the text
 * is empty.  Scribbles on 9 bytes, and returns the end.
 */
haul_inline char *
haul_write_places(char *to, uint64_t digits)
{
    *to = '.';
    haul_write64(to + 1, digits >> 16 | HAUL_ZEROS);
    return to + (size_t) (63 ^ __builtin_clzll(digits | 1)) / 8;
}

/* haul_write_places() for a number of microseconds. */
haul_inline char *
haul_write_fraction(char *to, uint32_t micros)
{
    return haul_write_places(to, haul_value_digits(micros));
}

#endif
