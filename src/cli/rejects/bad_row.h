/*
 * bad_row.h: a row that cannot be loaded: where it came from, and why it was refused.
 */
#ifndef HAUL_REJECTS_BAD_ROW_H
#define HAUL_REJECTS_BAD_ROW_H

#include "cli/db/server_error.h"
#include "cli/input/row_reader.h"

/* What is remembered of an input, since a merge or a commit can refuse a row after it is closed. */
typedef struct haul_origin
{
    char *name;
    const char *unit; /* "line" or "row" */
    haul_reject_format format;
    struct haul_date_log *date_log; /* the load's dates as they were written; see requote.h */
    struct haul_origin *older;
} haul_origin;

typedef struct haul_bad_row
{
    const haul_origin *origin;
    uint64_t line; /* where the row begins, or 0 if that is not known */
    haul_row_error error;
} haul_bad_row;

/* Returns 'FILE, line N, column "C": message', from malloc. */
char *haul_bad_row_describe(const haul_bad_row *row);

/* Throws that description, with HAUL_EXIT_DATA. */
_Noreturn void haul_throw_bad_row(const haul_bad_row *row);

#endif
