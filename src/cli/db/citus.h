/*
 * citus.h: a load over several connections to a Citus cluster.
 */
#ifndef HAUL_DB_CITUS_H
#define HAUL_DB_CITUS_H

#include "cli/db/destination.h"

/* A query for the number by which all the nodes know this session. */
#define HAUL_CITUS_PID_SQL "SELECT pg_catalog.citus_backend_gpid()"

/*
 * A query for the position, from 1, of the first of the sessions $1 that waits for another of them
 * on any node, directly or by way of other sessions; or NULL.  $1 is their numbers, with commas.
 */
extern const char haul_citus_deadlock_sql[];

/* The nodes that take turns with the first connection's.  Zeroed, it has none. */
typedef struct haul_citus_nodes
{
    PGresult *list; /* a remembered resource (see failure.h) */
    int turn;
} haul_citus_nodes;

/* Lists the other nodes that can load the table, or says why none can. */
haul_citus_nodes haul_citus_list_nodes(PGconn *first, const haul_destination *destination);

/*
 * Connects to the node whose turn it is, and runs begin_sql there.  Returns NULL if the turn is the
 * first connection's node's, and after a warning if the node would not load rows as that one does.
 */
PGconn *haul_citus_connect_next(haul_citus_nodes *nodes, PGconn *first, const char *begin_sql);

#endif
