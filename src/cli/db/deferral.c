/*
 * deferral.c: chooses which deferred checks to bring forward.
 *
 * A check that waits for the commit cannot be traced to its row.  Keys judge each new row by
 * itself, so checking them early changes nothing.  A user's deferred trigger may need rows that
 * have yet to be sent, as may the constraints of other tables that triggers write: these must wait,
 * unless a trial shows that the trigger does not look.
 */
#include "cli/db/deferral.h"

#include <stdlib.h>

/*
 * The names of the deferred constraints that are (=) or are not (<>) users' triggers.
 * SET CONSTRAINTS finds every constraint of a name in the schema, so one is left to the end if it
 * shares its name with one of the other kind, or with what is not deferred.
 */
#define DEFERRED_SQL(is_trigger)                                                                   \
    "(SELECT pg_catalog.string_agg(DISTINCT pg_catalog.format('%s.%I',"                            \
    "     connamespace::pg_catalog.regnamespace, conname), ', ')"                                  \
    "   FROM pg_catalog.pg_constraint k"                                                           \
    "  WHERE (conrelid IN (TABLE tree) OR confrelid IN (TABLE tree))"                              \
    "    AND condeferred AND contype " is_trigger " 't'"                                           \
    "    AND (conparentid = 0 OR conrelid IN (TABLE behind))"                                      \
    "    AND pg_catalog.has_schema_privilege(connamespace, 'USAGE')"                               \
    "    AND NOT EXISTS (SELECT FROM pg_catalog.pg_constraint other"                               \
    "      WHERE (other.conname, other.connamespace) = (k.conname, k.connamespace)"                \
    "        AND (NOT other.condeferred OR (other.contype = 't') <> (k.contype = 't'))))"

/*
 * For the table, its partitions and what is behind a view: whether there are users' triggers,
 * constraint triggers, and AFTER or INSTEAD OF INSERT triggers; the deferred keys; and the deferred
 * triggers, if the server can run TRIAL_SQL.
 */
/* clang-format off */
static const char survey_sql[] =
    "WITH RECURSIVE behind (oid) AS (SELECT $1::pg_catalog.oid"
    "   UNION SELECT refobjid FROM behind JOIN pg_catalog.pg_rewrite r ON ev_class = behind.oid"
    "     JOIN pg_catalog.pg_depend ON (classid, objid) = (r.tableoid, r.oid)"
    "   WHERE refclassid = 'pg_catalog.pg_class'::pg_catalog.regclass),"
    " tree AS (TABLE behind UNION SELECT relid FROM behind, pg_catalog.pg_partition_tree(oid))"
    " SELECT pg_catalog.count(*) > 0, pg_catalog.bool_or(tgconstraint <> 0 AND tgtype & 4 <> 0),"
    "   pg_catalog.bool_or(tgtype & 6 = 4), " DEFERRED_SQL("<>") ","
    "   (SELECT " DEFERRED_SQL("=") " FROM pg_catalog.pg_language l WHERE lanname = 'plpgsql'"
    "     AND pg_catalog.has_language_privilege(l.oid, 'USAGE')"
    "     AND pg_catalog.current_setting('track_counts')::bool)"
    " FROM pg_catalog.pg_trigger"
    " WHERE tgrelid IN (TABLE tree) AND NOT tgisinternal AND tgenabled <> 'D'";
/* clang-format on */

#define SCANS_SQL                                                                                  \
    "(SELECT pg_catalog.sum(pg_catalog.pg_stat_get_xact_numscans(r))"                              \
    " FROM pg_catalog.unnest(written) r)"
#define WAITS_NOTE "'pg_haul_load.triggers_wait'"

/*
 * Fires the deferred triggers %1$s.  A trigger that scans no table that this transaction writes
 * cannot depend on later rows, so its verdict stands.  Otherwise the trial is undone, which leaves
 * the events queued, and there is no further one.
 */
#define TRIAL_SQL                                                                                  \
    "DECLARE written pg_catalog.oid[]; scans numeric; BEGIN"                                       \
    " IF pg_catalog.current_setting(" WAITS_NOTE ", true) = 'on' THEN RETURN; END IF;"             \
    " written := ARRAY(WITH tables AS (SELECT relation FROM pg_catalog.pg_locks"                   \
    "     WHERE pid = pg_catalog.pg_backend_pid() AND mode = 'RowExclusiveLock')"                  \
    "   TABLE tables UNION SELECT indexrelid FROM pg_catalog.pg_index"                             \
    "     WHERE indrelid IN (TABLE tables));"                                                      \
    " scans := " SCANS_SQL ";"                                                                     \
    " BEGIN SET CONSTRAINTS %1$s IMMEDIATE; SET CONSTRAINTS %1$s DEFERRED;"                        \
    "   IF scans <> " SCANS_SQL " THEN RAISE EXCEPTION 'undone'; END IF;"                          \
    " EXCEPTION WHEN OTHERS OR assert_failure THEN"                                                \
    "   IF scans = " SCANS_SQL " THEN RAISE; END IF;"                                              \
    "   PERFORM pg_catalog.set_config(" WAITS_NOTE ", 'on', true);"                                \
    " END; END"

enum
{
    HAS_TRIGGER,
    HAS_CONSTRAINT_TRIGGER,
    HAS_AFTER_TRIGGER,
    DEFERRED_KEYS,
    DEFERRED_TRIGGERS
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

char *
haul_deferral_trial_sql(PGconn *connection, const haul_destination *destination)
{
    PGresult *result;
    haul_buffer sql = {0};

    if (!destination->has_late_checks && destination->relation.kind != 'v')
        return NULL;
    result = haul_query(connection, survey_sql, 1, destination->relation.oid);
    if (!PQgetisnull(result, 0, DEFERRED_TRIGGERS))
    {
        char *body = haul_string(TRIAL_SQL, PQgetvalue(result, 0, DEFERRED_TRIGGERS));

        haul_putf(&sql, "DO ");
        haul_put_literal(&sql, body);
        free(body);
    }
    PQclear(result);
    return sql.data;
}

void
haul_deferral_add_trial(haul_deferral *plan, PGconn *connection,
                        const haul_destination *destination)
{
    char *trial = haul_deferral_trial_sql(connection, destination);
    char *keys = plan->after_copy;

    if (trial == NULL)
        return;
    plan->after_copy = haul_string("%s; %s", keys != NULL ? keys : "", trial);
    free(keys);
    free(trial);
}
