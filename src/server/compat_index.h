/*
 * compat_index.h: the server's index routines, with one signature on every major version.
 */
#ifndef HAUL_COMPAT_INDEX_H
#define HAUL_COMPAT_INDEX_H

#include "executor/executor.h"

/* Enters a new row in all the table's indexes, and returns the constraints to check again. */
static inline List *
haul_enter_in_indexes(ResultRelInfo *table, TupleTableSlot *slot, EState *estate)
{
#if PG_VERSION_NUM >= 160000
    return ExecInsertIndexTuples(table, slot, estate, false, false, NULL, NIL, false);
#else
    return ExecInsertIndexTuples(table, slot, estate, false, false, NULL, NIL);
#endif
}

#endif
