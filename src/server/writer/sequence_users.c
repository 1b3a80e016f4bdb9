/*
 * sequence_users.c: searches expressions, and the catalogs that hold a table's, for code that could
 * use a sequence.
 *
 * A partition that is not locked cannot be opened, so this reads the catalogs themselves.  Such a
 * partition may be dropped meanwhile, with its functions and types; a missing row is no error.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_index.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_language_d.h"
#include "catalog/pg_partitioned_table.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "partitioning/partdesc.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "server/writer/sequence_users.h"
#include "server/writer/volatility.h"

/* A catalog whose rows hold expressions that the server evaluates as it inserts a row. */
typedef struct expression_catalog
{
    Oid id;
    Oid index;
    AttrNumber table_column;          /* which leads the index */
    AttrNumber expression_columns[2]; /* or 0 */
    const char *reason;
} expression_catalog;

static const expression_catalog catalogs[] = {
    {TriggerRelationId,
     TriggerRelidNameIndexId,
     Anum_pg_trigger_tgrelid,
     {Anum_pg_trigger_tgqual},
     "a BEFORE ROW or INSTEAD OF trigger, or the WHEN of a trigger, may use the sequence"},
    {ConstraintRelationId,
     ConstraintRelidTypidNameIndexId,
     Anum_pg_constraint_conrelid,
     {Anum_pg_constraint_conbin},
     "a CHECK constraint" HAUL_MAY_USE_SEQUENCE},
    {AttrDefaultRelationId,
     AttrDefaultIndexId,
     Anum_pg_attrdef_adrelid,
     {Anum_pg_attrdef_adbin},
     "a generated column" HAUL_MAY_USE_SEQUENCE},
    {IndexRelationId,
     IndexIndrelidIndexId,
     Anum_pg_index_indrelid,
     {Anum_pg_index_indexprs, Anum_pg_index_indpred},
     "an index" HAUL_MAY_USE_SEQUENCE},
    {PartitionedRelationId,
     PartitionedRelidIndexId,
     Anum_pg_partitioned_table_partrelid,
     {Anum_pg_partitioned_table_partexprs},
     "a partition key" HAUL_MAY_USE_SEQUENCE},
};

/*
 * A callback of check_functions_in_node().  The server's own functions count as compiled.  Those of
 * them that are stable and yet run a query, such as table_to_xml(), are not marked parallel safe.
 */
static bool
function_may_use_sequence(Oid function, void *unused)
{
    HeapTuple tuple;
    Form_pg_proc row;
    bool trusted;

    if (function < FirstGenbkiObjectId)
        return func_volatile(function) == PROVOLATILE_VOLATILE
                   ? function == F_NEXTVAL || haul_function_may_see_load(function, NULL)
                   : func_parallel(function) != PROPARALLEL_SAFE;
    tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
    if (!HeapTupleIsValid(tuple))
        return true;
    row = (Form_pg_proc) GETSTRUCT(tuple);
    trusted = (row->prolang == INTERNALlanguageId || row->prolang == ClanguageId) &&
              row->provolatile != PROVOLATILE_VOLATILE;
    ReleaseSysCache(tuple);
    return !trusted;
}

/* Whether a value of the type could be or contain one of a domain.  The type may be gone. */
static bool
may_hold_domain(Oid type)
{
    char kind;

    if (type < FirstNormalObjectId)
        return false;
    kind = get_typtype(type);
    return kind != TYPTYPE_ENUM && (kind != TYPTYPE_BASE || type_is_array(type));
}

/*
 * Whether the node casts through text to or from a user's type.  That type may hold a domain, or be
 * gone, for which check_functions_in_node() would raise an error.
 */
static bool
is_cast_of_users_type(Node *node)
{
    return IsA(node, CoerceViaIO) &&
           Max(exprType(node), exprType((Node *) ((CoerceViaIO *) node)->arg)) >=
               FirstNormalObjectId;
}

static bool
node_may_use_sequence(Node *node, void *unused)
{
    if (node == NULL)
        return false;
    return IsA(node, NextValueExpr) || haul_node_checks_domain(node, may_hold_domain) ||
           is_cast_of_users_type(node) ||
           check_functions_in_node(node, function_may_use_sequence, NULL) ||
           expression_tree_walker(node, node_may_use_sequence, NULL);
}

