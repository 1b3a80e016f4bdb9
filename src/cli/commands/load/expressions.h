/*
 * expressions.h: what the server makes of the expressions of --set, before any row is read.
 *
 * The command parses no SQL.  The server says which names an expression leaves undefined, and those
 * are the fields that it reads.  The server also says whether INSERT would assign the expression to
 * its column.  Any fault that it finds here is thrown as a usage error.
 */
#ifndef HAUL_LOAD_EXPRESSIONS_H
#define HAUL_LOAD_EXPRESSIONS_H

#include "cli/db/destination.h"
#include "cli/schema/added_columns.h"

/* The names that stand for a row's file and line. */
#define HAUL_FILE_NAME "haul_file"
#define HAUL_LINE_NAME "haul_line"

typedef struct haul_expressions
{
    haul_arena arena;
    PGconn *connection;
    haul_assignments sets;
    haul_strings fields; /* the names that they read, but for the two above */
    bool reads_file, reads_line;

    /* haul_expressions_bind() sets these, for each of the sets. */
    int *columns;        /* of the destination */
    const char **values; /* the expression, cast to the column's type without its limits */
} haul_expressions;

/*
 * Examines the expressions of --set, or only those whose columns `table` has, unless that is NULL.
 * Returns NULL if there are none.  The result is a remembered resource (see failure.h).
 */
haul_expressions *haul_expressions_create(PGconn *connection, const haul_file_options *options,
                                          const haul_table *table);

/* Sets each expression's type_name, for a new table. */
void haul_expressions_describe(haul_expressions *self);

/* Finds each expression's column in the locked table, and checks the assignment. */
void haul_expressions_bind(haul_expressions *self, const haul_destination *destination);

/* The column that --set means by a name, or HAUL_NO_COLUMN. */
int haul_assigned_column(const haul_table *table, const char *name);

#endif
