/*
 * merge_sql.h: the statements that move rows from the stage to the table.
 *
 * Throughout merge/, the alias s is a row of the stage and t a row of the table, and a parameter
 * named `which` is an SQL condition on s that selects staged rows.  All statements are from malloc.
 */
#ifndef HAUL_MERGE_SQL_H
#define HAUL_MERGE_SQL_H

#include "cli/merge/stage_table.h"

/* What the statements of a merge are to do.  merge.c fills this in, and owns the memory. */
typedef struct haul_merge_plan
{
    const haul_destination *destination;
    PGconn *connection;
    haul_key_list keys;     /* all of the table's, if rows are matched */
    const haul_key *key;    /* the one that rows are matched on; NULL if all are to be inserted */
    char *match;            /* the condition that s and t have the same key */
    char *fire_triggers;    /* from haul_deferred_triggers_sql(), or NULL */
    bool *present;          /* for each of the table's columns, whether some staged row has it */
    bool *sometimes_absent; /* for each present column, whether some other row lacks it */
    bool updates;           /* a staged row updates the row that it matches */
    bool replaces;          /* rows that no staged row matches are deleted */
    bool locks_first;       /* set by attempt.c once another session has changed a matched row */
} haul_merge_plan;

/* The fields of the one row that either statement returns.  Each is a number of staged rows. */
enum
{
    HAUL_MERGED_INSERTED,
    HAUL_MERGED_UPDATED,
    HAUL_MERGED_UNTOUCHED,  /* their key is in the table, and there was nothing to update */
    HAUL_MERGED_MISSED,     /* they were to update a row, and did not */
    HAUL_MERGED_MISBORROWED /* they were inserted with values borrowed from another row */
};

/* Whether the merge needs haul_merge_upsert_sql(), since a join cannot foresee what happens. */
bool haul_merge_needs_upsert(const haul_merge_plan *plan);

/* The statement that merges the selected rows, `rows` in number, by a join, UPDATE and INSERT. */
char *haul_merge_join_sql(const haul_merge_plan *plan, const char *which, uint64_t rows);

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
 * `first` to `last`.  It proposes each winner again and then its duplicate, and returns true if the
 * two do not conflict with the same row.  The caller must roll the statement back.
 */
char *haul_merge_duplicates_sql(const haul_merge_plan *plan, int64_t first, int64_t last,
                                haul_borrowing borrowing);

/* Whether every staged row has every column of the table. */
bool haul_merge_rows_are_whole(const haul_merge_plan *plan);

#endif
