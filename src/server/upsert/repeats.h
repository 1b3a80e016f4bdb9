/*
 * repeats.h: finds the rows whose key occurs more than once in the input.
 *
 * The `line` of each entry is its row's number.
 */
#ifndef HAUL_SERVER_UPSERT_REPEATS_H
#define HAUL_SERVER_UPSERT_REPEATS_H

#include "core/index/sort.h"

typedef struct haul_repeats haul_repeats;

typedef enum haul_repetition
{
    HAUL_KEY_IS_ALONE,
    HAUL_ROW_IS_REPLACED, /* a later row has the key */
    HAUL_ROW_REPLACES     /* only earlier rows have it */
} haul_repetition;

/* Whether an entry repeats the key of the one before it. */
static inline bool
haul_entry_repeats(const haul_key_order *order, const haul_index_entry *before,
                   const haul_index_entry *entry)
{
    return haul_compare_entry_keys(order, before, entry) == 0 &&
           haul_key_must_be_unique(order, &entry->tuple);
}

/* This allocates in the context that is current now, and is a guarded resource. */
haul_repeats *haul_repeats_create(const haul_key_order *order);

/* One batch's keys.  The run is valid until the next batch is added. */
typedef struct haul_sorted_keys
{
    const haul_entry_run *run;
    bool has_repeats;       /* among themselves */
    bool continue_in_order; /* they arrived sorted, and none is less than the previous batch's last
                             */
} haul_sorted_keys;

/* Sorts one batch's entries and keeps them. */
haul_sorted_keys haul_repeats_add(haul_repeats *self, const haul_buffer *entries);

/* Ends the adding, and returns how many rows are replaced. */
uint64 haul_repeats_find(haul_repeats *self);

/* Tells about one row.  Rows must be asked for in ascending order, since the last rewinding. */
haul_repetition haul_repeats_of(haul_repeats *self, uint64 number);
void haul_repeats_rewind(haul_repeats *self);

void haul_repeats_close(haul_repeats *self);

#endif
