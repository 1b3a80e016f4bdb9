/*
 * timing.c: follows SET CONSTRAINTS through a transaction and its subtransactions.
 *
 * The hazard is a rollback to a savepoint.  AfterTriggerEndSubXact() undoes a subtransaction's own
 * changes, but may keep those of a child that was released.  The timing then counts as unknown.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_trigger.h"
#include "tcop/pquery.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"

#include "server/foreign_key/timing.h"

/* What one SET CONSTRAINTS did to one trigger, or to all. */
typedef struct timing_change
{
    Oid trigger; /* InvalidOid for all */
    haul_trigger_timing timing;
    SubTransactionId subtransaction;
    bool may_outlast_rollback; /* of that subtransaction */
} timing_change;

/* The transaction's changes in TopTransactionContext, oldest first. */
static List *changes;

/* Adds a change, in place of those of the same subtransaction that it overrides. */
static void
add_change(timing_change change)
{
    MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
    timing_change *copy = palloc(sizeof(*copy));

    for (int i = list_length(changes) - 1; i >= 0; i--)
    {
        timing_change *older = list_nth(changes, i);

        if (older->subtransaction != change.subtransaction)
            break;
        if (OidIsValid(change.trigger) && older->trigger != change.trigger)
            continue;
        change.may_outlast_rollback |= older->may_outlast_rollback;
        changes = list_delete_nth_cell(changes, i);
        pfree(older);
    }
    *copy = change;
    changes = lappend(changes, copy);
    MemoryContextSwitchTo(caller);
}

/* An XactCallback.  Deferred triggers, which may run SET CONSTRAINTS, have fired by then. */
static void
end_transaction(XactEvent event, void *unused)
{
    if (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE)
        changes = NIL;
}

/* A SubXactCallback.  The changes of a subtransaction and of its children are the list's last. */
static void
end_subtransaction(SubXactEvent event, SubTransactionId ended, SubTransactionId parent,
                   void *unused)
{
    if (event != SUBXACT_EVENT_ABORT_SUB && event != SUBXACT_EVENT_COMMIT_SUB)
        return;
    for (int i = list_length(changes) - 1; i >= 0; i--)
    {
        timing_change *change = list_nth(changes, i);

        if (change->subtransaction != ended)
            break;
        if (event == SUBXACT_EVENT_COMMIT_SUB)
            *change = (timing_change){change->trigger, change->timing, parent, true};
        else if (change->may_outlast_rollback)
            *change = (timing_change){change->trigger, HAUL_TIMING_UNKNOWN, parent, true};
        else
        {
            changes = list_delete_nth_cell(changes, i);
            pfree(change);
        }
    }
}

/* Records a change by the current subtransaction.  A session without any pays for no callback. */
static void
record(Oid trigger, haul_trigger_timing timing)
{
    static bool has_callbacks;

    if (!has_callbacks)
    {
        RegisterXactCallback(end_transaction, NULL);
        RegisterSubXactCallback(end_subtransaction, NULL);
        has_callbacks = true;
    }
    add_change((timing_change){trigger, timing, GetCurrentSubTransactionId(),
                               timing == HAUL_TIMING_UNKNOWN});
}

/* A transaction that loads the library may have run SET CONSTRAINTS before. */
void
haul_timing_init(void)
{
    if (IsTransactionState())
        record(InvalidOid, HAUL_TIMING_UNKNOWN);
}

/* Returns copies of the catalog's rows that match the keys. */
static List *
find_rows(Oid catalog, Oid index, int key_count, ScanKey keys)
{
    Relation table = table_open(catalog, AccessShareLock);
    SysScanDesc scan = systable_beginscan(table, index, true, NULL, key_count, keys);
    List *found = NIL;
    HeapTuple row;

    while ((row = systable_getnext(scan)) != NULL)
        found = lappend(found, heap_copytuple(row));
    systable_endscan(scan);
    table_close(table, AccessShareLock);
    return found;
}

/* Returns a catalog's rows whose column holds that value. */
static List *
find_referring(Oid catalog, Oid index, AttrNumber column, Oid value)
{
    ScanKeyData key;

    ScanKeyInit(&key, column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(value));
    return find_rows(catalog, index, 1, &key);
}

