/*
 * threads.c: shares helper threads among statements, and sees that they end with their statement.
 *
 * Nobody waits for helpers or takes them from another statement.  Each statement works out its fair
 * share between chunks and moves towards it, so a newcomer gets its part once the others have
 * finished a chunk.  A helper is counted before it starts and until it is retired.
 */
#include "postgres.h"

#include "access/xact.h"
#include "port/atomics.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "utils/timestamp.h"

#include "core/cpus.h"
#include "server/settings.h"
#include "server/shared.h"
#include "server/threads.h"

/* With this many, the main thread's own work (buffers, WAL, the socket) is the limit. */
#define AUTOMATIC_HELPERS 6

/* The automatic cap is the number of processors, but leaves pg_haul.threads this much room. */
#define SMALLEST_AUTOMATIC_CAP 8

/* A container's quota can change under a long-lived connection. */
#define RECOUNT_CPUS_MS 10000

/* Below this, the work for each chunk starts to show. */
#define CROWDED_CHUNK_BYTES (32 << 10)

typedef struct census
{
    pg_atomic_uint32 statements;
    pg_atomic_uint32 helpers;
    pg_atomic_uint32 decompressors; /* among the helpers */
} census;

typedef struct guard
{
    void (*clean_up)(void *);
    void *argument;
    struct guard *outer;
} guard;

static void
initialize_census(void *address)
{
    census *counts = address;

    pg_atomic_init_u32(&counts->statements, 0);
    pg_atomic_init_u32(&counts->helpers, 0);
    pg_atomic_init_u32(&counts->decompressors, 0);
}

static haul_shared_piece shared_census = {
    .name = "pg_haul threads", .size = sizeof(census), .initialize = initialize_census};
static census private_census;
static guard *innermost_guard;

void
haul_threads_init(void)
{
    initialize_census(&private_census);
    haul_shared_request(&shared_census);
}

static census *
current_census(void)
{
    return shared_census.address != NULL ? shared_census.address : &private_census;
}

static int
cpu_count(void)
{
    static int count;
    static TimestampTz counted_at;
    TimestampTz now = GetCurrentStatementStartTimestamp();

    if (count == 0 || TimestampDifferenceExceeds(counted_at, now, RECOUNT_CPUS_MS))
    {
        count = haul_cpu_count();
        counted_at = now;
    }
    return count;
}

/* How many helpers the whole cluster should have, in this statement's view. */
static int
cluster_limit(int statements)
{
    int cpus = cpu_count();
    int cap = haul_setting.max_threads;

    if (cap < 0)
        cap = Max(cpus, SMALLEST_AUTOMATIC_CAP);
    if (haul_setting.threads >= 0)
        return cap;

    /* Main threads come first.  A decompressor is often idle, so it displaces no other helper. */
    return Min(cap, Max(cpus - statements, 0) +
                        (int) pg_atomic_read_u32(&current_census()->decompressors));
}

/* Moves the share as near to `fair` as the others' holdings allow. */
static void
reserve(haul_thread_share *share, int fair, int limit)
{
    pg_atomic_uint32 *total = &current_census()->helpers;
    uint32 seen = pg_atomic_read_u32(total);

    for (;;)
    {
        int others = (int) seen - share->helpers;
        int granted = Min(fair, Max(limit - others, 0));

        if (granted <= share->helpers)
            return;
        if (pg_atomic_compare_exchange_u32(total, &seen, others + granted))
        {
            share->helpers = granted;
            return;
        }
    }
}

static void
give_back_all_but(haul_thread_share *share, int helpers)
{
    if (helpers >= share->helpers)
        return;
    Assert(helpers >= 0 &&
           pg_atomic_read_u32(&current_census()->helpers) >= (uint32) share->helpers);
    pg_atomic_fetch_sub_u32(&current_census()->helpers, share->helpers - helpers);
    share->helpers = helpers;
}

