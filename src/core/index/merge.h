/*
 * merge.h: merges sorted runs, and gives out the entries a portion at a time.
 */
#ifndef HAUL_INDEX_MERGE_H
#define HAUL_INDEX_MERGE_H

#include "core/index/sort.h"

/* A merge belongs to one thread at a time. */
typedef struct haul_run_merge haul_run_merge;

/*
 * A bit of a portion's `likeness`: the entry cannot simply follow the one before it into the index.
 * It repeats a unique key, or the server's abbreviation has disagreed with its comparison.
 */
#define HAUL_ENTRY_BREAKS_ORDER 0x80

/* Merged entries.  The owner provides the memory, with arrays for the most entries that fit. */
typedef struct haul_entry_portion
{
    char *bytes;
    size_t length;
    size_t count;
    const haul_index_entry **entries;
    uint8_t *likeness; /* haul_key_likeness() of each entry and the one before it */
} haul_entry_portion;

/*
 * Prepares to merge a list of runs in memory and a list of runs in the file, which must outlast the
 * merge.  Each of the latter gets a buffer of that size, which must hold the largest entry.
 * There may be two million runs.  Returns NULL when memory runs out.
 */
haul_run_merge *haul_run_merge_create(const haul_key_order *order, const haul_entry_run *in_memory,
                                      const haul_entry_run *in_file, int file, size_t buffer_bytes);

/* Frees a merge, which may be NULL. */
void haul_run_merge_free(haul_run_merge *merge);

/*
 * Copies the next entries for as long as they fit in `room`, which must hold the largest, and
 * returns their length.  That is 0 at the end, and after a failure to read.
 */
size_t haul_run_merge_take(haul_run_merge *merge, char *to, size_t room);

/* The errno of a failure to read, or 0. */
int haul_run_merge_error(const haul_run_merge *merge);

/* Fills in the rest of a portion that has its bytes and their length. */
void haul_list_portion(const haul_key_order *order, haul_entry_portion *portion);

/* Whether a unique key repeats among sorted entries. */
bool haul_entries_have_duplicate(const haul_key_order *order, const char *entries, size_t length);

#endif
