/*
 * algorithms.h: the scanner, written once.  Each kernel defines these primitives and then includes
 * this file.  In a mask, bit i stands for byte i of a 64-byte block.
 *
 *   block                              64 bytes
 *   block_load(data)
 *   block_equal(block, byte)           mask of the bytes that equal it
 *   block_below(block, byte)           mask of the bytes that are less, unsigned
 *   block_is_plain(block)              whether every byte is ASCII, and none is NUL
 *   prefix_xor(mask)                   bit i becomes the parity of bits 0 to i
 *   write_positions(out, mask, base)   base + i for each bit i; may write up to 64 entries
 */
#ifndef HAUL_ALGORITHMS_H
#define HAUL_ALGORITHMS_H

#include "core/scan/kernel.h"
#include "support/utf8.h"

#define BLOCK_BYTES 64

/* The part of a block that lies inside the input, when `left` bytes remain. */
haul_inline uint64_t
live_bits(size_t left)
{
    return left >= BLOCK_BYTES ? UINT64_MAX : (UINT64_C(1) << left) - 1;
}

haul_inline size_t
first_bit(uint64_t mask)
{
    return (size_t) __builtin_ctzll(mask);
}

/* The kinds of syntax, each of which gets its own copy of the loops. */
typedef enum dialect
{
    UNQUOTED,
    QUOTED,
    QUOTED_WITH_ESCAPE
} dialect;

haul_inline dialect
dialect_of(const haul_syntax *syntax)
{
    if (syntax->quote == HAUL_NO_BYTE)
        return UNQUOTED;
    return syntax->escape == HAUL_NO_BYTE ? QUOTED : QUOTED_WITH_ESCAPE;
}

/* What one block leaves for the next. */
typedef struct carry
{
    uint64_t in_quotes; /* all ones or all zeros */
    uint64_t escaped;   /* 1 or 0 */
} carry;

/*
 * The escapes that take effect, given that each hides the byte after it and, if there are quotes,
 * works only between them.  Drops the quotes that are hidden.
 */
haul_inline uint64_t
walk_escapes(uint64_t escapes, uint64_t *quotes, bool needs_quotes, const carry *state)
{
    uint64_t hidden = state->escaped;
    uint64_t active = 0;
    bool inside = state->in_quotes != 0;

    for (uint64_t rest = escapes | *quotes; rest != 0; rest &= rest - 1)
    {
        uint64_t bit = rest & -rest;

        if (bit & hidden)
            *quotes &= ~bit;
        else if (bit & *quotes)
            inside = !inside;
        else if (inside || !needs_quotes)
        {
            active |= bit;
            hidden = bit << 1;
        }
    }
    return active;
}

/*
 * Returns the bytes that cannot be separators, and sets *marks to the quotes and escapes.  `last`
 * is the number of the block's last live bit.
 */
haul_inline uint64_t
hidden_bytes(dialect kind, const haul_syntax *syntax, block bytes, uint64_t live, unsigned last,
             carry *state, uint64_t *marks)
{
    uint64_t quotes = kind != UNQUOTED ? block_equal(bytes, (uint8_t) syntax->quote) & live : 0;
    uint64_t escapes = 0;
    uint64_t hidden = 0;

    if (kind != QUOTED && syntax->escape != HAUL_NO_BYTE)
        escapes = block_equal(bytes, (uint8_t) syntax->escape) & live;
    *marks = quotes | escapes;

    if (kind != QUOTED)
    {
        uint64_t followers = escapes << 1 | state->escaped;

        /* Lone escapes outside the reach of quotes, such as those of \N, need no walk. */
        if (haul_unlikely((kind == UNQUOTED ? followers & escapes : followers | escapes) != 0))
            escapes = walk_escapes(escapes, &quotes, kind != UNQUOTED, state);
        hidden = escapes << 1 | state->escaped;
        state->escaped = escapes >> last & 1;
    }
    if (kind != UNQUOTED)
    {
        hidden = prefix_xor(quotes) ^ state->in_quotes;
        state->in_quotes = (uint64_t) ((int64_t) hidden >> 63);
    }
    return hidden;
}

/* A scan's state while it runs, in a form that the compiler keeps in registers. */
typedef struct scan_cursor
{
    uint32_t *separator;
    uint32_t *mark;
    size_t lines;
    size_t stray;
    uint64_t after_cr;
    carry state;
} scan_cursor;

