/*
 * packed.h: heap tuples in the form in which a multi-insert WAL record holds them; and an overview
 * of tuple/.
 *
 * This folder knows the layout of heap tuples and pages, and works only in private memory.  For a
 * load, tuple_chunk.c takes a chunk through parsing and conversion, tuple.c forms the tuples, and
 * packed.c later copies them onto a page for the main thread.  For an unload, deform.c takes tuples
 * apart.  The hazard is that all of this repeats the server's layout without its headers; the
 * extension asserts at compile time that the constants agree, and the tests compare stored bytes.
 *
 * A packed tuple is an xl_multi_insert_tuple and its data, as heap_multi_insert() logs them:
 *
 *     on a page   xmin xmax cid ctid | infomask2 infomask hoff | null bitmap, padding, data
 *                 \____ 18 bytes ____/ \_______ 5 bytes ______/
 *     packed                  length | infomask2 infomask hoff | null bitmap, padding, data
 *
 * The first 18 bytes are the "stamp", which is written when the tuple reaches its page.  Packed
 * tuples follow one another at even offsets, so any run of them is both the content of a page and,
 * as it stands, the body of that page's WAL record.
 */
#ifndef HAUL_PACKED_H
#define HAUL_PACKED_H

#include "core/base.h"

#define HAUL_TUPLE_HEADER 23 /* SizeofHeapTupleHeader: the bytes before the null bitmap */
#define HAUL_PACKED_HEADER 7 /* the same, packed; the length counts the bytes after these */
#define HAUL_TUPLE_STAMP 18  /* the bytes that packing leaves out */
#define HAUL_TUPLE_ALIGN 8   /* MAXIMUM_ALIGNOF */
#define HAUL_PAGE_HEADER 24  /* SizeOfPageHeaderData */
#define HAUL_LINE_POINTER 4  /* sizeof(ItemIdData) */

/* HEAP_HASNULL and HEAP_HASVARWIDTH, bits of t_infomask. */
#define HAUL_TUPLE_HAS_NULL 0x0001
#define HAUL_TUPLE_HAS_VARWIDTH 0x0002

/* The length of the tuple when it is not packed. */
haul_inline size_t
haul_packed_tuple_length(const char *packed)
{
    return HAUL_TUPLE_HEADER + (size_t) haul_read16(packed);
}

/* The length of a packed tuple, without the byte that may follow to make it even. */
haul_inline size_t
haul_packed_length(const char *packed)
{
    return HAUL_PACKED_HEADER + (size_t) haul_read16(packed);
}

/*
 * Returns a tuple's footprint: the room that it takes on a page, with its alignment and its line
 * pointer.  stride is the tuple's packed length, rounded up to an even number.
 */
haul_inline size_t
haul_packed_footprint(size_t stride)
{
    return haul_align(stride + HAUL_TUPLE_HEADER - HAUL_PACKED_HEADER, HAUL_TUPLE_ALIGN) +
           HAUL_LINE_POINTER;
}

/*
 * haul_page_fill() copies each tuple as if it were as long as the longest on its page, up to this
 * many bytes.  That costs less than a loop whose length cannot be predicted.
 */
#define HAUL_EVEN_COPY 256

/* Consecutive packed tuples, followed by padding.  Tuple i is at bytes + starts[i]. */
typedef struct haul_tuple_run
{
    const char *bytes;
    const uint32_t *starts; /* count + 1 of them */
    size_t count;
} haul_tuple_run;

/* `count` of a run's tuples, from number `first` on. */
haul_inline haul_tuple_run
haul_tuple_run_part(haul_tuple_run run, size_t first, size_t count)
{
    return (haul_tuple_run){run.bytes, run.starts + first, count};
}

/* A tuple's place in its table, laid out as the server's ItemPointerData. */
typedef struct haul_tid
{
    uint16_t block_high;
    uint16_t block_low;
    uint16_t item;
} haul_tid;

/* Tuples that have reached their table, in the order of their lines. */
typedef struct haul_stored_rows
{
    haul_tuple_run tuples;
    const haul_tid *tids;  /* one for each tuple */
    const uint64_t *lines; /* likewise */
} haul_stored_rows;

/* What a packed tuple lacks, apart from its offset number. */
typedef struct haul_stamp
{
    uint32_t transaction; /* t_xmin */
    uint32_t command;     /* t_cid */
    uint32_t block;       /* of t_ctid */
} haul_stamp;

/* Packs a whole tuple of that length, and returns the distance to the next packed tuple. */
size_t haul_pack(char *packed, const char *tuple, size_t length);

/*
 * Writes the whole tuple for a packed one, with the TID (stamp->block, item).  Both `tuple` and
 * `packed` must be followed by padding.
 */
void haul_unpack(char *tuple, const char *packed, const haul_stamp *stamp, uint16_t item);

/* The footprint of the run's shortest tuple. */
size_t haul_tuple_run_shortest(haul_tuple_run run);

/* How many of the run's first tuples fit in that much room on a page. */
size_t haul_tuple_run_fit(haul_tuple_run run, size_t room);

/*
 * Writes the run's tuples and line pointers to a zeroed page, as RelationPutHeapTuple() would have
 * added them one by one, and returns the page's pd_upper.  The caller writes the page's header.
 * The tuples must fit, and be followed by HAUL_EVEN_COPY bytes before their padding.
 */
size_t haul_page_fill(char *page, size_t page_size, haul_tuple_run run, const haul_stamp *stamp);

#endif
