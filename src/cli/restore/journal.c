/*
 * journal.c: the journal's tables, and the two advisory locks that keep runs apart.
 *
 * The first lock says that a run is alive.  That is not enough, because the jobs' sessions outlive
 * a killed command for a moment, and one of them may yet commit.  So they all share a second lock,
 * and a new run waits for that before it reads the journal.
 */
#include "cli/restore/journal.h"

#include <stdlib.h>

/* The first key spells "haul". */
#define RUN_LOCK "1751217516, 1"
#define JOBS_LOCK "1751217516, 2"

/* How long the session that holds the first lock may take to notice that its command is dead. */
#define DYING_TIME "2s"

#define RUN HAUL_JOURNAL_SCHEMA ".run"
#define STEPS HAUL_JOURNAL_SCHEMA ".steps"
#define LARGE_OBJECTS HAUL_JOURNAL_SCHEMA ".large_objects"

/* This table has a row until the server recovers from a crash. */
#define NO_CRASH HAUL_JOURNAL_SCHEMA ".no_crash"

#define DROP_SQL                                                                                   \
    "DROP TABLE IF EXISTS " RUN ", " STEPS ", " LARGE_OBJECTS ", " NO_CRASH ";"                    \
    "DROP SCHEMA IF EXISTS " HAUL_JOURNAL_SCHEMA ";"

void
haul_journal_lock(PGconn *connection)
{
    PGresult *result = haul_exec(connection, "SET LOCAL lock_timeout = '" DYING_TIME "';"
                                             "SELECT pg_catalog.pg_advisory_lock(" RUN_LOCK ")");

    if (haul_state_is(result, "55P03")) /* lock_not_available */
        haul_throw(HAUL_EXIT_LOCKED, "another restore or clone is at work in this database");
    PQclear(haul_check_result(connection, result));
    haul_run(connection, "SELECT pg_catalog.pg_advisory_lock(" JOBS_LOCK ");"
                         "SELECT pg_catalog.pg_advisory_unlock(" JOBS_LOCK ")");
}

void
haul_journal_join(PGconn *connection)
{
    haul_run(connection, "SELECT pg_catalog.pg_advisory_lock_shared(" JOBS_LOCK ")");
}

haul_journal
haul_journal_read(PGconn *connection, const haul_restore_plan *plan)
{
    haul_journal journal = {0};
    PGresult *result;

    if (!haul_query_finds(connection, "SELECT WHERE pg_catalog.to_regclass($1) IS NOT NULL", 1,
                          RUN))
        return journal;
    result = haul_query(
        connection, "SELECT fingerprint = $1, must_drop, NOT EXISTS (TABLE " NO_CRASH ") FROM " RUN,
        1, plan->fingerprint);
    journal.exists = true;
    journal.is_lost = PQntuples(result) == 0;
    if (PQntuples(result) == 1)
    {
        journal.is_of_plan = haul_truth_at(result, 0, 0);
        journal.must_drop = haul_truth_at(result, 0, 1);
        journal.has_crashed = haul_truth_at(result, 0, 2);
    }
    PQclear(result);
    return journal;
}

void
haul_journal_read_steps(PGconn *connection, haul_restore_plan *plan)
{
    PGresult *result = haul_queryf(
        connection, "SELECT step FROM " STEPS " WHERE step >= 0 AND step < %d", plan->number_count);
    bool *is_done = haul_alloc((size_t) plan->number_count, sizeof(bool));

    for (int row = 0; row < PQntuples(result); row++)
        is_done[haul_number_at(result, row, 0)] = true;
    for (size_t i = 0; i < plan->steps.count; i++)
    {
        haul_restore_step *step = plan->steps.items[i];

        step->is_done = step->number != HAUL_STEP_UNRECORDED && is_done[step->number];
    }
    free(is_done);
    PQclear(result);
}

