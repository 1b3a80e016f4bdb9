/*
 * portable.h: primitives in plain C, for the kernels whose instruction set has nothing better.
 * Those kernels run on every processor that they are built for.
 */
#ifndef HAUL_PORTABLE_H
#define HAUL_PORTABLE_H

#include "core/base.h"

/* After the shift by n, each bit is the parity of the 2n bits that end with it. */
haul_inline uint64_t
prefix_xor(uint64_t mask)
{
    mask ^= mask << 1;
    mask ^= mask << 2;
    mask ^= mask << 4;
    mask ^= mask << 8;
    mask ^= mask << 16;
    return mask ^ mask << 32;
}

/*
 * Takes the lowest set bit off the mask until none is left.  It writes four entries at a time
 * whether or not there are four, which keeps the loop's exit predictable.  Bit 63 is added only
 * because counting the trailing zeros of 0 is undefined.
 */
haul_inline void
write_positions(uint32_t *out, uint64_t mask, uint32_t base)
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

static inline bool
kernel_supported(void)
{
    return true;
}

#endif
