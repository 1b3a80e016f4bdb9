/*
 * vector.h: sixteen bytes at a time, in the compiler's portable vector types.
 *
 * SSE2 and NEON are part of their architectures, so this needs no choice at run time.  Loads take
 * sixteen bytes whatever the length of the text, and so rely on its padding.
 */
#ifndef HAUL_VECTOR_H
#define HAUL_VECTOR_H

#include "core/base.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* A comparison gives haul_signed_bytes: -1 where it holds, else 0. */
typedef uint8_t haul_bytes __attribute__((vector_size(16)));
typedef int8_t haul_signed_bytes __attribute__((vector_size(16)));
typedef uint16_t haul_pairs __attribute__((vector_size(16)));
typedef uint64_t haul_words __attribute__((vector_size(16)));

haul_inline haul_bytes
haul_load_bytes(const void *from)
{
    haul_bytes bytes;

    memcpy(&bytes, from, sizeof(bytes));
    return bytes;
}

haul_inline void
haul_store_bytes(void *to, haul_bytes bytes)
{
    memcpy(to, &bytes, sizeof(bytes));
}

/* Bit i is the top bit of byte i. */
haul_inline uint32_t
haul_top_bits(haul_signed_bytes bytes)
{
#ifdef __SSE2__
    return (uint32_t) _mm_movemask_epi8((__m128i) bytes);
#else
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

/* The values of sixteen hexadecimal digits, two to a pair.  Clears *valid where one is none. */
haul_inline haul_pairs
haul_hex_pairs(haul_bytes text, haul_signed_bytes *valid)
{
    haul_signed_bytes digit = (haul_bytes) (text - '0') < 10;
    haul_signed_bytes letter = (haul_bytes) ((text | 0x20) - 'a') < 6;
    haul_pairs nibbles = (haul_pairs) ((text & 0x0F) + ((haul_bytes) letter & 9));

    *valid &= digit | letter;
    return (nibbles << 4 | nibbles >> 8) & 0xFF;
}

/* Decodes 32 hexadecimal digits of either case. */
haul_inline bool
haul_decode_hex(haul_bytes first, haul_bytes second, char *to)
{
    haul_signed_bytes valid = ~(haul_signed_bytes){0};
    haul_pairs head = haul_hex_pairs(first, &valid);
    haul_pairs tail = haul_hex_pairs(second, &valid);

    haul_store_bytes(to, haul_narrow(head, tail));
    return haul_top_bits(valid) == 0xFFFF;
}

haul_inline haul_bytes
haul_hex_letters(haul_bytes nibbles)
{
    return nibbles + '0' + ((haul_bytes) ((haul_signed_bytes) nibbles > 9) & ('a' - '0' - 10));
}

/* Spells sixteen bytes as 32 hexadecimal digits in lower case. */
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
