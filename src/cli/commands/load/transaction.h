/*
 * transaction.h: how a load's transactions begin and end.
 */
#ifndef HAUL_TRANSACTION_H
#define HAUL_TRANSACTION_H

#include "cli/send/send_plan.h"

/* Begins the first, on load->connection. */
void haul_transaction_begin(haul_load *load);

/*
 * Finds the request's table, and takes the locks that the load needs on it.  Returns false if there
 * is no such table.  Nothing about the table may be relied on before this, in any transaction.
 */
bool haul_transaction_lock(haul_load *load, haul_relation *relation);

/* For --commit-every: commits the file's rows up to that line, and begins the next. */
void haul_transaction_step(haul_load *load, haul_feed *feed, size_t file, uint64_t line);

/* Merges, applies the safeguards, and commits the last; or, for --dry-run, rolls it back. */
void haul_transaction_finish(haul_load *load);

#endif
