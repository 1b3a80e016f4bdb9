/*
 * key_set.c: keeps distinct keys in memory, and sorts them when they are written or read.
 *
 * The entries lie one after another in the order of their arrival.  While that is also the order of
 * their keys, a new key is compared only with the last.  From the first key that is out of order, a
 * hash table with linear probing finds the repeated ones.  The table is at most half full, so its
 * slots later serve as both the items and the scratch space of the sort.
 *
 * The table forgets its keys at each spill, after which nearly every row would be sorted and
 * written.  So keys that lie close together also get a bitmap (seen.h), which is tested first.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "server/foreign_key/key_set.h"
#include "server/foreign_key/radix.h"
#include "server/foreign_key/seen.h"

/* The size with which a set's entries and its hash table each start, whatever the pool has left. */
#define FIRST_BYTES ((Size) 4096)

/* The buffers for merging runs get the pool's memory divided by this, within these fan-ins. */
#define MERGE_SHARE 8
#define LEAST_FAN_IN 6
#define MOST_FAN_IN 256

/* A set whose keys are in order gains little by memory, and gets the pool's divided by this. */
#define ORDERED_SHARE 8

/* All the bitmaps together get the pool's memory divided by this. */
#define BITMAP_SHARE 4

/* An odd number with no pattern in its bits: 2^64 divided by the golden ratio. */
#define HASH_FACTOR UINT64CONST(0x9E3779B97F4A7C15)

#define PREFETCH_DISTANCE 16

struct haul_fk_set
{
    haul_fk_pool *pool;
    char *entries;
    Size capacity;
    Size length;
    Size last; /* where the last entry starts */
    Size count;
    bool in_order;
    uint64 latest_rank; /* no entry in memory or in a run has a later one */
    haul_fk_seen seen;

    /* A slot holds an entry's hash, offset and size.  The size is 0 in a free slot. */
    haul_fk_item *slots;
    Size slot_count;

    List *runs;
    uint64 spilled_count;

    bool is_read;
    haul_fk_merge *merge;
    Size next; /* the entry to read next: its offset if in_order, or else its slot */
};

void
haul_fk_pool_init(haul_fk_pool *pool, Size bytes)
{
    Size for_merging = Min(bytes / MERGE_SHARE, MOST_FAN_IN * HAUL_FK_RUN_MEMORY);

    *pool = (haul_fk_pool){
        .limit = bytes - for_merging,
        .memory = AllocSetContextCreate(CurrentMemoryContext, "pg_haul foreign key sets", 0,
                                        ALLOCSET_DEFAULT_INITSIZE, (Size) 64 * 1024),
        .file.fan_in = (int) Max(for_merging / HAUL_FK_RUN_MEMORY, LEAST_FAN_IN)};
}

haul_fk_set *
haul_fk_set_create(haul_fk_pool *pool)
{
    MemoryContext caller = MemoryContextSwitchTo(pool->memory);
    haul_fk_set *set = palloc0(sizeof(*set));

    set->pool = pool;
    set->in_order = true;
    pool->sets = lappend(pool->sets, set);
    MemoryContextSwitchTo(caller);
    return set;
}

static inline haul_fk_entry *
entry_at(const haul_fk_set *set, Size offset)
{
    return (haul_fk_entry *) (set->entries + offset);
}

/* ---- Sorting and spilling ---- */

/* Sorts items whose keys are distinct and agree in the words before number `word`. */
static void
sort_from_word(const haul_fk_set *set, haul_fk_item *items, Size count, int word)
{
    for (Size i = 0; i < count; i++)
        items[i].word = entry_at(set, items[i].number)->words[word];
    haul_fk_sort_items(items, items + set->count, count);
    for (Size first = 0, end = 1; end <= count; end++)
    {
        if (end < count && items[end].word == items[first].word)
            continue;
        if (end - first > 1)
            sort_from_word(set, items + first, end - first, word + 1);
        first = end;
    }
}

