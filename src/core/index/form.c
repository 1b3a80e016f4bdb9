/*
 * form.c: copies a row's values from its packed tuple into an index tuple.
 */
#include "core/index/form.h"

/* Where t_infomask and t_hoff lie in a packed tuple. */
#define INFOMASK_AT 4
#define HEADER_LENGTH_AT 6

/* The size of the longest value, with its 4-byte header, that a 1-byte header could describe. */
#define LONGEST_PACKABLE 130

/* A row's values, by the table's columns. */
typedef struct row_values
{
    const char *at[HAUL_MOST_TABLE_COLUMNS]; /* NULL for a NULL */
    uint16_t size[HAUL_MOST_TABLE_COLUMNS];
} row_values;

haul_inline void
find_values(const haul_entry_former *former, const char *packed, row_values *values)
{
    const char *bitmap = packed + HAUL_PACKED_HEADER;
    bool has_null = (haul_read16(packed + INFOMASK_AT) & HAUL_TUPLE_HAS_NULL) != 0;
    haul_value_walk walk = {bitmap + (uint8_t) packed[HEADER_LENGTH_AT] - HAUL_TUPLE_HEADER,
                            has_null ? (const uint8_t *) bitmap : NULL};

    for (int i = 0; i < former->table_columns; i++)
    {
        values->at[i] = haul_walk_value(&walk, i, former->table_shapes[i]);
        values->size[i] = (uint16_t) walk.size;
    }
}

/* Where a value goes in an index tuple's data, of which `used` bytes are taken. */
haul_inline size_t
offset_for(haul_column_shape shape, const char *value, size_t used)
{
    return shape.length == -1 && haul_varlena_is_short(value) ? used
                                                              : haul_align(used, shape.alignment);
}

/* Returns the size of the row's index tuple, and sets the flags of its `info`. */
haul_inline size_t
measure_tuple(const haul_entry_former *former, const row_values *values, uint16_t *flags)
{
    size_t used = 0;

    *flags = 0;
    for (int i = 0; i < former->column_count; i++)
    {
        haul_column_shape shape = former->order->columns[i].shape;
        const char *value = values->at[former->sources[i]];

        if (value == NULL)
            *flags |= HAUL_INDEX_HAS_NULL;
        else
        {
            used = offset_for(shape, value, used) + values->size[former->sources[i]];
            *flags |= shape.length < 0 ? HAUL_INDEX_HAS_VARWIDTH : 0;
        }
    }
    return haul_align(used, HAUL_TUPLE_ALIGN) + ((*flags & HAUL_INDEX_HAS_NULL) != 0
                                                     ? HAUL_INDEX_DATA_AFTER_NULLS
                                                     : sizeof(haul_index_tuple));
}

bool
haul_former_takes_row(const haul_entry_former *former, const char *packed)
{
    row_values values;
    uint16_t flags;

    find_values(former, packed, &values);
    for (int i = 0; i < former->column_count; i++)
    {
        const char *value = values.at[former->sources[i]];
        size_t size = values.size[former->sources[i]];

        if (value == NULL || former->order->columns[i].shape.length != -1)
            continue;
        if (haul_varlena_is_external(value) || haul_varlena_is_compressed(value) ||
            size > former->longest_value ||
            (former->packs[i] && !haul_varlena_is_short(value) && size <= LONGEST_PACKABLE))
            return false;
    }
    return measure_tuple(former, &values, &flags) <= former->largest_tuple;
}

/* Writes the null bitmap and the values into a zeroed tuple. */
haul_inline void
fill_tuple(const haul_entry_former *former, const row_values *values, bool has_null, char *tuple)
{
    uint8_t *bitmap = (uint8_t *) tuple + sizeof(haul_index_tuple);
    char *data = tuple + (has_null ? HAUL_INDEX_DATA_AFTER_NULLS : sizeof(haul_index_tuple));
    size_t used = 0;

    for (int i = 0; i < former->column_count; i++)
    {
        const char *value = values->at[former->sources[i]];
        size_t size = values->size[former->sources[i]];

        if (value == NULL)
            continue;
        if (has_null)
            bitmap[i / 8] |= (uint8_t) (1 << (i % 8));
        used = offset_for(former->order->columns[i].shape, value, used);
        if (size == 4)
            haul_write32(data + used, haul_read32(value));
        else if (size == 8)
            haul_write64(data + used, haul_read64(value));
        else
            memcpy(data + used, value, size);
        used += size;
    }
}

bool
haul_form_entries(const haul_entry_former *former, haul_stored_rows rows, haul_buffer *entries)
{
    row_values values;

    for (size_t row = 0; row < rows.tuples.count; row++)
    {
        uint16_t flags;
        size_t size;
        haul_index_entry *entry;

        find_values(former, rows.tuples.bytes + rows.tuples.starts[row], &values);
        size = measure_tuple(former, &values, &flags);
        haul_assert(size <= former->largest_tuple);
        entry = (haul_index_entry *) haul_buffer_reserve(entries, sizeof(*entry) + size);
        if (entry == NULL)
            return false;

        /* Most tuples are short, and the buffer's padding takes what is cleared beyond them. */
        memset(entry + 1, 0, HAUL_PADDING);
        if (size - sizeof(haul_index_tuple) > HAUL_PADDING)
            memset(entry + 1, 0, size - sizeof(haul_index_tuple));
        entry->line = rows.lines[row];
        entry->tuple = (haul_index_tuple){rows.tids[row], (uint16_t) (size | flags)};
        fill_tuple(former, &values, (flags & HAUL_INDEX_HAS_NULL) != 0,
                   (char *) entry + offsetof(haul_index_entry, tuple));
        entry->prefix = haul_key_prefix(former->order, &entry->tuple);
        entries->length += haul_entry_size(entry);
    }
    return true;
}
