/*
 * entry.h: B-tree entries that wait to go into their indexes.  indexer.h has the overview.
 */
#ifndef HAUL_SERVER_INDEX_ENTRY_H
#define HAUL_SERVER_INDEX_ENTRY_H

#include "access/nbtree.h"
#include "miscadmin.h"
#include "nodes/execnodes.h"

#include "core/index/form.h"
#include "core/index/sort.h"
#include "server/runtime/shared_file.h"
#include "server/runtime/steps.h"
#include "server/runtime/threads.h"

/* Less work than this many bytes of entries is not worth handing to a helper. */
#define HAUL_SMALLEST_TASK_BYTES ((Size) 32 << 10)

/* One thread's memory for a step of a task. */
typedef struct haul_index_worker
{
    haul_buffer entries;
    haul_buffer items;
} haul_index_worker;

/* What a statement's batches share. */
typedef struct haul_entry_pool
{
    MemoryContext memory;    /* lasts as long as the statement's indexer */
    MemoryContext bulk;      /* lasts until all entries are in */
    MemoryContext temporary; /* reset after each batch */
    uint64 *line;            /* for the context of an error */
    haul_statement_threads *threads;
    haul_index_worker workers[HAUL_MAX_HELPERS + 1];

    Size budget;         /* for all of the memory */
    Size held_bytes;     /* of the entries in memory that no task has */
    Size spilling_bytes; /* of the entries on their way to the file */

    struct haul_sort_tasks *sorts;     /* sort.c */
    struct haul_insert_memory *insert; /* insert.c */
    haul_shared_file spill;            /* spill.c */

    /* unique.c. */
    bool has_duplicate;          /* in `duplicates`, or among entries that are still waiting */
    List *duplicates;            /* of entries that were kept out of a unique index */
    uint64 first_duplicate_line; /* a line at or before which the load is sure to fail */
} haul_entry_pool;

/* The entries that wait to go into one index. */
typedef struct haul_index_batch
{
    haul_entry_pool *pool;
    Relation heap;
    Relation index;
    IndexInfo *info;
    int position;         /* among the table's indexes */
    bool may_deduplicate; /* equal keys may share a posting list */
    haul_key_order order;
    haul_entry_former *former; /* NULL if the executor has to compute the values */
    bool needs_server;         /* to compare some of its entries, which no helper can then sort */

    /* Set by the batch's creator, and kept by queue.c. */
    bool in_one_pass;  /* the entries wait for the end of the load, if they can */
    bool contested;    /* the index is unique, and other sessions can write to it */
    bool packs_leaves; /* it may fill them as CREATE INDEX does */
    bool has_claimed;  /* the first line's key */
    const char *name;  /* for its step */
    haul_step *step;
    const uint64 *rows; /* the step's counter for this table */

    /* The entries, apart from those that a task is sorting. */
    haul_buffer unsorted;
    haul_entry_run *runs; /* in memory, in the order of their arrival */
    haul_entry_run *last_run;
    Size run_bytes;
    struct haul_spill_task *spill; /* the task that is writing the latest run in the file */
    haul_entry_run *spilled_runs;
    int spilled_count;
    Size spilled_bytes;
} haul_index_batch;

static inline IndexTuple
haul_entry_tuple(const haul_index_entry *entry)
{
    return (IndexTuple) &entry->tuple;
}

/* Gives a task to the helpers or, if it calls the server or is too small for that, does it now. */
static inline void
haul_start_index_task(haul_entry_pool *pool, haul_task *task, bool for_helpers)
{
    if (for_helpers)
    {
        haul_threads_use(pool->threads);
        haul_task_submit(haul_threads_helpers(pool->threads), task);
        return;
    }
    do
        CHECK_FOR_INTERRUPTS();
    while (!task->step(task, /* worker = */ 0));
}

static inline void
haul_await_index_task(haul_entry_pool *pool, haul_task *task)
{
    while (!haul_task_poll(haul_threads_helpers(pool->threads), task, /* may_wait = */ true))
        CHECK_FOR_INTERRUPTS();
}

/* The time since `started`, on a helper.  The main thread's time is under a timer already. */
static inline int64
haul_helper_time(int64 started, int worker)
{
    return worker != 0 ? haul_nanoseconds() - started : 0;
}

#endif
