/*
 * query.h: examines a running query for whatever could tell when its rows are stored.
 */
#ifndef HAUL_SERVER_INSERT_QUERY_H
#define HAUL_SERVER_INSERT_QUERY_H

#include "nodes/execnodes.h"

/* Each is a reason for haul.last_steps(), or NULL. */
typedef struct haul_query_hazards
{
    const char *sees_rows; /* no row may be held back */
    const char *waits;     /* no key may be held back, since the next row can take any time */
} haul_query_hazards;

/* `top` is the statement's top node, to which the planner attaches WITH queries and InitPlans. */
haul_query_hazards haul_examine_query(PlanState *top);

#endif
