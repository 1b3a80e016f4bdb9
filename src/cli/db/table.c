/*
 * table.c: reads columns and their types from the catalogs.
 */
#include "cli/db/table.h"

#include <stdlib.h>

/* What stands for an identity column's default.  The server prints a real one without a schema. */
#define IDENTITY_CALL "pg_catalog.nextval"

/* Built-in types have the same OID in every version. */
static const struct
{
    Oid oid;
    haul_type type;
} known_types[] = {
    {16, HAUL_TYPE_BOOL},          {17, HAUL_TYPE_BYTEA},      {20, HAUL_TYPE_INT8},
    {21, HAUL_TYPE_INT2},          {23, HAUL_TYPE_INT4},       {25, HAUL_TYPE_TEXT},
    {114, HAUL_TYPE_JSON},         {700, HAUL_TYPE_FLOAT4},    {701, HAUL_TYPE_FLOAT8},
    {869, HAUL_TYPE_INET},         {1042, HAUL_TYPE_BPCHAR},   {1043, HAUL_TYPE_VARCHAR},
    {1082, HAUL_TYPE_DATE},        {1083, HAUL_TYPE_TIME},     {1114, HAUL_TYPE_TIMESTAMP},
    {1184, HAUL_TYPE_TIMESTAMPTZ}, {1186, HAUL_TYPE_INTERVAL}, {1700, HAUL_TYPE_NUMERIC},
    {2950, HAUL_TYPE_UUID},        {3802, HAUL_TYPE_JSONB},
};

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
    MAY_USE_TYPE
};

/*
 * Follows "a", a list of columns, down through domains.  Binary forms of arrays and rows hold type
 * OIDs, and those of the reg* types are OIDs, so only some mean the same in another database.
 */
#define DESCRIBE(columns)                                                                          \
    "WITH RECURSIVE a (number, name, type, typmod, not_null, default_sql, generated)"              \
    "   AS (" columns "),"                                                                         \
    " base AS (SELECT number, type, typmod, not_null FROM a UNION ALL"                             \
    "   SELECT number, typbasetype, greatest(typmod, typtypmod), not_null OR typnotnull"           \
    "     FROM base JOIN pg_catalog.pg_type t ON t.oid = base.type AND typtype = 'd')"             \
    " SELECT a.name, pg_catalog.format_type(a.type, a.typmod), t.oid, base.typmod, e.oid,"         \
    "        t.typtype = 'e', a.type <> t.oid, base.not_null, a.default_sql,"                      \
    "        t.typtype = 'e' OR (t.oid < 10000 AND t.typreceive <> 0 AND t.typtype <> 'c' AND"     \
    "          coalesce(e.typreceive <> 0, true) AND t.typname !~ '^_?reg'),"                      \
    "        pg_catalog.format_type(t.oid, base.typmod), a.generated,"                             \
    "        pg_catalog.has_schema_privilege(t.typnamespace, 'USAGE'),"                            \
    "        pg_catalog.has_type_privilege(a.type, 'USAGE')"                                       \
    "   FROM a JOIN base USING (number)"                                                           \
    "   JOIN pg_catalog.pg_type t ON t.oid = base.type AND t.typtype <> 'd'"                       \
    "   LEFT JOIN pg_catalog.pg_type e ON e.typarray = t.oid ORDER BY a.generated, number"

static haul_type
type_of(Oid oid)
{
    for (size_t i = 0; i < haul_lengthof(known_types); i++)
        if (known_types[i].oid == oid)
            return known_types[i].type;
    return HAUL_TYPE_OTHER;
}

