/*
 * types.c: translates between the format strings of Arrow's C interface and the protocol's types.
 */
#include "program.h"

#include <stdio.h>
#include <stdlib.h>

#define FORMAT_SIZE 48

/*
 * A field's metadata is a count of pairs, and then each key and value after its length; the numbers
 * have 4 bytes.  This is the one pair that marks an extension type whose name has 10 bytes.
 */
#define EXTENSION(name) "\1\0\0\0\24\0\0\0ARROW:extension:name\12\0\0\0" name
#define EXTENSION_PAIR_BYTES (4 + 20 + 4 + 10)

/*
 * Arrow's format strings, and the types that they stand for.  A string that ends in a colon is
 * followed by parameters.  For writing, the first row that fits is used.
 */
static const struct
{
    const char *format;
    arrow_kind kind;
    uint32_t width;
    int32_t scale;
    storage storage;
} formats[] = {
    {"n", KIND_NULL},
    {"b", KIND_BOOL},
    {"c", KIND_INT, 1},
    {"s", KIND_INT, 2},
    {"i", KIND_INT, 4},
    {"l", KIND_INT, 8},
    {"C", KIND_UINT, 1},
    {"S", KIND_UINT, 2},
    {"I", KIND_UINT, 4},
    {"L", KIND_UINT, 8},
    {"e", KIND_FLOAT, 2},
    {"f", KIND_FLOAT, 4},
    {"g", KIND_FLOAT, 8},
    {"d:", KIND_DECIMAL, 16},
    {"u", KIND_STRING},
    {"U", KIND_STRING, .storage = STORAGE_LARGE},
    {"vu", KIND_STRING, .storage = STORAGE_VIEW},
    {"z", KIND_BINARY},
    {"Z", KIND_BINARY, .storage = STORAGE_LARGE},
    {"vz", KIND_BINARY, .storage = STORAGE_VIEW},
    {"w:", KIND_FIXED_BINARY, 16},
    {"tdD", KIND_DATE, 4},
    {"tdm", KIND_DATE, 8},
    {"tts", KIND_TIME, 4, 0},
    {"ttm", KIND_TIME, 4, 3},
    {"ttu", KIND_TIME, 8, 6},
    {"ttn", KIND_TIME, 8, 9},
    {"tss:", KIND_TIMESTAMP, 8, 0},
    {"tsm:", KIND_TIMESTAMP, 8, 3},
    {"tsu:", KIND_TIMESTAMP, 8, 6},
    {"tsn:", KIND_TIMESTAMP, 8, 9},
    {"tDs", KIND_DURATION, 8, 0},
    {"tDm", KIND_DURATION, 8, 3},
    {"tDu", KIND_DURATION, 8, 6},
    {"tDn", KIND_DURATION, 8, 9},
    {"tiM", KIND_INTERVAL, 4},
    {"tiD", KIND_INTERVAL, 8},
    {"tin", KIND_INTERVAL, 16},
    {"+l", KIND_LIST},
    {"+L", KIND_LIST, .storage = STORAGE_LARGE},
    {"+w:", KIND_LIST, .storage = STORAGE_FIXED_LIST},
    {"+m", KIND_MAP},
    {"+s", KIND_STRUCT},
};

/*
 * The kinds that have no format string of their own.  Each uses that of stored_as, with an
 * extension's name or a parameter.
 */
static const struct
{
    arrow_kind kind;
    arrow_kind stored_as;
    const char *parameter;
    const char *metadata;
} refinements[] = {
    {KIND_UUID, KIND_FIXED_BINARY, "16", EXTENSION("arrow.uuid")},
    {KIND_JSON, KIND_STRING, "", EXTENSION("arrow.json")},
    {KIND_TIMESTAMPTZ, KIND_TIMESTAMP, "UTC"},
};

/*
 * Whether a field's metadata includes the key and value of `extension`, which is an EXTENSION().
 * Either argument may be NULL.
 */
static bool
has_extension(const char *metadata, const char *extension)
{
    if (metadata == NULL || extension == NULL)
        return false;
    for (size_t pairs = haul_read32(metadata), at = 4; pairs > 0; pairs--)
    {
        size_t start = at;

        at += 4 + (size_t) haul_read32(metadata + at);
        at += 4 + (size_t) haul_read32(metadata + at);
        if (at - start == EXTENSION_PAIR_BYTES &&
            memcmp(metadata + start, extension + 4, EXTENSION_PAIR_BYTES) == 0)
            return true;
    }
    return false;
}

