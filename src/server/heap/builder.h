/*
 * builder.h: the page builder, which takes finished tuples for one heap relation, a table or its
 * TOAST table, and writes them a whole page at a time.
 *
 * A builder queues packed tuples (queue.h) until it has enough for many pages.  Then:
 *
 *   1. free_space.c  fills the room that the relation already has, through heap_multi_insert()
 *   2. page_plan.c   decides which of the other tuples go on which page
 *   3. extend.c      adds exactly that many blocks to the relation
 *   4. page.c        fills each new page and logs it
 *   5. the owner's callback gets the tuples with their TIDs
 *
 * The result is what heap_multi_insert() leaves: the same tuples, and WAL records of the same kind.
 */
#ifndef HAUL_SERVER_HEAP_BUILDER_H
#define HAUL_SERVER_HEAP_BUILDER_H

#include "server/heap/free_space.h"
#include "server/heap/page.h"
#include "server/heap/queue.h"
#include "server/runtime/steps.h"

/* What all of a statement's builders share.  The caller sets the first three and ring.memory. */
typedef struct haul_store_shared
{
    CommandId command;
    haul_steps *steps;
    int tables; /* how many are expected, or are open if that is more */
    int open;   /* how many builders there are */
    haul_buffer_ring ring;
    haul_slot_pool *slots;
    struct haul_toaster *toaster; /* store.c makes it for the first long tuple */

    /* For tables, and for TOAST tables, whose builders run in the midst of a table's. */
    MemoryContext scratch[2];
} haul_store_shared;

/* The callbacks.  Each may be NULL, and each has a first argument of its own. */
typedef struct haul_builder_owner
{
    /* Is told of every tuple, in order, once it is in the heap.  `rows` lasts only for the call. */
    void (*stored_rows)(void *self, haul_stored_rows rows);
    void *self;

    /*
     * Must write the TOAST chunks of the first `rows` tuples that the builder has ever taken.  The
     * pages with those tuples follow at once.
     */
    void (*write_chunks)(void *toast, uint64 rows);
    void *toast;
} haul_builder_owner;

/* The owner may use `queue` to add tuples, and may read `existing`.  The rest is private. */
typedef struct haul_page_builder
{
    haul_tuple_queue queue;
    size_t full; /* the length of queue that makes an extension */
    haul_existing_pages existing;

    haul_store_shared *shared;
    haul_page_writer writer;
    haul_builder_owner owner;
    haul_step *step;
    size_t page_room;       /* for tuples and line pointers, under the fillfactor */
    uint64 dropped;         /* tuples that have left the queue */
    size_t toasted_end;     /* no tuple of the queue from this one on is marked as toasted */
    uint64 pages_planned;   /* in input order... */
    uint64 gap_bytes;       /* ...and what they left free that a shorter tuple could have used */
    uint64 recorded_gaps;   /* put in the free space map since the last flush... */
    uint64 recorded_bytes;  /* ...and their room */
    bool uses_free_space;   /* the table may still have room, so no page is built */
    bool server_places;     /* the server places all further tuples, and adds pages for them */
    uint32 extension;       /* pages to write at a time */
    uint32 written;         /* pages so far */
    BlockNumber last_block; /* the page last built */
    MemoryContext scratch;  /* reset after each use */
} haul_page_builder;

/* `options` are the server's TABLE_INSERT_*.  `step` gets the time. */
void haul_builder_begin(haul_page_builder *builder, haul_store_shared *shared, Relation table,
                        int options, haul_step *step, haul_builder_owner owner);

/* How many bytes of tuples one relation of the statement may hold back. */
size_t haul_builder_budget(const haul_store_shared *shared);

/* How many tuples the builder has taken so far. */
static inline uint64
haul_builder_rows(const haul_page_builder *builder)
{
    return builder->dropped + builder->queue.count;
}

/* Writes the queue's whole pages.  The queue must not be empty. */
void haul_builder_write_pages(haul_page_builder *builder);

/* Does that if there are enough for an extension.  Call this after adding to the queue. */
static inline void
haul_builder_write_if_full(haul_page_builder *builder)
{
    if (haul_tuple_queue_bytes(&builder->queue) >= builder->full)
        haul_builder_write_pages(builder);
}

/*
 * Whether a tuple of that length belongs in the table's free space.  If so, the queue has been
 * written, and the caller has the server insert the tuple.
 */
bool haul_builder_finds_room(haul_page_builder *builder, size_t length);

/*
 * Marks the queue's last tuple as one that heap_multi_insert() would toast again, so that it goes
 * onto a new page.  haul_builder_finds_room() must have returned false for that tuple.
 */
void haul_builder_mark_toasted(haul_page_builder *builder);

/* Writes all that was taken, down to a part-filled page.  More may be added afterwards. */
void haul_builder_flush(haul_page_builder *builder);

/* After a flush: leaves the last page's room where other backends will find it. */
void haul_builder_end(haul_page_builder *builder);

#endif
