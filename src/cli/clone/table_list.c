/*
 * table_list.c: reads the source's catalogs.
 *
 * The list must be pg_dump's.  Compare selectDumpableNamespace(), selectDumpableTable(),
 * processExtensionTables() and getPartitioningInfo() in pg_dump.c.
 */
#include "cli/clone/table_list.h"

#include <stdlib.h>

/* The first version that scans only the blocks of a range of TIDs. */
#define TID_RANGE_VERSION 140000

enum
{
    OID,
    SCHEMA,
    NAME,
    SQL_NAME,
    COLUMNS,
    CONDITION,
    BYTES,
    HEAP_BLOCKS,
    IS_CONFIG,
    IS_PARTITIONED,
    IS_PARTITION,
    IS_IN_ROUTED_TREE,
    HIDES_ROWS,
    CANNOT_BE_ROUTED
};

/*
 * The fields above, for each table in the schemas $1 that has one of the names $2.  Under -t, or
 * without its root, no partition is attached, so none is routed.  `chain` has the paths of foreign
 * keys among configuration tables, and the longest path to a table gives its place in the order.
 */
/* clang-format off */
static const char tables_sql[] =
    "WITH RECURSIVE config AS ("
    "  SELECT DISTINCT ON (u.oid) u.* FROM pg_extension,"
    "         unnest(extconfig, extcondition) AS u (oid, condition)),"
    " chain (oid, path) AS ("
    "  SELECT oid, ARRAY[oid] FROM config"
    "  UNION ALL"
    "  SELECT conrelid, path || conrelid FROM chain JOIN pg_constraint ON confrelid = chain.oid"
    "   WHERE conrelid IN (SELECT oid FROM config) AND conrelid <> ALL (path)),"
    " tree (root, oid) AS ("
    "  SELECT c.oid, c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"
    "   WHERE relkind = 'p' AND NOT relispartition AND cardinality($2::text[]) = 0"
    "     AND (cardinality($1::text[]) = 0 OR nspname = ANY ($1))"
    "  UNION ALL SELECT root, inhrelid FROM tree JOIN pg_inherits ON inhparent = tree.oid),"
    " routed AS (SELECT * FROM tree WHERE root IN ("
    "  SELECT root FROM tree JOIN pg_partitioned_table ON partrelid = tree.oid"
    "    JOIN pg_opclass o ON o.oid = ANY (partclass)"
    "   WHERE partstrat = 'h' AND opcname = 'enum_ops'))"
    " SELECT c.oid, nspname, relname, format('%I.%I', nspname, relname),"
    "        (SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute"
    "          WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = ''),"
    "        condition,"
    "        CASE relkind WHEN 'r' THEN pg_table_size(c.oid)"
    "        ELSE (SELECT sum(pg_table_size(relid)) FROM pg_partition_tree(c.oid)) END,"
    "        CASE WHEN relkind = 'r' AND amhandler::text = 'heap_tableam_handler'"
    "        THEN pg_relation_size(c.oid) / current_setting('block_size')::int8 END,"
    "        config.oid IS NOT NULL, relkind = 'p', relispartition,"
    "        c.oid IN (SELECT oid FROM routed), row_security_active(c.oid),"
    "        c.oid IN (SELECT root FROM routed JOIN pg_foreign_table ON ftrelid = routed.oid"
    "          UNION ALL SELECT root FROM routed JOIN pg_inherits i ON inhrelid = routed.oid"
    "           WHERE " HAUL_IS_BEING_DETACHED_SQL("i") ")"
    "   FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"
    "   LEFT JOIN pg_am a ON a.oid = relam LEFT JOIN config ON config.oid = c.oid"
    "  WHERE relkind IN ('r', 'p')"
    "    AND (config.oid IS NOT NULL"
    "         OR nspname !~ '^pg_' AND nspname <> 'information_schema'"
    "            AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass"
    "                               AND objid = c.oid AND deptype = 'e'))"
    "    AND (cardinality($1::text[]) = 0 OR nspname = ANY ($1))"
    "    AND (cardinality($2) = 0 OR relname = ANY ($2))"
    "  ORDER BY (SELECT max(cardinality(path)) FROM chain WHERE chain.oid = c.oid) NULLS FIRST,"
    "           nspname, relname";
/* clang-format on */

/*
 * Describes the binary form of the rows of the table $1, or gives null if that form may mean
 * something else on another server.  A domain has the form of its base type, and an enum is sent
 * as its label.  The listed types and their arrays are built in, and hold no OID that varies.  That
 * is not so of the reg* types, nor of composites and arrays of other types, and an extension is
 * free to change its types' forms.
 */