/* Applies what follows the colon of a format: a decimal's bounds, a fixed size, or a time zone. */
static void
read_parameters(builder *field, const char *text)
{
    char *rest;
    long first = strtol(text, &rest, 10);

    if (field->type.kind == KIND_DECIMAL)
    {
        field->type.precision = (int32_t) first;
        field->type.scale = (int32_t) strtol(rest + 1, &rest, 10);
        if (*rest == ',')
            field->type.width = (uint32_t) strtol(rest + 1, NULL, 10) / 8;
    }
    else if (field->type.kind == KIND_FIXED_BINARY)
        field->type.width = (uint32_t) first;
    else if (field->type.kind == KIND_LIST)
        field->list_size = (size_t) first;
    else if (*text != '\0')
        field->type.kind = KIND_TIMESTAMPTZ;
}

/*
 * An empty builder for the field's own type; its kind is KIND_UNSUPPORTED if formats[] lacks the
 * type.
 */
static builder
builder_for(const struct ArrowSchema *schema)
{
    builder field = {0};

    for (size_t i = 0; i < haul_lengthof(formats); i++)
    {
        size_t length = strlen(formats[i].format);
        bool has_parameters = formats[i].format[length - 1] == ':';

        if (strncmp(schema->format, formats[i].format, length + !has_parameters) != 0)
            continue;
        field.type = (arrow_type){formats[i].kind, formats[i].width, .scale = formats[i].scale};
        field.storage = formats[i].storage;
        if (has_parameters)
            read_parameters(&field, schema->format + length);
    }
    for (size_t i = 0; i < haul_lengthof(refinements); i++)
        if (field.type.kind == refinements[i].stored_as &&
            has_extension(schema->metadata, refinements[i].metadata))
            field.type.kind = refinements[i].kind;
    return field;
}

/*
 * Appends builders for a field and its descendants.  If any of them is unsupported, leaves just one
 * builder, of KIND_UNSUPPORTED, and returns false.
 */
static bool
add_field(arrow_buffer *fields, const struct ArrowSchema *schema, int depth)
{
    const struct ArrowSchema *values = schema->dictionary != NULL ? schema->dictionary : schema;
    builder field = builder_for(values);
    size_t start = fields->length;
    bool supported = field.type.kind != KIND_UNSUPPORTED && values->dictionary == NULL &&
                     depth <= ARROW_MAX_DEPTH;

    field.name = schema->name != NULL ? schema->name : "";
    if (values != schema)
        field.index_width = builder_for(schema).type.width;
    if (arrow_extend(fields, sizeof(field)) == NULL)
        program_fail("out of memory");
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
    arrow_buffer fields = {0};

    for (int64_t i = 0; i < schema->n_children; i++)
        (void) add_field(&fields, schema->children[i], 0);
    return (table){(builder *) fields.data, fields.length / sizeof(builder)};
}

/* Marks a schema as released.  Its memory lasts until the process ends. */
static void
release_schema(struct ArrowSchema *schema)
{
    schema->release = NULL;
}

/* Sets the schema's format string, and its metadata if the type is an extension. */
static void
export_type(arrow_type type, struct ArrowSchema *schema)
{
    char *format = program_allocate(FORMAT_SIZE, 1);
    const char *parameter = "";

    for (size_t i = 0; i < haul_lengthof(refinements); i++)
        if (type.kind == refinements[i].kind)
        {
            type.kind = refinements[i].stored_as;
            parameter = refinements[i].parameter;
            schema->metadata = refinements[i].metadata;
        }
    if (type.kind == KIND_DECIMAL)
        (void) snprintf(format, FORMAT_SIZE, "d:%d,%d,%u", type.precision, type.scale,
                        type.width * 8);
    for (size_t i = 0; format[0] == '\0' && i < haul_lengthof(formats); i++)
        if (formats[i].kind == type.kind && formats[i].width == type.width &&
            formats[i].scale == type.scale)
            (void) snprintf(format, FORMAT_SIZE, "%s%s", formats[i].format, parameter);
    schema->format = format;
}

void
export_schema(const arrow_field *fields, size_t count, struct ArrowSchema *schema)
{
    *schema = (struct ArrowSchema){.format = "+s",
                                   .name = "",
                                   .children = program_allocate(count, sizeof(void *)),
                                   .release = release_schema};
    for (const arrow_field *field = fields; field < fields + count; field = arrow_sibling(field))
    {
        struct ArrowSchema *child = program_allocate(1, sizeof(*child));

        export_schema(field + 1, field->type.descendants, child);
        export_type(field->type, child);
        child->name = field->name;
        child->flags = ARROW_FLAG_NULLABLE;
        schema->children[schema->n_children++] = child;
    }
}
