/*
 * algorithms.h: the scanner, written once for all kernels.
 *
 * The input is taken in blocks of 64 bytes.  Comparing a block with a byte gives a mask, in which
 * bit i stands for byte i.  The "live" bits are those whose bytes are input, and not the padding
 * after it.  The syntax is worked out on the masks with integer arithmetic, for 64 bytes at once
 * and almost without branches.  The diagrams here show bit 0 on the left, under its byte, so in
 * them `mask << 1` moves each bit one place to the RIGHT, to the next byte.
 *
 * The scanner finds the same line ends as the server's CopyReadLineText(), and the same field ends
 * as CopyReadAttributesText() and CopyReadAttributesCSV().  For each block, scan_block() does this:
 *
 *     input        a , " b , c " , d \n
 *     quotes       . . 1 . . . 1 . . .     1. compare with the quote (and the escape)
 *     hidden       . . 1 1 1 1 . . . .     2. hidden_bytes(): what is quoted or escaped
 *     candidates   . 1 . . 1 . . 1 . 1     3. compare with the delimiter and the line feed
 *     separators   . 1 . . . . . 1 . 1     4. keep those that are not hidden
 *                    1           7   9     5. write their positions out
 *
 * A kernel defines these primitives, and kernel_supported(), and then includes this file:
 *
 *     block                              64 bytes
 *     block_load(data)
 *     block_equal(block, byte)           mask of the bytes that equal it
 *     block_below(block, byte)           mask of the bytes that are less, unsigned
 *     block_is_plain(block)              whether every byte is ASCII, and none is NUL
 *     prefix_xor(mask)                   bit i becomes the parity of bits 0 to i
 *     write_positions(out, mask, base)   base + i for each bit i; may write up to 64 entries
 */
#ifndef HAUL_ALGORITHMS_H
#define HAUL_ALGORITHMS_H

#include "core/scan/kernel.h"
#include "core/scan/searches.h"

/* The kinds of syntax, each of which gets its own copy of the loops. */
typedef enum syntax_kind
{
    UNQUOTED, /* the text format: an escape hides the next byte */
    QUOTED,   /* usual CSV: a doubled quote closes and reopens, so it needs no rule of its own */
    QUOTED_WITH_ESCAPE /* CSV whose ESCAPE is not its QUOTE */
} syntax_kind;

haul_inline syntax_kind
kind_of(const haul_syntax *syntax)
{
    if (syntax->quote == HAUL_NO_BYTE)
        return UNQUOTED;
    return syntax->escape == HAUL_NO_BYTE ? QUOTED : QUOTED_WITH_ESCAPE;
}

/* The state at the end of one block, with which the next one starts. */
typedef struct carry
{
    uint64_t in_quotes; /* all ones inside quotes, else zero */
    uint64_t escaped;   /* 1 if the next block's first byte is escaped, else 0 */
} carry;

/*
 * Returns the escapes that take effect, and removes from *quotes those that are escaped.  An escape
 * has no effect if it is itself escaped or, with needs_quotes, if it is outside quotes.  That
 * depends on all that comes before, so this visits the escapes and quotes one by one.
 *
 *     input      \ " a \ " \ \ " \ "      with needs_quotes
 *     escapes    1 . . 1 . 1 1 . 1 .
 *     result     . . . 1 . 1 . . . .
 *     *quotes    . 1 . . . . . 1 . 1      afterwards
 */
haul_inline uint64_t
walk_escapes(uint64_t escapes, uint64_t *quotes, bool needs_quotes, const carry *state)
{
    uint64_t hidden = state->escaped;
    uint64_t active = 0;
    bool inside = state->in_quotes != 0;

    /* rest & -rest is the lowest set bit, and rest &= rest - 1 clears that bit. */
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
 * Returns the mask of the bytes that cannot be separators, because they are quoted or escaped, and
 * advances *state past the block.  Sets *marks to all quotes and escapes.  `last` is the number of
 * the block's last live bit.
 */
haul_inline uint64_t
hidden_bytes(syntax_kind kind, const haul_syntax *syntax, block bytes, uint64_t live, unsigned last,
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
        /* The bytes that come after an escape, perhaps the last block's. */
        uint64_t followers = escapes << 1 | state->escaped;

        /*
         * In a syntax without quotes, all escapes take effect unless one follows another, so \N
         * needs no walk_escapes().  In a syntax with quotes, any escape needs that walk.
         *
         *     input       \ N , \ \ , \ ,
         *     escapes     1 . . 1 1 . 1 .
         *     followers   . 1 . . 1 1 . 1     these overlap the escapes, so walk
         *     escapes     1 . . 1 . . 1 .     after the walk
         *     hidden      . 1 . . 1 . . 1     the third comma is data
         */
        if (haul_unlikely((kind == UNQUOTED ? followers & escapes : followers | escapes) != 0))
            escapes = walk_escapes(escapes, &quotes, kind != UNQUOTED, state);
        hidden = escapes << 1 | state->escaped;
        state->escaped = escapes >> last & 1;
    }
    if (kind != UNQUOTED)
    {
        /*
         * A byte is inside quotes if an odd number of them reach up to it; a block that starts
         * inside has that inverted.  Escaped bytes are all inside, so they add nothing.  The signed
         * shift then copies the state of the last bit into all 64.
         *
         *     input       , " a " " b " ,
         *     quotes      . 1 . 1 1 . 1 .
         *     hidden      . 1 1 . 1 1 . .
         */
        hidden = prefix_xor(quotes) ^ state->in_quotes;
        state->in_quotes = (uint64_t) ((int64_t) hidden >> 63);
    }
    return hidden;
}

