/*
 * calendar_group.h: the steps of support/calendar.h for four cells at a time; see group.h.
 *
 * The results are those of the server's date2j() and j2date(), counted from 2000-01-01.  Years
 * start on March 1 here, so that a leap day is the last of its year, and January and February are
 * months 13 and 14 of the year before.  Four years have 1461 days.
 *
 * Most numbers here are below 2^15, in the low pair of a quad, which lets SSE2 multiply them.
 */
#ifndef HAUL_CALENDAR_GROUP_H
#define HAUL_CALENDAR_GROUP_H

#include "support/calendar.h"
#include "core/value/simd/group.h"

/* Multiplies four numbers by a factor.  All five are below 2^15. */
haul_inline haul_quads
haul_multiply_small(haul_quads small, int32_t factor)
{
    return haul_join_pairs((haul_pairs) small, factor);
}

/* Divides four numbers below 2^16. */
haul_inline haul_quads
haul_divide_small(haul_quads small, uint16_t divisor)
{
    return (haul_quads) ((haul_pairs) small / divisor);
}

/*
 * The century, year, month and day of two cells that start with YYYY-MM-DD, as pairs.  The ten
 * bytes are read as two words that overlap.  After the XOR, a digit must be at most 9 and a hyphen
 * 0, which is what the bytes of the two limits say, from the lowest on.
 */
haul_inline haul_words
haul_read_two_dates(const haul_cell *cells, haul_words *wrong)
{
    haul_words head = haul_read_two(cells[0].data, cells[1].data) ^ haul_read64("0000-00-");
    haul_words tail = haul_read_two(cells[0].data + 2, cells[1].data + 2) ^ haul_read64("00-00-00");

    *wrong |= haul_excess(head, UINT64_C(0x0009090009090909)) |
              haul_excess(tail, UINT64_C(0x0909000909000909));
    return (haul_words) haul_digit_pair_values((head & UINT32_MAX) | (head >> 40) << 32 |
                                               (tail >> 48) << 48);
}

/*
 * The days from 2000-01-01 of the dates that four cells start with.  Sets bits of *wrong for a bad
 * date, and also for February 29, which is left to the quick part.
 */
haul_inline haul_quads
haul_read_four_dates(const haul_cell *cells, haul_words *wrong)
{
    haul_words first = haul_read_two_dates(cells, wrong);
    haul_words second = haul_read_two_dates(cells + 2, wrong);
    haul_quads year = haul_join_pairs((haul_pairs) haul_low_quads(first, second), 100);
    haul_quads month = haul_high_quads(first, second) & 0xFFFF;
    haul_quads day = haul_high_quads(first, second) >> 16;
    haul_quads early = month < 3; /* -1 for January and February */
    haul_quads century;

    /*
     * The lowest bit of month ^ month >> 3 is set for the months of 31 days, and the others are set
     * in 30 anyway.  February has two days less.
     */
    *wrong |= (haul_words) ((year == 0) | (month == 0) | (month > 12) | (day == 0) |
                            (day > (30 | (month ^ month >> 3)) + ((month == 2) & -2)));
    year += early;
    month += early & 12;

    /*
     * 5243 / 2^19 is 1/100.  979 / 32 is 30.6, the mean length of a month from March on, and 2919
     * makes the rounding give each month's first day, 0 for March.  The last sum counts a leap day
     * for every fourth year, takes it away for each century, and restores it for every fourth
     * century.
     */
    century = (haul_quads) (haul_multiply_high((haul_pairs) year, 5243) >> 3);
    day += (haul_multiply_small(month, 979) - 2919) >> 5;
    day += (haul_multiply_small(year, 1461) >> 2) - century + (century >> 2);
    return day - 1 + HAUL_MARCH_OF_YEAR_0;
}

/*
 * The seconds from midnight of four clocks, whose text HH:MM:SS is in the words of first and
 * second.  Sets bits of *wrong for a bad clock; the limit's bytes allow "99:59:59".
 */
