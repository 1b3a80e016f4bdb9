/*
 * float_text.h: floats in plain decimal notation (no exponent), as nearly all are written.
 *
 * Both directions use exact integer arithmetic, and refuse whatever would need more than that.
 */
#ifndef HAUL_FLOAT_TEXT_H
#define HAUL_FLOAT_TEXT_H

#include "core/value/simd/group.h"

#include <float.h>
#include <math.h>

/* The server prints no exponent from the first of these up to 10^FLT_DIG or 10^DBL_DIG. */
#define HAUL_SMALLEST_PLAIN 1e-4
#define HAUL_PLAIN_FLOAT4_LIMIT 1e6
#define HAUL_PLAIN_FLOAT8_LIMIT 1e15

/* A decimal number: digits / 10^places. */
typedef struct haul_plain_number
{
    uint64_t digits;
    size_t places;
    size_t count;    /* of the digits, leading zeros included */
    size_t negative; /* 1 or 0 */
} haul_plain_number;

/*
 * Returns the value of 9 to 19 digits, and makes *wrong non-zero if a byte is no digit.  The last
 * sixteen are taken as two words of eight, and any before those as a third.
 */
haul_inline uint64_t
haul_read_many_digits(const char *text, size_t count, uint64_t *wrong)
{
    size_t extra = count > 16 ? count - 16 : 0;
    uint64_t first = haul_read_digits(text) * haul_to_last_bytes[extra];
    haul_words rest = {haul_read_last_digits(text + extra, count - extra - 8),
                       haul_read_digits(text + count - 8)};
    haul_words values =
        (haul_words) haul_join_pairs(haul_vector_digits_to_limbs(rest, (haul_words){first}), 10000);

    *wrong |= haul_non_digits(first) | !haul_is_zero(haul_excess(rest, HAUL_EACH_BYTE(9)));
    return (values[1] * 100000000 + (uint32_t) values[0]) * 100000000 + (values[0] >> 32);
}

/*
 * Reads an optional minus sign, 1 to 8 digits, and perhaps a point and more digits.  Returns false
 * for anything else, and if the digits together might not fit in 64 bits.
 */
haul_inline bool
haul_read_plain_number(const haul_cell *cell, haul_plain_number *number)
{
    size_t negative = haul_is_minus(cell->data[0]);
    const char *text = cell->data + negative;
    size_t length = cell->length - negative;
    size_t before = haul_before_point(text, length);
    size_t after = length - haul_min(before + 1, length);
    uint64_t whole = haul_read_last_digits(text, before);
    uint64_t wrong = haul_non_digits(whole);
    uint64_t fraction;

    if (before - 1 >= 8 || after > 19)
        return false;
    whole = haul_digits_value(whole);
    if (after <= 8)
    {
        fraction = haul_read_digits(text + before + 1) * haul_to_last_bytes[after];
        wrong |= haul_non_digits(fraction);
        fraction = haul_digits_value(fraction);
    }
    else if (whole < haul_powers_of_ten[19 - after])
        fraction = haul_read_many_digits(text + before + 1, after, &wrong);
    else
        return false;
    *number = (haul_plain_number){whole * haul_powers_of_ten[after] + fraction, after,
                                  before + after, negative};
    return wrong == 0;
}

/*
 * Finds the shortest decimal that is nearer to mantissa / 2^halvings than to the floats around it.
 * places is chosen so that floats lie between 1 and 10 units of the last place apart.  Then at most
 * one multiple of ten units is near enough, and it is the shortest; failing that, the nearest unit.
 * Ties, and powers of two with their nearer neighbour below, are refused if they would matter.
 */
