/*
 * types.c: between the format strings of Arrow's C interface and the wire's types.
 */
#include "helper.h"

#include <stdio.h>
#include <stdlib.h>

#define EXTENSION_KEY "ARROW:extension:name"
#define FORMAT_SIZE 48

/* A format that ends in a colon has parameters.  For writing, the first row that fits is used. */
static const struct
{
    const char *format;
    wire_kind kind;
    uint32_t width;
    int32_t scale;
    storage storage;
} formats[] = {
    {"n", WIRE_NULL},
    {"b", WIRE_BOOL},
    {"c", WIRE_INT, 1},
    {"s", WIRE_INT, 2},
    {"i", WIRE_INT, 4},
    {"l", WIRE_INT, 8},
    {"C", WIRE_UINT, 1},
    {"S", WIRE_UINT, 2},
    {"I", WIRE_UINT, 4},
    {"L", WIRE_UINT, 8},
    {"e", WIRE_FLOAT, 2},
    {"f", WIRE_FLOAT, 4},
    {"g", WIRE_FLOAT, 8},
    {"d:", WIRE_DECIMAL, 16},
    {"u", WIRE_STRING},
    {"U", WIRE_STRING, .storage = STORAGE_LARGE},
    {"vu", WIRE_STRING, .storage = STORAGE_VIEW},
    {"z", WIRE_BINARY},
    {"Z", WIRE_BINARY, .storage = STORAGE_LARGE},
    {"vz", WIRE_BINARY, .storage = STORAGE_VIEW},
    {"w:", WIRE_FIXED_BINARY, 16},
    {"tdD", WIRE_DATE, 4},
    {"tdm", WIRE_DATE, 8},
    {"tts", WIRE_TIME, 4, 0},
    {"ttm", WIRE_TIME, 4, 3},
    {"ttu", WIRE_TIME, 8, 6},
    {"ttn", WIRE_TIME, 8, 9},
    {"tss:", WIRE_TIMESTAMP, 8, 0},
    {"tsm:", WIRE_TIMESTAMP, 8, 3},
    {"tsu:", WIRE_TIMESTAMP, 8, 6},
    {"tsn:", WIRE_TIMESTAMP, 8, 9},
    {"tDs", WIRE_DURATION, 8, 0},
    {"tDm", WIRE_DURATION, 8, 3},
    {"tDu", WIRE_DURATION, 8, 6},
    {"tDn", WIRE_DURATION, 8, 9},
    {"tiM", WIRE_INTERVAL, 4},
    {"tiD", WIRE_INTERVAL, 8},
    {"tin", WIRE_INTERVAL, 16},
    {"+l", WIRE_LIST},
    {"+L", WIRE_LIST, .storage = STORAGE_LARGE},
    {"+w:", WIRE_LIST, .storage = STORAGE_FIXED_LIST},
    {"+m", WIRE_MAP},
    {"+s", WIRE_STRUCT},
};

/* Kinds that Arrow spells as another one, with an extension's name or a parameter. */
static const struct
{
    wire_kind kind;
    wire_kind stored_as;
    const char *extension;
    const char *parameter;
} refinements[] = {
    {WIRE_UUID, WIRE_FIXED_BINARY, "arrow.uuid", "16"},
    {WIRE_JSON, WIRE_STRING, "arrow.json", ""},
    {WIRE_TIMESTAMPTZ, WIRE_TIMESTAMP, NULL, "UTC"},
};

/* Metadata is a count, then that many keys and values, each after its length. */
static bool
take_string(const char **at, const char *wanted)
{
    size_t length = (size_t) wire_integer(*at, 4, 0);

    *at += 4 + length;
    return length == strlen(wanted) && memcmp(*at - length, wanted, length) == 0;
}

static bool
has_extension(const struct ArrowSchema *schema, const char *name)
{
    const char *at = schema->metadata;

    if (at == NULL || name == NULL)
        return false;
    at += 4;
    for (int64_t pairs = wire_integer(schema->metadata, 4, 0); pairs > 0; pairs--)
    {
        bool is_key = take_string(&at, EXTENSION_KEY);

        if (take_string(&at, name) && is_key)
            return true;
    }
    return false;
}

static void
read_parameters(builder *field, const char *text)
{
    char *rest;
    long first = strtol(text, &rest, 10);

    if (field->type.kind == WIRE_DECIMAL)
    {
        field->type.precision = (int32_t) first;
        field->type.scale = (int32_t) strtol(rest + 1, &rest, 10);
        if (*rest == ',')
            field->type.width = (uint32_t) strtol(rest + 1, NULL, 10) / 8;
    }
    else if (field->type.kind == WIRE_FIXED_BINARY)
        field->type.width = (uint32_t) first;
    else if (field->type.kind == WIRE_LIST)
        field->list_size = (size_t) first;
    else if (*text != '\0')
        field->type.kind = WIRE_TIMESTAMPTZ;
}

