/*
 * precheck.h: asks the server about the values in parcels that did not convert.
 */
#ifndef HAUL_SEND_PRECHECK_H
#define HAUL_SEND_PRECHECK_H

#include "cli/send/encoded_chunk.h"

/* How many of these parcels to ask about at once; at least the first. */
size_t haul_doubts_span(const haul_parcel *parcels, size_t count);

/*
 * Marks the rows whose doubtful values the server refuses, in its words.  Returns false if the
 * question failed, which has aborted the current savepoint.
 */
bool haul_doubts_ask(PGconn *connection, const haul_feed *feed, haul_parcel *parcels, size_t count);

/* Whether some doubtful row is still thought good. */
bool haul_doubts_remain(const haul_parcel *parcel);

#endif
