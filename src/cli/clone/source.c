/*
 * source.c: shares one snapshot among the source's connections, and locks its tables.
 *
 * There are two hazards.  TRUNCATE and some rewrites make a table look empty to an older snapshot,
 * so the leader checks, once it has the locks, that no table has changed its file since the
 * snapshot.  And a session that wants an exclusive lock queues behind the leader.  A job that
 * queued behind that session would wait for ever, and the server would see no deadlock, so the job
 * reads such a table on the leader's connection instead.
 */
#include "cli/clone/source.h"

#include "cli/db/server_error.h"

#include <stdlib.h>

/* Earlier versions lack pg_partition_root(), and print floating-point numbers differently. */
#define OLDEST_VERSION 120000

/* How many snapshots to take while tables are being replaced. */
#define MOST_ATTEMPTS 5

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

static void
free_source(void *resource)
{
    haul_clone_source *source = resource;

    pthread_mutex_destroy(&source->leader_mutex);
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

bool
haul_clone_answer_alike(PGconn *first, PGconn *second, const char *sql)
{
    char *one = haul_query_value(first, sql, 0);
    char *other = haul_query_value(second, sql, 0);
    bool alike = one != NULL && other != NULL && strcmp(one, other) == 0;

    free(other);
    free(one);
    return alike;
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
                                " WHERE datname = pg_catalog.current_database()") &&
        haul_clone_answer_alike(leader, target,
                                "SELECT system_identifier FROM pg_catalog.pg_control_system()"))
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

/* Returns a copy, in the source's encoding, of names from the command line. */
static haul_strings
convert_names(haul_clone_source *source, const haul_strings *names)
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
        free(name);
        PQfreemem(bytes);
    }
    return converted;
}

/* Takes pg_dump's lock on each listed table. */
static void
lock_tables(haul_clone_source *source)
{
    haul_strings names = {0};
    PGresult *result;

    for (size_t i = 0; i < source->tables.count; i++)
        haul_arena_push(&source->arena, &names, "%s", source->tables.items[i].own_rows);
    if (names.count == 0)
        return;
    result = haul_exec(source->leader, "LOCK TABLE %s IN ACCESS SHARE MODE",
                       haul_strings_join(&source->arena, &names, ", "));
    if (!haul_is_success(result))
        haul_throw_server_error(source->leader, result, "could not lock the source's tables");
    PQclear(result);
}

/*
 * Begins the leader's transaction, and lists and locks the tables.  Returns as
 * haul_clone_find_replaced_table() does.  The tables of an earlier attempt are locked before the
 * snapshot is taken, so those cannot spoil this attempt too.
 */
static char *
attempt_snapshot(haul_clone_source *source)
{
    begin(source, source->leader);
    lock_tables(source);
    source->tables = haul_clone_list_tables(source->leader, &source->selection, &source->arena);
    lock_tables(source);
    return haul_clone_find_replaced_table(source->leader, &source->tables, &source->arena);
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
    char *replaced;

    /* Importing the snapshot will fail if a pooler has led a job to another server. */
    for (size_t job = 0; job < job_count; job++)
        if ((source->jobs[job] = haul_connect_beside(source->leader, NULL)) == NULL)
            haul_throw(HAUL_EXIT_CONNECTION, "connections to the source lead to different servers\n"
                                             "hint: Connect to one server directly.");
    use_source_encoding(source, source->leader);
    source->selection.schemas = convert_names(source, &options->restore.schemas);
    source->selection.tables = convert_names(source, &options->restore.tables);
    source->snapshot = options->snapshot;

    for (int attempt = 1; (replaced = attempt_snapshot(source)) != NULL; attempt++)
    {
        if (options->snapshot != NULL || attempt == MOST_ATTEMPTS)
            haul_throw(HAUL_EXIT_REFUSED,
                       "%s was truncated, altered or replaced after the snapshot was taken\n"
                       "hint: Try again with a new snapshot.",
                       replaced);
        free(replaced);
        haul_run(source->leader, "ROLLBACK");
    }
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
    PGresult *result = haul_exec(source->leader, "COMMIT");

    if (!haul_is_success(result))
        haul_throw_server_error(source->leader, result, "the source's locks were lost");
    PQclear(result);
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
    PGresult *result = haul_exec(
        connection, UNDO_READ_SQL "LOCK TABLE %s IN ACCESS SHARE MODE NOWAIT", table->own_rows);
    bool must_wait = haul_state_is(result, HAUL_LOCK_NOT_AVAILABLE);

    if (!must_wait && !haul_is_success(result))
        haul_throw_server_error(connection, result, "the source failed");
    PQclear(result);
    if (!must_wait)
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
    /* Renaming a schema takes no lock on its tables. */
    if (!haul_query_finds(connection, "SELECT WHERE to_regclass($1) = $2::oid", 2, table->sql_name,
                          table->oid))
        haul_throw(HAUL_EXIT_REFUSED, "the schema of %s was renamed in the source",
                   table->sql_name);

    /* The leader's lock does not keep ATTACH PARTITION out. */
    if (haul_clone_is_repartitioned(connection, table))
        haul_throw(HAUL_EXIT_REFUSED, "the partitions of %s have changed in the source",
                   table->sql_name);
    haul_run(connection, UNDO_READ_SQL);
    if (connection == source->leader)
        haul_resource_release(&source->leader_mutex);
}
