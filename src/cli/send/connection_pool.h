/*
 * connection_pool.h: the lanes of a load.  With --jobs each has a thread; a single one runs on the
 * caller's. Main thread.
 */
#ifndef HAUL_SEND_CONNECTION_POOL_H
#define HAUL_SEND_CONNECTION_POOL_H

#include "cli/send/sender.h"

typedef struct haul_crew haul_crew;

/* The first lane takes load->connection, whose transaction has begun.  The others connect. */
haul_crew *haul_crew_create(haul_load *load);

/*
 * Hands the parcel's rows [from, to) to a lane.  If they are its last, or there are several lanes,
 * it may change places with a spent one.
 */
void haul_crew_deal(haul_crew *crew, haul_feed *feed, haul_parcel *parcel);

/* Runs one of lane.h's functions for every lane, and waits until they are done. */
void haul_crew_each(haul_crew *crew, void (*task)(haul_lane *lane));

/* One for each of request.jobs lanes. */
PGconn *const *haul_crew_connections(const haul_crew *crew);

/* Commits every lane, or dies saying what landed.  Interrupts are held from here on. */
void haul_crew_commit(haul_crew *crew);

#endif