void
haul_journal_begin(PGconn *connection, const haul_restore_plan *plan, bool must_drop)
{
    /* A published table that subscribers lack would stop them.  An unlogged one is left out. */
    const char *unlogged =
        haul_query_finds(connection, "SELECT FROM pg_catalog.pg_publication WHERE puballtables", 0)
            ? "UNLOGGED"
            : "";

    /* The keys let rows be changed under such a publication of the archive's own. */
    PGresult *result = haul_exec(
        connection,
        DROP_SQL "CREATE SCHEMA " HAUL_JOURNAL_SCHEMA ";"
                 "COMMENT ON SCHEMA " HAUL_JOURNAL_SCHEMA
                 " IS 'The record of an unfinished pg_haul %s, for its --resume';"
                 "CREATE %s TABLE " RUN
                 " (fingerprint text PRIMARY KEY, must_drop boolean, older_extensions name[]);"
                 "CREATE %s TABLE " STEPS " (step integer PRIMARY KEY);"
                 "CREATE %s TABLE " LARGE_OBJECTS " (object oid PRIMARY KEY);"
                 "CREATE UNLOGGED TABLE " NO_CRASH " AS SELECT;"
                 "INSERT INTO " RUN
                 " SELECT '%s', %s, ARRAY(SELECT extname FROM pg_catalog.pg_extension)",
        plan->task->command, unlogged, unlogged, unlogged, plan->fingerprint,
        must_drop ? "true" : "false");

    if (haul_state_is(result, "42501")) /* insufficient_privilege */
        haul_throw(HAUL_EXIT_FAILED,
                   "%s\nhint: The record for --resume is kept in a schema of its own, so the role "
                   "needs CREATE on the database.",
                   haul_server_message(connection, result));
    PQclear(haul_check_result(connection, result));
}

void
haul_journal_end_drops(PGconn *connection)
{
    haul_run(connection, "UPDATE " RUN " SET must_drop = false,"
                         " older_extensions = ARRAY(SELECT extname FROM pg_catalog.pg_extension)");
}

/* Appends the SQL that notes the large objects whose OIDs a text has, one on each line. */
static void
put_large_objects(haul_buffer *sql, const char *oids)
{
    const char *separator = "";
    char *end;

    haul_putf(sql, "INSERT INTO " LARGE_OBJECTS " SELECT pg_catalog.unnest('{");
    for (unsigned long oid; (oid = strtoul(oids, &end, 10)) != 0; oids = end, separator = ",")
        haul_putf(sql, "%s%lu", separator, oid);
    haul_putf(sql, "}'::pg_catalog.oid[]);");
}

void
haul_journal_put_step(haul_buffer *sql, const haul_restore_step *step)
{
    if (step->number != HAUL_STEP_UNRECORDED)
        haul_putf(sql, "INSERT INTO " STEPS " VALUES (%d);", step->number);
    else if (step->entry != NULL && haul_toc_is(step->entry, "BLOB"))
        put_large_objects(sql, step->entry->name);
    else if (step->entry != NULL && haul_toc_is(step->entry, "BLOB METADATA"))
        put_large_objects(sql, step->entry->definition);
}

void
haul_journal_forget(PGconn *connection, const haul_step_list *steps)
{
    haul_buffer numbers = {0};

    haul_putf(&numbers, "%d", HAUL_STEP_UNRECORDED);
    for (size_t i = 0; i < steps->count; i++)
        haul_putf(&numbers, ",%d", steps->items[i]->number);
    haul_run(connection, "DELETE FROM " STEPS " WHERE step = ANY ('{%s}')", numbers.data);
    haul_buffer_free(&numbers);
}

void
haul_journal_clear_crash(PGconn *connection)
{
    haul_run(connection, "INSERT INTO " NO_CRASH " SELECT WHERE NOT EXISTS (TABLE " NO_CRASH ")");
}

void
haul_journal_unlink_large_objects(PGconn *connection)
{
    /* Each object takes a lock, so a transaction cannot unlink very many. */
    while (haul_run(connection,
                    "WITH gone AS (DELETE FROM " LARGE_OBJECTS " WHERE object = ANY (ARRAY("
                    "  SELECT object FROM " LARGE_OBJECTS
                    " ORDER BY 1 LIMIT 500)) RETURNING object)"
                    " SELECT (SELECT pg_catalog.lo_unlink(oid)"
                    "  FROM pg_catalog.pg_largeobject_metadata WHERE oid = object) FROM gone") > 0)
        continue;
}

char *
haul_journal_older_extension(PGconn *connection, const haul_restore_plan *plan)
{
    for (size_t i = 0; i < plan->script->item_count; i++)
    {
        const haul_toc_entry *entry = plan->script->items[i].entry;

        if (haul_toc_is(entry, "EXTENSION") &&
            haul_query_finds(connection, "SELECT FROM " RUN " WHERE $1 = ANY (older_extensions)", 1,
                             entry->name))
            return haul_string("%s", entry->name);
    }
    return NULL;
}

void
haul_journal_drop(PGconn *connection)
{
    haul_run(connection, DROP_SQL);
}
