/*
 * plan.h: chooses how each of a table's indexes gets its entries.
 */
#ifndef HAUL_SERVER_INDEX_PLAN_H
#define HAUL_SERVER_INDEX_PLAN_H

#include "nodes/execnodes.h"

#define HAUL_REASON_READER "code that may read the table ran in the middle of the load"

typedef enum haul_index_method
{
    HAUL_INDEX_ROW_BY_ROW,
    HAUL_INDEX_BATCHES, /* a B-tree: each sorted batch goes in when memory is full */
    HAUL_INDEX_MERGE,   /* a B-tree: the sorted batches wait, on disk if need be, for the end */
    HAUL_INDEX_BUILD    /* the server builds it at the end */
} haul_index_method;

typedef struct haul_index_choice
{
    haul_index_method method;
    const char *reason; /* why it is not the fastest method for that kind of index, or NULL */
} haul_index_choice;

/* Fills in one choice for each index. */
void haul_plan_indexes(const ResultRelInfo *table, bool was_empty, haul_index_choice *choices);

const char *haul_index_method_name(haul_index_method method);

/* Whether a B-tree's leaves may be filled to its fillfactor, rather than as by stock COPY. */
bool haul_may_pack_leaves(Relation table, Relation index);

/* Whether another session could insert into the table before this transaction ends. */
bool haul_others_can_write(Relation table);

#endif
