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

/*
 * Adds a file to those that are removed when an interrupt or a failure ends the process.  It may be
 * a folder, if that is empty once the files added after it are gone.  The path is not copied.  The
 * result is only for haul_need(): it is NULL if memory ran out.
 */
void *haul_interrupt_watch_file(const char *path);

/* As above, for a folder that is removed with all that it holds.  Links are not followed. */
void *haul_interrupt_watch_tree(const char *path);

/* Takes away a connection or a path, given by the same pointer, if it was added. */
void haul_interrupt_forget(const void *subject);

/* Cancels the statements of the watched connections, as an interrupt would, and returns. */
void haul_cancel_statements(void);

/* Unlinks the watched files, for a process that is about to exit.  Safe in a signal handler. */
void haul_remove_partial_files(void);

/* Has haul_remove_partial_files() also call a function, which must be safe in a signal handler. */
void haul_interrupt_set_cleanup(void (*clean_up)(void));

/* Has an interrupt print one more line, which is a constant with its newline, or NULL for none. */
void haul_interrupt_set_note(const char *line);

/*
 * Postpones an interrupt until haul_interrupt_allow(), as a commit needs.  A second interrupt still
 * ends the process, with HAUL_EXIT_PARTIAL.
 */
void haul_interrupt_hold(void);

/* Makes an interrupt only cancel the running statement, for optional work after the last commit. */
void haul_interrupt_only_cancel(void);

/* Undoes the two calls above, and acts on an interrupt that came meanwhile. */
void haul_interrupt_allow(void);

/*
 * Blocks for ever if an interrupt is ending the process, and otherwise returns at once.  Call this
 * before reporting an error, which may only be the effect of the handler's cancelling.
 */
void haul_interrupt_yield(void);

#endif
