/*
 * values.h: computes a row's values for one index, as ExecInsertIndexTuples() does.
 */
#ifndef HAUL_SERVER_INDEX_VALUES_H
#define HAUL_SERVER_INDEX_VALUES_H

#include "catalog/index.h"
#include "executor/executor.h"

/*
 * Fills in the values, unless the index's predicate leaves the row out, and says whether it did.
 * The slot must be the scan tuple of the estate's per-tuple context.
 */
static inline bool
haul_index_values(IndexInfo *info, TupleTableSlot *slot, EState *estate, Datum *values, bool *nulls)
{
    if (info->ii_Predicate != NIL)
    {
        if (info->ii_PredicateState == NULL)
            info->ii_PredicateState = ExecPrepareQual(info->ii_Predicate, estate);
        if (!ExecQual(info->ii_PredicateState, GetPerTupleExprContext(estate)))
            return false;
    }
    FormIndexDatum(info, slot, estate, values, nulls);
    return true;
}

#endif
