/*
 * lock_waits.c: asks pg_blocking_pids() over one more connection to each server, which is opened
 * when the progress line first asks about a wait.
 *
 * The state is global, since a process has only one progress line.  Nothing here throws: a wait
 * that cannot be explained is left unexplained.
 */
#include "cli/db/lock_waits.h"

#include "cli/common/interrupt.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* The destination's server, and that of --from. */
#define MOST_SERVERS 2

#define PID_BYTES sizeof(",-2147483648")

typedef struct server
{
    char *conninfo;  /* or NULL for a free entry */
    PGconn *watcher; /* or NULL before the first question */
} server;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* guards all but the watchers */
static server servers[MOST_SERVERS];
static struct
{
    const PGconn *connection; /* or NULL for a free entry */
    const server *server;
    int pid;
} watched[HAUL_MAX_CONNECTIONS];

/*
 * Describes a session that blocks one of the processes $1.  Behind a pooler a process may since
 * have gone to another client, so the application's name is compared too.
 */
static const char blocker_sql[] =
    "SELECT 'waiting for a lock of ' || CASE blocker WHEN 0 THEN 'a prepared transaction' ELSE"
    "   pg_catalog.format('process %s (%s)', blocker, pg_catalog.concat_ws(', ',"
    "     b.usename, NULLIF(b.application_name, ''), b.state)) END"
    " FROM pg_catalog.pg_stat_activity a"
    "   CROSS JOIN pg_catalog.unnest(pg_catalog.pg_blocking_pids(a.pid)) AS blocker"
    "   LEFT JOIN pg_catalog.pg_stat_activity b ON b.pid = blocker"
    " WHERE a.pid = ANY (pg_catalog.string_to_array($1, ',')::int[])"
    "   AND a.application_name = pg_catalog.current_setting('application_name') LIMIT 1";

void
haul_lock_waits_watch(const PGconn *connection, const char *pid, const char *conninfo)
{
    size_t known = 0;
    size_t entry = 0;

    pthread_mutex_lock(&mutex);
    while (known < MOST_SERVERS && servers[known].conninfo != NULL &&
           strcmp(servers[known].conninfo, conninfo) != 0)
        known++;
    while (entry < haul_lengthof(watched) && watched[entry].connection != NULL)
        entry++;
    if (known < MOST_SERVERS && entry < haul_lengthof(watched))
    {
        if (servers[known].conninfo == NULL)
            servers[known].conninfo = strdup(conninfo);
        watched[entry].connection = connection;
        watched[entry].server = &servers[known];
        watched[entry].pid = (int) strtol(pid, NULL, 10);
    }
    pthread_mutex_unlock(&mutex);
}

void
haul_lock_waits_forget(const PGconn *connection)
{
    pthread_mutex_lock(&mutex);
    for (size_t i = 0; i < haul_lengthof(watched); i++)
        if (watched[i].connection == connection)
            watched[i].connection = NULL;
    pthread_mutex_unlock(&mutex);
}

void
haul_lock_waits_describe(char *text, size_t size)
{
    *text = '\0';
    for (server *asked = servers; asked < servers + MOST_SERVERS && *text == '\0'; asked++)
    {
        char pids[HAUL_MAX_CONNECTIONS * PID_BYTES];
        char *end = pids;
        const char *values[] = {pids};
        PGresult *result;

        pthread_mutex_lock(&mutex);
        for (size_t i = 0; i < haul_lengthof(watched); i++)
            if (watched[i].connection != NULL && watched[i].server == asked)
                end += snprintf(end, PID_BYTES, "%s%d", end > pids ? "," : "", watched[i].pid);
        pthread_mutex_unlock(&mutex);
        if (end == pids)
            continue;
        if (asked->watcher == NULL)
            asked->watcher = PQconnectdb(asked->conninfo);
        result = PQexecParams(asked->watcher, blocker_sql, 1, NULL, values, NULL, NULL, 0);
        if (PQntuples(result) > 0)
            (void) snprintf(text, size, "%s", PQgetvalue(result, 0, 0));
        PQclear(result);
    }
}
