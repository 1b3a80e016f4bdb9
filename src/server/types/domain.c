/*
 * domain.c: looks a domain's constraints up in the catalogs.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "server/types/domain.h"

static bool
is_in_pg_constraint(Oid domain)
{
    Relation catalog = table_open(ConstraintRelationId, AccessShareLock);
    ScanKeyData key;
    SysScanDesc scan;
    bool found;

    ScanKeyInit(&key, Anum_pg_constraint_contypid, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(domain));
    scan = systable_beginscan(catalog, ConstraintTypidIndexId, true, NULL, 1, &key);
    found = HeapTupleIsValid(systable_getnext(scan));
    systable_endscan(scan);
    table_close(catalog, AccessShareLock);
    return found;
}

bool
haul_domain_may_have_constraints(Oid domain)
{
    /* Constraints that the session has cached spare the scan, though they may have been dropped. */
    if (lookup_type_cache(domain, 0)->domainData != NULL)
        return true;
    for (;;)
    {
        HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(domain));
        Form_pg_type row;
        bool is_domain;
        bool is_not_null;
        Oid base;

        if (!HeapTupleIsValid(tuple))
            elog(ERROR, "cache lookup failed for type %u", domain);
        row = (Form_pg_type) GETSTRUCT(tuple);
        is_domain = row->typtype == TYPTYPE_DOMAIN;
        is_not_null = row->typnotnull;
        base = row->typbasetype;
        ReleaseSysCache(tuple);
        if (!is_domain || is_not_null || is_in_pg_constraint(domain))
            return is_domain;
        domain = base;
    }
}
