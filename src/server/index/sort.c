/*
 * sort.c: puts a batch's entries in the order of their index.
 *
 * The order comes from the operator classes' sort support, as it does for CREATE INDEX.  Where that
 * says that the first column, or an abbreviation of it, compares like an integer, a radix sort on
 * the integer does most of the work, and comparisons only break its ties.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "server/compat/index.h"
#include "server/index/sort.h"

/* The radix sort's digits: 2,048 counters stay in the first cache, and 33 bits leave few ties. */
#define DIGIT_BITS 11
#define DIGIT_VALUES (1 << DIGIT_BITS)
#define MAX_DIGITS 3

/* The fewest items for a radix sort.  For fewer, clearing its counters costs more than comparing.
 */
#define MIN_RADIX_ITEMS 256

/* The rule for ascending groups applies to tuples up to this size: two bigints, say. */
#define LONGEST_GROUPED_TUPLE (sizeof(IndexTupleData) + 2 * sizeof(int64))

/* A batch's keys are judged by this many pairs, unevenly spaced lest they keep step with groups. */
#define SAMPLED_PAIRS 256

#define SIGN_BIT (UINT64CONST(1) << 63)

/* Prepares the comparison of one key column.  Compare tuplesort_begin_index_btree(). */
static void
prepare_column(haul_index_batch *batch, int column, bool abbreviate, SortSupport support)
{
    int16 options = batch->index->rd_indoption[column];

    support->ssup_cxt = batch->pool->memory;
    support->ssup_collation = batch->index->rd_indcollation[column];
    support->ssup_nulls_first = (options & INDOPTION_NULLS_FIRST) != 0;
    support->ssup_attno = (AttrNumber) (column + 1);
    support->abbreviate = abbreviate;
    haul_btree_sort_support(batch->index, (options & INDOPTION_DESC) != 0, support);
}

void
haul_sort_prepare(haul_index_batch *batch)
{
    batch->key_count = IndexRelationGetNumberOfKeyAttributes(batch->index);
    batch->columns =
        MemoryContextAllocZero(batch->pool->memory, batch->key_count * sizeof(SortSupportData));
    for (int i = 0; i < batch->key_count; i++)
        prepare_column(batch, i, false, &batch->columns[i]);

    prepare_column(batch, 0, true, &batch->leading);
    if (batch->leading.comparator == ssup_datum_int32_cmp)
        batch->prefix_kind = HAUL_PREFIX_INT32;
    else if (batch->leading.comparator == ssup_datum_signed_cmp)
        batch->prefix_kind = HAUL_PREFIX_INT64;
    else if (batch->leading.comparator == ssup_datum_unsigned_cmp)
        batch->prefix_kind = HAUL_PREFIX_UNSIGNED;
}

static inline Datum
key_column(const haul_index_batch *batch, haul_index_entry *entry, int column, bool *null)
{
    return index_getattr(&entry->tuple, column + 1, RelationGetDescr(batch->index), null);
}

/* Flipping the sign bit makes signed integers compare rightly as unsigned ones. */
uint64
haul_entry_prefix(haul_index_batch *batch, haul_index_entry *entry)
{
    SortSupport leading = &batch->leading;
    bool null;
    Datum value;
    uint64 prefix;

    if (batch->prefix_kind == HAUL_PREFIX_NONE)
        return 0;
    value = key_column(batch, entry, 0, &null);
    if (null)
        return leading->ssup_nulls_first ? 0 : PG_UINT64_MAX;
    if (leading->abbrev_converter != NULL)
        value = leading->abbrev_converter(value, leading);

    if (batch->prefix_kind == HAUL_PREFIX_INT32)
        prefix = (uint64) (int64) DatumGetInt32(value) ^ SIGN_BIT;
    else if (batch->prefix_kind == HAUL_PREFIX_INT64)
        prefix = (uint64) value ^ SIGN_BIT;
    else
        prefix = (uint64) value;
    return leading->ssup_reverse ? ~prefix : prefix;
}

static inline int
compare_column(const haul_index_batch *batch, haul_index_entry *a, haul_index_entry *b, int column)
{
    bool a_null;
    bool b_null;
    Datum a_value = key_column(batch, a, column, &a_null);
    Datum b_value = key_column(batch, b, column, &b_null);

    return ApplySortComparator(a_value, a_null, b_value, b_null, &batch->columns[column]);
}

int
haul_compare_keys(const haul_index_batch *batch, haul_index_entry *a, haul_index_entry *b)
{
    int order = 0;

    for (int i = 0; order == 0 && i < batch->key_count; i++)
        order = compare_column(batch, a, b, i);
    return order;
}

bool
haul_entry_must_be_unique(const haul_index_batch *batch, haul_index_entry *entry)
{
    bool null = false;

    if (!batch->info->ii_Unique)
        return false;
    if (IndexTupleHasNulls(&entry->tuple) && !batch->info->ii_NullsNotDistinct)
        for (int i = 0; i < batch->key_count && !null; i++)
            key_column(batch, entry, i, &null);
    return !null;
}

/* A B-tree orders equal keys by TID.  Of duplicates, though, the first line gets in. */
int
haul_compare_entries(const haul_index_batch *batch, haul_index_entry *a, haul_index_entry *b)
{
    int order = haul_compare_keys(batch, a, b);

    if (order != 0)
        return order;
    if (a->line != b->line && haul_entry_must_be_unique(batch, a))
        return a->line < b->line ? -1 : 1;
    return ItemPointerCompare(&a->tuple.t_tid, &b->tuple.t_tid);
}

/*
 * Samples pairs of neighbours.  A quarter must lie within groups, and four fifths of those must
 * have come in the order of their keys, where chance would give half.
 */
