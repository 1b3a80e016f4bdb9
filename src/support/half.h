/*
 * half.h: floats of 16 bits, which have a sign, 5 bits of exponent with a bias of 15, and 10 bits
 * of fraction.
 */
#ifndef HAUL_HALF_H
#define HAUL_HALF_H

#include "support/bytes.h"

/* The exponent's bits, which are all set in an infinity or a NaN. */
#define HAUL_HALF_EXPONENT 0x7C00

/* The value of a half, which a float always holds exactly. */
haul_inline float
haul_half_to_float(uint16_t half)
{
    uint32_t sign = (uint32_t) (half & 0x8000) << 16;
    uint32_t magnitude = half & 0x7FFF;
    float value = (float) magnitude * 0x1p-24F; /* right if the exponent is 0 */
    uint32_t bits = haul_read32(&value);

    /* A float's bias is greater by 112, and its largest exponent by 224. */
    if (magnitude >= 0x400)
        bits = (magnitude << 13) + ((magnitude >= HAUL_HALF_EXPONENT ? 224U : 112U) << 23);
    haul_write32(&value, bits | sign);
    return value;
}

/* The half nearest to a float, with ties to even.  One that is too large, or NaN, gives infinity.
 */
haul_inline uint16_t
haul_float_to_half(float value)
{
    uint32_t sign = haul_read32(&value) >> 16 & 0x8000;
    uint32_t magnitude = haul_read32(&value) & INT32_MAX;

    /* Below 2^-14, halves are 2^-24 apart.  So are floats from 0.5 on, so this sum rounds. */
    if (magnitude < 113U << 23)
    {
        float sum = __builtin_fabsf(value) + 0.5F;

        return (uint16_t) (sign | (haul_read32(&sum) & 0x7FF));
    }
    magnitude = (magnitude - (112U << 23) + 0xFFF + (magnitude >> 13 & 1)) >> 13;
    return (uint16_t) (sign | haul_min(magnitude, HAUL_HALF_EXPONENT));
}

#endif
