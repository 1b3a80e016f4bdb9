/*
 * manager.c: reads the catalogs of Citus and TimescaleDB, which every role may read.
 */
#include "cli/db/manager.h"

/* Joins a view of TimescaleDB's to the row of pg_class for the table $1. */
#define OF_HYPERTABLE_SQL                                                                          \
    " JOIN pg_catalog.pg_namespace n ON nspname = hypertable_schema"                               \
    " JOIN pg_catalog.pg_class c ON (relnamespace, relname) = (n.oid, hypertable_name)"            \
    " WHERE c.oid = $1::pg_catalog.oid"

static const char citus_sql[] =
    "SELECT FROM pg_catalog.pg_dist_partition WHERE logicalrelid = $1::pg_catalog.oid";

static const char hypertable_sql[] =
    "SELECT FROM timescaledb_information.hypertables" OF_HYPERTABLE_SQL;

/*
 * The quoted column of time, and as literals the times at which each of $2 groups of chunks begins.
 * The view shows a time without a zone as if it were in UTC.
 */
static const char range_starts_sql[] =
    "WITH starts AS (SELECT DISTINCT primary_dimension AS name, range_start AS time,"
    "     range_start_integer AS number FROM timescaledb_information.chunks" OF_HYPERTABLE_SQL
    "     AND EXISTS (SELECT FROM pg_catalog.pg_attribute WHERE attrelid = c.oid"
    "       AND attname = primary_dimension AND attnotnull AND atttypid = ANY (CASE"
    "         WHEN range_start IS NULL THEN '{int2, int4, int8}'::pg_catalog.regtype[]"
    "         ELSE '{date, timestamp, timestamptz}' END))),"
    " groups AS (SELECT *, pg_catalog.ntile($2) OVER (ORDER BY time, number) AS part FROM starts)"
    " SELECT pg_catalog.quote_ident(name), pg_catalog.quote_literal(coalesce("
    "   pg_catalog.min(number)::pg_catalog.text,"
    "   (pg_catalog.min(time) AT TIME ZONE 'UTC') || '+00'))"
    " FROM groups GROUP BY name, part ORDER BY part";

haul_manager
haul_find_manager(PGconn *connection, const char *oid, const PGresult *result, int row, int first)
{
    if (haul_truth_at(result, row, first) && haul_query_finds(connection, citus_sql, 1, oid))
        return HAUL_MANAGER_CITUS;
    if (haul_truth_at(result, row, first + 1) &&
        haul_query_finds(connection, hypertable_sql, 1, oid))
        return HAUL_MANAGER_TIMESCALEDB;
    return HAUL_MANAGER_NONE;
}

/* The first and the last range are open, so it does not matter which chunks the catalog shows. */
haul_strings
haul_divide_hypertable(haul_arena *arena, PGconn *connection, const char *oid, size_t parts)
{
    PGresult *starts =
        haul_query(connection, range_starts_sql, 2, oid, haul_arena_format(arena, "%zu", parts));
    haul_strings conditions = {0};
    const char *from = "true";

    for (int row = 1; row < PQntuples(starts); row++)
    {
        const char *column = PQgetvalue(starts, row, 0);
        const char *start = PQgetvalue(starts, row, 1);

        haul_arena_push(arena, &conditions, "%s AND %s < %s", from, column, start);
        from = haul_arena_format(arena, "%s >= %s", column, start);
    }
    haul_arena_push(arena, &conditions, "%s", from);
    PQclear(starts);
    return conditions;
}
