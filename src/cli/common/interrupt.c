/*
 * interrupt.c: the signal handler.  All that it calls must be safe in one, as PQcancel() is.
 */
#include "cli/common/interrupt.h"

#include "cli/common/failure.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

/* How long an unreachable server may keep the handler waiting. */
#define CANCEL_SECONDS 3

/* How often a folder is emptied before it is given up, since other threads may be adding files. */
#define REMOVAL_TRIES 16

typedef enum watched_kind
{
    WATCHED_CONNECTION,
    WATCHED_FILE,
    WATCHED_TREE
} watched_kind;

/* A connection whose statement an interrupt cancels, or the path of a file that it removes. */
typedef struct watched
{
    const void *subject;
    watched_kind kind;
    PGcancel *cancel; /* or NULL */
    struct watched *_Atomic older;
} watched;

/*
 * The list of what is watched.  Threads change it under the mutex.  The handler takes no lock, so
 * each change is one atomic store that leaves the list whole.
 */
static pthread_mutex_t list_mutex = PTHREAD_MUTEX_INITIALIZER;
static watched *_Atomic newest;

static volatile sig_atomic_t held;        /* see haul_interrupt_hold() */
static volatile sig_atomic_t pending;     /* an interrupt has come, and has not ended the process */
static volatile sig_atomic_t only_cancel; /* see haul_interrupt_only_cancel() */
static atomic_bool stopping;              /* stop() is ending the process */
static const char *_Atomic note;          /* see haul_interrupt_set_note() */
static void (*_Atomic cleanup)(void);     /* see haul_interrupt_set_cleanup() */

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

    for (const watched *entry = newest; entry != NULL; entry = entry->older)
        if (entry->cancel != NULL)
            PQcancel(entry->cancel, ignored, sizeof(ignored));
}

void
haul_cancel_statements(void)
{
    pthread_mutex_lock(&list_mutex);
    cancel_all();
    pthread_mutex_unlock(&list_mutex);
}

/* Removes an entry of a folder, with all below it.  readdir() is not safe in a signal handler. */
static void
remove_tree(int parent, const char *name)
{
    _Alignas(struct dirent64) char listing[2048];
    const struct dirent64 *entry;

    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || unlinkat(parent, name, 0) == 0)
        return;
    for (int i = 0; i < REMOVAL_TRIES; i++)
    {
        int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        ssize_t length;

        if (folder < 0)
            return;
        while ((length = getdents64(folder, listing, sizeof(listing))) > 0)
            for (ssize_t at = 0; at < length; at += entry->d_reclen)
            {
                entry = (const struct dirent64 *) (listing + at);
                remove_tree(folder, entry->d_name);
            }
        close(folder);
        if (unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno != ENOTEMPTY)
            return;
    }
}

void
haul_remove_partial_files(void)
{
    for (const watched *entry = newest; entry != NULL; entry = entry->older)
        if (entry->kind == WATCHED_TREE)
            remove_tree(AT_FDCWD, entry->subject);
        else if (entry->kind == WATCHED_FILE && unlink(entry->subject) != 0)
            rmdir(entry->subject);
    if (cleanup != NULL)
        cleanup();
}

void
haul_interrupt_set_cleanup(void (*clean_up)(void))
{
    cleanup = clean_up;
}

/* Ends the process for an interrupt. */
static void
stop(void)
{
    const char *last_line = note;

    stopping = true;
    haul_remove_partial_files();
    (void) signal(SIGALRM, leave_now);
    alarm(CANCEL_SECONDS);
    say_safely(isatty(STDERR_FILENO) ? "\r\033[K" : "");
    say_safely(held ? "pg_haul: interrupted while committing; the outcome is unknown\n"
                    : "pg_haul: interrupted; what was not committed is rolled back\n");
    say_safely(last_line != NULL ? last_line : "");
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

/* Adds an entry to the list.  Returns NULL without memory. */
static watched *
watch(const void *subject, watched_kind kind, PGcancel *cancel)
{
    watched *entry = malloc(sizeof(*entry));

    if (entry == NULL)
        return NULL;
    pthread_mutex_lock(&list_mutex);
    *entry = (watched){subject, kind, cancel, newest};
    newest = entry;
    pthread_mutex_unlock(&list_mutex);
    return entry;
}

void
haul_interrupt_watch(PGconn *connection)
{
    (void) watch(connection, WATCHED_CONNECTION, PQgetCancel(connection));
}

void *
haul_interrupt_watch_file(const char *path)
{
    return watch(path, WATCHED_FILE, /* cancel = */ NULL);
}

void *
haul_interrupt_watch_tree(const char *path)
{
    return watch(path, WATCHED_TREE, /* cancel = */ NULL);
}

void
haul_interrupt_forget(const void *subject)
{
    watched *_Atomic *link = &newest;
    watched *entry;

    pthread_mutex_lock(&list_mutex);
    while ((entry = *link) != NULL && entry->subject != subject)
        link = &entry->older;
    if (entry != NULL)
    {
        *link = entry->older;

        /* On another thread, the handler may be looking at the entry. */
        haul_interrupt_yield();
        PQfreeCancel(entry->cancel);
        free(entry);
    }
    pthread_mutex_unlock(&list_mutex);
}

void
haul_interrupt_yield(void)
{
    while (stopping)
        pause();
}

void
haul_interrupt_set_note(const char *line)
{
    note = line;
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
