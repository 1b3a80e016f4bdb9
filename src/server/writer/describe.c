/*
 * describe.c: makes the writer's steps, and words the reasons that depend only on the kind of step.
 * The reason for a choice stands where the choice is made.
 */
#include "postgres.h"

#include "catalog/partition.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "server/foreign_key/timing.h"
#include "server/foreign_key/triggers.h"
#include "server/writer/describe.h"

static haul_step *
step_for(const haul_insert_context *context, haul_step_kind kind, const char *object,
         const char *method, const char *reason)
{
    return haul_step_for(context->options.steps, kind, object, method, reason);
}

/* Returns a trigger's instrument, in which the executor counts as it does for EXPLAIN ANALYZE. */
static TriggerInstrumentation *
instrument_of(const haul_insert_context *context, ResultRelInfo *table, int trigger)
{
    if (table->ri_TrigInstrument == NULL)
    {
        MemoryContext caller = MemoryContextSwitchTo(context->options.steps->memory);

        table->ri_TrigInstrument =
            InstrAllocTrigger(table->ri_TrigDesc->numtriggers, INSTRUMENT_TIMER);
        MemoryContextSwitchTo(caller);
    }
    return &table->ri_TrigInstrument[trigger];
}

/*
 * Makes the step of a trigger that the server fires, for each of the table's `rows` or, if that is
 * NULL, once.  Returns NULL for a trigger that does not fire so.
 */
static haul_step *
describe_trigger(const haul_insert_context *context, ResultRelInfo *table, int position,
                 const uint64 *rows, const char *reason)
{
    const Trigger *trigger = &table->ri_TrigDesc->triggers[position];
    haul_step_kind kind = trigger->tgisinternal ? HAUL_STEP_FOREIGN_KEY : HAUL_STEP_TRIGGER;
    const char *name;
    haul_step *step;

    if (!TRIGGER_FOR_INSERT(trigger->tgtype) || !haul_trigger_is_enabled(trigger->tgenabled) ||
        (TRIGGER_FOR_ROW(trigger->tgtype) != 0) != (rows != NULL))
        return NULL;
    name = trigger->tgisinternal ? get_constraint_name(trigger->tgconstraint) : trigger->tgname;
    if (haul_timing_of(trigger) == HAUL_TIMING_DEFERRED)
        return haul_step_count(
            step_for(context, kind, name, "deferred",
                     trigger->tgisinternal
                         ? "the server looks up each row's key at commit; SET CONSTRAINTS ... "
                           "IMMEDIATE before the load allows a check in bulk"
                         : "the server runs it for each row at commit"),
            rows);

    step = step_for(context, kind, name, rows != NULL ? HAUL_METHOD_ROW_BY_ROW : HAUL_METHOD_ONCE,
                    reason);
    if (context->options.takes_over && rows == NULL && TRIGGER_FOR_BEFORE(trigger->tgtype))
        step->rows = 1; /* it has fired already */
    else
        haul_step_instrument(step, instrument_of(context, table, position));
    return step;
}

/* Makes the steps of the user's row triggers or, if `rows` is NULL, of the statement triggers. */
static void
describe_triggers(const haul_insert_context *context, ResultRelInfo *table, const uint64 *rows)
{
    for (int i = 0; table->ri_TrigDesc != NULL && i < table->ri_TrigDesc->numtriggers; i++)
        if (!table->ri_TrigDesc->triggers[i].tgisinternal)
            describe_trigger(context, table, i, rows,
                             rows != NULL ? "the trigger is FOR EACH ROW" : NULL);
}

List *
haul_describe_foreign_keys(const haul_insert_context *context, ResultRelInfo *table,
                           const uint64 *rows, const char *reason)
{
    List *steps = NIL;

    for (int i = 0; table->ri_TrigDesc != NULL && i < table->ri_TrigDesc->numtriggers; i++)
    {
        haul_step *step = NULL;

        if (haul_fk_trigger_kind_of(&table->ri_TrigDesc->triggers[i]) == HAUL_TRIGGER_KEY)
            step = describe_trigger(context, table, i, rows, reason);
        if (step != NULL)
            steps = lappend(steps, step);
    }
    return steps;
}

void
haul_describe_statement_triggers(const haul_insert_context *context)
{
    describe_triggers(context, context->root, NULL);
}

/* Adds the trigger instruments of one ResultRelInfo to those of another for the same table. */
static void
add_instruments(const ResultRelInfo *to, const ResultRelInfo *from)
{
    if (to->ri_TrigInstrument == NULL || from->ri_TrigInstrument == NULL ||
        to->ri_TrigDesc->numtriggers != from->ri_TrigDesc->numtriggers)
        return;
    for (int i = 0; i < to->ri_TrigDesc->numtriggers; i++)
        haul_add_trigger_instrument(&to->ri_TrigInstrument[i], &from->ri_TrigInstrument[i]);
}

/* ExecGetTriggerResultRel() may open a partition anew, with instruments if es_instrument is set. */
void
haul_gather_trigger_instruments(const EState *estate)
{
    ListCell *opened;
    ListCell *routed;

    foreach(opened, estate->es_trig_target_relations)
        foreach(routed, estate->es_tuple_routing_result_relations)
            if (lfirst_node(ResultRelInfo, routed)->ri_RelationDesc ==
                lfirst_node(ResultRelInfo, opened)->ri_RelationDesc)
                add_instruments(lfirst(routed), lfirst(opened));
}

void
haul_fire_after_triggers(EState *estate)
{
    estate->es_instrument = INSTRUMENT_TIMER;
    AfterTriggerEndQuery(estate);
    estate->es_instrument = 0;
    haul_gather_trigger_instruments(estate);
}

void
haul_describe_row_steps(const haul_insert_context *context, ResultRelInfo *table,
                        const uint64 *rows)
{
    describe_triggers(context, table, rows);
}

haul_step *
haul_describe_store(const haul_insert_context *context, const ResultRelInfo *table,
                    haul_insert_method method, const char *reason)
{
    static const char *const names[] = {[HAUL_INSERT_SINGLE] = HAUL_METHOD_ROW_BY_ROW,
                                        [HAUL_INSERT_MULTI] = "multi-insert",
                                        [HAUL_INSERT_PAGES] = "whole pages",
                                        [HAUL_INSERT_DISCARD] = "discarded"};

    return step_for(context, HAUL_STEP_STORE, RelationGetRelationName(table->ri_RelationDesc),
                    names[method], reason);
}

/* Finding the partitioned index takes a catalog scan, which would slow a small load down. */
const char *
haul_index_step_name(const haul_insert_context *context, Relation index)
{
    List *ancestors =
        context->large && context->options.routing != NULL && index->rd_rel->relispartition
            ? get_partition_ancestors(RelationGetRelid(index))
            : NIL;

    return ancestors != NIL ? get_rel_name(llast_oid(ancestors)) : RelationGetRelationName(index);
}
