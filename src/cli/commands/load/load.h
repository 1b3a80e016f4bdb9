/*
 * load.h: loads one table, and an overview of "pg_haul load".
 *
 *     command.c        parses the command line, and calls haul_load_table() or tables.c
 *       summary.c        prints the figures
 *       options.c        the options, which of them go together, and the list of files
 *       tables.c         for --tables: the steps of loading many tables in one transaction
 *         folder.c         lists the folder, and folder_match.c finds each entry's table
 *       run.c            the steps of loading one table, alone or as a part of that transaction
 *         transaction.c    begins transactions, and finds, locks or creates the table
 *         inputs.c         opens the files, or the other server's table, as row readers
 *           computed_reader.c  adds the columns of --set and of KEY=VALUE folders
 *         commit.c         merges, applies the safeguards, and commits
 *         history.c        the record of loaded files, for --once, --commit-every and --resume
 *         plan.c           decides once how the rows are to be sent, and whether they are merged
 *         delivery.c       refuses a load of too few rows or files
 *         upsert.c         tries the extension's COPY ... ON_CONFLICT in place of a merge
 *
 * The rows themselves pass from input/ through send/, and perhaps merge/, and bad ones go to
 * rejects/.  docs/internals/command.md has the whole design, and lists the threads.
 *
 * The hazard here is order.  Nothing about the table may be relied on before it is locked, and each
 * commit lets go of that lock.  Every safeguard must come before the commit, and so must the
 * syncing of the rejected rows.
 */
#ifndef HAUL_LOAD_LOAD_H
#define HAUL_LOAD_LOAD_H

#include "cli/commands/load/options.h"
#include "cli/send/send.h"

/* What a load did.  rows.read = rows.loaded + rejected + rows.skipped. */
typedef struct haul_load_result
{
    char *table; /* its name for messages, from malloc */
    haul_send_counts rows;
    uint64_t rejected;
    bool has_rejects; /* the files of rejects hold rows, perhaps of a run that this one resumed */

    /* The sums of all merges.  `deleted` also counts the rows that emptying the table removed. */
    haul_merge_counts merged;
    bool matched_rows; /* rows were matched on a key, so `merged` has counts worth showing */

    /* The number of old rows that emptying the table removed is not known. */
    bool deleted_is_unknown;
    bool replaced_rows; /* --truncate or --replace was in effect */

    size_t files_loaded_before; /* files that the load history has as complete */
    size_t connections;
    bool has_extension;
} haul_load_result;

/*
 * Connects, loads the table, and commits.  Returns false if the load failed; *failure, which must
 * be zeroed, then says why.  Either way the load's threads have ended, its connections and files
 * are closed, and its unfinished outputs are gone, so the process may go on to another table.
 *
 * From the last commit until the next call, an interrupt does not end the process (see
 * interrupt.h).
 */
bool haul_load_table(const haul_load_options *options, haul_login *login, haul_load_result *result,
                     haul_failure *failure);

/* One table's part in a transaction of the caller's that fills several. */
typedef struct haul_load_part
{
    PGconn *connection;
    haul_rejects *rejects;
    const haul_relation *relation; /* the locked table; or NULL, if it is to be created */
    const char *postponed_keys;    /* as in haul_destination */
    haul_table_figures *figures;

    /* The load sets these.  The caller frees the destination, even after a throw. */
    haul_destination destination;
    bool needs_analyze;
} haul_load_part;

/*
 * Puts the rows of options->files into a table, and adds to a zeroed *result; or throws.  Under
 * --truncate the caller must have emptied the table, outside any savepoint.  Leaves to the caller
 * all that belongs to the end of a transaction: the deferred constraints, the sequences, the
 * syncing of the rejects, the commit and ANALYZE.  Releases whatever else it has used.
 */
void haul_load_table_part(const haul_load_options *options, haul_load_part *part,
                          haul_load_result *result);

#endif
