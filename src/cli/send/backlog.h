/*
 * backlog.h: the parcels that a sifting lane has taken and not yet accounted for, oldest first.
 */
#ifndef HAUL_BACKLOG_H
#define HAUL_BACKLOG_H

#include "cli/send/encoded_chunk.h"

/* Zeroed but for most_bytes, it is empty. */
typedef struct haul_backlog
{
    size_t most_bytes; /* spent parcels are kept for their memory while the whole is below this */
    haul_parcel *parcels;
    size_t count;
    size_t slots; /* those past count are spent */
} haul_backlog;

/* Takes the parcel, and leaves a spent one in its place. */
void haul_backlog_add(haul_backlog *backlog, haul_parcel *parcel);

/* Spends that many of the oldest. */
void haul_backlog_drop(haul_backlog *backlog, size_t count);

/* The memory of parcels [from, to). */
size_t haul_backlog_bytes(const haul_backlog *backlog, size_t from, size_t to);

#endif
