/*
 * connection_pool.c: threads for lanes, the watch for lanes that wait on each other, and the
 * commit.
 *
 * No lane commits before all have finished.  So a lane that waits for another's row would wait for
 * ever, and the server sees no deadlock, because the other is only waiting for its client.  One
 * more connection looks for that whenever the load stands still.
 */
#include "cli/send/connection_pool.h"

#include "cli/common/interrupt.h"
#include "cli/send/account.h"
#include "cli/send/steps.h"
#include "cli/common/progress.h"
#include "core/pipeline/pipeline.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#define WATCH_SECONDS 1

/* How many turns a busy lane may miss.  Then the load stands still, in case that lane is stuck. */
#define MOST_TURNS_MISSED 64

/* About 4 MB of rows, which is a quarter of the usual wal_buffers. */
#define DEALS_PER_WAKE_UP 16

/* Lines [first, last] of an input. */
typedef struct stretch
{
    const haul_origin *origin;
    uint64_t first, last;
} stretch;

typedef struct hand
{
    haul_crew *crew;
    haul_lane lane;
    pthread_t thread;
    pthread_cond_t wake;
    PGcancel *cancel;
    haul_buffer stretches; /* all that it was dealt */
    uint64_t last_deal;    /* the number of its latest */

    /* What to do: the task or, without one, the rows of the parcel. */
    bool busy;
    void (*task)(haul_lane *lane);
    haul_feed *feed;
    haul_parcel parcel;
} hand;

struct haul_crew
{
    size_t count;
    hand *hands;
    PGconn **connections;
    uint64_t deals;

    pthread_mutex_t mutex; /* guards busy */
    pthread_cond_t idle;
    PGconn *watcher;
    haul_buffer pids; /* of the lanes' server processes, separated by commas */
};

static void *
work(void *argument)
{
    hand *self = argument;
    haul_crew *crew = self->crew;

    for (;;)
    {
        pthread_mutex_lock(&crew->mutex);
        while (!self->busy)
            pthread_cond_wait(&self->wake, &crew->mutex);
        pthread_mutex_unlock(&crew->mutex);

        if (self->task != NULL)
            self->task(&self->lane);
        else
            haul_lane_send(&self->lane, self->feed, &self->parcel);

        pthread_mutex_lock(&crew->mutex);
        self->busy = false;
        pthread_cond_signal(&crew->idle);
        pthread_mutex_unlock(&crew->mutex);
    }
    return NULL;
}

static void
start_thread(haul_crew *crew, hand *self)
{
    PGconn *connection = self->lane.copier.connection;

    /* Behind a pooler, PQbackendPID() is made up. */
    char *pid = haul_query_value(connection, "SELECT pg_catalog.pg_backend_pid()", 0);

    haul_putf(&crew->pids, "%s%s", self == crew->hands ? "" : ",", pid);
    free(pid);
    self->cancel = PQgetCancel(connection);
    pthread_cond_init(&self->wake, NULL);
    if (!haul_thread_start(&self->thread, work, self))
        haul_die(HAUL_EXIT_FAILED, "could not start a thread");
}

/*
 * Locks the table on a further connection, unless that would wait.  A migration may be queued
 * behind the first connection's lock, and would then keep this one waiting for ever.
 */
static bool
lock_at_once(const haul_destination *destination, PGconn *connection)
{
    char *sql = haul_string("SAVEPOINT pg_haul; LOCK TABLE ONLY %s IN ROW EXCLUSIVE MODE NOWAIT",
                            destination->relation.sql_name);
    PGresult *result = PQexec(connection, sql);
    bool busy = haul_state_is(result, "55P03");

    /* A role that may insert into some columns only may not LOCK.  The watcher looks after it. */
    haul_run(connection, "%sRELEASE pg_haul",
             PQresultStatus(result) == PGRES_COMMAND_OK ? "" : "ROLLBACK TO pg_haul; ");
    PQclear(result);
    free(sql);
    return !busy;
}

/* Opens the watcher and the lanes after the first.  Returns NULL, or why there are fewer. */
static const char *
add_connections(haul_crew *crew, const haul_load *load)
{
    static const char elsewhere[] = "the same address also leads to another server";
    haul_deferral deferral = haul_plan_deferral(load->connection, &load->destination, true);
    bool spans_rows = deferral.has_constraint_trigger;

    haul_deferral_free(&deferral);
    if (spans_rows)
        return "a constraint trigger must see all the rows";
    if ((crew->watcher = haul_connect_beside(load->connection, NULL)) == NULL)
        return elsewhere;
    while (crew->count < (size_t) load->request.jobs)
    {
        PGconn *connection = haul_connect_beside(load->connection, load->begin_sql);

        if (connection == NULL)
            return elsewhere;
        if (!lock_at_once(&load->destination, connection))
        {
            haul_disconnect(connection);
            return "another session is waiting to lock the table";
        }
        crew->connections[crew->count++] = connection;
    }
    return NULL;
}

