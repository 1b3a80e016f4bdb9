/*
 * heap_in_use.c: an SQL function that says how much of malloc's memory its backend holds.
 */
#include "postgres.h"

#include <malloc.h>

#include "fmgr.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(heap_in_use);

Datum
heap_in_use(PG_FUNCTION_ARGS)
{
    struct mallinfo2 heap = mallinfo2();

    PG_RETURN_INT64((int64) (heap.uordblks + heap.hblkhd));
}
