/*
 * delivery.h: the safeguards against a delivery that is too small.
 */
#ifndef HAUL_LOAD_DELIVERY_H
#define HAUL_LOAD_DELIVERY_H

#include "cli/commands/load/load.h"

/* A load whose rows have all been sent.  Those still in a merge's stage count as loaded. */
typedef struct haul_delivery
{
    const haul_load_options *options;
    const haul_load_result *result;
    const haul_destination *destination;
    PGconn *connection;
} haul_delivery;

/* Throws if too few good rows have arrived. */
void haul_check_enough_rows(const haul_delivery *self);

/* Throws if fewer good rows have arrived for all the tables of --tables than --min-rows asks. */
void haul_check_enough_rows_in_all(const haul_load_options *options, const haul_load_result *total);

/* Warns if no row counts as loaded, although a view's trigger may have stored some. */
void haul_warn_of_unreturned_rows(const haul_delivery *self);

/* Throws if that number of new files is less than --min-files asks for. */
void haul_check_enough_files(const haul_load_options *options, size_t count);

#endif
