/*
 * spill.c: keeps sorted runs of entries in a temporary file, and merges them into the index.
 *
 * An empty index that gets all its entries in one ascending pass is written once, left to right.
 * All of a statement's batches share one file, which the transaction removes on failure.
 */
#include "postgres.h"

#include "lib/binaryheap.h"
#include "miscadmin.h"

#include "server/index/batch.h"
#include "server/index/sort.h"
#include "server/index/spill.h"
#include "server/runtime/fault.h"

/* While merging, each run has a buffer in the workspace.  It holds several of the largest entry. */
#define RUN_BUFFER_SIZE ((Size) 2 * BLCKSZ)

/* Merged entries go to the index in portions of up to this many bytes, and of at least half. */
#define OUTPUT_SIZE ((Size) 32 * BLCKSZ)
#define PORTION_SIZES 8

typedef struct spilled_run
{
    int segment; /* where the unread part starts, as BufFileTell() puts it */
    off_t offset;
    Size unread;

    char *buffer;
    char *next;
    char *end;
    haul_sort_item head;
} spilled_run;

static void
seek(BufFile *file, int segment, off_t offset)
{
    if (BufFileSeek(file, segment, offset, SEEK_SET) != 0)
        ereport(ERROR, (errcode_for_file_access(),
                        errmsg("could not seek in the temporary file of index entries")));
}

bool
haul_spill_run(haul_index_batch *batch, const haul_sort_item *items)
{
    haul_entry_pool *pool = batch->pool;
    MemoryContext caller = MemoryContextSwitchTo(pool->memory);
    spilled_run *run = palloc0(sizeof(spilled_run));

    if (pool->spill_file == NULL)
        pool->spill_file = BufFileCreateTemp(false);
    batch->runs = lappend(batch->runs, run);
    MemoryContextSwitchTo(caller);

    run->segment = pool->spill_end_segment;
    run->offset = pool->spill_end_offset;
    seek(pool->spill_file, run->segment, run->offset);
    for (Size i = 0; i < batch->count; i++)
    {
        Size size = haul_entry_size(items[i].entry);

        CHECK_FOR_INTERRUPTS();
        haul_prefetch_entry(items, i, batch->count);
        BufFileWrite(pool->spill_file, items[i].entry, size);
        run->unread += size;
    }
    BufFileTell(pool->spill_file, &pool->spill_end_segment, &pool->spill_end_offset);
    HAUL_FAULT_POINT("run_spilled");
    return (list_length(batch->runs) + 1) * RUN_BUFFER_SIZE <= pool->workspace_limit;
}

/* Fills the run's buffer from the file, behind the part of an entry that is left in it. */
static void
read_more(BufFile *file, spilled_run *run)
{
    Size kept = run->end - run->next;
    Size wanted = Min(RUN_BUFFER_SIZE - kept, run->unread);

    memmove(run->buffer, run->next, kept);
    seek(file, run->segment, run->offset);
    if (BufFileRead(file, run->buffer + kept, wanted) != wanted)
        ereport(ERROR, (errcode(ERRCODE_IO_ERROR),
                        errmsg("the temporary file of index entries ends too early")));
    BufFileTell(file, &run->segment, &run->offset);
    run->unread -= wanted;
    run->next = run->buffer;
    run->end = run->buffer + kept + wanted;
}

/* Makes the run's next entry its head, or returns false if there is none. */
static bool
advance(haul_index_batch *batch, spilled_run *run)
{
    Size buffered = run->end - run->next;

    if (buffered == 0 && run->unread == 0)
        return false;
    if (buffered < sizeof(haul_index_entry) ||
        buffered < haul_entry_size((haul_index_entry *) run->next))
        read_more(batch->pool->spill_file, run);
    run->head.entry = (haul_index_entry *) run->next;
    run->head.prefix = haul_entry_prefix(batch, run->head.entry);
    run->next += haul_entry_size(run->head.entry);
    Assert(run->next <= run->end);
    return true;
}

/* Compares two runs by their heads, reversed because a binaryheap yields its greatest first. */
static int
compare_runs(Datum a, Datum b, void *batch)
{
    return haul_compare_items(&((spilled_run *) DatumGetPointer(b))->head,
                              &((spilled_run *) DatumGetPointer(a))->head, batch);
}

/* Gives each run a buffer, and returns a heap of the runs by their first entries. */
static binaryheap *
open_runs(haul_index_batch *batch)
{
    int count = list_length(batch->runs);
    char *buffers = haul_entry_pool_workspace(batch->pool, count * RUN_BUFFER_SIZE);
    binaryheap *runs = binaryheap_allocate(count, compare_runs, batch);

    for (int i = 0; i < count; i++)
    {
        spilled_run *run = list_nth(batch->runs, i);

        run->buffer = run->next = run->end = buffers + i * RUN_BUFFER_SIZE;
        if (advance(batch, run))
            binaryheap_add(runs, PointerGetDatum(run));
    }
    return runs;
}

/* Moves the least entries to `output` until it has `room` bytes, and returns how many they are. */
static Size
take_least(haul_index_batch *batch, binaryheap *runs, char *output, Size room,
           haul_sort_item *items)
{
    Size count = 0;
    Size used = 0;

    while (!binaryheap_empty(runs))
    {
        spilled_run *run = (spilled_run *) DatumGetPointer(binaryheap_first(runs));
        Size size = haul_entry_size(run->head.entry);

        if (used + size > room)
            break;
        items[count++].entry = memcpy(output + used, run->head.entry, size);
        used += size;
        if (advance(batch, run))
            binaryheap_replace_first(runs, PointerGetDatum(run));
        else
            binaryheap_remove_first(runs);
    }
    return count;
}

void
haul_spill_merge(haul_index_batch *batch, haul_insert_order order)
{
    binaryheap *runs = open_runs(batch);
    char *output = palloc(OUTPUT_SIZE);
    Size most = OUTPUT_SIZE / sizeof(haul_index_entry);
    haul_sort_item *items = palloc(2 * most * sizeof(haul_sort_item));

    /*
     * The merged entries go into the index in portions of varying size.  When entries are inserted
     * in the order of their lines, a portion's leaves double in number whenever they are full.
     * Portions of one size would all end at the same fill, good or bad.  Sizes that span a doubling
     * average out at the fill of random inserts.
     */
    for (Size portion = 0; !binaryheap_empty(runs); portion++)
    {
        Size room = OUTPUT_SIZE * PORTION_SIZES / (PORTION_SIZES + portion % PORTION_SIZES);

        haul_insert_entries(batch, items, take_least(batch, runs, output, room, items),
                            items + most, order);
    }
    list_free_deep(batch->runs);
    batch->runs = NIL;
}

void
haul_spill_close(haul_entry_pool *pool)
{
    if (pool->spill_file != NULL)
        BufFileClose(pool->spill_file);
    pool->spill_file = NULL;
    pool->spill_end_segment = 0;
    pool->spill_end_offset = 0;
}
