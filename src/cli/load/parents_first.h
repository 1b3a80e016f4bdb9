/*
 * parents_first.h: an order for the staged rows of a table that refers to itself.
 */
#ifndef HAUL_PARENTS_FIRST_H
#define HAUL_PARENTS_FIRST_H

#include "cli/load/destination.h"

/* A bigint column of the stage, which haul_order_parents_first() fills. */
#define HAUL_STAGE_TURN "pg_haul_turn"

/*
 * Gives each staged row a turn, from 0, that comes after the turns of the staged rows that it
 * refers to.  Rows share a turn only if they refer to each other in a cycle.  Otherwise the order
 * is the input's.  A foreign key with a column that the stage lacks is ignored.
 */
void haul_order_parents_first(PGconn *connection, const haul_destination *destination);

#endif
