/*
 * describe.c: proposes a table for a file's schema.  docs/arrow.md has the table of types.
 */
#include "plugin.h"

#include <stdio.h>

/* The type that holds a kind's every value.  The first row that is wide enough counts. */
static const struct
{
    wire_kind kind;
    uint32_t widest;
    const char *sql;
} sql_types[] = {
    {WIRE_NULL, 0, "text"},
    {WIRE_BOOL, 0, "boolean"},
    {WIRE_INT, 2, "smallint"},
    {WIRE_INT, 4, "integer"},
    {WIRE_INT, 8, "bigint"},
    {WIRE_UINT, 1, "smallint"},
    {WIRE_UINT, 2, "integer"},
    {WIRE_UINT, 4, "bigint"},
    {WIRE_UINT, 8, "numeric(20,0)"},
    {WIRE_FLOAT, 4, "real"},
    {WIRE_FLOAT, 8, "double precision"},
    {WIRE_DECIMAL, 32, "numeric"},
    {WIRE_STRING, 0, "text"},
    {WIRE_JSON, 0, "jsonb"},
    {WIRE_BINARY, 0, "bytea"},
    {WIRE_FIXED_BINARY, UINT32_MAX, "bytea"},
    {WIRE_UUID, 16, "uuid"},
    {WIRE_DATE, 8, "date"},
    {WIRE_TIME, 8, "time"},
    {WIRE_TIMESTAMP, 8, "timestamp"},
    {WIRE_TIMESTAMPTZ, 8, "timestamptz"},
    {WIRE_DURATION, 8, "interval"},
    {WIRE_INTERVAL, 16, "interval"},
    {WIRE_LIST, 0, "jsonb"},
    {WIRE_MAP, 0, "jsonb"},
    {WIRE_STRUCT, 0, "jsonb"},
};

/* Lists of lists may be ragged, which arrays cannot be; so only a list of scalars is one. */
static bool
describe_column(const haul_host *host, const wire_field *field, haul_schema *schema,
                haul_error *error)
{
    bool is_array = field->type.kind == WIRE_LIST && field[1].type.kind < WIRE_LIST;
    const wire_type *type = &field[is_array].type;
    int named = (int) host->valid_utf8(field->name, field->type.name_size - 1);
    char bounds[32] = "";
    char sql[64];

    if (field->name[named] != '\0')
        return host->fail(error, HAUL_ERROR_DATA, "a column's name is not valid UTF-8");
    if (type->kind == WIRE_DECIMAL)
        (void) snprintf(bounds, sizeof(bounds), "(%d,%d)", type->precision, type->scale);
    for (size_t i = 0; i < wire_lengthof(sql_types); i++)
        if (sql_types[i].kind == type->kind && type->width <= sql_types[i].widest)
        {
            (void) snprintf(sql, sizeof(sql), "%s%s%s", sql_types[i].sql, bounds,
                            is_array ? "[]" : "");
            return schema->add(schema, field->name, sql, error);
        }
    return host->fail(
        error, HAUL_ERROR_UNSUPPORTED, "column \"%.*s\" has an Arrow type that cannot be loaded",
        (int) host->valid_utf8(field->name, named < 100 ? (size_t) named : 100), field->name);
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
