/*
 * prune.c: for --replace, deletes the rows that the delivery no longer has.  A foreign key may
 * refuse that, or a change of the values it refers to, but is never left to cascade: a delivery
 * must not change other tables, nor rows that it brought.
 */
#include "cli/load/prune.h"

#include "cli/load/stage.h"

#include <stdlib.h>

/* The keys of the rows that are referred to, and the values by which they are. */
#define HELD_TABLE "pg_temp.pg_haul_held"

enum
{
    CHILD,
    PARENT,
    CONDITION, /* that joins c, the child, to t */
    REFERRED,  /* the columns of t in that condition */
    IS_OWN,    /* the child is the table itself */
    IS_VEILED  /* row security may hide some of the child's rows, but not from a cascade */
};

#define CASCADES(where)                                                                            \
    "SELECT conrelid::pg_catalog.regclass, confrelid::pg_catalog.regclass, condition, referred,"   \
    "   conrelid = ANY (tree), pg_catalog.row_security_active(conrelid)"                           \
    "  FROM pg_catalog.pg_constraint, LATERAL (SELECT ARRAY(SELECT $1::pg_catalog.oid UNION"       \
    "    SELECT relid FROM pg_catalog.pg_partition_tree($1::pg_catalog.oid))) AS ours (tree),"     \
    "  LATERAL (SELECT pg_catalog.array_agg(t.attname),"                                           \
    "      pg_catalog.string_agg(pg_catalog.format('t.%I', t.attname), ', '),"                     \
    "      pg_catalog.string_agg(pg_catalog.format('c.%I = t.%I', c.attname, t.attname), ' AND ')" \
    "    FROM unnest(conkey, confkey) AS k (child, parent)"                                        \
    "    JOIN pg_catalog.pg_attribute c ON (c.attrelid, c.attnum) = (conrelid, child)"             \
    "    JOIN pg_catalog.pg_attribute t ON (t.attrelid, t.attnum) = (confrelid, parent))"          \
    "    AS columns (names, referred, condition)"                                                  \
    " WHERE contype = 'f' AND confrelid = ANY (tree) AND " where

struct haul_hold
{
    PGresult *cascades;
    char *match;
};

/* Keeps new references out between a check and the change that it allows.  Readers go on. */
static void
lock_references(const haul_merge *merge, PGconn *connection)
{
    haul_run(connection, "LOCK TABLE %s IN EXCLUSIVE MODE", merge->destination->own_rows);
}

static _Noreturn void
refuse(const haul_merge *merge, const PGresult *cascades, int key, const char *deed,
       const char *remedy)
{
    const char *child = PQgetvalue(cascades, key, CHILD);

    haul_die(HAUL_EXIT_REFUSED,
             haul_truth_at(cascades, key, IS_VEILED)
                 ? "the input %s, and row security hides whether %s refers to them"
                   "\nhint: If that is wanted, %s those rows of %s first."
                 : "the input %s that %s refers to, which would change that table"
                   "\nhint: If that is wanted, %s those rows of %s first.",
             deed, child, remedy, merge->destination->relation.label);
}

/* ---- Deleting ---- */

/* Whether, by that foreign key, a row that is to stay may refer to one that is to go. */
static bool
would_cascade(PGconn *connection, const PGresult *cascades, int key, const char *delivered)
{
    const char *child = PQgetvalue(cascades, key, CHILD);
    const char *parent = PQgetvalue(cascades, key, PARENT);
    char *staying;
    uint64_t found;

    if (haul_truth_at(cascades, key, IS_VEILED))
        return haul_run(connection, "SELECT FROM %s t WHERE NOT %s LIMIT 1", parent, delivered) > 0;
    staying = haul_truth_at(cascades, key, IS_OWN)
                  ? haul_string("(SELECT * FROM %s t WHERE %s)", child, delivered)
                  : haul_string("%s", child);
    found = haul_run(connection, "SELECT FROM %s c JOIN %s t ON %s WHERE NOT %s LIMIT 1", staying,
                     parent, PQgetvalue(cascades, key, CONDITION), delivered);
    free(staying);
    return found > 0;
}

