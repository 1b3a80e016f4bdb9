/*
 * tuple.h: forms packed tuples from stored cells, with the layout that heap_form_tuple gives.
 */
#ifndef HAUL_TUPLE_H
#define HAUL_TUPLE_H

#include "core/tuple/packed.h"

typedef enum haul_storage
{
    HAUL_BY_VALUE,
    HAUL_BY_REFERENCE, /* of fixed width */
    HAUL_VARLENA,
    HAUL_VARLENA_PLAIN /* always with the four-byte header */
} haul_storage;

typedef struct haul_attribute
{
    haul_storage storage;
    uint32_t width; /* unless it is a varlena */
    uint32_t alignment;
    int column;         /* of the batch, or -1 if every row has `constant` */
    haul_cell constant; /* stored or NULL; its data is followed by padding */
} haul_attribute;

typedef struct haul_layout
{
    const haul_attribute *attributes;
    size_t count;
    uint16_t infomask; /* bits for every tuple */
} haul_layout;

/* No varlena given to the former may be longer, or a tuple might not fit its two-byte length. */
size_t haul_layout_longest_value(const haul_layout *layout);

/* The most that a packed tuple takes apart from the lengths of the varlenas in the batch. */
size_t haul_layout_overhead(const haul_layout *layout);

/* Where an attribute that is not NULL starts, counted from the start of the packed tuple. */
size_t haul_layout_offset(const haul_layout *layout, const char *packed, size_t attribute);

/* A layout bound to one batch's arrays.  NULL when memory runs out; release it with free(). */
typedef struct haul_former haul_former;

haul_former *haul_former_create(const haul_layout *layout, const haul_batch *batch);

/* Says how long the longest of a varlena column's stored values in the batch is. */
void haul_former_expect(haul_former *former, size_t attribute, size_t longest);

/*
 * Forms the batch's first rows from bytes + starts[0] on, and sets starts[1] to starts[rows].  A
 * cell that is not stored makes a NULL, and may only be in a row that is marked in has_null, which
 * is NULL if none is.  Returns the length of the longest tuple, unpacked.
 */
size_t haul_form_tuples(haul_former *former, size_t rows, const uint8_t *has_null, char *bytes,
                        uint32_t *starts);

#endif
