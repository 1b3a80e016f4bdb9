/*
 * plan.h: a restore as a list of steps, and the tables that they work on.
 *
 * plan.c lists the steps and gives each its stage.  Once the tables exist, target.c describes them,
 * order.c says which steps wait for which, and schedule.c hands the steps to the jobs.
 */
#ifndef HAUL_RESTORE_PLAN_H
#define HAUL_RESTORE_PLAN_H

#include "cli/common/table_report.h"
#include "cli/restore/script.h"

/* The number of a step that the journal does not record, and that every run therefore does. */
#define HAUL_STEP_UNRECORDED (-1)

/* Each stage is complete before the next begins. */
typedef enum haul_restore_stage
{
    HAUL_STAGE_DEFINE,  /* in order: types, functions, tables and the rest of pre-data */
    HAUL_STAGE_FILL,    /* in parallel: rows, large objects, indexes, constraints, ANALYZE */
    HAUL_STAGE_ADORN,   /* in order: sequences' values, triggers, policies, privileges and so on */
    HAUL_STAGE_REFRESH, /* in parallel: materialized views */
    HAUL_STAGE_CLOSE    /* with the drop of the journal: default privileges, event triggers */
} haul_restore_stage;

typedef enum haul_restore_action
{
    HAUL_STEP_SQL,
    HAUL_STEP_ROWS, /* loads a table, or completes one whose parts are loaded */
    HAUL_STEP_PART,
    HAUL_STEP_LARGE_OBJECTS,
    HAUL_STEP_ANALYZE,
    HAUL_STEP_WAIT /* does nothing, so that many steps can wait for many others */
} haul_restore_action;

typedef struct haul_restore_step haul_restore_step;
typedef struct haul_restore_table haul_restore_table;

/* A list in the plan's arena.  A zeroed list is empty. */
typedef struct haul_step_list
{
    haul_restore_step **items;
    size_t count;
} haul_step_list;

/* A step's use of a table.  No step begins while another's claim conflicts with one of its own. */
typedef struct haul_table_claim
{
    haul_restore_table *table;
    bool is_shared;
    struct haul_table_claim *next;
} haul_table_claim;

struct haul_restore_step
{
    haul_restore_action kind;
    haul_restore_stage stage;
    size_t position; /* in the plan's steps */
    int number;      /* in the journal; the same in every run */
    _Atomic bool is_done;
    const haul_toc_entry *entry; /* or NULL */
    const char *sql;
    haul_restore_table *table; /* that it makes, loads or analyzes; or NULL */
    size_t part;

    /* Set by order.c. */
    haul_step_list followers; /* the steps that wait for this one */
    haul_table_claim *claims;
    double cost;

    /* schedule.c's. */
    size_t unmet;    /* how many steps it still waits for */
    double priority; /* the cost of the longest chain that it begins */
    haul_restore_step *next_blocked;
};

/* A table or a materialized view. */
struct haul_restore_table
{
    const char *schema;
    const char *name;
    const char *sql_name;
    bool is_made_here; /* the archive creates it, so it may be emptied */
    haul_source_table *source;
    haul_restore_step *rows; /* what fills it, or NULL */
    haul_restore_step *analyze;
    haul_table_figures figures;
    bool is_begun; /* the report has the figures */

    /* Set by target.c, from the catalogs. */
    char relkind; /* 0 if there is no such table */
    bool is_unlogged;
    bool is_partition;
    bool has_children;
    bool is_of_extension;
    bool has_procedural_check; /* a check, a generated column or a key might read other tables */
    bool owner_can_look_up;    /* a foreign key's trigger can read it before privileges are set */

    /* Set by order.c. */
    haul_step_list first_indexes; /* made in the transaction that loads it, before the rows */
    haul_step_list foreign_keys;  /* its own that might be added before its rows */
    haul_restore_step *referable; /* after this, no more foreign keys to it are added early */
    size_t first_key_count;       /* how many of those are */
    size_t part_count;
    _Atomic uint64_t part_rows;
    enum
    {
        HAUL_TABLE_UNSEEN,
        HAUL_TABLE_ON_PATH,
        HAUL_TABLE_SEEN
    } visit;

    /* schedule.c's. */
    int sharers;
    bool is_taken;
    haul_restore_step *first_blocked;
    haul_restore_step *last_blocked;
};

typedef struct haul_restore_plan
{
    haul_arena *arena;
    const haul_restore_task *task;
    const haul_archive *archive;
    const haul_script *script;

    haul_step_list steps;         /* within a serial stage, in the order in which they run */
    haul_restore_step **by_entry; /* for each of the archive's entries; NULL if not selected */
    haul_restore_table *tables;
    size_t table_count;
    int number_count; /* every step's number is below this */

    /* A hash of all that gives the steps' numbers their meaning. */
    const char *fingerprint;
} haul_restore_plan;

/* Reads the archive, runs pg_restore and lists the steps, without a server.  May throw. */
haul_restore_plan *haul_plan_restore(haul_arena *arena, const haul_restore_task *task);

/* Adds a step that is not recorded. */
haul_restore_step *haul_plan_add_step(haul_restore_plan *plan, haul_restore_action kind,
                                      haul_restore_stage stage);

void haul_step_list_add(haul_arena *arena, haul_step_list *list, haul_restore_step *step);

/* The step for the entry's nth dependency, or NULL if that is not selected. */
haul_restore_step *haul_plan_need(const haul_restore_plan *plan, const haul_toc_entry *entry,
                                  size_t n);

/* Whether a table's rows go through the root of its partitions, and so maybe to other tables. */
bool haul_rows_are_routed(const haul_restore_table *table);

/* Whether one step brings all of a table's rows, and may therefore empty it first. */
bool haul_table_stands_alone(const haul_restore_table *table);

/* Names what a step works on, for messages.  The result is from malloc. */
char *haul_step_subject(const haul_restore_step *step);

#endif
