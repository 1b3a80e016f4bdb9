/*
 * numeric.h: the quick conversions of numeric, which jsonb's numbers use too.
 *
 * They serve values with up to eight digits on either side of the point.  Those are four groups,
 * which fit one word, so that dropping the zero groups at either end takes no loop.
 */
#ifndef HAUL_NUMERIC_H
#define HAUL_NUMERIC_H

#include "core/value/decimal.h"
#include "core/value/digits.h"

#define HAUL_SMALL_NUMERIC_SIZE 10
#define HAUL_SMALL_NUMERIC_TEXT_SIZE 18

/* Stores the four groups that start with that of weight 1, and returns the end. */
haul_inline char *
haul_pack_small_numeric(uint64_t groups, bool negative, uint32_t scale, char *to)
{
    /* Zero gets the weight 0 from this bit, and loses its one group below. */
    uint64_t nonzero = groups | (uint64_t) (groups == 0) << 16;
    uint32_t first = (uint32_t) __builtin_ctzll(nonzero) / 16;
    uint32_t last = (uint32_t) (63 ^ __builtin_clzll(groups | 1)) / 16;

    haul_store16(to,
                 haul_numeric_short_header(negative & (groups != 0), scale, 1 - (int32_t) first));
    haul_store64(to + 2, groups >> 16 * first);
    return to + (size_t) (4 + 2 * last - 2 * first);
}

/* Returns the end of the stored form, or NULL if the text is not that simple or needs rounding. */
haul_inline char *
haul_parse_small_numeric(const char *text, size_t length, int32_t typmod, char *to)
{
    bool limited = haul_numeric_has_typmod(typmod);
    int32_t scale = limited ? haul_numeric_typmod_scale(typmod) : 8;
    int32_t allowed = limited ? haul_numeric_typmod_whole(typmod) : 8;
    bool negative = text[0] == '-';
    size_t before;
    size_t after;
    uint64_t whole;
    uint64_t fraction;
    bool pointed;

    if (scale < 0 || scale > 63 || allowed < 0 || length <= negative)
        return NULL;
    text += negative;
    length -= negative;
    before = haul_min(haul_leading_digits(haul_load_digits(text)), length);
    pointed = before < length;
    after = length - before - pointed;
    if ((before == 0) | (pointed & (text[before] != '.')) || after > haul_min((size_t) scale, 8))
        return NULL;
    whole = haul_load_last_digits(text, before);
    fraction = haul_load_digits(text + before + 1) & haul_low_bytes[after];
    if ((haul_non_digits(fraction) | (whole & haul_low_bytes[8 - haul_min((size_t) allowed, 8)])) !=
        0)
        return NULL;
    whole = haul_digit_groups(whole);
    fraction = haul_digit_groups(fraction);
    return haul_pack_small_numeric((uint32_t) (whole | whole >> 16) | (fraction | fraction >> 16)
                                                                          << 32,
                                   negative, limited ? (uint32_t) scale : (uint32_t) after, to);
}

/* Points the cell, a stored numeric, at its text somewhere in room. */
haul_inline bool
haul_print_small_numeric(haul_cell *cell, char *room)
{
    const uint64_t halves = UINT64_C(0x0000FFFF0000FFFF);
    uint32_t header = haul_load16(cell->data);
    uint32_t scale = haul_numeric_short_scale(header);
    size_t skipped = (1 - header) & 0x7F; /* groups between weight 1 and the first */
    size_t size = (size_t) cell->length - 2;
    uint64_t groups;
    uint64_t whole;
    uint64_t fraction;
    char *start;

    if ((header & HAUL_NUMERIC_KIND) != HAUL_NUMERIC_SHORT || scale > 8 || skipped > 3 ||
        size > 8 - 2 * skipped)
        return false;
    groups = (haul_load64(cell->data + 2) & haul_low_bytes[size]) << 16 * skipped;
    whole = (uint32_t) groups;
    fraction = groups >> 32;
    whole = haul_groups_digits((whole | whole << 16) & halves);
    fraction = haul_groups_digits((fraction | fraction << 16) & halves);
    haul_store64(room + 1, whole | HAUL_ZEROS);
    room[9] = '.';
    haul_store64(room + 10, fraction | HAUL_ZEROS);
    start = room + haul_leading_zeros(whole);
    *start = '-';
    return haul_cell_set(cell, start + (~header >> HAUL_NUMERIC_SHORT_SIGN_SHIFT & 1),
                         room + 9 + (scale > 0) + scale);
}

#endif
