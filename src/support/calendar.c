/*
 * calendar.c: the rare cases of calendar.h, kept out of its callers' loops.
 */
#include "support/calendar.h"

const char *
haul_read_long_fraction(const char *at, const char *end, int64_t *micros)
{
    /* Adding this constant rounds a double to a whole number, half to even, as rint() does. */
    const double whole_numbers = 0x1p52;
    const char *start = at;
    uint64_t digits;
    volatile double scaled; /* rounded by itself, as on the server: no fused multiply-add */

    /* Both operands of the division are exact, so it gives what ParseFractionalSecond() gets. */
    if (!haul_take_digits(&at, end, 15, &digits))
        return NULL;
    scaled = (double) digits / (double) haul_powers_of_ten[at - start] * 1e6;
    *micros = (int64_t) (scaled + whole_numbers) - (int64_t) whole_numbers;
    return at;
}

char *
haul_write_far_date(char *to, int64_t days)
{
    /* The calendar repeats, so only the year differs from that of a day between 1600 and 2400. */
    char near[HAUL_DATE_LENGTH];
    int64_t year = days / HAUL_DAYS_PER_400_YEARS * 400;

    haul_write_date(near, (int32_t) (days % HAUL_DAYS_PER_400_YEARS));
    year += (int64_t) haul_digits_value(haul_read_last_digits(near, 4));
    year = year > 0 ? year : 1 - year;
    haul_write64(to, HAUL_ZEROS);
    to = haul_put_unsigned(to + (year < 10) + (year < 100) + (year < 1000), (uint64_t) year);
    memcpy(to, near + 4, HAUL_DATE_LENGTH - 4);
    return to + HAUL_DATE_LENGTH - 4;
}

char *
haul_write_era(char *to, int64_t days)
{
    haul_write32(to, haul_read32(" BC"));
    return days < HAUL_FIRST_DAY ? to + 3 : to;
}
