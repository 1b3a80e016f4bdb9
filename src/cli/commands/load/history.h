/*
 * history.h: the record, in the target database, of the files that are loaded and how far.
 */
#ifndef HAUL_LOAD_HISTORY_H
#define HAUL_LOAD_HISTORY_H

#include "cli/commands/load/load.h"

typedef struct haul_ledger haul_ledger;

/* Waits for any other recorded load that is creating a table of this name. */
void haul_ledger_await_creation(PGconn *connection, const char *table);

/*
 * Waits for any other load that records files of the table, or empties it.  Such a load calls this
 * in each transaction before it locks the table, so that all take the two locks in one order.
 */
void haul_ledger_lock(PGconn *connection, const haul_relation *relation);

/* Whether some recorded load has gone into the table. */
bool haul_ledger_knows(PGconn *connection, const haul_destination *destination);

/* For any load that empties or creates the table: drops the records of it and its partitions. */
void haul_ledger_forget(const haul_load *load);

/* Hashes the request's files.  That takes long, so it comes before any lock. */
haul_ledger *haul_ledger_create(haul_load *load);

/* Looks the files up, once the table is locked.  Dies if one has changed since it was recorded. */
void haul_ledger_open(haul_ledger *ledger);

/* Whether the file is to be passed over; otherwise, sets *line to the last line that is loaded. */
bool haul_ledger_is_done(const haul_ledger *ledger, size_t file, uint64_t *line);

/* Whether the load goes on from where an earlier one stopped. */
bool haul_ledger_resumes(const haul_ledger *ledger);

/* Records that the file is loaded up to that line or, if complete, to its end. */
void haul_ledger_record(haul_ledger *ledger, size_t file, uint64_t line, bool complete);

/* Just before each commit, and at the start of each further transaction. */
void haul_ledger_seal(haul_ledger *ledger);
void haul_ledger_reopen(haul_ledger *ledger);

#endif
