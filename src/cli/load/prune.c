/*
 * prune.c: for --replace, deletes the rows that the delivery no longer has.  A foreign key may
 * refuse that, but is never left to cascade: a short delivery must not empty other tables, nor take
 * rows that were delivered.
 */
#include "cli/load/prune.h"

#include "cli/load/stage.h"

#include <stdlib.h>

enum
{
    CHILD,
    PARENT,
    CONDITION, /* that joins c, the child, to t */
    IS_OWN,    /* the child is the table itself */
    IS_VEILED  /* row security may hide some of the child's rows, but not from a cascade */
};

/* The foreign keys that would change rows when one of the table's is deleted. */
static const char cascades_sql[] =
    "SELECT conrelid::pg_catalog.regclass, confrelid::pg_catalog.regclass,"
    "   (SELECT pg_catalog.string_agg(pg_catalog.format('c.%I = t.%I', c.attname, t.attname), ' "
    "AND ')"
    "      FROM unnest(conkey, confkey) AS k (child, parent)"
    "      JOIN pg_catalog.pg_attribute c ON (c.attrelid, c.attnum) = (conrelid, child)"
    "      JOIN pg_catalog.pg_attribute t ON (t.attrelid, t.attnum) = (confrelid, parent)),"
    "   conrelid = ANY (tree), pg_catalog.row_security_active(conrelid)"
    "  FROM pg_catalog.pg_constraint, LATERAL (SELECT ARRAY(SELECT $1::pg_catalog.oid UNION"
    "    SELECT relid FROM pg_catalog.pg_partition_tree($1::pg_catalog.oid))) AS ours (tree)"
    " WHERE contype = 'f' AND confdeltype NOT IN ('a', 'r') AND confrelid = ANY (tree)";

/* Whether, by that foreign key, a row that is to stay refers to one that is to go. */
static bool
would_cascade(PGconn *connection, const PGresult *cascades, int key, const char *delivered)
{
    const char *child = PQgetvalue(cascades, key, CHILD);
    const char *parent = PQgetvalue(cascades, key, PARENT);
    char *staying = *PQgetvalue(cascades, key, IS_OWN) == 't'
                        ? haul_string("(SELECT * FROM %s t WHERE %s)", child, delivered)
                        : haul_string("%s", child);
    uint64_t found = haul_run(connection, "SELECT FROM %s c JOIN %s t ON %s WHERE NOT %s LIMIT 1",
                              staying, parent, PQgetvalue(cascades, key, CONDITION), delivered);

    free(staying);
    return found > 0;
}

void
haul_merge_prune(const haul_merge *merge, PGconn *connection)
{
    const haul_destination *destination = merge->destination;
    PGresult *cascades = haul_query(connection, cascades_sql, 1, destination->relation.oid);
    char *match = haul_merge_match_sql(merge);
    char *delivered = haul_string("EXISTS (SELECT FROM " HAUL_STAGE_TABLE " s WHERE %s)", match);

    /* This keeps new references out between the check and the deletion.  Readers go on. */
    if (PQntuples(cascades) > 0)
        haul_run(connection, "LOCK TABLE %s IN EXCLUSIVE MODE", destination->own_rows);
    for (int i = 0; i < PQntuples(cascades); i++)
        if (*PQgetvalue(cascades, i, IS_VEILED) == 't' &&
            haul_run(connection, "SELECT FROM %s t WHERE NOT %s LIMIT 1", destination->own_rows,
                     delivered) > 0)
            haul_die(HAUL_EXIT_REFUSED,
                     "the input lacks rows, and row security hides whether %s refers to them"
                     "\nhint: If they are to go, delete those rows of %s first.",
                     PQgetvalue(cascades, i, CHILD), destination->relation.label);
        else if (would_cascade(connection, cascades, i, delivered))
            haul_die(
                HAUL_EXIT_REFUSED,
                "the input lacks rows that %s refers to, and deleting them would change that table"
                "\nhint: If that is wanted, delete those rows of %s first.",
                PQgetvalue(cascades, i, CHILD), destination->relation.label);
    haul_run(connection, "DELETE FROM %s t WHERE NOT %s", destination->own_rows, delivered);
    PQclear(cascades);
    free(delivered);
    free(match);
}
