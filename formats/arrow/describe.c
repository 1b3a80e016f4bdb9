/*
 * describe.c: proposes a table for a file's schema.  docs/arrow.md has the table of types.
 */
#include "plugin.h"

#include <stdio.h>

/* The narrowest type that holds every value of Arrow's type, or NULL if there is none. */
static const char *
sql_type(const arrow_type *type)
{
    /* An unsigned integer needs a signed one of twice its width. */
    uint32_t width = type->kind == KIND_UINT ? 2 * type->width : type->width;

    if ((type->kind == KIND_INT || type->kind == KIND_UINT) && width <= 8)
        return width <= 2 ? "smallint" : width == 4 ? "integer" : "bigint";
    return type->kind == KIND_FLOAT && width <= 4 ? "real" : arrow_kinds[type->kind].sql;
}

/*
 * Adds the column for a top-level field.  Only a list of scalars becomes an array, since lists of
 * lists may be ragged, which arrays cannot be.
 */
static bool
describe_column(const haul_host *host, const arrow_field *field, haul_schema *schema,
                haul_error *error)
{
    bool is_array = field->type.kind == KIND_LIST && field[1].type.kind < KIND_LIST;
    /* An array is named after its elements, whose field follows the list's. */
    const arrow_type *type = &field[is_array].type;
    size_t named = host->valid_utf8(field->name, field->type.name_size - 1);
    char bounds[32] = "";
    char sql[64];

    if (field->name[named] != '\0')
        return host->fail(error, HAUL_ERROR_DATA, "a column's name is not valid UTF-8");
    if (sql_type(type) == NULL)
        return host->fail(error, HAUL_ERROR_UNSUPPORTED,
                          "column \"%.*s\" has an Arrow type that cannot be loaded",
                          (int) host->valid_utf8(field->name, haul_min(named, 100)), field->name);
    if (type->kind == KIND_DECIMAL)
        (void) snprintf(bounds, sizeof(bounds), "(%d,%d)", type->precision, type->scale);
    (void) snprintf(sql, sizeof(sql), "%s%s%s", sql_type(type), bounds, is_array ? "[]" : "");
    return schema->add(schema, field->name, sql, error);
}

bool
arrow_describe(const haul_setup *setup, haul_stream *stream, haul_schema *schema, haul_error *error)
{
    arrow_input input = {0};
    bool good = arrow_process_init(&input.process, setup->host, /* writes = */ false, error) &&
                arrow_input_open(&input, setup, stream, error);

    for (size_t i = 0; good && i < input.field_count; i += 1 + input.fields[i].type.descendants)
        good = describe_column(setup->host, &input.fields[i], schema, error);
    arrow_input_close(&input);
    return good;
}
