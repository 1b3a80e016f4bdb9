/*
 * pglz_decode.c: decompresses the pglz format, a run of literals or a match at a time.
 *
 * Whatever the input holds, this stays within the two buffers and their padding.  It accepts less
 * than pglz_decompress(), which cuts a last match short, and the caller leaves the rest to that.
 */
#include "core/toast/pglz.h"

#define VECTOR 16

/*
 * Repeats `length` bytes from `offset` back.  While a match overlaps itself within a vector, each
 * copy doubles the stretch that holds its pattern.
 */
haul_inline void
copy_match(char *to, size_t offset, size_t length)
{
    const char *end = to + length;

    for (; haul_unlikely(offset < VECTOR) && to < end; offset *= 2)
    {
        haul_copy_vectors(to, to - offset, VECTOR);
        to += offset;
    }
    do
    {
        haul_copy_vectors(to, to - offset, VECTOR);
        to += VECTOR;
    } while (to < end);
}

bool
haul_pglz_decode(const char *data, size_t length, char *to, size_t raw_length)
{
    const uint8_t *in = (const uint8_t *) data;
    const uint8_t *in_end = in + length;
    size_t done = 0;

    while (in < in_end && done < raw_length)
    {
        /* The extra bit ends the group's last run of literals. */
        uint32_t control = *in++ | 1U << HAUL_PGLZ_GROUP;

        for (;; control >>= 1)
        {
            size_t literals = haul_min((size_t) __builtin_ctz(control), (size_t) (in_end - in));
            size_t offset;
            size_t count;

            haul_write64(to + done, haul_read64(in));
            in += literals;
            done += literals;
            control >>= literals;
            if (control == 1 || in == in_end)
                break;

            count = (in[0] & 0x0FU) + HAUL_PGLZ_SHORTEST;
            offset = (size_t) (in[0] >> 4) << 8 | in[1];
            in += 2;
            if (count == HAUL_PGLZ_EXTENDED)
                count += *in++;
            if (haul_unlikely(in > in_end || offset - 1 >= done || done + count > raw_length))
                return false;
            copy_match(to + done, offset, count);
            done += count;
        }
    }
    return in == in_end && done == raw_length;
}
