/*
 * table.c: reads columns and their types from the catalogs.
 */
#include "cli/db/table.h"

#include "core/value/types.h"

#include <stdlib.h>
#include <strings.h>

/*
 * An identity column has no default in the catalogs, so haul_table_of_relation() makes one up that
 * calls this function.  The server prints a real default's nextval() without its schema, which
 * tells the two apart.
 */
#define IDENTITY_CALL "pg_catalog.nextval"

/* The fields of DESCRIBE(). */
enum
{
    NAME,
    TYPE_NAME,
    BASE_TYPE,
    TYPMOD,
    ELEMENT_TYPE,
    IS_ENUM,
    IS_DOMAIN,
    NOT_NULL,
    DEFAULT_SQL,
    HAS_BINARY,
    BASE_NAME,
    IS_GENERATED,
    MAY_NAME_BASE,
    MAY_USE_TYPE,
    MAY_SELECT,
    BASE_TYPNAME,
    EXTENSION,
    EXTENSION_VERSION
};

/*
 * A query that describes the rows of the query `columns`, following each type down through domains.
 *
 * HAS_BINARY holds for enums and for built-in types (OIDs below FirstGenbkiObjectId) whose binary
 * form means the same in another database.  The binary forms of rows hold type OIDs, as do those of
 * arrays, and the values of the reg* types are OIDs.
 */
#define DESCRIBE(columns)                                                                          \
    "WITH RECURSIVE a (number, name, type, typmod, not_null, default_sql, generated, readable)"    \
    "   AS (" columns "),"                                                                         \
    " base AS (SELECT number, type, typmod, not_null FROM a UNION ALL"                             \
    "   SELECT number, typbasetype, greatest(typmod, typtypmod), not_null OR typnotnull"           \
    "     FROM base, LATERAL (SELECT * FROM pg_catalog.pg_type"                                    \
    "       WHERE oid = base.type AND typtype = 'd' OFFSET 0) t)"                                  \
    " SELECT a.name, pg_catalog.format_type(a.type, a.typmod), t.oid, base.typmod, e.oid,"         \
    "        t.typtype = 'e', a.type <> t.oid, base.not_null, a.default_sql,"                      \
    "        t.typtype = 'e' OR (t.oid < 10000 AND t.typreceive <> 0 AND t.typtype <> 'c' AND"     \
    "          coalesce(e.typreceive <> 0, true) AND t.typname !~ '^_?reg'),"                      \
    "        pg_catalog.format_type(t.oid, base.typmod), a.generated,"                             \
    "        pg_catalog.has_schema_privilege(t.typnamespace, 'USAGE'),"                            \
    "        pg_catalog.has_type_privilege(a.type, 'USAGE'), a.readable,"                          \
    "        t.typname, x.extname, x.extversion"                                                   \
    "   FROM a JOIN base USING (number)"                                                           \
    "   JOIN pg_catalog.pg_type t ON t.oid = base.type AND t.typtype <> 'd'"                       \
    "   LEFT JOIN pg_catalog.pg_type e ON e.oid = t.typelem AND e.typarray = t.oid"                \
    "   LEFT JOIN LATERAL (SELECT extname, extversion FROM pg_catalog.pg_depend d"                 \
    "     JOIN pg_catalog.pg_extension x ON x.oid = refobjid AND deptype = 'e'"                    \
    "     WHERE t.oid >= 10000 AND (classid, objid) = (t.tableoid, t.oid) LIMIT 1) x ON true"      \
    "  ORDER BY a.generated, number"

/* The haul_column_info.codec_type for a row of DESCRIBE(). */
static haul_type
codec_type_at(const PGresult *result, int row)
{
    haul_type named = haul_type_of_extension(PQgetvalue(result, row, BASE_TYPNAME));

    if (!PQgetisnull(result, row, ELEMENT_TYPE))
        return HAUL_TYPE_ARRAY;
    if (haul_truth_at(result, row, IS_ENUM))
        return HAUL_TYPE_ENUM;
    if (haul_extension_is_tested(named, PQgetvalue(result, row, EXTENSION),
                                 PQgetvalue(result, row, EXTENSION_VERSION)))
        return named;
    return haul_type_of_oid((Oid) haul_number_at(result, row, BASE_TYPE), NULL);
}

