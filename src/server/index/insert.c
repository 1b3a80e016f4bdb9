/*
 * insert.c: puts sorted entries into a B-tree, a leaf at a time.
 *
 * leaf.c adds what fits on a leaf.  Everything else is left to the server, by giving it the
 * next entry to insert: making room, splitting, dividing a posting list.
 *
 * The server splits a leaf by what the leaf holds at that moment (see _bt_findsplitloc()).  Entries
 * in key order would leave a trail of half-empty leaves, or defeat its rules for ascending groups.
 * So when more entries belong on a leaf than it can take, it gets those of the earliest lines
 * first. Each split then finds the leaf as stock COPY would have left it, and the index grows
 * alike.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "server/index/insert.h"
#include "server/index/leaf.h"
#include "server/index/unique.h"
#include "server/runtime/fault.h"

/* More entries than this for one leaf are cut in halves, so that any order takes n log n steps. */
#define MOST_PICKED_FROM (2 * MaxIndexTuplesPerPage)

/* How many more entries the locked leaf takes, if they are all of the size of the next. */
static Size
count_places(const haul_leaf_writer *writer)
{
    return PageGetExactFreeSpace(writer->page) /
           (IndexTupleSize(&writer->items[writer->next].entry->tuple) + sizeof(ItemIdData));
}

/* How many of the next entries belong on the locked leaf, if that is more than `places`; else 0. */
static Size
count_overflowing(haul_leaf_writer *writer, Size places)
{
    Size inside = writer->next + places;
    Size step = 1;

    if (inside >= writer->count || !haul_leaf_covers(writer, inside))
        return 0;
    if (haul_leaf_covers(writer, writer->count - 1))
        return writer->count - writer->next;

    /* The last entry inside is sought with steps that double, and then halve. */
    for (; inside + step < writer->count && haul_leaf_covers(writer, inside + step); step *= 2)
        inside += step;
    while ((step /= 2) > 0)
        if (inside + step < writer->count && haul_leaf_covers(writer, inside + step))
            inside += step;
    return inside + 1 - writer->next;
}

/* Puts each item's line in its prefix, which is not needed once the items are sorted. */
static void
note_lines(haul_sort_item *items, Size count)
{
    for (Size i = 0; i < count; i++)
    {
        haul_prefetch_entry(items, i, count);
        items[i].prefix = items[i].entry->line;
    }
}

/*
 * Returns the line that `rank` of the items precede, by quickselect.  `lines` is room to work in.
 */
static uint64
select_line(const haul_sort_item *items, Size count, Size rank, uint64 *lines)
{
    for (Size i = 0; i < count; i++)
        lines[i] = items[i].prefix;
    while (count > 1)
    {
        uint64 pivot = lines[count / 2];
        Size less = 0;

        lines[count / 2] = lines[count - 1];
        count--;
        for (Size i = 0; i < count; i++)
        {
            uint64 line = lines[i];

            lines[i] = lines[less];
            lines[less] = line;
            less += line < pivot;
        }
        if (rank == less)
            return pivot;
        if (rank < less)
            count = less;
        else
        {
            lines += less;
            count -= less;
            rank -= less + 1;
        }
    }
    return lines[0];
}

/* Moves the items from before that line to the front, and returns how many.  Both stay sorted. */
static Size
move_earlier_forward(haul_sort_item *items, Size count, uint64 line, haul_sort_item *spare)
{
    Size earlier = 0;
    Size later = 0;

    for (Size i = 0; i < count; i++)
    {
        haul_sort_item item = items[i];

        items[earlier] = spare[later] = item;
        earlier += item.prefix < line;
        later += item.prefix >= line;
    }
    memcpy(items + earlier, spare, later * sizeof(*items));
    return earlier;
}

static void insert_sorted(haul_leaf_writer *writer, haul_sort_item *items, Size count,
                          haul_sort_item *spare, haul_insert_order order);

/*
 * Inserts entries that all belong on one leaf, which has `places` for only some of them.  The
 * entries of the earliest lines go first, so that the leaf splits as under stock COPY.
 */