haul_inline bool
haul_shortest_decimal(uint64_t mantissa, uint32_t halvings, haul_plain_number *number)
{
    uint32_t places = ((halvings * 78913) >> 18) + 1; /* 78913 / 2^18 is log10(2) */
    uint32_t shift = halvings - places;

    /*
     * Times 10^places, the value is mantissa * 5^places / 2^shift.  So in fixed point, with `shift`
     * bits of fraction, a unit of the last place is 2^shift and floats are 5^places apart.
     */
    uint64_t spacing = (haul_powers_of_ten[places - 1] >> (places - 1)) * 5;
    uint64_t unit = UINT64_C(1) << shift;
    unsigned __int128 scaled = (unsigned __int128) mantissa * spacing;
    uint64_t units = (uint64_t) (scaled >> (shift & 63));
    uint64_t rest = (uint64_t) scaled & (unit - 1);
    uint64_t tens = units / 10 * 10;
    uint64_t past_ten = (units - tens) * unit + rest;

    /* All ones if the multiple of ten below, or above, is less than half a spacing away. */
    uint64_t down = (uint64_t) ((int64_t) (2 * past_ten - spacing) >> 63);
    uint64_t up = (uint64_t) ((int64_t) (2 * (10 * unit - past_ten) - spacing) >> 63);
    uint64_t nearest = units + (rest >> (shift - 1));

    /* Chooses without a branch, which the digits of real data would make unpredictable. */
    number->digits = nearest ^ ((nearest ^ (tens + (up & 10))) & (down | up));
    number->places = places;
    return 2 * rest != unit && ((mantissa & (mantissa - 1)) != 0 || past_ten == 0);
}

/* Room for 20 places and, before them, a sign, a point and a whole part stored eight at a time. */
#define HAUL_PLAIN_NUMBER_ROOM 40

/*
 * Points the cell at the text of a number of up to 17 digits and 20 places, somewhere in room.
 * whole is the part before the point.  The fraction is written first, against the end of room, and
 * is cut after its last digit that is not zero; the whole part goes before it.
 */
haul_inline bool
haul_write_plain_number(const haul_plain_number *number, uint64_t whole, haul_cell *cell,
                        char *room)
{
    const uint64_t word = 100000000;
    uint64_t fraction = number->digits - whole * haul_powers_of_ten[haul_min(number->places, 19)];
    uint64_t upper = fraction / word;
    haul_words digits = {haul_value_digits((uint32_t) (upper % word)),
                         haul_value_digits((uint32_t) (fraction % word))};
    uint32_t nonzero = haul_top_bits((haul_signed_bytes) digits > 0);
    char *last_sixteen = room + HAUL_PLAIN_NUMBER_ROOM - 16;
    char *point = room + HAUL_PLAIN_NUMBER_ROOM - number->places - 1;
    char *end = last_sixteen + (31 ^ __builtin_clz(nonzero << 1 | 1));

    haul_write64(last_sixteen - 8, HAUL_ZEROS | upper / word << 56);
    haul_write_vector(last_sixteen, (haul_bytes) (digits | HAUL_ZEROS));
    *point = '.';
    return haul_cell_set(cell, haul_put_before(point, whole, number->negative),
                         fraction == 0 ? point : end);
}

/*
 * Prints a value that is below limit and needs no exponent, with the fewest digits that read back
 * the same.  precision is the bits of the type's mantissa: a real has the bits of a double whose
 * last ones are zero, so one routine serves both.
 */
haul_inline bool
haul_print_plain(haul_cell *cell, double value, int precision, double limit, char *room)
{
    const int stored_bits = DBL_MANT_DIG - 1;
    double magnitude = fabs(value);
    uint64_t bits = haul_read64(&magnitude);
    uint64_t mantissa = (bits & ((UINT64_C(1) << stored_bits) - 1)) | UINT64_C(1) << stored_bits;
    int exponent = (int) (bits >> stored_bits) - (DBL_MAX_EXP - 1);
    haul_plain_number number = {.negative = haul_read64(&value) >> 63};

    return magnitude >= HAUL_SMALLEST_PLAIN && magnitude < limit &&
           haul_shortest_decimal(mantissa >> (DBL_MANT_DIG - precision),
                                 (uint32_t) (precision - 1 - exponent), &number) &&
           haul_write_plain_number(&number, (uint64_t) (int64_t) magnitude, cell, room);
}

#endif
