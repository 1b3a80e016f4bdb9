/*
 * index_plan.c: chooses how each of a table's indexes gets its entries.
 *
 * An entry may be put off only if nothing can tell: no code may look for it meanwhile, and no
 * constraint that is checked at once may get to complain about a later line first.
 */
#include "postgres.h"

#include "catalog/pg_am_d.h"
#include "catalog/pg_language_d.h"
#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"
#include "storage/bufmgr.h"
#include "utils/guc.h"
#include "utils/syscache.h"

#include "server/compat_index.h"
#include "server/load/index_build.h"
#include "server/load/index_plan.h"

/* Any user can call a function immutable, but only a superuser can add a compiled one. */
static bool
function_may_read(Oid function, void *unused)
{
    HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
    Form_pg_proc row;
    bool trusted;

    if (!HeapTupleIsValid(tuple))
        elog(ERROR, "cache lookup failed for function %u", function);
    row = (Form_pg_proc) GETSTRUCT(tuple);
    trusted = (row->prolang == INTERNALlanguageId || row->prolang == ClanguageId) &&
              row->provolatile == PROVOLATILE_IMMUTABLE;
    ReleaseSysCache(tuple);
    return !trusted;
}

/* Simple SQL functions are no longer there: an IndexInfo has them inlined. */
static bool
expression_may_read(Node *node, void *unused)
{
    if (node == NULL)
        return false;
    return IsA(node, CoerceToDomain) || check_functions_in_node(node, function_may_read, NULL) ||
           expression_tree_walker(node, expression_may_read, NULL);
}

bool
haul_indexes_may_read(const ResultRelInfo *table)
{
    for (int i = 0; i < table->ri_NumIndices; i++)
    {
        const IndexInfo *info = table->ri_IndexRelationInfo[i];

        if (expression_may_read((Node *) info->ii_Expressions, NULL) ||
            expression_may_read((Node *) info->ii_Predicate, NULL))
            return true;
    }
    return false;
}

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
haul_plan_indexes(const ResultRelInfo *table, haul_index_method *methods)
{
    Relation heap = table->ri_RelationDesc;

    /* A load that stock COPY would finish must not fail for want of temporary files. */
    bool at_end = temp_file_limit < 0 && RelationGetNumberOfBlocks(heap) == 0;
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
