/*
 * table.c: examines each table that gets a row, compares its rows, and tests its constraints.
 *
 * ExecInsert() computes generated columns and tests constraints before it looks for a conflict.  So
 * a row that fails them is an error even if its key is in the table, and must not be dropped.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "access/tableam.h"
#include "catalog/pg_trigger.h"
#include "executor/execPartition.h"
#include "executor/nodeModifyTable.h"
#include "nodes/makefuncs.h"
#include "utils/datum.h"
#include "utils/partcache.h"

#include "server/compat/checks.h"
#include "server/compat/executor.h"
#include "server/compat/upsert.h"
#include "server/index/plan.h"
#include "server/upsert/table.h"
#include "server/writer/volatility.h"

/* ---- Comparing rows ---- */

/* Whether both rows have the same bytes in a column, once detoasted.  Compare record_image_eq(). */
static inline bool
have_same_value(const TupleTableSlot *a, const TupleTableSlot *b, int column)
{
    Form_pg_attribute attribute = TupleDescAttr(a->tts_tupleDescriptor, column);

    if (a->tts_isnull[column] || b->tts_isnull[column])
        return a->tts_isnull[column] == b->tts_isnull[column];
    return datum_image_eq(a->tts_values[column], b->tts_values[column], attribute->attbyval,
                          attribute->attlen);
}

bool
haul_rows_differ(const haul_upsert_table *table, TupleTableSlot *a, TupleTableSlot *b)
{
    slot_getsomeattrs(a, table->last_compared);
    slot_getsomeattrs(b, table->last_compared);
    for (int column = 0; column < table->last_compared; column++)
        if (table->compared[column] && !have_same_value(a, b, column))
            return true;
    return false;
}

bool
haul_rows_have_same_key(const haul_upsert_table *table, TupleTableSlot *a, TupleTableSlot *b)
{
    Relation index = table->index;

    for (int place = 0; place < IndexRelationGetNumberOfKeyAttributes(index); place++)
    {
        int column = index->rd_index->indkey.values[place] - 1;
        FmgrInfo *order = index_getprocinfo(index, (AttrNumber) (place + 1), BTORDER_PROC);

        slot_getsomeattrs(a, column + 1);
        slot_getsomeattrs(b, column + 1);
        if (!have_same_value(a, b, column) &&
            (a->tts_isnull[column] || b->tts_isnull[column] ||
             DatumGetInt32(FunctionCall2Coll(order, index->rd_indcollation[place],
                                             a->tts_values[column], b->tts_values[column])) != 0))
            return false;
    }
    return true;
}

/* An ExprState's evalfunc.  ExecOnConflictUpdate() has put the table's row and the new one there.
 */
static Datum
evaluate_difference(ExprState *condition, ExprContext *context, bool *is_null)
{
    *is_null = false;
    return BoolGetDatum(haul_rows_differ(condition->evalfunc_private, context->ecxt_scantuple,
                                         context->ecxt_innertuple));
}

/* Has the WHERE of DO UPDATE compare the rows as the filter does, without forming two records. */
static void
replace_condition(haul_upsert_table *table)
{
    ExprState *condition = makeNode(ExprState);

    condition->flags = EEO_FLAG_IS_QUAL;
    condition->evalfunc = evaluate_difference;
    condition->evalfunc_private = table;
    table->info->ri_onConflict->oc_WhereClause = condition;
}

/* ---- Examining a table ---- */

/* The number of the attribute of the statement's table that one of this table's stands for. */
static int
root_attribute(const haul_upsert_table *table, int own)
{
    return table->map != NULL ? table->map->attrMap->attnums[own - 1] : own;
}

/* Whether one of the table's indexes has the key of the statement's index, in the same order. */
static bool
has_same_order(const haul_upsert_table *table, Relation index, Relation model)
{
    int count = IndexRelationGetNumberOfKeyAttributes(model);

    if (IndexRelationGetNumberOfKeyAttributes(index) != count ||
        index->rd_index->indnullsnotdistinct != model->rd_index->indnullsnotdistinct)
        return false;
    for (int i = 0; i < count; i++)
        if (root_attribute(table, index->rd_index->indkey.values[i]) !=
                model->rd_index->indkey.values[i] ||
            index->rd_opfamily[i] != model->rd_opfamily[i] ||
            index->rd_opcintype[i] != model->rd_opcintype[i] ||
            index->rd_indcollation[i] != model->rd_indcollation[i] ||
            index->rd_indoption[i] != model->rd_indoption[i])
            return false;
    return true;
}

