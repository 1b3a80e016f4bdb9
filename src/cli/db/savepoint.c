/*
 * savepoint.c: tells the errors that a merge can trace to a row from those that end the load.
 */
#include "cli/db/savepoint.h"

#include "cli/db/server_error.h"

void
haul_savepoint_begin(PGconn *connection)
{
    haul_run(connection, "SAVEPOINT pg_haul_merge");
}

void
haul_savepoint_end(PGconn *connection, bool keep)
{
    haul_run(connection, "%sRELEASE pg_haul_merge", keep ? "" : "ROLLBACK TO pg_haul_merge; ");
}

bool
haul_is_success(const PGresult *result)
{
    return PQresultStatus(result) == PGRES_COMMAND_OK || PQresultStatus(result) == PGRES_TUPLES_OK;
}

PGresult *
haul_savepoint_run(PGconn *connection, const char *sql)
{
    PGresult *result = PQexec(connection, sql);

    /* 21000: a trigger gave two rows one key, so they must go in statements of their own. */
    if (!haul_is_success(result) && !haul_is_about_a_row(result) && !haul_state_is(result, "21000"))
        haul_die_server(connection, result, NULL);
    return result;
}

bool
haul_savepoint_try(PGconn *connection, const char *sql)
{
    PGresult *result;
    bool succeeded;

    haul_savepoint_begin(connection);
    result = haul_savepoint_run(connection, sql);
    succeeded = haul_is_success(result);
    haul_savepoint_end(connection, succeeded);
    PQclear(result);
    return succeeded;
}
