/*
 * tuple.c: forms packed tuples, mirroring heap_form_tuple(), heap_fill_tuple() and fill_val().
 *
 * Tuples and their attributes are written in ascending order, in whole words and vectors.  What
 * spills past one value is overwritten by the next, and each value is followed by enough zeros to
 * be the alignment padding before the next.
 *
 * There are three loops, from fastest to most general: form_uniform_rows() for tables of by-value
 * attributes without NULLs, form_full_row() for any other row without NULLs, and
 * form_row_with_nulls().
 */
#include "core/tuple/tuple.h"

#include <stdlib.h>

#include "core/tuple/deform.h"

/* The most data that a varlena with a one-byte header has; see VARATT_CAN_MAKE_SHORT(). */
#define LONGEST_SHORT_VARLENA 126

/*
 * The bytes that all of a tuple's varlenas may take together.  This is half of what the packed
 * form's two-byte length can say; attributes of fixed width need less than the other half.
 */
#define VARLENA_BUDGET 32000

/* How all of an attribute's values in a batch can be copied.  Each method has a loop of its own. */
typedef enum copy_method
{
    AS_ANY,           /* by put_value(), which looks at each one */
    AS_WORD,          /* by value, and not a constant */
    AS_UP_TO_16 = 16, /* short varlenas of up to so many bytes, copied as that many */
    AS_UP_TO_32 = 32,
    AS_UP_TO_64 = HAUL_PADDING
} copy_method;

/* How one attribute is written. */
typedef struct step
{
    const haul_cell *cells;
    size_t row_mask;     /* ANDed with a row's number: all ones, or 0 for a constant's one cell */
    uint64_t value_mask; /* the bytes of a word that belong to the value */
    size_t width;
    size_t slack;      /* the alignment less one */
    size_t align_mask; /* its complement */
    haul_storage storage;
    copy_method method;
    const struct step *series_end; /* the next step with another method */
} step;

struct haul_tuple_former
{
    size_t count;
    uint16_t infomask;
    bool always_null; /* some attribute is NULL in every row */
    bool has_varlena; /* some attribute is one */
    bool all_by_value;
    size_t null_header; /* the length of a header with a null bitmap */
    step steps[];       /* for each attribute */
};

haul_inline bool
is_varlena(haul_storage storage)
{
    return storage >= HAUL_VARLENA;
}

/* The t_hoff of a tuple that has a null bitmap. */
static size_t
header_with_bitmap(size_t attributes)
{
    return haul_align(HAUL_TUPLE_HEADER + (attributes + 7) / 8, HAUL_TUPLE_ALIGN);
}

size_t
haul_layout_longest_value(const haul_layout *layout)
{
    size_t varlenas = 1;

    for (size_t i = 0; i < layout->count; i++)
        varlenas += is_varlena(layout->attributes[i].storage);

    /* A varlena's header and alignment take up to 8 bytes. */
    return VARLENA_BUDGET / varlenas - 8;
}

size_t
haul_layout_overhead(const haul_layout *layout)
{
    size_t size = header_with_bitmap(layout->count);

    for (size_t i = 0; i < layout->count; i++)
    {
        const haul_tuple_attribute *attribute = &layout->attributes[i];

        size += attribute->alignment - 1;
        if (!is_varlena(attribute->storage))
            size += attribute->width;
        else
            size += 4 + (attribute->column < 0 ? attribute->constant.length : 0);
    }
    return size;
}

/*
 * This walks the attributes before, as nocachegetattr() does.  t_infomask is at byte 4 of a packed
 * tuple, and t_hoff is just before the bitmap.
 */
size_t
haul_layout_offset(const haul_layout *layout, const char *packed, size_t attribute)
{
    const uint8_t *bitmap = (const uint8_t *) packed + HAUL_PACKED_HEADER;
    bool has_null = (haul_read16(packed + 4) & HAUL_TUPLE_HAS_NULL) != 0;
    size_t data = (size_t) bitmap[-1] - HAUL_TUPLE_HEADER + HAUL_PACKED_HEADER;
    size_t at = 0;

    for (size_t i = 0; i < attribute; i++)
    {
        const haul_tuple_attribute *before = &layout->attributes[i];

        if (has_null && (bitmap[i / 8] >> i % 8 & 1) == 0)
            continue;

        /* A set low bit marks a one-byte header, which is not aligned. */
        if (is_varlena(before->storage) && (packed[data + at] & 1) != 0)
            at += (uint8_t) packed[data + at] >> 1;
        else
        {
            at = haul_align(at, before->alignment);
            at +=
                is_varlena(before->storage) ? haul_read32(packed + data + at) >> 2 : before->width;
        }
    }
    return data + haul_align(at, layout->attributes[attribute].alignment);
}

