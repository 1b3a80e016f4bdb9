/*
 * deform.h: takes copies of heap tuples apart into columns of stored cells, finding the values that
 * heap_deform_tuple() would.
 */
#ifndef HAUL_DEFORM_H
#define HAUL_DEFORM_H

#include "core/tuple/packed.h"

/* More states of a cell, for values that cannot be printed as they are.  No format ever sees them.
 */
enum
{
    /* data points at a whole varlena, which may be compressed or lie in a TOAST table. */
    HAUL_CELL_TOASTED = HAUL_CELL_STORED + 1,

    /* The value's varlena header cannot be right. */
    HAUL_CELL_CORRUPT
};

/*
 * The offsets of t_infomask2, t_infomask, t_hoff and t_bits in a HeapTupleHeaderData; then
 * HEAP_NATTS_MASK, VARTAG_ONDISK and TOAST_POINTER_SIZE.  The extension checks these when compiled.
 */
#define HAUL_TUPLE_ATTRIBUTE_COUNT_AT 18
#define HAUL_TUPLE_FLAGS_AT 20
#define HAUL_TUPLE_DATA_OFFSET_AT 22
#define HAUL_TUPLE_NULL_BITS_AT 23
#define HAUL_TUPLE_ATTRIBUTE_COUNT_MASK 0x07ff
#define HAUL_TOAST_POINTER_TAG 18
#define HAUL_TOAST_POINTER_SIZE 18

#define HAUL_VARIABLE_LENGTH (-1)

/* One attribute of a table, dropped or not. */
typedef struct haul_deform_attribute
{
    int length;         /* attlen, or HAUL_VARIABLE_LENGTH */
    uint32_t alignment; /* in bytes */
    bool by_value;
    int column;        /* of the batch, or HAUL_NO_COLUMN */
    haul_cell missing; /* for tuples older than the attribute; see getmissingattr() */
} haul_deform_attribute;

/* One thread's place in each tuple of a batch. */
typedef struct haul_deformer haul_deformer;

/*
 * How many readable bytes must follow the tuples.  With that many, deforming stays within the
 * buffer whatever a damaged tuple holds, and every cell has its padding.
 */
size_t haul_deform_slack(const haul_deform_attribute *attributes, size_t count);

/* For batches of up to `capacity` tuples.  NULL when memory runs out; release it with free(). */
haul_deformer *haul_deformer_create(size_t capacity);

/*
 * Starts on `count` tuples, at least one, whose offsets in `bytes` are listed in `tuples`.  Each
 * tuple must be aligned as it was on its page.  Both arrays must stay valid while the deformer
 * reads them.
 */
void haul_deform_begin(haul_deformer *deformer, const haul_buffer *bytes, const uint32_t *tuples,
                       size_t count);

/*
 * Reads the next attribute of each tuple into cells, which point into the tuples.  Returns whether
 * any of them is toasted or corrupt.
 */
bool haul_deform_next(haul_deformer *deformer, const haul_deform_attribute *attribute,
                      haul_cell *cells);

#endif
