/*
 * shared.c: the two hooks through which the server hands out shared memory.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"

#include "server/shared.h"

static haul_shared_piece *pieces;
static shmem_request_hook_type next_request_hook;
static shmem_startup_hook_type next_startup_hook;

static void
request_pieces(void)
{
    if (next_request_hook != NULL)
        next_request_hook();
    for (haul_shared_piece *piece = pieces; piece != NULL; piece = piece->next)
        RequestAddinShmemSpace(CACHELINEALIGN(piece->size));
}

static void
attach_pieces(void)
{
    if (next_startup_hook != NULL)
        next_startup_hook();
    LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
    for (haul_shared_piece *piece = pieces; piece != NULL; piece = piece->next)
    {
        bool found;

        piece->address = ShmemInitStruct(piece->name, piece->size, &found);
        if (!found)
            piece->initialize(piece->address);
    }
    LWLockRelease(AddinShmemInitLock);
}

void
haul_shared_request(haul_shared_piece *piece)
{
    if (!process_shared_preload_libraries_in_progress)
        return;
    if (pieces == NULL)
    {
        next_request_hook = shmem_request_hook;
        shmem_request_hook = request_pieces;
        next_startup_hook = shmem_startup_hook;
        shmem_startup_hook = attach_pieces;
    }
    piece->next = pieces;
    pieces = piece;
}
