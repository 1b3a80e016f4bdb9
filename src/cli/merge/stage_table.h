/*
 * stage_table.h: the temporary tables that take a merge's rows, and which columns those rows have.
 *
 * pg_temp.pg_haul_stage has the inputs' columns, and up to three of its own: pg_haul_position,
 * pg_haul_absent and pg_haul_original, which haul_copy_target explains.
 *
 * A row that loses to another row of the same key is a duplicate.  A duplicate stays in the stage,
 * in case the winner is rejected, with the bits of its position inverted so that the position is
 * negative.  pg_temp.pg_haul_duplicate has the true position as `loser`, and that of the next
 * better row as `winner`.
 */
#ifndef HAUL_STAGE_TABLE_H
#define HAUL_STAGE_TABLE_H

#include "cli/merge/merge_plan.h"

/*
 * MaxHeapAttributeNumber, and how many of a table's columns are sure to fit beside the stage's own.
 */
#define HAUL_STAGE_MOST_COLUMNS 1600
#define HAUL_STAGE_SURE_COLUMNS (HAUL_STAGE_MOST_COLUMNS - 3)

typedef struct haul_stage_table haul_stage_table;

/*
 * One stage serves a transaction, in the plan's arena.  This allocates only the object; the first
 * input creates the tables.
 */
haul_stage_table *haul_stage_table_create(haul_merge_plan *plan);

/* Makes room for rows that have the flagged columns; see haul_merge_add_input(). */
void haul_stage_table_add_input(haul_stage_table *self, const bool *columns, bool may_lack_values,
                                int64_t first_position);

/* Whether every input since the stage was last empty has had just the flagged columns. */
bool haul_stage_table_has_only(const haul_stage_table *self, const bool *columns);

/*
 * Gathers what the planner and the merge must know about the staged rows, and sets the plan's
 * `present` and `sometimes_absent`.  For the columns that are sometimes absent, each row's
 * pg_haul_absent then says whether the row lacks them.
 */
void haul_stage_table_analyze(haul_stage_table *self, uint64_t rows);

/*
 * Makes duplicates of all but the last row of each key, or the first under --replace.  Returns how
 * many.
 */
uint64_t haul_stage_table_deduplicate(haul_stage_table *self);

/* As haul_merge_new_share(). */
double haul_stage_table_new_share(const haul_stage_table *self, uint64_t rows);

/*
 * If the staged rows are many and mostly new, lists the positions of those whose key is in the
 * table, in pg_temp.pg_haul_matched, and returns how many these are.  Otherwise returns -1.
 */
int64_t haul_stage_table_list_matched(const haul_stage_table *self, uint64_t rows);

/* Creates the indexes that find single rows by position, unless they exist. */
void haul_stage_table_index(haul_stage_table *self);

/* Notes that a rollback has taken those indexes away. */
void haul_stage_table_forget_index(haul_stage_table *self);

/* Removes all the rows, and keeps the columns. */
void haul_stage_table_empty(haul_stage_table *self);

/* Drops the stage and the tables that go with it, if they exist.  Nothing may follow. */
void haul_stage_table_drop(const haul_stage_table *self);

/* The condition that the staged row s is no duplicate. */
#define HAUL_NO_DUPLICATE_SQL "s.pg_haul_position >= 0"

/*
 * A printf format for the condition that a row lacks a column.  The arguments are SQL for the row's
 * pg_haul_absent, and the column's index plus 1.
 */
#define HAUL_IS_ABSENT_SQL "pg_catalog.substr(%s, %zu, 1) = '1'"

#endif