/* Finds the index that decides conflicts, and notes the others that can refuse a row. */
static void
examine_indexes(haul_upsert_table *table, Relation model)
{
    const ResultRelInfo *info = table->info;

    for (int i = 0; i < info->ri_NumIndices; i++)
    {
        Relation index = info->ri_IndexRelationDescs[i];

        if (!list_member_oid(info->ri_onConflictArbiterIndexes, RelationGetRelid(index)))
        {
            table->minds_order |= index->rd_index->indisunique || index->rd_index->indisexclusion;
            continue;
        }
        if (table->index == NULL)
            table->index = index;
        if (!index->rd_index->indimmediate || !index->rd_index->indisvalid ||
            !has_same_order(table, index, model))
            table->reason = "one of the key's unique indexes is deferrable, or differs from the "
                            "others in its order or collation";
    }
    if (table->index == NULL)
        elog(ERROR, "table \"%s\" has no index for ON_CONFLICT",
             RelationGetRelationName(info->ri_RelationDesc));
}

static void
examine_user_code(haul_upsert_table *table)
{
    const TriggerDesc *triggers = table->info->ri_TrigDesc;
    Relation relation = table->info->ri_RelationDesc;

    for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
    {
        int16 type = triggers->triggers[i].tgtype;

        table->minds_order |= !triggers->triggers[i].tgisinternal && TRIGGER_FOR_ROW(type) &&
                              (TRIGGER_FOR_INSERT(type) || TRIGGER_FOR_UPDATE(type));
    }
    if (triggers != NULL && triggers->trig_insert_before_row)
        table->reason = "a BEFORE INSERT trigger has to see each row, and may change it";
    else if (haul_checks_may_see_load(relation))
        table->reason = "a CHECK constraint calls a volatile function, which may read the table";
    else if (relation->rd_tableam != GetHeapamTableAmRoutine())
        table->reason = "the table has another access method than heap";
}

/*
 * Prepares one condition for all that ExecConstraints() and ExecPartitionCheck() would test.  The
 * key decides among the partitions of the statement's table, so only bounds above those can fail.
 */
static void
prepare_constraints(haul_upsert_table *table, EState *estate, bool has_outer_bounds)
{
    Relation relation = table->info->ri_RelationDesc;
    TupleDesc descriptor = RelationGetDescr(relation);
    const TupleConstr *constraints = descriptor->constr;
    List *conditions = has_outer_bounds ? RelationGetPartitionQual(relation) : NIL;

    for (int i = 0; constraints != NULL && i < constraints->num_check; i++)
        if (haul_check_is_enforced(&constraints->check[i]))
            conditions = lappend(conditions, stringToNode(constraints->check[i].ccbin));
    table->has_only_not_null =
        conditions == NIL && (constraints == NULL || !constraints->has_generated_stored);

    for (int i = 0; i < descriptor->natts; i++)
    {
        Form_pg_attribute column = TupleDescAttr(descriptor, i);
        NullTest *test;

        if (!column->attnotnull)
            continue;
        test = makeNode(NullTest);
        test->arg = (Expr *) makeVar(1, column->attnum, column->atttypid, column->atttypmod,
                                     column->attcollation, 0);
        test->nulltesttype = IS_NOT_NULL;
        conditions = lcons(test, conditions);
    }
    table->constraints = ExecPrepareCheck(
        (List *) haul_expand_virtual_columns((Node *) conditions, relation), estate);
}

/* Why ExecOnConflictUpdate() would do more for the table's rows than update.c does, or NULL. */
static const char *
reason_against_direct_updates(const ModifyTableState *modify, ResultRelInfo *info)
{
    if (info->ri_TrigDesc != NULL && info->ri_TrigDesc->trig_update_before_row)
        return "a BEFORE UPDATE trigger needs each row locked first";
    if (modify->mt_oc_transition_capture != NULL)
        return "an UPDATE trigger has a transition table";
    if (haul_upsert_lock_mode(modify->ps.state, info) != LockTupleNoKeyExclusive)
        return "the update sets a column of a unique index, which takes a stronger row lock";
    return NULL;
}

