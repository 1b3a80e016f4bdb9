/*
 * rebuild.c: the steps of --rebuild-indexes.  rebuild_catalog.c has their SQL.
 *
 *     haul_rebuild_begin()
 *       lock_tables()       locks the tables and their partitions
 *       check_obstacles()   refuses for the reasons that are known
 *       check_empty()
 *       rehearse()          drops and makes everything under a savepoint, and compares the catalogs
 *                           with their fingerprint; then the objects are dropped in earnest
 *     haul_rebuild_finish()
 *       make_objects()      makes everything again; then the catalogs are compared once more
 *
 * The rehearsal is cheap because the tables are empty.  It finds any further obstacle, such as a
 * missing privilege, before the load has spent its time.
 */
#include "cli/db/rebuild.h"

#include "cli/common/progress.h"
#include "cli/db/manager.h"
#include "cli/db/rebuild_catalog.h"

#include <stdlib.h>

/* The smallest input for which the option is suggested.  Less loads in a few seconds anyway. */
#define LEAST_BYTES_SUGGESTED ((uint64_t) 16 * 1024 * 1024)

struct haul_rebuild
{
    PGconn *connection;
    haul_arena arena; /* for all the strings */

    /* The parameters that choose the objects; see rebuild_catalog.h. */
    const char *tables;
    const char *kept_indexes;
    const char *keeps_keys;

    const char *drop_sql; /* NULL if there is nothing to rebuild */
    const char *fingerprint;
    PGresult *steps;
};

/* Runs a query of rebuild_catalog.h about the objects. */
#define query_objects(rebuild, sql)                                                                \
    haul_query((rebuild)->connection, sql, 3, (rebuild)->tables, (rebuild)->kept_indexes,          \
               (rebuild)->keeps_keys)

/* Copies a value of a result's first row into the arena.  NULL if that is null or missing. */
static const char *
copy_value(haul_rebuild *rebuild, const PGresult *result, int field)
{
    if (PQntuples(result) == 0 || PQgetisnull(result, 0, field))
        return NULL;
    return haul_text_at(&rebuild->arena, result, 0, field);
}

/* As copy_value() for the first field, and clears the result. */
static const char *
take_value(haul_rebuild *rebuild, PGresult *result)
{
    const char *value = copy_value(rebuild, result, 0);

    PQclear(result);
    return value;
}

/* ---- Settings ---- */

/*
 * The settings under which definitions are printed and read back.  With these, every name outside
 * pg_catalog is qualified, and every constant reads back as the same value.
 */
static const struct
{
    const char *name;
    const char *value;
} settings[] = {
    {"search_path", "pg_catalog, pg_temp"},
    {"DateStyle", "ISO"},
    {"IntervalStyle", "postgres"},
    {"extra_float_digits", "3"},
    {"standard_conforming_strings", "on"},
    {"array_nulls", "on"},
    {"transform_null_equals", "off"},
    {"quote_all_identifiers", "off"},
    {"xmloption", "content"},
    {"row_security", "off"}, /* a query that a policy would filter then fails */
    {"client_min_messages", "warning"},
    {"jit", "off"},

    /* The steps change these as they go, and they are listed so as to be changed back. */
    {"default_tablespace", ""},
    {"enable_nestloop", "on"},
    {"enable_mergejoin", "on"},
};

/* Changes the settings, and returns a statement that changes them back. */
static const char *
use_own_settings(haul_rebuild *rebuild)
{
    haul_arena *arena = &rebuild->arena;
    haul_strings changes = {0};
    haul_strings reversals = {0};
    const char *restore_sql;

    for (size_t i = 0; i < haul_lengthof(settings); i++)
    {
        haul_arena_push(arena, &changes, "pg_catalog.set_config('%s', '%s', true)",
                        settings[i].name, settings[i].value);
        haul_arena_push(arena, &reversals,
                        "pg_catalog.format('set_config(''%1$s'', %%L, true)',"
                        " pg_catalog.current_setting('%1$s'))",
                        settings[i].name);
    }
    restore_sql = take_value(
        rebuild, haul_queryf(rebuild->connection,
                             "SELECT pg_catalog.concat('SELECT ', pg_catalog.concat_ws(', ', %s))",
                             haul_strings_join(arena, &reversals, ", ")));
    haul_run(rebuild->connection, "SELECT %s", haul_strings_join(arena, &changes, ", "));
    return restore_sql;
}

/* ---- Before the load ---- */

