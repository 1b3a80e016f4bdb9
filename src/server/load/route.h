/*
 * route.h: chooses the way by which a table or partition gets its rows.
 */
#ifndef HAUL_ROUTE_H
#define HAUL_ROUTE_H

#include "server/load/load.h"

typedef enum haul_route
{
    HAUL_ROUTE_ONE_AT_A_TIME,
    HAUL_ROUTE_BATCHES, /* through slots, at the very moments that stock COPY writes them */
    HAUL_ROUTE_PAGES,
    HAUL_ROUTE_DISCARD /* nothing would ever look at a row */
} haul_route;

haul_route haul_choose_route(const haul_load_state *load, const ResultRelInfo *table,
                             bool may_build_pages);

/* Whether code that runs for this table's rows could tell when any table's rows are written. */
bool haul_table_watches_load(const haul_load_state *load, const ResultRelInfo *table);

#endif
