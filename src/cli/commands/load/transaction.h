/*
 * transaction.h: begins a load's transactions, and takes its locks on the table in each.
 */
#ifndef HAUL_LOAD_TRANSACTION_H
#define HAUL_LOAD_TRANSACTION_H

#include "cli/commands/load/inputs.h"
#include "cli/db/rebuild.h"

/*
 * Begins the first transaction.  Returns the SQL that did so, for beginning later transactions and
 * those of other connections.  The string is a remembered resource (see failure.h).
 */
const char *haul_begin_load(PGconn *connection, const char *lock_timeout);

/*
 * Sets the open transaction's time zone to that of --timezone, unless `zone` is NULL.  Returns
 * begin_sql with the same setting, as haul_begin_load() does.
 */
const char *haul_set_load_zone(PGconn *connection, const char *begin_sql, const char *zone);

/*
 * Finds the table, or creates it for the inputs, and locks it.  Describes it in a zeroed
 * destination, and returns whether it was created.
 */
bool haul_open_destination(haul_destination *destination, PGconn *connection,
                           const haul_load_options *options, haul_load_inputs *inputs);

/*
 * Finds the table, and takes the locks that the load needs on it.  Fills in *relation, to be freed
 * with haul_relation_free(), or returns false if there is no such table.  Nothing about the table
 * may be relied on before this, in any transaction.
 */
bool haul_lock_destination(haul_relation *relation, PGconn *connection,
                           const haul_load_options *options);

/* Starts --rebuild-indexes for the empty tables with those OIDs; see haul_rebuild_begin(). */
haul_rebuild *haul_begin_rebuild_for(const haul_load_options *options, PGconn *connection,
                                     const haul_strings *oids);

/* For a server without the extension: says if --rebuild-indexes would pay for that many bytes. */
void haul_suggest_rebuild_for(const haul_load_options *options, PGconn *connection,
                              const haul_strings *oids, uint64_t bytes);

/* Whether no relation has the table's name.  This takes no lock. */
bool haul_table_is_missing(PGconn *connection, const char *table);

#endif
