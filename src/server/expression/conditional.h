/*
 * conditional.h: builds the forms of SQL that the core has no operation for, from those that it
 * has. The arguments are nodes, and failure is as in builder.h.
 */
#ifndef HAUL_SERVER_EXPRESSION_CONDITIONAL_H
#define HAUL_SERVER_EXPRESSION_CONDITIONAL_H

#include "nodes/primnodes.h"

#include "server/expression/builder.h"

const haul_expression *haul_build_coalesce(haul_expression_builder *builder, List *values);

/* GREATEST or LEAST, as `beats` is > or <. */
const haul_expression *haul_build_extreme(haul_expression_builder *builder,
                                          const haul_comparison *beats, List *values);

const haul_expression *haul_build_nullif(haul_expression_builder *builder,
                                         const haul_comparison *equality, const haul_expression *a,
                                         const haul_expression *b);
const haul_expression *haul_build_is_distinct(haul_expression_builder *builder,
                                              const haul_comparison *equality,
                                              const haul_expression *a, const haul_expression *b);

/* IS TRUE and its like. */
const haul_expression *haul_build_boolean_test(haul_expression_builder *builder, BoolTestType kind,
                                               const haul_expression *condition);

/* num_nulls(), or else num_nonnulls(). */
const haul_expression *haul_build_null_count(haul_expression_builder *builder, bool counts_nulls,
                                             List *values);

/* IN if `how` is =, and NOT IN if it is <>.  This fails unless all the elements are constants. */
const haul_expression *haul_build_in_list(haul_expression_builder *builder,
                                          const haul_comparison *how, const haul_expression *value,
                                          List *elements);

#endif
