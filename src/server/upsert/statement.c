/*
 * statement.c: writes, plans and starts the INSERT ... ON CONFLICT.
 *
 * The INSERT lists only the input's columns, so it asks for the rights that a user's own would. Its
 * VALUES are parameters that are never evaluated, since the node beneath the ModifyTable is made to
 * return whole rows instead.
 */
#include "postgres.h"

#include "access/genam.h"
#include "executor/executor.h"
#include "executor/instrument.h"
#include "rewrite/rewriteDefine.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "server/compat/executor.h"
#include "server/upsert/statement.h"

static Form_pg_attribute
attribute_of(Relation table, int number)
{
    return TupleDescAttr(RelationGetDescr(table), number - 1);
}

/*
 * Refuses a table that is not plain or partitioned, or that has a rule on INSERT.  The rewriter
 * refuses most such rules in these words, but lets DO INSTEAD NOTHING remove rows or the whole
 * statement.
 */
static void
check_table(Relation table)
{
    char kind = table->rd_rel->relkind;

    if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE)
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("ON_CONFLICT cannot be used with \"%s\"", RelationGetRelationName(table)),
                errdetail_relkind_not_supported(kind));
    for (int i = 0; table->rd_rules != NULL && i < table->rd_rules->numLocks; i++)
        if (table->rd_rules->rules[i]->event == CMD_INSERT &&
            table->rd_rules->rules[i]->enabled != RULE_DISABLED)
            ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("INSERT with ON CONFLICT clause cannot be used with table that has "
                           "INSERT or UPDATE rules"));
}

/* Returns the numbers of the primary key's attributes.  A deferrable key is left to the INSERT. */
static List *
primary_key_of(Relation table)
{
    List *indexes = RelationGetIndexList(table);
    List *key = NIL;
    ListCell *cell;

    foreach(cell, indexes)
    {
        Relation index = index_open(lfirst_oid(cell), RowExclusiveLock);

        for (int i = 0; index->rd_index->indisprimary && i < index->rd_index->indnkeyatts; i++)
            key = lappend_int(key, index->rd_index->indkey.values[i]);
        index_close(index, NoLock);
    }
    if (key == NIL)
        ereport(ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
                errmsg("table \"%s\" has no primary key for ON_CONFLICT to match rows on",
                       RelationGetRelationName(table)),
                errhint("Name the columns of a unique index with CONFLICT_KEY."));
    return key;
}

/* Returns the numbers of the named attributes.  The INSERT looks for their index. */
static List *
named_key_of(Relation table, List *names)
{
    List *key = NIL;
    ListCell *cell;

    foreach(cell, names)
    {
        AttrNumber number = get_attnum(RelationGetRelid(table), strVal(lfirst(cell)));

        if (number <= 0)
            ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
                    errmsg("column \"%s\" of relation \"%s\" does not exist", strVal(lfirst(cell)),
                           RelationGetRelationName(table)));
        key = lappend_int(key, number);
    }
    return key;
}

/* Returns the attributes' quoted names, each after the prefix, with commas between them. */
static char *
list_names(Relation table, List *attributes, const char *prefix)
{
    StringInfoData names;
    ListCell *cell;

    initStringInfo(&names);
    foreach(cell, attributes)
        appendStringInfo(&names, "%s%s%s", names.len > 0 ? ", " : "", prefix,
                         quote_identifier(NameStr(attribute_of(table, lfirst_int(cell))->attname)));
    return names.data;
}

/*
 * Writes the INSERT.  Rows are compared by their bytes, which tells 1.0 from 1.00, and serves types
 * that have no equality.  table.c puts a faster test of the same in the place of this WHERE.
 */