/* Replaces the hash table by a list of the entries in key order. */
static void
sort_entries(haul_fk_set *set)
{
    Size offset = 0;

    Assert(!set->in_order && 2 * set->count <= set->slot_count);
    for (Size i = 0; i < set->count; i++)
    {
        set->slots[i].number = (uint32) offset;
        set->slots[i].size = (uint32) haul_fk_entry_size(entry_at(set, offset));
        offset += set->slots[i].size;
    }
    sort_from_word(set, set->slots, set->count, 0);
}

/* Returns the sorted entry at that place, and prefetches one that will soon be wanted. */
static inline haul_fk_entry *
sorted_entry(const haul_fk_set *set, Size place)
{
    if (place + PREFETCH_DISTANCE < set->count)
        __builtin_prefetch(entry_at(set, set->slots[place + PREFETCH_DISTANCE].number));
    return entry_at(set, set->slots[place].number);
}

static void
write_entries(haul_fk_set *set, LogicalTape *tape)
{
    if (set->in_order)
    {
        LogicalTapeWrite(tape, set->entries, set->length);
        return;
    }
    sort_entries(set);
    for (Size i = 0; i < set->count; i++)
    {
        CHECK_FOR_INTERRUPTS();
        LogicalTapeWrite(tape, sorted_entry(set, i), set->slots[i].size);
    }
}

/* Moves the set's entries from memory to a run.  The set keeps its memory. */
static void
spill(haul_fk_set *set)
{
    haul_fk_pool *pool = set->pool;
    MemoryContext caller;
    LogicalTape *tape;

    if (set->count == 0)
        return;
    caller = MemoryContextSwitchTo(pool->memory);
    tape = haul_fk_run_begin(&pool->file, set->length);
    if (tape == NULL)
        pool->lost_keys = true;
    else
    {
        write_entries(set, tape);
        set->runs = haul_fk_run_end(&pool->file, set->runs, tape);
    }
    MemoryContextSwitchTo(caller);
    set->spilled_count += set->count;
    set->count = set->length = 0;
    set->in_order = true;
}

/* ---- Memory ---- */

static Size
memory_of(const haul_fk_set *set)
{
    return set->capacity + set->slot_count * sizeof(haul_fk_item);
}

static void
free_memory(haul_fk_set *set)
{
    set->pool->used -= memory_of(set);
    if (set->entries != NULL)
        pfree(set->entries);
    if (set->slots != NULL)
        pfree(set->slots);
    set->entries = NULL;
    set->slots = NULL;
    set->capacity = set->slot_count = set->length = set->count = 0;
}

/* Spills and frees any set that has more than twice this one's memory, so that none is starved. */
static void
evict_larger_sets(const haul_fk_set *set)
{
    ListCell *cell;

    foreach(cell, set->pool->sets)
    {
        haul_fk_set *other = lfirst(cell);

        if (other->is_read || memory_of(other) <= 2 * Max(memory_of(set), 2 * FIRST_BYTES))
            continue;
        spill(other);
        free_memory(other);
    }
}

/*
 * Returns the new size for one of the set's two arrays, which is charged to the pool; or 0 if the
 * array cannot grow from `size` to `needed` bytes.  Half of what is free stays for the other array.
 */
static Size
grow(haul_fk_set *set, Size size, Size needed)
{
    haul_fk_pool *pool = set->pool;
    Size least = Max(needed, size + size / 4);
    Size granted = FIRST_BYTES;

    if (least > FIRST_BYTES)
    {
        if (pool->used + 2 * (least - size) > pool->limit)
            evict_larger_sets(set);
        if (pool->used + 2 * (least - size) > pool->limit || least > MaxAllocSize)
            return 0;
        granted = Min(Max(least, 2 * size), size + (pool->limit - pool->used) / 2);
        granted = TYPEALIGN_DOWN(sizeof(haul_fk_item), Min(granted, MaxAllocSize));
    }
    if (granted < needed)
        return 0;
    pool->used += granted - size;
    return granted;
}

