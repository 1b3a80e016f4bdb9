/*
 * connection_pool.h: the senders of a load.  With several, each has a worker thread; a single one
 * runs on the caller's.  Only the load's own thread calls these functions.
 */
#ifndef HAUL_SEND_CONNECTION_POOL_H
#define HAUL_SEND_CONNECTION_POOL_H

#include "cli/send/sender.h"

typedef struct haul_connection_pool haul_connection_pool;

/*
 * Makes `wanted` senders, or fewer with a notice that says why.  The first takes the given
 * connection, whose transaction has begun and locked the table.  The others connect, and run
 * begin_sql.  The result is a remembered resource (see failure.h).  If the pool has workers, a
 * failure shuts down the sockets of all its connections.
 */
haul_connection_pool *haul_connection_pool_create(PGconn *first, size_t wanted,
                                                  const char *begin_sql,
                                                  const haul_send_settings *settings);

/* The senders' connections, and how many there are. */
PGconn *const *haul_connection_pool_list(const haul_connection_pool *pool, size_t *count);

/*
 * Has a sender send the chunk's rows [from, to), perhaps after the return.  The chunk may be
 * swapped for a spent one.  With several senders, `to` must be its row_count.
 */
void haul_connection_pool_send(haul_connection_pool *pool, haul_encoded_chunk *chunk);

/* Runs one of sender.h's functions for every sender, and waits until all are done. */
void haul_connection_pool_each(haul_connection_pool *pool, void (*task)(haul_sender *sender));

/* Commits every connection; see haul_commit_senders(). */
void haul_connection_pool_commit(haul_connection_pool *pool);

/* Ends the workers, so that what they were sending may be freed.  For a load that has failed. */
void haul_connection_pool_stop(haul_connection_pool *pool);

/*
 * Throws if one of the connections waits for another.  Call this now and then while waiting for a
 * statement of the caller's own on the first connection.
 */
void haul_connection_pool_check_waits(haul_connection_pool *pool);

#endif
