/*
 * options.h: sorts COPY's options into the server's, pg_haul's and the format's.
 */
#ifndef HAUL_SERVER_COPY_OPTIONS_H
#define HAUL_SERVER_COPY_OPTIONS_H

#include "commands/copy.h"

#include "server/copy/statement.h"

/*
 * Fills in the statement's format, builtin, extended, compression and option lists.  An unknown
 * format or option is an error that lists the valid ones.  For a statement that has only stock
 * options this raises nothing, and costs next to nothing.
 */
void haul_options_sort(haul_copy_statement *statement);

/* Whether the statement has the format or the option that Citus adds to COPY. */
bool haul_options_are_for_citus(const CopyStmt *copy);

/* Whether haul_options_sort() would find the statement extended.  Loads and raises nothing. */
bool haul_options_are_extended(const CopyStmt *copy);

/* The value of one of the server's options, if it was given as a string; or NULL. */
const char *haul_option_string(const haul_copy_statement *statement, const char *name);

/*
 * Sets setup->options and option_count.  A built-in format's come from `parsed`, whose force_*
 * flags must be filled in; a plug-in's from the statement.  attnums lists the COPY's columns.
 */
void haul_options_for_format(const haul_copy_statement *statement, const CopyFormatOptions *parsed,
                             TupleDesc descriptor, List *attnums, haul_setup *setup);

#endif
