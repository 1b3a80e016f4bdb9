/*
 * portable.h: primitives in plain C, for the kernels whose instruction set has nothing better.
 */
#ifndef HAUL_PORTABLE_H
#define HAUL_PORTABLE_H

#include "core/base.h"

haul_inline uint64_t
prefix_xor_by_shifts(uint64_t mask)
{
    mask ^= mask << 1;
    mask ^= mask << 2;
    mask ^= mask << 4;
    mask ^= mask << 8;
    mask ^= mask << 16;
    return mask ^ mask << 32;
}

/* Four at a time whether or not there are four, which keeps the loop's exit predictable. */
haul_inline void
write_positions_by_bits(uint32_t *out, uint64_t mask, uint32_t base)
{
    do
    {
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++)
        {
            out[i] = base + (uint32_t) __builtin_ctzll(mask | UINT64_C(1) << 63);
            mask &= mask - 1;
        }
        out += 4;
    } while (mask != 0);
}

#endif