/* Reads the varlena at or after data[*at], and moves *at past it. */
haul_inline haul_cell
read_varlena(const char *data, size_t *at, size_t alignment)
{
    size_t header = (data[*at] & 1) != 0 ? 1 : 4;
    const char *start = data + (header == 1 ? *at : haul_align(*at, alignment));
    size_t size = header == 1 ? (size_t) (uint8_t) *start >> 1 : haul_read32(start) >> 2;
    bool is_plain = header == 1 ? size > 0 : (*start & 2) == 0;

    if (size == 0)
        size = HAUL_TOAST_POINTER_SIZE;
    *at = (size_t) (start - data) + size;
    return (haul_cell){.data = start + header,
                       .length = (uint32_t) (size - header),
                       .state = is_plain ? HAUL_CELL_STORED : HAUL_CELL_VALUE};
}

void
haul_layout_read(const haul_layout *layout, const char *packed, size_t count,
                 haul_cell *const *columns, size_t row)
{
    const uint8_t *bitmap = (const uint8_t *) packed + HAUL_PACKED_HEADER;
    bool has_null = (haul_read16(packed + 4) & HAUL_TUPLE_HAS_NULL) != 0;
    const char *data = (const char *) bitmap + bitmap[-1] - HAUL_TUPLE_HEADER;
    size_t at = 0;

    for (size_t i = 0; i < count; i++)
    {
        const haul_tuple_attribute *attribute = &layout->attributes[i];
        haul_cell *cell = &columns[i][row];

        if (has_null && (bitmap[i / 8] >> i % 8 & 1) == 0)
            *cell = (haul_cell){.state = HAUL_CELL_NULL};
        else if (is_varlena(attribute->storage))
            *cell = read_varlena(data, &at, attribute->alignment);
        else
        {
            at = haul_align(at, attribute->alignment);
            *cell = (haul_cell){.data = data + at, attribute->width, HAUL_CELL_STORED};
            if (attribute->storage == HAUL_BY_VALUE)
                cell->word = (int64_t) haul_read64(data + at);
            at += attribute->width;
        }
    }
}

haul_tuple_former *
haul_tuple_former_create(const haul_layout *layout, const haul_batch *batch)
{
    haul_tuple_former *former = malloc(sizeof(*former) + layout->count * sizeof(step));

    if (former == NULL)
        return NULL;
    *former = (haul_tuple_former){.count = layout->count,
                                  .infomask = layout->infomask,
                                  .all_by_value = true,
                                  .null_header = header_with_bitmap(layout->count)};
    for (size_t i = 0; i < layout->count; i++)
    {
        const haul_tuple_attribute *attribute = &layout->attributes[i];
        bool constant = attribute->column < 0;

        former->steps[i] = (step){
            .cells = constant ? &attribute->constant : batch->cells[attribute->column],
            .row_mask = constant ? 0 : SIZE_MAX,
            .value_mask =
                attribute->width >= 8 ? UINT64_MAX : (UINT64_C(1) << 8 * attribute->width) - 1,
            .width = attribute->width,
            .slack = attribute->alignment - 1,
            .align_mask = -(size_t) attribute->alignment,
            .storage = attribute->storage,
            .method = !constant && attribute->storage == HAUL_BY_VALUE ? AS_WORD : AS_ANY,
        };
        former->always_null |= constant && attribute->constant.state != HAUL_CELL_STORED;
        former->has_varlena |= is_varlena(attribute->storage);
        former->all_by_value &= attribute->storage == HAUL_BY_VALUE;
    }
    return former;
}

void
haul_tuple_former_expect(haul_tuple_former *former, size_t attribute, size_t longest)
{
    step *how = &former->steps[attribute];

    if (how->storage != HAUL_VARLENA)
        return;
    if (longest > AS_UP_TO_32)
        how->method = longest > AS_UP_TO_64 ? AS_ANY : AS_UP_TO_64;
    else
        how->method = longest > AS_UP_TO_16 ? AS_UP_TO_32 : AS_UP_TO_16;
}

