/*
 * packed.c: moves tuples between their packed form and pages.
 */
#include "core/tuple/packed.h"

/* How far past what it copies copy_body() may write: 32 bytes of vectors, and 8 of zeros. */
#define OVERRUN 40

/* An ItemIdData is 15 bits of offset, 2 of flags (LP_NORMAL is 1), and 15 of length. */
#define LINE_POINTER_NORMAL ((uint32_t) 1 << 15)
#define LINE_POINTER_LENGTH_SHIFT 17

size_t
haul_pack(char *packed, const char *tuple, size_t length)
{
    size_t rest = length - HAUL_TUPLE_STAMP;

    haul_write16(packed, (uint16_t) (length - HAUL_TUPLE_HEADER));
    memcpy(packed + 2, tuple + HAUL_TUPLE_STAMP, rest);
    packed[2 + rest] = 0;
    return haul_align(2 + rest, 2);
}

/* A header's first 16 bytes: t_xmin and a zero t_xmax; then t_cid and the block of t_ctid. */
typedef struct stamp_words
{
    uint64_t first;
    uint64_t second;
} stamp_words;

/* A BlockIdData has the high half of the block's number first. */
haul_inline stamp_words
words_of(const haul_stamp *stamp)
{
    uint32_t halves = stamp->block >> 16 | stamp->block << 16;

    return (stamp_words){stamp->transaction, stamp->command | (uint64_t) halves << 32};
}

/* Writes the first HAUL_TUPLE_STAMP bytes of a tuple's header. */
haul_inline void
write_stamp(char *tuple, stamp_words words, size_t item)
{
    haul_write64(tuple, words.first);
    haul_write64(tuple + 8, words.second);
    haul_write16(tuple + 16, (uint16_t) item);
}

/*
 * Copies the part of a tuple that follows its stamp, as if the tuple had length `copied`, which may
 * be more than its real `length`.  Then zeroes the alignment padding after the real length.
 */
haul_inline void
copy_body(char *tuple, const char *packed, size_t length, size_t copied)
{
    haul_copy_padded(tuple + HAUL_TUPLE_STAMP, packed + 2, copied - HAUL_TUPLE_STAMP);
    haul_write64(tuple + length, 0);
}

void
haul_unpack(char *tuple, const char *packed, const haul_stamp *stamp, uint16_t item)
{
    size_t length = haul_packed_tuple_length(packed);

    write_stamp(tuple, words_of(stamp), item);
    copy_body(tuple, packed, length, length);
}

size_t
haul_tuple_run_shortest(haul_tuple_run run)
{
    size_t shortest = UINT32_MAX;

    for (size_t i = 0; i < run.count; i++)
        shortest = haul_min(shortest, run.starts[i + 1] - run.starts[i]);
    return haul_packed_footprint(shortest);
}

size_t
haul_tuple_run_fit(haul_tuple_run run, size_t room)
{
    size_t count = 0;

    for (size_t used = 0; count < run.count; count++)
    {
        used += haul_packed_footprint(run.starts[count + 1] - run.starts[count]);
        if (used > room)
            break;
    }
    return count;
}

/*
 * The first tuple lies at the page's end, so this goes from the last to the first: whatever
 * copy_body() writes past one tuple is then overwritten by the next.  Near the page's end, where
 * that would overrun the page, tuples are copied exactly.
 */
size_t
haul_page_fill(char *page, size_t page_size, haul_tuple_run run, const haul_stamp *stamp)
{
    stamp_words words = words_of(stamp);

    /* The footprints below include the line pointers, which do not move pd_upper. */
    size_t upper = page_size + run.count * HAUL_LINE_POINTER;
    size_t longest = 0;
    size_t at;

    for (size_t i = 0; i < run.count; i++)
    {
        size_t footprint = haul_packed_footprint(run.starts[i + 1] - run.starts[i]);

        upper -= footprint;
        longest = haul_max(longest, footprint - HAUL_LINE_POINTER);
    }

    at = upper;
    for (size_t item = run.count; item > 0; item--)
    {
        const char *packed = run.bytes + run.starts[item - 1];
        size_t length = haul_packed_tuple_length(packed);
        size_t aligned = haul_align(length, HAUL_TUPLE_ALIGN);
        size_t copied = haul_max(length, haul_min(longest, HAUL_EVEN_COPY));

        write_stamp(page + at, words, item);
        if (haul_likely(at + copied + OVERRUN <= page_size))
            copy_body(page + at, packed, length, copied);
        else
        {
            memcpy(page + at + HAUL_TUPLE_STAMP, packed + 2, length - HAUL_TUPLE_STAMP);
            memset(page + at + length, 0, aligned - length);
        }
        haul_write32(page + HAUL_PAGE_HEADER + (item - 1) * HAUL_LINE_POINTER,
                     (uint32_t) (at | LINE_POINTER_NORMAL | length << LINE_POINTER_LENGTH_SHIFT));
        at += aligned;
    }
    return upper;
}
