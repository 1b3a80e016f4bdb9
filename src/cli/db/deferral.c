/*
 * deferral.c: chooses which deferred checks to bring forward.
 *
 * A check that waits for the commit cannot be traced to its row.  "Keys" here are the deferred
 * constraints that are not users' triggers, such as foreign keys and unique constraints.  They
 * judge each new row by itself, so checking them early changes nothing.  A user's deferred trigger
 * may need rows that have yet to be sent, as may the constraints of other tables that triggers
 * write: these must wait, unless firing the trigger shows that it reads no table that the load
 * writes.
 */
#include "cli/db/deferral.h"

#include <stdlib.h>

/*
 * A subquery of constraints_sql, for the names of the deferred constraints that are users' triggers
 * (if is_trigger is "=") or are not (if it is "<>"). SET CONSTRAINTS finds every constraint of a
 * name in the schema, so a constraint is left out if it shares its name with one of the other kind,
 * or with one that is not deferred, or with one of the postponed keys $2.  If there is such a list,
 * the tables that refer to this one are yet to be filled, so their keys are left out too.
 */
/* clang-format off */
#define DEFERRED_SQL(is_trigger)                                                                   \
    "(SELECT pg_catalog.string_agg(DISTINCT pg_catalog.format('%s.%I',"                            \
    "     connamespace::pg_catalog.regnamespace, conname), ', ')"                                  \
    "   FROM pg_catalog.pg_constraint k"                                                           \
    "  WHERE oid" HAUL_AMONG_SQL(HAUL_DEPENDENTS_SQL("TABLE tree"))                                \
    "    AND (conrelid IN (TABLE tree)"                                                            \
    "      OR (confrelid IN (TABLE tree) AND $2::pg_catalog.oid[] IS NULL))"                       \
    "    AND condeferred AND contype " is_trigger " 't'"                                           \
    "    AND (conparentid = 0 OR conrelid IN (TABLE behind))"                                      \
    "    AND pg_catalog.has_schema_privilege(connamespace, 'USAGE')"                               \
    "    AND NOT EXISTS (SELECT FROM pg_catalog.pg_constraint other"                               \
    "      WHERE (other.conname, other.connamespace) = (k.conname, k.connamespace)"                \
    "        AND (NOT other.condeferred OR (other.contype = 't') <> (k.contype = 't')"             \
    "          OR other.oid = ANY ($2::pg_catalog.oid[]))))"
/* clang-format on */

/* The fields of constraints_sql. */
enum
{
    HAS_TRIGGER, /* of a user's */
    HAS_CONSTRAINT_TRIGGER,
    HAS_AFTER_TRIGGER, /* AFTER or INSTEAD OF INSERT */
    DEFERRED_KEYS,     /* names, for SET CONSTRAINTS */
    DEFERRED_TRIGGERS  /* likewise; null if the server cannot run FIRE_TRIGGERS_SQL */
};

/*
 * Describes the triggers and deferred constraints of the table $1, its partitions and the tables
 * behind a view.  `behind` is $1 and the relations that its rules use, and `tree` adds their
 * partitions.  In tgtype, 2 is BEFORE and 4 is INSERT.
 */
/* clang-format off */
static const char constraints_sql[] =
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
    " WHERE tgrelid" HAUL_AMONG_SQL("TABLE tree") "AND NOT tgisinternal AND tgenabled <> 'D'";
/* clang-format on */

/* How often this transaction has scanned the tables and indexes in the array `written`. */
#define SCANS_SQL                                                                                  \
    "(SELECT pg_catalog.sum(pg_catalog.pg_stat_get_xact_numscans(r))"                              \
    " FROM pg_catalog.unnest(written) r)"

/*
 * A setting that is 'on' once the triggers are known to read tables that this transaction writes.
 */
#define WAIT_SETTING "'pg_haul_load.triggers_wait'"

/*
 * A PL/pgSQL block that fires the deferred triggers %1$s.  A trigger that scans no table that this
 * transaction writes cannot depend on later rows, so its verdict stands.  Otherwise the firing is
 * undone, which leaves the events queued until the end, and the block does nothing from then on.
 */
