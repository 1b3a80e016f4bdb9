/*
 * index_insert.c: puts sorted entries into a B-tree, a leaf at a time.
 *
 * index_leaf.c adds what fits on a leaf.  Everything else is left to the server, by giving it the
 * next entry to insert: making room, splitting, dividing a posting list.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "server/load/index_leaf.h"

/* The entries for one leaf are a crowd if they take this much room. */
#define CROWD_SIZE (BLCKSZ / 2)

void
haul_insert_entry(haul_index_batch *batch, haul_entry *entry)
{
    *batch->pool->line = entry->line;
    _bt_doinsert(batch->index, &entry->tuple,
                 batch->info->ii_Unique ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO, false, batch->heap);
}

/* How many entries belong on the leaf, if they are a crowd and it is not the last leaf; else 0. */
static Size
measure_crowd(haul_leaf_writer *writer)
{
    Size size = IndexTupleSize(&writer->items[writer->next].entry->tuple) + sizeof(ItemIdData);
    Size inside = writer->next + CROWD_SIZE / size;
    Size outside = writer->count;

    if (P_RIGHTMOST(BTPageGetOpaque(writer->page)) || inside >= outside ||
        !haul_leaf_covers(writer, inside))
        return 0;
    while (outside - inside > 1)
    {
        Size middle = inside + (outside - inside) / 2;

        if (haul_leaf_covers(writer, middle))
            inside = middle;
        else
            outside = middle;
    }
    return outside - writer->next;
}

/*
 * An ascending crowd leaves a trail of half-empty leaves, where the same entries in input order
 * would have left them two thirds full.  So every third key is held back, and fills the trail in a
 * second pass.  Equal keys stay together.
 */
static void
insert_crowd(haul_index_batch *batch, haul_sort_item *items, Size count, haul_sort_item *held)
{
    haul_entry *previous = NULL;
    Size keys = 0;
    Size held_count = 0;

    for (Size i = 0; i < count; i++)
    {
        CHECK_FOR_INTERRUPTS();
        haul_prefetch_entry(items, i, count);
        if (previous == NULL || haul_compare_keys(batch, previous, items[i].entry) != 0)
            keys++;
        previous = items[i].entry;
        if (keys % 3 == 0)
            held[held_count++] = items[i];
        else
            items[i - held_count] = items[i];
    }
    haul_insert_entries(batch, items, count - held_count, NULL);
    haul_insert_entries(batch, held, held_count, NULL);
}

static void
visit_leaf(haul_leaf_writer *writer, haul_sort_item *spare)
{
    haul_index_batch *batch = writer->batch;
    haul_leaf_stop stop;
    Buffer leaf;
    Size crowd;

    leaf = haul_leaf_lock(writer);

    crowd = spare != NULL ? measure_crowd(writer) : 0;
    if (crowd > 0)
    {
        _bt_relbuf(batch->index, leaf);
        insert_crowd(batch, writer->items + writer->next, crowd, spare);
        writer->next += crowd;
        return;
    }

    stop = haul_leaf_fill(writer, leaf);
    _bt_relbuf(batch->index, leaf);
    if (stop == HAUL_STOP_SERVER)
        haul_insert_entry(batch, writer->items[writer->next++].entry);
    else if (stop == HAUL_STOP_SAME_KEY)
        haul_unique_insert(batch, writer->items[writer->next++].entry);
}

void
haul_insert_entries(haul_index_batch *batch, haul_sort_item *items, Size count,
                    haul_sort_item *spare)
{
    haul_leaf_writer writer = {.batch = batch, .items = items, .count = count};

    if (count == 0)
        return;
    writer.key = _bt_mkscankey(batch->index, &items[0].entry->tuple);
    while (writer.next < count)
    {
        CHECK_FOR_INTERRUPTS();
        visit_leaf(&writer, spare);
    }
    pfree(writer.key);
}
