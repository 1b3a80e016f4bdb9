/*
 * steps.c: asks haul.last_steps() after each COPY, and adds up the rows that describe the same
 * work.
 */
#include "cli/send/steps.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

typedef struct step
{
    char *words; /* the step, its object, the method and the reason */
    int64_t rows;
    double milliseconds;
    bool timed;
} step;

static bool collecting;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static step *steps;
static size_t step_count;
static uint64_t statements;

/* The function must be the extension's own: anybody may have a schema of that name. */
static const char available_sql[] =
    "SELECT FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_namespace n ON n.oid = pronamespace"
    "   JOIN pg_catalog.pg_depend d ON d.objid = p.oid AND d.classid = p.tableoid AND deptype = 'e'"
    "   JOIN pg_catalog.pg_extension e ON e.oid = refobjid AND extname = 'pg_haul'"
    " WHERE nspname = 'haul' AND proname = 'last_steps'"
    "   AND pg_catalog.has_schema_privilege(n.oid, 'USAGE')"
    "   AND pg_catalog.has_function_privilege(p.oid, 'EXECUTE')";

static const char steps_sql[] =
    "SELECT pg_catalog.concat(step, ' ' || object, ': ', method, ' (' || reason || ')'),"
    "   rows, milliseconds FROM haul.last_steps()";

void
haul_steps_begin(PGconn *connection)
{
    const char *obstacle = NULL;

    if (!haul_has_extension(connection))
        obstacle = "the server does not run COPY through the pg_haul extension";
    else if (haul_run(connection, "%s", available_sql) == 0)
        obstacle = "this database lacks haul.last_steps(), which CREATE EXTENSION pg_haul or "
                   "ALTER EXTENSION pg_haul UPDATE adds";
    if (obstacle != NULL)
        haul_say("--verbose has no steps to show: %s", obstacle);
    collecting = obstacle == NULL;
}

/* The step with those words, which is added if it is new.  Statements tend to repeat one order. */
static step *
find_step(const char *words)
{
    static size_t next;

    for (size_t tried = 0; tried < step_count; tried++)
    {
        step *candidate = &steps[next++ % step_count];

        if (strcmp(candidate->words, words) == 0)
            return candidate;
    }
    steps = haul_resize(steps, step_count + 1, sizeof(step));
    steps[step_count] = (step){.words = haul_string("%s", words)};
    return &steps[step_count++];
}

void
haul_steps_collect(PGconn *connection)
{
    PGresult *result;

    if (!collecting)
        return;
    result = haul_query(connection, steps_sql, 0);
    pthread_mutex_lock(&mutex);
    statements++;
    for (int row = 0; row < PQntuples(result); row++)
    {
        step *sum = find_step(PQgetvalue(result, row, 0));

        sum->rows += haul_number_at(result, row, 1);
        sum->milliseconds += strtod(PQgetvalue(result, row, 2), NULL);
        sum->timed |= !PQgetisnull(result, row, 2);
    }
    pthread_mutex_unlock(&mutex);
    PQclear(result);
}

void
haul_steps_print(void)
{
    if (collecting)
        haul_say("the steps of %" PRIu64 " COPY statement%s:", statements, haul_plural(statements));
    for (const step *sum = steps; sum < steps + step_count; sum++)
    {
        char *time = sum->timed ? haul_string(", %.1f ms", sum->milliseconds) : NULL;

        haul_say("  %s, %" PRId64 " row%s%s", sum->words, sum->rows,
                 haul_plural((uint64_t) sum->rows), time != NULL ? time : "");
        free(time);
    }
}
