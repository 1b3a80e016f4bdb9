/*
 * warnings.h: the record of a run's warnings, for --json and --fail-on-warning.  Any thread.
 */
#ifndef HAUL_WARNINGS_H
#define HAUL_WARNINGS_H

#include "core/base.h"

/* Warnings past this many are counted, and their text is dropped. */
#define HAUL_KEPT_WARNINGS 100

void haul_warnings_add(const char *text);

/* How many have been added. */
uint64_t haul_warnings_count(void);

/* The text of the warning at that position, from 0; NULL past the last one that was kept. */
const char *haul_warnings_text(size_t position);

#endif
