/*
 * deform.c: takes heap tuples apart an attribute at a time.
 *
 * Going down a column rather than along a row gives each loop one kind of attribute, and lets the
 * processor work on many tuples at once.  Each tuple has a cursor.  While all tuples move by the
 * same amount, as they do across fixed widths without NULLs, only one shared offset moves.
 */
#include "core/tuple/deform.h"

#include <stdlib.h>

#define TUPLE_ALIGNMENT 8

/* The longest varlena with a one-byte header, that header included: VARATT_SHORT_MAX. */
#define LONGEST_SHORT_VARLENA 127

struct haul_deformer
{
    const char *bytes; /* the buffer that holds the tuples */
    size_t length;
    const uint32_t *tuples; /* the offset of each in that buffer */
    size_t count;
    size_t attribute; /* the number of the next one, from 0 */

    bool has_nulls;           /* some tuple has a null bitmap */
    size_t fewest_attributes; /* of any tuple; older tuples lack the columns added since */

    /* For the current eight attributes: which a tuple stores, and which all tuples store. */
    uint8_t *present;
    uint8_t all_present;

    uint32_t shared;    /* to be added to every cursor */
    uint32_t alignment; /* that every cursor is known to have */
    uint32_t cursors[]; /* for each tuple, plus `shared`: where its next attribute may start */
};

/*
 * A damaged tuple's data can start up to 255 bytes in, and each attribute can move its cursor by at
 * most its alignment and its width or a short varlena's.  Long varlenas are checked one by one.
 */
size_t
haul_deform_slack(const haul_deform_attribute *attributes, size_t count)
{
    size_t slack = UINT8_MAX + HAUL_TUPLE_NULL_BITS_AT + HAUL_PADDING;

    for (size_t i = 0; i < count; i++)
        slack += TUPLE_ALIGNMENT + (attributes[i].length == HAUL_VARIABLE_LENGTH
                                        ? LONGEST_SHORT_VARLENA
                                        : (size_t) attributes[i].length);
    return slack;
}

haul_deformer *
haul_deformer_create(size_t capacity)
{
    haul_deformer *deformer = malloc(sizeof(*deformer) + capacity * (sizeof(uint32_t) + 1));

    if (deformer != NULL)
        deformer->present = (uint8_t *) (deformer->cursors + capacity);
    return deformer;
}

/* How many attributes the tuple has: HeapTupleHeaderGetNatts(). */
haul_inline size_t
attribute_count(const char *tuple)
{
    return haul_read16(tuple + HAUL_TUPLE_ATTRIBUTE_COUNT_AT) & HAUL_TUPLE_ATTRIBUTE_COUNT_MASK;
}

/*
 * The bits of a header that decide how its tuple is read: the number of attributes, HEAP_HASNULL
 * and t_hoff.  One load fetches all three.
 */
haul_inline uint64_t
shape_of(const char *tuple)
{
    const uint64_t bits = HAUL_TUPLE_ATTRIBUTE_COUNT_MASK |
                          (uint64_t) HAUL_TUPLE_HAS_NULL
                              << 8 * (HAUL_TUPLE_FLAGS_AT - HAUL_TUPLE_ATTRIBUTE_COUNT_AT) |
                          (uint64_t) UINT8_MAX
                              << 8 * (HAUL_TUPLE_DATA_OFFSET_AT - HAUL_TUPLE_ATTRIBUTE_COUNT_AT);

    return haul_read64(tuple + HAUL_TUPLE_ATTRIBUTE_COUNT_AT) & bits;
}

/* Whether all tuples have the same shape_of().  In most batches they do. */
static bool
have_one_shape(const char *data, const uint32_t *tuples, size_t count)
{
    const uint64_t first = shape_of(data + tuples[0]);

#pragma GCC unroll 4
    for (size_t row = 1; row < count; row++)
        if (shape_of(data + tuples[row]) != first)
            return false;
    return true;
}

void
haul_deform_begin(haul_deformer *deformer, const haul_buffer *bytes, const uint32_t *tuples,
                  size_t count)
{
    const char *data = bytes->data;
    const char *first = data + tuples[0];
    size_t fewest = attribute_count(first);
    unsigned flags = haul_read16(first + HAUL_TUPLE_FLAGS_AT);

    deformer->shared = 0;
    if (have_one_shape(data, tuples, count))
    {
        memcpy(deformer->cursors, tuples, count * sizeof(uint32_t));
        deformer->shared = (uint8_t) first[HAUL_TUPLE_DATA_OFFSET_AT];
    }
    else
        for (size_t row = 0; row < count; row++)
        {
            const char *tuple = data + tuples[row];

            deformer->cursors[row] = tuples[row] + (uint8_t) tuple[HAUL_TUPLE_DATA_OFFSET_AT];
            flags |= haul_read16(tuple + HAUL_TUPLE_FLAGS_AT);
            fewest = haul_min(fewest, attribute_count(tuple));
        }
    deformer->bytes = data;
    deformer->length = bytes->length;
    deformer->tuples = tuples;
    deformer->count = count;
    deformer->attribute = 0;
    deformer->has_nulls = (flags & HAUL_TUPLE_HAS_NULL) != 0;
    deformer->fewest_attributes = fewest;
    deformer->alignment = TUPLE_ALIGNMENT;
}

