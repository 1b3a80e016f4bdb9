/*
 * savepoint.h: statements of a merge that the server may refuse on account of a row.  Savepoints
 * nest, and each must be ended.
 */
#ifndef HAUL_SAVEPOINT_H
#define HAUL_SAVEPOINT_H

#include "cli/db/connect.h"

void haul_savepoint_begin(PGconn *connection);

/* Keeps what was done since the latest savepoint, or undoes it. */
void haul_savepoint_end(PGconn *connection, bool keep);

/* Runs statements.  Returns the last one's result, or an error about a row; dies of any other. */
PGresult *haul_savepoint_run(PGconn *connection, const char *sql);

bool haul_is_success(const PGresult *result);

/* Runs statements under a savepoint of their own.  Returns false if they were undone. */
bool haul_savepoint_try(PGconn *connection, const char *sql);

#endif
