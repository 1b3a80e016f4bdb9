/*
 * guard.h: makes sure that a statement's threads end with the statement.
 */
#ifndef HAUL_SERVER_RUNTIME_GUARD_H
#define HAUL_SERVER_RUNTIME_GUARD_H

#include "server/runtime/threads.h"

/* Something that tasks work with, such as memory from malloc.  The owner sets the first two. */
typedef struct haul_guarded_resource
{
    void (*release)(void *owner); /* must not raise */
    void *owner;
    struct haul_guarded_resource *next;
} haul_guarded_resource;

/*
 * Calls run(argument), then clean_up(argument) however that ends: by return, by error, or by the
 * backend's exit, where it comes before the transaction gives up its memory, pins and files.
 * clean_up joins threads and frees what came from malloc, and must not raise.  Calls may nest.
 */
void haul_run_guarded(void (*run)(void *), void (*clean_up)(void *), void *argument);

/* The helpers of the innermost guarded call, which are joined before its clean_up runs. */
haul_statement_threads *haul_guarded_threads(void);

/*
 * Has the innermost guarded call release the resource when it ends, once its helpers are joined.
 * An owner whose memory goes before that must release the resource early, with no task unfinished.
 */
void haul_guard_resource(haul_guarded_resource *resource);
void haul_release_resource(haul_guarded_resource *resource);

#endif
