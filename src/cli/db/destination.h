/*
 * destination.h: the table being loaded: what it is like, and what is done to it around the rows.
 */
#ifndef HAUL_DESTINATION_H
#define HAUL_DESTINATION_H

#include "cli/db/table.h"

/* A query for the OIDs of the table $1 and its partitions. */
#define HAUL_TREE_SQL                                                                              \
    "SELECT $1::pg_catalog.oid AS oid"                                                             \
    " UNION SELECT relid FROM pg_catalog.pg_partition_tree($1::pg_catalog.oid)"

/* A WITH clause for `heirs`: the OIDs of the table $1 and of all that inherit from it. */
#define HAUL_HEIRS_SQL                                                                             \
    "WITH RECURSIVE heirs (oid) AS (SELECT $1::pg_catalog.oid UNION"                               \
    "   SELECT inhrelid FROM pg_catalog.pg_inherits JOIN heirs ON inhparent = oid)"

/* Whether row security may hide rows of a table: it applies, and no policy plainly shows all. */
#define HAUL_HIDES_ROWS_SQL(oid_sql)                                                               \
    "(pg_catalog.row_security_active(" oid_sql ") AND (SELECT"                                     \
    "   pg_catalog.bool_or(polpermissive AND pg_catalog.pg_get_expr(polqual, polrelid) = 'true')"  \
    "   AND pg_catalog.bool_and(polpermissive) FROM pg_catalog.pg_policy"                          \
    "  WHERE polrelid = " oid_sql " AND polcmd IN ('r', '*') AND EXISTS (SELECT"                   \
    "    FROM pg_catalog.unnest(polroles) AS role"                                                 \
    "    WHERE CASE role WHEN 0 THEN true ELSE pg_catalog.pg_has_role(role, 'USAGE') END))"        \
    " IS NOT TRUE)"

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

    bool changes_inserts; /* by a row trigger that comes before or instead */
    bool changes_updates;
    bool changes_deletes; /* or by a rule */

    /* These are about the table itself, and the current role. */
    bool has_children; /* by inheritance */
    bool has_insert_rules;
    bool has_row_security;
    bool hides_rows;
    bool may_select; /* every column, the system's included */
    bool may_count;  /* its rows, which takes SELECT on some column */
    bool may_insert; /* into every column */
    bool may_update; /* some column, as locking a row requires */
    bool may_stage;  /* in a temporary table, where no column can have a name like xmin */
    bool is_ours;    /* the user may analyze it */
} haul_destination;

/* The relation must be locked. */
void haul_destination_describe(haul_destination *destination, PGconn *connection,
                               const haul_relation *relation);

/*
 * Describes the table again, once a later transaction has locked it.  Dies if it has changed in a
 * way that the rows already converted for it would not survive.
 */
void haul_destination_refresh(haul_destination *destination, PGconn *connection,
                              const haul_relation *relation);

/* Whether any child by inheritance has rows, or may have some that the role cannot see. */
bool haul_destination_has_inherited_rows(const haul_destination *destination, PGconn *connection);

/* For --replace, when a DELETE has left rows that it should have taken. */
_Noreturn void haul_destination_die_kept(const haul_destination *destination);

/* The column of that name, in any case if that is unambiguous; or HAUL_NO_COLUMN. */
int haul_column_named(const haul_table *table, const char *name, size_t length);

/* "a, b, c", for messages; from malloc. */
char *haul_column_names(const haul_table *table);

/* After the last commit.  A failure is only a warning. */
void haul_destination_analyze(const haul_destination *destination, PGconn *connection,
                              const char *begin_sql);

#endif
