/*
 * numeric.h: the quick conversions of numeric, which jsonb's numbers use too.
 *
 * They serve "small" values, with up to eight digits on either side of the point.  Those are four
 * limbs (see decimal.h), with the weights 1, 0, -1 and -2, which fit one word.  The stored form has
 * no zero limbs at either end.  So all four are written, and a table says where the header goes and
 * how long the value is:
 *
 *     123.45   ->   0000 0123 4500 0000   ->   header 0123 4500
 */
#ifndef HAUL_NUMERIC_H
#define HAUL_NUMERIC_H

#include "core/value/decimal.h"
#include "core/value/simd/group.h"

/* The room for a short header and four limbs; and for a sign, sixteen digits and a point. */
#define HAUL_SMALL_NUMERIC_SIZE 10
#define HAUL_SMALL_NUMERIC_TEXT_SIZE 18

/* Which part of the room is the stored value. */
typedef struct haul_small_layout
{
    uint16_t header; /* with the weight alone */
    uint8_t start;   /* where the header goes, if the four limbs are at offset 2 */
    uint8_t length;
} haul_small_layout;

/* The layout when `first` and `last` are the outermost limbs that are not zero. */
#define HAUL_SMALL_LAYOUT(first, last)                                                             \
    {                                                                                              \
        HAUL_NUMERIC_SHORT | ((1 - (first)) & 0x7F), 2 * (first), 4 + 2 * ((last) - (first))       \
    }

/* By which of the four limbs are not zero, the first in the lowest bit. */
static const haul_small_layout haul_small_layouts[16] = {
    {HAUL_NUMERIC_SHORT, 0, 2}, HAUL_SMALL_LAYOUT(0, 0), HAUL_SMALL_LAYOUT(1, 1),
    HAUL_SMALL_LAYOUT(0, 1),    HAUL_SMALL_LAYOUT(2, 2), HAUL_SMALL_LAYOUT(0, 2),
    HAUL_SMALL_LAYOUT(1, 2),    HAUL_SMALL_LAYOUT(0, 2), HAUL_SMALL_LAYOUT(3, 3),
    HAUL_SMALL_LAYOUT(0, 3),    HAUL_SMALL_LAYOUT(1, 3), HAUL_SMALL_LAYOUT(0, 3),
    HAUL_SMALL_LAYOUT(2, 3),    HAUL_SMALL_LAYOUT(0, 3), HAUL_SMALL_LAYOUT(1, 3),
    HAUL_SMALL_LAYOUT(0, 3)};

/* A byte for each limb: all ones if it is not zero. */
haul_inline haul_signed_bytes
haul_nonzero_limbs(haul_pairs first, haul_pairs second)
{
    return (haul_signed_bytes) haul_narrow((haul_pairs) ((haul_signed_pairs) first > 0) >> 8,
                                           (haul_pairs) ((haul_signed_pairs) second > 0) >> 8);
}

/*
 * Writes the limbs, and the header before the first that is not zero.  `nonzero` is the index for
 * haul_small_layouts[], and `bits` the header's sign and scale.  Returns the stored value.
 */
haul_inline haul_cell
haul_place_small_numeric(uint64_t limbs, uint32_t nonzero, uint32_t bits, char *room)
{
    const haul_small_layout *layout = &haul_small_layouts[nonzero];
    haul_cell stored = {.data = room + layout->start, .length = layout->length};

    haul_write64(room + 2, limbs);
    haul_write16(room + layout->start, (uint16_t) (layout->header | bits));
    return stored;
}

/* Points the cell at the stored form of the first four limbs.  Zero loses its sign. */
haul_inline bool
haul_set_small_numeric(haul_cell *cell, haul_pairs limbs, size_t negative, uint32_t scale_bits,
                       char *room)
{
    uint32_t nonzero = haul_top_bits(haul_nonzero_limbs(limbs, limbs)) & 15;

    /* (nonzero + 15) >> 4 is 1 unless all limbs are zero. */
    uint32_t sign = ((uint32_t) negative & (nonzero + 15) >> 4) << HAUL_NUMERIC_SHORT_SIGN_SHIFT;
    haul_cell stored =
        haul_place_small_numeric(((haul_words) limbs)[0], nonzero, scale_bits | sign, room);

    return haul_cell_set(cell, stored.data, stored.data + stored.length);
}

