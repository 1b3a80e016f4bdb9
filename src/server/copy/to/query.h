/*
 * query.h: the query of a COPY (query) TO, or the one that applies a table's row security.
 */
#ifndef HAUL_SERVER_COPY_TO_QUERY_H
#define HAUL_SERVER_COPY_TO_QUERY_H

#include "executor/execdesc.h"

#include "server/copy/statement.h"

/* The statement's own query or, given a table, one that selects the COPY's columns from it. */
RawStmt *haul_query_of(const haul_copy_statement *statement, Relation table);

/* Analyzes and rewrites a query.  Returns NULL unless that gives one query that returns rows. */
Query *haul_query_analyze(const haul_copy_statement *statement, const RawStmt *raw);

/* Whether running the query could change a setting of the session. */
bool haul_query_may_change_settings(Query *query);

/* The two ways in which a query could send a notice between rows.  The second shows in its plan. */
bool haul_query_calls_may_send_notices(Query *query);
bool haul_query_reads_foreign_table(const QueryDesc *query);

/* Plans and starts the query, under its own snapshot.  It must still read `table`, if valid. */
QueryDesc *haul_query_start(const haul_copy_statement *statement, Query *query, Oid table,
                            DestReceiver *receiver);

/* Runs the query's AFTER triggers, and ends the query and its snapshot. */
void haul_query_end(QueryDesc *query);

#endif
