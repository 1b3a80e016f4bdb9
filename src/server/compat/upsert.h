/*
 * upsert.h: the routines that an upsert needs, with one signature on every major version.
 */
#ifndef HAUL_SERVER_COMPAT_UPSERT_H
#define HAUL_SERVER_COMPAT_UPSERT_H

#include "access/tableam.h"
#include "executor/executor.h"
#include "executor/nodeModifyTable.h"
#include "pgstat.h"
#include "utils/tuplesort.h"

#include "server/compat/version.h"

/*
 * Returns the row lock that an upsert's update takes.  Asking prepares the generated columns, and
 * 15 has one set of those for INSERT and UPDATE, so there the INSERT's larger set has to come
 * first.
 */
static inline LockTupleMode
haul_upsert_lock_mode(EState *estate, ResultRelInfo *table)
{
#if PG_VERSION_NUM < 160000
    if (table->ri_GeneratedExprs == NULL)
        ExecInitStoredGenerated(table, estate, CMD_INSERT);
#endif
    return ExecUpdateLockMode(estate, table);
}

/*
 * Replaces the row at `tid`, makes the index entries that the new version needs, and returns the
 * constraints to check again in *to_recheck.  Returns false if that row is no longer the latest.
 */
static inline bool
haul_update_row_and_indexes(ResultRelInfo *table, EState *estate, ItemPointer tid,
                            TupleTableSlot *slot, List **to_recheck)
{
    TM_FailureData failure;
    LockTupleMode mode;
#if PG_VERSION_NUM >= 160000
    TU_UpdateIndexes indexes;
#else
    bool indexes;
#endif

    ExecMaterializeSlot(slot);
    if (table_tuple_update(table->ri_RelationDesc, tid, slot, estate->es_output_cid,
#if PG_VERSION_NUM >= 190000
                           /* options = */ 0,
#endif
                           estate->es_snapshot, InvalidSnapshot, true, &failure, &mode,
                           &indexes) != TM_Ok)
        return false;
#if PG_VERSION_NUM >= 190000
    if (indexes != TU_None)
        *to_recheck = ExecInsertIndexTuples(
            table, estate, EIIT_IS_UPDATE | (indexes == TU_Summarizing ? EIIT_ONLY_SUMMARIZING : 0),
            slot, NIL, NULL);
#elif PG_VERSION_NUM >= 160000
    if (indexes != TU_None)
        *to_recheck = ExecInsertIndexTuples(table, slot, estate, true, false, NULL, NIL,
                                            indexes == TU_Summarizing);
#else
    if (indexes)
        *to_recheck = ExecInsertIndexTuples(table, slot, estate, true, false, NULL, NIL);
#endif
    return true;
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
