/*
 * search.h: finds the first byte that passes a test, sixteen bytes at a time.
 *
 * A test is a comparison of vectors, such as (bytes == '"') | (bytes == '\\'), which gives -1 in
 * each byte that matches.
 */
#ifndef HAUL_SEARCH_H
#define HAUL_SEARCH_H

#include "support/vector.h"

#define HAUL_VECTOR_BYTES 16

/* The index of the first match, or HAUL_VECTOR_BYTES if there is none. */
haul_inline size_t
haul_first_match(haul_signed_bytes matches)
{
#ifdef __SSE2__
    return (size_t) __builtin_ctz(haul_top_bits(matches) | 1U << HAUL_VECTOR_BYTES);
#else
    /* Without an instruction that gathers the top bits, counting zeros in each half is cheaper. */
    haul_words halves = (haul_words) matches;

    if (halves[0] != 0)
        return (size_t) __builtin_ctzll(halves[0]) / 8;
    return halves[1] != 0 ? 8 + (size_t) __builtin_ctzll(halves[1]) / 8 : HAUL_VECTOR_BYTES;
#endif
}

/* The first byte of the padded text [at, end) that passes the test, or end. */
haul_inline const char *
haul_find_match(const char *at, const char *end, haul_signed_bytes (*test)(haul_bytes))
{
    for (; at < end; at += HAUL_VECTOR_BYTES)
    {
        uint32_t found = haul_top_bits(test(haul_read_vector(at)));

        if (found != 0)
            return at + haul_min((size_t) __builtin_ctz(found), (size_t) (end - at));
    }
    return end;
}

#endif
