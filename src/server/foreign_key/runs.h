/*
 * runs.h: sorted runs of entries in a temporary file, and their merging.
 *
 * Each run is one of the server's logical tapes.  Runs are merged into longer ones whenever there
 * are too many to read at once, so the memory for reading grows only with the logarithm of their
 * number.  Everything here allocates in the current memory context.
 */
#ifndef HAUL_SERVER_FOREIGN_KEY_RUNS_H
#define HAUL_SERVER_FOREIGN_KEY_RUNS_H

#include "nodes/pg_list.h"
#include "utils/logtape.h"

#include "server/foreign_key/entry.h"

/* The file that all of a statement's runs share.  It starts zeroed but for `fan_in`. */
typedef struct haul_fk_file
{
    int fan_in; /* how many runs of one level make one of the next */
    LogicalTapeSet *tapes;
    uint64 written;
} haul_fk_file;

/* What haul_fk_merge_next() takes for each run that it reads. */
#define HAUL_FK_RUN_MEMORY (BLCKSZ + HAUL_FK_LONGEST_ENTRY)

typedef struct haul_fk_merge haul_fk_merge;

/* Starts a run of that many bytes, or returns NULL if temp_file_limit leaves no room for it. */
LogicalTape *haul_fk_run_begin(haul_fk_file *file, Size bytes);

/* Adds a finished run to a list of runs, and returns the list. */
List *haul_fk_run_end(haul_fk_file *file, List *runs, LogicalTape *tape);

/* Starts to read the runs, which takes over their list. */
haul_fk_merge *haul_fk_merge_begin(List *runs);

/* Returns the next key with its earliest row, valid until the next call; or NULL at the end. */
const haul_fk_entry *haul_fk_merge_next(haul_fk_merge *merge);

void haul_fk_merge_end(haul_fk_merge *merge);

/* Removes the file, if there is one.  After an error, the transaction's abort does that. */
void haul_fk_file_close(haul_fk_file *file);

#endif
