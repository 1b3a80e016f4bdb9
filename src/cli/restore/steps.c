/*
 * steps.c: the transaction of each kind of step.
 */
#include "cli/restore/steps.h"

#include "cli/restore/journal.h"
#include "cli/restore/transfer.h"

#include <pthread.h>
#include <stdlib.h>

/* The claims keep most steps from each other's locks, but not those on partitions or children. */
#define MOST_ATTEMPTS 10

/* A serial stage commits after about this many statements; the server's table of locks is small. */
#define STATEMENTS_PER_TRANSACTION 200

/* duplicate_object, duplicate_function, duplicate_schema, duplicate_table */
#define DUPLICATE_STATES "42710 42723 42P06 42P07"

/* Runs statements for `step`, unless the attempt has failed already. */
static void
run_for(haul_step_attempt *attempt, const haul_restore_step *step, const char *sql)
{
    if (!attempt->has_deadlocked)
        haul_attempt_check(attempt, step, PQexec(attempt->request.target, sql));
}

/* Runs the statements in a buffer for the attempt's own step, and frees the buffer. */
static void
run_buffer(haul_step_attempt *attempt, haul_buffer *sql)
{
    run_for(attempt, attempt->step, sql->data);
    haul_buffer_free(sql);
}

/* Records the attempt's step, and the steps that it has done too, and commits. */
static void
commit(haul_step_attempt *attempt, const haul_step_list *others)
{
    haul_buffer sql = {0};

    haul_journal_put_step(&sql, attempt->step);
    for (size_t i = 0; i < others->count; i++)
        haul_journal_put_step(&sql, others->items[i]);
    haul_putf(&sql, "COMMIT");
    run_buffer(attempt, &sql);
}

/* Begins a table's figures once, although its parts begin on several threads. */
static void
begin_figures(haul_restore_table *table)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

    pthread_mutex_lock(&mutex);
    if (!table->is_begun)
        haul_report_table_begin(&table->figures);
    table->is_begun = true;
    pthread_mutex_unlock(&mutex);
}

/* Empties a table so that COPY can freeze its rows, and makes the indexes that go before them. */
static void
prepare_table(haul_step_attempt *attempt)
{
    const haul_restore_table *table = attempt->step->table;
    haul_buffer sql = {0};

    haul_putf(&sql, "TRUNCATE ONLY %s; SET CONSTRAINTS ALL IMMEDIATE;", table->sql_name);

    /* With the parents locked against writers, the extension locks none of their rows. */
    for (const haul_table_claim *claim = attempt->step->claims; claim != NULL; claim = claim->next)
        if (claim->is_shared)
            haul_putf(&sql, "LOCK ONLY %s IN SHARE MODE;", claim->table->sql_name);
    run_buffer(attempt, &sql);
    for (size_t i = 0; i < table->first_indexes.count; i++)
        run_for(attempt, table->first_indexes.items[i], table->first_indexes.items[i]->sql);
}

static void
add_table_keys(haul_json *json, const void *argument)
{
    const haul_restore_table *table = argument;

    haul_json_integer(json, "indexes_first", table->first_indexes.count);
    haul_json_integer(json, "foreign_keys_first", table->first_key_count);
    haul_json_integer(json, "parts", table->part_count);
}

static void
load_table(haul_step_attempt *attempt)
{
    haul_restore_table *table = attempt->step->table;
    const haul_row_source *source = attempt->plan->task->source;
    bool freezes = haul_table_stands_alone(table);

    begin_figures(table);
    if (table->part_count > 1)
        attempt->rows = table->part_rows;
    else
    {
        if (freezes)
            prepare_table(attempt);
        if (!attempt->has_deadlocked)
            haul_transfer_rows(attempt, freezes);
    }
    if (!attempt->has_deadlocked && table->source != NULL && source->after_table != NULL)
        source->after_table(source->context, &attempt->request, attempt->rows);
    commit(attempt, &table->first_indexes);
    if (attempt->has_deadlocked)
        return;
    for (size_t i = 0; i < table->first_indexes.count; i++)
        table->first_indexes.items[i]->is_done = true;
    haul_report_table_end(&table->figures, attempt->rows);
    haul_report_table_print(&table->figures, NULL, add_table_keys, table);
}

static void
load_part(haul_step_attempt *attempt)
{
    haul_restore_table *table = attempt->step->table;

    begin_figures(table);
    attempt->request.part = attempt->step->part;
    attempt->request.part_count = table->part_count;
    haul_transfer_rows(attempt, /* freezes = */ false);
    commit(attempt, &(haul_step_list){0});
    if (!attempt->has_deadlocked)
        table->part_rows += attempt->rows;
}

