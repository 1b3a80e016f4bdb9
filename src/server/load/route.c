/*
 * route.c: chooses the fastest way into a table that nobody can tell from stock COPY's.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/tableam.h"
#include "catalog/catalog.h"
#include "catalog/pg_trigger.h"

#include "server/blackhole.h"
#include "server/load/batch.h"
#include "server/load/route.h"
#include "server/load/volatility.h"

static bool
must_go_one_at_a_time(const haul_load_state *load, const ResultRelInfo *table)
{
    const TriggerDesc *triggers = table->ri_TrigDesc;

    return load->one_at_a_time ||
           (triggers != NULL &&
            (triggers->trig_insert_before_row || triggers->trig_insert_instead_row)) ||
           (table->ri_FdwRoutine != NULL &&
            (table->ri_BatchSize <= 1 || !HAUL_FOREIGN_TABLES_BATCH));
}

/* The error about a row too big for a page names the line at which the server's batch was full. */
static bool
every_row_fits_a_page(Relation table)
{
    TupleDesc descriptor = RelationGetDescr(table);
    size_t longest = MAXALIGN(SizeofHeapTupleHeader + BITMAPLEN(descriptor->natts));

    for (int i = 0; i < descriptor->natts; i++)
    {
        Form_pg_attribute attribute = TupleDescAttr(descriptor, i);

        if (attribute->attisdropped)
            continue;
        if (attribute->attlen < 0 && attribute->attstorage == TYPSTORAGE_PLAIN)
            return false;

        /* The toaster leaves a value this short where it is. */
        longest +=
            attribute->attlen > 0 ? (size_t) attribute->attlen : MAXALIGN(TOAST_POINTER_SIZE);
        longest += att_align_nominal(1, attribute->attalign) - 1;
    }
    return longest <= MaxHeapTupleSize;
}

/* Across partitions, the order in which they fire is that of the server's batches. */
static bool
has_user_row_trigger(const ResultRelInfo *table)
{
    for (int i = 0; table->ri_TrigDesc != NULL && i < table->ri_TrigDesc->numtriggers; i++)
    {
        const Trigger *trigger = &table->ri_TrigDesc->triggers[i];

        if (!trigger->tgisinternal && TRIGGER_TYPE_MATCHES(trigger->tgtype, TRIGGER_TYPE_ROW,
                                                           TRIGGER_TYPE_AFTER, TRIGGER_TYPE_INSERT))
            return true;
    }
    return false;
}

static bool
can_take_pages(const haul_load_state *load, const ResultRelInfo *target)
{
    Relation table = target->ri_RelationDesc;

    return table->rd_rel->relkind == RELKIND_RELATION &&
           table->rd_tableam == GetHeapamTableAmRoutine() && !IsCatalogRelation(table) &&
           !RelationIsUsedAsCatalogTable(table) && !RELATION_IS_OTHER_TEMP(table) &&
           every_row_fits_a_page(table) && !(load->routing != NULL && has_user_row_trigger(target));
}

haul_route
haul_choose_route(const haul_load_state *load, const ResultRelInfo *table, bool may_build_pages)
{
    if (must_go_one_at_a_time(load, table))
        return HAUL_ROUTE_ONE_AT_A_TIME;
    if (haul_is_blackhole(table->ri_RelationDesc) && table->ri_NumIndices == 0 &&
        !haul_has_row_triggers(table))
        return HAUL_ROUTE_DISCARD;
    return may_build_pages && can_take_pages(load, table) ? HAUL_ROUTE_PAGES : HAUL_ROUTE_BATCHES;
}

/* A default or a WHERE that calls a volatile function itself makes the rows go one at a time. */
bool
haul_table_watches_load(const haul_load_state *load, const ResultRelInfo *table)
{
    for (int i = 0; i < load->parser->num_defaults; i++)
        if (haul_casts_may_see_load((Node *) haul_omitted_default(load->parser, i)->expr))
            return true;
    for (int i = 0; i < RelationGetNumberOfAttributes(load->table); i++)
        if (load->column_defaults[i] != NULL &&
            haul_casts_may_see_load((Node *) load->column_defaults[i]->expr))
            return true;
    return haul_casts_may_see_load(load->where) ||
           haul_checks_may_see_load(table->ri_RelationDesc) || haul_indexes_may_see_load(table);
}
