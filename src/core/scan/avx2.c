/*
 * avx2.c: the kernel for x86-64 processors with AVX2.
 */
#include "core/scan/kernel.h"

#ifdef __x86_64__

#include <immintrin.h>

/* Compiled before the target changes, since this must run on the processors that it rejects. */
static bool
kernel_supported(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
           __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("pclmul");
}

HAUL_TARGET_BEGIN("avx2,bmi,bmi2,pclmul,popcnt")

typedef struct block
{
    __m256i low;
    __m256i high;
} block;

haul_inline block
block_load(const char *data)
{
    return (block){_mm256_loadu_si256((const __m256i *) data),
                   _mm256_loadu_si256((const __m256i *) (data + 32))};
}

/* Makes a mask of the results of comparing the two halves of a block. */
haul_inline uint64_t
top_bits(__m256i low, __m256i high)
{
    return (uint32_t) _mm256_movemask_epi8(low) | (uint64_t) _mm256_movemask_epi8(high) << 32;
}

haul_inline uint64_t
block_equal(block bytes, uint8_t byte)
{
    __m256i wanted = _mm256_set1_epi8((char) byte);

    return top_bits(_mm256_cmpeq_epi8(bytes.low, wanted), _mm256_cmpeq_epi8(bytes.high, wanted));
}

/* AVX2 has no unsigned "less than", but a byte is not less if it equals max(byte, limit). */
haul_inline uint64_t
block_below(block bytes, uint8_t limit)
{
    __m256i limits = _mm256_set1_epi8((char) limit);

    return ~top_bits(_mm256_cmpeq_epi8(_mm256_max_epu8(bytes.low, limits), bytes.low),
                     _mm256_cmpeq_epi8(_mm256_max_epu8(bytes.high, limits), bytes.high));
}

/* Taken as signed, the bytes 1 to 127 are those above zero, so only the least need be tested. */
haul_inline bool
block_is_plain(block bytes)
{
    __m256i least = _mm256_min_epi8(bytes.low, bytes.high);

    return _mm256_movemask_epi8(_mm256_cmpgt_epi8(least, _mm256_setzero_si256())) == -1;
}

/* A carry-less multiplication by all ones XORs together the mask shifted by each of 0 to 63. */
haul_inline uint64_t
prefix_xor(uint64_t mask)
{
    return (uint64_t) _mm_cvtsi128_si64(
        _mm_clmulepi64_si128(_mm_cvtsi64_si128((int64_t) mask), _mm_set1_epi8(-1), 0));
}

/*
 * bit_numbers[] lists the set bits of each byte, one to a byte from the lowest on: the entry for
 * binary 00101001 has the bytes 0, 3, 5.  BIT_NUMBER() places one bit's number after those of the
 * set bits below it.  The number of bit 0 is 0, and needs no placing.
 */
#define BIT_NUMBER(byte, bit)                                                                      \
    ((uint64_t) ((byte) >> (bit) &1) * (bit) << 8 * __builtin_popcount((byte) & ((1 << (bit)) - 1)))
#define BITS_1(byte)                                                                               \
    (BIT_NUMBER(byte, 1) | BIT_NUMBER(byte, 2) | BIT_NUMBER(byte, 3) | BIT_NUMBER(byte, 4) |       \
     BIT_NUMBER(byte, 5) | BIT_NUMBER(byte, 6) | BIT_NUMBER(byte, 7))
#define BITS_4(first) BITS_1(first), BITS_1((first) + 1), BITS_1((first) + 2), BITS_1((first) + 3)
#define BITS_16(first) BITS_4(first), BITS_4((first) + 4), BITS_4((first) + 8), BITS_4((first) + 12)
#define BITS_64(first)                                                                             \
    BITS_16(first), BITS_16((first) + 16), BITS_16((first) + 32), BITS_16((first) + 48)

static const uint64_t bit_numbers[256] = {BITS_64(0), BITS_64(64), BITS_64(128), BITS_64(192)};

/*
 * For each byte of the mask, writes eight entries from the table and keeps as many as the byte has
 * bits.  This takes the same time for any mask, where a loop over the bits would end unpredictably.
 */
haul_inline void
write_positions(uint32_t *out, uint64_t mask, uint32_t base)
{
    __m256i bases = _mm256_set1_epi32((int) base);

#pragma GCC unroll 8
    for (int i = 0; i < 8; i++, mask >>= 8)
    {
        __m128i numbers = _mm_loadl_epi64((const __m128i *) &bit_numbers[mask & 0xFF]);

        _mm256_storeu_si256((__m256i *) out,
                            _mm256_add_epi32(bases, _mm256_cvtepu8_epi32(numbers)));
        out += __builtin_popcountll(mask & 0xFF);
        bases = _mm256_add_epi32(bases, _mm256_set1_epi32(8));
    }
}

#include "core/scan/algorithms.h"

HAUL_TARGET_END

DEFINE_KERNEL(avx2);

#endif
