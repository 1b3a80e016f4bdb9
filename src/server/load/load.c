/*
 * load.c: COPY FROM, from the decision to take it to the closing of its input.
 *
 * Anything that stock COPY would refuse before it reads a row is handed back, so that the server
 * words the refusal.  BeginCopyFrom then checks the options and opens the input.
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
#include "utils/memutils.h"
#include "utils/portal.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "core/format/builtin.h"
#include "server/admit.h"
#include "server/load/load.h"

static bool
takes_rows(Relation table)
{
    char kind = table->rd_rel->relkind;

    return kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE ||
           kind == RELKIND_FOREIGN_TABLE ||
           (table->trigdesc != NULL && table->trigdesc->trig_insert_instead_row);
}

static bool
is_refused(Relation table)
{
    return !takes_rows(table) || (XactReadOnly && !table->rd_islocaltemp) ||
           check_enable_rls(RelationGetRelid(table), InvalidOid, true) == RLS_ENABLED;
}

/* Frozen rows are visible to everyone at once, so nobody may have seen their absence. */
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

/* Sets load->where, unless it uses columns that minor versions disagree about. */
static bool
analyse_where(haul_load_state *load, ParseNamespaceItem *item)
{
    ParseState *pstate = load->statement->pstate;
    Node *condition = load->statement->copy->whereClause;

    addNSItemToQuery(pstate, item, false, true, true);
    condition =
        coerce_to_boolean(pstate, transformExpr(pstate, condition, EXPR_KIND_COPY_WHERE), "WHERE");
    assign_expr_collations(pstate, condition);
    if (!uses_only_plain_columns(condition, load->table))
        return false;
    condition = eval_const_expressions(NULL, condition);
    load->where = (Node *) make_ands_implicit(canonicalize_qual((Expr *) condition, false));
    return true;
}

/* psql, for one, splits text into lines and looks for \. in it. */
static bool
is_sent_as_text(const haul_statement *statement)
{
    return statement->compression == HAUL_COMPRESSION_NONE &&
           statement->format->reader->fetch == NULL &&
           (statement->format->flags & (HAUL_FORMAT_TEXTUAL | HAUL_FORMAT_UTF8)) != 0;
}

static void
invite_client(haul_load_state *load)
{
    CopyFromState parser = load->parser;
    bool binary = parser->opts.binary;

    parser->opts.binary = !is_sent_as_text(load->statement);
    ReceiveCopyBegin(parser);
    parser->opts.binary = binary;
    pgstat_progress_update_param(PROGRESS_COPY_TYPE, PROGRESS_COPY_TYPE_PIPE);
}

/* A binary parser that opened a file would start to read it, so a text one does that for it. */
static void
open_input(haul_load_state *load)
{
    const haul_statement *statement = load->statement;
    const CopyStmt *copy = statement->copy;
    bool binary = statement->format == &haul_binary_format;

    if (binary || copy->filename == NULL)
        load->parser = load->opener = haul_begin_fed_parser(load);
    if (copy->filename == NULL)
        invite_client(load);
    else
        load->opener = BeginCopyFrom(statement->pstate, load->table, load->where, copy->filename,
                                     copy->is_program, NULL, copy->attlist,
                                     binary ? NIL : statement->server_options);
    if (load->parser == NULL)
        load->parser = load->opener;

    haul_input_open(&load->input, load->opener, statement->compression);
    haul_feed_parser(load);
}

static void
run(void *argument)
{
    haul_load_state *load = argument;

    haul_feed_enter(load);
    open_input(load);

    /* It makes the same checks again, before anything else, and says which one fails. */
    if (load->parser->opts.freeze && !can_freeze(load->table))
    {
        CopyFrom(load->parser);
        elog(ERROR, "COPY FREEZE was expected to be refused");
    }

    load->skipping = haul_skipping_of(load->parser);
    haul_plan_load(load);
    haul_insert_begin(load);
    haul_consume_input(load);
    haul_insert_end(load);
}

static void
clean_up(void *argument)
{
    haul_load_state *load = argument;

    haul_feed_leave(load);
    haul_intake_close(&load->intake);
    haul_input_close(&load->input);
    if (load->reader_state != NULL)
        load->reader.close(load->reader_state);
    if (load->input.client != NULL)
        haul_client_finish_message(load->input.client);
}

static void
close_input(haul_load_state *load)
{
    /* A program whose output was not all wanted may die of the closed pipe. */
    load->opener->raw_reached_eof = load->input.ended;
    if (load->opener != load->parser)
        EndCopyFrom(load->opener);
    EndCopyFrom(load->parser);
}

static haul_reason
load_table(haul_load_state *load, ParseNamespaceItem *item)
{
    if (is_refused(load->table))
        return HAUL_REASON_REFUSED;
    if (load->statement->copy->whereClause != NULL && !analyse_where(load, item))
        return HAUL_REASON_WHERE;

    haul_admit_commit(load->statement, load->table, item);
    haul_run_guarded(run, clean_up, load);
    close_input(load);
    return HAUL_SERVED;
}

haul_reason
haul_load(haul_statement *statement)
{
    haul_reason reason = haul_admit_endpoint(statement);
    ParseNamespaceItem *item;
    haul_load_state *load;
    MemoryContext memory;
    MemoryContext before;
    Relation table;

    if (reason != HAUL_SERVED)
        return reason;
    if (RecoveryInProgress() || IsInParallelMode())
        return HAUL_REASON_REFUSED;
    table = haul_admit_open(statement, &item);
    if (table == NULL)
        return HAUL_REASON_MANAGED;

    memory = AllocSetContextCreate(CurrentMemoryContext, "pg_haul load", ALLOCSET_DEFAULT_SIZES);
    before = MemoryContextSwitchTo(memory);
    load = palloc0(sizeof(*load));
    load->statement = statement;
    load->table = table;
    load->memory = memory;
    reason = load_table(load, item);
    MemoryContextSwitchTo(before);
    MemoryContextDelete(memory);

    table_close(table, NoLock);
    return reason;
}
