/*
 * sender.h: one connection's share of the rows.  Every row given to a lane is counted as loaded,
 * rejected or skipped by the time that it has been drained.
 */
#ifndef HAUL_SEND_SENDER_H
#define HAUL_SEND_SENDER_H

#include "cli/send/backlog.h"
#include "cli/send/copy_stream.h"
#include "cli/db/deferral.h"

typedef struct haul_lane
{
    haul_load *load;
    haul_copier copier;
    haul_packer packer;
    haul_feed *feed;           /* of the rows that it holds */
    const haul_origin *origin; /* the last feed's, which outlasts it */
    uint64_t stored;
    haul_deferral deferral;

    /* For sieve.c. */
    bool has_savepoint;
    haul_backlog backlog;
    size_t sent;        /* how many of its parcels have gone since the savepoint */
    size_t clean_bytes; /* of the parcels since the server last refused a row */
    bool lags;          /* parcels wait, so that their doubts can be settled together */
    uint64_t suspect;   /* a line that is likely to be refused, or to come after one; or 0 */
    size_t window;      /* how many rows of one parcel to try at once */

    /* Set by the crew before it cancels a lane that is waiting for another. */
    atomic_bool clashed;
} haul_lane;

void haul_lane_init(haul_lane *lane, haul_load *load, PGconn *connection);

/* At the start of each transaction: arranges when the deferred constraints are checked. */
void haul_lane_begin(haul_lane *lane);

/*
 * Sends the parcel's rows [from, to).  If they are its last, it may change places with a spent one.
 * Dies at a bad row, unless it can be set aside.
 */
void haul_lane_send(haul_lane *lane, haul_feed *feed, haul_parcel *parcel);

/* Sends what it holds and ends the open statement, which leaves the connection free for others. */
void haul_lane_drain(haul_lane *lane);

/* The same for a load that is about to fail: it dies only if an earlier row was bad too. */
void haul_lane_abandon(haul_lane *lane);

/* Drains the lane, and checks the deferred constraints, so that its commit can hardly fail. */
void haul_lane_finish(haul_lane *lane);

#endif
