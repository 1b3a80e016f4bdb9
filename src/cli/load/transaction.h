/*
 * transaction.h: how a load's transactions begin and end.
 */
#ifndef HAUL_TRANSACTION_H
#define HAUL_TRANSACTION_H

#include "cli/load/feed.h"

/* Begins the first, on load->connection. */
void haul_transaction_begin(haul_load *load);

/* For --commit-every: commits the file's rows up to that line, and begins the next. */
void haul_transaction_step(haul_load *load, haul_feed *feed, size_t file, uint64_t line);

/* Merges, applies the safeguards, and commits the last; or, for --dry-run, rolls it back. */
void haul_transaction_finish(haul_load *load);

#endif
