/*
 * bisect.h: how a lane sends rows when it must find those that the server refuses.
 */
#ifndef HAUL_SEND_BISECT_H
#define HAUL_SEND_BISECT_H

#include "cli/send/sender.h"

void haul_sieve_init(haul_lane *lane);

/* As haul_lane_send().  It may hold on to rows until it is drained. */
void haul_sieve_send(haul_lane *lane, haul_parcel *parcel);

/* Accounts for every row that it holds, and releases the savepoint. */
void haul_sieve_drain(haul_lane *lane);

#endif
