/*
 * managed.c: recognises the tables whose COPY belongs to Citus or TimescaleDB.
 *
 * Such a table is an empty shell whose rows live in other tables, or one of those others, which the
 * extension keeps records about.  Rows that pg_haul stored in a shell would be found by no query.
 * The extensions' catalogs are read rather than their functions called, since the answer must not
 * depend on which libraries are loaded, or in which order.  A catalog whose columns are not the
 * expected ones claims every table.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_namespace_d.h"
#include "catalog/pg_type_d.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "server/copy/managed.h"

/* A column of a catalog, and the value to look for in it. */
typedef struct condition
{
    const char *column;
    Oid type; /* NAMEOID, or a type that holds an OID */
    Datum value;
} condition;

#define MOST_CONDITIONS 2

/* Whether a row of the catalog meets all the conditions, or the catalog is not as expected. */
static bool
catalog_has_row(Oid catalog, const condition *conditions, int count)
{
    ScanKeyData keys[MOST_CONDITIONS];
    Relation relation = table_open(catalog, AccessShareLock);
    bool found = relation->rd_rel->relkind != RELKIND_RELATION;

    for (int i = 0; i < count; i++)
    {
        AttrNumber number = get_attnum(catalog, conditions[i].column);

        found |= number <= 0 || get_atttype(catalog, number) != conditions[i].type;
        ScanKeyInit(&keys[i], number, BTEqualStrategyNumber,
                    conditions[i].type == NAMEOID ? F_NAMEEQ : F_OIDEQ, conditions[i].value);
    }
    if (!found)
    {
        SysScanDesc scan = systable_beginscan(relation, InvalidOid, false, NULL, count, keys);

        found = HeapTupleIsValid(systable_getnext(scan));
        systable_endscan(scan);
    }
    table_close(relation, AccessShareLock);
    return found;
}

static Oid
citus_catalog(void)
{
    return get_relname_relid("pg_dist_partition", PG_CATALOG_NAMESPACE);
}

bool
haul_database_has_citus(void)
{
    return OidIsValid(citus_catalog());
}

/* Whether Citus lists the table: distributed and reference tables, partitions, some local ones. */
static bool
citus_manages(Oid table)
{
    condition is_table = {"logicalrelid", REGCLASSOID, ObjectIdGetDatum(table)};
    Oid catalog = citus_catalog();

    return OidIsValid(catalog) && catalog_has_row(catalog, &is_table, 1);
}

static bool
is_hypertable(Oid catalog, Oid table)
{
    const char *name = get_rel_name(table);
    const char *schema = get_namespace_name(get_rel_namespace(table));
    const condition is_table[] = {{"schema_name", NAMEOID, CStringGetDatum(schema)},
                                  {"table_name", NAMEOID, CStringGetDatum(name)}};

    return name != NULL && schema != NULL && catalog_has_row(catalog, is_table, 2);
}

static bool
inherits_from_hypertable(Oid catalog, Oid table)
{
    Relation inherits = table_open(InheritsRelationId, AccessShareLock);
    bool found = false;
    ScanKeyData key;
    SysScanDesc scan;
    HeapTuple row;

    ScanKeyInit(&key, Anum_pg_inherits_inhrelid, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(table));
    scan = systable_beginscan(inherits, InheritsRelidSeqnoIndexId, true, NULL, 1, &key);
    while (!found && HeapTupleIsValid(row = systable_getnext(scan)))
        found = is_hypertable(catalog, ((Form_pg_inherits) GETSTRUCT(row))->inhparent);
    systable_endscan(scan);
    table_close(inherits, AccessShareLock);
    return found;
}

/* Returns the catalog of hypertables, if there is one.  An ordinary user's table does not count. */
static Oid
timescaledb_catalog(void)
{
    Oid schema = get_namespace_oid("_timescaledb_catalog", true);
    HeapTuple row = OidIsValid(schema)
                        ? SearchSysCacheCopy2(RELNAMENSP, CStringGetDatum("hypertable"),
                                              ObjectIdGetDatum(schema))
                        : NULL;
    Form_pg_class catalog;

    if (!HeapTupleIsValid(row))
        return InvalidOid;
    catalog = (Form_pg_class) GETSTRUCT(row);
    return superuser_arg(catalog->relowner) || OidIsValid(get_extension_oid("timescaledb", true))
               ? catalog->oid
               : InvalidOid;
}

/* Whether the table is a hypertable, a chunk, or anything else in TimescaleDB's own schema. */
static bool
timescaledb_manages(Relation table)
{
    Oid catalog = timescaledb_catalog();

    return OidIsValid(catalog) &&
           (RelationGetNamespace(table) == get_namespace_oid("_timescaledb_internal", true) ||
            is_hypertable(catalog, RelationGetRelid(table)) ||
            inherits_from_hypertable(catalog, RelationGetRelid(table)));
}

bool
haul_table_is_managed(Relation table)
{
    return citus_manages(RelationGetRelid(table)) || timescaledb_manages(table);
}
