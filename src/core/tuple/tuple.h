/*
 * tuple.h: forms packed tuples from stored cells, byte for byte as heap_form_tuple() would.
 */
#ifndef HAUL_TUPLE_H
#define HAUL_TUPLE_H

#include "core/tuple/packed.h"

/* How an attribute is stored: what attbyval, attlen and attstorage come to. */
typedef enum haul_storage
{
    HAUL_BY_VALUE,
    HAUL_BY_REFERENCE, /* of fixed width */
    HAUL_VARLENA,
    HAUL_VARLENA_PLAIN /* always with the four-byte header */
} haul_storage;

/* One attribute of the table, dropped or not, and where its values come from. */
typedef struct haul_tuple_attribute
{
    haul_storage storage;
    uint32_t width;     /* attlen, unless the attribute is a varlena */
    uint32_t alignment; /* in bytes */
    int column;         /* of the batch, or -1 if every row has `constant` */
    haul_cell constant; /* stored or NULL; its data is followed by padding */
    bool is_pending;    /* the constant is not the value: the main thread makes one for each row */
} haul_tuple_attribute;

/* The tuples of one table: the core's counterpart of a TupleDesc. */
typedef struct haul_layout
{
    const haul_tuple_attribute *attributes;
    size_t count;
    uint16_t infomask; /* bits of t_infomask that every tuple gets */
} haul_layout;

/*
 * The longest varlena that may be given to the former.  With longer ones, a tuple might not fit the
 * two-byte length of its packed form.
 */
size_t haul_layout_longest_value(const haul_layout *layout);

/* The most bytes that a packed tuple takes, apart from the data of the batch's varlenas. */
size_t haul_layout_overhead(const haul_layout *layout);

/* Where an attribute of fixed width, which is not NULL, starts in a packed tuple. */
size_t haul_layout_offset(const haul_layout *layout, const char *packed, size_t attribute);

/*
 * Takes a packed tuple's first `count` attributes apart, into columns[attribute][row].  A value
 * that is compressed or external gets the state HAUL_CELL_VALUE, as if no converter had taken it.
 */
void haul_layout_read(const haul_layout *layout, const char *packed, size_t count,
                      haul_cell *const *columns, size_t row);

/* A layout bound to one batch's arrays of cells. */
typedef struct haul_tuple_former haul_tuple_former;

/* Returns NULL when memory runs out.  The caller releases the former with free(). */
haul_tuple_former *haul_tuple_former_create(const haul_layout *layout, const haul_batch *batch);

/*
 * Tells the former how long an attribute's longest stored value in the current batch is, so that
 * the former can choose how to copy the values.  Once called for an attribute, this must be called
 * for every batch.
 */
void haul_tuple_former_expect(haul_tuple_former *former, size_t attribute, size_t longest);

/*
 * Forms the batch's first `rows` rows from bytes + starts[0] on, and sets starts[1] to
 * starts[rows].  The caller has made room for them.  A cell that is not HAUL_CELL_STORED becomes a
 * NULL, and its row must have a nonzero entry in has_null.  has_null may be NULL if there is no
 * such cell.  Returns the length of the longest tuple, unpacked.
 */
size_t haul_form_tuples(haul_tuple_former *former, size_t rows, const uint8_t *has_null,
                        char *bytes, uint32_t *starts);

#endif
