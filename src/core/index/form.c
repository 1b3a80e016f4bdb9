/*
 * form.c: copies a row's values from its packed tuple into an index tuple.
 */
#include "core/index/form.h"

/* Where t_infomask and t_hoff lie in a packed tuple. */
#define INFOMASK_AT 4
#define HEADER_LENGTH_AT 6

/* The size of the longest value, with its 4-byte header, that a 1-byte header could describe. */
#define LONGEST_PACKABLE 130

/* The bytes of an entry's data that are always cleared. */
#define SHORT_DATA 32

/* How far ahead to fetch rows, which lie in the cache of the core that copied them. */
#define PREFETCH_ROWS 8

/* A row's values, by the table's columns. */
typedef struct row_values
{
    const char *at[HAUL_MOST_TABLE_COLUMNS]; /* NULL for a NULL */
    uint16_t size[HAUL_MOST_TABLE_COLUMNS];
} row_values;

/* One column of an index whose values all have fixed lengths. */
typedef struct fixed_column
{
    uint16_t source;
    uint16_t offset; /* in the index tuple's data */
    uint16_t length;
} fixed_column;

/* Where the values of such an index lie if a row has no NULL. */
typedef struct fixed_layout
{
    size_t size; /* of an index tuple */
    fixed_column columns[HAUL_MOST_INDEX_COLUMNS];
    int fixed_columns; /* the table's first columns, whose places are the same in every row */
    size_t fixed_bytes;
    uint32_t in_row[HAUL_MOST_TABLE_COLUMNS]; /* the offsets of the current row's values */
} fixed_layout;

haul_inline bool
row_has_null(const char *packed)
{
    return (haul_read16(packed + INFOMASK_AT) & HAUL_TUPLE_HAS_NULL) != 0;
}

haul_inline const char *
data_of(const char *packed)
{
    return packed + HAUL_PACKED_HEADER + (uint8_t) packed[HEADER_LENGTH_AT] - HAUL_TUPLE_HEADER;
}

haul_inline void
copy_value(char *to, const char *value, size_t size)
{
    if (size == 4)
        haul_write32(to, haul_read32(value));
    else if (size == 8)
        haul_write64(to, haul_read64(value));
    else
        memcpy(to, value, size);
}

haul_inline void
find_values(const haul_entry_former *former, const char *packed, row_values *values)
{
    const uint8_t *bitmap = (const uint8_t *) packed + HAUL_PACKED_HEADER;
    haul_value_walk walk = {data_of(packed), row_has_null(packed) ? bitmap : NULL};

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
        copy_value(data + used, value, size);
        used += size;
    }
}

/* Returns room for an entry whose tuple has that size, with a head and zeros; or NULL. */
haul_inline haul_index_entry *
start_entry(haul_buffer *entries, const haul_stored_rows *rows, size_t row, size_t size,
            uint16_t flags)
{
    char *entry = haul_buffer_reserve(entries, offsetof(haul_index_entry, tuple) + size);
    const char *tid = (const char *) &rows->tids[row];

    if (entry == NULL)
        return NULL;
    entries->length += offsetof(haul_index_entry, tuple) + size;
    haul_write64(entry + offsetof(haul_index_entry, line), rows->lines[row]);
    haul_write64(entry + offsetof(haul_index_entry, tuple),
                 haul_read32(tid) | (uint64_t) haul_read16(tid + 4) << 32 | (size | flags) << 48);

    /* Most tuples are short, and the buffer's padding takes what is cleared beyond them. */
    memset(entry + sizeof(haul_index_entry), 0, SHORT_DATA);
    if (size - sizeof(haul_index_tuple) > SHORT_DATA)
        memset(entry + sizeof(haul_index_entry), 0, size - sizeof(haul_index_tuple));
    return (haul_index_entry *) entry;
}

/* Forms any row's entry but for its prefix. */
static haul_index_entry *
form_any_entry(const haul_entry_former *former, const haul_stored_rows *rows, size_t row,
               haul_buffer *entries)
{
    row_values values;
    uint16_t flags;
    size_t size;
    haul_index_entry *entry;

    find_values(former, rows->tuples.bytes + rows->tuples.starts[row], &values);
    size = measure_tuple(former, &values, &flags);
    haul_assert(size <= former->largest_tuple);
    entry = start_entry(entries, rows, row, size, flags);
    if (entry != NULL)
        fill_tuple(former, &values, (flags & HAUL_INDEX_HAS_NULL) != 0,
                   (char *) entry + offsetof(haul_index_entry, tuple));
    return entry;
}

/* Works out the layout, which is of no use if the former has a varlena. */
static void
find_fixed_layout(const haul_entry_former *former, fixed_layout *layout)
{
    size_t used = 0;
    int column = 0;

    for (; column < former->table_columns && former->table_shapes[column].length > 0; column++)
    {
        layout->in_row[column] =
            (uint32_t) haul_align(used, former->table_shapes[column].alignment);
        used = layout->in_row[column] + (size_t) former->table_shapes[column].length;
    }
    layout->fixed_columns = column;
    layout->fixed_bytes = used;

    used = 0;
    for (int i = 0; i < former->column_count; i++)
    {
        haul_column_shape shape = former->order->columns[i].shape;

        used = haul_align(used, shape.alignment);
        layout->columns[i] =
            (fixed_column){(uint16_t) former->sources[i], (uint16_t) used, (uint16_t) shape.length};
        used += (size_t) shape.length;
    }
    layout->size = sizeof(haul_index_tuple) + haul_align(used, HAUL_TUPLE_ALIGN);
}

/* Forms the entry of a row without NULLs by such a layout, but for its prefix. */
haul_inline haul_index_entry *
form_fixed_entry(const haul_entry_former *former, fixed_layout *layout,
                 const haul_stored_rows *rows, size_t row, haul_buffer *entries)
{
    haul_value_walk walk = {data_of(rows->tuples.bytes + rows->tuples.starts[row]),
                            .end = layout->fixed_bytes};
    haul_index_entry *entry = start_entry(entries, rows, row, layout->size, /* flags = */ 0);

    if (entry == NULL)
        return NULL;
    for (int i = layout->fixed_columns; i < former->table_columns; i++)
        layout->in_row[i] =
            (uint32_t) (haul_walk_value(&walk, i, former->table_shapes[i]) - walk.data);
    for (int i = 0; i < former->column_count; i++)
    {
        fixed_column column = layout->columns[i];

        copy_value((char *) (entry + 1) + column.offset, walk.data + layout->in_row[column.source],
                   column.length);
    }
    return entry;
}

bool
haul_form_entries(const haul_entry_former *former, haul_stored_rows rows, haul_buffer *entries)
{
    const haul_entry_former own = *former; /* which the compiler knows that no store changes */
    fixed_layout layout;

    find_fixed_layout(&own, &layout);
    for (size_t row = 0; row < rows.tuples.count; row++)
    {
        const char *ahead = rows.tuples.bytes +
                            rows.tuples.starts[haul_min(row + PREFETCH_ROWS, rows.tuples.count)];
        haul_index_entry *entry;

        __builtin_prefetch(ahead);
        __builtin_prefetch(ahead + 64);
        if (own.has_varlena || row_has_null(rows.tuples.bytes + rows.tuples.starts[row]))
            entry = form_any_entry(former, &rows, row, entries);
        else
            entry = form_fixed_entry(&own, &layout, &rows, row, entries);
        if (entry == NULL)
            return false;
        entry->prefix = haul_key_prefix(own.order, &entry->tuple);
    }
    return true;
}
