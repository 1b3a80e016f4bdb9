/*
 * progress.h: the progress line, drawn on standard error when that is a terminal.  Any thread.
 */
#ifndef HAUL_COMMON_PROGRESS_H
#define HAUL_COMMON_PROGRESS_H

#include "core/base.h"

/* Seconds on a clock that only runs forward. */
double haul_now(void);

/* Whether there is a terminal to draw on, and --quiet was not given. */
bool haul_progress_is_wanted(void);

/*
 * Starts a thread that shows what the command is waiting for, whenever no progress has been
 * reported for a second, even before haul_progress_start().  The thread lasts as long as the
 * process.  It calls describe(), which may block, and which writes "" if the command waits for
 * nothing.
 */
void haul_progress_show_waits(void (*describe)(char *text, size_t size));

/* Begins a line about a table or a task.  label must last until haul_progress_stop(). */
void haul_progress_start(const char *label);

/* Reports the totals so far, and the share done or else -1.  Cheap enough for each chunk. */
void haul_progress_update(uint64_t rows, uint64_t bytes, double fraction);

/* Names the work that the updates measure, such as "sending".  The string must be a constant. */
void haul_progress_activity(const char *activity);

/*
 * Shows a constant string such as "merging", and the time since this call, in place of the totals
 * until the next haul_progress_update().
 */
void haul_progress_phase(const char *phase);

/* Ends the line, and erases it. */
void haul_progress_stop(void);

/*
 * These begin, update and end a line about many tables, for table_report.c.  While that line lasts,
 * the three functions of the same names without "_all" do nothing.
 */
void haul_progress_start_all(const char *label);
void haul_progress_update_all(uint64_t rows, uint64_t bytes, double fraction);
void haul_progress_stop_all(void);

/* Clears the line until its next change.  To print in its place, hold flockfile(stderr) too. */
void haul_progress_erase(void);

#endif
