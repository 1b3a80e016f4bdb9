/*
 * source.c: shares one snapshot among the source's connections, and locks its tables.
 *
 * db/snapshot.c has the hazards.  A job that cannot get a table's locks at once borrows the
 * leader's connection.
 */
#include "cli/clone/source.h"

#include "cli/db/server_error.h"

#include <stdlib.h>

/* Earlier versions lack pg_partition_root(), and print floating-point numbers differently. */
#define OLDEST_VERSION 120000

/* None of these statements takes a snapshot. */
#define BEGIN_SQL                                                                                  \
    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;" HAUL_CLONE_OUTPUT_SQL                       \
    "SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = 0; SET LOCAL jit = off;"            \
    "SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL synchronize_seqscans = off;"

/*
 * The settings that only some versions have, and the savepoint that each read goes back to.  The
 * second setting keeps a view that has taken a table's name from running as our role.
 */
#define READY_SQL                                                                                  \
    "SELECT set_config(name, value, true) FROM pg_settings JOIN (VALUES"                           \
    " ('transaction_timeout', '0'), ('restrict_nonsystem_relation_kind', 'view'))"                 \
    " AS wanted (name, value) USING (name); SAVEPOINT pg_haul_read"

#define UNDO_READ_SQL "ROLLBACK TO pg_haul_read;"

#define APART_HINT "hint: Name another database with -d."

/* The labels of all enums, as JSON. */
#define LABELS_SQL "SELECT json_agg(e) FROM pg_enum e"

/*
 * Finds an enum with a label that is now called as another of its labels was in $1.  No lock
 * prevents that, and rows are printed with the present labels.  The target refuses any other new
 * name by itself.
 */
static const char swapped_labels_sql[] =
    "WITH earlier AS (SELECT * FROM json_populate_recordset(NULL::pg_enum, $1))"
    " SELECT enumtypid::regtype FROM pg_enum e JOIN earlier USING (enumtypid, enumlabel)"
    "  WHERE e.oid <> earlier.oid AND e.oid IN (SELECT oid FROM earlier) LIMIT 1";

static void
free_source(void *resource)
{
    haul_clone_source *source = resource;

    pthread_mutex_destroy(&source->leader_mutex);
    haul_buffer_free(&source->selection.schema_array);
    haul_buffer_free(&source->selection.table_array);
    haul_arena_free(&source->arena);
    free(source->login.password);
    free(source);
}

haul_clone_source *
haul_clone_source_connect(const haul_clone_options *options)
{
    haul_clone_source *source = haul_alloc(1, sizeof(*source));

    pthread_mutex_init(&source->leader_mutex, NULL);
    haul_resource_remember(source, free_source);
    source->login =
        (haul_login){.dbname = options->from, .never_prompt = options->restore.login.never_prompt};
    source->leader = haul_connect(&source->login);
    if (PQserverVersion(source->leader) < OLDEST_VERSION)
        haul_throw(HAUL_EXIT_FAILED, "the source is older than PostgreSQL %d",
                   OLDEST_VERSION / 10000);
    source->encoding = haul_arena_format(&source->arena, "%s",
                                         PQparameterStatus(source->leader, "server_encoding"));
    return source;
}

/*
 * A standby has its primary's databases and system identifier.  The identifier is asked for last,
 * since not every role may read it.
 */
void
haul_clone_source_check_apart(const haul_clone_source *source, PGconn *target)
{
    PGconn *leader = source->leader;

    if (haul_reaches_server(target, haul_resource_keep(haul_server_identity(leader))))
        haul_throw(HAUL_EXIT_USAGE, "the target is the source\n" APART_HINT);
    if (haul_query_finds(leader, "SELECT WHERE pg_catalog.pg_is_in_recovery()", 0) &&
        haul_clone_answer_alike(leader, target,
                                "SELECT (oid, datname) FROM pg_catalog.pg_database"
                                " WHERE datname = pg_catalog.current_database()",
                                NULL) &&
        haul_clone_answer_alike(
            leader, target, "SELECT system_identifier FROM pg_catalog.pg_control_system()", NULL))
        haul_throw(HAUL_EXIT_USAGE, "the source is a standby's copy of the target\n" APART_HINT);
}

/* ---- The snapshot and the locks ---- */

/* Begins a connection's transaction, with the source's snapshot if there is one already. */
static void
begin(const haul_clone_source *source, PGconn *connection)
{
    haul_run(connection, BEGIN_SQL);
    if (source->snapshot != NULL)
    {
        char *literal = haul_sql_literal(connection, source->snapshot);
        PGresult *result = haul_exec(connection, "SET TRANSACTION SNAPSHOT %s", literal);

        free(literal);

        /* Before 17 this error has the SQLSTATE of bad data, which would give another status. */
        if (haul_state_is(result, "22 42"))
            haul_throw(HAUL_EXIT_FAILED,
                       "the source cannot use the snapshot: %s\n"
                       "hint: A snapshot lasts only as long as the transaction that exported it.",
                       haul_server_message(connection, result));
        PQclear(haul_check_result(connection, result));
    }
}

/* Returns a copy, in the source's encoding, of names from the command line.  Fills `array`. */
static haul_strings
convert_names(haul_clone_source *source, const haul_strings *names, haul_buffer *array)
{
    haul_strings converted = {0};

    for (size_t i = 0; i < names->count; i++)
    {
        size_t length;
        char *bytes =
            haul_need(PQescapeByteaConn(source->leader, (const unsigned char *) names->items[i],
                                        strlen(names->items[i]), &length));
        char *name = haul_take_value(
            haul_queryf(source->leader, "SELECT pg_catalog.convert_from('%s', 'UTF8')", bytes));

        haul_arena_push(&source->arena, &converted, "%s", name);
        haul_put_array_item(array, name);
        free(name);
        PQfreemem(bytes);
    }
    return converted;
}

