/*
 * statement.h: one COPY statement on its way through pg_haul, and an overview of this folder.
 *
 * ../hook.c makes a haul_copy_statement, and has from/ or to/ run it.  Either may decline, and the
 * hook then passes the statement on to stock COPY.  Both directions share these files:
 *
 *   options.c      sorts the options into the server's, pg_haul's and the format's
 *   permissions.c  checks the role and locks the table, as DoCopy() does
 *   managed.c      recognises the tables of Citus and TimescaleDB, which are declined
 *   report.c       haul.last_copy(), and the line that pg_haul.report prints
 *   stats.c        haul.stats
 */
#ifndef HAUL_SERVER_COPY_STATEMENT_H
#define HAUL_SERVER_COPY_STATEMENT_H

#include "nodes/parsenodes.h"
#include "parser/parse_node.h"

#include "core/io/compress.h"
#include "core/scan/kernel.h"
#include "server/runtime/steps.h"

/* Why a statement goes to stock COPY.  docs/extension.md lists these for users. */
typedef enum haul_reason
{
    HAUL_SERVED, /* it does not: pg_haul runs it */
    HAUL_REASON_DISABLED,
    HAUL_REASON_FORBIDDEN,
    HAUL_REASON_OTHER_HOOK,
    HAUL_REASON_REFUSED, /* stock COPY is certain to raise an error, and should word it */
    HAUL_REASON_NO_CLIENT,
    HAUL_REASON_OPTION,
    HAUL_REASON_NULL_MARKER,
    HAUL_REASON_WHERE,
    HAUL_REASON_MANAGED,
    HAUL_REASON_JSON_ENCODING,
    HAUL_REASON_COUNT
} haul_reason;

/* The reason as users see it; NULL for HAUL_SERVED. */
const char *haul_reason_text(haul_reason reason);

/* The option ON_CONFLICT. */
typedef enum haul_on_conflict
{
    HAUL_ON_CONFLICT_FAIL, /* it is not given */
    HAUL_ON_CONFLICT_SKIP,
    HAUL_ON_CONFLICT_UPDATE
} haul_on_conflict;

/* What haul.last_copy() shows.  It is kept up to date as the statement runs, in case that fails. */
typedef struct haul_copy_stats
{
    uint64 rows;
    uint64 bytes;
    uint64 deferred_rows;   /* that the server's parser read */
    uint64 deferred_values; /* that the server's functions converted */
    int threads;            /* the most helpers at any time */
} haul_copy_stats;

typedef struct haul_copy_statement
{
    const CopyStmt *copy;
    ParseState *pstate;
    int location; /* of the statement in pstate->p_sourcetext */
    int length;
    const haul_kernel *kernel;

    /* From haul_options_sort(). */
    const haul_format *format;
    bool builtin;  /* text, CSV, binary, or the JSON of PostgreSQL 19 */
    bool extended; /* it has an option that stock COPY does not know */
    haul_compression compression;
    haul_on_conflict on_conflict;
    List *conflict_key;   /* the Strings of CONFLICT_KEY, or NIL */
    List *server_options; /* DefElems for the server's option parser; text, for a plug-in */
    List *format_options; /* DefElems for a plug-in */

    haul_copy_stats stats;
    haul_steps steps;
} haul_copy_statement;

#endif
