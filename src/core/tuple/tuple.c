/*
 * tuple.c: forms packed tuples.
 *
 * Tuples and their attributes are written in ascending order, in whole words and vectors.  What
 * spills past one value is overwritten by the next, and each value is followed by enough zeros to
 * be the padding before the next, whatever its alignment.
 */
#include "core/tuple/tuple.h"

#include <stdlib.h>

#define LONGEST_SHORT_VARLENA 126

/* Half of what the two-byte length can say; fixed-width attributes need less than the other. */
#define VARLENA_BUDGET 32000

/* What all of an attribute's values in a batch have in common.  Each has a loop of its own. */
typedef enum manner
{
    AS_ANY,
    AS_WORD,
    AS_UP_TO_16 = 16, /* a short varlena of so many bytes */
    AS_UP_TO_32 = 32,
    AS_UP_TO_64 = HAUL_PADDING
} manner;

/* How one attribute is written. */
typedef struct step
{
    const haul_cell *cells;
    size_t row_mask;     /* 0 for a constant */
    uint64_t value_mask; /* the bytes of a word that belong to the value */
    size_t width;
    size_t slack;      /* the alignment less one */
    size_t align_mask; /* its complement */
    haul_storage storage;
    manner way;
    const struct step *run_end; /* the next step with another manner */
} step;

struct haul_former
{
    size_t count;
    uint16_t infomask;
    bool always_null; /* some attribute is NULL in every row */
    bool has_varlena;
    bool all_by_value;
    size_t null_header; /* the length of a header with a null bitmap */
    step steps[];
};

haul_inline bool
is_varlena(haul_storage storage)
{
    return storage >= HAUL_VARLENA;
}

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
    return VARLENA_BUDGET / varlenas - 8;
}

size_t
haul_layout_overhead(const haul_layout *layout)
{
    size_t size = header_with_bitmap(layout->count);

    for (size_t i = 0; i < layout->count; i++)
    {
        const haul_attribute *attribute = &layout->attributes[i];

        size += attribute->alignment - 1;
        if (!is_varlena(attribute->storage))
            size += attribute->width;
        else
            size += 4 + (attribute->column < 0 ? attribute->constant.length : 0);
    }
    return size;
}

size_t
haul_layout_offset(const haul_layout *layout, const char *packed, size_t attribute)
{
    const uint8_t *bitmap = (const uint8_t *) packed + HAUL_PACKED_HEADER;
    bool has_null = (haul_load16(packed + 4) & HAUL_TUPLE_HAS_NULL) != 0;
    size_t data = (size_t) bitmap[-1] - HAUL_TUPLE_HEADER + HAUL_PACKED_HEADER;
    size_t at = 0;

    for (size_t i = 0; i < attribute; i++)
    {
        const haul_attribute *before = &layout->attributes[i];

        if (has_null && (bitmap[i / 8] >> i % 8 & 1) == 0)
            continue;
        if (is_varlena(before->storage) && (packed[data + at] & 1) != 0)
            at += (uint8_t) packed[data + at] >> 1;
        else
        {
            at = haul_align(at, before->alignment);
            at +=
                is_varlena(before->storage) ? haul_load32(packed + data + at) >> 2 : before->width;
        }
    }
    return data + haul_align(at, layout->attributes[attribute].alignment);
}

haul_former *
haul_former_create(const haul_layout *layout, const haul_batch *batch)
{
    haul_former *former = malloc(sizeof(*former) + layout->count * sizeof(step));

    if (former == NULL)
        return NULL;
    *former = (haul_former){.count = layout->count,
                            .infomask = layout->infomask,
                            .all_by_value = true,
                            .null_header = header_with_bitmap(layout->count)};
    for (size_t i = 0; i < layout->count; i++)
    {
        const haul_attribute *attribute = &layout->attributes[i];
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
            .way = !constant && attribute->storage == HAUL_BY_VALUE ? AS_WORD : AS_ANY,
        };
        former->always_null |= constant && attribute->constant.state != HAUL_CELL_STORED;
        former->has_varlena |= is_varlena(attribute->storage);
        former->all_by_value &= attribute->storage == HAUL_BY_VALUE;
    }
    return former;
}

void
haul_former_expect(haul_former *former, size_t attribute, size_t longest)
{
    step *how = &former->steps[attribute];

    if (how->storage != HAUL_VARLENA)
        return;
    if (longest > AS_UP_TO_32)
        how->way = longest > AS_UP_TO_64 ? AS_ANY : AS_UP_TO_64;
    else
        how->way = longest > AS_UP_TO_16 ? AS_UP_TO_32 : AS_UP_TO_16;
}

static void
find_runs(haul_former *former)
{
    step *end = former->steps + former->count;

    for (step *next = end; next > former->steps; next--)
        next[-1].run_end = next < end && next->way == next[-1].way ? next->run_end : next;
}

haul_inline size_t
aligned(const step *how, size_t at)
{
    return (at + how->slack) & how->align_mask;
}

