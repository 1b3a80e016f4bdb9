/*
 * connection_pool.c: opens the connections of --jobs, and gives their threads work.
 *
 * A worker that throws leaves its message in the load's haul_failure, and the load's thread throws
 * in turn when it next looks.  Whichever thread fails first shuts down all the sockets, which wakes
 * any other that is blocked in libpq.  The server rolls back once it notices, as after an exit.
 */
#include "cli/send/connection_pool.h"

#include "cli/common/interrupt.h"
#include "cli/send/commit.h"
#include "cli/send/monitor.h"
#include "core/pipeline/pipeline.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

/* How long the load may stand still before the monitor looks for a deadlock. */
#define DEADLOCK_CHECK_SECONDS 1

/* How many turns a busy worker may miss.  Then the load stands still, in case that one is stuck. */
#define MOST_TURNS_MISSED 64

/* About 4 MB of rows, which is a quarter of the usual wal_buffers. */
#define CHUNKS_PER_WAL_WAKE_UP 16

/* The thread of one sender. */
typedef struct worker
{
    haul_connection_pool *pool;
    haul_sender *sender;
    pthread_t thread;
    pthread_cond_t wake;
    PGcancel *cancel;
    uint64_t last_turn; /* the pool's `turns` when this worker last got a chunk */

    /* While it is busy, the worker runs the task or, without one, sends the chunk. */
    bool busy;
    void (*task)(haul_sender *sender);
    const haul_send_plan *plan;
    haul_encoded_chunk chunk;
} worker;

struct haul_connection_pool
{
    PGconn *connections[HAUL_MAX_CONNECTIONS];
    size_t count; /* of connections, and of senders and workers once they are made */
    haul_sender senders[HAUL_MAX_CONNECTIONS];
    size_t open_senders;

    /* The rest is only used with several senders. */
    worker workers[HAUL_MAX_CONNECTIONS];
    size_t running_workers;
    haul_failure *failure; /* the load's */
    uint64_t turns;        /* how many chunks have been given out */
    PGconn *monitor;
    haul_buffer pids; /* of the senders' server processes, separated by commas */

    /*
     * Copies of the connections' descriptors, which libpq may close at any time on their threads.
     */
    int sockets[HAUL_MAX_CONNECTIONS];
    size_t socket_count;

    pthread_mutex_t mutex; /* guards `stopping`, and each worker's `busy` */
    pthread_cond_t worker_done;
    bool stopping;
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
    haul_connection_pool *pool = self->pool;

    pthread_mutex_lock(&pool->mutex);
    while (!pool->stopping)
    {
        if (!self->busy)
        {
            pthread_cond_wait(&self->wake, &pool->mutex);
            continue;
        }
        pthread_mutex_unlock(&pool->mutex);
        if (self->task != NULL)
            self->task(self->sender);
        else
            haul_sender_send(self->sender, self->plan, &self->chunk);
        pthread_mutex_lock(&pool->mutex);
        self->busy = false;
        pthread_cond_signal(&pool->worker_done);
    }
    pthread_mutex_unlock(&pool->mutex);
}

/* A worker's thread.  One that has failed stays busy, so it is given no more work. */
static void *
worker_main(void *argument)
{
    haul_connection_pool *pool = ((worker *) argument)->pool;

    if (!haul_try(worker_loop, argument, pool->failure))
    {
        shut_down_sockets(pool);
        pthread_mutex_lock(&pool->mutex);
        pthread_cond_signal(&pool->worker_done);
        pthread_mutex_unlock(&pool->mutex);
    }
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
    char *pid = haul_query_value(connection, "SELECT pg_catalog.pg_backend_pid()", 0);

    haul_putf(&pool->pids, "%s%s", number > 0 ? "," : "", pid);
    free(pid);
    keep_socket(pool, connection);
    *self = (worker){.pool = pool,
                     .sender = &pool->senders[number],
                     .wake = PTHREAD_COND_INITIALIZER,
                     .cancel = PQgetCancel(connection)};
    if (!haul_thread_start(&self->thread, worker_main, self))
        haul_throw(HAUL_EXIT_FAILED, "could not start a thread");
    pool->running_workers++;
}

void
haul_connection_pool_stop(haul_connection_pool *pool)
{
    if (haul_failure_is_pending())
        shut_down_sockets(pool);
    pthread_mutex_lock(&pool->mutex);
    pool->stopping = true;
    for (size_t i = 0; i < pool->running_workers; i++)
        pthread_cond_signal(&pool->workers[i].wake);
    pthread_mutex_unlock(&pool->mutex);
    while (pool->running_workers > 0)
        pthread_join(pool->workers[--pool->running_workers].thread, NULL);
}

/* ---- Opening and closing ---- */

/*
 * Locks the table on a further connection, or returns false if that would wait.  A migration may be
 * queued behind the first connection's lock, and would then keep this one waiting for ever.
 */
static bool
lock_at_once(const haul_destination *destination, PGconn *connection)
{
    char *sql = haul_string("SAVEPOINT pg_haul; LOCK TABLE ONLY %s IN ROW EXCLUSIVE MODE NOWAIT",
                            destination->relation.sql_name);
    PGresult *result = PQexec(connection, sql);
    bool busy = haul_state_is(result, "55P03");

    /* A role that may insert into some columns only may not LOCK.  The monitor looks after it. */
    haul_run(connection, "%sRELEASE pg_haul",
             PQresultStatus(result) == PGRES_COMMAND_OK ? "" : "ROLLBACK TO pg_haul; ");
    PQclear(result);
    free(sql);
    return !busy;
}