/*
 * Returns a bit for each of the eight attributes from number `first` on.  The bit is set if a tuple
 * with that many attributes has the attribute.
 */
haul_inline uint8_t
attribute_bits(size_t attributes, size_t first)
{
    return (uint8_t) ((1U << haul_min(attributes - haul_min(attributes, first), 8)) - 1);
}

/* Sets `present` and `all_present` for the eight attributes around the current one. */
static void
read_null_bits(haul_deformer *deformer)
{
    const size_t first = deformer->attribute & ~(size_t) 7;
    const char *bytes = deformer->bytes;
    const uint32_t *tuples = deformer->tuples;
    const size_t count = deformer->count;
    uint8_t *present = deformer->present;
    uint8_t all = UINT8_MAX;

    for (size_t row = 0; row < count; row++)
    {
        const char *tuple = bytes + tuples[row];

        /* All ones for a tuple without a bitmap, whatever the byte in its place holds. */
        uint8_t no_nulls = (haul_read16(tuple + HAUL_TUPLE_FLAGS_AT) & HAUL_TUPLE_HAS_NULL) - 1;
        uint8_t bits = (uint8_t) tuple[HAUL_TUPLE_NULL_BITS_AT + first / 8] | no_nulls;

        bits &= attribute_bits(attribute_count(tuple), first);
        present[row] = bits;
        all &= bits;
    }
    deformer->all_present = all;
}

/*
 * Whether some tuple does not store the current attribute, because it is NULL there or was added
 * later.  If so, deformer->present says which tuples do.  This refreshes `present`, so it must be
 * called for every attribute in turn.
 */
static bool
is_sparse(haul_deformer *deformer)
{
    const size_t number = deformer->attribute;

    if (!deformer->has_nulls && number < deformer->fewest_attributes)
        return false;
    if (number % 8 == 0 || (!deformer->has_nulls && number == deformer->fewest_attributes))
        read_null_bits(deformer);
    return (deformer->all_present >> number % 8 & 1) == 0;
}

/*
 * The cell for a value of fixed width: the value itself if by_value, or else its address.  The cell
 * is made as one vector, so that it takes one store instead of three.
 */
haul_inline haul_cell
fixed_cell(const char *value, uint32_t length, bool by_value, uint32_t state)
{
    typedef uint64_t halves __attribute__((vector_size(sizeof(haul_cell))));
    uint64_t word = by_value ? haul_read64(value) : (uintptr_t) value;
    halves both = {word, (uint64_t) state << 32 | length};
    haul_cell cell;

    memcpy(&cell, &both, sizeof(cell));
    return cell;
}

/*
 * Reads an attribute of fixed width that every tuple stores at the same distance from its cursor.
 * No cursor has to move.
 */
haul_inline void
read_at_shared_offset(haul_deformer *deformer, const haul_deform_attribute *attribute,
                      haul_cell *cells, bool by_value)
{
    const uint32_t offset = (uint32_t) haul_align(deformer->shared, attribute->alignment);
    const uint32_t length = (uint32_t) attribute->length;
    const char *bytes = deformer->bytes + offset;
    const size_t count = deformer->count;

#pragma GCC unroll 4
    for (size_t row = 0; row < count; row++)
        cells[row] = fixed_cell(bytes + deformer->cursors[row], length, by_value, HAUL_CELL_STORED);
    deformer->shared = offset + length;
}

/*
 * Reads an attribute of fixed width, aligning each tuple's cursor by itself.  With `sparse`, some
 * tuples do not store the attribute.  `stored` is all ones for a tuple that does, and zero for one
 * that does not, so that NULLs cost no branch.
 */
haul_inline void
read_fixed(haul_deformer *deformer, const haul_deform_attribute *attribute, haul_cell *cells,
           bool sparse)
{
    const uint32_t length = (uint32_t) attribute->length;
    const uint32_t alignment = attribute->alignment;
    const bool by_value = attribute->by_value;
    const uint32_t shared = deformer->shared;
    const unsigned bit = deformer->attribute % 8;
    const uint8_t *present = deformer->present;
    const char *bytes = deformer->bytes;
    const size_t count = deformer->count;

    for (size_t row = 0; row < count; row++)
    {
        uint32_t stored = sparse ? -(uint32_t) (present[row] >> bit & 1) : UINT32_MAX;
        uint32_t cursor = deformer->cursors[row] + shared;
        uint32_t at = (uint32_t) haul_align(cursor, alignment);

        cells[row] = fixed_cell(bytes + at, length & stored, by_value,
                                HAUL_CELL_NULL + ((HAUL_CELL_STORED - HAUL_CELL_NULL) & stored));
        deformer->cursors[row] = sparse ? cursor + ((at + length - cursor) & stored) : at;
    }
    deformer->shared = sparse ? 0 : length;
    deformer->alignment = sparse ? 1 : alignment;
}