bool
haul_may_use_sequence(Node *expression)
{
    return node_may_use_sequence(expression, NULL);
}

/* Whether a row of pg_attrdef is a generated column's.  The caller looks at other defaults. */
static bool
is_generation_expression(Form_pg_attrdef row)
{
    HeapTuple tuple = SearchSysCacheAttNum(row->adrelid, row->adnum);
    bool is_generated;

    if (!HeapTupleIsValid(tuple))
        return false;
    is_generated = ((Form_pg_attribute) GETSTRUCT(tuple))->attgenerated != '\0';
    ReleaseSysCache(tuple);
    return is_generated;
}

static bool
row_may_use_sequence(const expression_catalog *catalog, HeapTuple row, TupleDesc descriptor)
{
    if (catalog->id == AttrDefaultRelationId &&
        !is_generation_expression((Form_pg_attrdef) GETSTRUCT(row)))
        return false;
    if (catalog->id == TriggerRelationId)
    {
        Form_pg_trigger trigger = (Form_pg_trigger) GETSTRUCT(row);

        if (!TRIGGER_FOR_INSERT(trigger->tgtype) || !TRIGGER_FOR_ROW(trigger->tgtype))
            return false;
        if (!TRIGGER_FOR_AFTER(trigger->tgtype))
            return true;
    }

    for (size_t i = 0; i < lengthof(catalog->expression_columns); i++)
    {
        AttrNumber column = catalog->expression_columns[i];
        bool is_null = true;
        Datum tree = column != 0 ? heap_getattr(row, column, descriptor, &is_null) : (Datum) 0;

        if (!is_null && haul_may_use_sequence(stringToNode(TextDatumGetCString(tree))))
            return true;
    }
    return false;
}

static bool
catalog_has_sequence_user(const expression_catalog *catalog, Oid table)
{
    Relation relation = table_open(catalog->id, AccessShareLock);
    bool found = false;
    ScanKeyData key;
    SysScanDesc scan;
    HeapTuple row;

    ScanKeyInit(&key, catalog->table_column, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(table));
    scan = systable_beginscan(relation, catalog->index, true, NULL, 1, &key);
    while (!found && HeapTupleIsValid(row = systable_getnext(scan)))
        found = row_may_use_sequence(catalog, row, RelationGetDescr(relation));
    systable_endscan(scan);
    table_close(relation, AccessShareLock);
    return found;
}

const char *
haul_find_sequence_user(Oid table)
{
    const char *reason = NULL;
    MemoryContext scratch;
    MemoryContext caller;

    if (get_rel_relkind(table) == RELKIND_FOREIGN_TABLE)
        return "the server of a foreign table may use the sequence";
    scratch =
        AllocSetContextCreate(CurrentMemoryContext, "pg_haul expressions", ALLOCSET_DEFAULT_SIZES);
    caller = MemoryContextSwitchTo(scratch);
    for (size_t i = 0; reason == NULL && i < lengthof(catalogs); i++)
        if (catalog_has_sequence_user(&catalogs[i], table))
            reason = catalogs[i].reason;
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(scratch);
    return reason;
}

void
haul_sequence_search_begin(haul_sequence_search *search, Relation table)
{
    *search = (haul_sequence_search){.tables = list_make1_oid(RelationGetRelid(table))};
    if (table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
    {
        PartitionDesc partitions = RelationGetPartitionDesc(table, true);

        for (int i = 0; i < partitions->nparts; i++)
            search->tables = lappend_oid(search->tables, partitions->oids[i]);
    }
}

bool
haul_sequence_search_continue(haul_sequence_search *search, uint64 most_partitions)
{
    while (search->reason == NULL && search->searched < list_length(search->tables))
    {
        Oid table = list_nth_oid(search->tables, search->searched);

        if ((uint64) list_length(search->tables) - 1 > most_partitions)
            return false;
        CHECK_FOR_INTERRUPTS();
        search->reason = haul_find_sequence_user(table);
        if (search->searched > 0 && get_rel_relkind(table) == RELKIND_PARTITIONED_TABLE)
            search->tables = list_concat(search->tables, find_inheritance_children(table, NoLock));
        search->searched++;
    }
    return true;
}
