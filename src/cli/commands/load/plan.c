/*
 * plan.c: chooses the number of connections, the COPY's target, savepoints and FREEZE.
 */
#include "cli/commands/load/plan.h"

#include "cli/send/extension_types.h"
#include "core/value/spelling.h"
#include "core/value/types.h"

/* How many connections may send rows.  Says why, if that is fewer than --jobs asks for. */
static size_t
limit_connections(const haul_load_options *options, const haul_send_settings *send, bool created,
                  bool truncates)
{
    const haul_destination *table = send->destination;
    const struct
    {
        bool holds;
        const char *reason;
    } reasons[] = {
        {created, "others would not see the table that --create makes"},
        {truncates, "others would wait for the lock that --truncate takes"},
        {options->replace, "--replace needs one transaction"},
        {options->rebuild_indexes, "--rebuild-indexes needs one transaction"},
        {options->dry_run, "--dry-run needs one transaction"},
        {options->on_conflict != HAUL_CONFLICT_FAIL, "--on-conflict compares all the rows"},
        {haul_load_is_recorded(options), "the record of the files commits with their rows"},
        {table->refers_to_itself, "the table refers to itself"},
        {table->relation.kind == 'v', "a view's rows pass through a temporary table"},
        {table->is_foreign, "connections could wait for each other unseen on the foreign server"},
        {send->saves_rejects && table->has_unique, "--rejects must see duplicate keys"},
        {table->relation.manager == HAUL_MANAGER_TIMESCALEDB,
         "a connection that makes a chunk of a hypertable keeps the others waiting"},
        {send->has_extension, "the server has the pg_haul extension, which brings its own threads"},
    };

    for (size_t i = 0; options->jobs > 1 && i < haul_lengthof(reasons); i++)
        if (reasons[i].holds)
        {
            haul_notice("using one connection, because %s", reasons[i].reason);
            return 1;
        }
    return (size_t) options->jobs;
}

/* Fills in the plan's list of columns. */
static void
list_columns(haul_load_plan *plan)
{
    const haul_table *table = &plan->send.destination->table;
    haul_column *columns = haul_resource_keep(haul_alloc(table->count, sizeof(*columns)));
    bool *numbered = haul_resource_keep(haul_alloc(table->count, sizeof(*numbered)));

    for (size_t i = 0; i < table->count; i++)
    {
        /*
         * A merge must learn which values a row lacks.  A format may report a missing value as NULL
         * unless the column has a default, so under a merge every column claims to have one.
         */
        columns[i] = table->columns[i];
        columns[i].has_default |= plan->merge != NULL;

        /* A format's refusal of a value would end the load, while the server's can be set aside. */
        if (!plan->send.saves_rejects)
            columns[i].vector_width = haul_vector_width(haul_converted_type(&plan->send, i));
        numbered[i] = table->attributes[i].is_numbered;
    }
    plan->columns = (haul_column_list){.columns = columns,
                                       .not_null = table->not_null,
                                       .count = table->count,
                                       .key = plan->send.target->key,
                                       .numbered = numbered,
                                       .generated = table->generated,
                                       .generated_count = table->generated_count};
}

/*
 * Whether UTC and Z mean +00 to the server, and no other word that the converters read names a
 * zone.  From 18 on, the session zone's own abbreviations come before timezone_abbreviations.  A
 * POSIX zone such as UTC+3 makes up its own, perhaps for only a part of the year, so its name,
 * which always has a digit, must have none of those words.
 */
static bool
session_has_usual_zone_names(PGconn *connection)
{
    haul_buffer words = {0};
    bool usual;

    haul_putf(&words, "utc|z|t|infinity");
    for (const char *const *word = haul_spelling_words; *word != NULL; word++)
        haul_putf(&words, "|%s", *word);
    usual = haul_run(connection,
                     "SELECT FROM pg_catalog.current_setting('TimeZone') zone"
                     " WHERE pg_catalog.current_setting('timezone_abbreviations') = 'Default'"
                     "   AND NOT (zone ~ '[0-9]' AND"
                     "            zone COLLATE pg_catalog.\"C\" ~* '(^|[^a-z])(%s)($|[^a-z])')",
                     words.data) > 0;
    haul_buffer_free(&words);

    /* Only now are these words sure to be read without an error. */
    return usual && haul_query_finds(connection,
                                     "SELECT WHERE '2000-01-01 00:00+00'::pg_catalog.timestamptz ="
                                     " ALL ('{2000-01-01 00:00 UTC, 2000-01-01 00:00 Z}')",
                                     0);
}

void
haul_plan_load(haul_load_plan *plan, const haul_load_options *options, PGconn *connection,
               bool created, const haul_merge_options *merge_options)
{
    haul_send_settings *send = &plan->send;
    const haul_destination *destination = send->destination;
    bool is_managed = destination->relation.manager != HAUL_MANAGER_NONE;

    send->saves_rejects = options->rejects != NULL;
    send->must_store_all = options->from != NULL;
    send->spreads = options->spread;
    send->has_many_inputs = options->files.count > 1;
    send->has_extension = !is_managed && haul_has_extension(connection);
    send->has_usual_zone_names = session_has_usual_zone_names(connection);
    haul_verify_extension_types(send, connection);
    plan->most_connections = limit_connections(options, send, created, merge_options->truncate);

    plan->merge = haul_merge_create(connection, destination, merge_options);
    plan->direct.sql_name = destination->relation.sql_name;
    send->is_indirect = plan->merge != NULL;
    send->target = send->is_indirect ? haul_merge_target(plan->merge) : &plan->direct;
    haul_assert(plan->most_connections == 1 || !send->is_indirect);

    /*
     * The errors of foreign keys and foreign servers name no line, so only bisecting finds the row.
     */
    send->bisects =
        send->saves_rejects || (!send->is_indirect && !destination->refers_to_itself &&
                                (destination->refers_to_others || destination->is_foreign));

    /* FREEZE needs the table to be new or truncated in the very same subtransaction. */
    send->freezes = (created || merge_options->truncate) && destination->relation.kind == 'r' &&
                    !is_managed && !send->bisects && !send->is_indirect &&
                    options->commit_every == 0;
    list_columns(plan);
}