/* Has the bitmap cover the keys that are in memory, if it then takes less room than they do. */
static void
fit_bitmap(haul_fk_set *set)
{
    haul_fk_pool *pool = set->pool;
    Size before = haul_fk_seen_bytes(&set->seen);
    Size spare = Min(pool->limit - Min(pool->used, pool->limit),
                     pool->limit / BITMAP_SHARE - pool->bitmap_bytes);

    haul_fk_seen_fit(&set->seen, entry_at(set, 0), set->count, Min(before + spare, set->length),
                     pool->memory);
    pool->used += haul_fk_seen_bytes(&set->seen) - before;
    pool->bitmap_bytes += haul_fk_seen_bytes(&set->seen) - before;
}

static void
free_bitmap(haul_fk_set *set)
{
    set->pool->used -= haul_fk_seen_bytes(&set->seen);
    set->pool->bitmap_bytes -= haul_fk_seen_bytes(&set->seen);
    haul_fk_seen_free(&set->seen);
}

/* Makes room for one more entry of any size, if need be by spilling the set. */
static void
make_room(haul_fk_set *set)
{
    Size capacity = 0;

    if (!set->in_order)
        fit_bitmap(set);
    if (set->count == 0 || !set->in_order || set->capacity < set->pool->limit / ORDERED_SHARE)
        capacity = grow(set, set->capacity, set->length + HAUL_FK_LONGEST_ENTRY);
    if (capacity == 0)
    {
        spill(set);
        return;
    }
    set->entries = set->entries != NULL ? repalloc(set->entries, capacity)
                                        : MemoryContextAlloc(set->pool->memory, capacity);
    set->capacity = capacity;
}

/* ---- The hash table ---- */

/* Each step can be undone, so keys of one word are equal if their hashes are. */
static inline uint64
hash_of(const haul_fk_entry *entry)
{
    uint64 hash = 0;

    for (int i = 0; i < entry->word_count; i++)
    {
        hash = (hash ^ entry->words[i]) * HASH_FACTOR;
        hash = (hash ^ hash >> 32) * HASH_FACTOR;
    }
    return hash;
}

static inline haul_fk_item *
first_slot(const haul_fk_set *set, uint64 hash)
{
    return &set->slots[(hash >> 32) * set->slot_count >> 32];
}

/* Returns the slot that has the entry's key, or else the free slot where it belongs. */
static inline haul_fk_item *
find_slot(const haul_fk_set *set, const haul_fk_entry *entry, uint64 hash)
{
    haul_fk_item *slot = first_slot(set, hash);
    Size size = haul_fk_entry_size(entry);

    while (slot->size != 0 &&
           (slot->word != hash || slot->size != size ||
            (entry->word_count > 1 && haul_fk_entry_compare(entry, entry_at(set, slot->number)))))
        if (++slot == set->slots + set->slot_count)
            slot = set->slots;
    return slot;
}

/* Makes a hash table of the entries, with room for one more.  Failing that, spills the set. */
static void
build_table(haul_fk_set *set)
{
    Size size = set->slot_count * sizeof(haul_fk_item);
    Size needed = 2 * (set->count + 1) * sizeof(haul_fk_item);

    if (needed > size)
    {
        size = grow(set, size, needed);
        if (size == 0)
        {
            spill(set);
            return;
        }
        if (set->slots != NULL)
            pfree(set->slots);
        set->slots = MemoryContextAlloc(set->pool->memory, size);
        set->slot_count = size / sizeof(haul_fk_item);
    }
    memset(set->slots, 0, size);
    set->in_order = false;
    for (Size offset = 0; offset < set->length;)
    {
        const haul_fk_entry *entry = entry_at(set, offset);
        uint64 hash = hash_of(entry);

        CHECK_FOR_INTERRUPTS();
        *find_slot(set, entry, hash) =
            (haul_fk_item){hash, (uint32) offset, (uint32) haul_fk_entry_size(entry)};
        offset += haul_fk_entry_size(entry);
    }
}

