/*
 * insert.h: gives the rows of a query to the table writer, and an overview of this folder.
 *
 * The server plans, starts and runs these statements as always, and stores their first rows.  Once
 * the rows have proved many, pg_haul stands between the query and the server's code that stores:
 *
 *   modify_table.c  INSERT: takes the rows that the ModifyTable node would fetch
 *   receiver.c      CREATE TABLE AS, SELECT INTO and materialized views: takes those that their
 *                   DestReceiver would get
 *   feed.c          for both: measures the rows, and hands them to the writer or back to the server
 *   query.c         examines the plan for code that could tell when rows are stored
 *
 * So privileges, statement triggers, event triggers, EXPLAIN and other extensions' hooks all work
 * outside what pg_haul changes.  Any row can be handed back, and the server then stores the rest.
 *
 * The hazard is that the query runs while earlier rows are held back.  It reads with a snapshot
 * that hides those rows, so only a volatile function could miss them.
 */
#ifndef HAUL_SERVER_INSERT_INSERT_H
#define HAUL_SERVER_INSERT_INSERT_H

#include "server/compat/executor_hook.h"

/* Runs an INSERT. */
void haul_run_insert(const haul_executor_call *call);

/* Whether the query's rows fill a table that the statement has just made. */
static inline bool
haul_fills_new_table(const QueryDesc *query)
{
    return query->dest->mydest == DestIntoRel || query->dest->mydest == DestTransientRel;
}

/* Runs such a query. */
void haul_run_into_new_table(const haul_executor_call *call);

#endif
