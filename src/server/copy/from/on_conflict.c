/*
 * on_conflict.c: runs the loop of a COPY FROM as the source of an upsert's rows.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"

#include "server/copy/from/loop.h"
#include "server/copy/from/on_conflict.h"
#include "server/writer/volatility.h"

typedef struct copy_source
{
    haul_copy_plan *plan;
    haul_read_pipeline *input;
    haul_server_parser *parser;
    Node *where;
    haul_load_size size;
    haul_copy_executor executor;
} copy_source;

haul_upsert *
haul_copy_upsert_begin(const haul_copy_plan *plan)
{
    const haul_copy_statement *statement = plan->statement;
    Relation table = plan->table;

    return haul_upsert_begin(&(haul_upsert_clause){
        .table = table,
        .columns = CopyGetAttnums(RelationGetDescr(table), table, statement->copy->attlist),
        .key = statement->conflict_key,
        .updates = statement->on_conflict == HAUL_ON_CONFLICT_UPDATE});
}

/*
 * Whether one of a table's partitions has a BEFORE INSERT row trigger.  This reads the catalog,
 * since the INSERT locks only the partitions that get a row.
 */
static bool
partition_has_before_trigger(Relation table)
{
    List *partitions = find_all_inheritors(RelationGetRelid(table), NoLock, NULL);
    Relation catalog = table_open(TriggerRelationId, AccessShareLock);
    bool found = false;

    for (int i = 0; !found && i < list_length(partitions); i++)
    {
        ScanKeyData key;
        SysScanDesc scan;
        HeapTuple row;

        ScanKeyInit(&key, Anum_pg_trigger_tgrelid, BTEqualStrategyNumber, F_OIDEQ,
                    ObjectIdGetDatum(list_nth_oid(partitions, i)));
        scan = systable_beginscan(catalog, TriggerRelidNameIndexId, true, NULL, 1, &key);
        while (!found && HeapTupleIsValid(row = systable_getnext(scan)))
            found =
                TRIGGER_TYPE_MATCHES(((Form_pg_trigger) GETSTRUCT(row))->tgtype, TRIGGER_TYPE_ROW,
                                     TRIGGER_TYPE_BEFORE, TRIGGER_TYPE_INSERT);
        systable_endscan(scan);
    }
    table_close(catalog, AccessShareLock);
    return found;
}

/*
 * Whether making the volatile defaults as the input is read could show.  One of them may read the
 * table, or a CHECK or a BEFORE INSERT trigger may call currval(), for example.
 */
static bool
early_defaults_could_show(Relation table, const haul_server_parser *parser)
{
    List *defaults = NIL;

    for (int i = 0; i < parser->omitted_count; i++)
        defaults = lappend(defaults, parser->defaults[parser->omitted[i]]->expr);
    if (!contain_volatile_functions((Node *) defaults))
        return false;
    if (haul_may_see_load((Node *) defaults) || haul_checks_may_see_load(table))
        return true;
    if (table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
        return partition_has_before_trigger(table);
    return table->trigdesc != NULL && table->trigdesc->trig_insert_before_row;
}

/* Leaves the volatile defaults to the upsert. */
static void
delay_defaults(haul_upsert *upsert, haul_server_parser *parser)
{
    for (int i = 0; i < parser->omitted_count;)
    {
        ExprState *expression = parser->defaults[parser->omitted[i]];

        if (contain_volatile_functions((Node *) expression->expr))
        {
            haul_upsert_delay_default(upsert, parser->omitted[i], expression);
            haul_server_parser_leave_null(parser, i);
        }
        else
            i++;
    }
}

/* An ExprState's evalfunc. */
static Datum
refuse_default(ExprState *expression, ExprContext *context, bool *is_null)
{
    ereport(
        ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
        errmsg("a row cannot ask for a default that may read the table under ON_CONFLICT"),
        errdetail("The default calls a volatile function, which would not see the earlier rows."),
        errhint("Give the column a value in every row, or leave it out of the column list."));
}

/*
 * Makes it an error for a single row to ask for a default that may read the table, by the DEFAULT
 * option or a plug-in.  Such a default cannot be delayed, and could give many rows the same key.
 */
static void
forbid_reading_defaults(const haul_copy_plan *plan, const haul_server_parser *parser)
{
    ListCell *cell;

    foreach(cell, parser->attnums)
    {
        ExprState *expression = plan->column_defaults[lfirst_int(cell) - 1];

        if (expression != NULL && haul_may_see_load((Node *) expression->expr))
            expression->evalfunc = refuse_default;
    }
}

static void
read_rows(void *argument, haul_upsert *upsert)
{
    copy_source *self = argument;

    haul_copy_executor_begin_upsert(&self->executor, upsert, self->plan, self->parser, self->where,
                                    self->size);
    haul_copy_rows(self->plan, self->input, self->parser, &self->executor);
    haul_forget_column(&self->parser->position);
}

static void
name_line(void *argument)
{
    haul_server_parser_error_context(((copy_source *) argument)->parser);
}

void
haul_copy_upsert_rows(haul_upsert *upsert, haul_copy_plan *plan, haul_read_pipeline *input,
                      haul_server_parser *parser, Node *where, haul_load_size size)
{
    copy_source source = {plan, input, parser, where, size};

    forbid_reading_defaults(plan, parser);
    if (early_defaults_could_show(plan->table, parser))
        delay_defaults(upsert, parser);
    haul_upsert_run(upsert, (haul_upsert_source){read_rows, name_line, &source});
}