void
haul_threads_adjust(haul_thread_share *share, haul_pipeline *pipeline, haul_tally *tally)
{
    int wanted = haul_setting.threads >= 0 ? haul_setting.threads : AUTOMATIC_HELPERS;
    int before = share->helpers;
    int statements;
    int limit;
    int fair;

    if (!share->counted)
    {
        pg_atomic_fetch_add_u32(&current_census()->statements, 1);
        share->counted = true;
    }
    statements = haul_threads_competitors();
    limit = cluster_limit(statements);

    /* When there are too few to go round, they go one each to whoever asks first. */
    fair = Min(Min(wanted, HAUL_MAX_HELPERS), Max(limit / statements, 1));
    if (fair > before)
        reserve(share, fair, limit);
    else if ((int) pg_atomic_read_u32(&current_census()->helpers) > limit)
        fair = Min(fair, limit / statements);

    fair = Min(fair, share->helpers);
    if (fair != before)
        give_back_all_but(share, haul_pipeline_set_helpers(pipeline, fair));
    Assert(share->helpers <= HAUL_MAX_HELPERS);
    tally->threads = Max(tally->threads, share->helpers);
}

void
haul_threads_leave(haul_thread_share *share)
{
    give_back_all_but(share, 0);
    if (share->counted)
        pg_atomic_fetch_sub_u32(&current_census()->statements, 1);
    share->counted = false;
}

bool
haul_threads_take_decompressor(void)
{
    census *counts = current_census();
    int statements = 1 + (int) pg_atomic_read_u32(&counts->statements);
    haul_thread_share share = {0};

    if (haul_setting.threads != 0)
        reserve(&share, 1, cluster_limit(statements));
    pg_atomic_fetch_add_u32(&counts->decompressors, share.helpers);
    return share.helpers > 0;
}

void
haul_threads_return_decompressor(void)
{
    pg_atomic_fetch_sub_u32(&current_census()->decompressors, 1);
    pg_atomic_fetch_sub_u32(&current_census()->helpers, 1);
}

int
haul_threads_competitors(void)
{
    int statements = (int) pg_atomic_read_u32(&current_census()->statements);

    return Max(statements, 1);
}

size_t
haul_threads_chunk_bytes(void)
{
    int statements = haul_threads_competitors();
    int bytes = haul_setting.chunk_bytes;

    if (statements == 1 || statements <= cpu_count())
        return bytes;
    return Max(bytes / statements * cpu_count(), Min(bytes, CROWDED_CHUNK_BYTES));
}

static void
clean_up_innermost(void)
{
    guard *ending = innermost_guard;

    innermost_guard = ending->outer;
    ending->clean_up(ending->argument);
}

/* The backend exits from inside the guarded calls, so their stack frames are still there. */
static void
clean_up_at_exit(int code pg_attribute_unused(), Datum argument pg_attribute_unused())
{
    while (innermost_guard != NULL)
        clean_up_innermost();
}

/*
 * The server refuses, with an error, if the statement has registered a lasting callback of its own
 * since, as pg_backup_start() does.  Ours then stays in the list, where it does no harm.
 */
static void
withdraw_exit_callback(void)
{
    MemoryContext context = CurrentMemoryContext;

    PG_TRY();
    {
        cancel_before_shmem_exit(clean_up_at_exit, 0);
    }
    PG_CATCH();
    {
        MemoryContextSwitchTo(context);
        FlushErrorState();
    }
    PG_END_TRY();
}

/*
 * Exit callbacks run newest first, and some of the server's abort the transaction.  So ours is
 * registered afresh for each outermost call, rather than once for the backend.
 */
void
haul_run_guarded(void (*run)(void *), void (*clean_up)(void *), void *argument)
{
    guard entry = {.clean_up = clean_up, .argument = argument, .outer = innermost_guard};
    MemoryContext context = CurrentMemoryContext;

    if (entry.outer == NULL)
        before_shmem_exit(clean_up_at_exit, 0);
    innermost_guard = &entry;
    PG_TRY();
    {
        run(argument);
    }
    PG_CATCH();
    {
        ErrorData *error;

        /* The error may have left a page locked, and joining a thread can take a while. */
        LWLockReleaseAll();
        clean_up_innermost();
        if (entry.outer != NULL)
            PG_RE_THROW();
        MemoryContextSwitchTo(context);
        error = CopyErrorData();
        FlushErrorState();
        withdraw_exit_callback();
        ReThrowError(error);
    }
    PG_END_TRY();
    Assert(innermost_guard == &entry);
    clean_up_innermost();
    if (entry.outer == NULL)
        withdraw_exit_callback();
}
