/*
 * zone.h: a time zone as a table of its changes of offset, which any thread can read.
 *
 * The table stands in for the server's pg_localtime() and pg_next_dst_boundary(), which a helper
 * may not call.  Times are seconds from 2000-01-01, and offsets are seconds east of Greenwich.
 *
 * The table ends in the year 2500.  The calendar repeats every 400 years, and so does a zone once
 * only its standing rule is left, so later times are looked up in the last 400 years of the table.
 */
#ifndef HAUL_ZONE_H
#define HAUL_ZONE_H

#include "support/calendar.h"

#define HAUL_ZONE_CYCLE ((int64_t) HAUL_DAYS_PER_400_YEARS * HAUL_SECONDS_PER_DAY)
#define HAUL_ZONE_START (-HAUL_ZONE_CYCLE / 2)  /* 1800, before any zone's first change */
#define HAUL_ZONE_END (HAUL_ZONE_CYCLE / 4 * 5) /* 2500 */

/*
 * An index leads from a time to its period.  A bucket of that index is 2^23 seconds, or 97 days, so
 * it seldom holds more than one change.
 */
#define HAUL_ZONE_BUCKET_BITS 23
#define HAUL_ZONE_BUCKETS (((HAUL_ZONE_END - HAUL_ZONE_START) >> HAUL_ZONE_BUCKET_BITS) + 1)

/* A stretch of time with one offset. */
typedef struct haul_zone_period
{
    int64_t end; /* the first second of the next period; INT64_MAX for the last */
    int32_t offset;
} haul_zone_period;

typedef struct haul_zone
{
    /* If periods is NULL, the zone has always had this offset: a zeroed haul_zone is UTC. */
    int32_t offset;
    const haul_zone_period *periods;

    /* HAUL_ZONE_BUCKETS entries: the period in which each bucket starts. */
    const uint16_t *buckets;

    bool steady_before; /* the first period also holds before HAUL_ZONE_START */
    bool repeats_after; /* the table's last cycle also holds after HAUL_ZONE_END */
} haul_zone;

/* The period that holds *time, or NULL if the table cannot say.  May move *time back by cycles. */
haul_inline const haul_zone_period *
haul_zone_find(const haul_zone *zone, int64_t *time)
{
    const haul_zone_period *period;

    if (haul_unlikely(*time < HAUL_ZONE_START))
        return zone->steady_before ? zone->periods : NULL;
    if (haul_unlikely(*time >= HAUL_ZONE_END))
    {
        if (!zone->repeats_after)
            return NULL;
        *time = HAUL_ZONE_END - HAUL_ZONE_CYCLE + (*time - HAUL_ZONE_END) % HAUL_ZONE_CYCLE;
    }
    period = zone->periods + zone->buckets[(*time - HAUL_ZONE_START) >> HAUL_ZONE_BUCKET_BITS];

    /* The first step needs no branch, and a second is rare. */
    period += *time >= period->end;
    while (haul_unlikely(*time >= period->end))
        period++;
    return period;
}

/* Sets *offset to the zone's offset at a moment.  False if the table cannot say. */
haul_inline bool
haul_zone_offset_at(const haul_zone *zone, int64_t time, int32_t *offset)
{
    const haul_zone_period *period;

    *offset = zone->offset;
    if (zone->periods == NULL)
        return true;
    period = haul_zone_find(zone, &time);
    if (period == NULL)
        return false;
    *offset = period->offset;
    return true;
}

/*
 * Sets *offset to the zone's offset at a local time, as DetermineTimeZoneOffset() does.  That looks
 * only at the first change from a day earlier on, and takes the new offset unless that would put
 * the time before the change.  So a time that the clocks skip has the old offset, and one that they
 * repeat the new.
 */
haul_inline bool
haul_zone_offset_of_local(const haul_zone *zone, int64_t local, int32_t *offset)
{
    int64_t day_before = local - HAUL_SECONDS_PER_DAY;
    const haul_zone_period *period;

    *offset = zone->offset;
    if (zone->periods == NULL)
        return true;
    period = haul_zone_find(zone, &day_before);
    if (period == NULL)
        return false;
    if (period->end != INT64_MAX)
        period += day_before + HAUL_SECONDS_PER_DAY - period[1].offset >= period->end;
    *offset = period->offset;
    return true;
}

#endif
