/*
 * merge_sql.h: the statements that move rows from the stage to the table.
 *
 * The statements are made in the plan's scratch arena.
 */
#ifndef HAUL_MERGE_SQL_H
#define HAUL_MERGE_SQL_H

#include "cli/merge/stage_table.h"

/*
 * The fields of the one row that the statements of haul_merge_join_sql() and
 * haul_merge_upsert_sql() return.  Each is a number of staged rows.
 */
enum
{
    HAUL_MERGED_INSERTED,
    HAUL_MERGED_UPDATED,
    HAUL_MERGED_UNTOUCHED,  /* their key is in the table, and there was nothing to update */
    HAUL_MERGED_MISSED,     /* they were to update a row, and did not */
    HAUL_MERGED_MISBORROWED /* they were inserted with values borrowed from another row */
};

/*
 * Whether the merge needs haul_merge_upsert_sql().  A join cannot tell which row a staged row
 * conflicts with if a BEFORE INSERT trigger may change the key, or a policy may hide the row.
 */
bool haul_merge_needs_upsert(const haul_merge_plan *plan);

/* The statement that merges the selected rows, `rows` in number, by a join, UPDATE and INSERT. */
char *haul_merge_join_sql(const haul_merge_plan *plan, const char *which, uint64_t rows);

/* A plain INSERT of the selected rows, which are taken to be new. */
char *haul_merge_insert_sql(const haul_merge_plan *plan, const char *which);

/*
 * INSERT ... ON CONFLICT computes defaults and checks NOT NULL before it looks for a conflict.  So
 * a staged row whose key is in the table may borrow that row's values for columns that it lacks.
 */
typedef enum haul_borrowing
{
    HAUL_BORROW_NOTHING,
    HAUL_BORROW_NEEDED, /* where the default would be a forbidden NULL, or draw from a sequence */
    HAUL_BORROW_ALL
} haul_borrowing;

/* The statement that merges the selected rows by INSERT ... ON CONFLICT. */
char *haul_merge_upsert_sql(const haul_merge_plan *plan, const char *which,
                            haul_borrowing borrowing);

/*
 * A statement that tests, after the merge, the duplicates whose winners are at the positions from
 * `first` to `last`.  It offers each winner again to INSERT ... ON CONFLICT, and then the winner's
 * duplicate, and returns true if the two do not conflict with the same row.  The caller must roll
 * the statement back.
 */
char *haul_merge_duplicates_sql(const haul_merge_plan *plan, int64_t first, int64_t last,
                                haul_borrowing borrowing);

/* Whether every staged row has every column of the table. */
bool haul_merge_rows_are_whole(const haul_merge_plan *plan);

#endif
