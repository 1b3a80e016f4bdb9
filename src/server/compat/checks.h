/*
 * checks.h: the kinds of constraint and generated column that only newer major versions have.
 */
#ifndef HAUL_SERVER_COMPAT_CHECKS_H
#define HAUL_SERVER_COMPAT_CHECKS_H

#include "access/tupdesc.h"
#include "rewrite/rewriteHandler.h"

#include "server/compat/version.h"

#if PG_VERSION_NUM >= 180000
#define haul_check_is_enforced(check) ((check)->ccenforced)
#define haul_has_virtual_columns(constraints) ((constraints)->has_generated_virtual)
#define haul_expand_virtual_columns(node, table) expand_generated_columns_in_expr(node, table, 1)
#else
#define haul_check_is_enforced(check) true
#define haul_has_virtual_columns(constraints) false
#define haul_expand_virtual_columns(node, table) (node)
#endif

/* Whether RI_FKey_check() locks the parent table for a row whose key is NULL. */
#define HAUL_NULL_KEYS_LOCK_PARENT (PG_VERSION_NUM < 190000)

#endif
