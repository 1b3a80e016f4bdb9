/*
 * shared.c: the two hooks through which the server hands out shared memory.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"

#include "server/runtime/shared.h"

static haul_shared_area *areas;
static shmem_request_hook_type next_request_hook;
static shmem_startup_hook_type next_startup_hook;

static void
request_areas(void)
{
    if (next_request_hook != NULL)
        next_request_hook();
    for (haul_shared_area *area = areas; area != NULL; area = area->next)
        RequestAddinShmemSpace(CACHELINEALIGN(area->size));
}

static void
attach_areas(void)
{
    if (next_startup_hook != NULL)
        next_startup_hook();
    LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
    for (haul_shared_area *area = areas; area != NULL; area = area->next)
    {
        bool found;

        area->address = ShmemInitStruct(area->name, area->size, &found);
        if (!found)
            area->initialize(area->address);
    }
    LWLockRelease(AddinShmemInitLock);
}

void
haul_shared_request(haul_shared_area *area)
{
    if (!process_shared_preload_libraries_in_progress)
        return;
    if (areas == NULL)
    {
        next_request_hook = shmem_request_hook;
        shmem_request_hook = request_areas;
        next_startup_hook = shmem_startup_hook;
        shmem_startup_hook = attach_areas;
    }
    area->next = areas;
    areas = area;
}
