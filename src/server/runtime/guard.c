/*
 * guard.c: runs a clean-up however a call ends.
 *
 * PG_ENSURE_ERROR_CLEANUP does nearly this, but fails if the guarded code registers an exit
 * callback of its own, which a trigger or function can.
 */
#include "postgres.h"

#include "storage/ipc.h"
#include "storage/lwlock.h"

#include "server/runtime/errors.h"
#include "server/runtime/guard.h"

/* One call of haul_run_guarded(), on its stack. */
typedef struct guard
{
    void (*clean_up)(void *);
    void *argument;
    struct guard *outer;
    haul_guarded_resource *resources;
    haul_statement_threads threads;
} guard;

static guard *innermost_guard;

static void
clean_up_innermost(void)
{
    guard *ending = innermost_guard;

    innermost_guard = ending->outer;
    haul_threads_stop(&ending->threads);
    ending->clean_up(ending->argument);
    for (haul_guarded_resource *next = ending->resources; next != NULL; next = next->next)
        next->release(next->owner);
    if (ending->threads.has_helpers)
        haul_helpers_destroy(&ending->threads.helpers);
}

static guard *
current_guard(void)
{
    if (innermost_guard == NULL)
        elog(ERROR, "helper threads are wanted outside haul_run_guarded()");
    return innermost_guard;
}

haul_statement_threads *
haul_guarded_threads(void)
{
    return &current_guard()->threads;
}

void
haul_guard_resource(haul_guarded_resource *resource)
{
    resource->next = current_guard()->resources;
    current_guard()->resources = resource;
}

void
haul_release_resource(haul_guarded_resource *resource)
{
    haul_guarded_resource **link = &current_guard()->resources;

    while (*link != NULL && *link != resource)
        link = &(*link)->next;
    if (*link == NULL)
        elog(ERROR, "a resource has outlived its call of haul_run_guarded()");
    *link = resource->next;
    resource->release(resource->owner);
}

/*
 * The exit callback.  The backend exits from inside the guarded calls, so their stack frames are
 * still there.
 */
static void
clean_up_at_exit(int code pg_attribute_unused(), Datum argument pg_attribute_unused())
{
    while (innermost_guard != NULL)
        clean_up_innermost();
}

/*
 * Takes the exit callback off the server's list.  The server refuses, with an error, if the
 * statement has since registered a lasting callback, as pg_backup_start() does.  Ours then stays in
 * the list, where it does no harm, so the callers drop that error.
 */
static void
withdraw_exit_callback(void *unused)
{
    cancel_before_shmem_exit(clean_up_at_exit, 0);
}

/*
 * Exit callbacks run newest first, and some of the server's abort the transaction.  So ours is
 * registered afresh for each outermost call, rather than once for the backend.
 */
void
haul_run_guarded(void (*run)(void *), void (*clean_up)(void *), void *argument)
{
    guard entry = {.clean_up = clean_up, .argument = argument, .outer = innermost_guard};
    MemoryContext context = CurrentMemoryContext;

    if (entry.outer == NULL)
        before_shmem_exit(clean_up_at_exit, 0);
    innermost_guard = &entry;
    PG_TRY();
    {
        run(argument);
    }
    PG_CATCH();
    {
        ErrorData *error;

        /*
         * The error may have left a page locked, and joining a thread can take a while.  Without
         * HAUL_PAGE_LOCKS_ARE_LWLOCKS, the page's other users have to wait for that.
         */
        LWLockReleaseAll();
        clean_up_innermost();
        if (entry.outer != NULL)
            PG_RE_THROW();
        MemoryContextSwitchTo(context);
        error = CopyErrorData();
        FlushErrorState();
        (void) haul_hold_error(withdraw_exit_callback, NULL);
        ReThrowError(error);
    }
    PG_END_TRY();
    Assert(innermost_guard == &entry);
    clean_up_innermost();
    if (entry.outer == NULL)
        (void) haul_hold_error(withdraw_exit_callback, NULL);
}
