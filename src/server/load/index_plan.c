/*
 * index_plan.c: chooses how each of a table's indexes gets its entries.
 *
 * An entry may be put off only if nothing can tell: no code may look for it meanwhile, and no
 * constraint that is checked at once may get to complain about a later line first.
 */
#include "postgres.h"

#include "catalog/pg_am_d.h"
#include "utils/guc.h"

#include "server/compat_index.h"
#include "server/load/index_build.h"
#include "server/load/index_plan.h"

/* One that CREATE INDEX CONCURRENTLY has not finished, or that pg_upgrade kept from 11, is not. */
static bool
is_ordinary_btree(Relation index)
{
    bool ordered_by_row;
    bool equal_means_identical;

    if (index->rd_rel->relam != BTREE_AM_OID || !index->rd_index->indisvalid ||
        !index->rd_index->indisready || !index->rd_index->indimmediate ||
        index->rd_index->indisexclusion)
        return false;
    _bt_metaversion(index, &ordered_by_row, &equal_means_identical);
    return ordered_by_row;
}

void
haul_plan_indexes(const ResultRelInfo *table, bool was_empty, haul_index_method *methods)
{
    Relation heap = table->ri_RelationDesc;

    /* A load that stock COPY would finish must not fail for want of temporary files. */
    bool at_end = temp_file_limit < 0 && was_empty;
    bool may_build = at_end && haul_storage_is_new(heap);
    bool checked_at_once = false;

    for (int i = 0; i < table->ri_NumIndices; i++)
    {
        Form_pg_index index = table->ri_IndexRelationDescs[i]->rd_index;

        methods[i] = HAUL_INDEX_ROW_BY_ROW;
        if (is_ordinary_btree(table->ri_IndexRelationDescs[i]))
            methods[i] = at_end ? HAUL_INDEX_MERGE : HAUL_INDEX_BATCHES;
        else if (index->indisunique || index->indisexclusion)
        {
            may_build = false;
            checked_at_once |= index->indimmediate && index->indisready;
        }
    }
    for (int i = 0; i < table->ri_NumIndices; i++)
    {
        Relation index = table->ri_IndexRelationDescs[i];

        if (index->rd_index->indisunique && checked_at_once)
            methods[i] = HAUL_INDEX_ROW_BY_ROW;
        else if (methods[i] == HAUL_INDEX_ROW_BY_ROW && may_build && haul_build_is_possible(index))
            methods[i] = HAUL_INDEX_BUILD;
    }
}
