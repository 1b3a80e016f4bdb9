/*
 * scalar.c: the kernel for any processor, which works on eight bytes at a time in a 64-bit word.
 */
#include "core/scan/portable.h"
#include "support/digits.h"

#define TOP_BITS HAUL_EACH_BYTE(0x80)

typedef const char *block;

haul_inline block
block_load(const char *data)
{
    return data;
}

/*
 * Moves the top bit of byte i to bit i.  The factor has every seventh bit set, so the product is
 * the sum of eight shifted copies; the one shifted by 7 * (7 - i) takes bit 8 * i + 7 to bit 56 +
 * i, and no two bits of the copies meet to cause a carry.
 */
haul_inline uint64_t
gather_top_bits(uint64_t word)
{
    return (word & TOP_BITS) * UINT64_C(0x0002040810204081) >> 56;
}

/*
 * An equal byte is zero in `difference`.  Adding 0x7F to a byte's low seven bits sets its top bit
 * unless they are zero, and carries no further; with the byte's own top bit, that marks "not zero".
 */
haul_inline uint64_t
block_equal(block bytes, uint8_t byte)
{
    uint64_t mask = 0;

#pragma GCC unroll 8
    for (int i = 0; i < 64; i += 8)
    {
        uint64_t difference = haul_read64(bytes + i) ^ HAUL_EACH_BYTE(byte);

        mask |= gather_top_bits(~(((difference & ~TOP_BITS) + ~TOP_BITS) | difference)) << i;
    }
    return mask;
}

/*
 * A byte is less than the limit if its top bit is less, or if the top bits are equal and its low
 * seven bits are less.  For the latter, the limit's low bits are subtracted from the byte with its
 * top bit set: that bit is borrowed, and nothing beyond it, exactly if they are greater.
 */
haul_inline uint64_t
block_below(block bytes, uint8_t limit)
{
    uint64_t limits = HAUL_EACH_BYTE(limit);
    uint64_t mask = 0;

#pragma GCC unroll 8
    for (int i = 0; i < 64; i += 8)
    {
        uint64_t word = haul_read64(bytes + i);
        uint64_t low_bits_less = ~((word | TOP_BITS) - (limits & ~TOP_BITS));

        mask |= gather_top_bits((~word & limits) | (~(word ^ limits) & low_bits_less)) << i;
    }
    return mask;
}

/*
 * A byte outside ASCII has its top bit set.  Subtracting 1 from each byte borrows nothing unless
 * one is NUL, and the first such byte then gets its top bit too.
 */
haul_inline bool
block_is_plain(block bytes)
{
    uint64_t bits = 0;

#pragma GCC unroll 8
    for (int i = 0; i < 64; i += 8)
        bits |= haul_read64(bytes + i) | (haul_read64(bytes + i) - HAUL_EACH_BYTE(1));
    return (bits & TOP_BITS) == 0;
}

#include "core/scan/algorithms.h"

DEFINE_KERNEL(scalar);