/* ---- Adding and reading ---- */

/* Keeps the earlier of two rows that have the same key.  Partitions' rows come in any order. */
static inline void
keep_earlier(const haul_fk_set *set, Size offset, const haul_fk_entry *entry)
{
    haul_fk_entry *kept = entry_at(set, offset);

    if (entry->rank < set->latest_rank && entry->rank < kept->rank)
    {
        kept->rank = entry->rank;
        kept->tid = entry->tid;
    }
}

static inline void
add_entry(haul_fk_set *set, const haul_fk_entry *entry)
{
    Size size = haul_fk_entry_size(entry);

    if (entry->rank >= set->latest_rank && haul_fk_seen_has(&set->seen, entry))
        return;
    set->latest_rank = Max(set->latest_rank, entry->rank);
    if (unlikely(set->length + size > set->capacity))
        make_room(set);
    haul_fk_seen_add(&set->seen, entry);
    if (set->in_order && set->count > 0)
    {
        int order = haul_fk_entry_compare(entry, entry_at(set, set->last));

        if (order == 0)
        {
            keep_earlier(set, set->last, entry);
            return;
        }
        if (order < 0)
            build_table(set);
    }
    else if (unlikely(!set->in_order && 2 * (set->count + 1) > set->slot_count))
        build_table(set);

    if (!set->in_order)
    {
        uint64 hash = hash_of(entry);
        haul_fk_item *slot = find_slot(set, entry, hash);

        if (slot->size != 0)
        {
            keep_earlier(set, slot->number, entry);
            return;
        }
        *slot = (haul_fk_item){hash, (uint32) set->length, (uint32) size};
    }
    haul_fk_entry_copy(entry_at(set, set->length), entry);
    set->last = set->length;
    set->length += size;
    set->count++;
}

void
haul_fk_set_add(haul_fk_set *set, const haul_fk_entry *entries, int count)
{
    const haul_fk_entry *entry = entries;

    Assert(!set->is_read);
    for (int i = 0; !set->in_order && i < count; i++, entry = haul_fk_entry_after(entry))
        if (entry->rank < set->latest_rank || !haul_fk_seen_has(&set->seen, entry))
            __builtin_prefetch(first_slot(set, hash_of(entry)));
    for (; count > 0; count--, entries = haul_fk_entry_after(entries))
        add_entry(set, entries);
}

uint64
haul_fk_set_begin_reading(haul_fk_set *set)
{
    set->is_read = true;
    free_bitmap(set);
    if (set->runs != NIL)
    {
        MemoryContext caller = MemoryContextSwitchTo(set->pool->memory);

        spill(set);
        free_memory(set);
        set->merge = haul_fk_merge_begin(set->runs);
        set->runs = NIL;
        MemoryContextSwitchTo(caller);
    }
    else if (!set->in_order)
        sort_entries(set);
    return set->spilled_count + set->count;
}

const haul_fk_entry *
haul_fk_set_next(haul_fk_set *set)
{
    const haul_fk_entry *entry = NULL;

    Assert(set->is_read);
    if (set->merge != NULL)
        entry = haul_fk_merge_next(set->merge);
    else if (set->in_order && set->next < set->length)
    {
        entry = entry_at(set, set->next);
        set->next += haul_fk_entry_size(entry);
    }
    else if (!set->in_order && set->next < set->count)
        entry = sorted_entry(set, set->next++);
    if (likely(entry != NULL))
        return entry;

    if (set->merge != NULL)
        haul_fk_merge_end(set->merge);
    set->merge = NULL;
    free_memory(set);
    return NULL;
}
