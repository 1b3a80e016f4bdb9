/*
 * merge_plan.h: what all the steps of a merge share.
 *
 * Throughout merge/, the alias s is a row of the stage and t a row of the table, and a parameter
 * named `which` is an SQL condition on s that selects staged rows.  stage_table.h describes the
 * stage's own pg_haul_ columns.  "The key" is the unique key that rows are matched on, as opposed
 * to a foreign key.
 */
#ifndef HAUL_MERGE_PLAN_H
#define HAUL_MERGE_PLAN_H

#include "cli/merge/key.h"
#include "cli/merge/merge.h"

/* What the statements of a merge are to do.  merge.c fills this in, and owns the memory. */
typedef struct haul_merge_plan
{
    haul_merge_options options;
    const haul_destination *destination;
    PGconn *connection;
    haul_arena *arena;      /* is emptied when a transaction begins */
    haul_arena *scratch;    /* is emptied by each attempt, so it must not hold `which` */
    haul_key_list keys;     /* the table's unique keys, if rows are matched */
    const haul_key *key;    /* the one that rows are matched on; NULL if all are to be inserted */
    const char *match;      /* the condition that s and t have the same key */
    char *fire_triggers;    /* from haul_deferred_triggers_sql(), or NULL */
    bool *present;          /* for each of the table's columns, whether some staged row has it */
    bool *sometimes_absent; /* for each present column, whether some other row lacks it */
    bool updates;           /* a staged row updates the row that it matches */
    bool replaces;          /* the table is to end with the staged rows and no others */
    bool locks_first;       /* set by attempt.c once another session has changed a matched row */
} haul_merge_plan;

/* Formats a piece of SQL in the plan's scratch arena. */
#define haul_piece(plan, ...) haul_arena_format((plan)->scratch, __VA_ARGS__)

#endif
