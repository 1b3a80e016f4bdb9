/*
 * heap.h: adding many blocks to a table at once, which PostgreSQL 15 has no call for; the
 * visibility map, pruning and free buffers, which changed in 19; and the snapshot for TOAST tables.
 */
#ifndef HAUL_SERVER_COMPAT_HEAP_H
#define HAUL_SERVER_COMPAT_HEAP_H

#include "access/heapam.h"
#include "access/hio.h"
#include "access/toast_internals.h"
#include "access/visibilitymap.h"
#include "miscadmin.h"
#include "storage/buf_internals.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "storage/smgr.h"
#include "utils/guc.h"
#include "utils/rel.h"

/* The type in which a table access method takes TABLE_INSERT_FROZEN and its like. */
#if PG_VERSION_NUM >= 190000
typedef uint32 haul_insert_options;
#else
typedef int haul_insert_options;
#endif

/* Whether an insert sets pd_prune_xid, so that a later query may mark the page all-visible. */
#define HAUL_INSERTS_MAKE_PRUNABLE (PG_VERSION_NUM >= 190000)

/* Whether a frozen page's bits in the visibility map are part of the record of its rows. */
#define HAUL_INSERT_RECORD_SETS_MAP (PG_VERSION_NUM >= 190000)

/*
 * Sets the bits of a locked, frozen page in the visibility map.  With HAUL_INSERT_RECORD_SETS_MAP
 * the caller locks the map's page and logs the change, in one critical section; otherwise this
 * does.
 */
static inline void
haul_set_frozen_bits(Relation table, Buffer buffer, Buffer map)
{
#if PG_VERSION_NUM >= 190000
    visibilitymap_set(BufferGetBlockNumber(buffer), map, VISIBILITYMAP_VALID_BITS,
                      table->rd_locator);
#else
    visibilitymap_set(table, BufferGetBlockNumber(buffer), buffer, InvalidXLogRecPtr, map,
                      InvalidTransactionId, VISIBILITYMAP_VALID_BITS);
#endif
}

/* Prunes a page that is pinned and not locked, if that is worth it and needs no wait. */
static inline void
haul_prune_page(Relation table, Buffer buffer)
{
#if PG_VERSION_NUM >= 190000
    Buffer map = InvalidBuffer;

    heap_page_prune_opt(table, buffer, &map, /* rel_read_only = */ false);
    if (BufferIsValid(map))
        ReleaseBuffer(map);
#else
    heap_page_prune_opt(table, buffer);
#endif
}

/*
 * Whether the server can give out a shared buffer without evicting a page.  PostgreSQL 19 keeps no
 * list of free buffers, and takes the one under its clock's hand.
 */
static inline bool
haul_has_free_buffer(void)
{
#if PG_VERSION_NUM >= 190000
    BufferDesc *next = GetBufferDescriptor(StrategySyncStart(NULL, NULL));

    return (pg_atomic_read_u64(&next->state) & BM_TAG_VALID) == 0;
#else
    return have_free_buffer();
#endif
}

/*
 * The share of their room that pages in input order may leave in gaps.  PostgreSQL 15 looks for a
 * gap whenever a page is full, and fills nearly all.  Later versions look only after adding up
 * to 64 pages, and fill about a fifth; but among many partitions, and in a TOAST table, they add
 * few at a time.
 */
static inline int
haul_tolerated_gap_percent(bool adds_few_pages)
{
    return PG_VERSION_NUM < 160000 || adds_few_pages ? 3 : 12;
}

#if PG_VERSION_NUM < 160000
/*
 * Adds blocks through a ring.  Reusing a buffer can mean writing its page and flushing WAL, and
 * nobody should queue behind that. So the file grows under the lock, and the blocks get their
 * buffers afterwards.  They have to be read rather than zeroed: by then another backend may have
 * filled one, and had it written out.
 */
static inline void
haul_grow_file_then_read(Relation table, BufferAccessStrategy ring, uint32 count, Buffer *buffers)
{
    static PGAlignedBlock zeros;
    BlockNumber first;

    LockRelationForExtension(table, ExclusiveLock);
    first = RelationGetNumberOfBlocks(table);
    for (uint32 i = 0; i < count; i++)
        smgrextend(RelationGetSmgr(table), MAIN_FORKNUM, first + i, zeros.data, false);
    UnlockRelationForExtension(table, ExclusiveLock);

    for (uint32 i = 0; i < count; i++)
        buffers[i] = ReadBufferExtended(table, MAIN_FORKNUM, first + i, RBM_NORMAL, ring);
}
#endif

/* Adds from 1 to `wanted` blocks, and returns how many.  Their buffers are pinned, not locked. */
static inline uint32
haul_add_blocks(Relation table, BufferAccessStrategy ring, uint32 wanted, Buffer *buffers)
{
#if PG_VERSION_NUM >= 160000
    ExtendBufferedRelBy(BMR_REL(table), MAIN_FORKNUM, ring, 0, wanted, buffers, &wanted);
#else
    bool shared = !RELATION_IS_LOCAL(table);
    int pins = RelationUsesLocalBuffers(table) ? num_temp_buffers / 4 : NBuffers / MaxBackends;

    wanted = Min(wanted, (uint32) Max(pins, 1));
    if (shared && ring != NULL)
    {
        haul_grow_file_then_read(table, ring, wanted, buffers);
        return wanted;
    }
    if (shared)
        LockRelationForExtension(table, ExclusiveLock);
    for (uint32 i = 0; i < wanted; i++)
    {
        buffers[i] = ReadBufferExtended(table, MAIN_FORKNUM, P_NEW, RBM_ZERO_AND_LOCK, ring);
        LockBuffer(buffers[i], BUFFER_LOCK_UNLOCK);
    }
    if (shared)
        UnlockRelationForExtension(table, ExclusiveLock);
#endif
    return wanted;
}

/*
 * Has the next insert through this bulk state extend the table by a thirty-second of its size at
 * most.  Left alone the state adds up to 64 pages to any table, which a small one may never use.
 */
static inline void
haul_limit_extension(BulkInsertState bulk, Relation table)
{
#if PG_VERSION_NUM >= 160000
    BlockNumber block = RelationGetTargetBlock(table);

    bulk->already_extended_by = block != InvalidBlockNumber ? block / 32 : 0;
#endif
}

/* Returns the snapshot under which chunks are read, which may lie in `room`. */
static inline Snapshot
haul_toast_snapshot(SnapshotData *room)
{
#if PG_VERSION_NUM >= 180000
    return get_toast_snapshot();
#else
    init_toast_snapshot(room);
    return room;
#endif
}

/* Makes a ring of buffers for bulk writes.  PostgreSQL 15's rings are all of one size. */
static inline BufferAccessStrategy
haul_make_ring(int kilobytes)
{
#if PG_VERSION_NUM >= 160000
    return GetAccessStrategyWithSize(BAS_BULKWRITE, kilobytes);
#else
    return GetAccessStrategy(BAS_BULKWRITE);
#endif
}

#endif
