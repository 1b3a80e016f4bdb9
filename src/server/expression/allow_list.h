/*
 * allow_list.h: the server's functions that the core can stand in for.
 *
 * Functions are known by their OIDs.  The server calls its built-in code for such an OID whatever
 * the catalog says, so no user can change what one of them does.  round(numeric) and
 * integer_pl_date() are written in SQL instead, and only a superuser could replace those.
 */
#ifndef HAUL_SERVER_EXPRESSION_ALLOW_LIST_H
#define HAUL_SERVER_EXPRESSION_ALLOW_LIST_H

#include "core/expression/expression.h"

/* A comparison has `outcomes`, and any other function has `function`. */
typedef struct haul_allowed_function
{
    Oid oid;
    haul_function *function;

    /*
     * The type by whose rules the arguments are compared.  For another function it is
     * HAUL_TYPE_BPCHAR if trailing spaces do not count.
     */
    haul_type type;
    unsigned outcomes;
} haul_allowed_function;

/* Returns the function's entry, or NULL if it has none. */
const haul_allowed_function *haul_find_allowed_function(Oid oid);

#endif
