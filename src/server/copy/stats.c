/*
 * stats.c: counts statements, rows and bytes, for the fast path and each reason for handing back.
 *
 * The counters move one by one, so a reader may see a statement's count before its rows.
 */
#include "postgres.h"

#include "funcapi.h"
#include "port/atomics.h"
#include "utils/builtins.h"
#include "utils/tuplestore.h"

#include "server/compat/copy.h"
#include "server/copy/stats.h"
#include "server/runtime/shared.h"

typedef struct counters
{
    pg_atomic_uint64 statements;
    pg_atomic_uint64 rows;
    pg_atomic_uint64 bytes;
} counters;

static void
initialize_counters(void *address)
{
    counters *by_reason = address;

    for (int reason = 0; reason < HAUL_REASON_COUNT; reason++)
    {
        pg_atomic_init_u64(&by_reason[reason].statements, 0);
        pg_atomic_init_u64(&by_reason[reason].rows, 0);
        pg_atomic_init_u64(&by_reason[reason].bytes, 0);
    }
}

static haul_shared_area shared_counters = {.name = "pg_haul statistics",
                                           .size = HAUL_REASON_COUNT * sizeof(counters),
                                           .initialize = initialize_counters};

void
haul_stats_init(void)
{
    haul_shared_request(&shared_counters);
}

void
haul_stats_count(const haul_copy_statement *statement, haul_reason reason)
{
    counters *by_reason = shared_counters.address;

    if (by_reason == NULL)
        return;
    pg_atomic_fetch_add_u64(&by_reason[reason].statements, 1);
    pg_atomic_fetch_add_u64(&by_reason[reason].rows, (int64) statement->stats.rows);
    pg_atomic_fetch_add_u64(&by_reason[reason].bytes, (int64) statement->stats.bytes);
}

static void
put_row(ReturnSetInfo *result, haul_reason reason, counters *counts)
{
    bool served = reason == HAUL_SERVED;
    Datum values[] = {
        CStringGetTextDatum(served ? "fast" : "stock"),
        served ? (Datum) 0 : CStringGetTextDatum(haul_reason_text(reason)),
        Int64GetDatum((int64) pg_atomic_read_u64(&counts->statements)),
        Int64GetDatum((int64) pg_atomic_read_u64(&counts->rows)),
        Int64GetDatum((int64) pg_atomic_read_u64(&counts->bytes)),
    };
    bool nulls[] = {false, served, false, false, false};

    tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

PG_FUNCTION_INFO_V1(haul_stats);

Datum
haul_stats(PG_FUNCTION_ARGS)
{
    counters *by_reason = shared_counters.address;

    if (by_reason == NULL)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("pg_haul keeps no statistics on this server"),
                errhint("Add pg_haul to shared_preload_libraries and restart the server."));
    InitMaterializedSRF(fcinfo, 0);
    for (int reason = 0; reason < HAUL_REASON_COUNT; reason++)
        if (HAUL_COPY_HAS_JSON || reason != HAUL_REASON_JSON_ENCODING)
            put_row((ReturnSetInfo *) fcinfo->resultinfo, reason, &by_reason[reason]);
    return (Datum) 0;
}
