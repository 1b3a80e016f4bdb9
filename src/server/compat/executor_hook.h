/*
 * executor_hook.h: the arguments of ExecutorRun_hook, which lost its last one in PostgreSQL 18.
 */
#ifndef HAUL_SERVER_COMPAT_EXECUTOR_HOOK_H
#define HAUL_SERVER_COMPAT_EXECUTOR_HOOK_H

#include "executor/executor.h"

/* One call of the hook, and the function to which it has to be passed on. */
typedef struct haul_executor_call
{
    ExecutorRun_hook_type next;
    QueryDesc *query;
    ScanDirection direction;
    uint64 count;
    bool execute_once;
} haul_executor_call;

/* What follows `count` in the hook's parameters, and in its arguments. */
#if PG_VERSION_NUM >= 180000
#define HAUL_EXECUTE_ONCE_PARAMETER
#define HAUL_EXECUTE_ONCE(value)
#else
#define HAUL_EXECUTE_ONCE_PARAMETER , bool execute_once
#define HAUL_EXECUTE_ONCE(value) , value
#endif

/* Runs the query, through the earlier hook if there is one. */
static inline void
haul_run_executor(const haul_executor_call *call)
{
    call->next(call->query, call->direction, call->count HAUL_EXECUTE_ONCE(call->execute_once));
}

#endif
