/*
 * command.c: "pg_haul pgbench-init", which takes the place of "pgbench -i".
 *
 * Steps that only run statements are sent together, as one libpq pipeline, and timed by when their
 * results arrive.  The pipeline has a single synchronisation point, at its end, so that the server
 * skips everything after an error.  COPY cannot be in a pipeline, so a generate step ends one.
 *
 * A generate step may do the work of the steps that add keys.  Those are then still announced and
 * listed in their places, but have no statements.
 */
#include "cli/commands/commands.h"
#include "cli/common/json.h"
#include "cli/commands/pgbench/pgbench.h"
#include "cli/common/progress.h"

#include <inttypes.h>
#include <pwd.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

/* The steps that -I can name; compare runInitSteps() in pgbench. */
static const struct step_kind
{
    char letter;
    const char *name; /* in the closing line, which scripts read: these are pgbench's words */
    const char *announcement;
    haul_pgbench_script *script; /* NULL for a generate step */
} step_kinds[] = {
    {'d', "drop tables", "dropping old tables", haul_pgbench_drop},
    {'t', "create tables", "creating tables", haul_pgbench_create},
    {'g', "client-side generate", "generating data", NULL},
    {'G', "server-side generate", "generating data", NULL},
    {'v', "vacuum", "vacuuming", haul_pgbench_vacuum},
    {'p', "primary keys", "creating primary keys", haul_pgbench_primary_keys},
    {'f', "foreign keys", "creating foreign keys", haul_pgbench_foreign_keys},
};

typedef struct step
{
    const struct step_kind *kind; /* NULL ends a list of steps */
    size_t statement_count;       /* how many results the step has in the pipeline */
    bool is_done;                 /* by a generate step before it */
    double seconds;
} step;

typedef struct options
{
    haul_pgbench run;
    const char *steps; /* their letters */
    bool initialize;
    bool no_vacuum;
    bool foreign_keys;
} options;

#define FIELD(name) offsetof(options, name)
static const haul_flag flags[] = {
    {"initialize", 'i', HAUL_FLAG_SWITCH, FIELD(initialize), NULL, "accepted, and does nothing"},
    {"init-steps", 'I', HAUL_FLAG_TEXT, FIELD(steps), "STEPS",
     "steps to run, from dtgGvpf (default dtgvp)"},
    {"scale", 's', HAUL_FLAG_COUNT, FIELD(run.scale), "NUM",
     "branches, each with 100,000 accounts (default 1)"},
    {"fillfactor", 'F', HAUL_FLAG_COUNT, FIELD(run.fillfactor), "NUM",
     "the tables' fill factor (default 100)"},
    {"no-vacuum", 'n', HAUL_FLAG_SWITCH, FIELD(no_vacuum), NULL, "leave out step v"},
    {"foreign-keys", 0, HAUL_FLAG_SWITCH, FIELD(foreign_keys), NULL, "add step f"},
    {"partitions", 0, HAUL_FLAG_COUNT, FIELD(run.partitions), "NUM",
     "divide pgbench_accounts into this many partitions"},
    {"partition-method", 0, HAUL_FLAG_TEXT, FIELD(run.partition_method), "range|hash",
     "how to divide it (default range)"},
    {"unlogged-tables", 0, HAUL_FLAG_SWITCH, FIELD(run.unlogged), NULL,
     "create the tables unlogged"},
    {"tablespace", 0, HAUL_FLAG_TEXT, FIELD(run.tablespace), "NAME", "where to create the tables"},
    {"index-tablespace", 0, HAUL_FLAG_TEXT, FIELD(run.index_tablespace), "NAME",
     "where to create the indexes"},
    {"wire", 0, HAUL_FLAG_CHOICE, FIELD(run.wire), "binary|text|hex",
     "make the rows of step g here, and send them in this form"},
    {0}};

static void
check_range(const char *flag, int64_t value, int64_t least, int64_t most)
{
    if (value < least || value > most)
        haul_throw_usage("%s must be from %" PRId64 " to %" PRId64, flag, least, most);
}

/* Refuses options that pgbench refuses, and settles the method of partitioning. */
static void
check_options(haul_pgbench *run)
{
    const char *method = run->partition_method;

    check_range("-s/--scale", run->scale, 1, INT32_MAX);
    check_range("-F/--fillfactor", run->fillfactor, 10, 100);
    check_range("--partitions", run->partitions, 0, INT32_MAX);
    if (method != NULL && strcasecmp(method, "range") != 0 && strcasecmp(method, "hash") != 0)
        haul_throw_usage("--partition-method must be range or hash, not \"%s\"", method);
    if (method != NULL && run->partitions == 0)
        haul_throw_usage("--partition-method needs --partitions");
    if (run->partitions > 0)
        run->partition_method =
            method != NULL && strcasecmp(method, "hash") == 0 ? "hash" : "range";
}

