/*
 * target.c: questions to the target's catalogs, each one query however many objects there are.
 */
#include "cli/restore/target.h"

#include <stdlib.h>

/* Drops commit after this many, since the server's table of locks is small. */
#define DROPS_PER_TRANSACTION 200

#define DROP_SUBSCRIPTION "DROP SUBSCRIPTION "

/* undefined_object, undefined_table, undefined_function, undefined_column, invalid_schema_name */
#define MISSING_STATES "42704 42P01 42883 42703 3F000"

/* Runs a SET, unless the server is too old or on the wrong system to have the setting. */
static void
set_if_possible(PGconn *connection, const char *sql, const char *excusing_states)
{
    PGresult *result = haul_exec(connection, "%s", sql);

    PQclear(haul_state_is(result, excusing_states) ? result
                                                   : haul_check_result(connection, result));
}

void
haul_target_prepare_session(PGconn *connection, const haul_script *script)
{
    for (size_t i = 0; i < script->settings.count; i++)
        set_if_possible(connection, script->settings.items[i], "42704");

    /* pg_dump does not set this, though NULL in an array would otherwise be read as a string. */
    haul_run(connection, "SET array_nulls = on");

    /* A step must see all that other jobs have committed, and FREEZE allows no older snapshot. */
    haul_run(connection, "SET default_transaction_isolation = 'read committed'");
    set_if_possible(connection, "SET idle_session_timeout = 0", "42704");

    /* The session of a killed command must not go on building an index while the next run waits. */
    set_if_possible(connection, "SET client_connection_check_interval = 250", "42704 22023");
}

/* The letter by which haul_target_refuse_existing() knows an entry's catalog, or 0. */
static char
catalog_of(const haul_toc_entry *entry)
{
    if (haul_toc_is(entry, "TABLE|VIEW|MATERIALIZED VIEW|FOREIGN TABLE|SEQUENCE|INDEX"))
        return 'r';
    if (haul_toc_is(entry, "TYPE|DOMAIN"))
        return 't';
    if (haul_toc_is(entry, "FUNCTION|PROCEDURE|AGGREGATE"))
        return 'f';
    return haul_toc_is(entry, "SCHEMA") && strcmp(entry->name, "public") != 0 ? 'n' : 0;
}

void
haul_target_refuse_existing(PGconn *connection, const haul_restore_plan *plan)
{
    haul_buffer wanted = {0};
    PGresult *result;

    for (size_t i = 0; i < plan->steps.count; i++)
    {
        const haul_toc_entry *entry = plan->steps.items[i]->entry;

        if (entry == NULL || catalog_of(entry) == 0)
            continue;
        haul_putf(&wanted, "%s(%zu, '%c', ", wanted.length > 0 ? "," : "", i, catalog_of(entry));
        haul_put_sql_literal(connection, &wanted, entry->schema);
        haul_putf(&wanted, ", ");
        haul_put_sql_literal(connection, &wanted, entry->name);
        haul_putf(&wanted, ")");
    }
    if (wanted.length == 0)
        return;
    result = haul_queryf(
        connection,
        "SET LOCAL jit = off; SET LOCAL enable_nestloop = off;"
        "SELECT step FROM (VALUES %s) AS wanted (step, catalog, schema, name) NATURAL JOIN ("
        "  SELECT catalog, coalesce(nspname::text, '') AS schema, name FROM ("
        "    SELECT 'r', relnamespace, relname::text FROM pg_catalog.pg_class UNION ALL"
        "    SELECT 't', typnamespace, typname FROM pg_catalog.pg_type"
        "      WHERE typcategory <> 'A' UNION ALL"
        "    SELECT 'f', pronamespace, proname || '(' || pg_catalog.oidvectortypes(proargtypes)"
        "      || ')' FROM pg_catalog.pg_proc WHERE oid >= 16384 UNION ALL"
        "    SELECT 'n', 0, nspname FROM pg_catalog.pg_namespace"
        "  ) AS objects (catalog, namespace, name)"
        "  LEFT JOIN pg_catalog.pg_namespace ON oid = namespace) AS existing ORDER BY 1",
        wanted.data);
    haul_buffer_free(&wanted);
    if (PQntuples(result) > 0)
        haul_throw(
            HAUL_EXIT_REFUSED,
            "the database already has %d of the objects to be made, such as %s\n"
            "hint: %sUse an empty database, or --clean to drop these objects first.",
            PQntuples(result), haul_step_subject(plan->steps.items[haul_number_at(result, 0, 0)]),
            plan->task->options->resume
                ? "There is no unfinished run to resume, so an earlier one may have finished. "
                : "");
    PQclear(result);
}