/*
 * Reads a varlena that does not have the one-byte header, and returns where it ends.  A first byte
 * of 1 starts a TOAST pointer.  Otherwise the value is aligned, and its four-byte header has the
 * size above two flag bits, of which the higher means compressed; see varatt.h.
 */
static uint32_t
read_long_varlena(const haul_deformer *deformer, uint32_t alignment, uint32_t at, haul_cell *cell)
{
    const char *value = deformer->bytes + at;
    uint32_t header;
    uint32_t size;

    if (value[0] == 1)
    {
        bool sound = value[1] == HAUL_TOAST_POINTER_TAG;

        *cell = (haul_cell){.data = value, .state = sound ? HAUL_CELL_TOASTED : HAUL_CELL_CORRUPT};
        return at + HAUL_TOAST_POINTER_SIZE;
    }

    at = (uint32_t) haul_align(at, alignment);
    value = deformer->bytes + at;
    header = haul_read32(value);
    size = header >> 2;
    if ((header & 1) != 0 || size < sizeof(header) || (size_t) at + size > deformer->length)
    {
        *cell = (haul_cell){.state = HAUL_CELL_CORRUPT};
        return at;
    }
    if ((header & 2) != 0)
        *cell = (haul_cell){.data = value, .state = HAUL_CELL_TOASTED};
    else
        *cell = (haul_cell){.data = value + sizeof(header),
                            .length = size - (uint32_t) sizeof(header),
                            .state = HAUL_CELL_STORED};
    return at + size;
}

/*
 * Reads a varlena attribute, with `sparse` as for read_fixed().  Returns whether any value is
 * toasted or corrupt.  A one-byte header is (size << 1) | 1, where the size counts the header.
 */
haul_inline bool
read_varlenas(haul_deformer *deformer, const haul_deform_attribute *attribute, haul_cell *cells,
              bool sparse)
{
    const uint32_t shared = deformer->shared;
    const unsigned bit = deformer->attribute % 8;
    const uint8_t *present = deformer->present;
    const char *bytes = deformer->bytes;
    const size_t count = deformer->count;
    bool unreadable = false;

    for (size_t row = 0; row < count; row++)
    {
        uint32_t stored = sparse ? -(uint32_t) (present[row] >> bit & 1) : UINT32_MAX;
        uint32_t at = deformer->cursors[row] + shared;

        /* A NULL passes for an empty value with a one-byte header, which saves a branch. */
        uint32_t header = ((uint8_t) bytes[at] & stored) | (3 & ~stored);

        if (haul_likely((header & 1) != 0 && header != 1))
        {
            cells[row] = (haul_cell){.data = bytes + at + 1,
                                     .length = (header >> 1) - 1,
                                     .state = HAUL_CELL_NULL +
                                              ((HAUL_CELL_STORED - HAUL_CELL_NULL) & stored)};
            deformer->cursors[row] = at + (header >> 1 & stored);
            continue;
        }
        deformer->cursors[row] = read_long_varlena(deformer, attribute->alignment, at, &cells[row]);
        unreadable |= cells[row].state != HAUL_CELL_STORED;
    }
    deformer->shared = 0;
    deformer->alignment = 1;
    return unreadable;
}

/*
 * Gives the attribute's missing value to the tuples that predate the attribute.  Returns whether
 * that has made a cell toasted.
 */
static bool
supply_missing(const haul_deformer *deformer, const haul_deform_attribute *attribute,
               haul_cell *cells)
{
    if (deformer->attribute < deformer->fewest_attributes)
        return false;
    for (size_t row = 0; row < deformer->count; row++)
        if (attribute_count(deformer->bytes + deformer->tuples[row]) <= deformer->attribute)
            cells[row] = attribute->missing;
    return attribute->missing.state == HAUL_CELL_TOASTED;
}

bool
haul_deform_next(haul_deformer *deformer, const haul_deform_attribute *attribute, haul_cell *cells)
{
    bool unreadable = false;

    if (is_sparse(deformer))
    {
        if (attribute->length == HAUL_VARIABLE_LENGTH)
            unreadable = read_varlenas(deformer, attribute, cells, /* sparse = */ true);
        else
            read_fixed(deformer, attribute, cells, /* sparse = */ true);
        unreadable |= supply_missing(deformer, attribute, cells);
    }
    else if (attribute->length == HAUL_VARIABLE_LENGTH)
        unreadable = read_varlenas(deformer, attribute, cells, /* sparse = */ false);
    else if (attribute->alignment > deformer->alignment)
        read_fixed(deformer, attribute, cells, /* sparse = */ false);
    else if (attribute->by_value)
        read_at_shared_offset(deformer, attribute, cells, /* by_value = */ true);
    else
        read_at_shared_offset(deformer, attribute, cells, /* by_value = */ false);
    deformer->attribute++;
    return unreadable;
}
