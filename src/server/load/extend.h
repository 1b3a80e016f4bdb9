/*
 * extend.h: gets a load its new blocks: how many at a time, and from which buffers.
 */
#ifndef HAUL_EXTEND_H
#define HAUL_EXTEND_H

#include "access/xlogdefs.h"
#include "storage/buf.h"
#include "utils/relcache.h"

#define HAUL_LARGEST_STEP 64

/* The buffers that all of a statement's tables share.  It starts zeroed but for `memory`. */
typedef struct haul_ring
{
    MemoryContext memory; /* lasts as long as the statement; the strategy is made on first use */
    BufferAccessStrategy strategy;
    XLogRecPtr woke_at; /* where the transaction's WAL ended when the WAL writer was last woken */
} haul_ring;

/* The strategy for the table's next buffers; NULL while the cache has free ones. */
BufferAccessStrategy haul_ring_strategy(haul_ring *ring, Relation table);

/* How many blocks to add next, when this statement last added `previous` and in all `total`. */
uint32 haul_next_step(Relation table, uint32 previous, uint32 total);

/*
 * Adds from 1 to `wanted` blocks, and returns how many.  Their buffers are pinned but not locked,
 * so by the time the caller has locked one, another backend may have used it.
 */
uint32 haul_extend(Relation table, haul_ring *ring, uint32 wanted, Buffer *buffers);

#endif
