/*
 * monitor.c: looks for senders that wait for each other, and keeps the WAL writer at work.
 *
 * No sender commits before all have finished.  So a sender that waits for another's row would wait
 * for ever, and the server sees no deadlock, because the other is only waiting for its client.
 */
#include "cli/send/monitor.h"

#include <stdlib.h>

/* The first sender that waits for another, even by way of other sessions, on a lock that lasts. */
static const char deadlock_sql[] =
    "WITH RECURSIVE senders (pid, number) AS (SELECT * FROM"
    "   pg_catalog.unnest(pg_catalog.string_to_array($1, ',')::int[]) WITH ORDINALITY),"
    " waiting AS (SELECT pid FROM pg_catalog.pg_locks"
    "   WHERE NOT granted AND locktype IN ('transactionid', 'relation', 'advisory', 'object')),"
    " chain (number, pid) AS ("
    "   SELECT number, pg_catalog.unnest(pg_catalog.pg_blocking_pids(pid))"
    "     FROM senders JOIN waiting USING (pid)"
    "   UNION SELECT number, pg_catalog.unnest(pg_catalog.pg_blocking_pids(pid))"
    "     FROM chain JOIN waiting USING (pid))"
    " SELECT min(chain.number) - 1 FROM chain JOIN senders USING (pid)";

int
haul_monitor_find_deadlock(PGconn *monitor, const char *pids)
{
    char *number = haul_query_value(monitor, deadlock_sql, 1, pids);
    int found = number != NULL ? (int) strtol(number, NULL, 10) : -1;

    free(number);
    return found;
}

bool
haul_monitor_discard_answer(PGconn *monitor)
{
    PGresult *result;

    if (PQconsumeInput(monitor) == 0)
        return false;
    while (!PQisBusy(monitor) && (result = PQgetResult(monitor)) != NULL)
        PQclear(result);
    return PQtransactionStatus(monitor) == PQTRANS_IDLE;
}

/*
 * Left alone, the WAL writer sleeps until long after the senders have filled the WAL buffers, and
 * all of them then stand still while one writes and syncs.  A transaction that only takes an ID
 * commits asynchronously, which wakes the WAL writer; see the server's XLogSetAsyncXactLSN().
 */
void
haul_monitor_wake_wal_writer(PGconn *monitor)
{
    if (haul_monitor_discard_answer(monitor))
        (void) PQsendQuery(monitor, "SELECT pg_catalog.pg_current_xact_id()");
}
