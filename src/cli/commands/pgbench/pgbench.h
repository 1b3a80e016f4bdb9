/*
 * pgbench.h: what the parts of "pg_haul pgbench-init" share.
 *
 *     command.c    the options, and the run of steps
 *     schema.c     the statements of each step
 *     generate.c   the step that fills the tables
 */
#ifndef HAUL_PGBENCH_H
#define HAUL_PGBENCH_H

#include "cli/db/connect.h"

#define HAUL_TELLERS_PER_BRANCH 10
#define HAUL_ACCOUNTS_PER_BRANCH 100000

/* In the order of --wire's choices. */
typedef enum haul_pgbench_wire
{
    HAUL_PGBENCH_NO_WIRE,
    HAUL_PGBENCH_BINARY,
    HAUL_PGBENCH_TEXT,
    HAUL_PGBENCH_HEX
} haul_pgbench_wire;

typedef struct haul_pgbench
{
    int64_t scale;
    int64_t fillfactor;
    int64_t partitions;
    const char *partition_method; /* NULL without partitions */
    bool unlogged;
    const char *tablespace;
    const char *index_tablespace;
    int wire; /* a haul_pgbench_wire */

    PGconn *connection;
    const char *generated; /* how the rows were last made, for the summary */
} haul_pgbench;

/* Each appends the statements of a step, which leave no transaction open. */
typedef void haul_pgbench_script(const haul_pgbench *run, haul_strings *statements);

haul_pgbench_script haul_pgbench_drop;
haul_pgbench_script haul_pgbench_create;
haul_pgbench_script haul_pgbench_vacuum;
haul_pgbench_script haul_pgbench_primary_keys;
haul_pgbench_script haul_pgbench_foreign_keys;

/* A query for what haul_pgbench_generate() must know about the server and the tables. */
extern const char haul_pgbench_survey[];

/* Empties and fills the tables in one transaction.  With on_server, no row crosses the network. */
void haul_pgbench_generate(haul_pgbench *run, const PGresult *survey, bool on_server);

#endif
