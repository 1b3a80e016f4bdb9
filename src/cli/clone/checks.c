/*
 * checks.c: checks the selection and the target's settings.
 *
 * Few settings matter.  Dates, times and intervals are printed in forms that any setting reads
 * alike, and pg_restore sets xmloption, the encoding and the search path.
 */
#include "cli/clone/checks.h"

#include "cli/common/message.h"

/* Finds one of the schemas $1 that has no object, or one of the names $2 that they lack. */
static const char unmatched_sql[] =
    "SELECT '--schema ' || name FROM unnest($1::text[]) AS name WHERE NOT EXISTS ("
    "  SELECT FROM pg_namespace n JOIN pg_depend ON (refclassid, refobjid) = (n.tableoid, n.oid)"
    "   WHERE nspname = name)"
    " UNION ALL"
    " SELECT '--table ' || name FROM unnest($2::text[]) AS name WHERE NOT EXISTS ("
    "  SELECT FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace"
    "   WHERE relname = name AND relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND nspname !~ '^pg_'"
    "     AND (cardinality($1) = 0 OR nspname = ANY ($1)))";

/* Lists the selected partitioned tables that will lack a partition.  -t attaches none. */
static const char incomplete_sql[] =
    "SELECT DISTINCT inhparent::regclass::text FROM pg_inherits"
    "  JOIN pg_class p ON p.oid = inhparent JOIN pg_namespace pn ON pn.oid = p.relnamespace"
    "  JOIN pg_class c ON c.oid = inhrelid JOIN pg_namespace cn ON cn.oid = c.relnamespace"
    " WHERE p.relkind = 'p' AND (cardinality($1::text[]) = 0 OR pn.nspname = ANY ($1))"
    "   AND (p.relname = ANY ($2::text[])"
    "        OR cardinality($2) = 0 AND cardinality($1) > 0 AND cn.nspname <> ALL ($1))"
    " ORDER BY 1";

/* Finds a column, a domain or a range of money. */
static const char money_sql[] =
    "SELECT FROM (SELECT atttypid FROM pg_attribute UNION ALL SELECT typbasetype FROM pg_type"
    "             UNION ALL SELECT rngsubtype FROM pg_range) AS used (type)"
    " WHERE type IN ('money'::regtype, 'money[]'::regtype) LIMIT 1";

void
haul_clone_check_selection(haul_clone_source *source)
{
    const char *schemas = haul_array_text(&source->selection.schema_array);
    const char *tables = haul_array_text(&source->selection.table_array);
    char *unmatched = haul_query_value(source->leader, unmatched_sql, 2, schemas, tables);
    PGresult *result;

    if (unmatched != NULL)
        haul_throw(HAUL_EXIT_REFUSED,
                   "%s selects nothing in the source\n"
                   "hint: It takes one whole name, without quotes or a schema before it.",
                   (char *) haul_resource_keep(unmatched));
    result = haul_query(source->leader, incomplete_sql, 2, schemas, tables);
    for (int row = 0; row < PQntuples(result); row++)
        haul_warning("the partitioned table %s will lack partitions and their rows\n"
                     "hint: Select the schemas of all its partitions with -n, and omit -t.",
                     PQgetvalue(result, row, 0));
    PQclear(result);
}

void
haul_clone_check_settings(const haul_clone_source *source, PGconn *target)
{
    if (haul_query_finds(source->leader, money_sql, 0) &&
        !haul_clone_answer_alike(source->leader, target, "SELECT (-1234567)::pg_catalog.money",
                                 NULL))
        haul_throw(HAUL_EXIT_REFUSED, "the source and the target write money differently\n"
                                      "hint: Set PGOPTIONS='-c lc_monetary=C' in the environment.");
}
