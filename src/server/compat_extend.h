/*
 * compat_extend.h: adding many blocks to a table at once, which PostgreSQL 15 has no call for.
 */
#ifndef HAUL_COMPAT_EXTEND_H
#define HAUL_COMPAT_EXTEND_H

#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/rel.h"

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

/* PostgreSQL 15's rings are all of the one size. */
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