/* What a typmod lets the quick conversions take without rounding or overflow. */
typedef struct haul_small_limits
{
    uint64_t whole; /* a digit word: 9 where a digit before the point is allowed, else 0 */
    int32_t places; /* the most digits after it; negative if nothing can be taken */
    int32_t scale;  /* of the result; negative if that is the number of places given */
} haul_small_limits;

/* The limits for a typmod.  A short header has no room for a scale above 63. */
haul_inline haul_small_limits
haul_small_limits_of(int32_t typmod)
{
    int32_t scale = haul_numeric_typmod_scale(typmod);
    int32_t whole = haul_numeric_typmod_whole(typmod);

    if (!haul_numeric_has_typmod(typmod))
        return (haul_small_limits){HAUL_EACH_BYTE(9), 8, -1};
    if (scale < 0 || scale > 63 || whole < 0)
        return (haul_small_limits){0, -1, 0};
    return (haul_small_limits){whole == 0 ? 0
                                          : HAUL_EACH_BYTE(9) << (whole < 8 ? 64 - 8 * whole : 0),
                               scale < 8 ? scale : 8, scale};
}

/* The scale bits of the short header, for a value that was given with so many decimal places. */
haul_inline uint32_t
haul_small_scale_bits(haul_small_limits limits, size_t places)
{
    return (limits.scale < 0 ? (uint32_t) places : (uint32_t) limits.scale)
           << HAUL_NUMERIC_SHORT_SCALE_SHIFT;
}

/* Points the cell at its stored form, unless the text is not that simple or needs rounding. */
haul_inline bool
haul_parse_small_numeric(haul_cell *cell, haul_small_limits limits, char *room)
{
    size_t negative = haul_is_minus(cell->data[0]);
    const char *text = cell->data + negative;
    size_t length = cell->length - negative;
    size_t before = haul_before_point(text, length);
    size_t after = length - haul_min(before + 1, length);
    haul_words digits;

    if (before - 1 >= 8 || (int64_t) after > limits.places || after > 8)
        return false;
    digits = (haul_words){haul_read_last_digits(text, before),
                          haul_read_digits(text + before + 1) & haul_low_bytes[after]};
    return haul_is_zero(haul_excesses(digits, (haul_words){limits.whole, HAUL_EACH_BYTE(9)})) &&
           haul_set_small_numeric(cell, haul_vector_digits_to_limbs(digits, (haul_words){0}),
                                  negative, haul_small_scale_bits(limits, after), room);
}

/*
 * Points the cell, a stored numeric, at its text.  All sixteen digits and the point are written,
 * and the cell takes the part that is shown.  A minus sign is written in any case.
 */
haul_inline bool
haul_print_small_numeric(haul_cell *cell, char *room)
{
    uint32_t header = haul_read16(cell->data);
    uint32_t scale = haul_numeric_short_scale(header);
    size_t skipped = (1 - header) & 0x7F; /* limbs between weight 1 and the first */
    size_t size = (size_t) cell->length - 2;
    uint64_t limbs;
    haul_words digits[2];
    char *start;

    if ((header & HAUL_NUMERIC_KIND) != HAUL_NUMERIC_SHORT || scale > 8 || skipped > 3 ||
        size > 8 - 2 * skipped)
        return false;
    limbs = (haul_read64(cell->data + 2) & haul_low_bytes[size]) << 16 * skipped;
    haul_vector_limbs_to_digits((haul_pairs) (haul_words){limbs}, digits);
    haul_write64(room + 1, (digits[0] | HAUL_ZEROS)[0]);
    room[9] = '.';
    haul_write64(room + 10, (digits[0] | HAUL_ZEROS)[1]);
    start = room + haul_leading_zeros(digits[0][0]);
    *start = '-';

    /* (scale + 7) / 8 is 1 if the point is shown. */
    return haul_cell_set(cell, start + (~header >> HAUL_NUMERIC_SHORT_SIGN_SHIFT & 1),
                         room + 9 + (scale + 7) / 8 + scale);
}

#endif
