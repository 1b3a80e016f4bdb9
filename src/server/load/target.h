/*
 * target.h: the ways into a table.  Each table or partition that gets a row is a target.
 */
#ifndef HAUL_TARGET_H
#define HAUL_TARGET_H

#include "server/load/describe.h"

typedef struct haul_target haul_target;

/* Before the BEFORE STATEMENT triggers.  `command` stamps the rows. */
void haul_targets_begin(haul_load_state *load, CommandId command);

haul_target *haul_target_of(haul_load_state *load, ResultRelInfo *table);

/* The same, if it takes tuples as they are drafted; otherwise NULL. */
haul_target *haul_target_for_runs(haul_load_state *load, ResultRelInfo *table);

/* If the target takes its rows one at a time, first puts all earlier rows in their tables. */
void haul_target_prepare(haul_target *target);

/* Takes a row that has passed the table's constraints. */
void haul_target_take_row(haul_target *target, haul_row row);

/* As haul_store_add_run(). */
void haul_target_take_run(haul_target *target, haul_run tuples, uint64 first_line,
                          const uint32 *lines);

/* Counts rows as processed. */
void haul_target_count_rows(haul_target *target, uint64 rows);

haul_table_steps haul_target_steps(const haul_target *target);

/* The input has turned out large: targets that can now go over to building pages. */
void haul_targets_grow_large(haul_load_state *load);

/*
 * To claim keys is to write the rows that are held for pages, and enter them in their unique
 * indexes.  It is due when a duplicate has turned up, whose error it raises, and when keys that
 * other sessions could take have waited for most of a second.
 */
bool haul_targets_must_claim(const haul_load_state *load);
bool haul_targets_have_unclaimed_keys(const haul_load_state *load);
void haul_targets_claim_keys(haul_load_state *load);

/* From now on, tables with such keys get their rows as in stock COPY, and need no claims. */
void haul_targets_claim_at_once(haul_load_state *load);

/* Puts every row in its table and indexes, and queues its triggers. */
void haul_targets_finish(haul_load_state *load);

/* After the AFTER triggers. */
void haul_targets_end(haul_load_state *load);

#endif
