/*
 * merge_sql.h: the statements that move rows from the stage to the table.  In them, s is the stage
 * and t the table.  All results are from malloc.
 */
#ifndef HAUL_MERGE_SQL_H
#define HAUL_MERGE_SQL_H

#include "cli/load/destination.h"

/* Where rows that lose to another of the same key are put. */
#define HAUL_SPARE_TABLE "pg_temp.pg_haul_spare"

typedef struct haul_merge
{
    const haul_destination *destination;
    bool *staged;     /* a flag for each of the table's columns */
    bool *key;        /* likewise; NULL if every row is to be inserted */
    bool nulls_match; /* in the key */
    bool has_absent;
    bool updates;
} haul_merge;

char *haul_merge_create_sql(const haul_merge *merge);

/* The condition that s and t have the same key. */
char *haul_merge_match_sql(const haul_merge *merge);

/* Indexes the stage's keys, and fails if one is repeated. */
char *haul_merge_index_sql(const haul_merge *merge);

/* Moves all but the last (or first) row of each key to the spare table. */
char *haul_merge_weed_sql(const haul_merge *merge, bool last_wins);

/*
 * Merges the rows whose place is from $1 to $2.  Gives how many of them are new or differ from the
 * table's, and how many were then updated and inserted.
 */
char *haul_merge_apply_sql(const haul_merge *merge);

#endif
