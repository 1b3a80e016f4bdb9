/*
 * connection_pool.c: opens the connections of --jobs, and gives their threads work.
 *
 * A worker that throws leaves its message in the load's haul_failure, and the load's thread throws
 * in turn at its next haul_check_failure().  Whichever thread fails first shuts down all the
 * sockets, which wakes any other that is blocked in libpq.  The server rolls back once it notices,
 * as after an exit.
 *
 * Several senders come with one more connection, the monitor.  No sender commits before all have
 * finished, so one that waits for another's row would wait for ever, and the server sees no
 * deadlock, because the other is only waiting for its client.  The monitor looks for such waits.
 */
#include "cli/send/connection_pool.h"

#include "cli/common/interrupt.h"
#include "cli/db/citus.h"
#include "core/pipeline/pipeline.h"

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

/* How long the load may stand still before the monitor looks for a deadlock. */
#define DEADLOCK_CHECK_SECONDS 1

/*
 * A worker that stays busy while this many chunks for each worker are given out may be stuck.  The
 * dispatcher then waits for that worker, which gives the monitor its chance to look.
 */
#define MOST_TURNS_MISSED 64

/* About 4 MB of rows, which is a quarter of the usual wal_buffers. */
#define CHUNKS_PER_WAL_WAKE_UP 16

/* The thread of one sender. */
typedef struct worker
{
    haul_connection_pool *pool;
    haul_sender *sender;
    pthread_t thread;
    PGcancel *cancel;
    uint64_t last_turn; /* the pool's `turns` when this worker last got a chunk */

    /*
     * A worker that is woken with `busy` set runs its task or, without one, sends its chunk.  A
     * worker that is woken with `busy` clear ends.
     */
    sem_t wake;
    atomic_bool busy; /* while this is set, only the worker touches its sender, task and chunk */
    void (*task)(haul_sender *sender);
    haul_encoded_chunk chunk;
} worker;

struct haul_connection_pool
{
    PGconn *connections[HAUL_MAX_CONNECTIONS];
    size_t count; /* of connections, and of senders and workers once they are made */
    haul_sender senders[HAUL_MAX_CONNECTIONS];
    size_t open_senders;

    /* The fields below are only used with several senders. */
    worker workers[HAUL_MAX_CONNECTIONS];
    size_t running_workers;
    sem_t worker_done;     /* posted when a worker has become idle, or has failed */
    haul_failure *failure; /* the load's */
    uint64_t turns;        /* how many chunks have been given out */
    PGconn *monitor;
    haul_buffer pids; /* of the senders' server processes, separated by commas */
    bool has_shards;  /* Citus manages the table, and the pids are its global ones */

    /* Copies of the connections' descriptors, which libpq may close at any time on any thread. */
    int sockets[HAUL_MAX_CONNECTIONS];
    size_t socket_count;
};

/* ---- Workers ---- */

static void
shut_down_sockets(const haul_connection_pool *pool)
{
    for (size_t i = 0; i < pool->socket_count; i++)
        (void) shutdown(pool->sockets[i], SHUT_RDWR);
}

/* Does the work that the worker is given, until the pool stops or the work throws. */
static void
worker_loop(void *argument)
{
    worker *self = argument;

    /* No signal reaches this thread, so none cuts the wait short. */
    while (sem_wait(&self->wake) == 0 && self->busy)
    {
        if (self->task != NULL)
            self->task(self->sender);
        else
            haul_sender_send(self->sender, &self->chunk);
        self->busy = false;
        sem_post(&self->pool->worker_done);
    }
}

/* A worker's thread.  One that has failed stays busy, so it is given no more work. */
static void *
worker_main(void *argument)
{
    haul_connection_pool *pool = ((worker *) argument)->pool;

    if (!haul_try(worker_loop, argument, pool->failure))
        shut_down_sockets(pool);
    sem_post(&pool->worker_done);
    return NULL;
}

/* Adds a connection's socket to those that a failure shuts down. */
static void
keep_socket(haul_connection_pool *pool, PGconn *connection)
{
    int copy = fcntl(PQsocket(connection), F_DUPFD_CLOEXEC, 0);

    if (copy < 0)
        haul_throw_errno("could not start a thread");
    pool->sockets[pool->socket_count++] = copy;
}

/* Starts the thread of the next sender. */
static void
start_worker(haul_connection_pool *pool)
{
    size_t number = pool->running_workers;
    PGconn *connection = pool->connections[number];
    worker *self = &pool->workers[number];

    /* Behind a pooler, PQbackendPID() is made up. */
    char *pid = haul_query_value(
        connection, pool->has_shards ? HAUL_CITUS_PID_SQL : "SELECT pg_catalog.pg_backend_pid()",
        0);

    haul_putf(&pool->pids, "%s%s", number > 0 ? "," : "", pid);
    free(pid);
    keep_socket(pool, connection);
    self->pool = pool;
    self->sender = &pool->senders[number];
    self->cancel = PQgetCancel(connection);
    sem_init(&self->wake, 0, 0);
    if (!haul_thread_start(&self->thread, worker_main, self))
        haul_throw(HAUL_EXIT_FAILED, "could not start a thread");
    pool->running_workers++;
}

