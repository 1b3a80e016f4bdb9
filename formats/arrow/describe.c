/*
 * describe.c: proposes a table for a file's schema.  docs/arrow.md has the table of types.
 */
#include "plugin.h"

#include <stdio.h>

/* The type that holds a kind's every value.  The first row that is wide enough counts. */
static const struct
{
    arrow_kind kind;
    uint32_t widest;
    const char *sql;
} sql_types[] = {
    {KIND_NULL, 0, "text"},
    {KIND_BOOL, 0, "boolean"},
    {KIND_INT, 2, "smallint"},
    {KIND_INT, 4, "integer"},
    {KIND_INT, 8, "bigint"},
    {KIND_UINT, 1, "smallint"},
    {KIND_UINT, 2, "integer"},
    {KIND_UINT, 4, "bigint"},
    {KIND_UINT, 8, "numeric(20,0)"},
    {KIND_FLOAT, 4, "real"},
    {KIND_FLOAT, 8, "double precision"},
    {KIND_DECIMAL, 32, "numeric"},
    {KIND_STRING, 0, "text"},
    {KIND_JSON, 0, "jsonb"},
    {KIND_BINARY, 0, "bytea"},
    {KIND_FIXED_BINARY, UINT32_MAX, "bytea"},
    {KIND_UUID, 16, "uuid"},
    {KIND_DATE, 8, "date"},
    {KIND_TIME, 8, "time"},
    {KIND_TIMESTAMP, 8, "timestamp"},
    {KIND_TIMESTAMPTZ, 8, "timestamptz"},
    {KIND_DURATION, 8, "interval"},
    {KIND_INTERVAL, 16, "interval"},
    {KIND_LIST, 0, "jsonb"},
    {KIND_MAP, 0, "jsonb"},
    {KIND_STRUCT, 0, "jsonb"},
};

/*
 * Adds the column for a top-level field.  Only a list of scalars becomes an array, since lists of
 * lists may be ragged, which arrays cannot be.
 */
static bool
describe_column(const haul_host *host, const arrow_field *field, haul_schema *schema,
                haul_error *error)
{
    bool is_array = field->type.kind == KIND_LIST && field[1].type.kind < KIND_LIST;
    const arrow_type *type = &field[is_array].type;
    int named = (int) host->valid_utf8(field->name, field->type.name_size - 1);
    char bounds[32] = "";
    char sql[64];

    if (field->name[named] != '\0')
        return host->fail(error, HAUL_ERROR_DATA, "a column's name is not valid UTF-8");
    if (type->kind == KIND_DECIMAL)
        (void) snprintf(bounds, sizeof(bounds), "(%d,%d)", type->precision, type->scale);
    for (size_t i = 0; i < haul_lengthof(sql_types); i++)
        if (sql_types[i].kind == type->kind && type->width <= sql_types[i].widest)
        {
            (void) snprintf(sql, sizeof(sql), "%s%s%s", sql_types[i].sql, bounds,
                            is_array ? "[]" : "");
            return schema->add(schema, field->name, sql, error);
        }
    return host->fail(
        error, HAUL_ERROR_UNSUPPORTED, "column \"%.*s\" has an Arrow type that cannot be loaded",
        (int) host->valid_utf8(field->name, haul_min((size_t) named, 100)), field->name);
}

bool
arrow_describe(const haul_setup *setup, haul_stream *stream, haul_schema *schema, haul_error *error)
{
    arrow_input input = {0};
    bool good = arrow_process_is_installed(setup->host, error) &&
                arrow_input_open(&input, setup, stream, error);

    for (size_t i = 0; good && i < input.field_count; i += 1 + input.fields[i].type.descendants)
        good = describe_column(setup->host, &input.fields[i], schema, error);
    arrow_input_close(&input);
    return good;
}
