/*
 * savepoint.h: statements that the server may refuse on account of a row, without ending the
 * transaction.  Savepoints nest, and each must be ended.
 */
#ifndef HAUL_SAVEPOINT_H
#define HAUL_SAVEPOINT_H

#include "cli/db/connect.h"

void haul_savepoint_begin(PGconn *connection);

/* Keeps what was done since the latest savepoint, or undoes it. */
void haul_savepoint_end(PGconn *connection, bool keep);

/*
 * Runs statements inside the latest savepoint.  Returns the last one's result, or an error that is
 * about a row, and throws any other error.
 */
PGresult *haul_savepoint_run(PGconn *connection, const char *sql);

#endif