/* Sets each step's series_end.  Neighbours with one method then share one pass of its loop. */
static void
find_series(haul_tuple_former *former)
{
    step *end = former->steps + former->count;

    for (step *next = end; next > former->steps; next--)
        next[-1].series_end =
            next < end && next->method == next[-1].method ? next->series_end : next;
}

/* Rounds an offset up to the attribute's alignment. */
haul_inline size_t
aligned(const step *how, size_t at)
{
    return (at + how->slack) & how->align_mask;
}

/*
 * Writes a by-value attribute at or after data[at], and returns where it ends.  The word's other
 * bytes are written as zeros.
 */
haul_inline size_t
put_word(const step *how, const haul_cell *cell, char *data, size_t at)
{
    size_t start = aligned(how, at);
    size_t end = start + how->width;

    haul_write64(data + start, (uint64_t) cell->word & how->value_mask);
    return end;
}

/*
 * Writes any attribute at or after data[at], and returns where it ends.  As in fill_val(), a
 * varlena gets the one-byte header, (size << 1) | 1, if it can, and otherwise is aligned and gets
 * the four-byte one, size << 2.
 */
haul_inline size_t
put_value(const step *how, const haul_cell *cell, char *data, size_t at)
{
    size_t length;

    if (how->storage == HAUL_BY_VALUE)
        return put_word(how, cell, data, at);

    length = cell->length;
    if (haul_likely(how->storage == HAUL_VARLENA && length <= LONGEST_SHORT_VARLENA))
        data[at++] = (char) ((length + 1) << 1 | 1);
    else if (how->storage == HAUL_BY_REFERENCE)
    {
        at = aligned(how, at);
        length = how->width;
    }
    else
    {
        at = aligned(how, at) + 4;
        haul_write32(data + at - 4, (uint32_t) (length + 4) << 2);
    }
    haul_copy_padded(data + at, cell->data, length);
    haul_write64(data + at + length, 0);
    return at + length;
}

/*
 * Writes one row's values for the steps from `how` up to `end`, which all have that method, at or
 * after data[at].  Returns where the last one ends.
 */
haul_inline size_t
put_series(const step *how, const step *end, copy_method method, size_t row, char *data, size_t at)
{
    do
    {
        if (method == AS_ANY)
            at = put_value(how, &how->cells[row & how->row_mask], data, at);
        else if (method == AS_WORD)
            at = put_word(how, &how->cells[row], data, at);
        else
        {
            haul_cell cell = how->cells[row];

            data[at] = (char) ((cell.length + 1) << 1 | 1);
            haul_copy_vectors(data + at + 1, cell.data, method);
            at += (size_t) cell.length + 1;
        }
    } while (++how < end);
    if (method > AS_WORD)
        haul_write64(data + at, 0);
    return at;
}

/*
 * The packed header and a zero byte, for a tuple whose t_hoff is `header` and that has `size` bytes
 * of data.  From the low end: 16 bits each of length, t_infomask2 and t_infomask, and 8 of t_hoff.
 */
haul_inline uint64_t
header_word(const haul_tuple_former *former, size_t header, size_t size, unsigned flags)
{
    return (header - HAUL_TUPLE_HEADER + size) | former->count << 16 |
           (uint64_t) (former->infomask | flags) << 32 | (uint64_t) header << 48;
}

/*
 * Forms a row that has no NULL, and returns its packed length.  Without a bitmap t_hoff is 24, so
 * the data starts one byte after the header.  The header is written last, when the size is known.
 */
haul_inline size_t
form_full_row(const haul_tuple_former *former, size_t row, char *packed)
{
    char *data = packed + HAUL_PACKED_HEADER + 1;
    const step *end = former->steps + former->count;
    size_t size = 0;

    for (const step *how = former->steps, *next; how < end; how = next)
    {
        next = how->series_end;
        if (how->method == AS_WORD)
            size = put_series(how, next, AS_WORD, row, data, size);
        else if (how->method == AS_UP_TO_16)
            size = put_series(how, next, AS_UP_TO_16, row, data, size);
        else if (how->method == AS_UP_TO_32)
            size = put_series(how, next, AS_UP_TO_32, row, data, size);
        else if (how->method == AS_UP_TO_64)
            size = put_series(how, next, AS_UP_TO_64, row, data, size);
        else
            size = put_series(how, next, AS_ANY, row, data, size);
    }
    haul_write64(packed, header_word(former, HAUL_TUPLE_HEADER + 1, size,
                                     former->has_varlena ? HAUL_TUPLE_HAS_VARWIDTH : 0));
    return HAUL_PACKED_HEADER + 1 + size;
}

