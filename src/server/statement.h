/*
 * statement.h: one COPY statement on its way through the hook, and the two ways to run it.
 */
#ifndef HAUL_STATEMENT_H
#define HAUL_STATEMENT_H

#include "nodes/parsenodes.h"
#include "parser/parse_node.h"

#include "core/io/compress.h"
#include "core/scan/kernel.h"
#include "server/steps.h"

/*
 * Why a statement goes to stock COPY.  report.c has the wording, and docs/extension.md the table.
 */
typedef enum haul_reason
{
    HAUL_SERVED,
    HAUL_REASON_DISABLED,
    HAUL_REASON_FORBIDDEN,
    HAUL_REASON_OTHER_HOOK,
    HAUL_REASON_REFUSED, /* stock COPY is certain to raise an error, and should word it */
    HAUL_REASON_NO_CLIENT,
    HAUL_REASON_OPTION,
    HAUL_REASON_NULL_MARKER,
    HAUL_REASON_WHERE,
    HAUL_REASON_MANAGED,
    HAUL_REASON_COUNT
} haul_reason;

/* What haul.last_copy() shows.  It is kept up to date as the statement runs, in case it fails. */
typedef struct haul_tally
{
    uint64 rows;
    uint64 bytes;
    uint64 deferred_rows;
    uint64 deferred_values;
    int threads; /* the most helpers at any time */
} haul_tally;

typedef struct haul_statement
{
    const CopyStmt *copy;
    ParseState *pstate;
    int location; /* of the statement in pstate->p_sourcetext */
    int length;
    const haul_kernel *kernel;

    /* From haul_options_sort(). */
    const haul_format *format;
    bool builtin;  /* text, CSV or binary */
    bool extended; /* it has an option that stock COPY does not know */
    haul_compression compression;
    List *server_options; /* DefElems for the server's option parser; text, for a plug-in */
    List *format_options; /* DefElems for a plug-in */

    haul_tally tally;
    haul_steps steps;
} haul_statement;

/* Each runs the statement and returns HAUL_SERVED, or does nothing visible and says why. */
haul_reason haul_load(haul_statement *statement);
haul_reason haul_unload(haul_statement *statement);

#endif