haul_crew *
haul_crew_create(haul_load *load)
{
    haul_crew *crew = haul_alloc(1, sizeof(*crew));
    const char *obstacle;

    crew->connections = haul_alloc((size_t) load->request.jobs, sizeof(PGconn *));
    crew->connections[crew->count++] = load->connection;
    if (load->request.verbose)
        haul_steps_begin(load->connection);
    if (load->request.jobs > 1 && (obstacle = add_connections(crew, load)) != NULL)
        haul_notice("using %zu connection%s, because %s", crew->count, haul_plural(crew->count),
                    obstacle);
    load->request.jobs = (int64_t) crew->count;
    crew->hands = haul_alloc(crew->count, sizeof(hand));
    pthread_mutex_init(&crew->mutex, NULL);
    pthread_cond_init(&crew->idle, NULL);
    for (size_t i = 0; i < crew->count; i++)
    {
        crew->hands[i].crew = crew;
        haul_lane_init(&crew->hands[i].lane, load, crew->connections[i]);
        haul_lane_begin(&crew->hands[i].lane);
        if (crew->count > 1)
            start_thread(crew, &crew->hands[i]);
    }
    return crew;
}

PGconn *const *
haul_crew_connections(const haul_crew *crew)
{
    return crew->connections;
}

/* The first lane that waits for another, even by way of other sessions, on a lock that lasts. */
static const char clash_sql[] =
    "WITH RECURSIVE lanes (pid, number) AS (SELECT * FROM"
    "   pg_catalog.unnest(pg_catalog.string_to_array($1, ',')::int[]) WITH ORDINALITY),"
    " waiting AS (SELECT pid FROM pg_catalog.pg_locks"
    "   WHERE NOT granted AND locktype IN ('transactionid', 'relation', 'advisory', 'object')),"
    " chain (number, pid) AS ("
    "   SELECT number, pg_catalog.unnest(pg_catalog.pg_blocking_pids(pid))"
    "     FROM lanes JOIN waiting USING (pid)"
    "   UNION SELECT number, pg_catalog.unnest(pg_catalog.pg_blocking_pids(pid))"
    "     FROM chain JOIN waiting USING (pid))"
    " SELECT min(chain.number) - 1 FROM chain JOIN lanes USING (pid)";

/* Cancelling makes the server say which line the lane was at. */
static void
look_for_clash(haul_crew *crew)
{
    char *number = haul_query_value(crew->watcher, clash_sql, 1, crew->pids.data);
    char reason[256];

    if (number != NULL)
    {
        hand *stuck = &crew->hands[strtoul(number, NULL, 10)];

        if (atomic_exchange(&stuck->lane.clashed, true) ||
            !PQcancel(stuck->cancel, reason, sizeof(reason)))
            haul_die(stuck->lane.load->destination.has_unique ? HAUL_EXIT_DATA : HAUL_EXIT_FAILED,
                     HAUL_CLASH_MESSAGE "\nhint: Load without --jobs.");
    }
    free(number);
}

/* Called and returns with the mutex held. */
static void
await_change(haul_crew *crew)
{
    struct timespec until;

    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += WATCH_SECONDS;
    if (pthread_cond_timedwait(&crew->idle, &crew->mutex, &until) != ETIMEDOUT)
        return;
    pthread_mutex_unlock(&crew->mutex);
    look_for_clash(crew);
    pthread_mutex_lock(&crew->mutex);
}

static void
note_stretch(hand *self, const haul_origin *origin, uint64_t first, uint64_t last)
{
    stretch next = {origin, first, last};
    size_t count = self->stretches.length / sizeof(next);
    stretch *known = (stretch *) self->stretches.data;

    if (count > 0 && known[count - 1].origin == origin && known[count - 1].last + 1 == first)
        known[count - 1].last = last;
    else
        haul_put(&self->stretches, (const char *) &next, sizeof(next));
}

/*
 * The idle lane that has gone longest without a parcel, or NULL to wait.  Were turns strict, all
 * would keep the pace of the one whose server process gets the least time.  Needs the mutex.
 */
static hand *
choose_hand(const haul_crew *crew)
{
    hand *chosen = NULL;

    for (hand *self = crew->hands; self < crew->hands + crew->count; self++)
    {
        if (self->busy && crew->deals - self->last_deal > MOST_TURNS_MISSED * crew->count)
            return NULL;
        if (!self->busy && (chosen == NULL || self->last_deal < chosen->last_deal))
            chosen = self;
    }
    return chosen;
}

/* Discards the answer to wake_wal_writer().  False if it is yet to come. */
static bool
clear_watcher(PGconn *watcher)
{
    PGresult *result;

    if (PQconsumeInput(watcher) == 0)
        return false;
    while (!PQisBusy(watcher) && (result = PQgetResult(watcher)) != NULL)
        PQclear(result);
    return PQtransactionStatus(watcher) == PQTRANS_IDLE;
}

/*
 * Left alone, the WAL writer sleeps until long after the lanes have filled the WAL buffers, and all
 * of them then stand still while one writes and syncs.  A transaction that only takes an ID commits
 * asynchronously, which wakes it.  The load neither waits for this nor minds if it fails.
 */
