/*
 * rebuild.h: --rebuild-indexes, which drops the indexes and foreign keys of empty tables before a
 * load, and makes them again after it.
 *
 * Both happen in the load's one READ COMMITTED transaction, so no other session ever sees a table
 * without its keys, and a load that fails or is killed leaves them as they were.
 */
#ifndef HAUL_REBUILD_H
#define HAUL_REBUILD_H

#include "cli/db/connect.h"

typedef struct haul_rebuild haul_rebuild;

/*
 * Locks the tables with these OIDs in ACCESS EXCLUSIVE mode, and drops their indexes, their keys,
 * and the foreign keys from and to them.  Call this after any CREATE or TRUNCATE, and before the
 * first row.  A haul_destination that was described earlier must then be refreshed.
 *
 * keeps_keys is for a load that needs the server to judge each row as it comes.  Only the indexes
 * on plain columns that enforce nothing are then dropped.
 *
 * Throws HAUL_EXIT_REFUSED if a table has rows, or if anything could not be made again just as it
 * is.  The result is a remembered resource.
 */
haul_rebuild *haul_rebuild_begin(PGconn *connection, const haul_strings *oids, bool keeps_keys);

/*
 * Fires the deferred triggers, and makes again what was dropped.  Call this after the last row,
 * outside any savepoint.  Throws if the rows violate a key, or if the catalogs do not end up as
 * they began.  Does nothing if `rebuild` is NULL.
 */
void haul_rebuild_finish(haul_rebuild *rebuild);

/*
 * For a load of that many bytes without the option and without the extension: prints a notice if
 * the option would be accepted and would pay.  Call this where haul_rebuild_begin() would be
 * called.  A small load costs no statement.
 */
void haul_rebuild_suggest(PGconn *connection, const haul_strings *oids, uint64_t bytes);

#endif