/* A haul_scan while it runs, in a form that the compiler keeps in registers. */
typedef struct scan_cursor
{
    uint32_t *separator; /* where the next one is written */
    uint32_t *mark;
    size_t lines;
    size_t stray;
    uint64_t after_cr; /* 1 if the last block ended in a visible CR, else 0 */
    carry state;
} scan_cursor;

/* Scans the `count` bytes at data[at], 1 to 64, and appends their separators and marks. */
haul_inline void
scan_block(syntax_kind kind, const haul_syntax *syntax, const char *data, size_t at, size_t count,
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

    /* Line ends inside quotes are marks too, since the server counts them as lines. */
    if (kind != UNQUOTED)
        marks |= (lf | cr) & live & hidden;
    lf &= visible;
    cr &= visible;

    /*
     * Finds line ends of the wrong style.  If lines end in LF, that is any CR.  If they end in CR
     * LF, the bytes that follow a CR must be exactly the LFs:
     *
     *     input      a \r \n b \n c \r d
     *     cr << 1    .  .  1 .  . .  . 1
     *     lf         .  .  1 .  1 .  . .
     *     stray      .  .  . .  1 .  . 1
     */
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

/* haul_host.scan for one kind of syntax.  The syntax is a copy, so that stores cannot alias it. */
haul_inline void
scan_as(syntax_kind kind, haul_syntax syntax, const char *data, size_t from, size_t to,
        haul_scan *scan)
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

/* haul_host.scan: lists the separators and marks of data[from, to). */
static void
kernel_scan(const haul_syntax *syntax, const char *data, size_t from, size_t to, haul_scan *scan)
{
    if (kind_of(syntax) == UNQUOTED)
        scan_as(UNQUOTED, *syntax, data, from, to, scan);
    else if (kind_of(syntax) == QUOTED)
        scan_as(QUOTED, *syntax, data, from, to, scan);
    else
        scan_as(QUOTED_WITH_ESCAPE, *syntax, data, from, to, scan);
}

/*
 * haul_host.whole_lines for QUOTED: finds the last line feed that has an even number of quotes
 * before it.  This costs one comparison for each block, to count the quotes.  Line feeds are then
 * sought from the end, so usually in the last block alone.
 */
static size_t
whole_quoted_lines(uint8_t quote, const char *data, size_t length)
{
    size_t at = 0;
    uint64_t before = 0; /* the XOR of the quote masks of the blocks before `at` */

    /* XOR only ever cancels pairs of bits, so `before` has an odd number if the quotes do. */
    for (; length - at > BLOCK_BYTES; at += BLOCK_BYTES)
        before ^= block_equal(block_load(data + at), quote);

    /*
     * Goes backwards from the last block.  Negating the parity makes a mask of all ones or zeros,
     * as in carry.in_quotes.  The highest bit of `ends` is the block's last line end, and XORing a
     * block's quotes a second time takes them out of `before`.
     */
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

/*
 * haul_host.whole_lines for QUOTED_WITH_ESCAPE.  Whether a quote counts depends on all that
 * precedes it, so this reads from the front, and remembers the last block that has a line end.
 */
static size_t
whole_quoted_lines_with_escape(haul_syntax syntax, const char *data, size_t length)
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
            hidden_bytes(QUOTED_WITH_ESCAPE, &syntax, bytes, live, /* last = */ 63, &state, &marks);
        uint64_t ends = block_equal(bytes, '\n') & live & ~hidden;
        uint64_t found = -(uint64_t) (ends != 0); /* all ones or all zeros */

        /* These two assign if `found` is all ones.  A branch here would be unpredictable. */
        last_at ^= (last_at ^ at) & found;
        last_ends ^= (last_ends ^ ends) & found;
    }
    return last_ends != 0 ? last_at + BLOCK_BYTES - (size_t) __builtin_clzll(last_ends) : 0;
}

/*
 * haul_host.whole_lines for UNQUOTED: finds the last line feed that does not directly follow an odd
 * number of escapes.
 */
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

        /* The difference counts the escapes and the line feed itself. */
        if ((end - length) % 2 == 1)
            return end;
    }
    return 0;
}

/* haul_host.whole_lines: the length of the longest prefix that is whole lines. */
static size_t
kernel_whole_lines(const haul_syntax *syntax, const char *data, size_t length)
{
    if (kind_of(syntax) == UNQUOTED)
        return whole_unquoted_lines(syntax->escape, data, length);
    if (kind_of(syntax) == QUOTED)
        return whole_quoted_lines((uint8_t) syntax->quote, data, length);
    return whole_quoted_lines_with_escape(*syntax, data, length);
}

/* Defines haul_kernel_NAME from the functions above and those of searches.h. */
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