#define FIRE_TRIGGERS_SQL                                                                          \
    "DECLARE written pg_catalog.oid[]; scans numeric; BEGIN"                                       \
    " IF pg_catalog.current_setting(" WAIT_SETTING ", true) = 'on' THEN RETURN; END IF;"           \
    " written := ARRAY(WITH tables AS (SELECT relation FROM pg_catalog.pg_locks"                   \
    "     WHERE pid = pg_catalog.pg_backend_pid() AND mode = 'RowExclusiveLock')"                  \
    "   TABLE tables UNION SELECT indexrelid FROM pg_catalog.pg_index"                             \
    "     WHERE indrelid IN (TABLE tables));"                                                      \
    " scans := " SCANS_SQL ";"                                                                     \
    " BEGIN SET CONSTRAINTS %1$s IMMEDIATE; SET CONSTRAINTS %1$s DEFERRED;"                        \
    "   IF scans <> " SCANS_SQL " THEN RAISE EXCEPTION 'undone'; END IF;"                          \
    " EXCEPTION WHEN OTHERS OR assert_failure THEN"                                                \
    "   IF scans = " SCANS_SQL " THEN RAISE; END IF;"                                              \
    "   PERFORM pg_catalog.set_config(" WAIT_SETTING ", 'on', true);"                              \
    " END; END"

static PGresult *
read_constraints(PGconn *connection, const haul_destination *destination)
{
    return haul_query(connection, constraints_sql, 2, destination->relation.oid,
                      destination->postponed_keys);
}

bool
haul_has_constraint_trigger(PGconn *connection, const haul_destination *destination)
{
    PGresult *result = read_constraints(connection, destination);
    bool found = haul_truth_at(result, 0, HAS_CONSTRAINT_TRIGGER);

    PQclear(result);
    return found;
}

char *
haul_deferred_triggers_sql(PGconn *connection, const haul_destination *destination)
{
    PGresult *result;
    haul_buffer sql = {0};

    if (!destination->has_deferrable && destination->relation.kind != 'v')
        return NULL;
    result = read_constraints(connection, destination);
    if (!PQgetisnull(result, 0, DEFERRED_TRIGGERS))
    {
        char *body = haul_string(FIRE_TRIGGERS_SQL, PQgetvalue(result, 0, DEFERRED_TRIGGERS));

        haul_putf(&sql, "DO ");
        haul_put_sql_literal(connection, &sql, body);
        free(body);
    }
    PQclear(result);
    return sql.data;
}

char *
haul_deferral_begin(PGconn *connection, const haul_destination *destination, bool by_copy,
                    bool fires_triggers)
{
    PGresult *result = read_constraints(connection, destination);
    bool others_wait = haul_truth_at(result, 0, HAS_TRIGGER) || destination->postponed_keys != NULL;
    const char *keys = others_wait ? PQgetvalue(result, 0, DEFERRED_KEYS) : "ALL";
    char *triggers =
        by_copy && fires_triggers ? haul_deferred_triggers_sql(connection, destination) : NULL;
    haul_buffer after_copy = {0};

    /* An AFTER trigger may add the row that a key needs, and fires after an immediate check. */
    if (*keys != '\0' && by_copy && haul_truth_at(result, 0, HAS_AFTER_TRIGGER))
        haul_putf(&after_copy, "SET CONSTRAINTS %1$s IMMEDIATE; SET CONSTRAINTS %1$s DEFERRED",
                  keys);
    else if (*keys != '\0')
        haul_run(connection, "SET CONSTRAINTS %s IMMEDIATE", keys);
    if (triggers != NULL)
        haul_putf(&after_copy, "; %s", triggers);
    free(triggers);
    PQclear(result);
    return after_copy.data;
}

char *
haul_deferred_checks_sql(PGconn *connection, const haul_destination *destination)
{
    PGresult *result;
    char *sql = NULL;

    if (destination->postponed_keys == NULL)
        return haul_string("SET CONSTRAINTS ALL IMMEDIATE");
    if (!destination->has_deferrable)
        return NULL;
    result = read_constraints(connection, destination);
    if (!PQgetisnull(result, 0, DEFERRED_KEYS))
        sql = haul_string("SET CONSTRAINTS %1$s IMMEDIATE; SET CONSTRAINTS %1$s DEFERRED",
                          PQgetvalue(result, 0, DEFERRED_KEYS));
    PQclear(result);
    return sql;
}
