/*
 * deferral.c: chooses which deferred checks to bring forward.
 *
 * A check that waits for the commit cannot be traced to its row.  Keys judge each new row by
 * itself, so checking them early changes nothing.  A user's deferred trigger may need rows that
 * have yet to be sent, as may the constraints of other tables that triggers write: these must wait.
 */
#include "cli/load/deferral.h"

#include <stdlib.h>

/*
 * For the table, its partitions and what is behind a view: whether there are users' triggers,
 * constraint triggers, and AFTER or INSTEAD OF INSERT triggers; and the names of the deferred keys.
 * SET CONSTRAINTS finds every constraint of a name in the schema, so a key is left to the end if it
 * shares its name with a trigger, or with what is not deferred.
 */
static const char survey_sql[] =
    "WITH RECURSIVE behind (oid) AS (SELECT $1::pg_catalog.oid"
    "   UNION SELECT refobjid FROM behind JOIN pg_catalog.pg_rewrite r ON ev_class = behind.oid"
    "     JOIN pg_catalog.pg_depend ON (classid, objid) = (r.tableoid, r.oid)"
    "   WHERE refclassid = 'pg_catalog.pg_class'::pg_catalog.regclass),"
    " tree AS (TABLE behind UNION SELECT relid FROM behind, pg_catalog.pg_partition_tree(oid))"
    " SELECT pg_catalog.count(*) > 0, pg_catalog.bool_or(tgconstraint <> 0 AND tgtype & 4 <> 0),"
    "   pg_catalog.bool_or(tgtype & 6 = 4),"
    "   (SELECT pg_catalog.string_agg(DISTINCT pg_catalog.format('%s.%I',"
    "        connamespace::pg_catalog.regnamespace, conname), ', ')"
    "      FROM pg_catalog.pg_constraint k"
    "     WHERE (conrelid IN (TABLE tree) OR confrelid IN (TABLE tree))"
    "       AND condeferred AND contype <> 't'"
    "       AND (conparentid = 0 OR conrelid IN (TABLE behind))"
    "       AND pg_catalog.has_schema_privilege(connamespace, 'USAGE')"
    "       AND NOT EXISTS (SELECT FROM pg_catalog.pg_constraint other"
    "         WHERE (other.conname, other.connamespace) = (k.conname, k.connamespace)"
    "           AND (NOT other.condeferred OR other.contype = 't')))"
    " FROM pg_catalog.pg_trigger"
    " WHERE tgrelid IN (TABLE tree) AND NOT tgisinternal AND tgenabled <> 'D'";

enum
{
    HAS_TRIGGER,
    HAS_CONSTRAINT_TRIGGER,
    HAS_AFTER_TRIGGER,
    DEFERRED_KEYS
};

haul_deferral
haul_plan_deferral(PGconn *connection, const haul_destination *destination, bool by_copy)
{
    PGresult *result = haul_query(connection, survey_sql, 1, destination->relation.oid);
    const char *keys = PQgetvalue(result, 0, DEFERRED_KEYS);
    haul_deferral plan = {.has_constraint_trigger =
                              haul_truth_at(result, 0, HAS_CONSTRAINT_TRIGGER)};

    if (!haul_truth_at(result, 0, HAS_TRIGGER))
        keys = "ALL";

    /* An AFTER trigger may add the row that a key needs, and fires later than an immediate check.
     */
    if (*keys != '\0' && by_copy && haul_truth_at(result, 0, HAS_AFTER_TRIGGER))
        plan.after_copy =
            haul_string("SET CONSTRAINTS %1$s IMMEDIATE; SET CONSTRAINTS %1$s DEFERRED", keys);
    else if (*keys != '\0')
        plan.after_begin = haul_string("SET CONSTRAINTS %s IMMEDIATE", keys);
    PQclear(result);
    return plan;
}

void
haul_deferral_free(haul_deferral *plan)
{
    free(plan->after_begin);
    free(plan->after_copy);
    *plan = (haul_deferral){0};
}
