/*
 * history.h: the record, in the target database, of the files that are loaded and how far.
 */
#ifndef HAUL_LOAD_HISTORY_H
#define HAUL_LOAD_HISTORY_H

#include "cli/commands/load/options.h"
#include "cli/rejects/rejects.h"

/* ---- For any load ---- */

/*
 * Takes the transaction-level advisory lock for the table of that name.  A load that records its
 * files or empties the table calls this in each transaction before it locks the table itself, so
 * that all such loads take the two locks in the same order.
 */
void haul_history_lock(PGconn *connection, const char *sql_name);

/* Whether some recorded load has gone into the table. */
bool haul_history_has_table(PGconn *connection, const haul_destination *destination);

/* Drops the records of a table that is being emptied or created, and those of its partitions. */
void haul_history_forget_table(PGconn *connection, const haul_relation *relation);

/* ---- For a load that haul_load_is_recorded() ---- */

/* The records of one load's files, which are numbered as in its options. */
typedef struct haul_history haul_history;

/*
 * Hashes the files, which takes long and so comes before any lock.  The result is a remembered
 * resource (see failure.h).
 */
haul_history *haul_history_create(const haul_load_options *options, PGconn *connection,
                                  haul_rejects *rejects);

/*
 * Reads the records, once the destination is locked, and creates the history's table if it is
 * missing.  Without --once or --resume, this then deletes the records of the load's files.
 *
 * Returns whether the load goes on from where an earlier run stopped; if so, this also has the
 * files of rejects continued.  Throws if the records rule out the load, as when a file has changed
 * since it was recorded.
 */
bool haul_history_read(haul_history *history, const haul_destination *destination);

/*
 * Whether a file is loaded to its end.  Sets *line to the last line that is loaded, or to 0.
 * `history` may be NULL, and then no file counts as loaded.
 */
bool haul_history_is_complete(const haul_history *history, size_t file, uint64_t *line);

/*
 * Notes in memory that a file is loaded up to that line or, if `complete`, to its end.  Throws if
 * the file has changed since it was hashed.
 */
void haul_history_note(haul_history *history, size_t file, uint64_t line, bool complete);

/*
 * Stores what haul_history_note() has noted, together with haul_rejects_mark().  Call this just
 * before each commit.
 */
void haul_history_write(haul_history *history);

/* Throws if another run has changed the records since the last commit. */
void haul_history_check_unchanged(const haul_history *history);

#endif