static const struct step_kind *
find_step_kind(char letter)
{
    for (size_t i = 0; i < haul_lengthof(step_kinds); i++)
        if (step_kinds[i].letter == letter)
            return &step_kinds[i];
    haul_throw_usage("-I/--init-steps has no step \"%c\"; the steps are dtgGvpf", letter);
}

/*
 * Lists the steps to run, from malloc.  There is room for --foreign-keys' step and the list's end.
 */
static step *
plan_steps(const options *given)
{
    step *steps = haul_alloc(strlen(given->steps) + 2, sizeof(step));
    size_t count = 0;

    if (given->steps[0] == '\0')
        haul_throw_usage("-I/--init-steps names no step");
    for (const char *letter = given->steps; *letter != '\0'; letter++)
        if (*letter != ' ' && !(*letter == 'v' && given->no_vacuum))
            steps[count++].kind = find_step_kind(*letter);
    if (given->foreign_keys && strchr(given->steps, 'f') == NULL)
        steps[count].kind = find_step_kind('f');
    return steps;
}

/*
 * Takes the result of one statement in the pipeline, and the NULL after it.  Throws if the
 * statement has failed.  The caller clears the result.
 */
static PGresult *
receive_result(PGconn *connection)
{
    PGresult *result = haul_check_result(connection, PQgetResult(connection));

    PQclear(PQgetResult(connection));
    return result;
}

/*
 * Queues a step's statements as one transaction, and a request for their results.  VACUUM cannot
 * run in a transaction block, so an empty one follows it instead.  That ends the pipeline's
 * implicit block, in which a second VACUUM could not run.
 */
static void
send_step(haul_pgbench *run, step *current)
{
    bool is_vacuum = current->kind->script == haul_pgbench_vacuum;

    if (current->is_done)
        return;
    run->statements_sent = 0;
    if (!is_vacuum)
        haul_pgbench_send(run, "BEGIN");
    current->kind->script(run);
    if (is_vacuum)
        haul_pgbench_send(run, "BEGIN");
    haul_pgbench_send(run, "COMMIT");
    current->statement_count = run->statements_sent;
    haul_check_libpq(run->connection, PQsendFlushRequest(run->connection));
}

/* Returns the seconds since *clock, and sets it to now. */
static double
lap(double *clock)
{
    double before = *clock;

    *clock = haul_now();
    return *clock - before;
}

/* Whether a step adds keys. */
static bool
adds_keys(const step *current)
{
    return current->kind->script == haul_pgbench_primary_keys ||
           current->kind->script == haul_pgbench_foreign_keys;
}

/*
 * Runs a generate step, and offers it the keys that the next steps add.  That needs new tables,
 * which have no keys yet, and no other steps in between but VACUUM.  It also needs that VACUUM,
 * since building an index is what otherwise records the tables' sizes in pg_class.
 */
static void
generate(haul_pgbench *run, step *current, const PGresult *facts, bool has_new_tables)
{
    haul_buffer keys = {0};
    step *end = current + 1;
    bool vacuums = false;

    run->script = &keys;
    for (; has_new_tables && end->kind != NULL; end++)
        if (adds_keys(end))
            end->kind->script(run);
        else if (end->kind->script == haul_pgbench_vacuum)
            vacuums = true;
        else
            break;
    run->script = NULL;

    if (haul_pgbench_generate(run, facts, current->kind->letter == 'G', vacuums ? keys.data : NULL))
        for (step *later = current + 1; later < end; later++)
            later->is_done = adds_keys(later);
    haul_buffer_free(&keys);
}

