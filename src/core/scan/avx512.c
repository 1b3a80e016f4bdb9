/*
 * avx512.c: the kernel for x86-64 processors with AVX-512.  It needs VBMI2, which also rules out
 * the early processors that slow down when they use these registers.
 */
#include "core/scan/kernel.h"

#ifdef __x86_64__

#include <immintrin.h>

/* Compiled before the target changes, since this must run on the processors that it rejects. */
static bool
kernel_supported(void)
{
    return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vbmi2") &&
           __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("pclmul");
}

HAUL_TARGET_BEGIN("avx512f,avx512bw,avx512vbmi2,bmi,bmi2,pclmul,popcnt")

typedef __m512i block;

haul_inline block
block_load(const char *data)
{
    return _mm512_loadu_si512(data);
}

haul_inline uint64_t
block_equal(block bytes, uint8_t byte)
{
    return _mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8((char) byte));
}

haul_inline uint64_t
block_below(block bytes, uint8_t limit)
{
    return _mm512_cmplt_epu8_mask(bytes, _mm512_set1_epi8((char) limit));
}

/* Taken as signed, the bytes 1 to 127 are those above zero. */
haul_inline bool
block_is_plain(block bytes)
{
    return _mm512_cmpgt_epi8_mask(bytes, _mm512_setzero_si512()) == UINT64_MAX;
}

/* A carry-less multiplication by all ones XORs together the mask shifted by each of 0 to 63. */
haul_inline uint64_t
prefix_xor(uint64_t mask)
{
    return (uint64_t) _mm_cvtsi128_si64(
        _mm_clmulepi64_si128(_mm_cvtsi64_si128((int64_t) mask), _mm_set1_epi8(-1), 0));
}

/* Widens sixteen offsets from 8 to 32 bits, adds base and stores them. */
haul_inline void
write_sixteen(uint32_t *out, __m128i offsets, __m512i base)
{
    _mm512_storeu_si512(out, _mm512_add_epi32(_mm512_cvtepu8_epi32(offsets), base));
}

/*
 * `counting` has the bytes 0 to 63.  One instruction moves those that the mask selects to the
 * front, which gives the offsets of its bits; they are then written sixteen at a time.
 */
haul_inline void
write_positions(uint32_t *out, uint64_t mask, uint32_t base)
{
    const __m512i counting = _mm512_set_epi64(
        0x3f3e3d3c3b3a3938, 0x3736353433323130, 0x2f2e2d2c2b2a2928, 0x2726252423222120,
        0x1f1e1d1c1b1a1918, 0x1716151413121110, 0x0f0e0d0c0b0a0908, 0x0706050403020100);

    /* The merging form: the zeroing one waits for its destination register on some processors. */
    __m512i offsets = _mm512_mask_compress_epi8(counting, mask, counting);
    __m512i bases = _mm512_set1_epi32((int) base);
    int count = __builtin_popcountll(mask);

    write_sixteen(out, _mm512_castsi512_si128(offsets), bases);
    if (count <= 16)
        return;
    write_sixteen(out + 16, _mm512_extracti32x4_epi32(offsets, 1), bases);
    if (count <= 32)
        return;
    write_sixteen(out + 32, _mm512_extracti32x4_epi32(offsets, 2), bases);
    write_sixteen(out + 48, _mm512_extracti32x4_epi32(offsets, 3), bases);
}

#include "core/scan/algorithms.h"

HAUL_TARGET_END

DEFINE_KERNEL(avx512);

#endif