static const char binary_form_sql[] =
    "WITH RECURSIVE typed (name, type) AS ("
    "  SELECT attname, atttypid FROM pg_attribute WHERE attrelid = to_regclass($1)"
    "     AND attnum > 0 AND NOT attisdropped AND attgenerated = ''"
    "  UNION ALL"
    "  SELECT name, typbasetype FROM typed JOIN pg_type t ON t.oid = type WHERE typtype = 'd')"
    " SELECT CASE WHEN bool_and(t.typtype = 'e' OR t.typnamespace = 'pg_catalog'::regnamespace"
    "                  AND t.oid < 10000 AND coalesce(e.typname, t.typname) = ANY ("
    "    '{bit,bool,bpchar,bytea,char,cidr,date,daterange,float4,float8,inet,int2,int4,int4range,"
    "      int8,int8range,interval,json,jsonb,macaddr,macaddr8,money,name,numeric,numrange,oid,"
    "      pg_lsn,point,text,time,timestamp,timestamptz,timetz,tsrange,tstzrange,uuid,varbit,"
    "      varchar}'))"
    "        THEN string_agg(format('%I %s', name, CASE t.typtype WHEN 'e' THEN 0 ELSE t.oid END),"
    "                        ',' ORDER BY name) END"
    "   FROM typed JOIN pg_type t ON t.oid = type"
    "   LEFT JOIN pg_type e ON e.oid = t.typelem AND e.typarray = t.oid"
    "  WHERE t.typtype <> 'd'";

/* Finds a column of the table $1 whose text is apt to be longer than its binary form. */
static const char long_text_sql[] =
    "SELECT FROM pg_attribute WHERE attrelid = to_regclass($1)"
    "   AND attnum > 0 AND NOT attisdropped AND attgenerated = ''"
    "   AND atttypid <> ALL ('{bool,bpchar,date,int2,int4,int8,numeric,text,varchar}'::regtype[])";

static haul_clone_kind
kind_at(const PGresult *result, int row)
{
    bool is_partitioned = haul_truth_at(result, row, IS_PARTITIONED);

    if (haul_truth_at(result, row, IS_CONFIG))
        return is_partitioned ? HAUL_CLONE_NO_ROWS : HAUL_CLONE_CONFIG;
    if (haul_truth_at(result, row, IS_IN_ROUTED_TREE))
        return haul_truth_at(result, row, IS_PARTITION) ? HAUL_CLONE_NO_ROWS : HAUL_CLONE_ROUTED;
    return is_partitioned ? HAUL_CLONE_NO_ROWS : HAUL_CLONE_ORDINARY;
}

haul_clone_tables
haul_clone_list_tables(PGconn *source, const haul_clone_selection *selection, haul_arena *arena)
{
    PGresult *result = haul_query(source, tables_sql, 2, haul_array_text(&selection->schema_array),
                                  haul_array_text(&selection->table_array));
    haul_clone_tables tables = {.count = (size_t) PQntuples(result)};
    bool scans_ranges = PQserverVersion(source) >= TID_RANGE_VERSION;

    tables.items = haul_arena_array(arena, tables.count, sizeof(haul_clone_table));
    for (int row = 0; row < PQntuples(result); row++)
    {
        haul_clone_table *table = &tables.items[row];

        *table = (haul_clone_table){
            .kind = kind_at(result, row),
            .oid = haul_text_at(arena, result, row, OID),
            .schema = haul_text_at(arena, result, row, SCHEMA),
            .name = haul_text_at(arena, result, row, NAME),
            .sql_name = haul_text_at(arena, result, row, SQL_NAME),
            .columns = haul_text_at(arena, result, row, COLUMNS),
            .condition = haul_text_at(arena, result, row, CONDITION),
            .bytes = (uint64_t) haul_number_at(result, row, BYTES),
            .blocks = scans_ranges ? (uint64_t) haul_number_at(result, row, HEAP_BLOCKS) : 0};
        table->own_rows = table->kind == HAUL_CLONE_ROUTED
                              ? table->sql_name
                              : haul_arena_format(arena, "ONLY %s", table->sql_name);
        if (table->kind != HAUL_CLONE_NO_ROWS && haul_truth_at(result, row, HIDES_ROWS))
            haul_throw(HAUL_EXIT_FAILED,
                       "row security could hide rows of %s in the source\n"
                       "hint: Connect to the source as a role that has BYPASSRLS.",
                       table->sql_name);
        if (haul_truth_at(result, row, CANNOT_BE_ROUTED))
            haul_throw(HAUL_EXIT_REFUSED,
                       "%s is partitioned by the hash of an enum, and has a foreign partition or "
                       "one that is being detached\n"
                       "hint: Detach that partition, or leave the table out with -n or -t.",
                       table->sql_name);
    }
    PQclear(result);
    return tables;
}

bool
haul_clone_answer_alike(PGconn *first, PGconn *second, const char *sql, const char *parameter)
{
    int count = parameter != NULL;
    char *one = haul_query_value(first, sql, count, parameter);
    char *other = one != NULL ? haul_query_value(second, sql, count, parameter) : NULL;
    bool alike = other != NULL && strcmp(one, other) == 0;

    free(other);
    free(one);
    return alike;
}

bool
haul_clone_agree_on_binary(PGconn *source, PGconn *target, const haul_clone_table *table)
{
    /* An older major would misread a newer one's values, such as the infinite intervals of 17. */
    return PQserverVersion(target) / 10000 >= PQserverVersion(source) / 10000 &&
           haul_clone_answer_alike(source, target, binary_form_sql, table->sql_name);
}

bool
haul_clone_has_short_text(PGconn *source, const haul_clone_table *table)
{
    return !haul_query_finds(source, long_text_sql, 1, table->sql_name);
}
