/*
 * config_tables.h: the tables that extensions have marked with pg_extension_config_dump().
 *
 * CREATE EXTENSION makes these tables, and may put rows in them.  The rows that meet the
 * extension's condition are the user's, and only those are copied.
 */
#ifndef HAUL_CLONE_CONFIG_TABLES_H
#define HAUL_CLONE_CONFIG_TABLES_H

#include "cli/clone/source.h"

/*
 * Throws if the target has a configuration table already, with rows of the user's that are not the
 * source's.  The target must be outside a transaction, and use the source's encoding.
 */
void haul_clone_check_config_tables(haul_clone_source *source, PGconn *target);

/*
 * Makes the user's rows in the target's configuration tables those of the source, in one
 * transaction.  No job may be running.  `resumes` says that the target holds an interrupted clone.
 */
void haul_clone_copy_config_tables(haul_clone_source *source, PGconn *target, bool resumes,
                                   bool verify);

#endif
