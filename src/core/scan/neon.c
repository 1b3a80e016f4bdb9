/*
 * neon.c: the kernel for 64-bit Arm, where every processor has these instructions.
 */
#include "core/scan/portable.h"

#ifdef __aarch64__

#include <arm_neon.h>

typedef uint8x16x4_t block;

haul_inline block
block_load(const char *data)
{
    return vld1q_u8_x4((const uint8_t *) data);
}

/*
 * Makes a mask of the results of comparing the four quarters of a block; NEON has no instruction
 * for that.  Each of eight neighbouring bytes keeps a bit of its own (1, 2, 4, ... 128), and three
 * rounds of adding neighbours then bring the eight together in one byte.
 */
haul_inline uint64_t
to_mask(uint8x16_t a, uint8x16_t b, uint8x16_t c, uint8x16_t d)
{
    const uint8x16_t bits = vreinterpretq_u8_u64(vdupq_n_u64(UINT64_C(0x8040201008040201)));
    uint8x16_t fours = vpaddq_u8(vpaddq_u8(vandq_u8(a, bits), vandq_u8(b, bits)),
                                 vpaddq_u8(vandq_u8(c, bits), vandq_u8(d, bits)));

    return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(fours, fours)), 0);
}

haul_inline uint64_t
block_equal(block bytes, uint8_t byte)
{
    uint8x16_t wanted = vdupq_n_u8(byte);

    return to_mask(vceqq_u8(bytes.val[0], wanted), vceqq_u8(bytes.val[1], wanted),
                   vceqq_u8(bytes.val[2], wanted), vceqq_u8(bytes.val[3], wanted));
}

haul_inline uint64_t
block_below(block bytes, uint8_t limit)
{
    uint8x16_t limits = vdupq_n_u8(limit);

    return to_mask(vcltq_u8(bytes.val[0], limits), vcltq_u8(bytes.val[1], limits),
                   vcltq_u8(bytes.val[2], limits), vcltq_u8(bytes.val[3], limits));
}

/* Taken as signed, the bytes 1 to 127 are those above zero, so only the least need be tested. */
haul_inline bool
block_is_plain(block bytes)
{
    int8x16_t first =
        vminq_s8(vreinterpretq_s8_u8(bytes.val[0]), vreinterpretq_s8_u8(bytes.val[1]));
    int8x16_t second =
        vminq_s8(vreinterpretq_s8_u8(bytes.val[2]), vreinterpretq_s8_u8(bytes.val[3]));

    return vminvq_s8(vminq_s8(first, second)) > 0;
}

#include "core/scan/algorithms.h"

DEFINE_KERNEL(neon);

#endif