/* Analyzes a table.  pg_restore does not, so an error in a user's function is only a warning. */
static void
analyze_table(haul_step_attempt *attempt)
{
    const haul_restore_table *table = attempt->step->table;
    PGconn *connection = attempt->request.target;

    /* The partitions have steps of their own.  Older servers analyze them again here. */
    bool is_alone =
        PQserverVersion(connection) >= 180000 && table->relkind == 'p' && table->rows == NULL;
    PGresult *result =
        haul_exec(connection, "ANALYZE %s%s", is_alone ? "ONLY " : "", table->sql_name);

    /* These are the errors of the connection, the transaction, the server and the system. */
    if (!haul_is_success(result) && PQstatus(connection) == CONNECTION_OK &&
        !haul_state_is(result, "08 40 53 57 58 XX"))
    {
        haul_warning("could not analyze %s: %s", table->figures.name,
                     PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
        PQclear(result);
        result = haul_exec(connection, "ROLLBACK; BEGIN");
    }
    haul_attempt_check(attempt, attempt->step, result);
    commit(attempt, &(haul_step_list){0});
}

static void
attempt_step(haul_step_attempt *attempt)
{
    const haul_restore_step *step = attempt->step;

    run_for(attempt, step, "BEGIN");
    switch (step->kind)
    {
        case HAUL_STEP_ROWS:
            load_table(attempt);
            break;
        case HAUL_STEP_PART:
            load_part(attempt);
            break;
        case HAUL_STEP_ANALYZE:
            analyze_table(attempt);
            break;
        case HAUL_STEP_LARGE_OBJECTS:
            haul_transfer_large_objects(attempt);
            commit(attempt, &(haul_step_list){0});
            break;
        case HAUL_STEP_SQL:
            run_for(attempt, step, step->sql);
            commit(attempt, &(haul_step_list){0});
            break;
        case HAUL_STEP_WAIT:
            haul_assert(false);
    }
}

void
haul_do_step(const haul_restore_plan *plan, haul_restore_step *step, int job, PGconn *connection)
{
    for (int count = 1;; count++)
    {
        haul_step_attempt attempt = {
            .request = {.table = step->table != NULL ? step->table->source : NULL,
                        .part_count = 1,
                        .job = (size_t) job,
                        .target = connection},
            .plan = plan,
            .step = step,
            .may_retry = count < MOST_ATTEMPTS};

        attempt_step(&attempt);
        if (!attempt.has_deadlocked)
            return;
        haul_run(connection, "ROLLBACK");
    }
}

/* The option that may get a failed step of a serial stage past its error, as a hint; or NULL. */
static const char *
hint_for(const haul_restore_step *step, const PGresult *result)
{
    const char *function = PQresultErrorField(result, PG_DIAG_SOURCE_FUNCTION);
    bool is_about_role =
        function != NULL && (strstr(function, "role") != NULL || strstr(function, "Owner") != NULL);

    if (haul_state_is(result, DUPLICATE_STATES))
        return "Use an empty database, or --clean.";
    if (haul_state_is(result, "3F000")) /* invalid_schema_name */
        return "As in pg_restore, --schema and --table do not create the schema.";
    if (!haul_state_is(result, "42501 42704")) /* insufficient_privilege, undefined_object */
        return NULL;
    if (haul_toc_is(step->entry, "ACL|DEFAULT ACL"))
        return "--no-acl leaves out the privileges.";
    return is_about_role && strstr(step->sql, " OWNER TO ") != NULL
               ? "--no-owner leaves the objects to the role that restores them."
               : NULL;
}

/* Runs one step of a serial stage. */
static void
run_in_order(PGconn *connection, const haul_restore_step *step)
{
    /* On a hosted server, extensions and the schema public often belong to the provider. */
    bool is_optional =
        haul_toc_is(step->entry, "COMMENT") && (haul_sql_begins(step->entry->name, "EXTENSION ") ||
                                                haul_sql_begins(step->entry->name, "SCHEMA "));
    PGresult *result = is_optional ? haul_savepoint_exec(connection, "%s", step->sql)
                                   : PQexec(connection, step->sql);

    if (is_optional && haul_state_is(result, "42501")) /* insufficient_privilege */
        haul_warning("the comment on %s is left out: %s", step->entry->name,
                     PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
    else if (hint_for(step, result) != NULL)
        haul_throw(haul_state_is(result, DUPLICATE_STATES) ? HAUL_EXIT_REFUSED : HAUL_EXIT_FAILED,
                   "%s: %s\nhint: %s", haul_step_subject(step),
                   haul_server_message(connection, result), hint_for(step, result));
    else if (!haul_is_success(result) && PQresultStatus(result) != PGRES_EMPTY_QUERY)
        haul_throw_server_error(connection, result, haul_step_subject(step));
    if (is_optional)
        haul_savepoint_end(connection, /* keep = */ haul_is_success(result));
    PQclear(result);
}

static size_t
count_semicolons(const char *sql)
{
    size_t count = 0;

    for (; (sql = strchr(sql, ';')) != NULL; sql++)
        count++;
    return count;
}

/* Does one transaction of a serial stage, and returns the position after its last step. */
static size_t
do_batch(const haul_restore_plan *plan, haul_restore_stage stage, PGconn *connection, size_t first)
{
    bool is_last = stage == HAUL_STAGE_CLOSE;
    haul_buffer records = {0};
    size_t statements = 0;
    size_t end = first;

    haul_run(connection, "BEGIN");

    /* The journal goes first, so that the archive's event triggers never see it. */
    if (is_last)
        haul_journal_drop(connection);
    for (; end < plan->steps.count && (is_last || statements < STATEMENTS_PER_TRANSACTION); end++)
    {
        const haul_restore_step *step = plan->steps.items[end];

        if (step->stage != stage || step->is_done)
            continue;
        run_in_order(connection, step);
        statements += count_semicolons(step->sql);
        if (!is_last)
            haul_journal_put_step(&records, step);
    }
    haul_putf(&records, "COMMIT");
    haul_run(connection, "%s", records.data);
    haul_buffer_free(&records);
    for (size_t i = first; i < end; i++)
        if (plan->steps.items[i]->stage == stage)
            plan->steps.items[i]->is_done = true;
    return end;
}

void
haul_do_in_order(const haul_restore_plan *plan, haul_restore_stage stage, PGconn *connection)
{
    size_t next = 0;

    do
        next = do_batch(plan, stage, connection, next);
    while (next < plan->steps.count);
}
