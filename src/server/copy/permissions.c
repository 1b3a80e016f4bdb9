/*
 * permissions.c: checks who may run a COPY.  Compare DoCopy().
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_authid.h"
#include "commands/copy.h"
#include "miscadmin.h"
#include "tcop/tcopprot.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "server/compat/executor.h"
#include "server/copy/managed.h"
#include "server/copy/permissions.h"

static LOCKMODE
lock_mode(const CopyStmt *copy)
{
    return copy->is_from ? RowExclusiveLock : AccessShareLock;
}

haul_reason
haul_check_endpoint(const haul_copy_statement *statement)
{
    const CopyStmt *copy = statement->copy;
    Oid role = copy->is_from ? ROLE_PG_READ_SERVER_FILES : ROLE_PG_WRITE_SERVER_FILES;

    if (copy->filename == NULL)
        return whereToSendOutput == DestRemote ? HAUL_SERVED : HAUL_REASON_NO_CLIENT;
    if (copy->is_program)
        role = ROLE_PG_EXECUTE_SERVER_PROGRAM;
    return has_privs_of_role(GetUserId(), role) ? HAUL_SERVED : HAUL_REASON_REFUSED;
}

Relation
haul_open_copy_table(haul_copy_statement *statement, ParseNamespaceItem **item)
{
    LOCKMODE mode = lock_mode(statement->copy);
    Relation table = table_openrv(statement->copy->relation, mode);

    if (haul_table_is_managed(table))
    {
        table_close(table, NoLock);
        return NULL;
    }
    namestrcpy(&statement->steps.table, RelationGetRelationName(table));
    *item = addRangeTableEntryForRelation(statement->pstate, table, mode, NULL, false, false);

    /* As in DoCopy(), this comes before the analysis of WHERE, which adds SELECT to it. */
    haul_permissions_of(*item)->requiredPerms = statement->copy->is_from ? ACL_INSERT : ACL_SELECT;
    return table;
}

void
haul_check_column_privileges(haul_copy_statement *statement, Relation table,
                             ParseNamespaceItem *item)
{
    const CopyStmt *copy = statement->copy;
    Bitmapset *columns = NULL;
    haul_permissions *wanted;
    ListCell *cell;

    foreach(cell, CopyGetAttnums(RelationGetDescr(table), table, copy->attlist))
        columns = bms_add_member(columns, lfirst_int(cell) - FirstLowInvalidHeapAttributeNumber);

    wanted = haul_permissions_of(item);
    if (copy->is_from)
        wanted->insertedCols = columns;
    else
        wanted->selectedCols = columns;
    haul_check_permissions(statement->pstate, wanted);
}
