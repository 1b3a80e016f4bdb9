/*
 * copy.h: COPY's public interface and behaviour, as they differ between major versions.
 */
#ifndef HAUL_SERVER_COMPAT_COPY_H
#define HAUL_SERVER_COMPAT_COPY_H

#include "access/attmap.h"
#include "access/tableam.h"
#include "commands/copy.h"
#include "commands/progress.h"
#include "libpq/libpq.h"
#include "pgstat.h"

#include "server/compat/executor.h"

#if PG_VERSION_NUM >= 170000
#include "nodes/miscnodes.h"
#endif

/* ---- Formats ---- */

/* Whether COPY has FORMAT json, and with it the option FORCE_ARRAY. */
#define HAUL_COPY_HAS_JSON (PG_VERSION_NUM >= 190000)

#if PG_VERSION_NUM >= 190000
#define haul_copy_forces_array(options) ((options)->force_array)
#define haul_copy_is_binary(options) ((options)->format == COPY_FORMAT_BINARY)
#define haul_copy_is_csv(options) ((options)->format == COPY_FORMAT_CSV)
#else
#define haul_copy_forces_array(options) false
#define haul_copy_is_binary(options) ((options)->binary)
#define haul_copy_is_csv(options) ((options)->csv_mode)
#endif

/* Makes the options pass for binary, or for text.  They are then of no use to a parser. */
static inline void
haul_copy_pose_as(CopyFormatOptions *options, bool binary)
{
#if PG_VERSION_NUM >= 190000
    options->format = binary ? COPY_FORMAT_BINARY : COPY_FORMAT_TEXT;
#else
    options->binary = binary;
#endif
}

/* ---- COPY FROM ---- */

/* Whether \. ends CSV data. */
#define HAUL_CSV_HAS_END_MARKER (PG_VERSION_NUM < 180000)

/* Whether FREEZE is accepted for a foreign table. */
#define HAUL_FOREIGN_TABLES_FREEZE (PG_VERSION_NUM < 180000)

/* Whether NextCopyFrom() evaluates the defaults of a row that ON_ERROR skips. */
#define HAUL_SKIPPED_ROWS_GET_DEFAULTS (PG_VERSION_NUM >= 180000)

/*
 * The format of a count in the server's messages.  A message that pg_haul repeats is translated
 * only if its format string is exactly the server's.
 */
#if PG_VERSION_NUM >= 180000
#define HAUL_UNSIGNED_FORMAT "%" PRIu64
#define HAUL_UNSIGNED(count) ((uint64) (count))
#else
#define HAUL_UNSIGNED_FORMAT "%llu"
#define HAUL_UNSIGNED(count) ((unsigned long long) (count))
#endif

#if PG_VERSION_NUM >= 170000
#define haul_publish_skipped(count)                                                                \
    pgstat_progress_update_param(PROGRESS_COPY_TUPLES_SKIPPED, count)
#else
#define haul_publish_skipped(count) ((void) 0)
#define CopyLimitPrintoutLength(text) (text)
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

/* What ON_ERROR, REJECT_LIMIT and LOG_VERBOSITY ask for. */
typedef struct haul_on_error
{
    bool is_soft;    /* a bad value is no error: its row is skipped, or else... */
    bool sets_null;  /* ...the value becomes NULL */
    bool names_rows; /* in a notice each */
    bool silent;     /* there is no notice with their number either */
    uint64 limit;    /* 0 for none */
} haul_on_error;

static inline haul_on_error
haul_on_error_of(const CopyFormatOptions *options)
{
    haul_on_error on_error = {0};

#if PG_VERSION_NUM >= 170000
    on_error.is_soft = options->on_error != COPY_ON_ERROR_STOP;
    on_error.names_rows = options->log_verbosity == COPY_LOG_VERBOSITY_VERBOSE;
#endif
#if PG_VERSION_NUM >= 180000
    on_error.silent = options->log_verbosity == COPY_LOG_VERBOSITY_SILENT;
    on_error.limit = (uint64) options->reject_limit;
#endif
#if PG_VERSION_NUM >= 190000
    on_error.sets_null = options->on_error == COPY_ON_ERROR_SET_NULL;
#endif
    return on_error;
}

/* The DEFAULT option's marker as an error's context shows it: in text, without a backslash. */
static inline const char *
haul_default_marker(const CopyFormatOptions *options)
{
#if PG_VERSION_NUM >= 160000
    const char *marker = options->default_print;

    return marker != NULL && marker[0] == '\\' && !haul_copy_is_csv(options) ? marker + 1 : marker;
#else
    return NULL;
#endif
}

/* Whether ON_ERROR's ErrorSaveContext, or NULL, has got an error since this was last asked. */
static inline bool
haul_take_soft_error(Node *soft_errors)
{
#if PG_VERSION_NUM >= 170000
    if (SOFT_ERROR_OCCURRED(soft_errors))
    {
        ((ErrorSaveContext *) soft_errors)->error_occurred = false;
        return true;
    }
#endif
    return false;
}

/* Calls an input function.  Returns false for an error that ON_ERROR skips. */
static inline bool
haul_call_input(FmgrInfo *function, char *text, Oid io_parameter, int32 typmod, Node *soft_errors,
                Datum *value)
{
#if PG_VERSION_NUM >= 170000
    InputFunctionCallSafe(function, text, io_parameter, typmod, soft_errors, value);
#else
    *value = InputFunctionCall(function, text, io_parameter, typmod);
#endif
    return !haul_take_soft_error(soft_errors);
}

/* ---- COPY TO ---- */

/* Whether COPY takes a partitioned table to mean the rows of its partitions. */
static inline bool
haul_copies_partitions_of(Relation table)
{
    return PG_VERSION_NUM >= 190000 && table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE;
}

/* Whether COPY reads this relation directly, without a query. */
static inline bool
haul_can_copy_out_of(Relation table)
{
#if PG_VERSION_NUM >= 180000
    if (table->rd_rel->relkind == RELKIND_MATVIEW)
        return RelationIsPopulated(table);
#endif
    return table->rd_rel->relkind == RELKIND_RELATION || haul_copies_partitions_of(table);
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

/* Returns where each of the table's columns is in one of its partitions. */
static inline AttrMap *
haul_map_columns(TupleDesc partition, TupleDesc table)
{
#if PG_VERSION_NUM >= 160000
    return build_attrmap_by_name(partition, table, /* missing_ok = */ false);
#else
    return build_attrmap_by_name(partition, table);
#endif
}

/* Starts a sequential scan that, like COPY's, sets no bit in the visibility map. */
static inline TableScanDesc
haul_begin_scan(Relation table, Snapshot snapshot)
{
#if PG_VERSION_NUM >= 190000
    return table_beginscan(table, snapshot, 0, NULL, SO_NONE);
#else
    return table_beginscan(table, snapshot, 0, NULL);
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