static builder
builder_for(const struct ArrowSchema *schema)
{
    builder field = {0};

    for (size_t i = 0; i < wire_lengthof(formats); i++)
    {
        size_t length = strlen(formats[i].format);
        bool has_parameters = formats[i].format[length - 1] == ':';

        if (strncmp(schema->format, formats[i].format, length + !has_parameters) != 0)
            continue;
        field.type = (wire_type){formats[i].kind, formats[i].width, .scale = formats[i].scale};
        field.storage = formats[i].storage;
        if (has_parameters)
            read_parameters(&field, schema->format + length);
    }
    for (size_t i = 0; i < wire_lengthof(refinements); i++)
        if (field.type.kind == refinements[i].stored_as &&
            has_extension(schema, refinements[i].extension))
            field.type.kind = refinements[i].kind;
    return field;
}

/* Adds a field and all within it.  If any of that is unsupported, so is the whole field. */
static bool
add_field(wire_bytes *fields, const struct ArrowSchema *schema, int depth)
{
    const struct ArrowSchema *values = schema->dictionary != NULL ? schema->dictionary : schema;
    builder field = builder_for(values);
    size_t start = fields->length;
    bool supported = field.type.kind != WIRE_UNSUPPORTED && values->dictionary == NULL &&
                     depth <= WIRE_MAX_DEPTH;

    field.name = schema->name != NULL ? schema->name : "";
    if (values != schema)
        field.index_width = builder_for(schema).type.width;
    if (wire_extend(fields, sizeof(field)) == NULL)
        helper_fail("out of memory");
    for (int64_t i = 0; supported && i < values->n_children; i++)
        supported = add_field(fields, values->children[i], depth + 1);
    if (!supported)
    {
        field = (builder){.name = field.name};
        fields->length = start + sizeof(field);
    }
    field.type.descendants = (uint32_t) ((fields->length - start) / sizeof(field) - 1);
    memcpy(fields->data + start, &field, sizeof(field));
    return supported;
}

table
table_for(const struct ArrowSchema *schema)
{
    wire_bytes fields = {0};

    for (int64_t i = 0; i < schema->n_children; i++)
        (void) add_field(&fields, schema->children[i], 0);
    return (table){(builder *) fields.data, fields.length / sizeof(builder)};
}

static void
release_schema(struct ArrowSchema *schema)
{
    schema->release = NULL;
}

static const char *
extension_metadata(const char *name)
{
    const char *strings[] = {EXTENSION_KEY, name};
    wire_bytes metadata = {0};

    wire_append(&metadata, &(int32_t){1}, 4);
    for (size_t i = 0; i < wire_lengthof(strings); i++)
    {
        wire_append(&metadata, &(int32_t){(int32_t) strlen(strings[i])}, 4);
        wire_append(&metadata, strings[i], strlen(strings[i]));
    }
    if (metadata.failed)
        helper_fail("out of memory");
    return metadata.data;
}

static void
spell_type(wire_type type, struct ArrowSchema *schema)
{
    char *format = helper_allocate(FORMAT_SIZE, 1);
    const char *parameter = "";

    for (size_t i = 0; i < wire_lengthof(refinements); i++)
        if (type.kind == refinements[i].kind)
        {
            type.kind = refinements[i].stored_as;
            parameter = refinements[i].parameter;
            if (refinements[i].extension != NULL)
                schema->metadata = extension_metadata(refinements[i].extension);
        }
    if (type.kind == WIRE_DECIMAL)
        (void) snprintf(format, FORMAT_SIZE, "d:%d,%d,%u", type.precision, type.scale,
                        type.width * 8);
    for (size_t i = 0; format[0] == '\0' && i < wire_lengthof(formats); i++)
        if (formats[i].kind == type.kind && formats[i].width == type.width &&
            formats[i].scale == type.scale)
            (void) snprintf(format, FORMAT_SIZE, "%s%s", formats[i].format, parameter);
    schema->format = format;
}

void
export_schema(const wire_field *fields, size_t count, struct ArrowSchema *schema)
{
    *schema = (struct ArrowSchema){.format = "+s",
                                   .name = "",
                                   .children = helper_allocate(count, sizeof(void *)),
                                   .release = release_schema};
    for (const wire_field *field = fields; field < fields + count; field = wire_sibling(field))
    {
        struct ArrowSchema *child = helper_allocate(1, sizeof(*child));

        export_schema(field + 1, field->type.descendants, child);
        spell_type(field->type, child);
        child->name = field->name;
        child->flags = ARROW_FLAG_NULLABLE;
        schema->children[schema->n_children++] = child;
    }
}
