/*
 * interrupt.h: Ctrl-C, SIGTERM and SIGHUP.
 *
 * The handler does all the work: it cancels what the connections are running, discards unfinished
 * output files and exits with HAUL_EXIT_INTERRUPTED.  Nothing else needs to poll.  Start threads
 * with haul_thread_start(), so that signals reach the main one.
 */
#ifndef HAUL_INTERRUPT_H
#define HAUL_INTERRUPT_H

#include <libpq-fe.h>

/* The most connections that a command may have open. */
#define HAUL_MAX_CONNECTIONS 66

void haul_interrupt_install(void);

/* For connect.c.  Main thread. */
void haul_interrupt_watch(PGconn *connection);
void haul_interrupt_forget(PGconn *connection);

/*
 * Between these an interrupt waits, as it must while a commit is in flight; a second one still ends
 * the process.  A command that has committed its last work never allows them again.
 */
void haul_interrupt_hold(void);
void haul_interrupt_allow(void);

/* Never returns once an interrupt is ending the process: its cancels are no errors to report. */
void haul_interrupt_give_way(void);

/* For optional work after the last commit: from now on an interrupt only cancels the statement. */
void haul_interrupt_only_cancel(void);

#endif