/* Runs steps up to and including the next generate step, and returns the one after them. */
static step *
run_some_steps(haul_pgbench *run, step *first)
{
    PGconn *connection = run->connection;
    double clock = haul_now();
    PGresult *facts = NULL;
    step *end = first;

    haul_check_libpq(connection, PQenterPipelineMode(connection));
    for (; end->kind != NULL && end->kind->script != NULL; end++)
        send_step(run, end);
    if (end->kind != NULL)
        haul_pgbench_send(run, "%s", haul_pgbench_facts_sql);
    haul_check_libpq(connection, PQpipelineSync(connection));

    for (step *current = first; current < end; current++)
    {
        (void) fprintf(stderr, "%s...\n", current->kind->announcement);
        for (size_t i = 0; i < current->statement_count; i++)
            PQclear(receive_result(connection));
        current->seconds = lap(&clock);
    }
    if (end->kind != NULL)
        facts = receive_result(connection);
    PQclear(PQgetResult(connection)); /* the synchronisation point */
    haul_check_libpq(connection, PQexitPipelineMode(connection));
    if (end->kind == NULL)
        return end;

    (void) fprintf(stderr, "%s...\n", end->kind->announcement);
    generate(run, end, facts, end > first && end[-1].kind->script == haul_pgbench_create);
    PQclear(facts);
    end->seconds = lap(&clock);
    return end + 1;
}

static void
print_json(const haul_pgbench *run, const step *steps, double total)
{
    haul_json json = haul_json_begin(stdout);

    haul_json_integer(&json, "scale", run->scale);
    haul_json_string(&json, "generated", run->generated);
    haul_json_real(&json, "seconds", total);
    haul_json_open(&json, "steps", '[');
    for (; steps->kind != NULL; steps++)
    {
        haul_json_open(&json, NULL, '{');
        haul_json_string(&json, "name", steps->kind->name);
        haul_json_real(&json, "seconds", steps->seconds);
        haul_json_close(&json, '}');
    }
    haul_json_close(&json, ']');
    haul_json_end(&json);
}

/* Prints pgbench's closing line and, under --json, the same as JSON. */
static void
print_summary(const haul_pgbench *run, const step *steps)
{
    haul_buffer times = {0};
    double total = 0;

    haul_put(&times, "", 0);
    for (const step *current = steps; current->kind != NULL; current++)
    {
        haul_putf(&times, "%s%s %.2f s", current == steps ? "" : ", ", current->kind->name,
                  current->seconds);
        total += current->seconds;
    }
    (void) fprintf(stderr, "done in %.2f s (%s).\n", total, times.data);
    haul_buffer_free(&times);
    if (haul_json_wanted)
        print_json(run, steps, total);
}

/* The database that pgbench takes when none is named.  Unlike psql, pgbench ignores -U for this. */
static const char *
default_database(void)
{
    static const char *const variables[] = {"PGDATABASE", "PGUSER"};
    const struct passwd *account = getpwuid(geteuid());

    for (size_t i = 0; i < haul_lengthof(variables); i++)
    {
        const char *value = getenv(variables[i]);

        if (value != NULL && *value != '\0')
            return value;
    }
    return account != NULL ? haul_string("%s", account->pw_name) : NULL;
}

haul_exit
haul_pgbench_command(int argc, char **argv)
{
    options given = {.run = {.scale = 1, .fillfactor = 100}, .steps = "dtgvp"};
    haul_pgbench *run = &given.run;
    haul_login login = {0};
    const haul_flag_group groups[] = {
        {"Tables", flags, &given}, {"Connection", haul_login_flags, &login}, {0}};
    const haul_usage usage = {
        "pgbench-init [OPTION]... [DBNAME]",
        "Drops, creates and fills pgbench's tables, as \"pgbench -i\" does.  The steps are\n"
        "d (drop), t (create), g (generate), G (generate on the server), v (vacuum),\n"
        "p (primary keys) and f (foreign keys).",
        groups,
        "  pg_haul pgbench-init -s 100 bench\n"
        "  pg_haul pgbench-init -s 1000 --partitions 16 --foreign-keys -h db.example.com bench\n"};
    haul_strings names = haul_parse_flags(&usage, argc, argv);
    step *steps;

    if (names.count + (login.dbname != NULL) > 1)
        haul_throw_usage("more than one database was named");
    if (names.count == 1)
        login.dbname = names.items[0];
    if (login.dbname == NULL)
        login.dbname = default_database();
    check_options(run);
    steps = plan_steps(&given);

    run->connection = haul_connect(&login);
    if (run->wire == HAUL_PGBENCH_HEX && PQserverVersion(run->connection) < 160000)
        haul_throw_usage("--wire hex needs PostgreSQL 16 or later");
    for (step *next = steps; next->kind != NULL;)
        next = run_some_steps(run, next);
    haul_disconnect(run->connection);

    print_summary(run, steps);
    free(steps);
    return HAUL_EXIT_OK;
}
