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
 * From now on, shows what the command waits for whenever it stands still, even while there is no
 * line.  A thread that lasts as long as the process calls describe(), which may block, and which
 * writes "" if nothing is waited for.
 */
void haul_progress_show_waits(void (*describe)(char *text, size_t size));

/* Begins a line about a table or a task.  label must last until haul_progress_stop(). */
void haul_progress_start(const char *label);

/* Reports the totals so far, and the share done or else -1.  Cheap enough for each chunk. */
void haul_progress_update(uint64_t rows, uint64_t bytes, double fraction);

/* Names the work that the updates measure, such as "sending".  The string must be a constant. */
void haul_progress_activity(const char *activity);

/*
 * Shows a constant such as "merging", and the time since, in place of the measure until an update.
 */
void haul_progress_phase(const char *phase);

void haul_progress_stop(void);

/* Clears the line until its next change.  To print in its place, hold flockfile(stderr) too. */
void haul_progress_erase(void);

#endif
