/*
 * volatility.h: whether code that runs during a load could see the rows loaded so far.
 *
 * Only a volatile function can: any other reads with the statement's snapshot, which hides them.
 */
#ifndef HAUL_VOLATILITY_H
#define HAUL_VOLATILITY_H

#include "nodes/execnodes.h"
#include "utils/relcache.h"

/* Whether the expression calls such a function. */
bool haul_may_see_load(Expr *expression);

/* Whether it casts to a domain whose CHECK does. */
bool haul_casts_may_see_load(Node *expression);

/* Both questions, of a table's CHECKs. */
bool haul_checks_may_see_load(Relation table);

/* The second, of the types of a table's columns, its generated columns and its partition keys. */
bool haul_domains_may_see_load(Relation table);

/* Whether the WHEN of an AFTER ROW trigger could tell at what moment it is tested. */
bool haul_triggers_may_see_load(Relation table);

/* Whether an index's expression or predicate might, although it is declared immutable. */
bool haul_indexes_may_see_load(const ResultRelInfo *table);

/* Whether an expression gives the same value throughout a statement, and cannot fail. */
bool haul_is_statement_constant(Expr *expression);

#endif
