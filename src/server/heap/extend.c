/*
 * extend.c: how many blocks a load adds at a time, and its use of shared buffers and the WAL
 * writer.
 *
 * A load waits until it has the rows for an extension before it makes one, so it never holds blocks
 * that it might not need.  A larger extension costs memory, but never space in the table.
 */
#include "postgres.h"

#include <sys/mman.h>
#include <unistd.h>

#include "access/xlog.h"
#include "utils/memutils.h"

#include "server/compat/heap.h"
#include "server/heap/extend.h"
#include "server/runtime/threads.h"

/* The least extension.  From this size on, the server uses fallocate rather than write zeros. */
#define FIRST_EXTENSION 16

/* The extension when nobody waits for the lock.  Its pages stay in the cache until filled. */
#define QUIET_EXTENSION 32

/* A load of fewer blocks keeps the least extension, since a longer queue is fresh memory. */
#define LONG_LOAD_BLOCKS 512

/*
 * The size of the ring of buffers.  A buffer can be reused once the WAL for its page is on disk. In
 * a logged load into a full cache, 16 MB took a tenth longer than this, 4 MB nearly a third longer,
 * and 128 MB gained nothing.  What counts is how much WAL the whole cluster has written meanwhile,
 * so concurrent loads divide one ring's worth between them.
 */
#define RING_KILOBYTES (64 * 1024)
#define SMALLEST_RING_KILOBYTES (4 * 1024)

/* How many buffers are mapped at a time. */
#define STRETCH HAUL_LARGEST_EXTENSION

/* The WAL writer is woken after this much WAL, which is a quarter of the usual wal_buffers. */
#define WAKE_BYTES ((uint64) 4 << 20)

uint32
haul_next_extension(Relation table, uint32 previous, uint32 total)
{
    uint32 blocks = Max(previous, total < LONG_LOAD_BLOCKS ? FIRST_EXTENSION : QUIET_EXTENSION);

    /* Counting the waiters takes a lock itself. */
    if (total == 0 || blocks == HAUL_LARGEST_EXTENSION || RELATION_IS_LOCAL(table))
        return blocks;
    return Min(blocks * (1 + (uint32) RelationExtensionLockWaiterCount(table)),
               HAUL_LARGEST_EXTENSION);
}

/*
 * A ring keeps a load from evicting the pages that others use, but the load then has to write each
 * of its own pages out.  So the ring is used only once the server has no free buffers left.
 */
BufferAccessStrategy
haul_ring_strategy(haul_buffer_ring *ring, Relation table)
{
    if (RelationUsesLocalBuffers(table) || haul_has_free_buffer())
        return NULL;
    if (ring->strategy == NULL)
    {
        MemoryContext caller = MemoryContextSwitchTo(ring->memory);

        ring->strategy = haul_make_ring(
            Max(RING_KILOBYTES / haul_threads_competitors(), SMALLEST_RING_KILOBYTES));
        MemoryContextSwitchTo(caller);
    }
    return ring->strategy;
}

/*
 * Left alone, the WAL writer sleeps for far longer than a load takes to fill the WAL buffers or go
 * round its ring.  The load would then write and sync the WAL itself, and take about a tenth
 * longer.
 */
void
haul_wake_wal_writer(XLogRecPtr *woke_at)
{
    if (*woke_at == InvalidXLogRecPtr)
        *woke_at = XactLastRecEnd;
    if (XactLastRecEnd < *woke_at + WAKE_BYTES)
        return;
    XLogSetAsyncXactLSN(XactLastRecEnd);
    *woke_at = XactLastRecEnd;
}

/* Asks the kernel, once, to map a stretch of buffers.  That changes no content, and may fail. */
static void
map_stretch(int number)
{
#ifdef MADV_POPULATE_READ
    static bool *mapped;
    int stretches = NBuffers / STRETCH;

    if (mapped == NULL)
        mapped = MemoryContextAllocZero(TopMemoryContext, stretches + 1);
    if (number < 0 || number >= stretches || mapped[number])
        return;
    mapped[number] = true;
    (void) madvise((void *) TYPEALIGN_DOWN(getpagesize(), BufferGetBlock(number * STRETCH + 1)),
                   (size_t) STRETCH * BLCKSZ, MADV_POPULATE_READ);
#endif
}

/*
 * Maps the buffers that the next extension is likely to get.  Without huge pages, a backend's first
 * write to each page of shared memory is a fault, and those can cost as much as the rest of
 * storing.  Free buffers are mostly handed out in order, upwards or downwards, so the next ones can
 * be guessed and mapped in one call.
 */
static void
map_buffers_ahead(const Buffer *buffers, uint32 count)
{
    Buffer last = buffers[count - 1];
    int stretch = (last - 1) / STRETCH;

    if (count < FIRST_EXTENSION || abs(last - buffers[0]) > 4 * (int) count)
        return;
    map_stretch(stretch);
    map_stretch(last > buffers[0] ? stretch + 1 : stretch - 1);
}

uint32
haul_extend(Relation table, haul_buffer_ring *ring, uint32 wanted, Buffer *buffers)
{
    BufferAccessStrategy strategy = haul_ring_strategy(ring, table);
    uint32 added;

    haul_wake_wal_writer(&ring->woke_at);
    added = haul_add_blocks(table, strategy, wanted, buffers);
    if (strategy == NULL && !RelationUsesLocalBuffers(table))
        map_buffers_ahead(buffers, added);
    return added;
}
