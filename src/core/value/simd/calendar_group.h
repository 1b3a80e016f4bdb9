/*
 * calendar_group.h: the steps of calendar.h for four cells at a time; see group.h.
 *
 * Most numbers here are below 2^15, in the low pair of a quad, which lets SSE2 multiply them.
 */
#ifndef HAUL_CALENDAR_GROUP_H
#define HAUL_CALENDAR_GROUP_H

#include "support/calendar.h"
#include "core/value/simd/group.h"

haul_inline haul_quads
haul_times(haul_quads small, int32_t factor)
{
    return haul_join_pairs((haul_pairs) small, factor);
}

haul_inline haul_quads
haul_over(haul_quads small, uint16_t divisor)
{
    return (haul_quads) ((haul_pairs) small / divisor);
}

/* The century, year, month and day of two cells, as pairs. */
haul_inline haul_words
haul_read_two_dates(const haul_cell *cells, haul_words *wrong)
{
    haul_words head = haul_load_two(cells[0].data, cells[1].data) ^ haul_load64("0000-00-");
    haul_words tail = haul_load_two(cells[0].data + 2, cells[1].data + 2) ^ haul_load64("00-00-00");

    *wrong |= haul_excess(head, UINT64_C(0x0009090009090909)) |
              haul_excess(tail, UINT64_C(0x0909000909000909));
    return (haul_words) haul_digit_pair_values((head & UINT32_MAX) | (head >> 40) << 32 |
                                               (tail >> 48) << 48);
}

/* The dates that the cells start with.  Sets bits of *wrong for a bad one, and for a leap day. */
haul_inline haul_quads
haul_read_four_dates(const haul_cell *cells, haul_words *wrong)
{
    haul_words first = haul_read_two_dates(cells, wrong);
    haul_words second = haul_read_two_dates(cells + 2, wrong);
    haul_quads year = haul_join_pairs((haul_pairs) haul_low_quads(first, second), 100);
    haul_quads month = haul_high_quads(first, second) & 0xFFFF;
    haul_quads day = haul_high_quads(first, second) >> 16;
    haul_quads early = month < 3;
    haul_quads century;

    *wrong |= (haul_words) ((year == 0) | (month == 0) | (month > 12) | (day == 0) |
                            (day > (30 | (month ^ month >> 3)) + ((month == 2) & -2)));
    year += early;
    month += early & 12;
    century = (haul_quads) (haul_multiply_high((haul_pairs) year, 5243) >> 3);
    day += (haul_times(month, 979) - 2919) >> 5; /* the days from March 1 */
    day += (haul_times(year, 1461) >> 2) - century + (century >> 2);
    return day - 1 + HAUL_MARCH_OF_YEAR_0;
}

/* The seconds of four clocks, whose text is in first and second. */
haul_inline haul_quads
haul_read_four_clocks(haul_words first, haul_words second, haul_words *wrong)
{
    haul_words both[2] = {first, second};
    haul_quads minutes;

    HAUL_UNROLLED
    for (size_t i = 0; i < 2; i++)
    {
        haul_words digits = both[i] ^ haul_load64("00:00:00");

        *wrong |= haul_excess(digits, UINT64_C(0x0905000905000909));
        both[i] = (haul_words) haul_digit_pair_values(
            (digits & 0xFFFF) | (digits >> 8 & 0xFFFF0000) | (digits >> 48) << 32);
    }
    minutes = haul_join_pairs((haul_pairs) haul_low_quads(both[0], both[1]), 60);
    *wrong |= (haul_words) (minutes >= 24 * 60);
    return haul_times(minutes, 60) + haul_high_quads(both[0], both[1]);
}

/* The digit word of each cell, from four quads of numbers below 100. */
haul_inline void
haul_spell_pairs(haul_quads a, haul_quads b, haul_quads c, haul_quads d, haul_words digits[2])
{
    haul_join_quads(a | b << 16, c | d << 16, digits);
    digits[0] = (haul_words) haul_pair_digits((haul_pairs) digits[0]);
    digits[1] = (haul_words) haul_pair_digits((haul_pairs) digits[1]);
}

/* Writes days from HAUL_FIRST_DAY up to HAUL_END_DAY, stride bytes apart. */
haul_inline void
haul_write_four_dates(char *to, size_t stride, haul_quads days)
{
    haul_quads quarters = 4 * (days - HAUL_MARCH_OF_YEAR_0) + 3;
    haul_quads century = (haul_quads) ((haul_unsigned_quads) quarters / HAUL_DAYS_PER_400_YEARS);
    haul_quads in_century = (quarters - haul_times(7 * century, HAUL_DAYS_PER_400_YEARS / 7)) | 3;
    haul_quads year = (haul_quads) ((haul_unsigned_quads) in_century / 1461);
    haul_quads in_year = (in_century - haul_times(year, 1461)) >> 2;
    haul_quads scaled = haul_times(in_year, 2141) + 197913;
    haul_quads next_year = in_year >= 306;
    haul_quads next_century = next_year & (year == 99);
    haul_words digits[2];

    haul_spell_pairs(century - next_century, (year - next_year) & ~next_century,
                     (scaled >> 16) - (next_year & 12), haul_over(scaled & 0xFFFF, 2141) + 1,
                     digits);
    HAUL_UNROLLED
    for (size_t i = 0; i < HAUL_GROUP_SIZE; i++, to += stride)
    {
        haul_words two = digits[i / 2];
        haul_words head = (two & UINT32_MAX) | (two << 8 & UINT64_C(0x00FFFF0000000000));

        haul_store64(to + 2, (two | HAUL_ZEROS)[i % 2]);
        haul_store64(to, (head | haul_load64("0000-00-"))[i % 2]);
    }
}

/* The same for the seconds of a day. */
haul_inline void
haul_write_four_clocks(char *to, size_t stride, haul_quads seconds)
{
    haul_quads minutes = haul_over(seconds >> 2, 15);
    haul_quads hours = haul_over(minutes, 60);
    haul_words digits[2];

    haul_spell_pairs(hours, minutes - haul_times(hours, 60), (haul_quads){0},
                     seconds - haul_times(minutes, 60), digits);
    HAUL_UNROLLED
    for (size_t i = 0; i < HAUL_GROUP_SIZE; i++, to += stride)
    {
        haul_words minute = digits[i / 2] & 0xFFFF0000;

        haul_store64(to, ((digits[i / 2] ^ minute) | minute << 8 | haul_load64("00:00:00"))[i % 2]);
    }
}

#endif
