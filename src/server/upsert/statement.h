/*
 * statement.h: the INSERT ... ON CONFLICT that an upsert means.
 */
#ifndef HAUL_SERVER_UPSERT_STATEMENT_H
#define HAUL_SERVER_UPSERT_STATEMENT_H

#include "executor/execdesc.h"
#include "utils/relcache.h"

typedef struct haul_upsert_clause
{
    Relation table; /* open, and locked for writing */
    List *columns;  /* the numbers of the attributes that the input has */
    List *key;      /* the names of the key's columns, or NIL for the primary key */
    bool updates;   /* otherwise a row whose key is in the table is skipped */
} haul_upsert_clause;

typedef struct haul_conflict_insert
{
    haul_upsert_clause clause;
    QueryDesc *query;
    ModifyTableState *modify;
    List *compared; /* the numbers of the attributes that an update sets; NIL if there is none */
} haul_conflict_insert;

/*
 * Plans the INSERT and calls ExecutorStart().  The INSERT will get its rows from `fetch`, which
 * finds `owner` through haul_conflict_insert_owner().
 */
void haul_conflict_insert_start(haul_conflict_insert *self, const haul_upsert_clause *clause,
                                ExecProcNodeMtd fetch, void *owner);

static inline void *
haul_conflict_insert_owner(const PlanState *node)
{
    return node->state->es_param_list_info->paramFetchArg;
}

/* Raises the INSERT's error if an omitted column has no default, and a domain that forbids NULL. */
void haul_conflict_insert_check_nulls(const haul_conflict_insert *self);

#endif
