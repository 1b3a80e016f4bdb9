/*
 * group.h: four cells at a time, for the types whose conversion is mostly arithmetic on digits.
 *
 * Two vectors (see support/vector.h) hold a digit word (see support/digits.h) for each of the four
 * cells, or one vector holds a 32-bit number for each.  A vector's type names its elements:
 * haul_words has two of 64 bits, haul_quads four of 32, and haul_pairs eight of 16.  A limb is a
 * number of four decimal digits.
 *
 * A group is converted whole or not at all: its checks are ORed into one vector, usually named
 * `wrong`, and no cell changes before that has been tested.  calendar_group.h builds dates and
 * clocks on this.
 */
#ifndef HAUL_GROUP_H
#define HAUL_GROUP_H

#include "core/value/convert.h"
#include "support/digits.h"
#include "support/vector.h"

#define HAUL_UNROLLED _Pragma("GCC unroll 4")

_Static_assert(HAUL_CELL_VALUE == 0 && offsetof(haul_cell, state) == 12, "see haul_cell_extent()");

/*
 * Reads a cell's length and state as one number: the length for HAUL_CELL_VALUE, and 2^32 or more
 * for any other state.
 */
haul_inline uint64_t
haul_cell_extent(const haul_cell *cell)
{
    return haul_read64(&cell->length);
}

/*
 * The OR of the amounts by which four cells are longer than `length`.  That is zero if all are
 * values of exactly that length, and below 2^n if they are values less than 2^n bytes longer.  A
 * shorter cell wraps around to a huge amount.
 */
haul_inline uint64_t
haul_group_surplus(const haul_cell *cells, uint64_t length)
{
    return (haul_cell_extent(cells) - length) | (haul_cell_extent(cells + 1) - length) |
           (haul_cell_extent(cells + 2) - length) | (haul_cell_extent(cells + 3) - length);
}

/* Whether all four cells are stored.  No other state has both bits of HAUL_CELL_STORED. */
haul_inline bool
haul_group_is_stored(const haul_cell *cells)
{
    return (cells[0].state & cells[1].state & cells[2].state & cells[3].state) == HAUL_CELL_STORED;
}

/* The eight bytes at each of two addresses. */
haul_inline haul_words
haul_read_two(const char *first, const char *second)
{
    return (haul_words){haul_read64(first), haul_read64(second)};
}

/* The words of two neighbouring cells. */
haul_inline haul_words
haul_two_words(const haul_cell *cells)
{
    return (haul_words){(uint64_t) cells[0].word, (uint64_t) cells[1].word};
}

/* The low 32 bits of each word of `first`, and then of each word of `second`. */
haul_inline haul_quads
haul_low_quads(haul_words first, haul_words second)
{
    return __builtin_shufflevector((haul_quads) first, (haul_quads) second, 0, 2, 4, 6);
}

/* The high 32 bits of the same four words. */
haul_inline haul_quads
haul_high_quads(haul_words first, haul_words second)
{
    return __builtin_shufflevector((haul_quads) first, (haul_quads) second, 1, 3, 5, 7);
}

/*
 * Returns the digit words of two cells.  Each cell is a number of 1 to 8 bytes, which may start
 * with a minus sign, followed by `tail` bytes that are ignored.  The words have zeros in front and
 * in place of the sign.  A word of *minus is 0xFF if its cell has the sign.  The caller checks that
 * the bytes are digits.
 */
haul_inline haul_words
haul_read_two_numbers(const haul_cell *cells, size_t tail, haul_words *minus)
{
    haul_words text = haul_read_two(cells[0].data, cells[1].data);
    haul_words lengths = __builtin_shufflevector((haul_words) haul_read_vector(cells),
                                                 (haul_words) haul_read_vector(cells + 1), 1, 3);

    *minus = (haul_words) ((haul_bytes) text == '-') & 0xFF;
    return haul_shift_words((text ^ HAUL_ZEROS) & ~*minus, (8 + tail - lengths) << 3);
}

/* The offset of the first decimal point.  Without one in the first 16 bytes: min(length, 16). */
haul_inline size_t
haul_before_point(const char *text, size_t length)
{
    uint32_t points = haul_top_bits(haul_read_vector(text) == '.');

    return haul_min((size_t) __builtin_ctz(points | 1U << 16), length);
}

/* The value of each two digits, by the first step of haul_digits_to_limbs(). */
haul_inline haul_pairs
haul_digit_pair_values(haul_words digits)
{
    haul_pairs factor = (haul_pairs){0} + (10 << 8 | 1);

    HAUL_KEEP_MULTIPLICATION(factor);
    return ((haul_pairs) digits * factor) >> 8;
}

