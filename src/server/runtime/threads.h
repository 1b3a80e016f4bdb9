/*
 * threads.h: a statement's share of the cluster's helper threads, and an overview of this folder.
 *
 * runtime/ has the services that any kind of statement needs from the backend:
 *
 *   settings.c  the pg_haul.* settings         threads.c  shares out helper threads
 *   steps.c     haul.last_steps()              guard.c    ends threads with their statement
 *   errors.c    raises the core's errors       shared.c   shared memory
 *   formats.c   finds format plug-ins          fault.c    fault injection, for tests
 *
 * All of it runs on the main thread.  A helper thread runs only the core's and the formats' code.
 */
#ifndef HAUL_SERVER_RUNTIME_THREADS_H
#define HAUL_SERVER_RUNTIME_THREADS_H

#include "core/pipeline/pipeline.h"

/* The helpers that one statement holds.  It starts zeroed. */
typedef struct haul_thread_share
{
    int helpers;
    bool counted; /* among the statements that hold a share */
} haul_thread_share;

/* The helpers that a statement's pipeline and its tasks have in common.  guard.c owns them. */
typedef struct haul_statement_threads
{
    int *most_helpers; /* optional, and set by the statement: is raised to their highest number */

    bool has_helpers; /* `helpers` is initialised */
    haul_thread_share share;
    haul_helpers helpers;
} haul_statement_threads;

/* Called by _PG_init. */
void haul_threads_init(void);

/*
 * Gives the pipeline as many helpers as this statement may have just now, more or fewer than
 * before, and raises *most_helpers to that.  Cheap enough to call for every chunk.
 */
void haul_threads_adjust(haul_thread_share *share, haul_pipeline *pipeline, int *most_helpers);

/* Gives the share back, once the pipeline is destroyed.  Raises nothing. */
void haul_threads_leave(haul_thread_share *share);

/* Returns the statement's helpers, to which tasks may be submitted.  This starts no thread. */
haul_helpers *haul_threads_helpers(haul_statement_threads *threads);

/* Does for those helpers what haul_threads_adjust() does, and returns how many are running. */
int haul_threads_use(haul_statement_threads *threads);

/* Joins them and gives the share back, until haul_threads_use() is called.  Raises nothing. */
void haul_threads_stop(haul_statement_threads *threads);

/*
 * A decompressor's thread cannot come and go, so it is granted or refused at the start, and counts
 * against the cap until it is given back.  Giving it back raises nothing.
 */
bool haul_threads_take_decompressor(void);
void haul_threads_return_decompressor(void);

/* How many statements in the cluster hold a share: 1 at least.  Unless preloaded, only ours. */
int haul_threads_competitors(void);

/* pg_haul.chunk_bytes, or less while statements outnumber processors. */
size_t haul_threads_chunk_bytes(void);

#endif