static bool
drops_public(const char *sql)
{
    const char *name = strrchr(sql, ' ');

    return haul_sql_begins(sql, "DROP SCHEMA ") &&
           (strcmp(name, " public;") == 0 || strcmp(name, " \"public\";") == 0);
}

/*
 * Whether a drop may fail because of what depends on its object.  A partition's indexes and
 * constraints cannot go by themselves, but go with their table, and the schema public may stay.
 */
static bool
may_stay(const char *sql)
{
    return haul_sql_begins(sql, "ALTER TABLE ") || haul_sql_begins(sql, "DROP INDEX ") ||
           haul_sql_begins(sql, "DROP TRIGGER ") || drops_public(sql);
}

static void
drop_one(PGconn *connection, const char *sql, bool warns_of_missing)
{
    PGresult *result = haul_savepoint_exec(connection, "%s", sql);

    /*
     * Only a subscription that has a slot cannot be dropped in a transaction block.  A restored one
     * names the slot of the original, which must not be dropped with it.
     */
    if (haul_state_is(result, "25001") && haul_sql_begins(sql, DROP_SUBSCRIPTION))
    {
        const char *name = sql + strlen(DROP_SUBSCRIPTION);
        int length;

        name += haul_sql_begins(name, "IF EXISTS ") ? strlen("IF EXISTS ") : 0;
        length = (int) strlen(name) - (int) strlen(";");
        PQclear(result);
        haul_savepoint_end(connection, /* keep = */ false);
        haul_run(
            connection,
            "ALTER SUBSCRIPTION %.*s DISABLE; ALTER SUBSCRIPTION %.*s SET (slot_name = NONE); %s",
            length, name, length, name, sql);
        haul_warning("--clean leaves the slot of subscription %.*s at its publisher", length, name);
        return;
    }
    if (haul_state_is(result, MISSING_STATES))
    {
        if (warns_of_missing)
            haul_warning("--clean: %s", PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
    }
    else if (!haul_is_success(result) && !(may_stay(sql) && haul_state_is(result, "2BP01 42P16")))
        haul_throw_server_error(connection, result, "--clean");
    haul_savepoint_end(connection, /* keep = */ haul_is_success(result));
    PQclear(result);
}

void
haul_target_drop(PGconn *connection, const haul_strings *drops, bool warns_of_missing,
                 bool keeps_public, bool *has_dropped)
{
    haul_run(connection, "BEGIN");
    for (size_t i = 0; i < drops->count; i++)
    {
        if (i > 0 && i % DROPS_PER_TRANSACTION == 0)
        {
            *has_dropped = true;
            haul_run(connection, "COMMIT; BEGIN");
        }
        if (!(keeps_public && drops_public(drops->items[i])))
            drop_one(connection, drops->items[i], warns_of_missing);
    }
    *has_dropped |= drops->count > 0;
    haul_run(connection, "COMMIT");
}

bool
haul_target_has_rows(PGconn *connection, const haul_restore_table *table)
{
    return table->relkind == 'r' &&
           haul_run(connection, "SELECT FROM ONLY %s LIMIT 1", table->sql_name) > 0;
}

/*
 * The OIDs of the tables and the domains with a check, a generated column or a partition key that
 * calls a function not written in C, directly or through an operator.  A key counts for its root.
 */
#define PROCEDURAL_CHECKS_SQL                                                                      \
    "SELECT conrelid, contypid FROM ("                                                             \
    "  SELECT tableoid, oid, conrelid, contypid FROM pg_catalog.pg_constraint WHERE contype = 'c'" \
    "  UNION ALL SELECT e.tableoid, e.oid, adrelid, 0 FROM pg_catalog.pg_attrdef AS e"             \
    "  JOIN pg_catalog.pg_attribute ON (attrelid, attnum) = (adrelid, adnum)"                      \
    "  WHERE attgenerated <> '' UNION ALL SELECT 'pg_catalog.pg_class'::pg_catalog.regclass,"      \
    "  partrelid, pg_catalog.pg_partition_root(partrelid), 0 FROM pg_catalog.pg_partitioned_table" \
    "  ) AS k (catalog, id)"                                                                       \
    " JOIN pg_catalog.pg_depend ON (classid, objid) = (catalog, id)"                               \
    " JOIN (SELECT tableoid, oid, prolang FROM pg_catalog.pg_proc UNION ALL"                       \
    "  SELECT o.tableoid, o.oid, prolang FROM pg_catalog.pg_operator AS o"                         \
    "  JOIN pg_catalog.pg_proc AS f ON f.oid = oprcode) AS p (called_catalog, called)"             \
    "  ON (refclassid, refobjid) = (called_catalog, called)"                                       \
    " JOIN pg_catalog.pg_language AS l ON l.oid = prolang AND lanname NOT IN ('c', 'internal')"

/* Such a domain may lie within any type that is not built in, such as an array or a range. */
#define CHECKED_TABLES_SQL                                                                         \
    "SELECT conrelid FROM checks UNION ALL SELECT attrelid FROM pg_catalog.pg_attribute"           \
    " WHERE atttypid >= 16384 AND EXISTS (SELECT FROM checks WHERE contypid <> 0)"

/*
 * A foreign key's trigger runs its query as the parent's owner, who may get the use of a schema
 * only from privileges that are restored later.  ALTER TABLE checks a key as the current role.
 */
#define OWNER_CAN_LOOK_UP_SQL                                                                      \
    "pg_catalog.has_schema_privilege(relowner, relnamespace, 'USAGE')"                             \
    " AND pg_catalog.has_table_privilege(relowner, c.oid, 'SELECT')"                               \
    " AND pg_catalog.has_table_privilege(relowner, c.oid, 'UPDATE')"                               \
    " AND (SELECT pg_catalog.bool_and(pg_catalog.has_schema_privilege(relowner,"                   \
    "   (SELECT typnamespace FROM pg_catalog.pg_type WHERE oid = atttypid), 'USAGE'))"             \
    "  FROM pg_catalog.pg_attribute WHERE attrelid = c.oid AND attnum > 0)"

void
haul_target_describe_tables(PGconn *connection, haul_restore_plan *plan)
{
    haul_buffer names = {0};
    PGresult *result;

    haul_put(&names, "", 0);
    for (size_t i = 0; i < plan->table_count; i++)
    {
        haul_putf(&names, "%s", i > 0 ? "," : "");
        haul_put_sql_literal(connection, &names, plan->tables[i].sql_name);
    }
    result = haul_queryf(
        connection,
        "SET LOCAL jit = off;"
        "WITH checks AS MATERIALIZED (" PROCEDURAL_CHECKS_SQL ")"
        " SELECT relkind, relpersistence = 'u', relispartition, relhassubclass,"
        "  c.oid IN (SELECT objid FROM pg_catalog.pg_depend"
        "   WHERE classid = 'pg_catalog.pg_class'::pg_catalog.regclass AND deptype = 'e'),"
        "  c.oid IN (" CHECKED_TABLES_SQL ")"
        "   OR pg_catalog.pg_partition_root(c.oid) IN (SELECT conrelid FROM checks),"
        "  " OWNER_CAN_LOOK_UP_SQL ", c.oid::pg_catalog.regclass"
        " FROM pg_catalog.unnest(ARRAY[%s]::text[]) WITH ORDINALITY AS t (name, place)"
        " LEFT JOIN pg_catalog.pg_class AS c ON c.oid = pg_catalog.to_regclass(name) ORDER BY "
        "place",
        names.data);
    haul_buffer_free(&names);
    for (int row = 0; row < PQntuples(result); row++)
    {
        haul_restore_table *table = &plan->tables[row];

        table->relkind = *PQgetvalue(result, row, 0);
        table->is_unlogged = haul_truth_at(result, row, 1);
        table->is_partition = haul_truth_at(result, row, 2);
        table->has_children = haul_truth_at(result, row, 3);
        table->is_of_extension = haul_truth_at(result, row, 4);
        table->has_procedural_check = haul_truth_at(result, row, 5);
        table->owner_can_look_up = haul_truth_at(result, row, 6);
        if (table->relkind != 0)
            table->figures.name = haul_text_at(plan->arena, result, row, 7);
    }
    PQclear(result);
}
