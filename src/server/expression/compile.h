/*
 * compile.h: compiles the server's expression trees for the core; and an overview of expression/.
 *
 *   compile.c        walks the server's nodes, and resolves columns and domains
 *   calls.c          functions and operators, given their compiled arguments
 *   allow_list.c     the functions that have a counterpart in the core, by OID
 *   conditional.c    COALESCE, IN and the other forms that the core has no operation for
 *   partition_key.c  partition bounds, and the hash of a key
 *   builder.c        makes the core's nodes
 *
 * A tree is compiled as the catalog has it, without the planner, which could call a user's function
 * or raise an error before stock COPY would.  The planner changes no result.  It can only spare an
 * error, where the core has a doubt, or raise one for every row, which the caller finds by having
 * the server check the table's first row.
 *
 * Each function returns NULL, with a reason in the builder, if the server has to do the work.
 */
#ifndef HAUL_SERVER_EXPRESSION_COMPILE_H
#define HAUL_SERVER_EXPRESSION_COMPILE_H

#include "utils/relcache.h"

#include "core/tuple/tuple.h"
#include "server/expression/builder.h"

/* The caller sets builder.settings and the next two members, and zeroes the rest. */
typedef struct haul_compiler
{
    haul_expression_builder builder;
    Relation root;
    const haul_layout *layout; /* says where the core finds each of the root's attributes */

    size_t attributes_read; /* no tree so far reads the root's attributes from this one on */
    bool met_pending;       /* a tree has failed because of an attribute that is pending */

    /* Private. */
    Relation table;
    const haul_expression *domain_value;
    const haul_expression *case_value;
    int depth;
} haul_compiler;

/*
 * Compiles an expression, or a list of conditions that must all hold.  Its columns are those of
 * `table`, which is the root or one of its partitions.
 */
const haul_expression *haul_compile(haul_compiler *self, Relation table, Node *expression);

/* Compiles the value of a table's attribute, which is counted from 0. */
const haul_expression *haul_compile_column(haul_compiler *self, Relation table, int attribute);

/* Compiles the condition that a value meets all the constraints of a domain. */
const haul_expression *haul_compile_domain(haul_compiler *self, Oid domain,
                                           const haul_expression *value);

/* Compiles each column of a table's partition key.  The list holds a NULL for one that fails. */
List *haul_compile_partition_keys(haul_compiler *self, Relation table);

#endif
