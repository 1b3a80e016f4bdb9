/*
 * codec_zone.c: copies the session's time zone into a table that helper threads can read.
 *
 * The server never frees or changes a zone that it has loaded, so a table is made once for each
 * and kept as long: statements, nested ones too, can share it without counting references.
 */
#include "postgres.h"

#include "datatype/timestamp.h"
#include "pgtime.h"
#include "utils/memutils.h"

#include "core/value/zone.h"
#include "server/types/codec.h"

#define UNIX_TIME_OF_2000 ((int64) (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY)

/*
 * The most periods of one offset: two a year for the table and a further cycle, and more to spare.
 */
#define MAX_PERIODS 4096

typedef struct cached_zone
{
    struct cached_zone *next;
    const pg_tz *source;
    const haul_zone *table;
} cached_zone;

static cached_zone *cached_zones;

/* Finds the offset in force at a time, and when that ends.  Returns false if the server cannot. */
static bool
period_at(const pg_tz *source, int64 time, haul_zone_period *period)
{
    pg_time_t unix_time = time + UNIX_TIME_OF_2000;
    pg_time_t boundary = 0;
    long before = 0;
    long after;
    int before_is_summer;
    int after_is_summer;
    int found = pg_next_dst_boundary(&unix_time, &before, &before_is_summer, &boundary, &after,
                                     &after_is_summer, source);

    period->offset = (int32) before;
    period->end = found > 0 ? boundary - UNIX_TIME_OF_2000 : INT64_MAX;
    return found >= 0 && period->end > time;
}

/* Lists the periods up to a cycle past the table's end, and one more.  Returns 0 if it cannot. */
static size_t
list_periods(const pg_tz *source, haul_zone_period *periods)
{
    int64 time = HAUL_ZONE_START;

    for (size_t count = 1; count < MAX_PERIODS; count++)
    {
        if (!period_at(source, time, &periods[count - 1]))
            return 0;
        if (periods[count - 1].end == INT64_MAX || time > HAUL_ZONE_END + HAUL_ZONE_CYCLE)
            return count;

        /* At the very second of its last listed change, the server sees no later ones. */
        time = periods[count - 1].end + 1;
    }
    return 0;
}

/* Returns the first period, from `from` on, that ends after the time. */
static size_t
index_at(const haul_zone_period *periods, size_t from, int64 time)
{
    while (periods[from].end <= time)
        from++;
    return from;
}

/* Whether the cycle after the table's end is the same as the one before it. */
static bool
repeats(const haul_zone_period *periods)
{
    const haul_zone_period *early = periods + index_at(periods, 0, HAUL_ZONE_END - HAUL_ZONE_CYCLE);
    const haul_zone_period *late = periods + index_at(periods, 0, HAUL_ZONE_END);

    if (early->end == INT64_MAX)
        return true;
    for (; early->offset == late->offset && early->end == late->end - HAUL_ZONE_CYCLE;
         early++, late++)
        if (early->end > HAUL_ZONE_END)
            return true;
    return false;
}

/* Tabulates a zone in memory that is never freed.  Returns NULL if it cannot. */
static const haul_zone *
build_table(const pg_tz *source)
{
    haul_zone_period *listed = palloc(MAX_PERIODS * sizeof(haul_zone_period));
    size_t count = list_periods(source, listed);
    haul_zone_period earliest;
    haul_zone *zone;
    uint16 *buckets;
    size_t size;

    if (count == 0 || !period_at(source, (int64) (HAUL_FIRST_DAY - 2) * SECS_PER_DAY, &earliest))
        return NULL;
    if (earliest.end == INT64_MAX)
    {
        zone = MemoryContextAllocZero(TopMemoryContext, sizeof(haul_zone));
        zone->offset = earliest.offset;
        return zone;
    }

    /* A local time is judged by its period and the next one. */
    size = Min(count, index_at(listed, 0, HAUL_ZONE_END) + 2) * sizeof(haul_zone_period);
    zone = MemoryContextAllocZero(TopMemoryContext,
                                  sizeof(haul_zone) + size + HAUL_ZONE_BUCKETS * sizeof(uint16));
    zone->periods = memcpy(zone + 1, listed, size);
    zone->buckets = buckets = (uint16 *) ((char *) (zone + 1) + size);
    zone->steady_before = earliest.end == listed[0].end;
    zone->repeats_after = repeats(listed);
    for (int64 i = 0; i < HAUL_ZONE_BUCKETS; i++)
        buckets[i] = (uint16) index_at(listed, i > 0 ? buckets[i - 1] : 0,
                                       HAUL_ZONE_START + (i << HAUL_ZONE_BUCKET_BITS));
    return zone;
}

const haul_zone *
haul_session_zone(void)
{
    const haul_zone *table;
    cached_zone *entry;

    for (entry = cached_zones; entry != NULL; entry = entry->next)
        if (entry->source == session_timezone)
            return entry->table;

    table = build_table(session_timezone);
    entry = MemoryContextAlloc(TopMemoryContext, sizeof(cached_zone));
    *entry = (cached_zone){cached_zones, session_timezone, table};
    cached_zones = entry;
    return table;
}