/* Returns the constraints of that name in the first schema that has any. */
static List *
find_constraints(const RangeVar *name)
{
    List *schemas = name->schemaname != NULL
                        ? list_make1_oid(LookupNamespaceNoError(name->schemaname))
                        : fetch_search_path(true);
    List *found = NIL;

    for (int i = 0; found == NIL && i < list_length(schemas); i++)
    {
        ScanKeyData keys[2];

        /* On PostgreSQL 15, a scan overwrites its keys. */
        ScanKeyInit(&keys[0], Anum_pg_constraint_conname, BTEqualStrategyNumber, F_NAMEEQ,
                    CStringGetDatum(name->relname));
        ScanKeyInit(&keys[1], Anum_pg_constraint_connamespace, BTEqualStrategyNumber, F_OIDEQ,
                    ObjectIdGetDatum(list_nth_oid(schemas, i)));
        found = find_rows(ConstraintRelationId, ConstraintNameNspIndexId, 2, keys);
    }
    return found;
}

/* Records the timing for a constraint's deferrable triggers, and for those of its partitions. */
static void
record_constraint(Oid constraint, haul_trigger_timing timing)
{
    List *triggers = find_referring(TriggerRelationId, TriggerConstraintIndexId,
                                    Anum_pg_trigger_tgconstraint, constraint);
    List *children = find_referring(ConstraintRelationId, ConstraintParentIndexId,
                                    Anum_pg_constraint_conparentid, constraint);
    ListCell *cell;

    foreach(cell, triggers)
    {
        Form_pg_trigger trigger = (Form_pg_trigger) GETSTRUCT((HeapTuple) lfirst(cell));

        if (trigger->tgdeferrable)
            record(trigger->oid, timing);
    }
    foreach(cell, children)
        record_constraint(((Form_pg_constraint) GETSTRUCT((HeapTuple) lfirst(cell)))->oid, timing);
}

/* A constraint that is not deferrable is passed over, although ALTER TABLE may yet make it so. */
static void
record_name(const RangeVar *name, haul_trigger_timing timing)
{
    List *constraints = find_constraints(name);
    ListCell *cell;

    foreach(cell, constraints)
    {
        Form_pg_constraint constraint = (Form_pg_constraint) GETSTRUCT((HeapTuple) lfirst(cell));

        if (constraint->condeferrable)
            record_constraint(constraint->oid, timing);
    }
}

/* Compare AfterTriggerSetState().  Names are looked up now, as their meaning may change later. */
void
haul_timing_note(const ConstraintsSetStmt *statement)
{
    haul_trigger_timing timing = statement->deferred ? HAUL_TIMING_DEFERRED : HAUL_TIMING_IMMEDIATE;
    ListCell *name;

    if (statement->constraints == NIL)
        record(InvalidOid, timing);
    foreach(name, statement->constraints)
        record_name(lfirst_node(RangeVar, name), timing);
}

haul_trigger_timing
haul_timing_of(const Trigger *trigger)
{
    if (!trigger->tgdeferrable)
        return HAUL_TIMING_IMMEDIATE;
    for (int i = list_length(changes) - 1; i >= 0; i--)
    {
        const timing_change *change = list_nth(changes, i);

        if (!OidIsValid(change->trigger) || change->trigger == trigger->tgoid)
            return change->timing;
    }
    return trigger->tginitdeferred ? HAUL_TIMING_DEFERRED : HAUL_TIMING_IMMEDIATE;
}

/*
 * Only exec_simple_query() commits without waiting for a Sync, and only its portal is hidden and
 * has no cached plan.  A statement that a function runs has another text than the portal.
 */
bool
haul_statement_ends_transaction(const char *source_text, CommandTag tag)
{
    return ActivePortal != NULL && !ActivePortal->visible && ActivePortal->cplan == NULL &&
           ActivePortal->sourceText == source_text && ActivePortal->commandTag == tag &&
           list_length(ActivePortal->stmts) == 1 && !IsInTransactionBlock(/* isTopLevel = */ true);
}
