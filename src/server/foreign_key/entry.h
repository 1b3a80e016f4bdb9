/*
 * entry.h: one row's key, as it waits to be checked.  checker.h has the overview.
 */
#ifndef HAUL_SERVER_FOREIGN_KEY_ENTRY_H
#define HAUL_SERVER_FOREIGN_KEY_ENTRY_H

#include "storage/itemptr.h"

/* The longest key that an entry can hold.  A row with a longer one is left to the server. */
#define HAUL_FK_MOST_WORDS 128
#define HAUL_FK_MOST_BYTES (HAUL_FK_MOST_WORDS * sizeof(uint64))

/* A rank orders a statement's rows.  It is the row's line, followed by its table's number. */
#define HAUL_FK_TABLE_BITS 24
#define HAUL_FK_RANK(line, table) ((uint64) (line) << HAUL_FK_TABLE_BITS | (table))
#define HAUL_FK_TABLE_OF(rank) ((int) ((rank) & ((1 << HAUL_FK_TABLE_BITS) - 1)))

/* A row of the load. */
typedef struct haul_fk_row
{
    uint64 rank;
    ItemPointerData tid;
} haul_fk_row;

/* A key and a row that has it.  Keys are ordered by their words, and none begins with another. */
typedef struct haul_fk_entry
{
    uint64 rank;
    ItemPointerData tid;
    uint16 word_count; /* at least 1 */
    uint64 words[FLEXIBLE_ARRAY_MEMBER];
} haul_fk_entry;

#define HAUL_FK_ENTRY_SIZE(word_count) (sizeof(haul_fk_entry) + (word_count) * sizeof(uint64))
#define HAUL_FK_LONGEST_ENTRY HAUL_FK_ENTRY_SIZE(HAUL_FK_MOST_WORDS)

static inline Size
haul_fk_entry_size(const haul_fk_entry *entry)
{
    return HAUL_FK_ENTRY_SIZE(entry->word_count);
}

/* The entry that follows this one in memory. */
static inline haul_fk_entry *
haul_fk_entry_after(const haul_fk_entry *entry)
{
    return (haul_fk_entry *) (entry->words + entry->word_count);
}

static inline void
haul_fk_entry_copy(haul_fk_entry *to, const haul_fk_entry *from)
{
    memcpy(to, from, HAUL_FK_ENTRY_SIZE(1));
    if (from->word_count > 1)
        memcpy(to->words + 1, from->words + 1, (from->word_count - 1) * sizeof(uint64));
}

/* Compares the keys of two entries, like memcmp(). */
static inline int
haul_fk_entry_compare(const haul_fk_entry *a, const haul_fk_entry *b)
{
    for (int i = 0; i < a->word_count; i++)
        if (a->words[i] != b->words[i])
            return a->words[i] < b->words[i] ? -1 : 1;
    return 0;
}

#endif
