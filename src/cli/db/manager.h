/*
 * manager.h: what the command asks of Citus and TimescaleDB.
 *
 * Both keep a table's rows in other tables, which Citus calls shards and TimescaleDB chunks.  The
 * table itself is empty, so its size and its TIDs say nothing, and the pg_haul extension leaves its
 * COPY to the table's *manager*.
 */
#ifndef HAUL_DB_MANAGER_H
#define HAUL_DB_MANAGER_H

#include "cli/db/connect.h"

typedef enum haul_manager
{
    HAUL_MANAGER_NONE,
    HAUL_MANAGER_CITUS,      /* a distributed or reference table, or a local one that Citus lists */
    HAUL_MANAGER_TIMESCALEDB /* a hypertable */
} haul_manager;

/*
 * Two SQL values: whether the database has Citus's catalog of tables, and TimescaleDB's.  A query
 * that runs anyway selects them, so that other databases pay for no further query.
 */
#define HAUL_MANAGER_CATALOGS_SQL                                                                  \
    "pg_catalog.to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL,"                          \
    " EXISTS (SELECT FROM pg_catalog.pg_extension WHERE extname = 'timescaledb')"

/* Finds a table's manager.  The row's fields from `first` on are HAUL_MANAGER_CATALOGS_SQL. */
haul_manager haul_find_manager(PGconn *connection, const char *oid, const PGresult *result, int row,
                               int first);

/*
 * Divides a hypertable into at most `parts` ranges of time, with about as many chunks in each.
 * Returns an SQL condition for each range.  Every row meets exactly one of them.
 */
haul_strings haul_divide_hypertable(haul_arena *arena, PGconn *connection, const char *oid,
                                    size_t parts);

#endif
