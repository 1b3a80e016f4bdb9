/*
 * stats.h: the cluster-wide counts behind the view haul.stats.
 */
#ifndef HAUL_STATS_H
#define HAUL_STATS_H

#include "server/statement.h"

/* Called by _PG_init. */
void haul_stats_init(void);

/* Counts a statement that has ended, well or badly, with its tally.  Raises nothing. */
void haul_stats_count(const haul_statement *statement, haul_reason reason);

#endif
