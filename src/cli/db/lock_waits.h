/*
 * lock_waits.h: finds out, for the progress line, whose locks the command's connections wait for.
 */
#ifndef HAUL_LOCK_WAITS_H
#define HAUL_LOCK_WAITS_H

#include "core/base.h"

#include <libpq-fe.h>

/*
 * Adds a connection to those that are watched.  `pid` is the ID of its server process, and
 * `conninfo` a connection string that reaches the same server.
 */
void haul_lock_waits_watch(const PGconn *connection, const char *pid, const char *conninfo);

/* Stops watching a connection, which need not be watched. */
void haul_lock_waits_forget(const PGconn *connection);

/*
 * Writes "waiting for a lock ..." to `text`, or "" if no connection waits or the server cannot be
 * asked.  The question goes over a further connection and may block, so only the progress line's
 * thread calls this function.
 */
void haul_lock_waits_describe(char *text, size_t size);

#endif