static haul_table
table_of(PGresult *result)
{
    haul_table table = {.count = (size_t) PQntuples(result), .description = result};

    while (table.count > 0 && haul_truth_at(result, (int) table.count - 1, IS_GENERATED))
        table.count--;
    table.generated = haul_alloc((size_t) PQntuples(result) - table.count, sizeof(char *));
    for (int row = (int) table.count; row < PQntuples(result); row++)
        table.generated[table.generated_count++] = PQgetvalue(result, row, NAME);

    table.columns = haul_alloc(table.count, sizeof(*table.columns));
    table.attributes = haul_alloc(table.count, sizeof(*table.attributes));
    table.not_null = haul_alloc(table.count, sizeof(*table.not_null));
    for (int row = 0; row < (int) table.count; row++)
    {
        Oid base_type = (Oid) haul_number_at(result, row, BASE_TYPE);
        bool has_default = !PQgetisnull(result, row, DEFAULT_SQL);

        table.columns[row] =
            (haul_column){.name = PQgetvalue(result, row, NAME),
                          .type_name = PQgetvalue(result, row, TYPE_NAME),
                          .type = !PQgetisnull(result, row, ELEMENT_TYPE) ? HAUL_TYPE_ARRAY
                                  : haul_truth_at(result, row, IS_ENUM)   ? HAUL_TYPE_ENUM
                                                                          : type_of(base_type),
                          .element_type = type_of((Oid) haul_number_at(result, row, ELEMENT_TYPE)),
                          .typmod = (int32_t) haul_number_at(result, row, TYPMOD),
                          .has_default = has_default};
        table.attributes[row] = (haul_attribute){
            .sql_name = haul_quote_name(table.columns[row].name),
            .default_sql = has_default ? PQgetvalue(result, row, DEFAULT_SQL) : NULL,
            .base_name = PQgetvalue(result, row, BASE_NAME),
            .base_type = base_type,
            .element_type = (Oid) haul_number_at(result, row, ELEMENT_TYPE),
            .is_domain = haul_truth_at(result, row, IS_DOMAIN),
            .casts_to_base =
                haul_truth_at(result, row, IS_DOMAIN) && haul_truth_at(result, row, MAY_NAME_BASE),
            .hides_type = !haul_truth_at(result, row, MAY_NAME_BASE) &&
                          haul_truth_at(result, row, MAY_USE_TYPE),
            .is_identity = strncmp(PQgetvalue(result, row, DEFAULT_SQL), IDENTITY_CALL,
                                   strlen(IDENTITY_CALL)) == 0,
            .is_numbered = strstr(PQgetvalue(result, row, DEFAULT_SQL), "nextval(") != NULL,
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
    free(table->columns);
    free(table->attributes);
    free(table->not_null);
    free(table->generated);
    PQclear(table->description);
}

/* The sequence of a partition's identity column belongs to the root table. */
haul_table
haul_describe_table(PGconn *connection, const haul_relation *relation)
{
    return table_of(haul_query(
        connection,
        DESCRIBE(
            "SELECT attnum, attname, atttypid, atttypmod, attnotnull, CASE"
            "   WHEN attidentity <> '' THEN pg_catalog.format('" IDENTITY_CALL "(%L)',"
            "     "
            "pg_catalog.pg_get_serial_sequence(coalesce(pg_catalog.pg_partition_root(attrelid),"
            "       attrelid::pg_catalog.regclass)::pg_catalog.text, attname))"
            "   ELSE coalesce(pg_catalog.pg_get_expr(adbin, adrelid),"
            "                 pg_catalog.pg_get_expr(typdefaultbin, 0)) END, attgenerated <> ''"
            "  FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_type t ON t.oid = atttypid"
            "  LEFT JOIN pg_catalog.pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)"
            " WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped"),
        1, relation->oid));
}

haul_table
haul_describe_query(PGconn *connection, const char *sql)
{
    PGresult *result = PQprepare(connection, "", sql, 0, NULL);
    haul_buffer rows = {0};
    haul_table table;

    if (PQresultStatus(result) != PGRES_COMMAND_OK)
        haul_die_server(connection, result, NULL);
    PQclear(result);
    result = PQdescribePrepared(connection, "");
    if (PQresultStatus(result) != PGRES_COMMAND_OK)
        haul_die_server(connection, result, NULL);
    if (PQnfields(result) == 0)
        haul_die(HAUL_EXIT_USAGE, "the query returns no columns");

    for (int field = 0; field < PQnfields(result); field++)
    {
        haul_putf(&rows, "%s (%d, ", field == 0 ? "VALUES" : ",", field);
        haul_put_literal(&rows, PQfname(result, field));
        haul_putf(&rows, ", %u::pg_catalog.oid, %d, false, NULL::pg_catalog.text, false)",
                  PQftype(result, field), PQfmod(result, field));
    }
    PQclear(result);
    sql = haul_string(DESCRIBE("%s"), rows.data);
    table = table_of(haul_query(connection, sql, 0));
    free((char *) sql);
    haul_buffer_free(&rows);
    return table;
}