/* These write at or after data[at], and return where the last value ends. */
haul_inline size_t
put_word(const step *how, const haul_cell *cell, char *data, size_t at)
{
    size_t start = aligned(how, at);
    size_t end = start + how->width;

    haul_store64(data + start, (uint64_t) cell->word & how->value_mask);
    return end;
}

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
        haul_store32(data + at - 4, (uint32_t) (length + 4) << 2);
    }
    haul_copy_padded(data + at, cell->data, length);
    haul_store64(data + at + length, 0);
    return at + length;
}

haul_inline size_t
put_run(const step *how, const step *end, manner way, size_t row, char *data, size_t at)
{
    do
    {
        if (way == AS_ANY)
            at = put_value(how, &how->cells[row & how->row_mask], data, at);
        else if (way == AS_WORD)
            at = put_word(how, &how->cells[row], data, at);
        else
        {
            haul_cell cell = how->cells[row];

            data[at] = (char) ((cell.length + 1) << 1 | 1);
            haul_copy_vectors(data + at + 1, cell.data, way);
            at += (size_t) cell.length + 1;
        }
    } while (++how < end);
    if (way > AS_WORD)
        haul_store64(data + at, 0);
    return at;
}

/* The packed header, and the byte after it, for a tuple with `size` bytes of data. */
haul_inline uint64_t
header_word(const haul_former *former, size_t header, size_t size, unsigned flags)
{
    return (header - HAUL_TUPLE_HEADER + size) | former->count << 16 |
           (uint64_t) (former->infomask | flags) << 32 | (uint64_t) header << 48;
}

/* These two return the packed length.  Without a bitmap, data starts one byte after the header. */
haul_inline size_t
form_full_row(const haul_former *former, size_t row, char *packed)
{
    char *data = packed + HAUL_PACKED_HEADER + 1;
    const step *end = former->steps + former->count;
    size_t size = 0;

    for (const step *how = former->steps, *next; how < end; how = next)
    {
        next = how->run_end;
        if (how->way == AS_WORD)
            size = put_run(how, next, AS_WORD, row, data, size);
        else if (how->way == AS_UP_TO_16)
            size = put_run(how, next, AS_UP_TO_16, row, data, size);
        else if (how->way == AS_UP_TO_32)
            size = put_run(how, next, AS_UP_TO_32, row, data, size);
        else if (how->way == AS_UP_TO_64)
            size = put_run(how, next, AS_UP_TO_64, row, data, size);
        else
            size = put_run(how, next, AS_ANY, row, data, size);
    }
    haul_store64(packed, header_word(former, HAUL_TUPLE_HEADER + 1, size,
                                     former->has_varlena ? HAUL_TUPLE_HAS_VARWIDTH : 0));
    return HAUL_PACKED_HEADER + 1 + size;
}

__attribute__((noinline)) static size_t
form_row_with_nulls(const haul_former *former, size_t row, char *packed)
{
    char *bitmap = packed + HAUL_PACKED_HEADER;
    char *data = bitmap + former->null_header - HAUL_TUPLE_HEADER;
    unsigned flags = HAUL_TUPLE_HAS_NULL;
    size_t size = 0;
    uint64_t header;

    haul_store64(data - 8, 0);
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

#define PUT_COLUMN(write, type)                                                                    \
    for (size_t row = 0; row < rows; row++, to += stride)                                          \
    write(to, (type) cells[row & row_mask].word)

/* Tuples of words alone are all alike, so they are written a column at a time. */
static size_t
form_uniform_rows(const haul_former *former, size_t rows, char *bytes, uint32_t *starts)
{
    char *first = bytes + starts[0];
    size_t length = form_full_row(former, 0, first);
    size_t stride = haul_align(length, 2);
    uint64_t header = haul_load64(first);
    uint32_t start = starts[0];
    size_t at = 0;

    memset(first, 0, rows * stride);
    for (size_t row = 0; row < rows; row++)
    {
        haul_store64(first + row * stride, header);
        starts[row + 1] = start += (uint32_t) stride;
    }
    for (const step *how = former->steps; how < former->steps + former->count; how++)
    {
        const haul_cell *cells = how->cells;
        size_t row_mask = how->row_mask;
        char *to = first + HAUL_PACKED_HEADER + 1 + aligned(how, at);

        if (how->width == 8)
            PUT_COLUMN(haul_store64, uint64_t);
        else if (how->width == 4)
            PUT_COLUMN(haul_store32, uint32_t);
        else if (how->width == 2)
            PUT_COLUMN(haul_store16, uint16_t);
        else
            for (size_t row = 0; row < rows; row++, to += stride)
                *to = (char) cells[row & row_mask].word;
        at = aligned(how, at) + how->width;
    }
    return length;
}

size_t
haul_form_tuples(haul_former *former, size_t rows, const uint8_t *has_null, char *bytes,
                 uint32_t *starts)
{
    size_t longest = HAUL_PACKED_HEADER;
    size_t at = starts[0];

    find_runs(former);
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
