/*
 * calls.h: builds the node that stands in for a call of one of the server's functions.  Failure is
 * as in builder.h.  The caller sees to the right to execute the function.
 */
#ifndef HAUL_SERVER_EXPRESSION_CALLS_H
#define HAUL_SERVER_EXPRESSION_CALLS_H

#include "server/expression/builder.h"

/* A function or an operator, as the server's tree has it. */
typedef struct haul_server_call
{
    Oid function;
    Oid result;
    Oid collation;
    List *arguments; /* the server's nodes */
} haul_server_call;

/* `values` are the compiled arguments. */
const haul_expression *haul_build_server_call(haul_expression_builder *builder,
                                              const haul_server_call *call, List *values);

/* Describes a comparison operator.  Its type is HAUL_TYPE_OTHER if the core does not have it. */
haul_comparison haul_describe_operator(Oid function, Oid collation, List *arguments);

/* The value of now(). */
const haul_expression *haul_build_transaction_time(haul_expression_builder *builder);

#endif
