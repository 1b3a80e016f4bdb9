/*
 * version.h: the supported major versions, and an overview of this folder.
 *
 * The headers here hide the differences between major versions, each behind the newest version's
 * interface where it can.  No other file tests PG_VERSION_NUM.
 *
 *   checks.h     NOT ENFORCED, and virtual generated columns
 *   copy.h       COPY's public interface, options and messages
 *   copy_from.h  the private state of COPY FROM, for copy/from/server_parser.c alone
 *   executor.h   result relations, permissions and the making of index entries
 *   executor_hook.h  the arguments of ExecutorRun_hook
 *   heap.h       extending a table, the visibility map, pruning and free buffers
 *   index.h      B-trees, index scans and REINDEX
 *   instrument.h the counts and times of triggers
 *   json.h       values as JSON, for COPY TO
 *   types.h      time zone abbreviations and settings
 */
#ifndef HAUL_SERVER_COMPAT_VERSION_H
#define HAUL_SERVER_COMPAT_VERSION_H

#if PG_VERSION_NUM < 150000 || PG_VERSION_NUM >= 200000
#error "pg_haul supports PostgreSQL 15 to 19"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

/* Whether LWLockReleaseAll() unlocks pages.  Otherwise only the transaction's abort does. */
#define HAUL_PAGE_LOCKS_ARE_LWLOCKS (PG_VERSION_NUM < 190000)

#endif
