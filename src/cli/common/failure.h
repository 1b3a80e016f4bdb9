/*
 * failure.h: how a failure travels from the place that finds it to the place that reports it.
 *
 * Code that cannot go on throws, much as the server's code calls ereport(ERROR).  A throw records
 * the message and the exit status, releases the resources that were remembered since the thread's
 * innermost haul_try(), and jumps there with siglongjmp().  A throw on a thread that has no
 * haul_try() prints the failure and ends the process; haul_exit_with_failure() does the same for a
 * failure that was caught.
 *
 * The threads that work for one load pass the same haul_failure to haul_try().  The first throw
 * fills it in, and later ones, which are mostly its consequences, leave it alone.  A thread that
 * waits for something slow therefore wakes now and then to call haul_check_failure().
 *
 * A throw may leak small strings and query results.  Whatever else is held across a call that can
 * throw (a descriptor, a thread, a connection, a mutex, a large buffer) must belong to a remembered
 * resource.  Allocating with text.h can throw.
 */
#ifndef HAUL_COMMON_FAILURE_H
#define HAUL_COMMON_FAILURE_H

#include "cli/common/message.h"

#include <errno.h>

/* How long a thread may wait between calls of haul_check_failure(). */
#define HAUL_FAILURE_POLL_MILLISECONDS 100

/* The command's exit statuses.  Scripts depend on these numbers. */
typedef enum haul_exit
{
    HAUL_EXIT_OK = 0,
    HAUL_EXIT_FAILED = 1,     /* the server or the system refused; anything not listed below */
    HAUL_EXIT_USAGE = 2,      /* the command line is wrong */
    HAUL_EXIT_CONNECTION = 3, /* could not connect, or lost the connection */
    HAUL_EXIT_DATA = 4,       /* a bad row, or a file that is ambiguous or unreadable as data */
    HAUL_EXIT_REJECTS = 5,    /* the good rows are loaded, and others were set aside */
    HAUL_EXIT_PARTIAL = 6,    /* a commit failed or went unanswered: rows may be stored */
    HAUL_EXIT_REFUSED = 7,    /* a safeguard failed: too few rows, a changed file, a warning */
    HAUL_EXIT_LOCKED = 8,     /* --lock-timeout ran out */
    HAUL_EXIT_INTERRUPTED = 130
} haul_exit;

/* What went wrong.  Zeroed, it says that nothing has. */
typedef struct haul_failure
{
    _Atomic haul_exit status;
    _Atomic bool is_from_outside; /* the server has stopped a statement, whatever its rows were */
    char message[HAUL_MESSAGE_BYTES];
    char epilogue[128]; /* a sentence to print after the message, on what is committed; or "" */
} haul_failure;

/* ---- Catching ---- */

/*
 * Calls work(argument), and then releases the resources that the call left remembered.  Returns
 * false if the call threw, and *failure then says why.  Calls may nest.
 */
bool haul_try(void (*work)(void *argument), void *argument, haul_failure *failure);

/* The failure of the thread's innermost haul_try(), to share with other threads; or NULL. */
haul_failure *haul_current_failure(void);

/* Whether a thread that shares the current failure has thrown. */
bool haul_failure_is_pending(void);

/*
 * Whether some thread is releasing its resources for a throw.  A thread without a haul_try(), such
 * as a decompressor's, can learn only from this that the other may be waiting for it to end.
 */
bool haul_failure_is_unwinding(void);

/* Throws if haul_failure_is_pending(). */
void haul_check_failure(void);

/* Prints the failure, also as JSON under --json, and ends the process with its status. */
_Noreturn void haul_exit_with_failure(haul_failure *failure);

/* ---- Resources ---- */

/*
 * Arranges that release(resource) is called when the thread's innermost haul_try() ends, by a throw
 * or by returning.  With no haul_try(), this does nothing.
 *
 * Resources are released newest first.  A throw releases them before it jumps, so a resource may
 * live on the stack of the code that throws.  A release function must not throw, run SQL or wait
 * for another process.
 */
void haul_resource_remember(void *resource, void (*release)(void *resource));

/* Remembers memory from malloc with free() as its release function, and returns the memory. */
void *haul_resource_keep(void *memory);

/* Forgets a resource without releasing it.  Does nothing unless this thread has remembered it. */
void haul_resource_forget(void *resource);

/*
 * Releases and forgets a resource now.  This thread must have remembered it, under a haul_try().
 * If the same pointer was remembered twice, only the newer entry is released.
 */
void haul_resource_release(void *resource);

/* ---- Causes that errno cannot name ---- */

/* The errno that stands for the words last given to haul_set_cause() on the same thread. */
#define HAUL_ERRNO_WORDED EREMOTEIO

/*
 * For a function that fails through errno: keeps the cause in words, as a clause such as "the
 * server answered 503", sets errno to HAUL_ERRNO_WORDED, and returns false.  The arguments may
 * include haul_cause().
 */
bool haul_set_cause(const char *format, ...) haul_printf(1);

/* The same, for a file whose content is at fault.  The failure then has HAUL_EXIT_DATA. */
#define haul_set_damage(...) (haul_set_cause(__VA_ARGS__) || haul_blame_data())
bool haul_blame_data(void);

/* HAUL_ERROR_DATA if errno is from haul_set_damage(), and otherwise HAUL_ERROR_IO. */
haul_error_kind haul_cause_kind(void);

/* The words for errno: those of haul_set_cause(), or else of strerror().  Use it for "%m". */
const char *haul_cause(void);

/* Fills in "WHAT: errno's words" as an error that another thread may report, and returns false. */
bool haul_fail_with_cause(haul_error *error, const char *what);

/* ---- Throwing ---- */

/*
 * Throws a failure with that exit status and a message made as by printf().  Each line of the
 * message after the first is printed as it stands, so begin it with "detail: " or "hint: ".
 */
_Noreturn void haul_throw(haul_exit status, const char *format, ...) haul_printf(2);

/* Throws "the message: errno's text", with HAUL_EXIT_FAILED unless the data is to blame. */
#define haul_throw_errno(format, ...)                                                              \
    haul_throw(haul_exit_for(haul_cause_kind()), format ": %s", ##__VA_ARGS__, haul_cause())

/* Throws an error of the core as "SUBJECT: its message: its errno's text", with its hint. */
_Noreturn void haul_throw_error(const haul_error *error, const char *subject);

/* The exit status for an error of that kind. */
haul_exit haul_exit_for(haul_error_kind kind);

/* Under --fail-on-warning, throws if there has been a warning.  Call before each lasting change. */
void haul_check_warnings(void);

#endif
