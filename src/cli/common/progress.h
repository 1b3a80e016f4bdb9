/*
 * progress.h: the progress line, drawn on standard error when that is a terminal.  Any thread.
 */
#ifndef HAUL_PROGRESS_H
#define HAUL_PROGRESS_H

#include "core/base.h"

/* Seconds on a clock that only runs forward. */
double haul_now(void);

/* Whether there is a terminal to draw on, and --quiet was not given. */
bool haul_progress_is_wanted(void);

/* From now on, a wait for a lock is shown even while there is no line; see lock_waits.h. */
void haul_progress_show_waits(void);

/* label must outlive the line. */
void haul_progress_start(const char *label);

/* Cheap enough to call for each chunk.  fraction is the share done, or negative if unknown. */
void haul_progress_update(uint64_t rows, uint64_t bytes, double fraction);

/* Names the work that the updates measure, such as "sending".  Both take string constants. */
void haul_progress_activity(const char *activity);

/* Shows a step without a measure, such as "merging", and its time, until the next update. */
void haul_progress_phase(const char *phase);

void haul_progress_stop(void);

/* Clears the line.  To print a message in its place, hold flockfile(stderr) around both. */
void haul_progress_erase(void);

#endif
