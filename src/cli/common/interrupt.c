/*
 * interrupt.c: the signal handler.  All that it calls must be safe in one, as PQcancel() is.
 */
#include "cli/common/interrupt.h"

#include "cli/common/failure.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

/* How long an unreachable server may keep the handler waiting. */
#define CANCEL_SECONDS 3

/* Threads change these two lists under the mutex, in an order that lets the handler do without. */
static pthread_mutex_t list_mutex = PTHREAD_MUTEX_INITIALIZER;
static haul_partial_file *volatile partial_files; /* newest first */
static struct
{
    PGconn *connection; /* or NULL for a free entry */
    PGcancel *volatile cancel;
} watched[HAUL_MAX_CONNECTIONS];

static volatile sig_atomic_t held;
static volatile sig_atomic_t pending; /* an interrupt has come, and has not ended the process */
static volatile sig_atomic_t only_cancel;
static atomic_bool stopping;

/* The handler of the alarm that limits the time for cancelling. */
static void
leave_now(int signal_number)
{
    (void) signal_number;
    _exit(HAUL_EXIT_INTERRUPTED);
}

/* Prints without stdio, which the interrupted code may be using. */
static void
say_safely(const char *text)
{
    if (write(STDERR_FILENO, text, strlen(text)) < 0)
        return;
}

static void
cancel_all(void)
{
    char ignored[256];

    for (size_t i = 0; i < haul_lengthof(watched); i++)
        if (watched[i].cancel != NULL)
            PQcancel(watched[i].cancel, ignored, sizeof(ignored));
}

void
haul_remove_partial_files(void)
{
    for (const haul_partial_file *file = partial_files; file != NULL; file = file->older)
        unlink(file->path);
}

/* Ends the process for an interrupt. */
static void
stop(void)
{
    stopping = true;
    haul_remove_partial_files();
    (void) signal(SIGALRM, leave_now);
    alarm(CANCEL_SECONDS);
    say_safely(isatty(STDERR_FILENO) ? "\r\033[K" : "");
    say_safely(held ? "pg_haul: interrupted while committing; the outcome is unknown\n"
                    : "pg_haul: interrupted; what was not committed is rolled back\n");
    cancel_all();
    _exit(held ? HAUL_EXIT_PARTIAL : HAUL_EXIT_INTERRUPTED);
}

static void
handle_interrupt(int signal_number)
{
    (void) signal_number;
    if (only_cancel)
        cancel_all();
    else if (!held || pending)
        stop();
    pending = true;
}

void
haul_interrupt_install(void)
{
    struct sigaction action = {.sa_handler = handle_interrupt, .sa_flags = SA_RESTART};
    struct sigaction hangup;

    sigemptyset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);

    /* nohup asks for this one to stay ignored. */
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaction(SIGHUP, &action, NULL);

    /* A closed pipe and a file at its size limit are reported like any other failed write. */
    (void) signal(SIGPIPE, SIG_IGN);
    (void) signal(SIGXFSZ, SIG_IGN);
}

void
haul_interrupt_watch(PGconn *connection)
{
    pthread_mutex_lock(&list_mutex);
    for (size_t i = 0; i < haul_lengthof(watched); i++)
        if (watched[i].connection == NULL)
        {
            watched[i].connection = connection;
            watched[i].cancel = PQgetCancel(connection);
            break;
        }
    pthread_mutex_unlock(&list_mutex);
}

void
haul_interrupt_forget(PGconn *connection)
{
    pthread_mutex_lock(&list_mutex);
    for (size_t i = 0; i < haul_lengthof(watched); i++)
        if (watched[i].connection == connection)
        {
            PGcancel *cancel = watched[i].cancel;

            watched[i].cancel = NULL;
            watched[i].connection = NULL;
            PQfreeCancel(cancel);
        }
    pthread_mutex_unlock(&list_mutex);
}

void
haul_partial_file_watch(haul_partial_file *file)
{
    pthread_mutex_lock(&list_mutex);
    file->older = partial_files;
    partial_files = file;
    pthread_mutex_unlock(&list_mutex);
}

void
haul_partial_file_forget(const haul_partial_file *file)
{
    haul_partial_file *volatile *link = &partial_files;

    pthread_mutex_lock(&list_mutex);
    while (*link != file)
        link = &(*link)->older;
    *link = file->older;
    pthread_mutex_unlock(&list_mutex);
}

void
haul_interrupt_yield(void)
{
    while (stopping)
        pause();
}

void
haul_interrupt_hold(void)
{
    held = true;
}

void
haul_interrupt_allow(void)
{
    held = only_cancel = false;
    if (pending)
        stop();
}

void
haul_interrupt_only_cancel(void)
{
    only_cancel = true;
}
