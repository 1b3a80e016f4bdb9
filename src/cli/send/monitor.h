/*
 * monitor.h: the two jobs of the extra connection that a load with several senders has.
 */
#ifndef HAUL_SEND_MONITOR_H
#define HAUL_SEND_MONITOR_H

#include "cli/db/connect.h"

/*
 * Finds a sender that waits for another sender's lock.  `pids` lists their server processes, with
 * commas between.  Returns the sender's position in that list, from 0, or else -1.
 */
int haul_monitor_find_deadlock(PGconn *monitor, const char *pids);

/* Has the server start writing out its WAL buffers.  Neither waits nor throws. */
void haul_monitor_wake_wal_writer(PGconn *monitor);

/* Discards the answer to the call above.  Returns false if the answer is yet to come. */
bool haul_monitor_discard_answer(PGconn *monitor);

#endif
