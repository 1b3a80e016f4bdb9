/*
 * threads.h: a statement's share of the cluster's helper threads, and their end.
 */
#ifndef HAUL_THREADS_H
#define HAUL_THREADS_H

#include "core/pipeline/pipeline.h"
#include "server/statement.h"

/* One statement's claim on helpers.  It starts zeroed. */
typedef struct haul_thread_share
{
    int helpers;
    bool counted;
} haul_thread_share;

/* Called by _PG_init. */
void haul_threads_init(void);

/*
 * Gives the pipeline as many helpers as this statement may have just now, more or fewer than
 * before, and notes it in the tally.  Cheap enough to call for every chunk.
 */
void haul_threads_adjust(haul_thread_share *share, haul_pipeline *pipeline, haul_tally *tally);

/* Gives the share back, once the pipeline is destroyed.  Raises nothing. */
void haul_threads_leave(haul_thread_share *share);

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

/*
 * Calls run(argument), then clean_up(argument) however that ends: by return, by error, or by the
 * backend's exit, where it comes before the transaction gives up its memory, pins and files.
 * clean_up joins threads and frees what came from malloc, and must not raise.  Calls may nest.
 */
void haul_run_guarded(void (*run)(void *), void (*clean_up)(void *), void *argument);

#endif
