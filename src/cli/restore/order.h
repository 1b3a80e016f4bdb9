/*
 * order.h: which steps of the parallel stages wait for which, and what goes before a table's rows.
 */
#ifndef HAUL_RESTORE_ORDER_H
#define HAUL_RESTORE_ORDER_H

#include "cli/restore/plan.h"

/*
 * Sets the steps' followers, claims and costs, once the tables are described and it is known which
 * steps are done.  With loads_through_keys, plain indexes and foreign keys come before the rows.
 */
void haul_order_steps(haul_restore_plan *plan, bool loads_through_keys);

/* Whether a step makes an index or a key that rows may be loaded through, and that runs no SQL. */
bool haul_is_plain_index(const haul_restore_plan *plan, const haul_restore_step *step);

#endif
