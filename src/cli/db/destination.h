/*
 * destination.h: the table being loaded, and what the catalogs say about how it takes rows.
 */
#ifndef HAUL_DESTINATION_H
#define HAUL_DESTINATION_H

#include "cli/db/table.h"

/* A query for the OIDs of the table $1 and its partitions. */
#define HAUL_TREE_SQL                                                                              \
    "SELECT $1::pg_catalog.oid AS oid"                                                             \
    " UNION SELECT relid FROM pg_catalog.pg_partition_tree($1::pg_catalog.oid)"

/*
 * Ends an SQL condition: the value is among the OIDs that a query returns.  Unlike IN, this has the
 * planner use an index, where it would scan a whole catalog for the many partitions that it
 * expects.
 */
#define HAUL_AMONG_SQL(query) " = ANY (ARRAY(" query ")) "

/*
 * A query for the OIDs of all that depends on a query's tables.  Among those are the foreign keys
 * to the tables, which no index of pg_constraint finds.
 */
/* clang-format off */
#define HAUL_DEPENDENTS_SQL(tables)                                                                \
    "SELECT objid FROM pg_catalog.pg_depend WHERE refobjid" HAUL_AMONG_SQL(tables)                 \
    "AND refclassid = 'pg_catalog.pg_class'::pg_catalog.regclass"
/* clang-format on */

/* A WITH clause for `descendants`: the OIDs of the table $1 and of all that inherit from $1. */
#define HAUL_DESCENDANTS_SQL                                                                       \
    "WITH RECURSIVE descendants (oid) AS (SELECT $1::pg_catalog.oid UNION"                         \
    "   SELECT inhrelid FROM pg_catalog.pg_inherits JOIN descendants ON inhparent = oid)"

/*
 * An SQL condition: row security may hide rows of a table from the role.  That is so if row
 * security applies, unless a permissive policy for SELECT says USING (true) and no restrictive one
 * applies.
 */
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
    const char *own_rows, *name, *schema; /* copies of the relation's pointers */
    bool *loaded; /* for the caller to set: whether some input has each column */

    /*
     * For the caller to set, if the transaction fills other tables too: an array constant of the
     * OIDs of the foreign keys that must stay deferred until its end.  Otherwise NULL.
     */
    const char *postponed_keys;

    /* Each of these is true if it holds for the table or for any partition. */
    bool has_unique;       /* a unique index or an exclusion constraint */
    bool refers_to_others; /* a foreign key leads to another table */
    bool refers_to_itself; /* a foreign key leads back into the table */
    bool is_referred_to;   /* another table's foreign key leads here */
    bool is_foreign;       /* a foreign table */
    bool may_drop_rows;    /* a trigger or another server may take a row without storing it */
    bool has_deferrable;   /* some constraint is deferrable */
    bool has_triggers;     /* of a user's, as opposed to those of constraints */
    bool changes_inserts;  /* a BEFORE or INSTEAD OF row trigger fires on INSERT */
    bool changes_updates;  /* such a trigger fires on UPDATE */
    bool changes_deletes;  /* such a trigger fires on DELETE, or the table has rules */

    /* These are about the table itself, and the current role. */
    bool has_children; /* by inheritance, as opposed to partitions */
    bool has_insert_rules;
    bool has_row_security; /* policies apply to the role */
    bool hides_rows;       /* see HAUL_HIDES_ROWS_SQL */
    bool may_select;       /* SELECT on the whole table, which reading system columns needs */
    bool may_count;        /* SELECT on some column, which is enough to count rows */
    bool may_insert;       /* INSERT on the whole table */
    bool may_update;       /* UPDATE on some column, which locking a row needs */
    bool may_stage;        /* TEMP is granted, and no column is named like a system column */
    bool is_owner;         /* the role has the owner's privileges */
} haul_destination;

/* Fills in a zeroed destination, which takes over the locked relation. */
void haul_destination_describe(haul_destination *destination, PGconn *connection,
                               const haul_relation *relation);

/* As above, but the caller keeps the relation, which must outlive the destination. */
void haul_destination_borrow(haul_destination *destination, PGconn *connection,
                             const haul_relation *relation);

/*
 * Frees what a destination holds, even if it is still zeroed, or a throw has left it partly filled
 * in.
 */
void haul_destination_free(haul_destination *destination);

/*
 * Describes the table again, once a later transaction has locked it.  Throws if the table has
 * changed in a way that the rows already converted for it would not survive.
 */
void haul_destination_refresh(haul_destination *destination, PGconn *connection,
                              const haul_relation *relation);

/* Whether any child by inheritance has rows, or may have some that the role cannot see. */
bool haul_destination_has_inherited_rows(const haul_destination *destination, PGconn *connection);

/* Whether another session holds or awaits a lock on the table in one of an array of writers' modes.
 */
bool haul_destination_is_locked_by_others(const haul_destination *destination, PGconn *connection,
                                          const char *modes);

/* Whether a change of that many rows is too small to matter to the table's statistics. */
bool haul_destination_dwarfs(const haul_destination *destination, PGconn *connection,
                             uint64_t rows);

/*
 * Runs ANALYZE on those of the tables that the role may analyze, in a transaction that begin_sql
 * starts.  The rows are committed by then, so a failure is only a warning.
 */
void haul_analyze_destinations(const haul_destination *const *destinations, size_t count,
                               PGconn *connection, const char *begin_sql);

#endif
