/*
 * doubts.h: asks the server about the values in a parcel that did not convert.
 */
#ifndef HAUL_DOUBTS_H
#define HAUL_DOUBTS_H

#include "cli/load/parcel.h"

/*
 * Marks the rows whose doubtful values the server refuses, in its words.  Returns false if the
 * question failed, which has aborted the current savepoint.
 */
bool haul_doubts_ask(PGconn *connection, const haul_feed *feed, haul_parcel *parcel);

/* Whether some doubtful row is still thought good. */
bool haul_doubts_remain(const haul_parcel *parcel);

#endif
