/*
 * snapshot.h: reading many tables as of one snapshot, over several connections.
 *
 * The first connection takes the snapshot, and holds a lock on every table until the last row is
 * read.  A further connection imports the snapshot, and holds a table's lock only while it reads
 * that table.  A dump to a folder and a clone both work so.
 */
#ifndef HAUL_DB_SNAPSHOT_H
#define HAUL_DB_SNAPSHOT_H

#include "cli/db/connect.h"

/* An SQL condition on a row of pg_inherits.  Versions before 14 lack the column. */
#define HAUL_IS_BEING_DETACHED_SQL(row)                                                            \
    "pg_catalog.to_jsonb(" row ") @> '{\"inhdetachpending\": true}'"

/* A relation as the snapshot shows it. */
typedef struct haul_snapshot_table
{
    const char *oid;
    const char *sql_name;    /* qualified and quoted */
    const char *own_rows;    /* sql_name, after ONLY unless is_tree or a hypertable */
    const char *condition;   /* a WHERE clause for the rows to read, or "" */
    bool is_tree;            /* the table is partitioned, and is read with all its partitions */
    bool takes_lock_command; /* LOCK TABLE accepts the relation, from this role */
} haul_snapshot_table;

typedef struct haul_snapshot_request
{
    PGconn *connection; /* the first one, outside a transaction */
    bool is_imported;   /* begin() imports a snapshot, so there is no other to try */
    void *context;

    /* Begins a REPEATABLE READ transaction, with statements that take no snapshot. */
    void (*begin)(void *context);

    /* Lists the tables anew, and returns how many there are.  table_at() returns one of them. */
    size_t (*list)(void *context);
    haul_snapshot_table (*table_at)(void *context, size_t number);
} haul_snapshot_request;

/*
 * Begins the transaction, and takes its snapshot.  Returns NULL once the tables of the last list()
 * are locked, and are still as that snapshot shows them.  If other sessions keep preventing that,
 * returns a message, from malloc, that says what they did.
 */
char *haul_snapshot_lock_tables(const haul_snapshot_request *request);

/*
 * Takes the locks that a further connection needs for reading a table, if that takes next to no
 * waiting.  Otherwise returns false: the caller must then roll back to a savepoint, and read the
 * table on the first connection.
 */
bool haul_snapshot_lock_at_once(PGconn *connection, const haul_snapshot_table *table);

/* What other sessions can do to a table although it is locked. */
typedef enum haul_snapshot_change
{
    HAUL_SNAPSHOT_UNCHANGED,
    HAUL_SNAPSHOT_SCHEMA_RENAMED,
    HAUL_SNAPSHOT_REPARTITIONED
} haul_snapshot_change;

/* Says, after a read, whether the table's name has led to other rows than the snapshot's. */
haul_snapshot_change haul_snapshot_find_change(PGconn *connection,
                                               const haul_snapshot_table *table);

#endif
