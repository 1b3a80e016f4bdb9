/*
 * backlog.c: a queue of parcels that reuses their memory, since fresh pages cost more than packing.
 */
#include "cli/send/backlog.h"

void
haul_backlog_add(haul_backlog *backlog, haul_parcel *parcel)
{
    if (backlog->count == backlog->slots)
    {
        backlog->parcels = haul_resize(backlog->parcels, ++backlog->slots, sizeof(*parcel));
        backlog->parcels[backlog->count] = (haul_parcel){0};
    }
    haul_parcel_swap(&backlog->parcels[backlog->count++], parcel);
}

void
haul_backlog_drop(haul_backlog *backlog, size_t count)
{
    backlog->count -= count;
    for (size_t i = 0; i < backlog->count; i++)
        haul_parcel_swap(&backlog->parcels[i], &backlog->parcels[i + count]);
    while (backlog->slots > backlog->count &&
           haul_backlog_bytes(backlog, 0, backlog->slots) > backlog->most_bytes)
        haul_parcel_free(&backlog->parcels[--backlog->slots]);
}

size_t
haul_backlog_bytes(const haul_backlog *backlog, size_t from, size_t to)
{
    size_t bytes = 0;

    for (size_t i = from; i < to; i++)
        bytes += haul_parcel_bytes(&backlog->parcels[i]);
    return bytes;
}
