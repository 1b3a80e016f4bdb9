/*
 * interrupt.h: Ctrl-C, SIGTERM and SIGHUP.
 *
 * The handler does all the work: it cancels what the connections are running, removes partial
 * output files and exits with HAUL_EXIT_INTERRUPTED.  Nothing else needs to poll.  Start threads
 * with haul_thread_start(), so that signals reach the main one.
 */
#ifndef HAUL_COMMON_INTERRUPT_H
#define HAUL_COMMON_INTERRUPT_H

#include <libpq-fe.h>

/* The most connections that a command may have open. */
#define HAUL_MAX_CONNECTIONS 66

void haul_interrupt_install(void);

/* Adds a connection to those whose statements an interrupt cancels. */
void haul_interrupt_watch(PGconn *connection);

/* Adds a file to those that must not outlast the process.  Returns NULL only without memory. */
void *haul_interrupt_watch_file(const char *path);

/* Takes away a connection or a path, given by the same pointer, if it was added. */
void haul_interrupt_forget(const void *subject);

/* Unlinks the watched files, for a process that is about to exit.  Safe in a signal handler. */
void haul_remove_partial_files(void);

/* Makes an interrupt wait, as it must during a commit.  A second one still ends the process. */
void haul_interrupt_hold(void);

/* Makes an interrupt only cancel the running statement, for optional work after the last commit. */
void haul_interrupt_only_cancel(void);

/* Undoes the two calls above, and acts on an interrupt that came meanwhile. */
void haul_interrupt_allow(void);

/* Never returns once an interrupt is ending the process, whose cancels are no errors to report. */
void haul_interrupt_yield(void);

#endif
