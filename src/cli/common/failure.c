/*
 * failure.c: each thread's stack of catch points and of remembered resources, and the one place
 * where a failure is printed.
 */
#include "cli/common/failure.h"

#include "cli/common/interrupt.h"
#include "cli/common/json.h"

#include <inttypes.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

/* A load has one resource for each connection, and fewer than thirty others. */
#define MOST_RESOURCES (HAUL_MAX_CONNECTIONS + 64)

#define CAUSE_BYTES 768

/* One running call of haul_try(). */
typedef struct catch_point
{
    struct catch_point *outer;
    haul_failure *failure;
    sigjmp_buf jump;
} catch_point;

typedef struct remembered
{
    void *resource;
    void (*release)(void *resource);
    const catch_point *owner;
} remembered;

static _Thread_local catch_point *innermost;
static _Thread_local remembered resources[MOST_RESOURCES]; /* oldest first */
static _Thread_local size_t resource_count;
static _Thread_local char worded_cause[CAUSE_BYTES];
static _Thread_local bool cause_is_damage;
static _Atomic int unwinding_threads;

/* Held while a failure is filled in.  A thread that prints one takes this and never unlocks it. */
static pthread_mutex_t failure_mutex = PTHREAD_MUTEX_INITIALIZER;

/* ---- Resources ---- */

void
haul_resource_remember(void *resource, void (*release)(void *resource))
{
    haul_assert(resource_count < MOST_RESOURCES);
    if (innermost != NULL)
        resources[resource_count++] = (remembered){resource, release, innermost};
}

void *
haul_resource_keep(void *memory)
{
    haul_resource_remember(memory, free);
    return memory;
}

/* Removes the resource from the thread's list.  Returns its entry, zeroed if it had none. */
static remembered
take_resource(const void *resource)
{
    for (size_t i = resource_count; i-- > 0;)
        if (resources[i].resource == resource)
        {
            remembered entry = resources[i];

            memmove(&resources[i], &resources[i + 1], (--resource_count - i) * sizeof(entry));
            return entry;
        }
    return (remembered){0};
}

void
haul_resource_forget(void *resource)
{
    take_resource(resource);
}

void
haul_resource_release(void *resource)
{
    remembered entry = take_resource(resource);

    haul_assert(entry.release != NULL);
    entry.release(resource);
}

/* ---- Catching ---- */

/* Releases the resources of the innermost catch point, and removes it from the stack. */
static catch_point *
pop_catch_point(void)
{
    catch_point *point = innermost;

    while (resource_count > 0 && resources[resource_count - 1].owner == point)
        haul_resource_release(resources[resource_count - 1].resource);
    innermost = point->outer;
    return point;
}

bool
haul_try(void (*work)(void *argument), void *argument, haul_failure *failure)
{
    catch_point point = {.outer = innermost, .failure = failure};

    if (sigsetjmp(point.jump, 0) != 0)
        return false;
    innermost = &point;
    work(argument);
    pop_catch_point();
    return true;
}

haul_failure *
haul_current_failure(void)
{
    return innermost != NULL ? innermost->failure : NULL;
}

bool
haul_failure_is_pending(void)
{
    return innermost != NULL && innermost->failure->status != HAUL_EXIT_OK;
}

bool
haul_failure_is_unwinding(void)
{
    return unwinding_threads > 0;
}

void
haul_check_failure(void)
{
    catch_point *point;

    if (!haul_failure_is_pending())
        return;
    unwinding_threads++;
    point = pop_catch_point();
    unwinding_threads--;
    siglongjmp(point->jump, 1);
}

void
haul_exit_with_failure(haul_failure *failure)
{
    haul_interrupt_yield();
    pthread_mutex_lock(&failure_mutex);

    /* This lock is never released either, so that no progress line is drawn after the error. */
    flockfile(stderr);
    haul_print_message("error: ", failure->message);
    if (failure->epilogue[0] != '\0')
        haul_print_message("", failure->epilogue);
    if (haul_json_wanted)
    {
        haul_json json = haul_json_begin(haul_stdout_is_data ? stderr : stdout);

        haul_json_string(&json, "error", failure->message);
        haul_json_integer(&json, "exit_code", failure->status);
        haul_json_end(&json);
    }
    haul_remove_partial_files();
    (void) fflush(stdout);

    /* Other threads may still be at work, so no library's exit handlers may run. */
    _exit((int) failure->status);
}

/* ---- Causes that errno cannot name ---- */

bool
haul_set_cause(const char *format, ...)
{
    char words[CAUSE_BYTES];
    va_list arguments;

    va_start(arguments, format);
    (void) vsnprintf(words, sizeof(words), format, arguments);
    va_end(arguments);
    memcpy(worded_cause, words, strlen(words) + 1);
    cause_is_damage = false;
    errno = HAUL_ERRNO_WORDED;
    return false;
}

bool
haul_blame_data(void)
{
    cause_is_damage = true;
    return false;
}

haul_error_kind
haul_cause_kind(void)
{
    return errno == HAUL_ERRNO_WORDED && cause_is_damage ? HAUL_ERROR_DATA : HAUL_ERROR_IO;
}

const char *
haul_cause(void)
{
    return errno == HAUL_ERRNO_WORDED && worded_cause[0] != '\0' ? worded_cause : strerror(errno);
}

bool
haul_fail_with_cause(haul_error *error, const char *what)
{
    int code = errno;

    if (code == HAUL_ERRNO_WORDED)
        return haul_fail(error, haul_cause_kind(), "%s: %s", what, haul_cause());
    haul_fail(error, HAUL_ERROR_IO, "%s", what);
    error->system_errno = code;
    return false;
}

/* ---- Throwing ---- */

void
haul_throw(haul_exit status, const char *format, ...)
{
    haul_failure uncaught = {0};
    haul_failure *failure = innermost != NULL ? innermost->failure : &uncaught;
    va_list arguments;

    haul_assert(status != HAUL_EXIT_OK);

    /* These calls leave errno as it is, for "%m". */
    haul_interrupt_yield();
    pthread_mutex_lock(&failure_mutex);
    if (failure->status == HAUL_EXIT_OK)
    {
        va_start(arguments, format);
        (void) vsnprintf(failure->message, sizeof(failure->message), format, arguments);
        va_end(arguments);
        failure->status = status;
    }
    pthread_mutex_unlock(&failure_mutex);
    haul_check_failure();
    haul_exit_with_failure(failure);
}

haul_exit
haul_exit_for(haul_error_kind kind)
{
    return kind == HAUL_ERROR_DATA     ? HAUL_EXIT_DATA
           : kind == HAUL_ERROR_OPTION ? HAUL_EXIT_USAGE
                                       : HAUL_EXIT_FAILED;
}

void
haul_throw_error(const haul_error *error, const char *subject)
{
    bool has_errno = error->system_errno != 0;

    haul_throw(haul_exit_for(error->kind), "%s: %s%s%s%s%s", subject, error->message,
               has_errno ? ": " : "", has_errno ? strerror(error->system_errno) : "",
               error->hint[0] != '\0' ? "\nhint: " : "", error->hint);
}

void
haul_check_warnings(void)
{
    uint64_t count = haul_warning_count;

    if (haul_warnings_are_fatal && count > 0)
        haul_throw(HAUL_EXIT_REFUSED,
                   "--fail-on-warning was given, and there %s %" PRIu64 " warning%s; "
                   "what was not committed is rolled back",
                   count == 1 ? "was" : "were", count, count == 1 ? "" : "s");
}
