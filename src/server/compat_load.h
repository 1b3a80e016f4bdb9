/*
 * compat_load.h: how COPY FROM, and what it calls, differ between major versions.
 */
#ifndef HAUL_COMPAT_LOAD_H
#define HAUL_COMPAT_LOAD_H

#include "commands/copyfrom_internal.h"
#include "commands/progress.h"
#include "libpq/libpq.h"
#include "pgstat.h"
#include "utils/rel.h"

#include "server/compat.h"

#define HAUL_CSV_HAS_END_MARKER (PG_VERSION_NUM < 180000)
#define HAUL_FOREIGN_TABLES_FREEZE (PG_VERSION_NUM < 180000)
#define HAUL_SKIPPED_ROWS_GET_DEFAULTS (PG_VERSION_NUM >= 180000)
#define HAUL_FOREIGN_TABLES_BATCH (PG_VERSION_NUM >= 160000)

/* How the server's messages print a count.  A message is translated only if it is the same. */
#if PG_VERSION_NUM >= 180000
#define HAUL_UNSIGNED_FORMAT "%" PRIu64
#define HAUL_UNSIGNED(count) ((uint64) (count))
#else
#define HAUL_UNSIGNED_FORMAT "%llu"
#define HAUL_UNSIGNED(count) ((unsigned long long) (count))
#endif

#if PG_VERSION_NUM < 160000
#define rd_newRelfilelocatorSubid rd_newRelfilenodeSubid
#define ExecGetRootToChildMap(table, estate) ((table)->ri_RootToPartitionMap)
#endif

/* How many of the client's bytes the server has in its buffer, at least. */
static inline size_t
haul_client_bytes_buffered(void)
{
#if PG_VERSION_NUM >= 170000
    return (size_t) pq_buffer_remaining_data();
#else
    return pq_buffer_has_data() ? 1 : 0;
#endif
}

/* Makes the COPY's table the executor's result relation, and checks that it takes inserts. */
static inline void
haul_init_result_relation(EState *estate, CopyFromState parser, ResultRelInfo *table)
{
#if PG_VERSION_NUM >= 180000
    ExecInitRangeTable(estate, parser->range_table, parser->rteperminfos, bms_make_singleton(1));
#elif PG_VERSION_NUM >= 160000
    ExecInitRangeTable(estate, parser->range_table, parser->rteperminfos);
#else
    ExecInitRangeTable(estate, parser->range_table);
#endif
    ExecInitResultRelation(estate, table, 1);
#if PG_VERSION_NUM >= 180000
    CheckValidResultRel(table, CMD_INSERT, ONCONFLICT_NONE, NIL);
#elif PG_VERSION_NUM >= 170000
    CheckValidResultRel(table, CMD_INSERT, NIL);
#else
    CheckValidResultRel(table, CMD_INSERT);
#endif
}

/* The default of the parser's i-th omitted column. */
static inline ExprState *
haul_omitted_default(CopyFromState parser, int i)
{
#if PG_VERSION_NUM >= 160000
    return parser->defexprs[parser->defmap[i]];
#else
    return parser->defexprs[i];
#endif
}

/* The default that the DEFAULT option's marker stands for, if it was given; or NULL. */
static inline ExprState *
haul_marked_default(CopyFromState parser, int attribute)
{
#if PG_VERSION_NUM >= 160000
    return parser->defexprs[attribute];
#else
    return NULL;
#endif
}

/* That marker as an error's context shows it: in text, without the backslash of a \D. */
static inline const char *
haul_default_marker(CopyFromState parser)
{
#if PG_VERSION_NUM >= 160000
    const char *marker = parser->opts.default_print;

    return marker != NULL && marker[0] == '\\' && !parser->opts.csv_mode ? marker + 1 : marker;
#else
    return NULL;
#endif
}

/* While on, an error's context names the table and no line. */
static inline void
haul_context_without_line(CopyFromState parser, bool on)
{
#if PG_VERSION_NUM >= 160000
    parser->relname_only = on;
#endif
}

/* What ON_ERROR, REJECT_LIMIT and LOG_VERBOSITY ask for. */
typedef struct haul_skipping
{
    bool enabled;
    bool names_rows;
    bool silent;
    uint64 limit; /* 0 for none */
} haul_skipping;

#if PG_VERSION_NUM >= 170000

static inline haul_skipping
haul_skipping_of(CopyFromState parser)
{
    haul_skipping skipping = {.enabled = parser->opts.on_error == COPY_ON_ERROR_IGNORE,
                              .names_rows =
                                  parser->opts.log_verbosity == COPY_LOG_VERBOSITY_VERBOSE};

#if PG_VERSION_NUM >= 180000
    skipping.silent = parser->opts.log_verbosity == COPY_LOG_VERBOSITY_SILENT;
    skipping.limit = (uint64) parser->opts.reject_limit;
#endif
    return skipping;
}

/* Whether an input function has failed softly since this was last asked. */
static inline bool
haul_take_soft_error(CopyFromState parser)
{
    bool failed = parser->escontext != NULL && parser->escontext->error_occurred;

    if (failed)
        parser->escontext->error_occurred = false;
    return failed;
}

#define haul_publish_skipped(count)                                                                \
    pgstat_progress_update_param(PROGRESS_COPY_TUPLES_SKIPPED, count)

#else

#define haul_skipping_of(parser) ((haul_skipping){0})
#define haul_take_soft_error(parser) false
#define haul_publish_skipped(count) ((void) 0)
#define CopyLimitPrintoutLength(text) (text)

#endif

/* Calls an attribute's input function.  False for an error that ON_ERROR skips. */
static inline bool
haul_call_input(CopyFromState parser, int attribute, char *text, int32 typmod, Datum *value)
{
#if PG_VERSION_NUM >= 170000
    InputFunctionCallSafe(&parser->in_functions[attribute], text, parser->typioparams[attribute],
                          typmod, (Node *) parser->escontext, value);
#else
    *value = InputFunctionCall(&parser->in_functions[attribute], text,
                               parser->typioparams[attribute], typmod);
#endif
    return !haul_take_soft_error(parser);
}

#endif
