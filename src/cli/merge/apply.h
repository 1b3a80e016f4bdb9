/*
 * apply.h: accounts for each staged row as merged, skipped or rejected.
 *
 * A caller tries haul_apply_all().  If the server refuses that, it goes on to haul_apply_sift(),
 * and then to haul_apply_settle() for the rows that are left waiting.
 */
#ifndef HAUL_APPLY_H
#define HAUL_APPLY_H

#include "cli/merge/prune.h"
#include "cli/merge/stage_table.h"

/* Where a parcel's rows came from. */
typedef struct haul_parcel_start
{
    const haul_origin *origin;
    uint64_t lines_before;
} haul_parcel_start;

/* The caller sets the first part, and zeroes the rest. */
typedef struct haul_applier
{
    haul_load *load;
    haul_merge *merge;
    haul_stage_table *table;
    const haul_parcel_start *starts; /* one for each parcel of the load */
    uint64_t rows;                   /* that are staged, without the spares */
    uint64_t spares;
    haul_pruner *pruner; /* under --replace */

    haul_buffer waiting; /* int64_t: the places of rows that may need others to go first */
} haul_applier;

/* Rejects the staged rows s of a condition, spare or not, for a reason.  Returns how many. */
uint64_t haul_apply_reject(haul_applier *self, const char *which, haul_fault *fault);

/* Merges all the rows in one statement, or returns false. */
bool haul_apply_all(haul_applier *self);

/* Merges the rows that can be merged in the input's order, and rejects those that never can. */
void haul_apply_sift(haul_applier *self);

/* Merges the waiting rows in the order that they need.  The others wait on, unless it is final. */
void haul_apply_settle(haul_applier *self, bool final);

/* Tries the waiting rows that have an old version by themselves, as only those exchange values. */
void haul_apply_updates(haul_applier *self);

/* The condition that the staged row s is waiting; from malloc. */
char *haul_apply_waiting_sql(const haul_applier *self);

#endif
