/*
 * compat.h: the differences between major versions, each behind the newest one's interface.
 * Only the compat*.h files know which version this is.
 */
#ifndef HAUL_COMPAT_H
#define HAUL_COMPAT_H

#include "commands/copy.h"
#include "executor/executor.h"
#include "parser/parse_node.h"

#if PG_VERSION_NUM < 150000 || PG_VERSION_NUM >= 190000
#error "pg_haul supports PostgreSQL 15 to 18"
#endif

#if PG_VERSION_NUM >= 160000

#include "varatt.h"

typedef RTEPermissionInfo haul_permissions;

#define haul_permissions_of(item) ((item)->p_perminfo)
#define haul_check_permissions(pstate, wanted)                                                     \
    ExecCheckPermissions((pstate)->p_rtable, list_make1(wanted), true)

#else

typedef RangeTblEntry haul_permissions;

#define haul_permissions_of(item) ((item)->p_rte)
#define haul_check_permissions(pstate, wanted) ExecCheckRTPerms((pstate)->p_rtable, true)

#endif

#endif
