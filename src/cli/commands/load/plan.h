/*
 * plan.h: how a load puts its rows into the table, decided once from the options and the catalog.
 */
#ifndef HAUL_LOAD_PLAN_H
#define HAUL_LOAD_PLAN_H

#include "cli/commands/load/options.h"
#include "cli/send/send.h"

typedef struct haul_load_plan
{
    size_t most_connections;
    haul_merge *merge; /* or NULL, if COPY writes to the table itself */
    haul_send_settings send;
    haul_column_list columns; /* the table's, as the inputs are to be opened against them */
    haul_copy_target direct;  /* send.target, if there is no merge */
} haul_load_plan;

/*
 * Completes a plan in which only send.destination, send.counts and send.rejects are set.  The table
 * must be locked, and `created` says that it is new in this transaction.  Whether to truncate is
 * taken from merge_options and not from `options`, because a resumed load ignores --truncate.  All
 * that this allocates is a remembered resource (see failure.h).
 */
void haul_plan_load(haul_load_plan *plan, const haul_load_options *options, PGconn *connection,
                    bool created, const haul_merge_options *merge_options);

#endif
