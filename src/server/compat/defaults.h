/*
 * defaults.h: the WAL record of a sequence, and the expressions that matter to defaults in bulk.
 */
#ifndef HAUL_SERVER_COMPAT_DEFAULTS_H
#define HAUL_SERVER_COMPAT_DEFAULTS_H

#include "commands/sequence.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

#include "server/compat/version.h"

#if PG_VERSION_NUM >= 190000
#include "commands/sequence_xlog.h"
#endif

/* The start of an XLOG_SEQ_LOG record, which names the sequence's file. */
static inline xl_seq_rec
haul_sequence_record(Relation sequence)
{
#if PG_VERSION_NUM >= 160000
    return (xl_seq_rec){sequence->rd_locator};
#else
    return (xl_seq_rec){sequence->rd_node};
#endif
}

/* Whether the function is gen_random_uuid(), under any of its names. */
static inline bool
haul_is_random_uuid_function(Oid function)
{
#if PG_VERSION_NUM >= 180000
    return function == F_GEN_RANDOM_UUID || function == F_UUIDV4;
#else
    return function == F_GEN_RANDOM_UUID;
#endif
}

/* Whether the node is JSON_VALUE(), JSON_QUERY() or their like, which convert their own result. */
static inline bool
haul_is_json_query(const Node *node)
{
#if PG_VERSION_NUM >= 170000
    return IsA(node, JsonExpr);
#else
    return false;
#endif
}

#endif