void
haul_connection_pool_stop(haul_connection_pool *pool)
{
    if (haul_failure_is_pending())
        shut_down_sockets(pool);
    for (; pool->running_workers > 0; pool->running_workers--)
    {
        sem_post(&pool->workers[pool->running_workers - 1].wake);
        pthread_join(pool->workers[pool->running_workers - 1].thread, NULL);
    }
}

/* ---- Opening and closing ---- */

/*
 * Locks the table on a further connection, or returns false if that would wait.  A migration may be
 * queued behind the first connection's lock, and would then keep this one waiting for ever.
 */
static bool
lock_at_once(const haul_destination *destination, PGconn *connection)
{
    PGresult *result =
        haul_exec(connection, "SAVEPOINT pg_haul; LOCK TABLE ONLY %s IN ROW EXCLUSIVE MODE NOWAIT",
                  destination->relation.sql_name);
    bool busy = haul_state_is(result, HAUL_LOCK_NOT_AVAILABLE);

    /*
     * A role that may insert into some columns only may not LOCK.  Its COPY takes the lock later,
     * and the monitor notices if that waits for another sender.
     */
    haul_run(connection, "%sRELEASE pg_haul",
             PQresultStatus(result) == PGRES_COMMAND_OK ? "" : "ROLLBACK TO pg_haul; ");
    PQclear(result);
    return !busy;
}

/* Opens the monitor and the connections after the first.  Returns NULL, or why there are fewer. */
static const char *
add_connections(haul_connection_pool *pool, size_t wanted, const char *begin_sql,
                const haul_send_settings *settings)
{
    static const char elsewhere[] = "the same address also leads to another server";
    PGconn *first = pool->connections[0];
    const haul_destination *destination = settings->destination;
    haul_citus_nodes nodes = {0};

    if (haul_has_constraint_trigger(first, destination))
        return "a constraint trigger must see all the rows";
    if ((pool->monitor = haul_connect_beside(first, /* begin_sql = */ NULL)) == NULL)
        return elsewhere;
    if (settings->spreads)
        nodes = haul_citus_list_nodes(first, destination);
    while (pool->count < wanted)
    {
        PGconn *connection = haul_citus_connect_next(&nodes, first, begin_sql);

        if (connection == NULL && (connection = haul_connect_beside(first, begin_sql)) == NULL)
            return elsewhere;
        if (!lock_at_once(destination, connection))
        {
            haul_disconnect(connection);
            return "another session is waiting to lock the table";
        }
        pool->connections[pool->count++] = connection;
    }
    return NULL;
}

/* Frees what the pool holds.  Its connections and its own memory are older resources. */
static void
release_pool(void *resource)
{
    haul_connection_pool *pool = resource;

    haul_connection_pool_stop(pool);
    for (size_t i = 0; i < pool->open_senders; i++)
    {
        haul_sender_close(&pool->senders[i]);
        haul_encoded_chunk_free(&pool->workers[i].chunk);
        PQfreeCancel(pool->workers[i].cancel);
    }
    for (size_t i = 0; i < pool->socket_count; i++)
        close(pool->sockets[i]);
    haul_buffer_free(&pool->pids);
}

haul_connection_pool *
haul_connection_pool_create(PGconn *first, size_t wanted, const char *begin_sql,
                            const haul_send_settings *settings)
{
    haul_connection_pool *pool = haul_resource_keep(haul_alloc(1, sizeof(*pool)));
    const char *obstacle;

    haul_assert(wanted < HAUL_MAX_CONNECTIONS && (wanted == 1 || settings->steps == NULL));
    pool->connections[pool->count++] = first;
    pool->has_shards = settings->destination->relation.manager == HAUL_MANAGER_CITUS;
    pool->failure = haul_current_failure();
    sem_init(&pool->worker_done, 0, 0);
    if (wanted > 1 && (obstacle = add_connections(pool, wanted, begin_sql, settings)) != NULL)
        haul_notice("using %zu connection%s, because %s", pool->count, haul_plural(pool->count),
                    obstacle);

    /* This comes after the connections are opened, so that the workers end before they close. */
    haul_resource_remember(pool, release_pool);
    if (pool->count > 1)
        keep_socket(pool, pool->monitor);
    for (size_t i = 0; i < pool->count; i++)
    {
        haul_sender_open(&pool->senders[i], pool->connections[i], settings, pool->count);
        pool->open_senders++;
        haul_sender_begin(&pool->senders[i]);
        if (pool->count > 1)
            start_worker(pool);
    }
    return pool;
}

PGconn *const *
haul_connection_pool_list(const haul_connection_pool *pool, size_t *count)
{
    *count = pool->count;
    return pool->connections;
}

/* ---- The monitor ---- */

