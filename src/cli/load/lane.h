/*
 * lane.h: one connection's share of the rows.  Every row given to a lane is counted as loaded,
 * rejected or skipped by the time that it has been drained.
 */
#ifndef HAUL_LANE_H
#define HAUL_LANE_H

#include "cli/load/copier.h"

typedef struct haul_lane
{
    haul_load *load;
    haul_copier copier;
    haul_packer packer;
    const haul_origin *origin; /* of the rows in the open statement */
    uint64_t stored;

    bool has_savepoint;
    size_t window; /* how many rows to try at once when sifting */

    /* Set by the crew before it cancels a lane that is waiting for another. */
    atomic_bool clashed;
} haul_lane;

void haul_lane_init(haul_lane *lane, haul_load *load, PGconn *connection);

/* Sends rows [from, to) of the parcel.  Dies at a bad row, unless it can be set aside. */
void haul_lane_send(haul_lane *lane, haul_feed *feed, haul_parcel *parcel, size_t from, size_t to);

/* Ends the open statement, which leaves the connection free for others. */
void haul_lane_drain(haul_lane *lane);

/* The same for a load that is about to fail: it dies only if an earlier row was bad too. */
void haul_lane_abandon(haul_lane *lane);

/* Drains the lane, and checks the deferred constraints, so that its commit can hardly fail. */
void haul_lane_finish(haul_lane *lane);

#endif
