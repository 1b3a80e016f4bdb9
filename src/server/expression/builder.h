/*
 * builder.h: makes the nodes of the core's expression trees (core/expression/expression.h).
 *
 * A function that cannot make its node returns NULL, and leaves the reason in the builder.  A NULL
 * argument gives NULL again, so a caller can nest the calls and test only the last result.  A node
 * whose arguments are all constants is evaluated at once, by the core, so that raises no error.
 *
 * Nodes and their constants are allocated in the current memory context.
 */
#ifndef HAUL_SERVER_EXPRESSION_BUILDER_H
#define HAUL_SERVER_EXPRESSION_BUILDER_H

#include "nodes/pg_list.h"

#include "core/expression/expression.h"

/* Why an expression is left to the server, for haul.last_steps(). */
#define HAUL_UNKNOWN_EXPRESSION                                                                    \
    "the expression has a function, an operator or a type that pg_haul does not evaluate"
#define HAUL_LARGE_EXPRESSION "the expression is too long, or nested too deeply"

/* The most levels that a tree may have. */
#define HAUL_TALLEST_EXPRESSION 100

/* The caller sets `settings`, and zeroes the rest. */
typedef struct haul_expression_builder
{
    const haul_value_settings *settings;
    const char *reason; /* of the first failure; the caller clears it to go on */

    /* Private. */
    haul_evaluator *evaluator;
    haul_arena arena;
    List *enums; /* the orders of the enums met so far */
} haul_expression_builder;

/* How two values are compared. */
typedef struct haul_comparison
{
    haul_type type;    /* whose rules apply */
    unsigned outcomes; /* for which the operator is true */
    Oid collation;
    Oid value_type; /* the server's type of a value, which names the enum */
} haul_comparison;

/* The core's type for one of the server's, or HAUL_TYPE_OTHER if no expression can work on it. */
haul_type haul_expression_type(Oid oid);

/* Makes an arena whose blocks come from the memory context that is current when it grows. */
haul_arena haul_context_arena(void);

/* Notes why there is no node, and returns NULL. */
const haul_expression *haul_build_failure(haul_expression_builder *self, const char *reason);

/* Makes a node from a pattern, and from a list of its arguments. */
const haul_expression *haul_build_node(haul_expression_builder *self, haul_expression pattern,
                                       List *arguments);

/* Appends a node, which may be NULL, to a list. */
static inline List *
haul_add_node(List *list, const haul_expression *node)
{
    return lappend(list, unconstify(haul_expression *, node));
}

#define haul_nodes1(a) haul_add_node(NIL, a)
#define haul_nodes2(a, b) haul_add_node(haul_nodes1(a), b)
#define haul_nodes3(a, b, c) haul_add_node(haul_nodes2(a, b), c)

const haul_expression *haul_build_operand(haul_expression_builder *self, haul_type type,
                                          haul_cell operand);
const haul_expression *haul_build_datum(haul_expression_builder *self, haul_type type, Datum value,
                                        bool is_null);
const haul_expression *haul_build_call(haul_expression_builder *self, haul_function *function,
                                       haul_type result, List *arguments);

const haul_expression *haul_build_not(haul_expression_builder *self, const haul_expression *value);
const haul_expression *haul_build_is_null(haul_expression_builder *self,
                                          const haul_expression *value);
const haul_expression *haul_build_is_not_null(haul_expression_builder *self,
                                              const haul_expression *value);

/* The AND of a list of conditions, which is true if the list is empty. */
const haul_expression *haul_build_and(haul_expression_builder *self, List *conditions);

/* CASE WHEN condition THEN value ELSE otherwise END. */
const haul_expression *haul_build_if(haul_expression_builder *self,
                                     const haul_expression *condition, const haul_expression *value,
                                     const haul_expression *otherwise);

/*
 * Brings a value into the form in which the core's order agrees with the comparison.  That fails if
 * the outcome depends on a collation.
 */
const haul_expression *haul_build_comparand(haul_expression_builder *self,
                                            const haul_comparison *how,
                                            const haul_expression *value);

const haul_expression *haul_build_comparison(haul_expression_builder *self,
                                             const haul_comparison *how, const haul_expression *a,
                                             const haul_expression *b);

/*
 * Looks a comparand up among `count` pairs of a key and a result of that type.  The node takes the
 * pairs over, and sorts them.  A value that equals no key gives `missing`.
 */
const haul_expression *haul_build_lookup(haul_expression_builder *self,
                                         const haul_expression *comparand, haul_cell *pairs,
                                         size_t count, haul_type result, haul_cell missing);

/* Whether a node exists, and is a constant that is not a doubt. */
static inline bool
haul_is_known_constant(const haul_expression *node)
{
    return node != NULL && node->operation == HAUL_OP_CONSTANT &&
           node->constant.state != HAUL_CELL_DOUBT;
}

#endif
