/*
 * prune.c: for --replace, deletes the rows that the delivery no longer has.  A foreign key may
 * refuse that, but is never left to cascade: a short delivery must not empty other tables.
 */
#include "cli/load/prune.h"

#include "cli/load/stage.h"

#include <stdlib.h>

/* For each foreign key that would change another table, the start of a query for such rows. */
static const char cascades_sql[] =
    "SELECT conrelid::pg_catalog.regclass, pg_catalog.format('SELECT FROM %s c JOIN %s t ON %s',"
    "   conrelid::pg_catalog.regclass, confrelid::pg_catalog.regclass,"
    "   (SELECT pg_catalog.string_agg(pg_catalog.format('c.%I = t.%I', c.attname, t.attname), ' "
    "AND ')"
    "      FROM unnest(conkey, confkey) AS k (child, parent)"
    "      JOIN pg_catalog.pg_attribute c ON (c.attrelid, c.attnum) = (conrelid, child)"
    "      JOIN pg_catalog.pg_attribute t ON (t.attrelid, t.attnum) = (confrelid, parent)))"
    "  FROM pg_catalog.pg_constraint, LATERAL (SELECT ARRAY(SELECT $1::pg_catalog.oid UNION"
    "    SELECT relid FROM pg_catalog.pg_partition_tree($1::pg_catalog.oid))) AS ours (tree)"
    " WHERE contype = 'f' AND confdeltype NOT IN ('a', 'r')"
    "   AND confrelid = ANY (tree) AND conrelid <> ALL (tree)";

void
haul_merge_prune(const haul_merge *merge, PGconn *connection)
{
    const haul_destination *destination = merge->destination;
    PGresult *cascades = haul_query(connection, cascades_sql, 1, destination->relation.oid);
    char *match = haul_merge_match_sql(merge);
    char *missing = haul_string("NOT EXISTS (SELECT FROM " HAUL_STAGE_TABLE " s WHERE %s)", match);

    /* This keeps new references out between the check and the deletion.  Readers go on. */
    if (PQntuples(cascades) > 0)
        haul_run(connection, "LOCK TABLE %s IN EXCLUSIVE MODE", destination->own_rows);
    for (int i = 0; i < PQntuples(cascades); i++)
        if (haul_run(connection, "%s WHERE %s LIMIT 1", PQgetvalue(cascades, i, 1), missing) > 0)
            haul_die(
                HAUL_EXIT_REFUSED,
                "the input lacks rows that %s refers to, and deleting them would change that table"
                "\nhint: If that is wanted, delete those rows of %s first.",
                PQgetvalue(cascades, i, 0), destination->relation.label);
    haul_run(connection, "DELETE FROM %s t WHERE %s", destination->own_rows, missing);
    PQclear(cascades);
    free(missing);
    free(match);
}
