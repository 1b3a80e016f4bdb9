/*
 * form.h: makes the entries of one B-tree from stored rows, if its columns are columns of the
 * table.
 */
#ifndef HAUL_INDEX_FORM_H
#define HAUL_INDEX_FORM_H

#include "core/index/key.h"

/* MaxHeapAttributeNumber, and at least INDEX_MAX_KEYS. */
#define HAUL_MOST_TABLE_COLUMNS 1600
#define HAUL_MOST_INDEX_COLUMNS 64

typedef struct haul_entry_former
{
    const haul_key_order *order;
    int column_count;       /* of the index */
    const int16_t *sources; /* for each of them, the table's column, from 0 */
    int table_columns;      /* up to the last of those */
    const haul_column_shape *table_shapes;

    bool has_varlena;
    const bool *packs;    /* for each column: a value that is short enough has a 1-byte header */
    size_t longest_value; /* that the server would not try to compress */
    size_t largest_tuple;
} haul_entry_former;

/*
 * Whether the row's entry is a mere copy of its values, and fits in a B-tree.  That is so for every
 * row unless has_varlena.
 */
bool haul_former_takes_row(const haul_entry_former *former, const char *packed);

/*
 * Appends the entries of rows that the former takes.  Compare index_form_tuple().  Returns false
 * when memory runs out.
 */
bool haul_form_entries(const haul_entry_former *former, haul_stored_rows rows,
                       haul_buffer *entries);

#endif
