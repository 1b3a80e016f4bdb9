/*
 * wire.c: builds and checks the messages of wire.h.
 *
 * Whatever passes these checks can be read without further ones: every field has buffers for all
 * its values, and every offset lies within what it points into.
 */
#include "wire.h"

#include <stdlib.h>

/* Beyond this a decimal's text would be absurdly long.  It is also a numeric column's limit. */
#define LARGEST_SCALE 1000

#define ANY_WIDTH UINT32_MAX

static const struct
{
    const char *name;
    uint32_t widths; /* the sum of the valid ones, which are powers of two; 0 if not fixed */
    bool has_offsets;
    bool has_unit;
} kinds[WIRE_KINDS] = {
    [WIRE_UNSUPPORTED] = {"an unsupported type"},
    [WIRE_NULL] = {"null"},
    [WIRE_BOOL] = {"boolean"},
    [WIRE_INT] = {"integer", 1 + 2 + 4 + 8},
    [WIRE_UINT] = {"unsigned integer", 1 + 2 + 4 + 8},
    [WIRE_FLOAT] = {"float", 2 + 4 + 8},
    [WIRE_DECIMAL] = {"decimal", 4 + 8 + 16 + 32},
    [WIRE_STRING] = {"string", .has_offsets = true},
    [WIRE_JSON] = {"JSON", .has_offsets = true},
    [WIRE_BINARY] = {"binary", .has_offsets = true},
    [WIRE_FIXED_BINARY] = {"fixed-size binary", ANY_WIDTH},
    [WIRE_UUID] = {"uuid", 16},
    [WIRE_DATE] = {"date", 4 + 8},
    [WIRE_TIME] = {"time", 4 + 8, .has_unit = true},
    [WIRE_TIMESTAMP] = {"timestamp", 8, .has_unit = true},
    [WIRE_TIMESTAMPTZ] = {"timestamp with a zone", 8, .has_unit = true},
    [WIRE_DURATION] = {"duration", 8, .has_unit = true},
    [WIRE_INTERVAL] = {"interval", 4 + 8 + 16},
    [WIRE_LIST] = {"list", .has_offsets = true},
    [WIRE_MAP] = {"map", .has_offsets = true},
    [WIRE_STRUCT] = {"struct"},
};

const char *
wire_kind_name(wire_kind kind)
{
    return kinds[kind].name;
}

bool
wire_has_offsets(wire_kind kind)
{
    return kinds[kind].has_offsets;
}

bool
wire_grow(wire_bytes *bytes, size_t size)
{
    size_t capacity = bytes->length + size + bytes->capacity / 2 + 256;
    char *data = NULL;

    if (!bytes->failed && size <= WIRE_LONGEST && bytes->length + size <= WIRE_LONGEST)
        data = realloc(bytes->data, capacity);
    bytes->failed = data == NULL;
    bytes->capacity = bytes->failed ? bytes->length : capacity;
    bytes->data = bytes->failed ? bytes->data : data;
    return !bytes->failed;
}

void
wire_append(wire_bytes *bytes, const void *data, size_t length)
{
    char *room = wire_extend(bytes, length);

    if (room != NULL && length > 0)
        memcpy(room, data, length);
}

void
wire_append_field(wire_bytes *schema, wire_type type, const char *name)
{
    static const char zeros[8];

    type.name_size = (uint32_t) strlen(name) + 1;
    wire_append(schema, &type, sizeof(type));
    wire_append(schema, name, type.name_size);
    wire_append(schema, zeros, wire_padded(type.name_size) - type.name_size);
}

static bool
is_sound_type(const wire_type *type)
{
    uint32_t widths;

    if (type->kind >= WIRE_KINDS || type->scale < -LARGEST_SCALE || type->scale > LARGEST_SCALE)
        return false;
    if (kinds[type->kind].has_unit && (type->scale < 0 || type->scale > 9 || type->scale % 3 != 0))
        return false;
    widths = kinds[type->kind].widths;
    if (widths == 0)
        return type->width == 0;
    return widths == ANY_WIDTH ||
           ((type->width & widths) != 0 && (type->width & (type->width - 1)) == 0);
}