static char *
write_insert(const haul_conflict_insert *self, List *key)
{
    Relation table = self->clause.table;
    List *columns = self->clause.columns;
    StringInfoData sql;

    initStringInfo(&sql);
    appendStringInfo(&sql, "INSERT INTO %s AS t (%s) OVERRIDING SYSTEM VALUE VALUES (",
                     quote_qualified_identifier(get_namespace_name(RelationGetNamespace(table)),
                                                RelationGetRelationName(table)),
                     list_names(table, columns, ""));
    for (int i = 1; i <= list_length(columns); i++)
        appendStringInfo(&sql, "%s$%d", i > 1 ? ", " : "", i);
    appendStringInfo(&sql, ") ON CONFLICT (%s) DO ", list_names(table, key, ""));
    if (self->compared == NIL)
        appendStringInfoString(&sql, "NOTHING");
    else
    {
        const char *proposed = list_names(table, self->compared, "excluded.");

        appendStringInfo(&sql,
                         "UPDATE SET (%s) = ROW(%s) "
                         "WHERE pg_catalog.record_image_ne(ROW(%s), ROW(%s))",
                         list_names(table, self->compared, ""), proposed,
                         list_names(table, self->compared, "t."), proposed);
    }
    return sql.data;
}

/* Keeps a position in the INSERT's text out of an error, as the client has not seen that text. */
static void
hide_error_position(void *unused)
{
    errposition(0);
}

static PlannedStmt *
plan_insert(const haul_upsert_clause *clause, const char *sql)
{
    ErrorContextCallback context = {error_context_stack, hide_error_position};
    int count = list_length(clause->columns);
    Oid *types = palloc(count * sizeof(Oid));
    List *queries;
    PlannedStmt *planned;

    for (int i = 0; i < count; i++)
        types[i] = attribute_of(clause->table, list_nth_int(clause->columns, i))->atttypid;
    error_context_stack = &context;
    queries = pg_analyze_and_rewrite_fixedparams(linitial_node(RawStmt, pg_parse_query(sql)), sql,
                                                 types, count, NULL);
    planned = haul_plan_query(linitial_node(Query, queries), sql, 0);
    error_context_stack = context.previous;
    return planned;
}

void
haul_conflict_insert_start(haul_conflict_insert *self, const haul_upsert_clause *clause,
                           ExecProcNodeMtd fetch, void *owner)
{
    Relation table = clause->table;
    ParamListInfo parameters = makeParamList(0);
    PlanState *top;
    List *key;
    char *sql;

    check_table(table);
    key = clause->key != NIL ? named_key_of(table, clause->key) : primary_key_of(table);
    if (clause->columns == NIL)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("ON_CONFLICT needs at least one column of input"));

    self->clause = *clause;
    self->compared = clause->updates ? list_difference_int(clause->columns, key) : NIL;
    sql = write_insert(self, key);

    /* A list without a fetch hook makes no use of this field, and every node can reach it. */
    parameters->paramFetchArg = owner;

    /* The node's instrument tells the rows that met a conflict from those that were inserted. */
    self->query =
        CreateQueryDesc(plan_insert(clause, sql), sql, GetActiveSnapshot(), InvalidSnapshot,
                        None_Receiver, parameters, NULL, INSTRUMENT_TIMER);
    ExecutorStart(self->query, 0);

    /* Another extension may have changed the plan, or the schema may have been renamed. */
    top = self->query->planstate;
    if (!IsA(top, ModifyTableState) || !IsA(outerPlanState(top), ResultState) ||
        ((ModifyTableState *) top)->rootResultRelInfo->ri_RelationDesc != table)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("the INSERT for ON_CONFLICT was not planned as a plain one into \"%s\"",
                       RelationGetRelationName(table)));
    self->modify = (ModifyTableState *) top;
    ExecSetExecProcNode(outerPlanState(top), fetch);
}

/* The planner has given each such column a NULL, with a cast to the domain. */
void
haul_conflict_insert_check_nulls(const haul_conflict_insert *self)
{
    PlanState *values = outerPlanState(self->modify);
    ListCell *cell;

    foreach(cell, values->plan->targetlist)
    {
        const TargetEntry *column = lfirst(cell);
        const CoerceToDomain *cast = (const CoerceToDomain *) column->expr;
        bool is_null;

        if (IsA(cast, CoerceToDomain) && IsA(cast->arg, Const) &&
            ((const Const *) cast->arg)->constisnull)
            ExecEvalExprSwitchContext(ExecInitExpr(column->expr, values), values->ps_ExprContext,
                                      &is_null);
    }
}
