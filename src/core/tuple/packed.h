/*
 * packed.h: heap tuples in the form in which a multi-insert WAL record holds them.
 *
 * A packed tuple is a two-byte length and then the tuple from its infomask on, byte for byte as it
 * will lie on a page.  The 18 bytes before that (transaction, command and place) are stamped when
 * it gets there.  Packed tuples follow one another at even offsets, so any run of them is both the
 * content of a page and, as it stands, the body of that page's WAL record.
 *
 * The server's side asserts that these constants agree with its headers.
 */
#ifndef HAUL_PACKED_H
#define HAUL_PACKED_H

#include "core/base.h"

#define HAUL_TUPLE_HEADER 23 /* a tuple's bytes before its null bitmap */
#define HAUL_PACKED_HEADER 7 /* the same, packed; the length counts the bytes after these */
#define HAUL_TUPLE_STAMP 18  /* the bytes that packing leaves out */
#define HAUL_TUPLE_ALIGN 8
#define HAUL_PAGE_HEADER 24
#define HAUL_LINE_POINTER 4

#define HAUL_TUPLE_HAS_NULL 0x0001
#define HAUL_TUPLE_HAS_VARWIDTH 0x0002

/* The length of the tuple when it is not packed. */
haul_inline size_t
haul_packed_tuple_length(const char *packed)
{
    return HAUL_TUPLE_HEADER + (size_t) haul_load16(packed);
}

/* Its packed length, without the byte that may follow to make it even. */
haul_inline size_t
haul_packed_length(const char *packed)
{
    return HAUL_PACKED_HEADER + (size_t) haul_load16(packed);
}

/* What a tuple takes of a page, line pointer included, given the distance to the next one. */
haul_inline size_t
haul_packed_footprint(size_t stride)
{
    return haul_align(stride + HAUL_TUPLE_HEADER - HAUL_PACKED_HEADER, HAUL_TUPLE_ALIGN) +
           HAUL_LINE_POINTER;
}

/*
 * How much to copy of one of several tuples.  Copying as much of each as of the longest costs less
 * than a loop whose length cannot be predicted, up to a point.
 */
#define HAUL_EVEN_COPY 256

haul_inline size_t
haul_evened(size_t length, size_t longest)
{
    return haul_max(length, haul_min(longest, HAUL_EVEN_COPY));
}

/* Consecutive packed tuples, followed by padding.  Tuple i is at bytes + starts[i]. */
typedef struct haul_run
{
    const char *bytes;
    const uint32_t *starts; /* count + 1 of them */
    size_t count;
} haul_run;

haul_inline haul_run
haul_run_part(haul_run run, size_t first, size_t count)
{
    return (haul_run){run.bytes, run.starts + first, count};
}

typedef struct haul_stamp
{
    uint32_t transaction;
    uint32_t command;
    uint32_t block;
} haul_stamp;

/* Packs a tuple of that length, and returns the distance to the next. */
size_t haul_pack(char *packed, const char *tuple, size_t length);

/* The reverse, for the tuple at `item` of its block.  `tuple` is followed by padding. */
void haul_unpack(char *tuple, const char *packed, const haul_stamp *stamp, uint16_t item);

/* The least that one of the run's tuples takes of a page. */
size_t haul_run_shortest(haul_run run);

/* How many of the run's first tuples fit in that much room. */
size_t haul_run_fit(haul_run run, size_t room);

/*
 * Writes the run's tuples and line pointers to a zeroed page, as the server would have added them
 * one by one, and returns where the lowest tuple starts.  They must fit, and be followed by
 * HAUL_EVEN_COPY bytes before their padding.
 */
size_t haul_page_fill(char *page, size_t page_size, haul_run run, const haul_stamp *stamp);

#endif