/* The limbs of four digit words: the two of first, and then the two of second. */
haul_inline haul_pairs
haul_vector_digits_to_limbs(haul_words first, haul_words second)
{
    return haul_narrow_quads(haul_join_pairs(haul_digit_pair_values(first), 100),
                             haul_join_pairs(haul_digit_pair_values(second), 100));
}

/* Splits each value below 10^8 into its two limbs, the more significant first. */
haul_inline haul_pairs
haul_split_quads(haul_quads values)
{
    haul_quads high = (haul_quads) ((haul_unsigned_quads) values / 10000);
    haul_quads low = values - haul_join_pairs((haul_pairs) high, 10000);

    return (haul_pairs) (high | low << 16);
}

/*
 * The two digits of each value below 100.  6554 / 2^16 is 1/10 in that range, and the last line
 * leaves the tens in the first byte and the ones in the second, as in haul_limbs_to_digits().
 */
haul_inline haul_pairs
haul_pair_digits(haul_pairs values)
{
    haul_pairs tens = haul_multiply_high(values, 6554);
    haul_pairs factor = (haul_pairs){0} + ((10 << 8) - 1);

    HAUL_KEEP_MULTIPLICATION(factor);
    return (values << 8) - tens * factor;
}

/* The inverse of haul_vector_digits_to_limbs().  5243 / 2^19 is 1/100 for values below 10000. */
haul_inline void
haul_vector_limbs_to_digits(haul_pairs limbs, haul_words digits[2])
{
    haul_pairs hundreds = haul_multiply_high(limbs, 5243) >> 3;
    haul_pairs rest = limbs - hundreds * 100;

    digits[0] = (haul_words) haul_pair_digits(
        __builtin_shufflevector(hundreds, rest, 0, 8, 1, 9, 2, 10, 3, 11));
    digits[1] = (haul_words) haul_pair_digits(
        __builtin_shufflevector(hundreds, rest, 4, 12, 5, 13, 6, 14, 7, 15));
}

/*
 * Writes four cells, one store each.  `heads` has the first eight bytes of each cell, which are its
 * data or word.  `tails` has the other eight, which are its length and state.
 */
haul_inline void
haul_group_set(haul_cell *cells, const haul_words heads[2], const haul_words tails[2])
{
    haul_write_vector(cells, (haul_bytes) __builtin_shufflevector(heads[0], tails[0], 0, 2));
    haul_write_vector(cells + 1, (haul_bytes) __builtin_shufflevector(heads[0], tails[0], 1, 3));
    haul_write_vector(cells + 2, (haul_bytes) __builtin_shufflevector(heads[1], tails[1], 0, 2));
    haul_write_vector(cells + 3, (haul_bytes) __builtin_shufflevector(heads[1], tails[1], 1, 3));
}

/* The inverse of haul_low_quads() and haul_high_quads(). */
haul_inline void
haul_join_quads(haul_quads low, haul_quads high, haul_words words[2])
{
    words[0] = (haul_words) __builtin_shufflevector(low, high, 0, 4, 1, 5);
    words[1] = (haul_words) __builtin_shufflevector(low, high, 2, 6, 3, 7);
}

/* Makes the four cells stored ones with these values, sign-extended, and returns true. */
haul_inline bool
haul_group_set_words(haul_cell *cells, haul_quads values)
{
    haul_words heads[2];
    haul_words tails[2];

    haul_join_quads(values, values >> 31, heads);
    haul_join_quads((haul_quads){0}, (haul_quads){0} + HAUL_CELL_STORED, tails);
    haul_group_set(cells, heads, tails);
    return true;
}

/* Makes the four cells values, with text at these offsets from base. */
haul_inline void
haul_group_set_texts(haul_cell *cells, const char *base, haul_quads starts, haul_quads lengths)
{
    haul_words heads[2];
    haul_words tails[2];

    haul_join_quads(starts, (haul_quads){0}, heads);
    haul_join_quads(lengths, (haul_quads){0} + HAUL_CELL_VALUE, tails);
    heads[0] += (uintptr_t) base;
    heads[1] += (uintptr_t) base;
    haul_group_set(cells, heads, tails);
}

/* Sets one cell, with a single store for its length and state. */
haul_inline void
haul_group_set_bytes(haul_cell *cell, const char *start, size_t length, haul_cell_state state)
{
    cell->data = start;
    haul_write64(&cell->length, length | (uint64_t) state << 32);
}

#endif
