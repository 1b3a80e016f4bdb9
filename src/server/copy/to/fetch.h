/*
 * fetch.h: fetches the values that a job's tuples keep in their TOAST table, so that any thread can
 * decompress and print them.
 */
#ifndef HAUL_SERVER_COPY_TO_FETCH_H
#define HAUL_SERVER_COPY_TO_FETCH_H

#include "utils/relcache.h"

#include "core/write/job.h"

typedef struct haul_fetcher haul_fetcher;

/* For a table that has a TOAST table.  The fetcher lives in the current memory context. */
haul_fetcher *haul_fetcher_create(Relation table, const haul_write_plan *plan);

/*
 * Adds the out-of-line values of the tuple at that offset in job->bytes to the job, of which that
 * tuple must become the next.  A value that is very long or not sound is left out, for the server
 * to fetch or to report when its row has its turn.  Returns how many values were added.
 */
size_t haul_fetch_values(haul_fetcher *fetcher, haul_write_job *job, uint32 offset);

/* Releases the TOAST table and its pins until the next value, before waiting for the reader. */
void haul_fetcher_pause(haul_fetcher *fetcher);

/* Frees the memory from malloc.  Raises nothing. */
void haul_fetcher_free(haul_fetcher *fetcher);

#endif