static _Noreturn void
refuse(const char *reason)
{
    haul_throw(HAUL_EXIT_REFUSED,
               "cannot rebuild the indexes: %s\n"
               "hint: Nothing has changed.  The load may work without --rebuild-indexes.",
               reason);
}

/* Runs statements.  An error that comes of the schema or of the role's privileges is a refusal. */
static void
run_or_refuse(haul_rebuild *rebuild, const char *sql)
{
    PGresult *result = haul_exec(rebuild->connection, "%s", sql);

    /* These are unsupported features, violations, dependent objects, access rules and states. */
    if (haul_state_is(result, "0A 22 23 2B 42 55000"))
        refuse(haul_server_message(rebuild->connection, result));
    PQclear(haul_check_result(rebuild->connection, result));
}

static void
check_obstacles(haul_rebuild *rebuild, const char *sql)
{
    const char *obstacle = take_value(rebuild, query_objects(rebuild, sql));

    if (obstacle != NULL)
        refuse(obstacle);
}

/*
 * Returns the name of a table that Citus or TimescaleDB manages, or NULL.  Such a table looks empty
 * whatever it holds, and its shards or chunks have indexes that the fingerprint does not cover.
 */
static const char *
find_managed_table(haul_rebuild *rebuild)
{
    PGresult *tables = haul_query(rebuild->connection,
                                  "SELECT t, t::regclass, " HAUL_MANAGER_CATALOGS_SQL
                                  " FROM unnest($1::oid[]) AS t",
                                  1, rebuild->tables);
    const char *name = NULL;

    for (int row = 0; row < PQntuples(tables) && name == NULL; row++)
        if (haul_find_manager(rebuild->connection, PQgetvalue(tables, row, 0), tables, row, 2) !=
            HAUL_MANAGER_NONE)
            name = haul_text_at(&rebuild->arena, tables, row, 1);
    PQclear(tables);
    return name;
}

/*
 * Extends rebuild->tables to the partitions, and locks them all.  A partition may be attached
 * during the wait, so this goes on until the list is of tables that were locked before it was read.
 * Obstacles are looked for before any wait, and again under the locks.
 */
static void
lock_tables(haul_rebuild *rebuild)
{
    const char *given = rebuild->tables;
    const char *locked = "";

    for (;;)
    {
        PGresult *result = haul_query(rebuild->connection, haul_rebuild_tables_sql, 2, given, "t");
        const char *lock_sql = copy_value(rebuild, result, 1);

        rebuild->tables = take_value(rebuild, result);
        check_obstacles(rebuild, haul_rebuild_obstacle_sql);
        if (strcmp(lock_sql, locked) == 0)
            return;
        run_or_refuse(rebuild, lock_sql);
        locked = lock_sql;
    }
}

/*
 * Refuses a table that has rows, or may have some that a policy hides.  The locks have outwaited
 * every writer, so a new snapshot misses no row.
 */
static void
check_empty(haul_rebuild *rebuild)
{
    PGconn *connection = rebuild->connection;
    PGresult *used = haul_query(connection, haul_rebuild_used_tables_sql, 1, rebuild->tables);

    for (int row = 0; row < PQntuples(used); row++)
    {
        const char *name = PQgetvalue(used, row, 0);
        bool hides_rows = haul_truth_at(used, row, 1);

        if (hides_rows || haul_run(connection, "SELECT FROM ONLY %s LIMIT 1", name) > 0)
            haul_throw(HAUL_EXIT_REFUSED,
                       "cannot rebuild the indexes: %s %s\n"
                       "hint: --rebuild-indexes is for tables that are new, empty or truncated.",
                       name, hides_rows ? "may have rows that row security hides" : "has rows");
    }
    PQclear(used);
}

/* Reads all that is needed to drop the objects and to make them again. */
static void
read_objects(haul_rebuild *rebuild)
{
    rebuild->drop_sql = take_value(rebuild, query_objects(rebuild, haul_rebuild_drop_sql));
    if (rebuild->drop_sql == NULL)
        return;
    rebuild->fingerprint =
        take_value(rebuild, query_objects(rebuild, haul_rebuild_fingerprint_sql));
    PQclear(rebuild->steps);
    rebuild->steps = NULL;
    rebuild->steps = query_objects(rebuild, haul_rebuild_steps_sql);
}

/* ---- Making the objects ---- */

/* Runs statements of one kind of step. */
typedef void step_runner(haul_rebuild *rebuild, haul_rebuild_step kind, const char *sql);