static void
examine_table(haul_upsert_tables *tables, haul_upsert_table *table, ResultRelInfo *info)
{
    const ModifyTableState *modify = tables->statement->modify;
    EState *estate = modify->ps.state;
    Relation relation = info->ri_RelationDesc;
    TupleDesc descriptor = RelationGetDescr(relation);
    bool is_routed = info != modify->rootResultRelInfo;

    *table = (haul_upsert_table){.oid = table->oid,
                                 .info = info,
                                 .map = is_routed ? ExecGetRootToChildMap(info, estate) : NULL,
                                 .reason = tables->reason,
                                 .has_no_other_writers = !haul_others_can_write(relation),
                                 .compared = palloc0(descriptor->natts * sizeof(bool)),
                                 .proposed = haul_add_slot(estate, descriptor, &TTSOpsVirtual),
                                 .stored = haul_add_slot(estate, descriptor, &TTSOpsHeapTuple)};
    for (int number = 1; number <= descriptor->natts; number++)
    {
        if (!list_member_int(tables->statement->compared, root_attribute(table, number)))
            continue;
        table->compared[number - 1] = true;
        table->last_compared = number;
    }

    if (tables->statement->compared != NIL)
    {
        replace_condition(table);
        table->against_direct_updates = reason_against_direct_updates(modify, info);
    }
    examine_indexes(table, tables->index);
    examine_user_code(table);
    if (table->reason == NULL)
        prepare_constraints(table, estate, tables->statement->clause.table->rd_rel->relispartition);
    tables->mind_order |= table->minds_order || table->reason != NULL;
    table->step = haul_step_for(
        tables->steps, HAUL_STEP_PROBE, NameStr(tables->steps->table),
        table->reason == NULL ? HAUL_METHOD_IN_BULK : HAUL_METHOD_ROW_BY_ROW, table->reason);
}

haul_upsert_table *
haul_upsert_table_of(haul_upsert_tables *tables, TupleTableSlot *slot)
{
    ModifyTableState *modify = tables->statement->modify;
    EState *estate = modify->ps.state;
    ResultRelInfo *info = modify->rootResultRelInfo;
    MemoryContext caller;
    bool is_known;

    if (modify->mt_partition_tuple_routing != NULL)
        info = ExecFindPartition(modify, info, modify->mt_partition_tuple_routing, slot, estate);
    if (tables->latest != NULL && tables->latest->info == info)
        return tables->latest;

    caller = MemoryContextSwitchTo(estate->es_query_cxt);
    if (tables->by_oid == NULL)
        tables->by_oid = hash_create("pg_haul upsert tables", 16,
                                     &(HASHCTL){.keysize = sizeof(Oid),
                                                .entrysize = sizeof(haul_upsert_table),
                                                .hcxt = CurrentMemoryContext},
                                     HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
    tables->latest = hash_search(tables->by_oid, &RelationGetRelid(info->ri_RelationDesc),
                                 HASH_ENTER, &is_known);
    if (!is_known)
        examine_table(tables, tables->latest, info);
    MemoryContextSwitchTo(caller);
    return tables->latest;
}

/* ---- Constraints ---- */

TupleTableSlot *
haul_upsert_table_proposes(const haul_upsert_table *table, EState *estate, TupleTableSlot *slot,
                           bool generates)
{
    const TupleConstr *constraints = RelationGetDescr(table->info->ri_RelationDesc)->constr;

    generates = generates && constraints != NULL && constraints->has_generated_stored;
    if (table->map != NULL)
        slot = execute_attr_map_slot(table->map->attrMap, slot, table->proposed);
    else if (generates)
        slot = ExecCopySlot(table->proposed, slot);
    slot->tts_tableOid = table->oid;
    if (generates)
        ExecComputeStoredGenerated(table->info, estate, slot, CMD_INSERT);
    return slot;
}

bool
haul_upsert_table_accepts(const haul_upsert_table *table, EState *estate, TupleTableSlot *slot)
{
    ExprContext *context = GetPerTupleExprContext(estate);

    context->ecxt_scantuple = slot;
    return ExecCheck(table->constraints, context);
}
