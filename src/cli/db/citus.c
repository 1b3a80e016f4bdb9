/*
 * citus.c: finds the nodes that accept queries, and the waits for locks among them.
 *
 * The node that receives a COPY parses each row and finds its shard, in one process.  Any node that
 * has the cluster's metadata can do that as the coordinator does.
 */
#include "cli/db/citus.h"

const char haul_citus_deadlock_sql[] =
    "WITH RECURSIVE senders (pid, number) AS (SELECT * FROM"
    "   pg_catalog.unnest(pg_catalog.string_to_array($1, ',')::bigint[]) WITH ORDINALITY),"
    " waits (pid, blocker) AS MATERIALIZED ("
    "   SELECT waiting_gpid, blocking_gpid FROM pg_catalog.citus_lock_waits),"
    " chain (number, pid) AS (SELECT number, blocker FROM senders JOIN waits USING (pid)"
    "   UNION SELECT number, blocker FROM chain JOIN waits USING (pid))"
    " SELECT min(chain.number) FROM chain JOIN senders USING (pid)";

#define LOCAL_GROUP_SQL "(SELECT groupid FROM pg_catalog.pg_dist_local_group)"

/* Text that is equal on two nodes of one cluster that read a row's text alike. */
#define LIKENESS_SQL                                                                               \
    "pg_catalog.concat(ARRAY(SELECT (nodeid, nodename, nodeport) FROM pg_catalog.pg_dist_node"     \
    "   ORDER BY nodeid), ARRAY(SELECT pg_catalog.current_setting(name) FROM pg_catalog.unnest("   \
    "   '{DateStyle, IntervalStyle, TimeZone, timezone_abbreviations, lc_monetary, array_nulls,"   \
    "     search_path, xmloption}'::pg_catalog.text[]) AS name))"

/* The fields of nodes_sql. */
enum
{
    HOST,
    PORT,
    GROUP,
    LIKENESS
};

static const char nodes_sql[] =
    "SELECT nodename, nodeport, groupid, " LIKENESS_SQL " FROM pg_catalog.pg_dist_node"
    " WHERE isactive AND noderole = 'primary' AND hasmetadata AND (metadatasynced OR groupid = 0)"
    "   AND groupid <> " LOCAL_GROUP_SQL " ORDER BY nodeid";

static bool
draws_numbers(const haul_table *table)
{
    for (size_t i = 0; i < table->count; i++)
        if (table->attributes[i].is_numbered)
            return true;
    return false;
}

haul_citus_nodes
haul_citus_list_nodes(PGconn *first, const haul_destination *destination)
{
    haul_citus_nodes nodes = {0};

    if (destination->relation.manager != HAUL_MANAGER_CITUS)
        haul_notice("using one node, because Citus does not manage the table");
    else if (draws_numbers(&destination->table))
        haul_notice("using one node, because the others number rows differently");
    else
        nodes.list = haul_remember_result(haul_query(first, nodes_sql, 0));
    return nodes;
}

PGconn *
haul_citus_connect_next(haul_citus_nodes *nodes, PGconn *first, const char *begin_sql)
{
    const PGresult *list = nodes->list;
    int row = nodes->turn++ % (PQntuples(list) + 1);
    PGconn *connection;

    if (row == PQntuples(list))
        return NULL;
    connection =
        haul_connect_elsewhere(first, PQgetvalue(list, row, HOST), PQgetvalue(list, row, PORT));
    haul_run(connection, "%s", begin_sql);
    if (haul_query_finds(connection,
                         "SELECT WHERE " LOCAL_GROUP_SQL " = $1 AND " LIKENESS_SQL " = $2", 2,
                         PQgetvalue(list, row, GROUP), PQgetvalue(list, row, LIKENESS)))
        return connection;
    haul_warning("the node %s:%s is not used: it has other settings for reading values, such as "
                 "TimeZone, or is not the node that the cluster lists",
                 PQgetvalue(list, row, HOST), PQgetvalue(list, row, PORT));
    haul_disconnect(connection);
    return NULL;
}