bool
haul_groups_ascend(const haul_index_batch *batch, const haul_sort_item *items)
{
    int grouped = 0;
    int ascending = 0;

    if (batch->key_count == 1 || batch->count < 2)
        return false;
    for (Size pair = 0; pair < SAMPLED_PAIRS; pair++)
    {
        Size at = murmurhash32((uint32) pair) % (batch->count - 1);
        haul_index_entry *a = items[at].entry;
        haul_index_entry *b = items[at + 1].entry;

        if (IndexTupleSize(&a->tuple) > LONGEST_GROUPED_TUPLE ||
            compare_column(batch, a, b, 0) != 0 || haul_compare_keys(batch, a, b) == 0)
            continue;
        grouped++;
        ascending += a->line < b->line;
    }
    return grouped >= SAMPLED_PAIRS / 4 && ascending >= grouped * 4 / 5;
}

/*
 * Samples pairs of items that lie at least a sixteenth of the batch apart in key order.  In each
 * pair, the item with the lesser key must have arrived first.
 */
bool
haul_keys_drift_upward(const haul_index_batch *batch, const haul_sort_item *items)
{
    Size distance = batch->count / 16;

    for (Size pair = 0; distance > 0 && pair < SAMPLED_PAIRS; pair++)
    {
        Size at = (batch->count - 2 * distance) * pair / SAMPLED_PAIRS;
        Size further = at + distance + murmurhash32((uint32) pair) % distance;

        if (items[at].entry->line > items[further].entry->line)
            return false;
    }
    return distance > 0;
}

#define ST_SORT comparison_sort
#define ST_ELEMENT_TYPE haul_sort_item
#define ST_COMPARE(a, b, batch) haul_compare_items(a, b, batch)
#define ST_COMPARE_ARG_TYPE haul_index_batch
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* The part of the prefixes that the radix sort looks at: the top of the range that is in use. */
typedef struct radix_window
{
    uint64 lowest;
    uint64 highest;
    int shift;
    int digits;
} radix_window;

/* Finds the window for these items.  NULLs have the extreme prefixes, and are left out of it. */
static radix_window
find_window(const haul_sort_item *items, Size count)
{
    radix_window window = {.lowest = PG_UINT64_MAX - 1, .highest = 1};
    int bits;

    for (Size i = 0; i < count; i++)
    {
        if (items[i].prefix == 0 || items[i].prefix == PG_UINT64_MAX)
            continue;
        window.lowest = Min(window.lowest, items[i].prefix);
        window.highest = Max(window.highest, items[i].prefix);
    }
    window.lowest = Min(window.lowest, window.highest) - 1;
    window.highest++;

    bits = pg_leftmost_one_pos64(window.highest - window.lowest) + 1;
    window.digits = Min((bits + DIGIT_BITS - 1) / DIGIT_BITS, MAX_DIGITS);
    window.shift = Max(bits - window.digits * DIGIT_BITS, 0);
    return window;
}

static inline uint64
radix_key(radix_window window, const haul_sort_item *item)
{
    return (Min(Max(item->prefix, window.lowest), window.highest) - window.lowest) >> window.shift;
}

static inline Size
radix_digit(radix_window window, const haul_sort_item *item, int digit)
{
    return (radix_key(window, item) >> (digit * DIGIT_BITS)) % DIGIT_VALUES;
}

/* Sorts by the window's digits, least significant first, and keeps the order of equal ones. */
static void
radix_sort(haul_sort_item *items, Size count, radix_window window)
{
    Size(*places)[DIGIT_VALUES] = palloc0(window.digits * sizeof(*places));
    haul_sort_item *from = items;
    haul_sort_item *to = items + count;

    for (Size i = 0; i < count; i++)
        for (int digit = 0; digit < window.digits; digit++)
            places[digit][radix_digit(window, &items[i], digit)]++;

    for (int digit = 0; digit < window.digits; digit++)
    {
        haul_sort_item *emptied = from;
        Size end = 0;

        CHECK_FOR_INTERRUPTS();
        for (int value = 0; value < DIGIT_VALUES; value++)
        {
            end += places[digit][value];
            places[digit][value] = end - places[digit][value];
        }
        for (Size i = 0; i < count; i++)
            to[places[digit][radix_digit(window, &from[i], digit)]++] = from[i];
        from = to;
        to = emptied;
    }
    if (from != items)
        memcpy(items, from, count * sizeof(haul_sort_item));
    pfree(places);
}

/* Sorts each stretch of items that the radix sort took for equal, by full comparison. */
static void
break_ties(haul_index_batch *batch, haul_sort_item *items, radix_window window)
{
    Size start = 0;

    for (Size end = 1; end <= batch->count; end++)
    {
        if (end < batch->count &&
            radix_key(window, &items[end]) == radix_key(window, &items[start]))
            continue;
        if (end - start > 1)
            comparison_sort(items + start, end - start, batch);
        start = end;
    }
}

void
haul_sort_items(haul_index_batch *batch, haul_sort_item *items)
{
    radix_window window;
    bool prefix_is_key;

    if (batch->prefix_kind == HAUL_PREFIX_NONE || batch->count < MIN_RADIX_ITEMS)
    {
        comparison_sort(items, batch->count, batch);
        return;
    }
    window = find_window(items, batch->count);
    radix_sort(items, batch->count, window);

    /*
     * The radix sort is stable.  So if its ties are equal keys whose TIDs ascend, they are in
     * order.
     */
    prefix_is_key =
        batch->key_count == 1 && batch->leading.abbrev_converter == NULL && !batch->has_nulls;
    if (!prefix_is_key || window.shift != 0 || !batch->tids_ascend)
        break_ties(batch, items, window);
}
