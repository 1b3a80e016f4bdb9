/*
 * avx2.c: the kernel for x86-64 processors with AVX2.
 */
#include "core/scan/kernel.h"

#ifdef __x86_64__

#include <immintrin.h>

/* Compiled before the target changes, since it has to run on the processors that it rejects. */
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

haul_inline uint64_t
block_below(block bytes, uint8_t limit)
{
    __m256i limits = _mm256_set1_epi8((char) limit);

    return ~top_bits(_mm256_cmpeq_epi8(_mm256_max_epu8(bytes.low, limits), bytes.low),
                     _mm256_cmpeq_epi8(_mm256_max_epu8(bytes.high, limits), bytes.high));
}

haul_inline uint64_t
prefix_xor(uint64_t mask)
{
    return (uint64_t) _mm_cvtsi128_si64(
        _mm_clmulepi64_si128(_mm_cvtsi64_si128((int64_t) mask), _mm_set1_epi8(-1), 0));
}

/* Twelve positions cover most blocks of most files without a branch. */
haul_inline void
write_positions(uint32_t *out, uint64_t mask, uint32_t base)
{
    for (int step = 12;; step = 4)
    {
#pragma GCC unroll 12
        for (int i = 0; i < step; i++)
        {
            out[i] = base + (uint32_t) _tzcnt_u64(mask);
            mask = _blsr_u64(mask);
        }
        if (mask == 0)
            return;
        out += step;
    }
}

#include "core/scan/algorithms.h"

HAUL_TARGET_END

DEFINE_KERNEL(avx2);

#endif
