/*
 * encode.h: turns the referring values of a row into the words of an entry, and back.
 *
 * Rows get equal words only if their values have the same bytes.  The order of the words is that
 * of the default operator classes for integers, dates, times, uuids and strings in a bytewise
 * collation.  For other types it is merely consistent, which costs speed but never a result.
 */
#ifndef HAUL_SERVER_FOREIGN_KEY_ENCODE_H
#define HAUL_SERVER_FOREIGN_KEY_ENCODE_H

#include "executor/tuptable.h"

#include "server/foreign_key/constraint.h"
#include "server/foreign_key/entry.h"

/* The width and alignment of a table's first columns, up to the last that any key uses. */
typedef struct haul_fk_layout
{
    int count;
    struct haul_fk_storage *columns;
} haul_fk_layout;

void haul_fk_layout_init(haul_fk_layout *layout, TupleDesc descriptor, int count);

/* Points each of layout->count cells at a column's bytes, or sets it to NULL for a NULL. */
void haul_fk_cells_of_packed(const haul_fk_layout *layout, const char *packed, const char **cells);
void haul_fk_cells_of_slot(const haul_fk_layout *layout, TupleTableSlot *slot, const char **cells);

typedef enum haul_fk_encoding
{
    HAUL_FK_ENCODED,
    HAUL_FK_PASSES,    /* by its NULLs */
    HAUL_FK_FOR_SERVER /* MATCH FULL refuses its NULLs, or it is too long, compressed or toasted */
} haul_fk_encoding;

/* Writes the words of a row's key and their count.  `entry` has HAUL_FK_LONGEST_ENTRY bytes. */
haul_fk_encoding haul_fk_encode(const haul_fk_constraint *constraint, const AttrNumber *attributes,
                                const char *const *cells, haul_fk_entry *entry);

/* A key's values, in the order of constraint->columns.  They may point into `room`. */
typedef struct haul_fk_values
{
    Datum datums[INDEX_MAX_KEYS];
    uint64 room[HAUL_FK_MOST_WORDS + 2 * INDEX_MAX_KEYS];
} haul_fk_values;

void haul_fk_decode(const haul_fk_constraint *constraint, const haul_fk_entry *entry,
                    haul_fk_values *values);

#endif
