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
