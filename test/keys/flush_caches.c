/*
 * flush_caches.c: a comparison of integers that first invalidates all of the backend's caches.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/inval.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(compare_and_flush);

Datum
compare_and_flush(PG_FUNCTION_ARGS)
{
    int32 left = PG_GETARG_INT32(0);
    int32 right = PG_GETARG_INT32(1);

    InvalidateSystemCaches();
    PG_RETURN_INT32((left > right) - (left < right));
}
