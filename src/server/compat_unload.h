/*
 * compat_unload.h: what COPY TO uses of the server, with one signature on every major version.
 */
#ifndef HAUL_COMPAT_UNLOAD_H
#define HAUL_COMPAT_UNLOAD_H

#include "commands/copy.h"
#include "executor/executor.h"
#include "pgstat.h"
#include "utils/rel.h"

/* Whether COPY reads this relation directly, without a query. */
static inline bool
haul_can_copy_out_of(Relation table)
{
#if PG_VERSION_NUM >= 180000
    if (table->rd_rel->relkind == RELKIND_MATVIEW)
        return RelationIsPopulated(table);
#endif
    return table->rd_rel->relkind == RELKIND_RELATION;
}

/* Whether COPY refuses this query for its kind alone, before BeginCopyTo() sees it. */
static inline bool
haul_copy_refuses_query(const Node *query)
{
#if PG_VERSION_NUM >= 170000
    return false;
#else
    return query != NULL && IsA(query, MergeStmt);
#endif
}

static inline CopyToState
haul_begin_copy_to(ParseState *pstate, Relation table, RawStmt *query, Oid queried_table,
                   const CopyStmt *copy, List *options)
{
#if PG_VERSION_NUM >= 160000
    return BeginCopyTo(pstate, table, query, queried_table, copy->filename, copy->is_program, NULL,
                       copy->attlist, options);
#else
    return BeginCopyTo(pstate, table, query, queried_table, copy->filename, copy->is_program,
                       copy->attlist, options);
#endif
}

static inline void
haul_executor_run(QueryDesc *query)
{
#if PG_VERSION_NUM >= 180000
    ExecutorRun(query, ForwardScanDirection, 0);
#else
    ExecutorRun(query, ForwardScanDirection, 0, true);
#endif
}

/* Counts tuples that a sequential scan has read, for seq_tup_read. */
static inline void
haul_count_scanned(Relation table, int tuples)
{
    if (!pgstat_should_count_relation(table))
        return;
#if PG_VERSION_NUM >= 160000
    table->pgstat_info->counts.tuples_returned += tuples;
#else
    table->pgstat_info->t_counts.t_tuples_returned += tuples;
#endif
}

#endif
