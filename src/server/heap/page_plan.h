/*
 * page_plan.h: decides which of a queue's tuples go on which page.
 */
#ifndef HAUL_SERVER_HEAP_PAGE_PLAN_H
#define HAUL_SERVER_HEAP_PAGE_PLAN_H

#include "storage/itemptr.h"

#include "core/tuple/packed.h"
#include "server/heap/extend.h"

/* The pages of one extension: page i has `tuples` from firsts[i] to firsts[i + 1]. */
typedef struct haul_page_plan
{
    haul_tuple_run tuples; /* the queue's first ones, or a copy of those in another order */
    uint32 *moved_to; /* for such a copy, where each of the queue's tuples is in it; else NULL */
    uint32 count;
    size_t firsts[HAUL_LARGEST_EXTENSION + 1];
    BlockNumber blocks[HAUL_LARGEST_EXTENSION]; /* for the caller to fill in */
} haul_page_plan;

/*
 * Cuts the queue into pages in its own order.  `room` is a page's, for tuples and line pointers.
 * The queue's last page might take more, so it is left out unless `all` are wanted.  Returns the
 * room that is left on full pages in gaps which the shortest of the plan's tuples would fit.
 */
size_t haul_plan_pages(haul_page_plan *plan, haul_tuple_run queue, size_t room, bool all);

/*
 * Changes that plan so that short tuples fill the gaps, if that makes the pages fuller.  The copy
 * of the tuples is made in the current memory context.
 */
void haul_fill_gaps(haul_page_plan *plan, haul_tuple_run queue, size_t room, bool all);

/* Where the queue's tuple is, once the blocks are known.  *page is a guess, and is kept up. */
static inline ItemPointerData
haul_planned_tid(const haul_page_plan *plan, size_t tuple, uint32 *page)
{
    size_t at = plan->moved_to != NULL ? plan->moved_to[tuple] : tuple;
    ItemPointerData place;

    while (at < plan->firsts[*page])
        --*page;
    while (at >= plan->firsts[*page + 1])
        ++*page;
    ItemPointerSet(&place, plan->blocks[*page], FirstOffsetNumber + at - plan->firsts[*page]);
    return place;
}

#endif