haul_inline void
scan_block(dialect kind, const haul_syntax *syntax, const char *data, size_t at, size_t count,
           scan_cursor *cursor)
{
    block bytes = block_load(data + at);
    uint64_t live = live_bits(count);
    unsigned last = (unsigned) count - 1;
    uint64_t marks;
    uint64_t hidden = hidden_bytes(kind, syntax, bytes, live, last, &cursor->state, &marks);
    uint64_t visible = live & ~hidden;
    uint64_t lf = block_equal(bytes, '\n');
    uint64_t cr = block_equal(bytes, '\r');
    uint64_t separators = (block_equal(bytes, (uint8_t) syntax->delimiter) | lf) & visible;
    uint64_t stray;

    if (kind != UNQUOTED)
        marks |= (lf | cr) & live & hidden;
    lf &= visible;
    cr &= visible;

    stray = syntax->crlf ? ((cr << 1 | cursor->after_cr) ^ lf) & live : cr;
    cursor->after_cr = cr >> last & 1;
    if (haul_unlikely(stray != 0))
        cursor->stray = haul_min(cursor->stray, at + first_bit(stray));

    cursor->lines += (size_t) __builtin_popcountll(lf);
    write_positions(cursor->separator, separators, (uint32_t) at);
    cursor->separator += __builtin_popcountll(separators);
    if (marks != 0)
    {
        write_positions(cursor->mark, marks, (uint32_t) at);
        cursor->mark += __builtin_popcountll(marks);
    }
}

haul_inline void
scan_as(dialect kind, haul_syntax syntax, const char *data, size_t from, size_t to, haul_scan *scan)
{
    scan_cursor cursor = {
        .separator = scan->separators + scan->separator_count,
        .mark = scan->marks + scan->mark_count,
        .lines = scan->lines,
        .stray = scan->stray,
        .after_cr = scan->after_cr,
        .state = {.in_quotes = scan->in_quotes ? UINT64_MAX : 0, .escaped = scan->escaped},
    };

    for (; to - from >= BLOCK_BYTES; from += BLOCK_BYTES)
        scan_block(kind, &syntax, data, from, BLOCK_BYTES, &cursor);
    if (from < to)
        scan_block(kind, &syntax, data, from, to - from, &cursor);

    scan->separator_count = (size_t) (cursor.separator - scan->separators);
    scan->mark_count = (size_t) (cursor.mark - scan->marks);
    scan->lines = cursor.lines;
    scan->stray = cursor.stray;
    scan->after_cr = cursor.after_cr != 0;
    scan->in_quotes = cursor.state.in_quotes != 0;
    scan->escaped = cursor.state.escaped != 0;
}

static void
kernel_scan(const haul_syntax *syntax, const char *data, size_t from, size_t to, haul_scan *scan)
{
    if (dialect_of(syntax) == UNQUOTED)
        scan_as(UNQUOTED, *syntax, data, from, to, scan);
    else if (dialect_of(syntax) == QUOTED)
        scan_as(QUOTED, *syntax, data, from, to, scan);
    else
        scan_as(QUOTED_WITH_ESCAPE, *syntax, data, from, to, scan);
}

/* An even number of quotes precedes a line end.  This counts them all, then looks from the back. */
static size_t
whole_quoted_lines(uint8_t quote, const char *data, size_t length)
{
    size_t at = 0;
    uint64_t before = 0; /* has as many bits as there are quotes before `at`, but for pairs */

    for (; length - at > BLOCK_BYTES; at += BLOCK_BYTES)
        before ^= block_equal(block_load(data + at), quote);
    for (uint64_t live = live_bits(length - at);; live = UINT64_MAX)
    {
        block bytes = block_load(data + at);
        uint64_t hidden =
            prefix_xor(block_equal(bytes, quote)) ^ -(uint64_t) __builtin_parityll(before);
        uint64_t ends = block_equal(bytes, '\n') & live & ~hidden;

        if (ends != 0)
            return at + BLOCK_BYTES - (size_t) __builtin_clzll(ends);
        if (at == 0)
            return 0;
        at -= BLOCK_BYTES;
        before ^= block_equal(block_load(data + at), quote);
    }
}

/* Whether a quote counts depends on all that precedes it, so this reads from the front. */
static size_t
whole_escaped_lines(haul_syntax syntax, const char *data, size_t length)
{
    carry state = {0};
    size_t last_at = 0;
    uint64_t last_ends = 0;

    for (size_t at = 0; at < length; at += BLOCK_BYTES)
    {
        block bytes = block_load(data + at);
        uint64_t live = live_bits(length - at);
        uint64_t marks;
        uint64_t hidden =
            hidden_bytes(QUOTED_WITH_ESCAPE, &syntax, bytes, live, 63, &state, &marks);
        uint64_t ends = block_equal(bytes, '\n') & live & ~hidden;
        uint64_t found = -(uint64_t) (ends != 0); /* a branch here would be unpredictable */

        last_at ^= (last_at ^ at) & found;
        last_ends ^= (last_ends ^ ends) & found;
    }
    return last_ends != 0 ? last_at + BLOCK_BYTES - (size_t) __builtin_clzll(last_ends) : 0;
}

