/*
 * hook.c: the library's entry, and the hooks through which it sees COPY and the executor.
 *
 * A hook that runs a statement itself hides it from every hook installed before it, which may be
 * an auditor's.  So pg_haul takes a COPY only if it is the innermost hook, or is told to.  The
 * executor's hook always calls the earlier one, so its place does not matter.
 *
 * Citus is the exception.  It refuses to start unless its own hook is the innermost, and that hook
 * has no interest in a COPY of a table that Citus does not manage.  So pg_haul loads Citus first,
 * and takes such a COPY from just outside it.
 */
#include "postgres.h"

#include <dlfcn.h>

#include "access/xact.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/memutils.h"
#include "utils/varlena.h"

#include "server/copy/from/copy_from.h"
#include "server/copy/managed.h"
#include "server/copy/options.h"
#include "server/copy/report.h"
#include "server/copy/stats.h"
#include "server/copy/to/copy_to.h"
#include "server/foreign_key/timing.h"
#include "server/insert/insert.h"
#include "server/runtime/fault.h"
#include "server/runtime/settings.h"
#include "server/runtime/threads.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

static ProcessUtility_hook_type earlier_hook;
static ExecutorRun_hook_type next_executor_run; /* the earlier hook, or the server's function */

#define CITUS_LIBRARY "citus"

/* The hook's arguments. */
typedef struct utility_call
{
    PlannedStmt *planned;
    const char *query;
    bool read_only_tree;
    ProcessUtilityContext context;
    ParamListInfo parameters;
    QueryEnvironment *environment;
    DestReceiver *destination;
    QueryCompletion *completion;
} utility_call;

/* Gives the statement to the earlier hook, or to the server. */
static void
pass_on(const utility_call *call)
{
    ProcessUtility_hook_type next = earlier_hook != NULL ? earlier_hook : standard_ProcessUtility;

    next(call->planned, call->query, call->read_only_tree, call->context, call->parameters,
         call->environment, call->destination, call->completion);
}

/* A library's name without its folder and suffix. */
static char *
library_name(const char *path)
{
    const char *name = last_dir_separator(path);

    name = name != NULL ? name + 1 : path;
    return pnstrdup(name, strcspn(name, "."));
}

/* The library that holds the earlier hook, as shared_preload_libraries would name it. */
static const char *
earlier_library(void)
{
    Dl_info found;

    if (dladdr((void *) earlier_hook, &found) == 0 || found.dli_fname == NULL)
        return "unknown";
    return library_name(found.dli_fname);
}

/* Adds the hint on how to load pg_haul beside the earlier hook.  For use within ereport(). */
static int
explain_load_order(void)
{
    return errhint("List pg_haul first in shared_preload_libraries, or set pg_haul.bypass_hooks = "
                   "on to run COPY without \"%s\" seeing it.",
                   earlier_library());
}

/* Why the settings or another hook keep pg_haul from running any COPY, or HAUL_SERVED. */
static haul_reason
reason_to_stand_aside(void)
{
    static bool warned;

    if (!haul_setting.allow)
        return HAUL_REASON_FORBIDDEN;
    if (!haul_setting.enabled)
        return HAUL_REASON_DISABLED;
    if (!haul_setting.behind_hook || haul_setting.bypass_hooks)
        return HAUL_SERVED;

    if (!warned)
        ereport(WARNING, errcode(ERRCODE_WARNING),
                errmsg("pg_haul is loaded behind another extension's hook, that of \"%s\", and "
                       "leaves COPY to the server",
                       earlier_library()),
                explain_load_order());
    warned = true;
    return HAUL_REASON_OTHER_HOOK;
}

/* Raises the error for a statement that neither pg_haul nor stock COPY can run. */
static void
refuse_extended(haul_reason reason)
{
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("this COPY has a format or option that needs pg_haul, which cannot run it: %s",
                   haul_reason_text(reason)),
            reason == HAUL_REASON_OTHER_HOOK ? explain_load_order() : 0);
}

/* Runs the statement in its own memory context, unless there is a reason not to. */
static haul_reason
serve(utility_call *call, haul_copy_statement *statement)
{
    MemoryContext outer;
    haul_reason reason;

    check_stack_depth();

    if (haul_options_are_for_citus(statement->copy) && haul_database_has_citus())
        return HAUL_REASON_MANAGED;

    outer = MemoryContextSwitchTo(statement->steps.memory);

    /* Parse analysis scribbles on these, and stock COPY may yet need them as they were. */
    if (call->read_only_tree || statement->copy->whereClause != NULL ||
        statement->copy->query != NULL)
        statement->copy = copyObjectImpl(statement->copy);
    statement->pstate = make_parsestate(NULL);
    statement->pstate->p_sourcetext = call->query;
    statement->pstate->p_queryEnv = call->environment;

    haul_options_sort(statement);
    reason = statement->copy->is_from ? haul_copy_from(statement) : haul_copy_to(statement);
    free_parsestate(statement->pstate);
    MemoryContextSwitchTo(outer);
    if (reason != HAUL_SERVED)
        return reason;

    if (call->completion != NULL)
        SetQueryCompletion(call->completion, CMDTAG_COPY, statement->stats.rows);
    CommandCounterIncrement();
    return HAUL_SERVED;
}