/* Makes a table from the result of DESCRIBE(), which the table takes over. */
static haul_table
table_of(PGconn *connection, PGresult *result)
{
    haul_table table = {.count = (size_t) PQntuples(result), .description = result};
    haul_arena *arena = &table.arena;

    while (table.count > 0 && haul_truth_at(result, (int) table.count - 1, IS_GENERATED))
        table.count--;
    table.generated =
        haul_arena_array(arena, (size_t) PQntuples(result) - table.count, sizeof(char *));
    for (int row = (int) table.count; row < PQntuples(result); row++)
        table.generated[table.generated_count++] = PQgetvalue(result, row, NAME);

    table.columns = haul_arena_array(arena, table.count, sizeof(*table.columns));
    table.attributes = haul_arena_array(arena, table.count, sizeof(*table.attributes));
    table.not_null = haul_arena_array(arena, table.count, sizeof(*table.not_null));
    for (int row = 0; row < (int) table.count; row++)
    {
        Oid base_type = (Oid) haul_number_at(result, row, BASE_TYPE);
        Oid element_type = (Oid) haul_number_at(result, row, ELEMENT_TYPE);
        haul_type codec_type = codec_type_at(result, row);
        const char *default_sql = PQgetvalue(result, row, DEFAULT_SQL);
        bool may_name_base = haul_truth_at(result, row, MAY_NAME_BASE);
        bool has_default = !PQgetisnull(result, row, DEFAULT_SQL);

        table.columns[row] =
            (haul_column){.name = PQgetvalue(result, row, NAME),
                          .type_name = PQgetvalue(result, row, TYPE_NAME),
                          .type = haul_public_type(codec_type),
                          .element_type = haul_public_type(haul_type_of_oid(element_type, NULL)),
                          .typmod = (int32_t) haul_number_at(result, row, TYPMOD),
                          .has_default = has_default};
        table.attributes[row] = (haul_column_info){
            .sql_name = haul_sql_name(connection, table.columns[row].name),
            .default_sql = has_default ? default_sql : NULL,
            .base_name = PQgetvalue(result, row, BASE_NAME),
            .base_type = base_type,
            .element_type = element_type,
            .codec_type = codec_type,
            .is_domain = haul_truth_at(result, row, IS_DOMAIN),
            .casts_to_base = haul_truth_at(result, row, IS_DOMAIN) && may_name_base,
            .hides_type = !may_name_base && haul_truth_at(result, row, MAY_USE_TYPE),
            .is_identity = strncmp(default_sql, IDENTITY_CALL, strlen(IDENTITY_CALL)) == 0,
            .is_numbered = strstr(default_sql, "nextval(") != NULL,
            .may_select = haul_truth_at(result, row, MAY_SELECT),
            .has_binary = haul_truth_at(result, row, HAS_BINARY)};
        table.not_null[row] = haul_truth_at(result, row, NOT_NULL);
    }
    return table;
}

void
haul_table_free(haul_table *table)
{
    for (size_t i = 0; i < table->count; i++)
        free((char *) table->attributes[i].sql_name);
    haul_arena_free(&table->arena);
    PQclear(table->description);
}

/* The sequence of a partition's identity column is looked up on the root table, which owns it. */
haul_table
haul_table_of_relation(PGconn *connection, const haul_relation *relation)
{
    return table_of(
        connection,
        haul_query(
            connection,
            DESCRIBE(
                "SELECT attnum, attname, atttypid, atttypmod, attnotnull, CASE"
                "   WHEN attidentity <> '' THEN pg_catalog.format('" IDENTITY_CALL "(%L)',"
                "     pg_catalog.pg_get_serial_sequence(coalesce("
                "       pg_catalog.pg_partition_root(attrelid),"
                "       attrelid::pg_catalog.regclass)::pg_catalog.text, attname))"
                "   ELSE coalesce(pg_catalog.pg_get_expr(adbin, adrelid),"
                "                 pg_catalog.pg_get_expr(typdefaultbin, 0)) END,"
                "   attgenerated <> '', pg_catalog.has_column_privilege(attrelid, attnum, 'SELECT')"
                "  FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_type t ON t.oid = atttypid"
                "  LEFT JOIN pg_catalog.pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)"
                " WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped"),
            1, relation->oid));
}

haul_table
haul_table_of_query(PGconn *connection, const char *sql)
{
    PGresult *result;
    haul_buffer rows = {0};

    PQclear(haul_check_result(connection, PQprepare(connection, "", sql, 0, NULL)));
    result = haul_check_result(connection, PQdescribePrepared(connection, ""));
    if (PQnfields(result) == 0)
        haul_throw(HAUL_EXIT_USAGE, "the query returns no columns");

    for (int field = 0; field < PQnfields(result); field++)
    {
        haul_putf(&rows, "%s (%d, ", field == 0 ? "VALUES" : ",", field);
        haul_put_sql_literal(connection, &rows, PQfname(result, field));
        haul_putf(&rows, ", %u::pg_catalog.oid, %d, false, NULL::pg_catalog.text, false, true)",
                  PQftype(result, field), PQfmod(result, field));
    }
    PQclear(result);
    result = haul_queryf(connection, DESCRIBE("%s"), rows.data);
    haul_buffer_free(&rows);
    return table_of(connection, result);
}

int
haul_column_named(const haul_table *table, const char *name)
{
    int found = HAUL_NO_COLUMN;
    int alike = 0;

    for (size_t i = 0; i < table->count; i++)
    {
        const char *candidate = table->columns[i].name;

        if (strcasecmp(candidate, name) != 0)
            continue;
        if (strcmp(candidate, name) == 0)
            return (int) i;
        found = (int) i;
        alike++;
    }
    return alike == 1 ? found : HAUL_NO_COLUMN;
}

char *
haul_column_names(const haul_table *table)
{
    haul_buffer names = {0};

    for (size_t i = 0; i < table->count; i++)
        haul_putf(&names, "%s%s", i > 0 ? ", " : "", table->columns[i].name);
    return names.data;
}
