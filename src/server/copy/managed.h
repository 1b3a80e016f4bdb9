/*
 * managed.h: recognises the tables whose COPY belongs to Citus or TimescaleDB.
 */
#ifndef HAUL_SERVER_COPY_MANAGED_H
#define HAUL_SERVER_COPY_MANAGED_H

#include "utils/relcache.h"

/* Whether either extension manages the table, which the caller has locked. */
bool haul_table_is_managed(Relation table);

/* Whether this database has Citus's catalog. */
bool haul_database_has_citus(void);

#endif
