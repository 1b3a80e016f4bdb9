/*
 * upsert.h: the routines that an upsert needs, with one signature on every major version.
 */
#ifndef HAUL_SERVER_COMPAT_UPSERT_H
#define HAUL_SERVER_COMPAT_UPSERT_H

#include "access/nbtree.h"
#include "pgstat.h"
#include "utils/tuplesort.h"

#include "server/compat/version.h"

/* Finds the leaf on which `key` belongs, and locks it for reading.  An empty index has none. */
static inline BTStack
haul_btree_search_to_read(Relation index, BTScanInsert key, Buffer *leaf)
{
#if PG_VERSION_NUM >= 170000
    return _bt_search(index, NULL, key, leaf, BT_READ);
#elif PG_VERSION_NUM >= 160000
    return _bt_search(index, NULL, key, leaf, BT_READ, NULL);
#else
    return _bt_search(index, key, leaf, BT_READ, NULL);
#endif
}

/* Reads the next value of a finished sort of bigints, or returns false at the end. */
static inline bool
haul_next_sorted_integer(Tuplesortstate *sort, int64 *value)
{
    Datum datum = 0;
    bool is_null;
#if PG_VERSION_NUM >= 160000
    bool found = tuplesort_getdatum(sort, true, false, &datum, &is_null, NULL);
#else
    bool found = tuplesort_getdatum(sort, true, &datum, &is_null, NULL);
#endif

    *value = DatumGetInt64(datum);
    return found;
}

#endif