void
haul_merge_prune(const haul_merge *merge, PGconn *connection)
{
    const haul_destination *destination = merge->destination;
    PGresult *cascades = haul_query(connection, CASCADES("confdeltype NOT IN ('a', 'r')"), 1,
                                    destination->relation.oid);
    char *match = haul_merge_match_sql(merge);
    char *delivered = haul_string("EXISTS (SELECT FROM " HAUL_STAGE_TABLE " s WHERE %s)", match);

    if (PQntuples(cascades) > 0)
        lock_references(merge, connection);
    for (int key = 0; key < PQntuples(cascades); key++)
        if (would_cascade(connection, cascades, key, delivered))
            refuse(merge, cascades, key, "lacks rows", "delete");
    haul_run(connection, "DELETE FROM %s t WHERE NOT %s", destination->own_rows, delivered);
    PQclear(cascades);
    free(delivered);
    free(match);
}

/* ---- Updating ---- */

/*
 * A trigger or a generated column can change a value that the stage does not show, so the values
 * are compared before and after.  The key itself is never updated.
 */
haul_hold *
haul_hold_references(const haul_merge *merge, PGconn *connection)
{
    const haul_table *table = &merge->destination->table;
    haul_hold *hold = haul_alloc(1, sizeof(*hold));
    haul_buffer columns = {0};
    haul_buffer names = {0};
    haul_buffer sql = {0};

    for (size_t i = 0; i < table->count; i++)
        if (merge->key[i])
        {
            haul_putf(&columns, "t.%s, ", table->attributes[i].sql_name);
            haul_putf(&names, "%s", names.length > 0 ? ", " : "");
            haul_put_literal(&names, table->columns[i].name);
        }
    haul_putf(&sql, "%s[%s]::pg_catalog.name[]",
              CASCADES("confupdtype NOT IN ('a', 'r') AND NOT names <@ ARRAY"), names.data);
    hold->cascades = haul_query(connection, sql.data, 1, merge->destination->relation.oid);
    hold->match = haul_merge_match_sql(merge);

    if (PQntuples(hold->cascades) > 0)
        lock_references(merge, connection);
    for (int key = 0; key < PQntuples(hold->cascades); key++)
        haul_run(connection,
                 "CREATE TEMP TABLE " HELD_TABLE "%d ON COMMIT DROP AS"
                 " SELECT %s ROW(%s)::pg_catalog.text AS pg_haul_referred FROM %s t"
                 "  WHERE %s OR EXISTS (SELECT FROM %s c WHERE %s)",
                 key, columns.data, PQgetvalue(hold->cascades, key, REFERRED),
                 PQgetvalue(hold->cascades, key, PARENT),
                 haul_truth_at(hold->cascades, key, IS_VEILED) ? "true" : "false",
                 PQgetvalue(hold->cascades, key, CHILD),
                 PQgetvalue(hold->cascades, key, CONDITION));
    haul_buffer_free(&columns);
    haul_buffer_free(&names);
    haul_buffer_free(&sql);
    return hold;
}

void
haul_hold_check(haul_hold *hold, const haul_merge *merge, PGconn *connection)
{
    for (int key = 0; key < PQntuples(hold->cascades); key++)
        if (haul_run(connection,
                     "SELECT FROM " HELD_TABLE "%d s JOIN %s t ON %s"
                     " WHERE s.pg_haul_referred <> ROW(%s)::pg_catalog.text COLLATE \"C\" LIMIT 1",
                     key, merge->destination->own_rows, hold->match,
                     PQgetvalue(hold->cascades, key, REFERRED)) > 0)
            refuse(merge, hold->cascades, key, "changes values", "update");
    PQclear(hold->cascades);
    free(hold->match);
    free(hold);
}
