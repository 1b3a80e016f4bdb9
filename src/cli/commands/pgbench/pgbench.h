/*
 * pgbench.h: "pg_haul pgbench-init", which makes the same tables as "pgbench -i".
 *
 *     command.c    reads the options, and runs and times the steps in their order
 *     schema.c     queues the statements of every step but the generate step
 *     generate.c   runs the generate step (g or G), which fills the tables
 *
 * There is one connection and one thread.  The rows are made by the extension's "pgbench" format if
 * the server has that, and otherwise by this command or, for step G, by INSERT.  The result must
 * equal that of the server's own version of pgbench, so the schema and the messages follow
 * pgbench.c.
 */
#ifndef HAUL_PGBENCH_H
#define HAUL_PGBENCH_H

#include "cli/db/connect.h"

#define HAUL_TELLERS_PER_BRANCH 10
#define HAUL_ACCOUNTS_PER_BRANCH 100000

/* The form in which this command sends the rows.  The order is that of --wire's choices. */
typedef enum haul_pgbench_wire
{
    HAUL_PGBENCH_NO_WIRE, /* none is chosen, or the server makes the rows */
    HAUL_PGBENCH_BINARY,
    HAUL_PGBENCH_TEXT,
    HAUL_PGBENCH_HEX /* text, with integers in hexadecimal */
} haul_pgbench_wire;

/* The options that shape the tables, and the connection that they are made on. */
typedef struct haul_pgbench
{
    int64_t scale; /* the number of branches */
    int64_t fillfactor;
    int64_t partitions;           /* of pgbench_accounts, or 0 */
    const char *partition_method; /* NULL without partitions */
    bool unlogged;
    const char *tablespace;
    const char *index_tablespace;
    int wire; /* a haul_pgbench_wire */

    PGconn *connection;
    size_t statements_sent; /* by haul_pgbench_send() */
    const char *generated;  /* how the rows were last made, for the summary */
    haul_buffer *script;    /* unless NULL, takes statements in place of the pipeline */
} haul_pgbench;

/* Formats a statement, and queues it in the connection's pipeline or in run->script. */
void haul_pgbench_send(haul_pgbench *run, const char *format, ...) haul_printf(2);

/* A function that queues the statements of one step.  command.c adds BEGIN and COMMIT. */
typedef void haul_pgbench_script(haul_pgbench *run);

haul_pgbench_script haul_pgbench_drop;
haul_pgbench_script haul_pgbench_create;
haul_pgbench_script haul_pgbench_vacuum;
haul_pgbench_script haul_pgbench_primary_keys;
haul_pgbench_script haul_pgbench_foreign_keys;

/* A query for what haul_pgbench_generate() must know about the server and the tables. */
extern const char haul_pgbench_facts_sql[];

/*
 * Empties and fills the tables in one transaction, given the result of haul_pgbench_facts_sql, and
 * sets run->generated.  With on_server, no row crosses the network.
 *
 * keys_sql, which may be NULL, adds keys.  If the server has the extension, which fills an index in
 * the same pass as its table, the statements run before the first row.  Returns whether they did.
 */
bool haul_pgbench_generate(haul_pgbench *run, const PGresult *facts, bool on_server,
                           const char *keys_sql);

#endif
