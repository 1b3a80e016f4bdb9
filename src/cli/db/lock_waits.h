/*
 * lock_waits.h: finds out, for the progress line, whose locks the command's connections wait for.
 */
#ifndef HAUL_LOCK_WAITS_H
#define HAUL_LOCK_WAITS_H

#include "core/base.h"

#include <libpq-fe.h>

/* Notes a connection, the ID of its server process, and a string that reaches the same server. */
void haul_lock_waits_watch(const PGconn *connection, const char *pid, const char *conninfo);
void haul_lock_waits_forget(const PGconn *connection);

/*
 * Writes "waiting for a lock ..." to text, or "" if no connection waits or the server cannot be
 * asked.  Uses connections of its own, and may block.  One thread only.
 */
void haul_lock_waits_describe(char *text, size_t size);

#endif
