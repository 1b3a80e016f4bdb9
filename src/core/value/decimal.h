/*
 * decimal.h: a numeric value taken apart, for the cases that the quick converters leave.
 *
 * A stored numeric is a 16-bit header, in the long form a 16-bit weight too, and then limbs:
 * numbers from 0 to 9999 in 16 bits each, which the server calls digits in base NBASE.  The first
 * limb counts 10000^weight, neither the first nor the last is zero, and zero itself has no limbs,
 * no sign and a weight of 0.  See NumericChoice in the server's numeric.c.
 */
#ifndef HAUL_DECIMAL_H
#define HAUL_DECIMAL_H

#include "core/value/convert.h"

/* The top bits of the long header, which are also the binary form's sign field. */
#define HAUL_NUMERIC_POSITIVE 0x0000
#define HAUL_NUMERIC_NEGATIVE 0x4000
#define HAUL_NUMERIC_NAN 0xC000
#define HAUL_NUMERIC_INFINITY 0xD000
#define HAUL_NUMERIC_MINUS_INFINITY 0xF000
#define HAUL_NUMERIC_KIND 0xC000
#define HAUL_NUMERIC_MAX_SCALE 0x3FFF

/* The short header: two bits that mark it, the sign, six of scale and seven of weight. */
#define HAUL_NUMERIC_SHORT 0x8000
#define HAUL_NUMERIC_SHORT_SIGN_SHIFT 13
#define HAUL_NUMERIC_SHORT_SCALE_SHIFT 7

haul_inline uint16_t
haul_numeric_short_header(bool negative, uint32_t scale, int32_t weight)
{
    return (uint16_t) (HAUL_NUMERIC_SHORT | (uint32_t) negative << HAUL_NUMERIC_SHORT_SIGN_SHIFT |
                       scale << HAUL_NUMERIC_SHORT_SCALE_SHIFT | ((uint32_t) weight & 0x7F));
}

haul_inline uint32_t
haul_numeric_short_scale(uint32_t header)
{
    return header >> HAUL_NUMERIC_SHORT_SCALE_SHIFT & 0x3F;
}

/* The weight in a short header.  XOR and subtraction of the sign bit extend its seven bits. */
haul_inline int32_t
haul_numeric_short_weight(uint32_t header)
{
    return (int32_t) ((header & 0x7F) ^ 0x40) - 0x40;
}

haul_inline bool
haul_numeric_has_typmod(int32_t typmod)
{
    return typmod >= HAUL_VARLENA_HEADER;
}

/* The s of numeric(p, s): eleven bits with a sign, as in numeric_typmod_scale(). */
haul_inline int32_t
haul_numeric_typmod_scale(int32_t typmod)
{
    return (((typmod - HAUL_VARLENA_HEADER) & 0x7FF) ^ 0x400) - 0x400;
}

/* p - s: how many digits may stand before the point.  It may be negative. */
haul_inline int32_t
haul_numeric_typmod_whole(int32_t typmod)
{
    return ((typmod - HAUL_VARLENA_HEADER) >> 16) - haul_numeric_typmod_scale(typmod);
}

/* The most limbs of a value that is converted here.  Longer values are left to the server. */
#define HAUL_DECIMAL_LIMBS 256

/* The counterpart of the server's NumericVar. */
typedef struct haul_decimal
{
    uint32_t sign;                      /* one of the first five constants above */
    int32_t weight;                     /* the first limb counts 10000^weight */
    int32_t scale;                      /* how many digits are shown after the point */
    int32_t count;                      /* of limbs */
    uint16_t limbs[HAUL_DECIMAL_LIMBS]; /* zeros at either end are allowed */
} haul_decimal;

/* The most bytes that haul_decimal_pack() writes. */
haul_inline size_t
haul_decimal_size(const haul_decimal *value)
{
    return 4 + 2 * (size_t) value->count;
}

/*
 * Reads a sign, digits with perhaps a point, and perhaps an exponent.  Compare set_var_from_str().
 * Returns false for any other text, or one too long for a haul_decimal.
 */
bool haul_decimal_read(haul_decimal *value, const char *text, size_t length);

/*
 * Applies typmod and writes the stored form, as apply_typmod() and make_result() do.  Returns the
 * end of that, or NULL if the server would raise an error.
 */
char *haul_decimal_pack(haul_decimal *value, int32_t typmod, char *to);

/* Takes a stored numeric apart.  False if it is damaged or too long. */
bool haul_decimal_unpack(haul_decimal *value, const char *data, size_t length);

/* The most bytes that haul_decimal_write() needs for the value. */
size_t haul_decimal_text_size(const haul_decimal *value);

/*
 * Writes a finite value's text, as get_str_from_var() does, and returns its end.  The caller
 * provides haul_decimal_text_size() bytes.
 */
char *haul_decimal_write(const haul_decimal *value, char *to);

/* ---- Comparing stored values ---- */

#define HAUL_THREE_WAY(a, b) (((a) > (b)) - ((a) < (b)))

/* A stored numeric with its header decoded, and its limbs left in place. */
typedef struct haul_numeric_parts
{
    int sign; /* -1, 0 or 1; or -2, 2 and 3 for minus infinity, infinity and NaN */
    int32_t weight;
    const char *limbs;
    size_t bytes; /* of the limbs */
} haul_numeric_parts;

haul_inline haul_numeric_parts
haul_numeric_parts_of(const haul_cell *cell)
{
    uint32_t header = haul_read16(cell->data);
    size_t bytes = (size_t) cell->length - 2;

    if (haul_likely((header & HAUL_NUMERIC_KIND) == HAUL_NUMERIC_SHORT))
        return (haul_numeric_parts){(bytes > 0) -
                                        2 * (int) (header >> HAUL_NUMERIC_SHORT_SIGN_SHIFT & 1),
                                    haul_numeric_short_weight(header), cell->data + 2, bytes};
    if (header == HAUL_NUMERIC_NAN)
        return (haul_numeric_parts){.sign = 3};
    if ((header & HAUL_NUMERIC_KIND) == HAUL_NUMERIC_NAN)
        return (haul_numeric_parts){.sign = header == HAUL_NUMERIC_INFINITY ? 2 : -2};
    return (haul_numeric_parts){(header & HAUL_NUMERIC_NEGATIVE) != 0 ? -1 : bytes > 2,
                                (int16_t) haul_read16(cell->data + 2), cell->data + 4, bytes - 2};
}

/* Relies on there being no zero limb at either end.  Compare cmp_numerics(). */
haul_inline int
haul_compare_numerics(const haul_cell *first, const haul_cell *second)
{
    haul_numeric_parts a = haul_numeric_parts_of(first);
    haul_numeric_parts b = haul_numeric_parts_of(second);

    if (a.sign != b.sign)
        return HAUL_THREE_WAY(a.sign, b.sign);
    if (a.weight != b.weight)
        return a.sign * HAUL_THREE_WAY(a.weight, b.weight);
    for (size_t at = 0; at < haul_min(a.bytes, b.bytes); at += 2)
        if (haul_read16(a.limbs + at) != haul_read16(b.limbs + at))
            return a.sign * HAUL_THREE_WAY(haul_read16(a.limbs + at), haul_read16(b.limbs + at));
    return a.sign * HAUL_THREE_WAY(a.bytes, b.bytes);
}

#endif
