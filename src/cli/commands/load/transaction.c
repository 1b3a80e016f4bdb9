/*
 * transaction.c: the BEGIN of a load, the order of its locks, --create and --rebuild-indexes.
 */
#include "cli/commands/load/transaction.h"

#include "cli/commands/load/history.h"
#include "cli/merge/key.h"

#include <stdlib.h>
#include <strings.h>

/*
 * Returns the value of TimeZone for --timezone, from malloc.  To the server, +02:00 and UTC+2 are
 * POSIX zones, which lie west of Greenwich; here they lie east, as they do in a timestamp.
 */
static char *
zone_setting(const char *zone)
{
    const char *offset =
        zone + (strncasecmp(zone, "UTC", 3) == 0 || strncasecmp(zone, "GMT", 3) == 0 ? 3 : 0);
    char sign = *offset == '-' ? '-' : '+';
    const char *hours = offset + (*offset == sign);
    size_t digits = strspn(hours, "0123456789");
    int hour_digits = digits > 2 ? (int) digits - 2 : (int) digits;
    const char *minutes = hours + hour_digits + (hours[hour_digits] == ':');

    if (digits == 0 || digits > 4 || minutes[strspn(minutes, "0123456789")] != '\0')
        return haul_string("%s", zone);
    if (*minutes == '\0')
        minutes = "00";
    return haul_string("<%c%.*s%s>%c%.*s:%s", sign, hour_digits, hours, minutes,
                       sign == '+' ? '-' : '+', hour_digits, hours, minutes);
}

const char *
haul_set_load_zone(PGconn *connection, const char *begin_sql, const char *zone)
{
    haul_buffer sql = {0};
    PGresult *result;
    char *setting;

    if (zone == NULL)
        return begin_sql;
    setting = zone_setting(zone);
    haul_putf(&sql, "%s; SET LOCAL TimeZone = ", begin_sql);
    haul_put_sql_literal(connection, &sql, setting);
    free(setting);
    result = PQexec(connection, (char *) haul_resource_keep(sql.data) + strlen(begin_sql));
    if (haul_state_is(result, "22"))
        haul_throw_usage("--timezone takes a zone such as Europe/Paris, UTC or +02:00, not \"%s\"",
                         zone);
    PQclear(haul_check_result(connection, result));
    return sql.data;
}

const char *
haul_begin_load(PGconn *connection, const char *lock_timeout)
{
    haul_buffer sql = {0};
    PGresult *result;

    /* Each statement must see what was committed while the load waited for a lock. */
    haul_putf(&sql, "BEGIN ISOLATION LEVEL READ COMMITTED;"
                    " SET LOCAL idle_in_transaction_session_timeout = 0");
    if (lock_timeout != NULL)
    {
        haul_putf(&sql, "; SET LOCAL lock_timeout = ");
        haul_put_sql_literal(connection, &sql, lock_timeout);
    }
    result = PQexec(connection, sql.data);
    if (lock_timeout != NULL && haul_state_is(result, "22"))
        haul_throw_usage("--lock-timeout takes a time such as 500ms, 10s or 2min, not \"%s\"",
                         lock_timeout);
    PQclear(haul_check_result(connection, result));
    return haul_resource_keep(sql.data);
}

/*
 * The lock that a load takes on its table at first.  The load history may yet show that --truncate
 * is to be ignored, and --from may turn out to read this very table.  In those two cases the load
 * starts with a weaker lock, and TRUNCATE takes its own later.  So does --rebuild-indexes.
 */
static haul_lock
lock_mode(const haul_load_options *options)
{
    if (options->replace || options->delete_missing)
        return HAUL_LOCK_REPLACE;
    if ((options->truncate || options->rebuild_indexes) && !haul_load_is_recorded(options) &&
        options->from == NULL)
        return HAUL_LOCK_TRUNCATE;
    return options->on_conflict != HAUL_CONFLICT_FAIL ? HAUL_LOCK_MERGE : HAUL_LOCK_INSERT;
}

bool
haul_lock_destination(haul_relation *relation, PGconn *connection, const haul_load_options *options)
{
    while (haul_find_relation(connection, options->table, relation))
    {
        /* These are plain, partitioned and foreign tables, and views. */
        if (strchr("rpfv", relation->kind) == NULL)
            haul_throw(HAUL_EXIT_FAILED, "%s is not a table", relation->label);
        if (haul_load_is_recorded(options) || haul_load_removing_option(options) != NULL)
            haul_history_lock(connection, relation->sql_name);
        if (haul_lock_relation(connection, options->table, relation, lock_mode(options)))
            return true;
        haul_relation_free(relation);
    }
    return false;
}

/*
 * Rolling the lookup back releases its locks on the
 * catalogs, so the next lookup takes them anew, and thereby learns of tables created meanwhile.
 */
bool
haul_table_is_missing(PGconn *connection, const char *table)
{
    haul_relation relation = {0};
    bool found;

    haul_savepoint_begin(connection);
    found = haul_find_relation(connection, table, &relation);
    haul_savepoint_end(connection, /* keep = */ false);
    haul_relation_free(&relation);
    return !found;
}

bool
haul_open_destination(haul_destination *destination, PGconn *connection,
                      const haul_load_options *options, haul_load_inputs *inputs)
{
    bool may_create = options->create || options->create_if_missing;
    char *new_name = may_create ? haul_new_relation_name(options->table) : NULL;
    haul_relation relation;
    bool exists;

    /* Another run of the same command may be creating the table. */
    if ((options->create && haul_load_skips_recorded(options)) ||
        (options->create_if_missing && haul_table_is_missing(connection, options->table)))
        haul_history_lock(connection, new_name);
    exists = haul_lock_destination(&relation, connection, options);
    if (!exists && may_create)
    {
        char *sql = haul_load_inputs_create_sql(inputs, connection, new_name);

        PQclear(haul_query(connection, sql, 0));
        haul_notice("%s", sql);
        free(sql);
    }
    free(new_name);
    if (!exists && !(may_create && haul_lock_destination(&relation, connection, options)))
        haul_throw(HAUL_EXIT_FAILED,
                   "table %s does not exist\n"
                   "hint: Pass --create to create it, or name another with --table.",
                   options->table);
    haul_destination_describe(destination, connection, &relation);

    /* The same command must work again after its first run has created the table. */
    if (exists && options->create &&
        !(haul_load_skips_recorded(options) && haul_history_has_table(connection, destination)))
        haul_throw(HAUL_EXIT_REFUSED,
                   "table %s already exists\n"
                   "hint: Leave out --create to add to it, or use --truncate or --replace.",
                   relation.label);
    if (!exists)
        haul_history_forget_table(connection, &relation);
    if (!exists && options->key != NULL)
        haul_key_create(destination, connection, options->key);
    return !exists;
}

/* Whether the server must judge each row by the table's keys as the row arrives. */
static bool
needs_keys(const haul_load_options *options)
{
    return options->rejects != NULL || options->on_conflict != HAUL_CONFLICT_FAIL;
}

haul_rebuild *
haul_begin_rebuild_for(const haul_load_options *options, PGconn *connection,
                       const haul_strings *oids)
{
    return haul_rebuild_begin(connection, oids, needs_keys(options));
}

void
haul_suggest_rebuild_for(const haul_load_options *options, PGconn *connection,
                         const haul_strings *oids, uint64_t bytes)
{
    if (!options->rebuild_indexes && !needs_keys(options) && !options->replace &&
        options->commit_every == 0 && !options->resume && (options->jobs == 1 || options->tables))
        haul_rebuild_suggest(connection, oids, bytes);
}
