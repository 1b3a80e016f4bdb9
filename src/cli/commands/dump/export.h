/*
 * export.h: the server's side of a dump: one snapshot, and one COPY on each connection.
 */
#ifndef HAUL_DUMP_EXPORT_H
#define HAUL_DUMP_EXPORT_H

#include "cli/commands/dump/encoder.h"
#include "cli/commands/dump/partition.h"
#include "cli/common/interrupt.h"

/*
 * Begins a dump's transaction.  Values are written so that any server reads them back exactly,
 * whatever its own settings.
 */
#define HAUL_DUMP_BEGIN_SQL                                                                        \
    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"                                             \
    "SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres;"                               \
    "SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex;"                              \
    "SET LOCAL synchronize_seqscans = off; SET LOCAL idle_in_transaction_session_timeout = 0;"

#define HAUL_ROW_SECURITY_HINT                                                                     \
    "hint: Row security would leave rows out. To dump just those that you may see, pass "          \
    "--enable-row-security."

/*
 * For haul_export_begin(), the caller sets the fields down to row_security, and zeroes the others.
 * A caller that has locked a table itself sets those from finds_precision to `condition`, with one
 * connection, and calls haul_export_describe() instead.
 */
typedef struct haul_export
{
    haul_login login;
    const char *table_name, *query; /* one of these two is NULL */
    int64_t jobs;                   /* the most connections to use */
    bool finds_precision;           /* the rows are read twice; see precision.h */
    bool row_security;              /* policies may leave rows out, rather than fail the dump */

    PGconn *connections[HAUL_MAX_CONNECTIONS];
    size_t connection_count;
    haul_relation relation; /* zeroed for a query */
    const char *condition;  /* a WHERE clause, or else empty or NULL */
    haul_table table;       /* the columns that are dumped */
    bool lacks_columns;     /* the table has others, which the role may not read */
    uint64_t blocks;        /* of the table, or of its longest partition */
    haul_strings times;     /* of a hypertable: the condition for each connection */
    double expected_rows;   /* the planner's estimate, or less than 1 */

    haul_partitioning partitioning; /* whose columns have left `table` */
    const char *query_aliases;      /* the names that SQL here gives to a query's columns */
    bool is_locked_late;            /* the snapshot may be older than the locks */
} haul_export;

/*
 * Connects, begins the transaction, and describes the columns.  If the table can be divided, this
 * opens up to `jobs` connections, which share one snapshot.
 */
void haul_export_begin(haul_export *self);

/* Reads the columns of the relation, and leaves out those that the role may not read. */
void haul_export_describe(haul_export *self);

/* Returns statements, from malloc, that begin a transaction with this connection's snapshot. */
char *haul_export_snapshot(PGconn *connection);

/*
 * Returns one row of aggregates over all the export's rows, or no row if the list of aggregates is
 * empty.  This must be called, before haul_export_start(), if finds_precision is set.
 */
PGresult *haul_export_aggregate(haul_export *self, const char *aggregates);

/* Starts a COPY of a share of the rows on each connection, in the form that the encoder wants. */
void haul_export_start(haul_export *self, const haul_dump_encoder *encoder);

#endif
