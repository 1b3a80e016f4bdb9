/*
 * threads.c: shares helper threads among statements.
 *
 * Nobody waits for helpers or takes them from another statement.  Each statement works out its fair
 * share between chunks and moves towards it, so a newcomer gets its part once the others have
 * finished a chunk.  A helper is counted before it starts and until it is retired.
 */
#include "postgres.h"

#include "access/xact.h"
#include "port/atomics.h"
#include "utils/timestamp.h"

#include "core/cpus.h"
#include "server/runtime/settings.h"
#include "server/runtime/shared.h"
#include "server/runtime/threads.h"

/* A statement's helpers by default.  With more, the main thread's own work is the limit. */
#define AUTOMATIC_HELPERS 6

/* The automatic cap is the number of processors, but leaves pg_haul.threads this much room. */
#define SMALLEST_AUTOMATIC_CAP 8

/* How often processors are counted.  A container's quota can change under a connection. */
#define RECOUNT_CPUS_MS 10000

/* The least to which chunks shrink on a crowded server.  Below it, the cost per chunk shows. */
#define CROWDED_CHUNK_BYTES (32 << 10)

/* The counts of the whole cluster or, if pg_haul is not preloaded, of this backend alone. */
typedef struct thread_counts
{
    pg_atomic_uint32 statements; /* that hold a share */
    pg_atomic_uint32 helpers;
    pg_atomic_uint32 decompressors; /* among the helpers */
} thread_counts;

static void
initialize_counts(void *address)
{
    thread_counts *counts = address;

    pg_atomic_init_u32(&counts->statements, 0);
    pg_atomic_init_u32(&counts->helpers, 0);
    pg_atomic_init_u32(&counts->decompressors, 0);
}

static haul_shared_area shared_counts = {
    .name = "pg_haul threads", .size = sizeof(thread_counts), .initialize = initialize_counts};
static thread_counts private_counts;

void
haul_threads_init(void)
{
    initialize_counts(&private_counts);
    haul_shared_request(&shared_counts);
}

static thread_counts *
current_counts(void)
{
    return shared_counts.address != NULL ? shared_counts.address : &private_counts;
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
                        (int) pg_atomic_read_u32(&current_counts()->decompressors));
}

/* Raises the share toward `fair` helpers, as far as the others leave room under `limit`. */
static void
reserve(haul_thread_share *share, int fair, int limit)
{
    pg_atomic_uint32 *total = &current_counts()->helpers;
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

/* Lowers the share to that many helpers. */
static void
give_back_all_but(haul_thread_share *share, int helpers)
{
    if (helpers >= share->helpers)
        return;
    Assert(helpers >= 0 &&
           pg_atomic_read_u32(&current_counts()->helpers) >= (uint32) share->helpers);
    pg_atomic_fetch_sub_u32(&current_counts()->helpers, share->helpers - helpers);
    share->helpers = helpers;
}

/* Moves the share, and the number of threads in the set, toward what is fair just now. */
static void
adjust_share(haul_thread_share *share, haul_helpers *helpers)
{
    int wanted = haul_setting.threads >= 0 ? haul_setting.threads : AUTOMATIC_HELPERS;
    int before = share->helpers;
    int statements;
    int limit;
    int fair;

    if (!share->counted)
    {
        pg_atomic_fetch_add_u32(&current_counts()->statements, 1);
        share->counted = true;
    }
    statements = haul_threads_competitors();
    limit = cluster_limit(statements);

    /* With fewer helpers than statements, the first statements to ask get one each. */
    fair = Min(Min(wanted, HAUL_MAX_HELPERS), Max(limit / statements, 1));
    if (fair > before)
        reserve(share, fair, limit);
    else if ((int) pg_atomic_read_u32(&current_counts()->helpers) > limit)
        fair = Min(fair, limit / statements);

    fair = Min(fair, share->helpers);
    if (fair != before)
        give_back_all_but(share, haul_helpers_set_count(helpers, fair));
    Assert(share->helpers <= HAUL_MAX_HELPERS);
}

void
haul_threads_adjust(haul_thread_share *share, haul_pipeline *pipeline, int *most_helpers)
{
    adjust_share(share, haul_pipeline_helpers(pipeline));
    *most_helpers = Max(*most_helpers, share->helpers);
}

void
haul_threads_leave(haul_thread_share *share)
{
    give_back_all_but(share, 0);
    if (share->counted)
        pg_atomic_fetch_sub_u32(&current_counts()->statements, 1);
    share->counted = false;
}

haul_helpers *
haul_threads_helpers(haul_statement_threads *threads)
{
    if (!threads->has_helpers)
        haul_helpers_init(&threads->helpers);
    threads->has_helpers = true;
    return &threads->helpers;
}

int
haul_threads_use(haul_statement_threads *threads)
{
    adjust_share(&threads->share, haul_threads_helpers(threads));
    if (threads->most_helpers != NULL)
        *threads->most_helpers = Max(*threads->most_helpers, threads->share.helpers);
    return threads->share.helpers;
}

void
haul_threads_stop(haul_statement_threads *threads)
{
    if (threads->has_helpers)
        haul_helpers_set_count(&threads->helpers, 0);
    haul_threads_leave(&threads->share);
}

bool
haul_threads_take_decompressor(void)
{
    thread_counts *counts = current_counts();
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
    pg_atomic_fetch_sub_u32(&current_counts()->decompressors, 1);
    pg_atomic_fetch_sub_u32(&current_counts()->helpers, 1);
}

int
haul_threads_competitors(void)
{
    int statements = (int) pg_atomic_read_u32(&current_counts()->statements);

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
