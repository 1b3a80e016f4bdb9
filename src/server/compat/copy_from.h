/*
 * copy_from.h: the private state of COPY FROM, as it differs between major versions.
 */
#ifndef HAUL_SERVER_COMPAT_COPY_FROM_H
#define HAUL_SERVER_COMPAT_COPY_FROM_H

#include "commands/copyfrom_internal.h"

#include "server/compat/copy.h"

/* Whether the state's `defexprs` is indexed by attribute, and not as `defmap` is. */
#define HAUL_DEFAULTS_GO_BY_ATTRIBUTE (PG_VERSION_NUM >= 160000)

/*
 * Returns the prepared defaults by attribute.  Omitted columns have theirs, and so have the input's
 * columns if the statement has the DEFAULT option.
 */
static inline ExprState **
haul_parser_defaults(CopyFromState state)
{
#if PG_VERSION_NUM >= 160000
    return state->defexprs;
#else
    ExprState **defaults = palloc0(RelationGetNumberOfAttributes(state->rel) * sizeof(ExprState *));

    for (int i = 0; i < state->num_defaults; i++)
        defaults[state->defmap[i]] = state->defexprs[i];
    return defaults;
#endif
}

/* Returns the ErrorSaveContext for ON_ERROR, or NULL. */
static inline Node *
haul_parser_soft_errors(CopyFromState state)
{
#if PG_VERSION_NUM >= 170000
    return (Node *) state->escontext;
#else
    return NULL;
#endif
}

/* In how many rows the parser has replaced a value, if the statement has ON_ERROR set_null. */
static inline uint64
haul_parser_nulled_rows(CopyFromState state)
{
#if PG_VERSION_NUM >= 190000
    return state->num_errors;
#else
    return 0;
#endif
}

/*
 * Chooses whether the parser may look for a line's end a vector at a time.  It then asks for more
 * input whenever less than a vector is left, even if that has the line's end.
 */
static inline void
haul_parser_allow_reading_ahead(CopyFromState state, bool allowed)
{
#if PG_VERSION_NUM >= 190000
    state->simd_enabled = allowed;
#endif
}

/* Chooses whether CopyFromErrorCallback() names only the table, and no line. */
static inline void
haul_parser_name_only_table(CopyFromState state, bool only_table)
{
#if PG_VERSION_NUM >= 160000
    state->relname_only = only_table;
#endif
}

#endif