static void
wake_wal_writer(haul_crew *crew)
{
    if (clear_watcher(crew->watcher))
        (void) PQsendQuery(crew->watcher, "SELECT pg_catalog.pg_current_xact_id()");
}

void
haul_crew_deal(haul_crew *crew, haul_feed *feed, haul_parcel *parcel)
{
    hand *self;

    if (crew->count == 1)
    {
        haul_lane_send(&crew->hands[0].lane, feed, parcel);
        return;
    }
    pthread_mutex_lock(&crew->mutex);
    while ((self = choose_hand(crew)) == NULL)
        await_change(crew);
    self->last_deal = ++crew->deals;
    note_stretch(self, feed->origin, haul_parcel_line(parcel, parcel->from),
                 haul_parcel_line(parcel, parcel->to) - 1);
    haul_parcel_swap(&self->parcel, parcel);
    self->task = NULL;
    self->feed = feed;
    self->busy = true;
    pthread_cond_signal(&self->wake);
    pthread_mutex_unlock(&crew->mutex);
    if (crew->deals % DEALS_PER_WAKE_UP == 0)
        wake_wal_writer(crew);
}

void
haul_crew_each(haul_crew *crew, void (*task)(haul_lane *lane))
{
    if (crew->count == 1)
    {
        task(&crew->hands[0].lane);
        return;
    }
    pthread_mutex_lock(&crew->mutex);
    for (hand *self = crew->hands; self < crew->hands + crew->count; self++)
    {
        while (self->busy)
            await_change(crew);
        self->task = task;
        self->busy = true;
        pthread_cond_signal(&self->wake);
    }
    for (hand *self = crew->hands; self < crew->hands + crew->count; self++)
        while (self->busy)
            await_change(crew);
    pthread_mutex_unlock(&crew->mutex);
}

/* ---- Committing ---- */

typedef enum outcome
{
    COMMITTED,
    ROLLED_BACK,
    UNKNOWN
} outcome;

static outcome
outcome_of(PGconn *connection, PGresult *result)
{
    if (PQresultStatus(result) == PGRES_COMMAND_OK && strcmp(PQcmdStatus(result), "COMMIT") == 0)
        return COMMITTED;

    /* An error that ends the session can come after the commit is safe. */
    return PQstatus(connection) == CONNECTION_OK ? ROLLED_BACK : UNKNOWN;
}

static _Noreturn void
die_partly_committed(const haul_crew *crew, PGresult *const *results)
{
    static const char *const words[] = {
        [COMMITTED] = "committed", [ROLLED_BACK] = "rolled back", [UNKNOWN] = "outcome unknown"};
    haul_buffer text = {0};

    for (size_t i = 0; i < crew->count; i++)
    {
        const hand *self = &crew->hands[i];
        const stretch *stretches = (const stretch *) self->stretches.data;
        outcome end = outcome_of(crew->connections[i], results[i]);

        for (size_t s = 0; s < self->stretches.length / sizeof(stretch); s++)
            haul_warning("%s: %s, %ss %" PRIu64 " to %" PRIu64, words[end],
                         stretches[s].origin->name, stretches[s].origin->unit, stretches[s].first,
                         stretches[s].last);
        haul_putf(&text, "\ndetail: Connection %zu, with %" PRIu64 " rows: %s", i + 1,
                  self->lane.stored, words[end]);
        if (end != COMMITTED)
            haul_putf(&text, ": %s", haul_server_message(crew->connections[i], results[i]));
    }
    haul_die(HAUL_EXIT_PARTIAL, "%s%s",
             crew->count > 1 ? "the commit did not succeed on every connection"
                             : "the connection was lost during the commit",
             text.data);
}

void
haul_crew_commit(haul_crew *crew)
{
    PGresult **results = haul_alloc(crew->count, sizeof(PGresult *));
    size_t ends[UNKNOWN + 1] = {0};

    /* A connection that died while it was idle must show before any other commits. */
    for (size_t i = 0; i < crew->count; i++)
        haul_run(crew->connections[i], "SELECT");

    haul_progress_phase("committing");
    haul_interrupt_hold();
    for (size_t i = 0; i < crew->count; i++)
        (void) PQsendQuery(crew->connections[i], "COMMIT");
    for (size_t i = 0; i < crew->count; i++)
    {
        PGresult *rest;

        results[i] = PQgetResult(crew->connections[i]);
        while ((rest = PQgetResult(crew->connections[i])) != NULL)
            PQclear(rest);
        ends[outcome_of(crew->connections[i], results[i])]++;
    }
    if (ends[ROLLED_BACK] == crew->count)
        haul_die_server(crew->connections[0], results[0], NULL);
    if (ends[COMMITTED] < crew->count)
        die_partly_committed(crew, results);
    for (size_t i = 0; i < crew->count; i++)
        PQclear(results[i]);
    free(results);
    if (crew->watcher != NULL)
        (void) clear_watcher(crew->watcher);
}
