/*
 * seen.h: a bitmap of the one-word keys that have been seen within a range.
 *
 * A serial key takes one bit here, and some fifty bytes in a key set.  So the bitmap still knows a
 * repeated key when the set has long been written to disk.  It may forget a key, but never claims
 * one that it was not given.
 */
#ifndef HAUL_SERVER_FOREIGN_KEY_SEEN_H
#define HAUL_SERVER_FOREIGN_KEY_SEEN_H

#include "server/foreign_key/entry.h"

/* Bit n stands for the word first + (n << shift).  A zeroed struct is a bitmap with no range. */
typedef struct haul_fk_seen
{
    uint64 first;
    int shift;
    uint64 bit_count; /* a multiple of 8 */
    uint8 *bits;
} haul_fk_seen;

static inline Size
haul_fk_seen_bytes(const haul_fk_seen *seen)
{
    return seen->bit_count / 8;
}

/* Returns the number of a word's bit, or at least bit_count if it has none. */
static inline uint64
haul_fk_seen_place(const haul_fk_seen *seen, uint64 word)
{
    uint64 distance = word - seen->first;
    uint64 place = distance >> seen->shift;

    return place << seen->shift == distance ? place : PG_UINT64_MAX;
}

static inline bool
haul_fk_seen_has(const haul_fk_seen *seen, const haul_fk_entry *entry)
{
    uint64 place = haul_fk_seen_place(seen, entry->words[0]);

    return place < seen->bit_count && entry->word_count == 1 &&
           (seen->bits[place / 8] >> place % 8 & 1) != 0;
}

static inline void
haul_fk_seen_add(haul_fk_seen *seen, const haul_fk_entry *entry)
{
    uint64 place = haul_fk_seen_place(seen, entry->words[0]);

    if (place < seen->bit_count && entry->word_count == 1)
        seen->bits[place / 8] |= 1 << place % 8;
}

/*
 * Starts the bitmap anew with these entries, if its range lacks any of them and one that has them
 * all takes no more than `most_bytes`.  The entries are distinct, and follow one another in memory.
 */
void haul_fk_seen_fit(haul_fk_seen *seen, const haul_fk_entry *entries, Size count, Size most_bytes,
                      MemoryContext memory);

void haul_fk_seen_free(haul_fk_seen *seen);

#endif
