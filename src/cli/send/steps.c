/*
 * steps.c: asks haul.last_steps() after each COPY, and adds up the rows that describe the same
 * work.
 */
#include "cli/send/steps.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct step_sum
{
    char *description; /* the step, its object, the method and the reason */
    int64_t rows;
    double milliseconds;
    bool timed;
} step_sum;

struct haul_step_totals
{
    step_sum *sums; /* in order of first appearance */
    size_t count;
    size_t next; /* modulo count, the sum after the one that was last found */
    uint64_t statements;
};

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
haul_step_totals_clear(haul_step_totals *steps)
{
    for (size_t i = 0; i < steps->count; i++)
        free(steps->sums[i].description);
    free(steps->sums);
    *steps = (haul_step_totals){0};
}

static void
release_steps(void *steps)
{
    haul_step_totals_clear(steps);
    free(steps);
}

bool
haul_has_last_steps(PGconn *connection)
{
    return haul_run(connection, "%s", available_sql) > 0;
}

haul_step_totals *
haul_step_totals_create(PGconn *connection, bool has_extension)
{
    haul_step_totals *steps;

    if (!has_extension || !haul_has_last_steps(connection))
    {
        haul_notice_always("--verbose has no steps to show: %s",
                           has_extension
                               ? "this database lacks haul.last_steps(), which CREATE EXTENSION "
                                 "pg_haul or ALTER EXTENSION pg_haul UPDATE adds"
                               : "the server does not run COPY through the pg_haul extension");
        return NULL;
    }
    steps = haul_alloc(1, sizeof(*steps));
    haul_resource_remember(steps, release_steps);
    return steps;
}

/*
 * Finds or adds the sum of that description.  Statements tend to repeat their steps in one order.
 */
static step_sum *
find_sum(haul_step_totals *steps, const char *description)
{
    for (size_t tried = 0; tried < steps->count; tried++)
    {
        step_sum *candidate = &steps->sums[steps->next++ % steps->count];

        if (strcmp(candidate->description, description) == 0)
            return candidate;
    }
    steps->sums = haul_resize(steps->sums, steps->count + 1, sizeof(step_sum));
    steps->sums[steps->count] = (step_sum){.description = haul_string("%s", description)};
    return &steps->sums[steps->count++];
}

void
haul_step_totals_collect(haul_step_totals *steps, PGconn *connection)
{
    PGresult *result = haul_query(connection, steps_sql, 0);

    steps->statements++;
    for (int row = 0; row < PQntuples(result); row++)
    {
        step_sum *sum = find_sum(steps, PQgetvalue(result, row, 0));

        sum->rows += haul_number_at(result, row, 1);
        sum->milliseconds += strtod(PQgetvalue(result, row, 2), NULL);
        sum->timed |= !PQgetisnull(result, row, 2);
    }
    PQclear(result);
}

void
haul_step_totals_print(const haul_step_totals *steps)
{
    haul_notice_always("the steps of %" PRIu64 " COPY statement%s:", steps->statements,
                       haul_plural(steps->statements));
    for (size_t i = 0; i < steps->count; i++)
    {
        const step_sum *sum = &steps->sums[i];
        char *time = sum->timed ? haul_string(", %.1f ms", sum->milliseconds) : NULL;

        haul_notice_always("  %s, %" PRId64 " row%s%s", sum->description, sum->rows,
                           haul_plural((uint64_t) sum->rows), time != NULL ? time : "");
        free(time);
    }
}
