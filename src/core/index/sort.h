/*
 * sort.h: sorts as many entries as fit in the processor's cache, which makes a run.
 */
#ifndef HAUL_INDEX_SORT_H
#define HAUL_INDEX_SORT_H

#include "core/index/key.h"

/* Sorted entries, one after the other, in memory or in a file.  A run comes from malloc(). */
typedef struct haul_entry_run
{
    struct haul_entry_run *next; /* in its owner's list */
    size_t length;
    int64_t file_offset; /* for a run in a file; the rest is for one in memory */
    size_t last_at;      /* where its last entry starts */
    bool arrived_sorted;
    _Alignas(haul_index_entry) char entries[];
} haul_entry_run;

/* What is sorted in place of an entry, or of anything else that has a number to be sorted by. */
typedef struct haul_sort_item
{
    uint64_t number;
    const void *subject;
} haul_sort_item;

haul_inline const haul_index_entry *
haul_run_first(const haul_entry_run *run)
{
    return (const haul_index_entry *) run->entries;
}

haul_inline const haul_index_entry *
haul_run_last(const haul_entry_run *run)
{
    return (const haul_index_entry *) (run->entries + run->last_at);
}

/* Sorts items by their numbers to within a dozen places.  `spare` is room for as many. */
void haul_sort_roughly(haul_sort_item *items, haul_sort_item *spare, size_t count);

/*
 * Returns a run of the buffer's entries, of which there must be one at least, or NULL when memory
 * runs out.  `workspace` is the caller's to keep for the next sort, and to free.
 */
haul_entry_run *haul_sort_entries(const haul_key_order *order, const haul_buffer *entries,
                                  haul_buffer *workspace);

/* Frees a list of runs. */
void haul_free_runs(haul_entry_run *first);

#endif
