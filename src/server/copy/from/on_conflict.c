/*
 * on_conflict.c: runs the loop of a COPY FROM as the source of an upsert's rows.
 */
#include "postgres.h"

#include "optimizer/optimizer.h"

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
 * Leaves the volatile defaults to the upsert, if making them all as the input is read could show.
 * One of them may read the table, or a BEFORE INSERT trigger may call currval(), for example.
 */
static void
delay_defaults(haul_upsert *upsert, Relation table, haul_server_parser *parser)
{
    bool could_show = table->trigdesc != NULL && table->trigdesc->trig_insert_before_row;

    for (int i = 0; i < parser->omitted_count; i++)
        could_show |= haul_may_see_load((Node *) parser->defaults[parser->omitted[i]]->expr);
    for (int i = 0; could_show && i < parser->omitted_count;)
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

    delay_defaults(upsert, plan->table, parser);
    haul_upsert_run(upsert, (haul_upsert_source){read_rows, name_line, &source});
}
