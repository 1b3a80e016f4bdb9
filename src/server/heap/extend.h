/*
 * extend.h: extends a table for a load.  An extension is the blocks that are added in one call.
 */
#ifndef HAUL_SERVER_HEAP_EXTEND_H
#define HAUL_SERVER_HEAP_EXTEND_H

#include "access/xlogdefs.h"
#include "storage/buf.h"
#include "utils/relcache.h"

/* The most blocks that are added at a time, as in RelationAddBlocks(). */
#define HAUL_LARGEST_EXTENSION 64

/* The buffers that all of a statement's tables share.  It starts zeroed but for `memory`. */
typedef struct haul_buffer_ring
{
    MemoryContext memory; /* lasts as long as the statement; the strategy is made on first use */
    BufferAccessStrategy strategy;
    XLogRecPtr woke_at; /* where the transaction's WAL ended when the WAL writer was last woken */
} haul_buffer_ring;

/* The strategy for the table's next buffers; NULL while the cache has free ones. */
BufferAccessStrategy haul_ring_strategy(haul_buffer_ring *ring, Relation table);

/* How many blocks to add next, when this statement last added `previous` and in all `total`. */
uint32 haul_next_extension(Relation table, uint32 previous, uint32 total);

/*
 * Adds from 1 to `wanted` blocks, and returns how many.  Their buffers are pinned but not locked,
 * so by the time the caller has locked one, another backend may have used it.
 */
uint32 haul_extend(Relation table, haul_buffer_ring *ring, uint32 wanted, Buffer *buffers);

/*
 * Asks for the WAL so far to be flushed soon, as an asynchronous commit does, if there is much of
 * it since *woke_at.  That starts as InvalidXLogRecPtr.
 */
void haul_wake_wal_writer(XLogRecPtr *woke_at);

#endif
