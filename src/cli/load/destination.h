/*
 * destination.h: the table being loaded: what it is like, and what is done to it around the rows.
 */
#ifndef HAUL_DESTINATION_H
#define HAUL_DESTINATION_H

#include "cli/table.h"

typedef struct haul_destination
{
    haul_relation relation;
    haul_table table;
    const char *own_rows; /* its name for FROM: with ONLY, unless it is partitioned */
    const char *name;     /* within its schema, unquoted */
    const char *schema;   /* quoted */
    bool *loaded;         /* whether some input has filled each column */

    /* Each of these is true if it holds for the table or for any partition. */
    bool has_unique;       /* or an exclusion constraint */
    bool refers_to_others; /* by a foreign key */
    bool refers_to_itself;
    bool is_referred_to; /* by another table */
    bool is_foreign;
    bool may_drop_rows;   /* a trigger or another server may take a row without storing it */
    bool has_late_checks; /* some constraint is deferrable */

    bool is_ours; /* the user may analyze it */
} haul_destination;

void haul_destination_describe(haul_destination *destination, PGconn *connection,
                               const haul_relation *relation);

/*
 * The columns named in a list like "a, b", or for NULL those of the primary key, as one flag for
 * each column.  Dies unless they are unique.  Sets *nulls_match if NULL keys count as equal.
 */
bool *haul_destination_key(const haul_destination *destination, PGconn *connection,
                           const char *list, bool *nulls_match);

/* Makes such a list the primary key of a table that was just created. */
void haul_destination_add_key(const haul_destination *destination, PGconn *connection,
                              const char *list);

/* The column of that name, in any case if that is unambiguous; or HAUL_NO_COLUMN. */
int haul_column_named(const haul_table *table, const char *name, size_t length);

/* "a, b, c", for messages; from malloc. */
char *haul_column_names(const haul_table *table);

/* After the last commit.  A failure is only a warning. */
void haul_destination_analyze(const haul_destination *destination, PGconn *connection,
                              const char *begin_sql);

#endif
