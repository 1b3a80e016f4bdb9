/*
 * replace.h: takes away the table's old rows, for --truncate and --replace.
 */
#ifndef HAUL_REPLACE_H
#define HAUL_REPLACE_H

#include "cli/merge/apply.h"

/* Before any row is sent.  Rows that others refer to are left for haul_replace_by_merging(). */
void haul_replace_begin(haul_load *load);

/* Makes the table's rows those of the stage, and keeps the rows that both have in place. */
void haul_replace_by_merging(haul_applier *applier);

#endif
