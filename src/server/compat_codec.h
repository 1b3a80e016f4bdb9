/*
 * compat_codec.h: what codec.c needs that differs between major versions.
 */
#ifndef HAUL_COMPAT_CODEC_H
#define HAUL_COMPAT_CODEC_H

#include "utils/datetime.h"

/*
 * The kind of zone that a lower-case word abbreviates in this session, or UNKNOWN_FIELD.  slot
 * chooses an entry of the server's lookup cache, and is below MAXDATEFIELDS.
 */
static inline int
haul_zone_abbreviation(int slot, const char *word, int *offset)
{
    pg_tz *zone;

#if PG_VERSION_NUM >= 160000
    DateTimeErrorExtra extra;
    int kind;

    return DecodeTimezoneAbbrev(slot, word, &kind, offset, &zone, &extra) == 0 ? kind : DYNTZ;
#else
    return DecodeTimezoneAbbrev(slot, unconstify(char *, word), offset, &zone);
#endif
}

#endif
