/*
 * export.h: the server's side of a dump: one snapshot, and one COPY on each connection.
 */
#ifndef HAUL_DUMP_EXPORT_H
#define HAUL_DUMP_EXPORT_H

#include "cli/commands/dump/encoder.h"
#include "cli/common/interrupt.h"

/* The caller sets the fields down to row_security, and zeroes the others. */
typedef struct haul_export
{
    haul_login login;
    const char *table_name, *query; /* one of these two is NULL */
    int64_t jobs;                   /* the most connections to use */
    bool row_security;              /* policies may leave rows out, rather than fail the dump */

    PGconn *connections[HAUL_MAX_CONNECTIONS];
    size_t connection_count;
    haul_relation relation; /* zeroed for a query */
    haul_table table;       /* the columns that are dumped */
    bool lacks_columns;     /* the table has others, which the role may not read */
    uint64_t blocks;        /* of the table, or of its longest partition */
    double expected_rows;   /* the planner's estimate, or less than 1 */
} haul_export;

/*
 * Connects, begins the transaction, and describes the columns.  If the table can be divided, this
 * opens up to `jobs` connections, which share one snapshot.
 */
void haul_export_begin(haul_export *self);

/* Starts a COPY of a share of the rows on each connection, in the form that the encoder wants. */
void haul_export_start(haul_export *self, const haul_dump_encoder *encoder);

#endif