/* Takes the steps in order.  Neighbours of one kind go together, which saves round trips. */
static void
make_objects(haul_rebuild *rebuild, step_runner *run)
{
    const PGresult *steps = rebuild->steps;

    for (int row = 0; row < PQntuples(steps);)
    {
        haul_rebuild_step kind = (haul_rebuild_step) haul_number_at(steps, row, 0);
        haul_strings texts = {0};
        const char *sql;

        if (haul_rebuild_repair_sql[kind] != NULL)
            sql = take_value(rebuild, haul_query(rebuild->connection, haul_rebuild_repair_sql[kind],
                                                 1, PQgetvalue(steps, row++, 1)));
        else
        {
            for (; row < PQntuples(steps) && haul_number_at(steps, row, 0) == kind; row++)
                haul_arena_push(&rebuild->arena, &texts, "%s", PQgetvalue(steps, row, 1));
            sql = haul_strings_join(&rebuild->arena, &texts, ";");
        }
        if (sql != NULL)
            run(rebuild, kind, sql);
    }
}

/* The step_runner for empty tables. */
static void
rehearse_step(haul_rebuild *rebuild, haul_rebuild_step kind, const char *sql)
{
    (void) kind;
    run_or_refuse(rebuild, sql);
}

/* The step_runner for loaded tables. */
static void
run_step(haul_rebuild *rebuild, haul_rebuild_step kind, const char *sql)
{
    PGresult *result;

    if (kind == HAUL_REBUILD_INDEXES || kind == HAUL_REBUILD_FOREIGN_KEYS)
        haul_progress_phase(kind == HAUL_REBUILD_INDEXES ? "building indexes"
                                                         : "checking foreign keys");
    result = haul_exec(rebuild->connection, "%s", sql);
    if (haul_state_is(result, "23")) /* integrity_constraint_violation */
        haul_throw(HAUL_EXIT_DATA,
                   "%s\nhint: Nothing is loaded.  With --rejects, keys are checked row by row, and "
                   "such rows are set aside.",
                   haul_server_message(rebuild->connection, result));
    if (kind == HAUL_REBUILD_INDEXES && haul_state_is(result, "42883 42P01 42704")) /* undefined */
        haul_throw(HAUL_EXIT_FAILED,
                   "%s\nhint: --rebuild-indexes runs an index's functions with only pg_catalog on "
                   "the search path.  Give them their own with ALTER FUNCTION ... SET search_path.",
                   haul_server_message(rebuild->connection, result));
    if (!haul_is_success(result))
        haul_throw_server_error(rebuild->connection, result, "--rebuild-indexes");
    PQclear(result);
}

/* Runs haul_rebuild_difference_sql. */
static PGresult *
compare_catalogs(const haul_rebuild *rebuild)
{
    return haul_query(rebuild->connection, haul_rebuild_difference_sql, 4, rebuild->tables,
                      rebuild->kept_indexes, rebuild->keeps_keys, rebuild->fingerprint);
}

/*
 * Drops the objects and makes them again, refuses unless they are then as before, and undoes it.
 *
 * The server does not read every expression back as it has printed it: an IN list on a varchar
 * column, for one, gains casts.  Such an index can stay in place, since no foreign key needs it.
 * This then adds it to kept_indexes, and returns false.
 */
static bool
rehearse(haul_rebuild *rebuild)
{
    PGresult *result;
    const char *kept_indexes;
    const char *difference;

    haul_savepoint_begin(rebuild->connection);
    run_or_refuse(rebuild, rebuild->drop_sql);
    make_objects(rebuild, rehearse_step);
    result = compare_catalogs(rebuild);
    kept_indexes = copy_value(rebuild, result, 1);
    difference = take_value(rebuild, result);
    haul_savepoint_end(rebuild->connection, /* keep = */ false);

    if (kept_indexes != NULL)
        rebuild->kept_indexes = kept_indexes;
    else if (difference != NULL)
        refuse(haul_arena_format(&rebuild->arena, "%s would not be as before", difference));
    return difference == NULL;
}

/* Says what the user may not expect: which indexes stay, and which other tables are locked. */
static void
announce(haul_rebuild *rebuild)
{
    const char *others = take_value(rebuild, query_objects(rebuild, haul_rebuild_outlook_sql));
    const char *kept = take_value(rebuild, haul_query(rebuild->connection,
                                                      "SELECT string_agg(DISTINCT name, ', ')"
                                                      " FROM unnest($1::text[]) AS name",
                                                      1, rebuild->kept_indexes));

    if (kept != NULL)
        haul_notice("not rebuilding %s, whose definition the server would reword", kept);
    if (others != NULL)
        haul_notice("dropping foreign keys also locks %s, even for readers, until the load ends",
                    others);
}

