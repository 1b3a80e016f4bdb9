/*
 * vector.h: sixteen bytes at a time, in the compiler's portable vector types.
 *
 * SSE2 and NEON are part of their architectures, so this needs no choice at run time.  Each
 * function that names an SSE2 instruction has a portable twin, which says what the instruction
 * does.  Reads take sixteen bytes whatever the length of the text, and so rely on its padding.
 */
#ifndef HAUL_VECTOR_H
#define HAUL_VECTOR_H

#include "support/bytes.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/*
 * A vector consists of equal lanes, which each hold one number, and its type is named after them:
 * bytes, pairs (of 2 bytes), quads (of 4) or words (of 8).  A cast between these types keeps the
 * bits.  A comparison gives -1 in each lane where it holds and 0 elsewhere, so its result serves as
 * a mask, and subtracting it adds one.
 */
typedef uint8_t haul_bytes __attribute__((vector_size(16)));
typedef int8_t haul_signed_bytes __attribute__((vector_size(16)));
typedef uint16_t haul_pairs __attribute__((vector_size(16)));
typedef int16_t haul_signed_pairs __attribute__((vector_size(16)));
typedef int32_t haul_quads __attribute__((vector_size(16)));
typedef uint32_t haul_unsigned_quads __attribute__((vector_size(16)));
typedef uint64_t haul_words __attribute__((vector_size(16)));

/*
 * Hides a factor's constant value from the compiler, which would otherwise replace one
 * multiplication by a longer series of shifts and sums.
 */
#ifdef __SSE2__
#define HAUL_KEEP_MULTIPLICATION(factor) __asm__("" : "+x"(factor))
#else
#define HAUL_KEEP_MULTIPLICATION(factor) ((void) 0)
#endif

/* Read and write a vector at any address. */
HAUL_UNALIGNED_ACCESS(haul_bytes, haul_read_vector, haul_write_vector)

/* Returns a mask whose bit i is the top bit of byte i. */
haul_inline uint32_t
haul_top_bits(haul_signed_bytes bytes)
{
#ifdef __SSE2__
    return (uint32_t) _mm_movemask_epi8((__m128i) bytes);
#else
    /* Every seventh bit is set, so that the product has the top bit of byte i at bit 56 + i. */
    const uint64_t gather = UINT64_C(0x0002040810204081);
    haul_words tops = (haul_words) bytes & UINT64_C(0x8080808080808080);

    return (uint32_t) ((tops[0] * gather) >> 56 | (tops[1] * gather) >> 56 << 8);
#endif
}

/* The low byte of each pair of first, then of second; the high bytes must be zero. */
haul_inline haul_bytes
haul_narrow(haul_pairs first, haul_pairs second)
{
#ifdef __SSE2__
    return (haul_bytes) _mm_packus_epi16((__m128i) first, (__m128i) second);
#else
    return __builtin_shufflevector((haul_bytes) first, (haul_bytes) second, 0, 2, 4, 6, 8, 10, 12,
                                   14, 16, 18, 20, 22, 24, 26, 28, 30);
#endif
}

/* The low pair of each quad of first, then of second; the quads must be below 2^15. */
haul_inline haul_pairs
haul_narrow_quads(haul_quads first, haul_quads second)
{
#ifdef __SSE2__
    return (haul_pairs) _mm_packs_epi32((__m128i) first, (__m128i) second);
#else
    return __builtin_shufflevector((haul_pairs) first, (haul_pairs) second, 0, 2, 4, 6, 8, 10, 12,
                                   14);
#endif
}

/*
 * In each quad, the first pair times factor plus the second.  Both pairs and factor must be below
 * 2^15.
 */
haul_inline haul_quads
haul_join_pairs(haul_pairs pairs, int32_t factor)
{
#ifdef __SSE2__
    return (haul_quads) _mm_madd_epi16((__m128i) pairs, _mm_set1_epi32(1 << 16 | factor));
#else
    return ((haul_quads) pairs & 0xFFFF) * factor + ((haul_quads) pairs >> 16);
#endif
}

/* Each pair times factor, divided by 2^16. */
haul_inline haul_pairs
haul_multiply_high(haul_pairs pairs, uint16_t factor)
{
#ifdef __SSE2__
    return (haul_pairs) _mm_mulhi_epu16((__m128i) pairs, _mm_set1_epi16((short) factor));
#else
    haul_unsigned_quads quads = (haul_unsigned_quads) pairs;

    return (haul_pairs) (((quads & 0xFFFF) * factor) >> 16 |
                         (((quads >> 16) * factor) & 0xFFFF0000));
#endif
}