haul_inline haul_quads
haul_read_four_clocks(haul_words first, haul_words second, haul_words *wrong)
{
    haul_words both[2] = {first, second};
    haul_quads minutes;

    HAUL_UNROLLED
    for (size_t i = 0; i < 2; i++)
    {
        haul_words digits = both[i] ^ haul_read64("00:00:00");

        *wrong |= haul_excess(digits, UINT64_C(0x0905000905000909));

        /* Closes up HHMMSS over the colons. */
        both[i] = (haul_words) haul_digit_pair_values(
            (digits & 0xFFFF) | (digits >> 8 & 0xFFFF0000) | (digits >> 48) << 32);
    }
    minutes = haul_join_pairs((haul_pairs) haul_low_quads(both[0], both[1]), 60);
    *wrong |= (haul_words) (minutes >= 24 * 60);
    return haul_multiply_small(minutes, 60) + haul_high_quads(both[0], both[1]);
}

/* The digit word aabbccdd of each of four cells, from numbers below 100. */
haul_inline void
haul_four_pairs_to_digits(haul_quads a, haul_quads b, haul_quads c, haul_quads d,
                          haul_words digits[2])
{
    haul_join_quads(a | b << 16, c | d << 16, digits);
    digits[0] = (haul_words) haul_pair_digits((haul_pairs) digits[0]);
    digits[1] = (haul_words) haul_pair_digits((haul_pairs) digits[1]);
}

/*
 * Writes four days as YYYY-MM-DD, stride bytes apart.  They lie from HAUL_FIRST_DAY up to
 * HAUL_END_DAY.
 *
 * Counted in quarter days, a century has a whole mean length, as many as 400 years have days, and
 * so has a year, 1461.  The + 3 and | 3 put the longer century and the leap year last.  In
 * `scaled`, a month is 2^16 and a day 2141, which is 2^16 / 30.6; 197913 starts the count in month
 * 3.  These are the forms of Neri and Schneider's "Euclidean affine functions".
 */
haul_inline void
haul_write_four_dates(char *to, size_t stride, haul_quads days)
{
    haul_quads quarters = 4 * (days - HAUL_MARCH_OF_YEAR_0) + 3;
    haul_quads century = (haul_quads) ((haul_unsigned_quads) quarters / HAUL_DAYS_PER_400_YEARS);

    /* The days of 400 years are too large a factor, but divisible by 7. */
    haul_quads in_century =
        (quarters - haul_multiply_small(7 * century, HAUL_DAYS_PER_400_YEARS / 7)) | 3;
    haul_quads year = (haul_quads) ((haul_unsigned_quads) in_century / 1461);
    haul_quads in_year = (in_century - haul_multiply_small(year, 1461)) >> 2;
    haul_quads scaled = haul_multiply_small(in_year, 2141) + 197913;
    haul_quads next_year = in_year >= 306; /* -1 in January and February: 306 days from March 1 */
    haul_quads next_century = next_year & (year == 99);
    haul_words digits[2];

    haul_four_pairs_to_digits(century - next_century, (year - next_year) & ~next_century,
                              (scaled >> 16) - (next_year & 12),
                              haul_divide_small(scaled & 0xFFFF, 2141) + 1, digits);
    HAUL_UNROLLED
    for (size_t i = 0; i < HAUL_GROUP_SIZE; i++, to += stride)
    {
        haul_words two = digits[i / 2];
        haul_words head = (two & UINT32_MAX) | (two << 8 & UINT64_C(0x00FFFF0000000000));

        /* YYYYMMDD two bytes on has the day in its place.  "YYYY-MM-" then overwrites the rest. */
        haul_write64(to + 2, (two | HAUL_ZEROS)[i % 2]);
        haul_write64(to, (head | haul_read64("0000-00-"))[i % 2]);
    }
}

/* Writes four times of day, given in seconds, as HH:MM:SS, stride bytes apart. */
haul_inline void
haul_write_four_clocks(char *to, size_t stride, haul_quads seconds)
{
    /* The seconds do not fit 16 bits, so they are divided by 4 and then by 15. */
    haul_quads minutes = haul_divide_small(seconds >> 2, 15);
    haul_quads hours = haul_divide_small(minutes, 60);
    haul_words digits[2];

    haul_four_pairs_to_digits(hours, minutes - haul_multiply_small(hours, 60), (haul_quads){0},
                              seconds - haul_multiply_small(minutes, 60), digits);
    HAUL_UNROLLED
    for (size_t i = 0; i < HAUL_GROUP_SIZE; i++, to += stride)
    {
        /* The digits are HHMM00SS, so only the minutes have to move, by one byte. */
        haul_words minute = digits[i / 2] & 0xFFFF0000;

        haul_write64(to, ((digits[i / 2] ^ minute) | minute << 8 | haul_read64("00:00:00"))[i % 2]);
    }
}

#endif
