/*
 * plan.c: chooses how each of a table's indexes gets its entries.
 *
 * An entry may be put off only if nothing can tell: no code may look for it meanwhile, and no
 * constraint that is checked at once may get to complain about a later line first.
 */
#include "postgres.h"

#include "catalog/pg_am_d.h"
#include "storage/lmgr.h"
#include "utils/guc.h"

#include "server/compat/index.h"
#include "server/index/plan.h"
#include "server/index/rebuild.h"
#include "server/runtime/steps.h"

/* How full unordered inserts leave the leaves, in percent, whatever the fillfactor. */
#define RANDOM_INSERT_FILL 70

/*
 * Leaves that are filled to the fillfactor all split at once when a few more keys arrive among
 * them.  The index is then up to a third larger than one that has always grown by inserts.  So
 * leaves are packed only for a table that is being made or replaced as a whole.
 */
bool
haul_may_pack_leaves(Relation table, Relation index)
{
    return haul_storage_is_new(table) && BTGetFillFactor(index) >= RANDOM_INSERT_FILL;
}

const char *
haul_index_method_name(haul_index_method method)
{
    static const char *const names[] = {
        [HAUL_INDEX_ROW_BY_ROW] = HAUL_METHOD_ROW_BY_ROW,
        [HAUL_INDEX_BATCHES] = "in sorted batches",
        [HAUL_INDEX_MERGE] = "in one sorted pass",
        [HAUL_INDEX_BUILD] = "after the load",
    };

    return names[method];
}

/* ShareLock is the weakest lock that keeps writers out.  CREATE and TRUNCATE take a stronger. */
bool
haul_others_can_write(Relation table)
{
    return !RelationUsesLocalBuffers(table) && !CheckRelationLockedByMe(table, ShareLock, true);
}

/*
 * Whether the index is a B-tree that can be filled in sorted batches.  Not one for a deferrable or
 * exclusion constraint, nor one that CREATE INDEX CONCURRENTLY has not finished, nor one that
 * predates heapkeyspace (pg_upgrade from 11 or before).
 */
static bool
is_ordinary_btree(Relation index)
{
    bool heapkeyspace;
    bool allequalimage;

    if (index->rd_rel->relam != BTREE_AM_OID || !index->rd_index->indisvalid ||
        !index->rd_index->indisready || !index->rd_index->indimmediate ||
        index->rd_index->indisexclusion)
        return false;
    _bt_metaversion(index, &heapkeyspace, &allequalimage);
    return heapkeyspace;
}

/* Why an index that is no ordinary B-tree goes row by row.  `against_builds` is for the table. */
static const char *
reason_against_build(Relation index, const char *against_builds)
{
    if (index->rd_index->indisunique || index->rd_index->indisexclusion)
        return "the index enforces a deferrable or exclusion constraint, or is unfinished or old";
    if (against_builds != NULL)
        return against_builds;
    return haul_rebuild_is_possible(index) ? NULL
                                           : "the index is unfinished, or a cursor has it open";
}

void
haul_plan_indexes(const ResultRelInfo *table, bool was_empty, haul_index_choice *choices)
{
    const char *against_waiting = NULL; /* why entries cannot wait for the end of the load */
    const char *against_builds;
    bool checked_at_once = false; /* a constraint that goes row by row is not deferrable */

    /* A load that stock COPY would finish must not fail for want of temporary files. */
    if (!was_empty)
        against_waiting = "the table had rows already";
    else if (temp_file_limit >= 0)
        against_waiting = "temp_file_limit is set";
    against_builds = against_waiting;
    if (against_builds == NULL && !haul_storage_is_new(table->ri_RelationDesc))
        against_builds = "this kind of index is built after the load only if the same transaction "
                         "has created or truncated the table";

    for (int i = 0; i < table->ri_NumIndices; i++)
    {
        Form_pg_index index = table->ri_IndexRelationDescs[i]->rd_index;

        choices[i].method = HAUL_INDEX_ROW_BY_ROW;
        if (is_ordinary_btree(table->ri_IndexRelationDescs[i]))
            choices[i] = (haul_index_choice){
                against_waiting == NULL ? HAUL_INDEX_MERGE : HAUL_INDEX_BATCHES, against_waiting};
        else if (index->indisunique || index->indisexclusion)
        {
            against_builds = "the table has a deferrable or exclusion constraint";
            checked_at_once |= index->indimmediate && index->indisready;
        }
    }
    for (int i = 0; i < table->ri_NumIndices; i++)
    {
        Relation index = table->ri_IndexRelationDescs[i];

        if (choices[i].method == HAUL_INDEX_ROW_BY_ROW)
        {
            choices[i].reason = reason_against_build(index, against_builds);
            if (choices[i].reason == NULL)
                choices[i].method = HAUL_INDEX_BUILD;
        }
        else if (index->rd_index->indisunique && checked_at_once)
            choices[i] =
                (haul_index_choice){HAUL_INDEX_ROW_BY_ROW,
                                    "its errors must come in order with an exclusion constraint's"};
    }
}