/* Shifts each word left by its own count, which is below 64. */
haul_inline haul_words
haul_shift_words(haul_words words, haul_words counts)
{
#ifdef __SSE2__
    /*
     * SSE2 shifts both words by one count, so this shifts twice.  0xEE moves the second count down.
     */
    __m128i second = _mm_shuffle_epi32((__m128i) counts, 0xEE);

    return __builtin_shufflevector((haul_words) _mm_sll_epi64((__m128i) words, (__m128i) counts),
                                   (haul_words) _mm_sll_epi64((__m128i) words, second), 0, 3);
#else
    return words << counts;
#endif
}

/* Returns a vector that is not zero in just those bytes where `words` exceeds `limits`. */
haul_inline haul_words
haul_excesses(haul_words words, haul_words limits)
{
#ifdef __SSE2__
    return (haul_words) _mm_subs_epu8((__m128i) words, (__m128i) limits);
#else
    return (haul_words) ((haul_bytes) words > (haul_bytes) limits);
#endif
}

/* haul_excesses() with one set of limits for both words. */
haul_inline haul_words
haul_excess(haul_words words, uint64_t limits)
{
    return haul_excesses(words, (haul_words){limits, limits});
}

/* Whether no bit of the vector is set. */
haul_inline bool
haul_is_zero(haul_words words)
{
#ifdef __SSE2__
    return haul_top_bits((haul_bytes) words == 0) == 0xFFFF;
#else
    return (words[0] | words[1]) == 0;
#endif
}

/*
 * The values of sixteen hexadecimal digits, two digits to a pair.  Clears the bytes of *valid where
 * the text has no such digit.  The low four bits of "a" and of "A" are 1, so a letter needs 9 more.
 */
haul_inline haul_pairs
haul_hex_pairs(haul_bytes text, haul_signed_bytes *valid)
{
    haul_signed_bytes digit = (haul_bytes) (text - '0') < 10;
    haul_signed_bytes letter = (haul_bytes) ((text | 0x20) - 'a') < 6;
    haul_pairs nibbles = (haul_pairs) ((text & 0x0F) + ((haul_bytes) letter & 9));

    *valid &= digit | letter;
    return (nibbles << 4 | nibbles >> 8) & 0xFF;
}

/*
 * Writes the sixteen bytes that 32 hexadecimal digits of either case stand for.  Returns false,
 * having written garbage, if one of the 32 is no such digit.
 */
haul_inline bool
haul_decode_hex(haul_bytes first, haul_bytes second, char *to)
{
    haul_signed_bytes valid = ~(haul_signed_bytes){0};
    haul_pairs head = haul_hex_pairs(first, &valid);
    haul_pairs tail = haul_hex_pairs(second, &valid);

    haul_write_vector(to, haul_narrow(head, tail));
    return haul_top_bits(valid) == 0xFFFF;
}

/* The hexadecimal digit for each value below 16. */
haul_inline haul_bytes
haul_hex_letters(haul_bytes nibbles)
{
    return nibbles + '0' + ((haul_bytes) ((haul_signed_bytes) nibbles > 9) & ('a' - '0' - 10));
}

/* Turns sixteen bytes into 32 hexadecimal digits in lower case. */
haul_inline void
haul_encode_hex(haul_bytes bytes, haul_bytes text[2])
{
    haul_bytes high = bytes >> 4;
    haul_bytes low = bytes & 0x0F;

    text[0] = haul_hex_letters(
        __builtin_shufflevector(high, low, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23));
    text[1] = haul_hex_letters(__builtin_shufflevector(high, low, 8, 24, 9, 25, 10, 26, 11, 27, 12,
                                                       28, 13, 29, 14, 30, 15, 31));
}

/* The value of one hexadecimal digit; 16 for any other byte. */
haul_inline uint32_t
haul_hex_value(char byte)
{
    uint32_t digit = (uint8_t) (byte - '0');
    uint32_t letter = (uint8_t) ((byte | 0x20) - 'a');

    if (digit < 10)
        return digit;
    return letter < 6 ? letter + 10 : 16;
}

#endif
