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

PGresult *
haul_savepoint_run(PGconn *connection, const char *sql)
{
    PGresult *result = PQexec(connection, sql);

    /* A cardinality violation means that a trigger gave two rows one key, so they must go apart. */
    if (!haul_is_success(result) && !haul_is_about_a_row(result) &&
        !haul_state_is(result, HAUL_CARDINALITY_VIOLATION))
        haul_throw_server_error(connection, result, NULL);
    return result;
}
