/*
 * instrument.h: the instruments in which the executor counts and times a trigger's calls.
 */
#ifndef HAUL_SERVER_COMPAT_INSTRUMENT_H
#define HAUL_SERVER_COMPAT_INSTRUMENT_H

#include "executor/instrument.h"

#if PG_VERSION_NUM < 190000
typedef Instrumentation TriggerInstrumentation;

#define InstrAllocTrigger(count, options) InstrAlloc(count, options, /* async_mode = */ false)
#endif

/* Before PostgreSQL 19, EXPLAIN ANALYZE moves the figures to the totals as it prints them. */
static inline uint64
haul_trigger_calls(const TriggerInstrumentation *instrument)
{
#if PG_VERSION_NUM >= 190000
    return (uint64) instrument->firings;
#else
    return (uint64) (instrument->tuplecount + instrument->ntuples);
#endif
}

static inline double
haul_trigger_seconds(const TriggerInstrumentation *instrument)
{
#if PG_VERSION_NUM >= 190000
    return INSTR_TIME_GET_DOUBLE(instrument->instr.total);
#else
    return INSTR_TIME_GET_DOUBLE(instrument->counter) + instrument->total;
#endif
}

/* Counts calls that were not made, and so took no time. */
static inline void
haul_count_trigger_calls(TriggerInstrumentation *instrument, uint64 calls)
{
#if PG_VERSION_NUM >= 190000
    instrument->firings += (int64) calls;
#else
    instrument->ntuples += (double) calls;
#endif
}

static inline void
haul_add_trigger_instrument(TriggerInstrumentation *to, const TriggerInstrumentation *from)
{
#if PG_VERSION_NUM >= 190000
    to->firings += from->firings;
    INSTR_TIME_ADD(to->instr.total, from->instr.total);
#else
    to->tuplecount += from->tuplecount;
    INSTR_TIME_ADD(to->counter, from->counter);
#endif
}

#endif
