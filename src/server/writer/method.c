/*
 * method.c: chooses the fastest insert method whose effects nobody can tell from stock COPY's.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/tableam.h"
#include "catalog/catalog.h"
#include "catalog/pg_trigger.h"

#include "server/compat/executor.h"
#include "server/heap/blackhole.h"
#include "server/writer/after_insert.h"
#include "server/writer/method.h"
#include "server/writer/volatility.h"

/* Why a table's own triggers need its rows inserted singly, or NULL. */
static const char *
trigger_row_by_row_reason(const ResultRelInfo *table)
{
    const TriggerDesc *triggers = table->ri_TrigDesc;

    if (triggers != NULL && (triggers->trig_insert_before_row || triggers->trig_insert_instead_row))
        return "a BEFORE ROW or INSTEAD OF trigger may read the rows before its own";
    return NULL;
}

const char *
haul_statement_row_by_row_reason(const haul_insert_context *context)
{
    const TriggerDesc *triggers = context->root->ri_TrigDesc;
    const char *reason = trigger_row_by_row_reason(context->root);

    if (reason == NULL && triggers != NULL && context->options.routing != NULL &&
        triggers->trig_insert_new_table)
        reason = "a trigger on the partitioned table has a transition table";
    return reason != NULL ? reason : context->options.row_by_row_reason;
}

/* Why one table must take its rows singly, or NULL. */
static const char *
table_row_by_row_reason(const haul_insert_context *context, const ResultRelInfo *table)
{
    const char *reason = trigger_row_by_row_reason(table);

    if (reason == NULL && table->ri_FdwRoutine != NULL && !context->options.takes_over &&
        (table->ri_BatchSize <= 1 || !HAUL_FOREIGN_TABLES_BATCH))
        reason = "the foreign table takes no batches";
    return reason != NULL ? reason : context->options.row_by_row_reason;
}

/*
 * Whether any row of the table fits a page once it is toasted.  If one might not, the server has to
 * store the rows, because its error names the line at which its multi-insert buffer was full.
 */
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

/* Why the table itself cannot be given whole pages, or NULL. */
static const char *
table_reason_against_pages(const haul_insert_context *context, const ResultRelInfo *target)
{
    Relation table = target->ri_RelationDesc;

    if ((table->rd_rel->relkind != RELKIND_RELATION && table->rd_rel->relkind != RELKIND_MATVIEW) ||
        table->rd_tableam != GetHeapamTableAmRoutine() || RELATION_IS_OTHER_TEMP(table))
        return "the table is foreign, or has another access method than heap";
    if (IsCatalogRelation(table) || RelationIsUsedAsCatalogTable(table))
        return "the table is a catalog, or has user_catalog_table set";
    if (!every_row_fits_a_page(table))
        return "a row could be too big for a page, through STORAGE PLAIN or very many columns";
    if (context->options.routing != NULL && haul_has_user_row_trigger(target))
        return HAUL_REASON_TRIGGER_ORDER;
    return NULL;
}

haul_insert_method
haul_choose_insert_method(const haul_insert_context *context, const ResultRelInfo *table,
                          const char *against_pages, const char **reason)
{
    *reason = table_row_by_row_reason(context, table);
    if (*reason != NULL)
        return HAUL_INSERT_SINGLE;
    if (haul_is_blackhole(table->ri_RelationDesc) && !haul_has_after_insert_work(table))
        return HAUL_INSERT_DISCARD;

    *reason = table_reason_against_pages(context, table);
    if (*reason == NULL)
        *reason = against_pages;
    if (*reason == NULL)
        return HAUL_INSERT_PAGES;

    /*
     * Under a volatile default, stock COPY inserts singly.  Multi-inserts would gain little, and
     * the code that rules out pages might be able to tell them from single inserts.
     */
    return context->options.has_volatile_expression ? HAUL_INSERT_SINGLE : HAUL_INSERT_MULTI;
}

const char *
haul_find_observer(const haul_insert_context *context, const ResultRelInfo *table)
{
    if (haul_checks_may_see_load(table->ri_RelationDesc))
        return "a CHECK constraint calls a volatile function, which may read the table";
    if (haul_casts_may_see_load((Node *) context->options.expressions) ||
        haul_domains_may_see_load(table->ri_RelationDesc))
        return "a domain's constraint calls a volatile function, which may read the table";
    if (haul_triggers_may_see_load(table->ri_RelationDesc))
        return "the WHEN of an AFTER ROW trigger calls a volatile function";
    if (haul_indexes_may_see_load(table))
        return "an index casts to a domain, or calls a function that is not compiled or that this "
               "user may not call";
    return NULL;
}
