/*
 * page_plan.c: decides which of a queue's tuples go on which page.
 *
 * In input order, a page ends at the first tuple that does not fit.  Where long and short tuples
 * are mixed that leaves gaps, which stock COPY goes back to fill through the free space map.  The
 * same effect is had here before anything is written, by packing the tuples longest first.
 */
#include "postgres.h"

#include "server/heap/page_plan.h"

/* A plan of fewer pages than this is not rearranged, as there is too little to choose from. */
#define FEWEST_PAGES 3

static inline size_t
footprint_of(haul_tuple_run run, size_t tuple)
{
    return haul_packed_footprint(run.starts[tuple + 1] - run.starts[tuple]);
}

size_t
haul_plan_pages(haul_page_plan *plan, haul_tuple_run queue, size_t room, bool all)
{
    size_t gaps[HAUL_LARGEST_EXTENSION];
    size_t shortest = room;
    size_t usable = 0;
    size_t next = 0;

    plan->moved_to = NULL;
    plan->count = 0;
    plan->firsts[0] = 0;
    while (plan->count < HAUL_LARGEST_EXTENSION && next < queue.count)
    {
        size_t used = 0;

        /* A tuple that is longer than the fillfactor allows has a page to itself. */
        for (; next < queue.count; next++)
        {
            size_t footprint = footprint_of(queue, next);

            if (used + footprint > room && used > 0)
                break;
            used += footprint;
            shortest = Min(shortest, footprint);
        }
        if (next == queue.count && !all)
            break;
        gaps[plan->count] = next < queue.count ? room - Min(used, room) : 0;
        plan->firsts[++plan->count] = next;
    }
    plan->tuples = haul_tuple_run_part(queue, 0, plan->firsts[plan->count]);

    for (uint32 page = 0; page < plan->count; page++)
        usable += gaps[page] >= shortest ? gaps[page] : 0;
    return usable;
}

/* Tuples that are being shared out among pages. */
typedef struct packing
{
    haul_tuple_run queue;
    size_t room;
    uint8 *page_of; /* for each tuple */
    uint32 page_count;
    size_t used[HAUL_LARGEST_EXTENSION];
} packing;

/* Puts a tuple on the first page with room.  Returns false if that takes more than `most` pages. */
static bool
place_tuple(packing *pages, size_t tuple, uint32 most)
{
    size_t footprint = footprint_of(pages->queue, tuple);
    uint32 page = 0;

    while (page < pages->page_count && pages->used[page] + footprint > pages->room)
        page++;
    if (page == most)
        return false;
    pages->page_count = Max(pages->page_count, page + 1);
    pages->used[page] += footprint;
    pages->page_of[tuple] = (uint8) page;
    return true;
}

#define ST_SORT sort_descending
#define ST_ELEMENT_TYPE uint64
#define ST_COMPARE(a, b) ((*(a) < *(b)) - (*(a) > *(b)))
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* Places the queue's first `count` tuples, longest first, on at most `most` pages. */
static bool
place_longest_first(packing *pages, size_t count, uint32 most)
{
    uint64 *order = palloc(count * sizeof(uint64));

    /* The key is the length and then the inverted number, so that equal lengths keep their order.
     */
    for (size_t tuple = 0; tuple < count; tuple++)
        order[tuple] = (uint64) footprint_of(pages->queue, tuple) << 32 | ~(uint32) tuple;
    sort_descending(order, count);
    for (size_t i = 0; i < count; i++)
        if (!place_tuple(pages, ~(uint32) order[i], most))
            return false;
    return true;
}

/* Makes the plan that of the packing's first `count` tuples, which keep their order on a page. */
static void
adopt(haul_page_plan *plan, const packing *pages, size_t count)
{
    haul_tuple_run queue = pages->queue;
    char *bytes = palloc(queue.starts[count] - queue.starts[0] + HAUL_EVEN_COPY + HAUL_PADDING);
    uint32 *starts = palloc((count + 1) * sizeof(uint32));
    size_t next[HAUL_LARGEST_EXTENSION] = {0};

    for (size_t tuple = 0; tuple < count; tuple++)
        next[pages->page_of[tuple]]++;
    for (uint32 page = 0; page < pages->page_count; page++)
    {
        plan->firsts[page + 1] = plan->firsts[page] + next[page];
        next[page] = plan->firsts[page];
    }

    plan->moved_to = palloc(count * sizeof(uint32));
    starts[0] = 0;
    for (size_t tuple = 0; tuple < count; tuple++)
    {
        plan->moved_to[tuple] = (uint32) next[pages->page_of[tuple]]++;
        starts[plan->moved_to[tuple] + 1] = queue.starts[tuple + 1] - queue.starts[tuple];
    }
    for (size_t i = 0; i < count; i++)
        starts[i + 1] += starts[i];
    for (size_t tuple = 0; tuple < count; tuple++)
        memcpy(bytes + starts[plan->moved_to[tuple]], queue.bytes + queue.starts[tuple],
               queue.starts[tuple + 1] - queue.starts[tuple]);

    plan->tuples = (haul_tuple_run){bytes, starts, count};
    plan->count = pages->page_count;
}

/*
 * The new plan also covers a beginning of the queue, so that rows can be passed on in their order.
 * Its last page would be half empty, were the tuples that follow not added for as long as they fit.
 */
void
haul_fill_gaps(haul_page_plan *plan, haul_tuple_run queue, size_t room, bool all)
{
    packing pages = {.queue = queue, .room = room};
    size_t bytes_before = queue.starts[plan->tuples.count] - queue.starts[0];
    size_t count;

    if (plan->count < FEWEST_PAGES)
        return;
    count = plan->firsts[all ? plan->count : plan->count - 1];
    pages.page_of = palloc(queue.count);
    if (!place_longest_first(&pages, count, plan->count))
        return;
    while (count < queue.count && place_tuple(&pages, count, pages.page_count))
        count++;

    if ((size_t) (queue.starts[count] - queue.starts[0]) * plan->count >
        bytes_before * pages.page_count)
        adopt(plan, &pages, count);
}
