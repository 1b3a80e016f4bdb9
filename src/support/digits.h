/*
 * digits.h: decimal digits, eight at a time in a 64-bit word.
 *
 * A "digit word" holds the values 0 to 9 in its bytes, the first digit of the text in the lowest
 * byte.  A "limb" is the value of four digits, 0 to 9999; the server's numeric calls that a digit
 * in base NBASE.  Reads take eight bytes whatever the length of the text, and so rely on its
 * padding.
 *
 * Division by a constant d is done as multiplication by 2^k / d, rounded up, and a shift by k.
 * That is exact for the stated range of values, and divides every lane of a word at once.  A lane
 * is one of the equal parts of a word that each hold a number of their own.
 */
#ifndef HAUL_DIGITS_H
#define HAUL_DIGITS_H

#include "support/bytes.h"

/*
 * A word with that value in each of its bytes.  XOR with HAUL_ZEROS turns text into digits and
 * back.
 */
#define HAUL_EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))
#define HAUL_ZEROS HAUL_EACH_BYTE('0')

#pragma GCC visibility push(hidden) /* spares the loops a load of each table's address */
extern const uint64_t haul_powers_of_ten[20];
extern const uint64_t haul_low_bytes[9];     /* masks of 0 to 8 bytes */
extern const uint64_t haul_to_last_bytes[9]; /* factors that move the first 0 to 8 bytes last */
extern const char haul_digit_pairs[201];     /* "00" to "99" */
#pragma GCC visibility pop

haul_inline bool
haul_is_digit(char byte)
{
    return (unsigned char) (byte - '0') < 10;
}

/*
 * Returns 1 for a minus sign, else 0.  The XOR gives 0 only for a minus sign, and only 0 - 1 has
 * its top bit set.  On x86 a comparison would set only part of a register, and so wait for whatever
 * the loop's previous round left there.
 */
haul_inline size_t
haul_is_minus(char byte)
{
    return ((size_t) (uint8_t) (byte ^ '-') - 1) >> 63;
}

/* The eight bytes at text as a digit word.  Any byte that is no digit comes out above 9. */
haul_inline uint64_t
haul_read_digits(const char *text)
{
    return haul_read64(text) ^ HAUL_ZEROS;
}

/* The digit word of a text of 1 to 8 bytes, with zeros in front: "42" gives 00000042. */
haul_inline uint64_t
haul_read_last_digits(const char *text, size_t length)
{
    return haul_read_digits(text) << ((0 - 8 * length) & 63);
}

/*
 * Returns zero if every byte of the word is a digit, 0 to 9.  Otherwise the result's lowest set bit
 * is the top bit of the first byte that is no digit.  0x76 is 128 - 10, so adding it sets the top
 * bit of a byte above 9.
 */
haul_inline uint64_t
haul_non_digits(uint64_t word)
{
    return ((word + HAUL_EACH_BYTE(0x76)) | word) & HAUL_EACH_BYTE(0x80);
}

/*
 * How many digits the word starts with, 0 to 8.  Bit 8n + 7 marks byte n; the shift by one frees
 * bit 63 to stand for "none", which then comes out as 8.
 */
haul_inline size_t
haul_leading_digits(uint64_t word)
{
    return (size_t) (__builtin_ctzll(haul_non_digits(word) >> 1 | UINT64_C(1) << 63) + 1) / 8;
}

/*
 * The limbs of a digit word's two halves, in bits 0 to 15 and 32 to 47.  Multiplying by (10 << 8 |
 * 1) adds to each byte ten times the byte before it, and the shift and the mask keep every second
 * sum.  The next step does the same to 16-bit lanes, with 100:
 *
 *     1 2 3 4 5 6 7 8   ->   12 34 56 78   ->   1234 5678
 */
haul_inline uint64_t
haul_digits_to_limbs(uint64_t word)
{
    word = (word * (10 << 8 | 1)) >> 8 & UINT64_C(0x00FF00FF00FF00FF);
    return (word * (100 << 16 | 1)) >> 16 & UINT64_C(0x0000FFFF0000FFFF);
}

/*
 * The value of a digit word: one more step like those of haul_digits_to_limbs() joins the two
 * limbs.
 */
haul_inline uint64_t
haul_digits_value(uint64_t word)
{
    return (haul_digits_to_limbs(word) * (UINT64_C(10000) << 32 | 1)) >> 32;
}

/*
 * The inverse of haul_digits_to_limbs().  10486 / 2^20 is 1/100 for values below 10000, and 103 /
 * 2^10 is 1/10 for values below 100; the masks drop the fractions that land in the lane below.  For
 * a lane x with quotient q, (x << 16) - q * ((100 << 16) - 1) is (x - 100 q) << 16 | q, which puts
 * the quotient first and the remainder after it.
 */
haul_inline uint64_t
haul_limbs_to_digits(uint64_t limbs)
{
    uint64_t hundreds = (limbs * 10486) >> 20 & UINT64_C(0x0000007F0000007F);
    uint64_t pairs = (limbs << 16) - hundreds * ((100 << 16) - 1);
    uint64_t tens = (pairs * 103) >> 10 & UINT64_C(0x000F000F000F000F);

    return (pairs << 8) - tens * ((10 << 8) - 1);
}

/*
 * The digit word of a value below 10^8, which is first split into its two limbs as
 * haul_limbs_to_digits() splits a limb.
 */
haul_inline uint64_t
haul_value_digits(uint32_t value)
{
    uint64_t high = value / 10000;

    return haul_limbs_to_digits(((uint64_t) value << 32) - high * ((UINT64_C(10000) << 32) - 1));
}

/* How many zeros a digit word starts with, 0 to 7: its last digit always counts. */
haul_inline size_t
haul_leading_zeros(uint64_t word)
{
    return (size_t) __builtin_ctzll(word | UINT64_C(1) << 56) / 8;
}

/* Writes a value below 100 as two digits. */
haul_inline void
haul_put_pair(char *to, uint32_t value)
{
    memcpy(to, haul_digit_pairs + 2 * (size_t) value, 2);
}

/*
 * Writes a number so that it ends at `end`, with a minus sign if negative is 1, and returns its
 * start.  Before `end` there must be room for its digits, rounded up to a multiple of eight, and
 * one byte more.
 */
haul_inline char *
haul_put_before(char *end, uint64_t magnitude, size_t negative)
{
    char *start = end - 8;
    uint64_t digits;

    for (; haul_unlikely(magnitude >= 100000000); magnitude /= 100000000, start -= 8)
        haul_write64(start, haul_value_digits((uint32_t) (magnitude % 100000000)) | HAUL_ZEROS);
    digits = haul_value_digits((uint32_t) magnitude);
    haul_write64(start, digits | HAUL_ZEROS);
    start += haul_leading_zeros(digits);
    start[-1] = '-';
    return start - negative;
}

/*
 * These write a number without leading zeros, and return its end.  They may overwrite 8 bytes past
 * that end.
 */
char *haul_put_unsigned(char *to, uint64_t value);
char *haul_put_signed(char *to, int64_t value);

/*
 * Reads the digits at *at into *value, and moves *at past them all, even on failure.  Returns false
 * if there are none, or more than `most`, which must be under 20.
 */
bool haul_take_digits(const char **at, const char *end, int most, uint64_t *value);

#endif
