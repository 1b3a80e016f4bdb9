/*
 * fault.c: the setting pg_haul.fault and its actions.  Empty in an ordinary build.
 */
#include "postgres.h"

#include "server/runtime/fault.h"

#ifdef HAUL_FAULTS

#include <signal.h>

#include "miscadmin.h"
#include "utils/guc.h"

#define SLEEP_MS 200

typedef struct action
{
    const char *name;
    void (*act)(const char *point);
} action;

typedef struct fault
{
    char point[NAMEDATALEN];
    const action *action; /* NULL: there is no fault */
    long visit;
} fault;

static char *setting;
static fault armed;
static long visits;

static void
raise_error(const char *point)
{
    elog(ERROR, "fault injected at \"%s\"", point);
}

static void
raise_disk_full(const char *point)
{
    ereport(ERROR, errcode(ERRCODE_DISK_FULL), errmsg("full disk injected at \"%s\"", point));
}

static void
sleep_awhile(const char *point pg_attribute_unused())
{
    for (int slept = 0; slept < SLEEP_MS; slept++)
    {
        pg_usleep(1000);
        CHECK_FOR_INTERRUPTS();
    }
}

static void
kill_backend(const char *point pg_attribute_unused())
{
    kill(MyProcPid, SIGKILL);
}

static void
stop_backend(const char *point pg_attribute_unused())
{
    kill(MyProcPid, SIGSTOP);
}

static const action actions[] = {
    {"error", raise_error}, {"disk_full", raise_disk_full}, {"sleep", sleep_awhile},
    {"stop", stop_backend}, {"kill", kill_backend},
};

/* Reads point:action:count, or an empty text for no fault. */
static bool
parse_fault(const char *text, fault *result)
{
    char name[NAMEDATALEN];
    int end = 0;

    memset(result, 0, sizeof(*result));
    if (sscanf(text, "%63[^:]:%63[^:]:%ld%n", result->point, name, &result->visit, &end) != 3)
        return text[0] == '\0';
    for (size_t i = 0; i < lengthof(actions); i++)
        if (strcmp(actions[i].name, name) == 0)
            result->action = &actions[i];
    return result->action != NULL && text[end] == '\0' && result->visit >= 0;
}

static bool
check_fault(char **text, void **extra pg_attribute_unused(), GucSource source pg_attribute_unused())
{
    fault parsed;

    if (parse_fault(*text, &parsed))
        return true;
    GUC_check_errdetail("Expected point:action:count.");
    return false;
}

static void
assign_fault(const char *text, void *extra pg_attribute_unused())
{
    parse_fault(text, &armed);
    visits = 0;
}

void
haul_faults_init(void)
{
    DefineCustomStringVariable("pg_haul.fault", "Makes a point in pg_haul fail, for tests.", NULL,
                               &setting, "", PGC_SUSET, GUC_NOT_IN_SAMPLE, check_fault,
                               assign_fault, NULL);
}

void
haul_fault_visit(const char *point)
{
    if (armed.action == NULL || strcmp(point, armed.point) != 0)
        return;
    if (++visits == armed.visit || armed.visit == 0)
        armed.action->act(point);
}

#endif