/* Without quotes, a line feed ends a line unless an odd number of escapes precedes it. */
static size_t
whole_unquoted_lines(int escape, const char *data, size_t length)
{
    const char *line_feed;

    while ((line_feed = memrchr(data, '\n', length)) != NULL)
    {
        size_t end = (size_t) (line_feed - data) + 1;

        length = end - 1;
        while (length > 0 && (uint8_t) data[length - 1] == escape)
            length--;
        if ((end - length) % 2 == 1)
            return end;
    }
    return 0;
}

static size_t
kernel_whole_lines(const haul_syntax *syntax, const char *data, size_t length)
{
    if (dialect_of(syntax) == UNQUOTED)
        return whole_unquoted_lines(syntax->escape, data, length);
    if (dialect_of(syntax) == QUOTED)
        return whole_quoted_lines((uint8_t) syntax->quote, data, length);
    return whole_escaped_lines(*syntax, data, length);
}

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

static size_t
kernel_find(const char *data, size_t length, char a, char b, unsigned char limit)
{
    return find_first(data, length, a, b, limit, false);
}

static size_t
kernel_without_nul(const char *data, size_t length)
{
    return find_first(data, length, 0, 0, 0, false);
}

static size_t
kernel_ascii(const char *data, size_t length)
{
    return find_first(data, length, 0, 0, 0, true);
}

/*
 * Whether a block with bytes outside ASCII breaks a rule of UTF-8.  *owed has a bit for each
 * continuation byte that the previous block expects here, and is set for the next block.
 */
haul_inline bool
utf8_block_is_bad(const char *data, block bytes, uint64_t live, uint64_t high, uint64_t *owed)
{
    uint64_t leads = ~block_below(bytes, 0xC0) & live;
    uint64_t long_leads = ~block_below(bytes, 0xE0) & live;
    uint64_t expected = *owed | leads << 1;
    uint64_t bad = leads & block_below(bytes, 0xC2);

    *owed = leads >> 63;
    if (long_leads != 0)
    {
        block seconds = block_load(data + 1);
        uint64_t longest_leads = ~block_below(bytes, 0xF0) & live;
        uint64_t under_a0 = block_below(seconds, 0xA0);
        uint64_t under_90 = block_below(seconds, 0x90);

        expected |= long_leads << 2 | longest_leads << 3;
        *owed |= long_leads >> 62 | longest_leads >> 61;

        /* Overlong forms, surrogates, and code points past U+10FFFF. */
        bad |= (block_equal(bytes, 0xE0) & under_a0) | (block_equal(bytes, 0xF0) & under_90) |
               (block_equal(bytes, 0xED) & ~under_a0) | (block_equal(bytes, 0xF4) & ~under_90) |
               ~block_below(bytes, 0xF5);
    }
    return ((bad & live) | (expected ^ (high & ~leads))) != 0;
}

/*
 * Where the first NUL or malformed character starts, given that none ends before `from`.  This goes
 * character by character, since it runs only once the masks have shown that there is one.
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

static size_t
kernel_valid_utf8(const char *data, size_t length)
{
    uint64_t owed = 0;
    size_t at = 0;

    for (; at < length; at += BLOCK_BYTES)
    {
        block bytes = block_load(data + at);
        uint64_t live;
        uint64_t high;

        if (owed == 0 && block_is_plain(bytes))
            continue;
        live = live_bits(length - at);
        high = ~block_below(bytes, 0x80) & live;
        if ((block_equal(bytes, 0) & live) != 0 ||
            ((high | owed) != 0 && utf8_block_is_bad(data + at, bytes, live, high, &owed)))
            return first_invalid_character(data, length, at);
    }
    return owed == 0 ? length : first_invalid_character(data, length, length);
}

#define DEFINE_KERNEL(kernel_name)                                                                 \
    const haul_kernel haul_kernel_##kernel_name = {                                                \
        .name = #kernel_name,                                                                      \
        .supported = kernel_supported,                                                             \
        .host = {.fail = haul_fail,                                                                \
                 .reserve = haul_buffer_grow,                                                      \
                 .scan = kernel_scan,                                                              \
                 .whole_lines = kernel_whole_lines,                                                \
                 .find = kernel_find,                                                              \
                 .valid_utf8 = kernel_valid_utf8},                                                 \
        .without_nul = kernel_without_nul,                                                         \
        .ascii = kernel_ascii,                                                                     \
    }

#endif
