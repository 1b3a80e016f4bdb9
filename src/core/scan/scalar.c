/*
 * scalar.c: the kernel for any processor, which works on eight bytes at a time in a 64-bit word.
 */
#include "core/scan/portable.h"

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))
#define TOP_BITS EACH_BYTE(0x80)

typedef const char *block;

haul_inline block
block_load(const char *data)
{
    return data;
}

/* Moves each byte's top bit into the low eight bits. */
haul_inline uint64_t
gather_top_bits(uint64_t word)
{
    return (word & TOP_BITS) * UINT64_C(0x0002040810204081) >> 56;
}

haul_inline uint64_t
block_equal(block bytes, uint8_t byte)
{
    uint64_t mask = 0;

#pragma GCC unroll 8
    for (int i = 0; i < 64; i += 8)
    {
        uint64_t difference = haul_load64(bytes + i) ^ EACH_BYTE(byte);

        mask |= gather_top_bits(~(((difference & ~TOP_BITS) + ~TOP_BITS) | difference)) << i;
    }
    return mask;
}

haul_inline uint64_t
block_below(block bytes, uint8_t limit)
{
    uint64_t limits = EACH_BYTE(limit);
    uint64_t mask = 0;

#pragma GCC unroll 8
    for (int i = 0; i < 64; i += 8)
    {
        uint64_t word = haul_load64(bytes + i);
        uint64_t low_bits_less = ~((word | TOP_BITS) - (limits & ~TOP_BITS));

        mask |= gather_top_bits((~word & limits) | (~(word ^ limits) & low_bits_less)) << i;
    }
    return mask;
}

/* Nothing borrows unless a byte is NUL, and the first such byte then gets its top bit. */
haul_inline bool
block_is_plain(block bytes)
{
    uint64_t bits = 0;

#pragma GCC unroll 8
    for (int i = 0; i < 64; i += 8)
        bits |= haul_load64(bytes + i) | (haul_load64(bytes + i) - EACH_BYTE(1));
    return (bits & TOP_BITS) == 0;
}

#define prefix_xor prefix_xor_by_shifts
#define write_positions write_positions_by_bits

static bool
kernel_supported(void)
{
    return true;
}

#include "core/scan/algorithms.h"

DEFINE_KERNEL(scalar);