static haul_snapshot_table
snapshot_table_of(const haul_clone_table *table)
{
    return (haul_snapshot_table){.oid = table->oid,
                                 .sql_name = table->sql_name,
                                 .own_rows = table->own_rows,
                                 .condition = table->condition,
                                 .is_tree = table->kind == HAUL_CLONE_ROUTED,
                                 .takes_lock_command = true};
}

/* The callbacks of a haul_snapshot_request, whose context is the source. */
static void
begin_leader(void *context)
{
    haul_clone_source *source = context;

    begin(source, source->leader);
}

static size_t
list_source_tables(void *context)
{
    haul_clone_source *source = context;

    source->tables = haul_clone_list_tables(source->leader, &source->selection, &source->arena);
    return source->tables.count;
}

static haul_snapshot_table
source_table_at(void *context, size_t number)
{
    return snapshot_table_of(&((haul_clone_source *) context)->tables.items[number]);
}

static void
use_source_encoding(const haul_clone_source *source, PGconn *connection)
{
    haul_check_libpq(connection, PQsetClientEncoding(connection, source->encoding) == 0);
}

void
haul_clone_source_begin(haul_clone_source *source, const haul_clone_options *options)
{
    size_t job_count = (size_t) options->restore.jobs;
    char *problem;

    /* Importing the snapshot will fail if a pooler has led a job to another server. */
    for (size_t job = 0; job < job_count; job++)
        if ((source->jobs[job] = haul_connect_beside(source->leader, NULL)) == NULL)
            haul_throw(HAUL_EXIT_CONNECTION, "connections to the source lead to different servers\n"
                                             "hint: Connect to one server directly.");
    use_source_encoding(source, source->leader);
    source->selection.schemas =
        convert_names(source, &options->restore.schemas, &source->selection.schema_array);
    source->selection.tables =
        convert_names(source, &options->restore.tables, &source->selection.table_array);
    source->snapshot = options->snapshot;

    problem =
        haul_snapshot_lock_tables(&(haul_snapshot_request){.connection = source->leader,
                                                           .is_imported = options->snapshot != NULL,
                                                           .context = source,
                                                           .begin = begin_leader,
                                                           .list = list_source_tables,
                                                           .table_at = source_table_at});
    if (problem != NULL)
        haul_throw(HAUL_EXIT_REFUSED, "%s\nhint: Try again with a new snapshot.",
                   (char *) haul_resource_keep(problem));
    if (source->snapshot == NULL)
        source->snapshot =
            haul_resource_keep(haul_query_value(source->leader, "SELECT pg_export_snapshot()", 0));
    haul_run(source->leader, READY_SQL);

    for (size_t job = 0; job < job_count; job++)
    {
        use_source_encoding(source, source->jobs[job]);
        begin(source, source->jobs[job]);
        haul_run(source->jobs[job], READY_SQL);
    }
}

void
haul_clone_source_end(haul_clone_source *source)
{
    PGconn *leader = source->leader;
    PGresult *labels = haul_exec(leader, LABELS_SQL);
    char *earlier, *type;

    if (!haul_is_success(labels))
        haul_throw_server_error(leader, labels, "the source's locks were lost");
    earlier = haul_resource_keep(haul_take_value(labels));
    haul_run(leader, "COMMIT;" BEGIN_SQL);
    type = haul_resource_keep(haul_query_value(leader, swapped_labels_sql, 1, earlier));
    haul_run(leader, "COMMIT");
    if (type != NULL)
        haul_throw(HAUL_EXIT_REFUSED,
                   "labels of the enum %s have changed places in the source, so the target may "
                   "have wrong values\nhint: Clone again, with --clean.",
                   type);
}

/* ---- Reading ---- */

static void
release_leader(void *mutex)
{
    pthread_mutex_unlock(mutex);
}

/* A throw may have cut the last read short, so each read begins by undoing that one. */
PGconn *
haul_clone_source_begin_read(haul_clone_source *source, size_t job, const haul_clone_table *table)
{
    PGconn *connection = source->jobs[job];
    haul_snapshot_table listed = snapshot_table_of(table);
    PGresult *result = haul_exec(connection, UNDO_READ_SQL);

    if (!haul_is_success(result))
        haul_throw_server_error(connection, result, "the source failed");
    PQclear(result);
    if (haul_snapshot_lock_at_once(connection, &listed))
        return connection;

    haul_run(connection, UNDO_READ_SQL);
    pthread_mutex_lock(&source->leader_mutex);
    haul_resource_remember(&source->leader_mutex, release_leader);
    haul_check_failure();
    haul_run(source->leader, UNDO_READ_SQL);
    return source->leader;
}

void
haul_clone_source_end_read(haul_clone_source *source, PGconn *connection,
                           const haul_clone_table *table)
{
    haul_snapshot_table listed = snapshot_table_of(table);
    haul_snapshot_change change = haul_snapshot_find_change(connection, &listed);

    if (change == HAUL_SNAPSHOT_SCHEMA_RENAMED)
        haul_throw(HAUL_EXIT_REFUSED, "the schema of %s was renamed in the source",
                   table->sql_name);
    if (change == HAUL_SNAPSHOT_REPARTITIONED)
        haul_throw(HAUL_EXIT_REFUSED, "the partitions of %s have changed in the source",
                   table->sql_name);
    haul_run(connection, UNDO_READ_SQL);
    if (connection == source->leader)
        haul_resource_release(&source->leader_mutex);
}
