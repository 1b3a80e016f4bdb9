/*
 * sort.c: a radix sort on prefixes, most significant digit first, whose ties a merge sort breaks.
 *
 * Each pass spreads the items over about as many buckets as there are items, within the range that
 * their numbers use.  One pass is therefore enough for keys that are spread evenly.
 */
#include "core/index/sort.h"

#include <stdlib.h>

/* The widest digit.  Its counters stay in the first cache. */
#define DIGIT_BITS 12

/* Up to this many items are sorted by insertion. */
#define FEW_ITEMS 12

/* The order of the items' entries; or NULL if only their numbers count. */
typedef const haul_key_order *item_order;

haul_inline bool
item_precedes(item_order order, haul_sort_item a, haul_sort_item b)
{
    if (a.number != b.number)
        return a.number < b.number;
    return haul_entry_precedes(order, a.subject, b.subject);
}

static void
insertion_sort(item_order order, haul_sort_item *items, size_t count)
{
    for (size_t i = 1; i < count; i++)
    {
        haul_sort_item item = items[i];
        size_t at = i;

        for (; at > 0 && item_precedes(order, item, items[at - 1]); at--)
            items[at] = items[at - 1];
        items[at] = item;
    }
}

/* Takes one comparison for each item if they are in order, as equal keys mostly are. */
static void
merge_sort(item_order order, haul_sort_item *items, haul_sort_item *spare, size_t count)
{
    size_t half = count / 2;

    if (count <= 3)
    {
        insertion_sort(order, items, count);
        return;
    }
    merge_sort(order, items, spare, half);
    merge_sort(order, items + half, spare, count - half);
    if (!item_precedes(order, items[half], items[half - 1]))
        return;

    memcpy(spare, items, half * sizeof(*items));
    for (size_t left = 0, right = half, to = 0; left < half; to++)
        items[to] = right < count && item_precedes(order, items[right], spare[left])
                        ? items[right++]
                        : spare[left++];
}

haul_inline int
bit_length(uint64_t number)
{
    return 64 - __builtin_clzll(number);
}

/*
 * Sorts the items but for stretches of a few, which keep their order.  Each level of recursion uses
 * up four bits or more of the numbers, so there are sixteen at most.
 */
static void
radix_sort(item_order order, haul_sort_item *items, haul_sort_item *spare, size_t count)
{
    uint32_t ends[(1 << DIGIT_BITS) + 1];
    uint64_t lowest = UINT64_MAX;
    uint64_t highest = 0;
    uint32_t largest = 0;
    size_t buckets;
    int shift;

    haul_assert(count <= UINT32_MAX);
    if (count <= FEW_ITEMS)
        return;
    for (size_t i = 0; i < count; i++)
    {
        lowest = haul_min(lowest, items[i].number);
        highest = haul_max(highest, items[i].number);
    }
    if (lowest == highest)
    {
        if (order != NULL)
            merge_sort(order, items, spare, count);
        return;
    }

    shift = bit_length(highest - lowest) - (int) haul_min(bit_length(count) + 1, DIGIT_BITS);
    shift = shift > 0 ? shift : 0;
    buckets = ((highest - lowest) >> shift) + 1;

    /* ends[b] is first the size of the bucket before b, then where b starts, then where it ends. */
    memset(ends, 0, (buckets + 1) * sizeof(*ends));
    for (size_t i = 0; i < count; i++)
        ends[((items[i].number - lowest) >> shift) + 1]++;
    for (size_t b = 1; b <= buckets; b++)
    {
        largest = ends[b] > largest ? ends[b] : largest;
        ends[b] += ends[b - 1];
    }
    for (size_t i = 0; i < count; i++)
        spare[ends[(items[i].number - lowest) >> shift]++] = items[i];
    memcpy(items, spare, count * sizeof(*items));

    for (size_t b = 0, start = 0; largest > FEW_ITEMS && b < buckets; start = ends[b++])
        if (ends[b] - start > FEW_ITEMS)
            radix_sort(order, items + start, spare, ends[b] - start);
}

void
haul_sort_roughly(haul_sort_item *items, haul_sort_item *spare, size_t count)
{
    radix_sort(NULL, items, spare, count);
}

haul_entry_run *
haul_sort_entries(const haul_key_order *order, const haul_buffer *entries, haul_buffer *workspace)
{
    size_t most = entries->length / HAUL_SMALLEST_ENTRY;
    haul_sort_item *items =
        (haul_sort_item *) haul_buffer_reserve(workspace, 2 * most * sizeof(*items));
    bool is_sorted = true;
    size_t count = 0;
    haul_entry_run *run;
    char *to;

    haul_assert(most > 0 && workspace->length == 0);
    if (items == NULL)
        return NULL;
    for (size_t at = 0; at < entries->length; count++)
    {
        const haul_index_entry *entry = (const haul_index_entry *) (entries->data + at);

        items[count] = (haul_sort_item){entry->prefix, entry};
        is_sorted = is_sorted && (at == 0 || item_precedes(order, items[count - 1], items[count]));
        at += haul_entry_size(entry);
    }
    if (!is_sorted)
    {
        radix_sort(order, items, items + count, count);
        insertion_sort(order, items, count);
    }

    /* No callback runs from here on, so the run cannot be lost to a longjmp. */
    run = malloc(sizeof(*run) + entries->length);
    if (run == NULL)
        return NULL;
    *run = (haul_entry_run){.length = entries->length,
                            .last_at = entries->length - haul_entry_size(items[count - 1].subject),
                            .arrived_sorted = is_sorted};
    to = run->entries;
    for (size_t i = 0; i < count; i++)
        to += haul_copy_entry(to, items[i].subject);
    return run;
}

void
haul_free_runs(haul_entry_run *first)
{
    while (first != NULL)
    {
        haul_entry_run *next = first->next;

        free(first);
        first = next;
    }
}
