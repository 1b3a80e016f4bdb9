/*
 * stats.h: the cluster-wide counts behind the view haul.stats.
 */
#ifndef HAUL_SERVER_COPY_STATS_H
#define HAUL_SERVER_COPY_STATS_H

#include "server/copy/statement.h"

/* Called by _PG_init. */
void haul_stats_init(void);

/* Counts a statement that has ended, well or badly, with its rows and bytes.  Raises nothing. */
void haul_stats_count(const haul_copy_statement *statement, haul_reason reason);

#endif
