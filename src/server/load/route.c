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

/* Why no row may be held back before it is inserted, or NULL.  Compare CopyFrom(). */
static const char *
reason_for_single_rows(const haul_load_state *load, const ResultRelInfo *table)
{
    const TriggerDesc *triggers = table->ri_TrigDesc;

    if (triggers != NULL && (triggers->trig_insert_before_row || triggers->trig_insert_instead_row))
        return HAUL_BEFORE_TRIGGER_REASON;
    if (table->ri_FdwRoutine != NULL && (table->ri_BatchSize <= 1 || !HAUL_FOREIGN_TABLES_BATCH))
        return "the foreign table takes no batches";
    return load->one_at_a_time;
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

bool
haul_has_user_row_trigger(const ResultRelInfo *table)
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

static const char *
reason_against_pages(const haul_load_state *load, const ResultRelInfo *target)
{
    Relation table = target->ri_RelationDesc;

    if (table->rd_rel->relkind != RELKIND_RELATION ||
        table->rd_tableam != GetHeapamTableAmRoutine() || RELATION_IS_OTHER_TEMP(table))
        return "the table is foreign, or has another access method than heap";
    if (IsCatalogRelation(table) || RelationIsUsedAsCatalogTable(table))
        return "the table is a catalog, or has user_catalog_table set";
    if (!every_row_fits_a_page(table))
        return "a row could be too big for a page, through STORAGE PLAIN or very many columns";
    if (load->routing != NULL && haul_has_user_row_trigger(target))
        return "AFTER ROW triggers on partitions must fire in the order of stock COPY's batches";
    return NULL;
}

haul_route
haul_choose_route(const haul_load_state *load, const ResultRelInfo *table, const char *obstacle,
                  const char **reason)
{
    *reason = reason_for_single_rows(load, table);
    if (*reason != NULL)
        return HAUL_ROUTE_ONE_AT_A_TIME;
    if (haul_is_blackhole(table->ri_RelationDesc) && table->ri_NumIndices == 0 &&
        !haul_has_row_triggers(table))
        return HAUL_ROUTE_DISCARD;

    *reason = reason_against_pages(load, table);
    if (*reason == NULL)
        *reason = obstacle;
    if (*reason == NULL)
        return HAUL_ROUTE_PAGES;

    /* Batches would gain little, and whatever rules out pages might tell them from single rows. */
    return load->has_volatile_default ? HAUL_ROUTE_ONE_AT_A_TIME : HAUL_ROUTE_BATCHES;
}

/* A default or a WHERE that calls a volatile function itself makes the rows go one at a time. */
static bool
statement_casts_may_see_load(const haul_load_state *load)
{
    for (int i = 0; i < load->parser->num_defaults; i++)
        if (haul_casts_may_see_load((Node *) haul_omitted_default(load->parser, i)->expr))
            return true;
    for (int i = 0; i < RelationGetNumberOfAttributes(load->table); i++)
        if (load->column_defaults[i] != NULL &&
            haul_casts_may_see_load((Node *) load->column_defaults[i]->expr))
            return true;
    return haul_casts_may_see_load(load->where);
}

const char *
haul_find_watcher(const haul_load_state *load, const ResultRelInfo *table)
{
    if (haul_checks_may_see_load(table->ri_RelationDesc))
        return "a CHECK constraint calls a volatile function, which may read the table";
    if (statement_casts_may_see_load(load) || haul_domains_may_see_load(table->ri_RelationDesc))
        return "a domain's constraint calls a volatile function, which may read the table";
    if (haul_triggers_may_see_load(table->ri_RelationDesc))
        return "the WHEN of an AFTER ROW trigger calls a volatile function";
    if (haul_indexes_may_see_load(table))
        return "an index casts to a domain, or calls a function that is not compiled or that this "
               "user may not call";
    return NULL;
}
