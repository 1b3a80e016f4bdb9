/*
 * compare.h: compares two operands.  A caller that passes a constant haul_order gets a loop of its
 * own for each.
 */
#ifndef HAUL_EXPRESSION_COMPARE_H
#define HAUL_EXPRESSION_COMPARE_H

#include <math.h>

#include "core/value/decimal.h"
#include "support/digits.h"

typedef enum haul_order
{
    HAUL_ORDER_INTEGER,
    HAUL_ORDER_FLOAT,
    HAUL_ORDER_NUMERIC,
    HAUL_ORDER_BYTES
} haul_order;

#define HAUL_THREE_WAY(a, b) (((a) > (b)) - ((a) < (b)))

haul_inline haul_order
haul_order_of(haul_type type)
{
    switch (type)
    {
        case HAUL_TYPE_FLOAT4:
        case HAUL_TYPE_FLOAT8:
            return HAUL_ORDER_FLOAT;
        case HAUL_TYPE_NUMERIC:
            return HAUL_ORDER_NUMERIC;
        case HAUL_TYPE_TEXT:
        case HAUL_TYPE_VARCHAR:
        case HAUL_TYPE_BPCHAR:
        case HAUL_TYPE_BYTEA:
        case HAUL_TYPE_UUID:
            return HAUL_ORDER_BYTES;
        default:
            return HAUL_ORDER_INTEGER;
    }
}

/* NaN equals itself and is above everything else.  Compare float8_cmp_internal(). */
haul_inline int
haul_compare_floats(double a, double b)
{
    if (haul_unlikely(isunordered(a, b)))
        return (isnan(a) != 0) - (isnan(b) != 0);
    return HAUL_THREE_WAY(a, b);
}

/* The first eight bytes are compared as a number, which usually settles the matter. */
haul_inline int
haul_compare_bytes(const haul_cell *a, const haul_cell *b)
{
    size_t shorter = haul_min(a->length, b->length);
    uint64_t mask = haul_low_bytes[haul_min(shorter, 8)];
    uint64_t start_a = __builtin_bswap64(haul_read64(a->data) & mask);
    uint64_t start_b = __builtin_bswap64(haul_read64(b->data) & mask);
    int order = HAUL_THREE_WAY(start_a, start_b);

    if (shorter > 8 && order == 0)
    {
        int rest = memcmp(a->data + 8, b->data + 8, shorter - 8);

        order = HAUL_THREE_WAY(rest, 0);
    }
    return order != 0 ? order : HAUL_THREE_WAY(a->length, b->length);
}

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

/* Returns -1, 0 or 1. */
haul_inline int
haul_compare_in_order(haul_order order, const haul_cell *a, const haul_cell *b)
{
    if (order == HAUL_ORDER_INTEGER)
        return HAUL_THREE_WAY(a->word, b->word);
    if (order == HAUL_ORDER_FLOAT)
        return haul_compare_floats(a->real, b->real);
    return order == HAUL_ORDER_NUMERIC ? haul_compare_numerics(a, b) : haul_compare_bytes(a, b);
}

#endif
