/*
 * describe.c: names a load's steps for haul.last_steps(), and words the reasons that depend only on
 * the kind of step.  A reason for a choice stands where the choice is made.
 */
#include "postgres.h"

#include "catalog/partition.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "utils/lsyscache.h"

#include "server/load/describe.h"

static haul_step *
step_for(haul_load_state *load, haul_step_kind kind, const char *object, const char *method,
         const char *reason)
{
    return haul_step_for(&load->statement->steps, kind, object, method, reason);
}

static const char *
attribute_name(Relation table, int attribute)
{
    return NameStr(TupleDescAttr(RelationGetDescr(table), attribute)->attname);
}

/* Has the executor count and time the table's triggers, as it does for EXPLAIN ANALYZE. */
static Instrumentation *
instrument_of(haul_load_state *load, ResultRelInfo *table, int trigger)
{
    if (table->ri_TrigInstrument == NULL)
    {
        MemoryContext caller = MemoryContextSwitchTo(load->statement->steps.memory);

        table->ri_TrigInstrument =
            InstrAlloc(table->ri_TrigDesc->numtriggers, INSTRUMENT_TIMER, false);
        MemoryContextSwitchTo(caller);
    }
    return &table->ri_TrigInstrument[trigger];
}

static bool
is_enabled(const Trigger *trigger)
{
    bool is_replica = SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA;

    return trigger->tgenabled == TRIGGER_FIRES_ALWAYS ||
           trigger->tgenabled == (is_replica ? TRIGGER_FIRES_ON_REPLICA : TRIGGER_FIRES_ON_ORIGIN);
}

/* Describes the row triggers, whose table has stored *rows, or without that the statement's. */
static void
describe_triggers(haul_load_state *load, ResultRelInfo *table, const uint64 *rows)
{
    for (int i = 0; table->ri_TrigDesc != NULL && i < table->ri_TrigDesc->numtriggers; i++)
    {
        const Trigger *trigger = &table->ri_TrigDesc->triggers[i];
        bool is_key = RI_FKey_trigger_type(trigger->tgfoid) == RI_TRIGGER_FK;
        haul_step_kind kind = is_key ? HAUL_STEP_FOREIGN_KEY : HAUL_STEP_TRIGGER;
        const char *name;
        haul_step *step;

        if (!TRIGGER_FOR_INSERT(trigger->tgtype) || !is_enabled(trigger) ||
            (TRIGGER_FOR_ROW(trigger->tgtype) != 0) != (rows != NULL) ||
            (trigger->tgisinternal && !is_key))
            continue;
        name = is_key ? get_constraint_name(trigger->tgconstraint) : trigger->tgname;
        if (trigger->tginitdeferred)
        {
            haul_step_count(
                step_for(load, kind, name, "deferred", "the server runs it for each row at commit"),
                rows);
            continue;
        }
        if (rows == NULL)
            step = step_for(load, kind, name, HAUL_METHOD_ONCE, NULL);
        else
            step = step_for(load, kind, name, HAUL_METHOD_ROW_BY_ROW,
                            is_key ? "the server looks up each row's key; adding the constraint "
                                     "after the load checks them all in one query"
                                   : "the trigger is FOR EACH ROW");
        haul_step_instrument(step, instrument_of(load, table, i));
    }
}

/* Adds the instruments of a table that the trigger manager has opened to those of the load's own.
 */
static void
add_instruments(const ResultRelInfo *to, const ResultRelInfo *from)
{
    if (to->ri_TrigInstrument == NULL || from->ri_TrigInstrument == NULL ||
        to->ri_TrigDesc->numtriggers != from->ri_TrigDesc->numtriggers)
        return;
    for (int i = 0; i < to->ri_TrigDesc->numtriggers; i++)
    {
        to->ri_TrigInstrument[i].tuplecount += from->ri_TrigInstrument[i].tuplecount;
        INSTR_TIME_ADD(to->ri_TrigInstrument[i].counter, from->ri_TrigInstrument[i].counter);
    }
}

/* ExecGetTriggerResultRel() may open a partition anew, with instruments if the estate asks so. */
void
haul_fire_after_triggers(haul_load_state *load)
{
    EState *estate = load->estate;
    ListCell *opened;
    ListCell *routed;

    estate->es_instrument = INSTRUMENT_TIMER;
    AfterTriggerEndQuery(estate);
    estate->es_instrument = 0;
    foreach(opened, estate->es_trig_target_relations)
        foreach(routed, estate->es_tuple_routing_result_relations)
            if (lfirst_node(ResultRelInfo, routed)->ri_RelationDesc ==
                lfirst_node(ResultRelInfo, opened)->ri_RelationDesc)
                add_instruments(lfirst(routed), lfirst(opened));
}

void
haul_describe_statement(haul_load_state *load)
{
    const char *table = RelationGetRelationName(load->table);
    haul_load_steps *steps = &load->steps;

    if (load->reader_state != NULL)
    {
        steps->parse = step_for(load, HAUL_STEP_PARSE, table, HAUL_METHOD_VECTORIZED, NULL);
        steps->convert = step_for(load, HAUL_STEP_CONVERT, table, HAUL_METHOD_VECTORIZED, NULL);
    }
    if (load->where != NULL)
        steps->filter = step_for(load, HAUL_STEP_CHECK, "WHERE", HAUL_METHOD_ROW_BY_ROW,
                                 "the server evaluates the condition");
    if (load->routing != NULL)
        steps->route = step_for(load, HAUL_STEP_ROUTE, table, HAUL_METHOD_ROW_BY_ROW,
                                "the server finds each row's partition");
    describe_triggers(load, load->root, NULL);
}