static void
insert_by_lines(haul_leaf_writer *writer, haul_sort_item *items, Size count, Size places,
                haul_sort_item *spare)
{
    uint64 first = items[0].prefix;
    uint64 last = first;
    Size ascending = 1;
    Size earlier;

    check_stack_depth();
    for (Size i = 1; i < count; i++)
    {
        ascending += items[i].prefix > items[i - 1].prefix;
        first = Min(first, items[i].prefix);
        last = Max(last, items[i].prefix);
    }
    if (ascending == count || first == last)
    {
        insert_sorted(writer, items, count, spare, HAUL_ORDER_OF_KEYS);
        return;
    }

    if (count > MOST_PICKED_FROM)
    {
        earlier = move_earlier_forward(items, count, first + (last - first) / 2 + 1, spare);
        insert_sorted(writer, items, earlier, spare, HAUL_ORDER_OF_LINES);
    }
    else
    {
        /* First the entries that fill the leaf, and then the one that splits it. */
        uint64 splitting = select_line(items, count, places, (uint64 *) spare);
        Size filling;

        earlier = move_earlier_forward(items, count, splitting + 1, spare);
        filling = move_earlier_forward(items, earlier, splitting, spare);
        insert_sorted(writer, items, filling, spare, HAUL_ORDER_OF_KEYS);
        insert_sorted(writer, items + filling, earlier - filling, spare, HAUL_ORDER_OF_KEYS);
    }
    insert_sorted(writer, items + earlier, count - earlier, spare, HAUL_ORDER_OF_LINES);
}

/* Adds entries to the locked leaf and releases it.  The server inserts any that needs more. */
static void
fill_leaf(haul_leaf_writer *writer, Buffer leaf)
{
    haul_index_batch *batch = writer->batch;
    haul_leaf_stop stop = haul_leaf_fill(writer, leaf);

    _bt_relbuf(batch->index, leaf);
    HAUL_FAULT_POINT("leaf_written");
    Assert(stop == HAUL_STOP_ELSEWHERE || writer->next < writer->count);
    if (stop == HAUL_STOP_SERVER)
        haul_insert_entry(batch, writer->items[writer->next++].entry);
    else if (stop == HAUL_STOP_SAME_KEY)
        haul_unique_insert(batch, writer->items[writer->next++].entry);
}

/*
 * Inserts sorted entries a leaf at a time.  If more entries belong on a leaf than it has room for,
 * and `order` asks for the order of lines, they go to insert_by_lines().  That function calls this
 * one again, each time with fewer entries.
 */
static void
insert_sorted(haul_leaf_writer *writer, haul_sort_item *items, Size count, haul_sort_item *spare,
              haul_insert_order order)
{
    for (Size done = 0; done < count;)
    {
        bool had_lines = writer->has_lines;
        Size overflowing = 0;
        Size places;
        Buffer leaf;

        CHECK_FOR_INTERRUPTS();
        writer->items = items;
        writer->count = count;
        writer->next = done;
        leaf = haul_leaf_lock(writer);
        places = count_places(writer);
        if (order == HAUL_ORDER_OF_LINES ||
            (order == HAUL_ORDER_OF_KEYS_AT_END && !P_RIGHTMOST(BTPageGetOpaque(writer->page))))
            overflowing = count_overflowing(writer, places);
        if (overflowing == 0)
        {
            fill_leaf(writer, leaf);
            done = writer->next;
            continue;
        }

        _bt_relbuf(writer->batch->index, leaf);
        if (!had_lines)
            note_lines(items + done, overflowing);
        writer->has_lines = true;
        insert_by_lines(writer, items + done, overflowing, places, spare);
        writer->has_lines = had_lines;
        done += overflowing;
    }
}

void
haul_insert_entries(haul_index_batch *batch, haul_sort_item *items, Size count,
                    haul_sort_item *spare, haul_insert_order order)
{
    haul_leaf_writer writer = {.batch = batch};

    if (count == 0)
        return;
    writer.key = _bt_mkscankey(batch->index, &items[0].entry->tuple);
    insert_sorted(&writer, items, count, spare, order);
    pfree(writer.key);
}
