/*
 * seen.c: chooses the range of a bitmap of keys from the keys that are in memory.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "server/foreign_key/seen.h"

/* The range is widened at each end by its length divided by this, for keys that are yet to come. */
#define MARGIN_SHARE 4

void
haul_fk_seen_fit(haul_fk_seen *seen, const haul_fk_entry *entries, Size count, Size most_bytes,
                 MemoryContext memory)
{
    const haul_fk_entry *entry = entries;
    uint64 least = PG_UINT64_MAX;
    uint64 greatest = 0;
    uint64 differing = 0;
    bool has_all = true;
    uint64 span;
    uint64 margin;
    Size bytes;
    int shift;

    for (Size i = 0; i < count; i++, entry = haul_fk_entry_after(entry))
    {
        if (entry->word_count > 1)
            return;
        least = Min(least, entry->words[0]);
        greatest = Max(greatest, entry->words[0]);
        differing |= entry->words[0] ^ entries->words[0];
        has_all &= haul_fk_seen_place(seen, entry->words[0]) < seen->bit_count;
    }
    if (has_all || differing == 0)
        return;

    /* A narrow value lies in its word's high bits.  A range may wrap around, as distances do. */
    shift = pg_rightmost_one_pos64(differing);
    span = (greatest - least) >> shift;
    margin = span / MARGIN_SHARE;
    bytes = span / 8 + 2 * (margin / 8) + 3;
    if (bytes > most_bytes)
        return;

    haul_fk_seen_free(seen);
    *seen = (haul_fk_seen){.first = least - (margin << shift),
                           .shift = shift,
                           .bit_count = (uint64) bytes * 8,
                           .bits = MemoryContextAllocZero(memory, bytes)};
    for (; count > 0; count--, entries = haul_fk_entry_after(entries))
        haul_fk_seen_add(seen, entries);
}

void
haul_fk_seen_free(haul_fk_seen *seen)
{
    if (seen->bits != NULL)
        pfree(seen->bits);
    *seen = (haul_fk_seen){0};
}