haul_step *
haul_server_parser_step(haul_load_state *load)
{
    if (unlikely(load->steps.server_parser == NULL))
        load->steps.server_parser = step_for(
            load, HAUL_STEP_PARSE, RelationGetRelationName(load->table), "server's parser",
            load->reader_state == NULL
                ? "the statement has no columns, or an unusual delimiter, quote or marker"
                : "these rows are malformed or unusual, follow a change of a setting, end a chunk "
                  "under ON_ERROR, are mostly skipped, or have few values that pg_haul converts");
    return load->steps.server_parser;
}

haul_step *
haul_describe_conversion(haul_load_state *load, size_t column)
{
    const haul_draft_column *drafted = &load->plan.columns[column];
    bool is_unknown =
        drafted->codec.type == HAUL_TYPE_OTHER ||
        (drafted->codec.type == HAUL_TYPE_ARRAY &&
         (drafted->codec.element == NULL || drafted->codec.element->type == HAUL_TYPE_OTHER));

    return step_for(load, HAUL_STEP_CONVERT, attribute_name(load->table, (int) drafted->attribute),
                    HAUL_METHOD_FUNCTION,
                    is_unknown ? "pg_haul has no converter for the column's type"
                               : "these values are invalid, very long, or not spelled as COPY TO "
                                 "writes them");
}

haul_step *
haul_describe_domain(haul_load_state *load, int attribute)
{
    return step_for(load, HAUL_STEP_CHECK, attribute_name(load->table, attribute),
                    HAUL_METHOD_ROW_BY_ROW, "the server evaluates the constraints of the domain");
}

haul_step *
haul_describe_default(haul_load_state *load, int attribute, bool once)
{
    return step_for(load, HAUL_STEP_DEFAULT, attribute_name(load->table, attribute),
                    once ? HAUL_METHOD_ONCE : HAUL_METHOD_ROW_BY_ROW,
                    once ? NULL : "the server evaluates the default for each row that needs it");
}

/* The server does all of a table's checks in one call, so the first is given the time of all. */
static haul_step *
describe_checks(haul_load_state *load, const ResultRelInfo *table, const uint64 *rows)
{
    Relation relation = table->ri_RelationDesc;
    const TupleConstr *constraints = RelationGetDescr(relation)->constr;
    haul_step *first = NULL;

    if (relation->rd_rel->relispartition && load->routing == NULL)
        first = haul_step_count(step_for(load, HAUL_STEP_CHECK, RelationGetRelationName(relation),
                                         HAUL_METHOD_ROW_BY_ROW,
                                         "the server tests the partition's bounds"),
                                rows);
    for (int i = 0; constraints != NULL && i < constraints->num_check; i++)
    {
        haul_step *step = step_for(load, HAUL_STEP_CHECK, constraints->check[i].ccname,
                                   HAUL_METHOD_ROW_BY_ROW, "the server evaluates the constraint");

        haul_step_count(step, rows);
        first = first != NULL ? first : step;
    }
    return first;
}

/* The same holds for generated columns. */
static haul_step *
describe_generated_columns(haul_load_state *load, Relation table, const uint64 *rows)
{
    TupleDesc descriptor = RelationGetDescr(table);
    haul_step *first = NULL;

    if (descriptor->constr == NULL || !descriptor->constr->has_generated_stored)
        return NULL;
    for (int i = 0; i < descriptor->natts; i++)
    {
        haul_step *step;

        if (TupleDescAttr(descriptor, i)->attgenerated != ATTRIBUTE_GENERATED_STORED)
            continue;
        step = step_for(load, HAUL_STEP_DEFAULT, attribute_name(table, i), HAUL_METHOD_ROW_BY_ROW,
                        "the server computes the generated column");
        haul_step_count(step, rows);
        first = first != NULL ? first : step;
    }
    return first;
}

haul_table_steps
haul_describe_table(haul_load_state *load, ResultRelInfo *table, const uint64 *rows)
{
    describe_triggers(load, table, rows);
    return (haul_table_steps){
        .generate = describe_generated_columns(load, table->ri_RelationDesc, rows),
        .check = table->ri_FdwRoutine == NULL ? describe_checks(load, table, rows) : NULL};
}

haul_step *
haul_describe_store(haul_load_state *load, const ResultRelInfo *table, haul_route route,
                    const char *reason)
{
    static const char *const methods[] = {[HAUL_ROUTE_ONE_AT_A_TIME] = HAUL_METHOD_ROW_BY_ROW,
                                          [HAUL_ROUTE_BATCHES] = "multi-insert",
                                          [HAUL_ROUTE_PAGES] = "whole pages",
                                          [HAUL_ROUTE_DISCARD] = "discarded"};

    return step_for(load, HAUL_STEP_STORE, RelationGetRelationName(table->ri_RelationDesc),
                    methods[route], reason);
}

/* Finding the parent takes a catalog scan, which a small load would notice. */
const char *
haul_index_name(const haul_load_state *load, Relation index)
{
    List *ancestors = load->large && load->routing != NULL && index->rd_rel->relispartition
                          ? get_partition_ancestors(RelationGetRelid(index))
                          : NIL;

    return ancestors != NIL ? get_rel_name(llast_oid(ancestors)) : RelationGetRelationName(index);
}
