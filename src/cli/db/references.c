/*
 * references.c: writes each foreign key's join as the server's own triggers do.
 *
 * The operator is the constraint's, and both sides are cast to its input types: char(4) 'ab' is
 * referred to by text 'ab  '.  Compare generate_operator_clause() and RI_FKey_cascade_del().
 */
#include "cli/db/references.h"

/* A query for a table's name, as FROM needs it to leave out children by inheritance. */
#define FOR_FROM(oid_sql)                                                                          \
    "(SELECT CASE relkind WHEN 'p' THEN '' ELSE 'ONLY ' END || oid::pg_catalog.regclass"           \
    "   FROM pg_catalog.pg_class WHERE oid = " oid_sql ")"

/* A query for a cast to a type; null for a pseudo-type, which a polymorphic operator takes. */
#define CAST_TO(type_sql)                                                                          \
    "(SELECT '::' || pg_catalog.format_type(oid, -1) FROM pg_catalog.pg_type"                      \
    "  WHERE oid = " type_sql " AND typtype <> 'p')"

/* A query for the COLLATE clause: t's collation if that is nondeterministic, and otherwise c's. */
#define COLLATE_SQL                                                                                \
    "(SELECT pg_catalog.format(' COLLATE %s.%I', collnamespace::pg_catalog.regnamespace,"          \
    "    collname) FROM pg_catalog.pg_collation WHERE t.attcollation <> 0 AND"                     \
    "    (oid = c.attcollation OR oid = t.attcollation AND NOT collisdeterministic)"               \
    "  ORDER BY oid = t.attcollation DESC LIMIT 1)"

/*
 * The foreign keys to the table $1, where $2 has the flagged columns' names.  The copies that the
 * server makes of a constraint for each partition are left out.  The actions 'a' and 'r' are NO
 * ACTION and RESTRICT.
 */
/* clang-format off */
static const char references_sql[] =
    "WITH tree AS (" HAUL_TREE_SQL ")"
    " SELECT conrelid::pg_catalog.regclass, " FOR_FROM("conrelid") ", " FOR_FROM("confrelid") ","
    "   condition, referred, conrelid IN (TABLE tree) OR conrelid IN"
    "     (SELECT pg_catalog.pg_partition_ancestors($1::pg_catalog.oid)),"
    "   " HAUL_HIDES_ROWS_SQL("conrelid") ","
    "   confdeltype NOT IN ('a', 'r'), confupdtype NOT IN ('a', 'r'), to_flagged, of_flagged"
    "  FROM pg_catalog.pg_constraint f, LATERAL (SELECT"
    "      pg_catalog.string_agg(pg_catalog.format('t.%I%s%s OPERATOR(%s.%s) c.%I%s',"
    "        t.attname, " CAST_TO("oprleft") ", " COLLATE_SQL ","
    "        oprnamespace::pg_catalog.regnamespace, oprname,"
    "        c.attname, " CAST_TO("oprright") "), ' AND '),"
    "      pg_catalog.string_agg(pg_catalog.format('t.%I', t.attname), ', '),"
    "      pg_catalog.bool_and(t.attname = ANY (flagged)),"
    "      pg_catalog.bool_and(c.attname = ANY (flagged))"
    "    FROM unnest(conkey, confkey, conpfeqop) AS k (child, parent, equal)"
    "    JOIN pg_catalog.pg_attribute c ON (c.attrelid, c.attnum) = (conrelid, child)"
    "    JOIN pg_catalog.pg_attribute t ON (t.attrelid, t.attnum) = (confrelid, parent)"
    "    JOIN pg_catalog.pg_operator o ON o.oid = equal,"
    "    CAST($2 AS pg_catalog.name[]) AS flagged)"
    "    AS columns (condition, referred, to_flagged, of_flagged)"
    " WHERE contype = 'f' AND confrelid IN (TABLE tree) AND NOT EXISTS (SELECT"
    "   FROM pg_catalog.pg_constraint whole"
    "   WHERE whole.oid = f.conparentid AND whole.confrelid IN (TABLE tree))"
    " ORDER BY f.oid";
/* clang-format on */

const haul_reference *
haul_references_read(haul_arena *arena, const haul_destination *destination, PGconn *connection,
                     const bool *flags)
{
    const haul_table *table = &destination->table;
    haul_buffer names = {0};
    haul_reference *references;
    PGresult *rows;

    for (size_t i = 0; i < table->count; i++)
        if (flags[i])
            haul_put_array_item(&names, table->columns[i].name);
    rows = haul_query(connection, references_sql, 2, destination->relation.oid,
                      haul_array_text(&names));
    haul_buffer_free(&names);

    /* The query's fields are in the order of the struct's. */
    references = haul_arena_array(arena, (size_t) PQntuples(rows) + 1, sizeof(haul_reference));
    for (int i = 0; i < PQntuples(rows); i++)
        references[i] =
            (haul_reference){haul_text_at(arena, rows, i, 0), haul_text_at(arena, rows, i, 1),
                             haul_text_at(arena, rows, i, 2), haul_text_at(arena, rows, i, 3),
                             haul_text_at(arena, rows, i, 4), haul_truth_at(rows, i, 5),
                             haul_truth_at(rows, i, 6),       haul_truth_at(rows, i, 7),
                             haul_truth_at(rows, i, 8),       haul_truth_at(rows, i, 9),
                             haul_truth_at(rows, i, 10)};
    PQclear(rows);
    return references;
}
