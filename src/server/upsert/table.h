/*
 * table.h: what an upsert knows of its table, or of one of the partitions that its rows belong to.
 */
#ifndef HAUL_SERVER_UPSERT_TABLE_H
#define HAUL_SERVER_UPSERT_TABLE_H

#include "access/tupconvert.h"
#include "utils/hsearch.h"

#include "server/runtime/steps.h"
#include "server/upsert/row.h"
#include "server/upsert/statement.h"

typedef struct haul_upsert_table
{
    Oid oid; /* the key of the hash table */
    ResultRelInfo *info;
    TupleConversionMap *map;            /* from the layout of the statement's table; or NULL */
    Relation index;                     /* the first of those that decide conflicts */
    const char *reason;                 /* why its rows cannot be judged beforehand; or NULL */
    const char *against_direct_updates; /* why update.c leaves its rows to the INSERT; or NULL */
    haul_step *step;                    /* for the probes */
    bool has_no_other_writers;
    bool minds_order; /* a trigger or another unique index could tell if updates came first */

    /* By the table's own attributes: those that decide whether a row changes, and the last one. */
    bool *compared;
    int last_compared;

    /* For haul_upsert_table_proposes() and haul_upsert_table_accepts(). */
    TupleTableSlot *proposed;
    ExprState *constraints;
    bool has_only_not_null;

    TupleTableSlot *stored; /* for a row of the table */

    /* The filter's: how many of the current batch's rows belong here, and the keys to look up. */
    size_t batch_rows;
    const struct haul_index_entry **keys;
    size_t key_count;
} haul_upsert_table;

/* The tables of one statement.  The owner sets the first group, and zeroes the others. */
typedef struct haul_upsert_tables
{
    const haul_conflict_insert *statement;
    Relation index; /* that of the statement's table, whose order the keys are in */
    haul_steps *steps;
    const char *reason; /* why no row can be judged beforehand; or NULL */

    bool mind_order; /* one of the tables does */
    HTAB *by_oid;
    haul_upsert_table *latest;
} haul_upsert_tables;

/*
 * Returns the table to which a row belongs.  The first row of a partition locks and opens it, and a
 * row without a partition is an error.  The slot has the layout of the statement's table.
 */
haul_upsert_table *haul_upsert_table_of(haul_upsert_tables *tables, TupleTableSlot *slot);

/* Returns the row in the table's own layout, and if `generates`, with its generated columns. */
TupleTableSlot *haul_upsert_table_proposes(const haul_upsert_table *table, EState *estate,
                                           TupleTableSlot *slot, bool generates);

/* Whether a whole row in the table's own layout is sure to pass the table's constraints. */
bool haul_upsert_table_accepts(const haul_upsert_table *table, EState *estate,
                               TupleTableSlot *slot);

/* These two compare rows in the table's own layout: what an update would set, and the keys. */
bool haul_rows_differ(const haul_upsert_table *table, TupleTableSlot *a, TupleTableSlot *b);
bool haul_rows_have_same_key(const haul_upsert_table *table, TupleTableSlot *a, TupleTableSlot *b);

#endif
