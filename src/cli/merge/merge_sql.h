/*
 * merge_sql.h: the statements that move rows from the stage to the table.  In them, s is the stage
 * and t the table, and `which` is a condition on s.  All results are from malloc.
 */
#ifndef HAUL_MERGE_SQL_H
#define HAUL_MERGE_SQL_H

#include "cli/merge/key.h"

/* What one merge is to do. */
typedef struct haul_merge
{
    const haul_destination *destination;
    PGconn *connection;
    const haul_key *keys; /* all of the table's */
    const haul_key *key;  /* NULL if every row is to be inserted */
    char *match;          /* the condition that s and t have the same key */
    char *trial;          /* from haul_deferral_trial_sql(), or NULL */
    bool *given;          /* for each of the table's columns, whether some row has it */
    bool *lacking;        /* and whether, of these, some other row lacks it */
    bool updates;
    bool replaces;
    bool locks_first; /* another session has changed a row under the merge; see attempt.c */
} haul_merge;

/* The fields of either statement's one row.  Each is a number of staged rows. */
enum
{
    HAUL_MERGED_INSERTED,
    HAUL_MERGED_UPDATED,
    HAUL_MERGED_LEFT_ALONE, /* their key is in the table, and there was nothing to update */
    HAUL_MERGED_MISSED,     /* they were to update a row, and did not */
    HAUL_MERGED_MISLED      /* they were inserted with values borrowed from another row */
};

/* Whether the merge needs haul_merge_upsert_sql(), since a join cannot foresee what happens. */
bool haul_merge_needs_upsert(const haul_merge *merge);

/* Merges that many rows by a join, an UPDATE and an INSERT. */
char *haul_merge_join_sql(const haul_merge *merge, const char *which, uint64_t rows);

/*
 * The server checks a proposed row before it looks for a conflict.  So a staged row whose key is in
 * the table may borrow that row's values for some of the columns that it lacks.
 */
typedef enum haul_borrowing
{
    HAUL_BORROW_NOTHING,
    HAUL_BORROW_NEEDED, /* where the default would be a forbidden NULL, or use up a number */
    HAUL_BORROW_ALL
} haul_borrowing;

/* Merges by INSERT ... ON CONFLICT. */
char *haul_merge_upsert_sql(const haul_merge *merge, const char *which, haul_borrowing borrowing);

/*
 * Proposes each spare whose winner's place is in a range, right after that winner, once the rows
 * are merged.  Gives true if some spare does not meet its winner's row.  It must be rolled back.
 */
char *haul_merge_spares_sql(const haul_merge *merge, int64_t first, int64_t last,
                            haul_borrowing borrowing);

/* Whether every staged row has every column of the table. */
bool haul_merge_rows_are_whole(const haul_merge *merge);

/* The condition that the row s lacks a column. */
char *haul_merge_lacks_sql(size_t column);

#endif