/*
 * Selects the number, from 1, of the first sender that waits for another sender, directly or by way
 * of other sessions; or NULL. $1 lists the senders' process IDs.  Only kinds of lock that can be
 * held until the commit count.
 */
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
    " SELECT min(chain.number) FROM chain JOIN senders USING (pid)";

/*
 * Cancels a sender that waits for another, which makes the server name the line that it was at.
 * Does nothing if no sender waits.  Throws, without a line, if the cancel cannot be sent or the
 * same sender was cancelled before.
 */
static void
break_deadlock(haul_connection_pool *pool)
{
    const char *sql = pool->has_shards ? haul_citus_deadlock_sql : deadlock_sql;
    int64_t number = haul_take_number(haul_query(pool->monitor, sql, 1, pool->pids.data));
    haul_account *account = number > 0 ? &pool->senders[number - 1].account : NULL;
    char reason[256];

    if (account != NULL && (atomic_exchange(&account->is_deadlocked, true) ||
                            !PQcancel(pool->workers[number - 1].cancel, reason, sizeof(reason))))
        haul_throw(account->settings->destination->has_unique ? HAUL_EXIT_DATA : HAUL_EXIT_FAILED,
                   HAUL_DEADLOCK_MESSAGE "\nhint: Load without --jobs.");
}

void
haul_connection_pool_check_waits(haul_connection_pool *pool)
{
    if (pool->count > 1 &&
        haul_take_number(haul_query(pool->monitor, deadlock_sql, 1, pool->pids.data)) > 0)
        haul_throw(HAUL_EXIT_FAILED, HAUL_DEADLOCK_MESSAGE "\nhint: Load without --jobs.");
}

/* Discards the answer to the query that wakes the WAL writer.  False if it is yet to come. */
static bool
discard_answer(PGconn *monitor)
{
    PGresult *result;

    if (PQconsumeInput(monitor) == 0)
        return false;
    while (!PQisBusy(monitor) && (result = PQgetResult(monitor)) != NULL)
        PQclear(result);
    return PQtransactionStatus(monitor) == PQTRANS_IDLE;
}

/* ---- Giving out work ---- */

/* Waits until some worker may be idle.  Throws if one has failed, and watches for a deadlock. */
static void
await_worker(haul_connection_pool *pool)
{
    struct timespec until;

    haul_check_failure();
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += DEADLOCK_CHECK_SECONDS;
    if (sem_timedwait(&pool->worker_done, &until) != 0 && errno == ETIMEDOUT)
        break_deadlock(pool);
}

/* Has an idle worker run the task or, without one, send its chunk. */
static void
wake_worker(worker *self, void (*task)(haul_sender *sender))
{
    self->task = task;
    self->busy = true;
    sem_post(&self->wake);
}

/*
 * The idle worker that has gone longest without a chunk, or NULL to wait.  In a strict rotation,
 * all would keep the pace of the worker with the slowest server process.
 */
static worker *
choose_worker(haul_connection_pool *pool)
{
    worker *chosen = NULL;

    for (worker *self = pool->workers; self < pool->workers + pool->count; self++)
    {
        if (self->busy && pool->turns - self->last_turn > MOST_TURNS_MISSED * pool->count)
            return NULL;
        if (!self->busy && (chosen == NULL || self->last_turn < chosen->last_turn))
            chosen = self;
    }
    return chosen;
}

void
haul_connection_pool_send(haul_connection_pool *pool, haul_encoded_chunk *chunk)
{
    worker *self;

    if (pool->count == 1)
    {
        haul_sender_send(&pool->senders[0], chunk);
        return;
    }
    haul_assert(chunk->to == chunk->row_count);
    while ((self = choose_worker(pool)) == NULL)
        await_worker(pool);
    self->last_turn = ++pool->turns;
    haul_encoded_chunk_swap(&self->chunk, chunk);
    wake_worker(self, /* task = */ NULL);

    /*
     * Left alone, the WAL writer sleeps until long after the senders have filled the WAL buffers,
     * and all of them then stand still while one writes and syncs.  A transaction that only takes
     * an ID commits asynchronously, which wakes the WAL writer; see the server's
     * XLogSetAsyncXactLSN(). The load neither waits for this nor minds if it fails.
     */
    if (pool->turns % CHUNKS_PER_WAL_WAKE_UP == 0 && discard_answer(pool->monitor))
        (void) PQsendQuery(pool->monitor, "SELECT pg_catalog.pg_current_xact_id()");
}

void
haul_connection_pool_each(haul_connection_pool *pool, void (*task)(haul_sender *sender))
{
    if (pool->count == 1)
        task(&pool->senders[0]);
    for (worker *self = pool->workers; self < pool->workers + pool->running_workers; self++)
    {
        while (self->busy)
            await_worker(pool);
        wake_worker(self, task);
    }
    for (worker *self = pool->workers; self < pool->workers + pool->running_workers; self++)
        while (self->busy)
            await_worker(pool);
}

void
haul_connection_pool_commit(haul_connection_pool *pool)
{
    haul_commit_senders(pool->senders, pool->count);
    if (pool->monitor != NULL)
        (void) discard_answer(pool->monitor);
}