/* Opens the monitor and the connections after the first.  Returns NULL, or why there are fewer. */
static const char *
add_connections(haul_connection_pool *pool, size_t wanted, const char *begin_sql,
                const haul_destination *destination)
{
    static const char elsewhere[] = "the same address also leads to another server";
    PGconn *first = pool->connections[0];
    haul_deferral deferral = haul_plan_deferral(first, destination, true);
    bool spans_rows = deferral.has_constraint_trigger;

    haul_deferral_free(&deferral);
    if (spans_rows)
        return "a constraint trigger must see all the rows";
    if ((pool->monitor = haul_connect_beside(first, NULL)) == NULL)
        return elsewhere;
    while (pool->count < wanted)
    {
        PGconn *connection = haul_connect_beside(first, begin_sql);

        if (connection == NULL)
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

/* Frees the pool.  Its connections are resources of their own, which are released after it. */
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
    free(pool);
}

haul_connection_pool *
haul_connection_pool_create(PGconn *first, size_t wanted, const char *begin_sql,
                            const haul_send_settings *settings, haul_send_outputs outputs)
{
    haul_connection_pool *pool = haul_resource_keep(haul_alloc(1, sizeof(*pool)));
    const char *obstacle;

    haul_assert(wanted < HAUL_MAX_CONNECTIONS && (wanted == 1 || outputs.steps == NULL));
    pool->connections[pool->count++] = first;
    pool->failure = haul_current_failure();
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_cond_init(&pool->worker_done, NULL);
    if (wanted > 1 &&
        (obstacle = add_connections(pool, wanted, begin_sql, settings->destination)) != NULL)
        haul_notice("using %zu connection%s, because %s", pool->count, haul_plural(pool->count),
                    obstacle);

    /* The pool must now be newer than its connections, so that its workers end before they do. */
    haul_resource_forget(pool);
    haul_resource_remember(pool, release_pool);
    if (pool->count > 1)
        keep_socket(pool, pool->monitor);
    for (size_t i = 0; i < pool->count; i++)
    {
        haul_sender_open(&pool->senders[i], pool->connections[i], settings, outputs, pool->count);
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

/* ---- Giving out work ---- */

/*
 * Cancels a sender that waits for another, which makes the server name the line that it was at.
 * Throws without a line if that cannot be done, or was done before in vain.
 */
static void
break_deadlock(haul_connection_pool *pool)
{
    int number = haul_monitor_find_deadlock(pool->monitor, pool->pids.data);
    haul_account *account = number >= 0 ? &pool->senders[number].account : NULL;
    char reason[256];

    if (account != NULL && (atomic_exchange(&account->is_deadlocked, true) ||
                            !PQcancel(pool->workers[number].cancel, reason, sizeof(reason))))
        haul_throw(account->settings->destination->has_unique ? HAUL_EXIT_DATA : HAUL_EXIT_FAILED,
                   HAUL_DEADLOCK_MESSAGE "\nhint: Load without --jobs.");
}

/*
 * Waits until some worker may have finished.  Throws if one has failed, and looks for a deadlock
 * after a while.  Called and returns with the mutex held.
 */
static void
await_worker(haul_connection_pool *pool)
{
    struct timespec until;
    bool timed_out;

    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += DEADLOCK_CHECK_SECONDS;
    timed_out = !haul_failure_is_pending() &&
                pthread_cond_timedwait(&pool->worker_done, &pool->mutex, &until) == ETIMEDOUT;
    if (!timed_out && !haul_failure_is_pending())
        return;
    pthread_mutex_unlock(&pool->mutex);
    haul_check_failure();
    break_deadlock(pool);
    pthread_mutex_lock(&pool->mutex);
}

/*
 * The idle worker that has gone longest without a chunk, or NULL to wait.  Were turns strict, all
 * would keep the pace of the one whose server process gets the least time.  Needs the mutex.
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
haul_connection_pool_send(haul_connection_pool *pool, const haul_send_plan *plan,
                          haul_encoded_chunk *chunk)
{
    worker *self;

    if (pool->count == 1)
    {
        haul_sender_send(&pool->senders[0], plan, chunk);
        return;
    }
    haul_assert(chunk->to == chunk->row_count);
    pthread_mutex_lock(&pool->mutex);
    while ((self = choose_worker(pool)) == NULL)
        await_worker(pool);
    self->last_turn = ++pool->turns;
    haul_encoded_chunk_swap(&self->chunk, chunk);
    self->task = NULL;
    self->plan = plan;
    self->busy = true;
    pthread_cond_signal(&self->wake);
    pthread_mutex_unlock(&pool->mutex);
    if (pool->turns % CHUNKS_PER_WAL_WAKE_UP == 0)
        haul_monitor_wake_wal_writer(pool->monitor);
}

void
haul_connection_pool_each(haul_connection_pool *pool, void (*task)(haul_sender *sender))
{
    if (pool->count == 1)
    {
        task(&pool->senders[0]);
        return;
    }
    pthread_mutex_lock(&pool->mutex);
    for (worker *self = pool->workers; self < pool->workers + pool->count; self++)
    {
        while (self->busy)
            await_worker(pool);
        self->task = task;
        self->busy = true;
        pthread_cond_signal(&self->wake);
    }
    for (worker *self = pool->workers; self < pool->workers + pool->count; self++)
        while (self->busy)
            await_worker(pool);
    pthread_mutex_unlock(&pool->mutex);
}

void
haul_connection_pool_commit(haul_connection_pool *pool)
{
    haul_commit_senders(pool->senders, pool->count);
    if (pool->monitor != NULL)
        (void) haul_monitor_discard_answer(pool->monitor);
}
