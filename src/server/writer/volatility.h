/*
 * volatility.h: whether code that runs during a load could see the rows loaded so far.
 *
 * Only a volatile function can: any other reads with the statement's snapshot, which hides them.
 */
#ifndef HAUL_SERVER_WRITER_VOLATILITY_H
#define HAUL_SERVER_WRITER_VOLATILITY_H

#include "nodes/execnodes.h"
#include "utils/relcache.h"

/* Whether a function is volatile and may read a table.  A callback of check_functions_in_node(). */
bool haul_function_may_see_load(Oid function, void *unused);

/* Whether an expression, or a list of them, calls such a function. */
bool haul_may_see_load(Node *expression);

typedef bool (*haul_type_test)(Oid type);

/*
 * Whether this one node may check the domains within a type that `matters`, by a cast or without
 * one.  That is also so if the type is known only when the node runs.
 */
bool haul_node_checks_domain(Node *node, haul_type_test matters);

/* Whether an expression, or a list of them, may check a domain that calls such a function. */
bool haul_casts_may_see_load(Node *expression);

/* Whether such a domain is in the type of one of the columns. */
bool haul_columns_may_see_load(TupleDesc descriptor);

/* Whether one of the table's CHECK constraints calls such a function, or checks such a domain. */
bool haul_checks_may_see_load(Relation table);

/* Whether such a domain is in a column's type, a generated column or a partition key. */
bool haul_domains_may_see_load(Relation table);

/* Whether the WHEN of an AFTER ROW trigger could tell at what moment it is tested. */
bool haul_triggers_may_see_load(Relation table);

/* Whether an index's expression or predicate might read a table, though it is marked immutable. */
bool haul_indexes_may_see_load(const ResultRelInfo *table);

/* Whether an expression gives the same value throughout a statement, and cannot fail. */
bool haul_is_statement_constant(Expr *expression);

#endif
