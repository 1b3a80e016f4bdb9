/*
 * first_hook.c: an extension that treats its neighbours as Citus does, for the tests.
 *
 * It stops the server from starting unless its hook is the innermost.  It takes each COPY into a
 * table named "shell", and has the server store the rows in the table "shard".
 */
#include "postgres.h"

#include "executor/executor.h"
#include "tcop/utility.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

static void
redirect_copy(PlannedStmt *planned, const char *query, bool read_only_tree,
              ProcessUtilityContext context, ParamListInfo parameters,
              QueryEnvironment *environment, DestReceiver *destination, QueryCompletion *completion)
{
    if (IsA(planned->utilityStmt, CopyStmt))
    {
        RangeVar *table;

        planned = copyObjectImpl(planned);
        table = ((CopyStmt *) planned->utilityStmt)->relation;
        if (table != NULL && strcmp(table->relname, "shell") == 0)
            table->relname = pstrdup("shard");
    }
    standard_ProcessUtility(planned, query, read_only_tree, context, parameters, environment,
                            destination, completion);
}

void
_PG_init(void)
{
    if (ProcessUtility_hook != NULL || ExecutorRun_hook != NULL)
        elog(ERROR, "another library has set a hook");
    ProcessUtility_hook = redirect_copy;
}