/* How many sound fields, with their descendants, exactly fill [field, end); or -1. */
static int64_t
count_siblings(const wire_field *field, const wire_field *end, int depth)
{
    int64_t count = 0;

    for (; field < end; field = wire_sibling(field), count++)
    {
        wire_kind kind = field->type.kind;
        int64_t children;

        if (depth > WIRE_MAX_DEPTH || !is_sound_type(&field->type) ||
            field->type.descendants >= end - field)
            return -1;
        children = count_siblings(field + 1, wire_sibling(field), depth + 1);
        if (kind == WIRE_STRUCT ? children < 0 : children != (kind >= WIRE_LIST))
            return -1;
        if (kind == WIRE_MAP &&
            (field[1].type.kind != WIRE_STRUCT || field[1].type.descendants == 0 ||
             wire_sibling(field + 2) == wire_sibling(field)))
            return -1;
    }
    return count;
}

wire_field *
wire_read_schema(const char *data, size_t length, size_t *count)
{
    wire_field *fields = calloc(length / sizeof(wire_type) + 1, sizeof(wire_field));
    size_t at = 0;

    for (*count = 0; fields != NULL && length - at >= sizeof(wire_type); ++*count)
    {
        wire_field *field = &fields[*count];
        size_t size;

        memcpy(&field->type, data + at, sizeof(wire_type));
        field->name = data + at + sizeof(wire_type);
        size = field->type.name_size;
        if (size == 0 || wire_padded(size) > length - at - sizeof(wire_type) ||
            field->name[size - 1] != '\0')
            break;
        at += sizeof(wire_type) + wire_padded(size);
    }
    if (fields != NULL && at == length && count_siblings(fields, fields + *count, 0) >= 0)
        return fields;
    free(fields);
    return NULL;
}

static bool
has_sound_sizes(const wire_type *type, const wire_sizes *sizes)
{
    size_t length = sizes->length;
    size_t bitmap = (length + 7) / 8;

    if (type->kind == WIRE_UNSUPPORTED ||
        (sizes->validity != 0 && (sizes->validity != bitmap || type->kind == WIRE_NULL)))
        return false;
    if (kinds[type->kind].has_offsets)
        return sizes->offsets == (length + 1) * 4;
    return sizes->offsets == 0 &&
           sizes->data == (type->kind == WIRE_BOOL ? bitmap : length * type->width);
}

static bool
offsets_ascend(const wire_field *field)
{
    bool descends = false;

    for (size_t row = 0; row < field->length; row++)
        descends |= wire_offset(field, row) > wire_offset(field, row + 1);
    return !descends;
}

/* Whether each of the siblings in [field, end) has that many values, and so on downwards. */
static bool
lengths_agree(const wire_field *field, const wire_field *end, size_t length)
{
    for (; field < end; field = wire_sibling(field))
        if (field->length != length ||
            (field->type.descendants > 0 &&
             !lengths_agree(field + 1, wire_sibling(field),
                            field->type.kind == WIRE_STRUCT ? length : wire_offset(field, length))))
            return false;
    return true;
}

int64_t
wire_read_batch(const char *data, size_t length, wire_field *fields, size_t count,
                bool check_offsets)
{
    size_t at = sizeof(uint64_t);
    uint64_t rows = length >= at ? wire_unsigned(data, at, 0) : 0;

    if (rows == 0 || rows > WIRE_MAX_ROWS)
        return -1;
    for (wire_field *field = fields; field < fields + count; field++)
    {
        wire_sizes sizes;
        size_t offsets_at;
        size_t data_at;

        if (length - at < sizeof(sizes))
            return -1;
        memcpy(&sizes, data + at, sizeof(sizes));
        at += sizeof(sizes);
        offsets_at = at + wire_padded(sizes.validity);
        data_at = offsets_at + wire_padded(sizes.offsets);
        if (data_at + wire_padded(sizes.data) > length || !has_sound_sizes(&field->type, &sizes))
            return -1;
        field->length = sizes.length;
        field->validity = sizes.validity > 0 ? data + at : NULL;
        field->offsets = data + offsets_at;
        field->data = data + data_at;
        at = data_at + wire_padded(sizes.data);

        if (sizes.offsets > 0 &&
            ((field->type.descendants == 0 && wire_offset(field, sizes.length) != sizes.data) ||
             (check_offsets && !offsets_ascend(field))))
            return -1;
    }
    return at == length && lengths_agree(fields, fields + count, rows) ? (int64_t) rows : -1;
}