/* ---- The interface ---- */

static void
release_rebuild(void *resource)
{
    haul_rebuild *rebuild = resource;

    PQclear(rebuild->steps);
    haul_arena_free(&rebuild->arena);
    free(rebuild);
}

static haul_rebuild *
create_rebuild(PGconn *connection, const haul_strings *oids, bool keeps_keys)
{
    haul_rebuild *rebuild = haul_alloc(1, sizeof(*rebuild));
    haul_arena *arena = &rebuild->arena;
    haul_strings list = {0};

    haul_assert(oids->count > 0);
    haul_resource_remember(rebuild, release_rebuild);
    for (size_t i = 0; i < oids->count; i++)
        haul_arena_push(arena, &list, "%s", oids->items[i]);
    rebuild->connection = connection;
    rebuild->tables = haul_arena_format(arena, "{%s}", haul_strings_join(arena, &list, ","));
    rebuild->kept_indexes = "{}";
    rebuild->keeps_keys = keeps_keys ? "t" : "f";
    return rebuild;
}

haul_rebuild *
haul_rebuild_begin(PGconn *connection, const haul_strings *oids, bool keeps_keys)
{
    haul_rebuild *rebuild = create_rebuild(connection, oids, keeps_keys);
    const char *restore_sql = use_own_settings(rebuild);
    const char *managed = find_managed_table(rebuild);

    if (managed != NULL)
        refuse(
            haul_arena_format(&rebuild->arena, "the rows of %s are in shards or chunks", managed));
    lock_tables(rebuild);
    check_empty(rebuild);
    do
        read_objects(rebuild);
    while (rebuild->drop_sql != NULL && !rehearse(rebuild));

    if (keeps_keys)
        haul_notice("keys stay in place, because --rejects and --on-conflict need them");
    announce(rebuild);
    if (rebuild->drop_sql != NULL)
        run_or_refuse(rebuild, rebuild->drop_sql);
    haul_run(connection, "%s", restore_sql);
    return rebuild;
}

void
haul_rebuild_finish(haul_rebuild *rebuild)
{
    const char *restore_sql;
    const char *difference;

    if (rebuild == NULL || rebuild->drop_sql == NULL)
        return;

    /* A table cannot be altered while it has trigger events pending. */
    haul_run(rebuild->connection, "SET CONSTRAINTS ALL IMMEDIATE");
    restore_sql = use_own_settings(rebuild);
    make_objects(rebuild, run_step);
    check_obstacles(rebuild, haul_rebuild_late_obstacle_sql);
    difference = take_value(rebuild, compare_catalogs(rebuild));
    if (difference != NULL)
        refuse(haul_arena_format(&rebuild->arena, "%s has changed during the load", difference));
    haul_run(rebuild->connection, "%s", restore_sql);
}

/* Whether the tables are empty, have keys that slow a load, and show no obstacle. */
static bool
would_pay(haul_rebuild *rebuild)
{
    PGresult *outlook;
    bool pays;

    rebuild->tables = take_value(
        rebuild, haul_query(rebuild->connection, haul_rebuild_tables_sql, 2, rebuild->tables, "f"));
    if (haul_query_finds(rebuild->connection, haul_rebuild_used_tables_sql, 1, rebuild->tables))
        return false;
    outlook = query_objects(rebuild, haul_rebuild_outlook_sql);
    pays = haul_truth_at(outlook, 0, 1);
    PQclear(outlook);
    return pays && find_managed_table(rebuild) == NULL &&
           haul_take_count(query_objects(rebuild, haul_rebuild_obstacle_sql)) == 0;
}

void
haul_rebuild_suggest(PGconn *connection, const haul_strings *oids, uint64_t bytes)
{
    haul_rebuild *rebuild;

    if (bytes < LEAST_BYTES_SUGGESTED || haul_quiet)
        return;
    rebuild = create_rebuild(connection, oids, /* keeps_keys = */ false);
    haul_savepoint_begin(connection);
    (void) use_own_settings(rebuild);
    if (would_pay(rebuild))
        haul_notice("--rebuild-indexes would probably make this load faster, by building the "
                    "indexes and checking the foreign keys after the last row");
    haul_savepoint_end(connection, /* keep = */ false);
}
