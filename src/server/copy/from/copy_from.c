/*
 * copy_from.c: COPY FROM, from the decision to take it to the closing of its input.
 *
 * Anything that DoCopy() or CopyFrom() would refuse before it reads a row is handed back, so that
 * the server words the refusal.  BeginCopyFrom() then checks the options and opens the input.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "utils/portal.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "server/copy/from/copy_from.h"
#include "server/copy/from/loop.h"
#include "server/copy/from/on_conflict.h"
#include "server/copy/permissions.h"
#include "server/runtime/guard.h"

/* The parts of one COPY FROM.  Each is given only those that it needs. */
typedef struct copy_from
{
    Node *where; /* an implicit-AND list, or NULL */
    haul_copy_plan plan;
    haul_read_pipeline input;
    haul_server_parser parser;
    haul_copy_executor executor;
} copy_from;

/* Whether COPY can insert into this kind of relation. */
static bool
takes_rows(Relation table)
{
    char kind = table->rd_rel->relkind;

    return kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE ||
           kind == RELKIND_FOREIGN_TABLE ||
           (table->trigdesc != NULL && table->trigdesc->trig_insert_instead_row);
}

/* Whether stock COPY is certain to refuse the table. */
static bool
is_refused(Relation table)
{
    return !takes_rows(table) || (XactReadOnly && !table->rd_islocaltemp) ||
           check_enable_rls(RelationGetRelid(table), InvalidOid, true) == RLS_ENABLED;
}

/*
 * Whether CopyFrom() would allow FREEZE.  Frozen rows are visible to everyone at once, so nobody
 * may have seen their absence.
 */
static bool
can_freeze(Relation table)
{
    SubTransactionId current = GetCurrentSubTransactionId();
    char kind = table->rd_rel->relkind;

    if (kind == RELKIND_PARTITIONED_TABLE ||
        (kind == RELKIND_FOREIGN_TABLE && !HAUL_FOREIGN_TABLES_FREEZE))
        return false;
    InvalidateCatalogSnapshot();
    return ThereAreNoPriorRegisteredSnapshots() && ThereAreNoReadyPortals() &&
           (table->rd_createSubid == current || table->rd_newRelfilelocatorSubid == current);
}

/* Whether the condition uses no system column and no generated one. */
static bool
uses_only_plain_columns(Node *condition, Relation table)
{
    TupleDesc descriptor = RelationGetDescr(table);
    Bitmapset *used = NULL;
    bool whole_row;

    pull_varattnos(condition, 1, &used);
    whole_row = bms_is_member(-FirstLowInvalidHeapAttributeNumber, used);
    for (int number = FirstLowInvalidHeapAttributeNumber + 1; number <= descriptor->natts; number++)
    {
        bool is_used = bms_is_member(number - FirstLowInvalidHeapAttributeNumber, used);

        if (number < 0 ? is_used
                       : number > 0 && (is_used || whole_row) &&
                             TupleDescAttr(descriptor, number - 1)->attgenerated)
            return false;
    }
    return true;
}

/*
 * Analyses the WHERE condition into *where, as DoCopy() does.  Returns false if the condition uses
 * columns that minor versions disagree about.
 */
static bool
analyse_where(const haul_copy_statement *statement, Relation table, ParseNamespaceItem *item,
              Node **where)
{
    ParseState *pstate = statement->pstate;
    Node *condition = statement->copy->whereClause;

    addNSItemToQuery(pstate, item, false, true, true);
    condition =
        coerce_to_boolean(pstate, transformExpr(pstate, condition, EXPR_KIND_COPY_WHERE), "WHERE");
    assign_expr_collations(pstate, condition);
    if (!uses_only_plain_columns(condition, table))
        return false;
    condition = eval_const_expressions(NULL, condition);
    *where = (Node *) make_ands_implicit(canonicalize_qual((Expr *) condition, false));
    return true;
}

/* Opens the input and loads it, under haul_run_guarded(). */
static void
run(void *argument)
{
    copy_from *self = argument;
    haul_copy_plan *plan = &self->plan;
    haul_load_size size = {0};
    haul_upsert *upsert =
        plan->statement->on_conflict != HAUL_ON_CONFLICT_FAIL ? haul_copy_upsert_begin(plan) : NULL;

    haul_server_parser_open(&self->parser, plan->statement, plan->table, self->where, &self->input);
    if (self->parser.options->freeze && upsert != NULL)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("COPY FREEZE cannot be used with ON_CONFLICT"));
    if (self->parser.options->freeze && !can_freeze(plan->table))
        haul_server_parser_refuse_freeze(&self->parser);
    haul_plan_columns(plan, &self->parser);

    /* Nobody measures the rows that only the server's parser reads, so they count as many. */
    size.input_bytes = Max(self->input.source.size, 0);
    size.tuple_bytes = plan->reader_state == NULL ? PG_UINT64_MAX : 0;
    if (upsert != NULL)
    {
        haul_copy_upsert_rows(upsert, plan, &self->input, &self->parser, self->where, size);
        return;
    }
    haul_copy_executor_begin(&self->executor, plan, &self->parser, self->where, size);
    haul_copy_rows(plan, &self->input, &self->parser, &self->executor);
    haul_copy_executor_end(&self->executor);
}

static void
clean_up(void *argument)
{
    copy_from *self = argument;

    haul_server_parser_leave(&self->parser);
    haul_read_pipeline_close(&self->input);
    if (self->plan.reader_state != NULL)
        self->plan.reader.close(self->plan.reader_state);
    if (self->input.source.client != NULL)
        haul_client_close();
}

/* Loads a table that is open and locked, unless stock COPY has to. */
static haul_reason
load_table(haul_copy_statement *statement, Relation table, ParseNamespaceItem *item)
{
    copy_from *self = palloc0(sizeof(*self));

    if (is_refused(table))
        return HAUL_REASON_REFUSED;
    if (statement->copy->whereClause != NULL &&
        !analyse_where(statement, table, item, &self->where))
        return HAUL_REASON_WHERE;

    haul_check_column_privileges(statement, table, item);
    self->plan.statement = statement;
    self->plan.table = table;
    haul_run_guarded(run, clean_up, self);
    haul_server_parser_close(&self->parser);
    return HAUL_SERVED;
}

haul_reason
haul_copy_from(haul_copy_statement *statement)
{
    haul_reason reason = haul_check_endpoint(statement);
    ParseNamespaceItem *item;
    Relation table;

    if (reason != HAUL_SERVED)
        return reason;
    if (RecoveryInProgress() || IsInParallelMode())
        return HAUL_REASON_REFUSED;
    table = haul_open_copy_table(statement, &item);
    if (table == NULL)
        return HAUL_REASON_MANAGED;
    reason = load_table(statement, table, item);
    table_close(table, NoLock);
    return reason;
}
