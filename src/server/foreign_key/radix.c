/*
 * radix.c: a radix sort from the least significant digit up, which skips the bits that all words
 * share.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "server/foreign_key/radix.h"

/* Fewer items than this are sorted by insertion. */
#define FEWEST_FOR_RADIX 48

/* A digit has this many bits, unless the items are too few to repay so many buckets. */
#define MOST_DIGIT_BITS 11

static void
sort_by_insertion(haul_fk_item *items, Size count)
{
    for (Size i = 1; i < count; i++)
    {
        haul_fk_item item = items[i];
        Size place = i;

        for (; place > 0 && items[place - 1].word > item.word; place--)
            items[place] = items[place - 1];
        items[place] = item;
    }
}

/* Copies the items in the order of the digit that `mask` selects after a shift. */
static void
distribute(const haul_fk_item *from, haul_fk_item *to, Size count, int shift, uint32 mask)
{
    uint32 places[1 << MOST_DIGIT_BITS];
    uint32 total = 0;

    memset(places, 0, (mask + 1) * sizeof(uint32));
    for (Size i = 0; i < count; i++)
        places[from[i].word >> shift & mask]++;
    for (uint32 digit = 0; digit <= mask; digit++)
    {
        uint32 of_digit = places[digit];

        places[digit] = total;
        total += of_digit;
    }
    for (Size i = 0; i < count; i++)
        to[places[from[i].word >> shift & mask]++] = from[i];
}

void
haul_fk_sort_items(haul_fk_item *items, haul_fk_item *scratch, Size count)
{
    haul_fk_item *from = items;
    uint64 differing = 0;
    bool in_order = true;
    uint32 mask;

    Assert(count <= PG_UINT32_MAX);
    if (count < FEWEST_FOR_RADIX)
    {
        sort_by_insertion(items, count);
        return;
    }
    for (Size i = 1; i < count; i++)
    {
        differing |= items[i].word ^ items[0].word;
        in_order &= items[i - 1].word <= items[i].word;
    }
    if (in_order)
        return;

    mask = (1 << Min(pg_leftmost_one_pos64(count) + 1, MOST_DIGIT_BITS)) - 1;
    while (differing != 0)
    {
        haul_fk_item *to = from == items ? scratch : items;
        int shift = pg_rightmost_one_pos64(differing);

        CHECK_FOR_INTERRUPTS();
        distribute(from, to, count, shift, mask);
        differing &= ~((uint64) mask << shift);
        from = to;
    }
    if (from != items)
        memcpy(items, from, count * sizeof(haul_fk_item));
}
