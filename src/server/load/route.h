/*
 * route.h: chooses the way by which a table or partition gets its rows.
 */
#ifndef HAUL_ROUTE_H
#define HAUL_ROUTE_H

#include "server/load/load.h"

#define HAUL_BEFORE_TRIGGER_REASON                                                                 \
    "a BEFORE ROW or INSTEAD OF trigger may read the rows before its own"

typedef enum haul_route
{
    HAUL_ROUTE_ONE_AT_A_TIME,
    HAUL_ROUTE_BATCHES, /* through slots, at the very moments that stock COPY writes them */
    HAUL_ROUTE_PAGES,
    HAUL_ROUTE_DISCARD /* nothing would ever look at a row */
} haul_route;

/*
 * The route is pages, or else the very one that stock COPY takes.  `obstacle` is the caller's own
 * reason against pages, or NULL.  *reason is set to why the route is not the fastest, or to NULL.
 */
haul_route haul_choose_route(const haul_load_state *load, const ResultRelInfo *table,
                             const char *obstacle, const char **reason);

/*
 * Whether code that runs for this table's rows could tell when any table's rows are written.
 * Returns what that code is, as a reason for haul.last_steps(), or NULL.
 */
const char *haul_find_watcher(const haul_load_state *load, const ResultRelInfo *table);

/* Whether the table has an AFTER INSERT row trigger that is not a constraint's. */
bool haul_has_user_row_trigger(const ResultRelInfo *table);

#endif
