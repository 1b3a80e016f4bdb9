/*
 * progress.h: the progress bar, drawn on standard error when that is a terminal.  Main thread.
 */
#ifndef HAUL_PROGRESS_H
#define HAUL_PROGRESS_H

#include "core/base.h"

/* Seconds on a clock that only runs forward. */
double haul_now(void);

/* label must outlive the bar. */
void haul_progress_start(const char *label);

/* Cheap enough to call for each chunk.  fraction is the share done, or negative if unknown. */
void haul_progress_update(uint64_t rows, uint64_t bytes, double fraction);

/* Shows a step without a measure, such as "merging", until the next update or phase. */
void haul_progress_phase(const char *phase);

void haul_progress_stop(void);

/* Clears the line for a message; the next update draws the bar again.  Any thread. */
void haul_progress_erase(void);

#endif
