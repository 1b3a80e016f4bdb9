/*
 * commit.h: the state of one load, and its steps that merge and commit.
 *
 * Only run.c and commit.c see this state: each other module is given just what it needs.
 */
#ifndef HAUL_LOAD_COMMIT_H
#define HAUL_LOAD_COMMIT_H

#include "cli/commands/load/history.h"
#include "cli/commands/load/inputs.h"
#include "cli/commands/load/load.h"
#include "cli/commands/load/plan.h"
#include "cli/db/rebuild.h"
#include "cli/send/dispatch.h"

/* The state of one load. */
typedef struct haul_load_run
{
    const haul_load_options *options;
    haul_login *login;    /* for a load in its own transactions */
    haul_load_part *part; /* or else this, for a load in the caller's */
    haul_load_result *result;

    haul_rejects *rejects;

    /* The first sender's connection, which also runs the load's other statements. */
    PGconn *connection;

    const char *begin_sql; /* starts a transaction on any connection */
    haul_load_inputs inputs;
    haul_history *history; /* or NULL */
    haul_destination destination;
    bool truncates;        /* --truncate was given, and the load does not resume an earlier run */
    haul_rebuild *rebuild; /* or NULL */
    haul_load_plan plan;
    haul_connection_pool *pool;
    haul_dispatcher *dispatcher;

    uint64_t rows_before_commit; /* how many more may be read in this transaction */

    /* How many of rows.loaded have been merged; the others are still in the merge's stage. */
    uint64_t merged_rows;
} haul_load_run;

/*
 * Tells the merge, if there is one, that rows of this input come next.  `columns` flags the table's
 * columns that the input fills.  The rows that are already staged may have to be merged first.
 */
void haul_load_prepare_merge(haul_load_run *run, const haul_row_reader *reader,
                             const bool *columns);

/*
 * For --commit-every: commits a file's rows up to that line, and begins the next transaction.  The
 * commit is left out if it would leave a truncated table empty without --allow-empty.
 */
void haul_load_commit_step(haul_load_run *run, size_t file, uint64_t line);

/* Does all that follows the last row: the merge, the safeguards, the last commit, and ANALYZE. */
void haul_load_finish(haul_load_run *run);

#endif