/*
 * Forms a row with a null bitmap, eight attributes (one byte of the bitmap) at a time, and returns
 * its packed length.
 */
__attribute__((noinline)) static size_t
form_row_with_nulls(const haul_tuple_former *former, size_t row, char *packed)
{
    char *bitmap = packed + HAUL_PACKED_HEADER;
    char *data = bitmap + former->null_header - HAUL_TUPLE_HEADER;
    unsigned flags = HAUL_TUPLE_HAS_NULL;
    size_t size = 0;
    uint64_t header;

    /* Zeroes the padding between the bitmap and the data. */
    haul_write64(data - 8, 0);
    for (size_t first = 0; first < former->count; first += 8)
    {
        const step *how = &former->steps[first];
        size_t count = haul_min(former->count - first, 8);
        unsigned present = 0;

        for (size_t i = 0; i < count; i++)
            present |= (unsigned) (how[i].cells[row & how[i].row_mask].state == HAUL_CELL_STORED)
                       << i;
        bitmap[first / 8] = (char) present;
        for (; present != 0; present &= present - 1)
        {
            const step *next = &how[__builtin_ctz(present)];

            flags |= is_varlena(next->storage) ? HAUL_TUPLE_HAS_VARWIDTH : 0;
            size = put_value(next, &next->cells[row & next->row_mask], data, size);
        }
    }
    header = header_word(former, former->null_header, size, flags);
    memcpy(packed, &header, HAUL_PACKED_HEADER);
    return (size_t) (data - packed) + size;
}

/* Writes one attribute's value into each of form_uniform_rows()'s tuples. */
#define PUT_COLUMN(write, type)                                                                    \
    for (size_t row = 0; row < rows; row++, to += stride)                                          \
    write(to, (type) cells[row & row_mask].word)

/*
 * Forms rows of by-value attributes without NULLs, and returns the packed length of each.  Such
 * tuples all have the first one's header and offsets, so they are written a column at a time.
 */
static size_t
form_uniform_rows(const haul_tuple_former *former, size_t rows, char *bytes, uint32_t *starts)
{
    char *first = bytes + starts[0];
    size_t length = form_full_row(former, 0, first);
    size_t stride = haul_align(length, 2);
    uint64_t header = haul_read64(first);
    uint32_t start = starts[0];
    size_t at = 0;

    memset(first, 0, rows * stride);
    for (size_t row = 0; row < rows; row++)
    {
        haul_write64(first + row * stride, header);
        starts[row + 1] = start += (uint32_t) stride;
    }
    for (const step *how = former->steps; how < former->steps + former->count; how++)
    {
        const haul_cell *cells = how->cells;
        size_t row_mask = how->row_mask;
        char *to = first + HAUL_PACKED_HEADER + 1 + aligned(how, at);

        if (how->width == 8)
            PUT_COLUMN(haul_write64, uint64_t);
        else if (how->width == 4)
            PUT_COLUMN(haul_write32, uint32_t);
        else if (how->width == 2)
            PUT_COLUMN(haul_write16, uint16_t);
        else
            for (size_t row = 0; row < rows; row++, to += stride)
                *to = (char) cells[row & row_mask].word;
        at = aligned(how, at) + how->width;
    }
    return length;
}

size_t
haul_form_tuples(haul_tuple_former *former, size_t rows, const uint8_t *has_null, char *bytes,
                 uint32_t *starts)
{
    size_t longest = HAUL_PACKED_HEADER;
    size_t at = starts[0];

    find_series(former);
    if (former->all_by_value && !former->always_null && has_null == NULL && rows > 0)
        longest = form_uniform_rows(former, rows, bytes, starts);
    else
    {
        for (size_t row = 0; row < rows; row++)
        {
            size_t length = former->always_null || (has_null != NULL && has_null[row])
                                ? form_row_with_nulls(former, row, bytes + at)
                                : form_full_row(former, row, bytes + at);

            longest = haul_max(longest, length);
            at += haul_align(length, 2);
            starts[row + 1] = (uint32_t) at;
        }
    }
    return longest + HAUL_TUPLE_HEADER - HAUL_PACKED_HEADER;
}