/* Has stock COPY run a statement that pg_haul has declined. */
static void
hand_back(utility_call call, haul_copy_statement *statement, haul_reason reason)
{
    QueryCompletion completion = {0};

    if (haul_options_are_extended((CopyStmt *) call.planned->utilityStmt))
    {
        /* Stock COPY is to raise its own error, so it is given none of pg_haul's options. */
        if (reason == HAUL_REASON_REFUSED)
        {
            call.planned = copyObjectImpl(call.planned);
            ((CopyStmt *) call.planned->utilityStmt)->options = statement->server_options;
            pass_on(&call);
        }
        refuse_extended(reason);
    }

    if (call.completion == NULL)
        call.completion = &completion;
    pass_on(&call);
    statement->stats.rows = call.completion->nprocessed;
}

/* Runs a COPY by either path, and records the outcome even if that is an error. */
static void
run_copy(utility_call *call)
{
    MemoryContext memory =
        AllocSetContextCreate(CurrentMemoryContext, "pg_haul statement", ALLOCSET_DEFAULT_SIZES);
    haul_copy_statement *statement = MemoryContextAllocZero(memory, sizeof(*statement));
    volatile haul_reason reason = reason_to_stand_aside();

    statement->copy = (CopyStmt *) call->planned->utilityStmt;
    statement->location = call->planned->stmt_location;
    statement->length = call->planned->stmt_len;
    statement->kernel = haul_setting.kernel;
    statement->steps.memory = memory;

    PG_TRY();
    {
        if (reason == HAUL_SERVED)
            reason = serve(call, statement);
        if (reason != HAUL_SERVED)
            hand_back(*call, statement, reason);
    }
    PG_FINALLY();
    {
        haul_report_record(statement, reason);
    }
    PG_END_TRY();

    haul_report_print();
    MemoryContextDelete(memory);
}

/* The ProcessUtility_hook. */
static void
process_utility(PlannedStmt *planned, const char *query, bool read_only_tree,
                ProcessUtilityContext context, ParamListInfo parameters,
                QueryEnvironment *environment, DestReceiver *destination,
                QueryCompletion *completion)
{
    utility_call call = {planned,    query,       read_only_tree, context,
                         parameters, environment, destination,    completion};

    if (IsA(planned->utilityStmt, ConstraintsSetStmt))
        haul_timing_note((ConstraintsSetStmt *) planned->utilityStmt);
    if (IsA(planned->utilityStmt, CopyStmt))
        run_copy(&call);
    else
        pass_on(&call);
}

/* The ExecutorRun_hook.  Every query passes here, so it does no more than tell them apart. */
static void
executor_run(QueryDesc *query, ScanDirection direction, uint64 count HAUL_EXECUTE_ONCE_PARAMETER)
{
    haul_executor_call call = {.next = next_executor_run,
                               .query = query,
                               .direction = direction,
                               .count = count HAUL_EXECUTE_ONCE(.execute_once = execute_once)};

    if (query->operation == CMD_INSERT)
        haul_run_insert(&call);
    else if (haul_fills_new_table(query))
        haul_run_into_new_table(&call);
    else
        haul_run_executor(&call);
}

/* Loads Citus now, if the server is going to.  The server then finds it loaded already. */
static void
load_citus_first(void)
{
    List *libraries;
    ListCell *cell;

    if (!process_shared_preload_libraries_in_progress ||
        !SplitDirectoriesString(pstrdup(shared_preload_libraries_string), ',', &libraries))
        return;
    foreach(cell, libraries)
        if (strcmp(library_name(lfirst(cell)), CITUS_LIBRARY) == 0)
            load_file(lfirst(cell), /* restricted = */ false);
}

void
_PG_init(void)
{
    load_citus_first();
    earlier_hook = ProcessUtility_hook;

    haul_faults_init();
    haul_settings_define(earlier_hook != NULL && strcmp(earlier_library(), CITUS_LIBRARY) != 0);
    haul_threads_init();
    haul_stats_init();
    haul_timing_init();

    ProcessUtility_hook = process_utility;
    next_executor_run = ExecutorRun_hook != NULL ? ExecutorRun_hook : standard_ExecutorRun;
    ExecutorRun_hook = executor_run;
}
