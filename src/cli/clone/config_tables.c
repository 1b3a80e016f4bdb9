/*
 * config_tables.c: copies extensions' configuration tables.
 *
 * Unlike other tables, these have their constraints and triggers before they have rows, and may
 * have rows of the extension's own.  So they are never truncated, and are filled parents first.
 * Their rows go as text, since the target may have another version of the extension.
 */
#include "cli/clone/config_tables.h"

#include "cli/clone/rows.h"

#include <inttypes.h>

static bool
has_users_rows(PGconn *target, const haul_clone_table *table)
{
    return haul_query_finds(target, "SELECT WHERE pg_catalog.to_regclass($1) IS NOT NULL", 1,
                            table->sql_name) &&
           haul_run(target, "SELECT FROM (SELECT FROM %s %s\n) AS users LIMIT 1", table->own_rows,
                    table->condition) > 0;
}

void
haul_clone_check_config_tables(haul_clone_source *source, PGconn *target)
{
    for (size_t i = 0; i < source->tables.count; i++)
    {
        const haul_clone_table *table = &source->tables.items[i];

        if (table->kind == HAUL_CLONE_CONFIG && has_users_rows(target, table) &&
            !haul_clone_rows_are_equal(source->leader, target, table))
            haul_throw(HAUL_EXIT_REFUSED,
                       "the configuration table %s already has other rows in the target\n"
                       "hint: To replace them, pass --clean.",
                       table->sql_name);
    }
}

/* A haul_clone_sink that writes to a connection's COPY. */
static void
put_rows(const void *target, const char *data, size_t length)
{
    PGconn *connection = (PGconn *) target;

    haul_check_libpq(connection, PQputCopyData(connection, data, (int) length) == 1);
}

static void
copy_rows(PGconn *source, PGconn *target, const haul_clone_table *table)
{
    char *sql = haul_resource_keep(
        *table->columns != '\0'
            ? haul_string("COPY %s (%s) FROM STDIN", table->sql_name, table->columns)
            : haul_string("COPY %s FROM STDIN", table->sql_name));
    uint64_t sent, stored;

    haul_start_copy(target, sql);
    haul_resource_release(sql);
    sent = haul_clone_stream_rows(source, table, 0, 1, put_rows, target);
    haul_check_libpq(target, PQputCopyEnd(target, NULL) == 1);
    stored = haul_copy_count(target);
    if (stored != sent)
        haul_throw(HAUL_EXIT_REFUSED,
                   "the source sent %" PRIu64 " rows of %s, but the target stored %" PRIu64, sent,
                   table->sql_name, stored);
}

/*
 * Deletes the user's rows, children first.  An interrupted clone may have made foreign keys that
 * refer to them, and a superuser passes over those.  The keys will hold again, because each
 * referring table is either proved equal to the source's or loaded anew.
 */
static void
delete_rows(const haul_clone_tables *tables, PGconn *target, bool resumes)
{
    bool skips_keys =
        resumes &&
        haul_query_finds(target, "SELECT WHERE current_setting('is_superuser')::bool", 0);

    if (skips_keys)
        haul_run(target, "SET LOCAL session_replication_role = replica");
    for (size_t i = tables->count; i-- > 0;)
        if (tables->items[i].kind == HAUL_CLONE_CONFIG)
            haul_run(target, "DELETE FROM %s %s", tables->items[i].own_rows,
                     tables->items[i].condition);
    if (skips_keys)
        haul_run(target, "SET LOCAL session_replication_role = DEFAULT");
}

/* If any table differs, all are replaced, since foreign keys may tie them to each other. */
void
haul_clone_copy_config_tables(haul_clone_source *source, PGconn *target, bool resumes, bool verify)
{
    const haul_clone_table *tables = source->tables.items;
    size_t end = source->tables.count;
    bool are_equal = true;

    for (size_t i = 0; i < end && are_equal; i++)
        are_equal = tables[i].kind != HAUL_CLONE_CONFIG ||
                    haul_clone_rows_are_equal(source->leader, target, &tables[i]);
    if (are_equal)
        return;

    haul_run(target, "BEGIN; SET CONSTRAINTS ALL DEFERRED");
    delete_rows(&source->tables, target, resumes);
    for (size_t i = 0; i < end; i++)
        if (tables[i].kind == HAUL_CLONE_CONFIG)
        {
            copy_rows(source->leader, target, &tables[i]);
            if (verify)
                haul_clone_verify_rows(source->leader, target, &tables[i]);
        }
    haul_run(target, "COMMIT");
}
