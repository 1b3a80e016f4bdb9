/*
 * searches.h: the searches that ignore quotes and escapes: for given bytes, and for invalid UTF-8.
 *
 * Only algorithms.h includes this.  That file explains the masks, the diagrams and the primitives.
 */
#ifndef HAUL_SEARCHES_H
#define HAUL_SEARCHES_H

#include "support/utf8.h"

#define BLOCK_BYTES 64

/* The mask of a block's bytes that lie inside the input, when `left` bytes remain. */
haul_inline uint64_t
live_bits(size_t left)
{
    return left >= BLOCK_BYTES ? UINT64_MAX : (UINT64_C(1) << left) - 1;
}

/* The number of the lowest set bit, which is the offset of the first byte in the mask. */
haul_inline size_t
first_bit(uint64_t mask)
{
    return (size_t) __builtin_ctzll(mask);
}

/*
 * The offset of the first byte that is a, b, below limit or, with or_high, outside ASCII; length if
 * there is none.  Inlining drops the comparisons that constant arguments make needless.
 */
haul_inline size_t
find_first(const char *data, size_t length, char a, char b, unsigned char limit, bool or_high)
{
    for (size_t at = 0; at < length; at += BLOCK_BYTES)
    {
        block bytes = block_load(data + at);
        uint64_t found = block_equal(bytes, (uint8_t) a) | block_equal(bytes, (uint8_t) b) |
                         block_below(bytes, limit) | (or_high ? ~block_below(bytes, 0x80) : 0);

        found &= live_bits(length - at);
        if (found != 0)
            return at + first_bit(found);
    }
    return length;
}

/* haul_host.find: the offset of the first byte that is a, b or below limit, or else length. */
static size_t
kernel_find(const char *data, size_t length, char a, char b, unsigned char limit)
{
    return find_first(data, length, a, b, limit, /* or_high = */ false);
}

/* haul_kernel.without_nul: the offset of the first NUL, or else length. */
static size_t
kernel_without_nul(const char *data, size_t length)
{
    return find_first(data, length, /* a = */ 0, /* b = */ 0, /* limit = */ 0,
                      /* or_high = */ false);
}

/* haul_kernel.ascii: the offset of the first byte that is NUL or outside ASCII, or else length. */
static size_t
kernel_ascii(const char *data, size_t length)
{
    return find_first(data, length, /* a = */ 0, /* b = */ 0, /* limit = */ 0,
                      /* or_high = */ true);
}

/*
 * Whether a block breaks a rule of UTF-8, as the server's pg_utf8_islegal() has them.  `high` is
 * the mask of its bytes outside ASCII.  *pending has a bit for each continuation byte that the
 * previous block expects at the start of this one, and is set for the next block.
 *
 * A lead byte from C0 on expects a continuation byte (80 to BF) after it, one from E0 on a second,
 * and one from F0 on a third.  The bytes so expected must be exactly the continuation bytes:
 *
 *     input             61 C3 A9 E2 82 AC 62
 *     leads              .  1  .  1  .  .  .
 *     long_leads         .  .  .  1  .  .  .
 *     expected           .  .  1  .  1  1  .     leads << 1 | long_leads << 2
 *     high & ~leads      .  .  1  .  1  1  .
 *
 * A character that the end of the input cuts short expects a byte that is not live, and so fails
 * too.
 */
haul_inline bool
utf8_block_is_bad(const char *data, block bytes, uint64_t live, uint64_t high, uint64_t *pending)
{
    uint64_t leads = ~block_below(bytes, 0xC0) & live;
    uint64_t long_leads = ~block_below(bytes, 0xE0) & live;
    uint64_t expected = *pending | leads << 1;
    uint64_t bad = leads & block_below(bytes, 0xC2); /* C0 and C1 start overlong forms of ASCII */

    /* The bits that the shifts to the left push out of this block. */
    *pending = leads >> 63;
    if (long_leads != 0)
    {
        block seconds = block_load(data + 1); /* bit i of its masks is about byte i + 1 */
        uint64_t longest_leads = ~block_below(bytes, 0xF0) & live;
        uint64_t under_a0 = block_below(seconds, 0xA0);
        uint64_t under_90 = block_below(seconds, 0x90);

        expected |= long_leads << 2 | longest_leads << 3;
        *pending |= long_leads >> 62 | longest_leads >> 61;

        /*
         * Four lead bytes restrict the byte after them.  E0 below A0 and F0 below 90 are overlong,
         * ED from A0 on is a surrogate, and F4 from 90 on is past U+10FFFF, as is any byte from F5
         * on.
         */
        bad |= (block_equal(bytes, 0xE0) & under_a0) | (block_equal(bytes, 0xF0) & under_90) |
               (block_equal(bytes, 0xED) & ~under_a0) | (block_equal(bytes, 0xF4) & ~under_90) |
               ~block_below(bytes, 0xF5);
    }
    return ((bad & live) | (expected ^ (high & ~leads))) != 0;
}

/*
 * Returns the offset of the first NUL or malformed character in data[0, length).  The caller has
 * found no fault in the bytes before `from`, but the last character among them may be incomplete.
 * The search therefore backs up to the start of the character that holds byte from - 1.
 *
 * haul_utf8_character_length() returns 0 for a NUL as well as for a malformed character, which ends
 * the loop.  Going character by character is slow, but this runs only after the masks have shown
 * that there is a fault.
 */
__attribute__((noinline)) static size_t
first_invalid_character(const char *data, size_t length, size_t from)
{
    size_t at = from > 0 ? from - 1 : 0;
    size_t step;

    while (at > 0 && haul_utf8_is_continuation(data[at]))
        at--;
    while (at < length && (step = haul_utf8_character_length(data + at, length - at)) > 0)
        at += step;
    return at;
}

/*
 * haul_host.valid_utf8, which accepts what pg_utf8_verifystr() does.  ASCII costs one test a block.
 */
static size_t
kernel_valid_utf8(const char *data, size_t length)
{
    uint64_t pending = 0;
    size_t at = 0;

    for (; at < length; at += BLOCK_BYTES)
    {
        block bytes = block_load(data + at);
        uint64_t live;
        uint64_t high;

        if (pending == 0 && block_is_plain(bytes))
            continue;
        live = live_bits(length - at);
        high = ~block_below(bytes, 0x80) & live;
        if ((block_equal(bytes, 0) & live) != 0 ||
            ((high | pending) != 0 && utf8_block_is_bad(data + at, bytes, live, high, &pending)))
            return first_invalid_character(data, length, at);
    }
    return pending == 0 ? length : first_invalid_character(data, length, length);
}

#endif
