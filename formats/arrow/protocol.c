/*
 * protocol.c: builds and checks the messages of protocol.h.
 *
 * A message that passes these checks can be read without further checks: every field has buffers
 * for all its values, and every offset lies within what it points into.
 */
#include "protocol.h"

#include <stdlib.h>

/*
 * The largest scale of a decimal, of either sign.  It bounds the length of a decimal's text, and is
 * also a numeric column's limit.
 */
#define LARGEST_SCALE 1000

#define ANY_WIDTH UINT32_MAX

const arrow_kind_info arrow_kinds[KIND_COUNT] = {
    [KIND_UNSUPPORTED] = {"an unsupported type"},
    [KIND_NULL] = {"null", "text"},
    [KIND_BOOL] = {"boolean", "boolean"},
    [KIND_INT] = {"integer", "bigint", 1 + 2 + 4 + 8},
    [KIND_UINT] = {"unsigned integer", "numeric(20,0)", 1 + 2 + 4 + 8},
    [KIND_FLOAT] = {"float", "double precision", 2 + 4 + 8},
    [KIND_DECIMAL] = {"decimal", "numeric", 4 + 8 + 16 + 32},
    [KIND_STRING] = {"string", "text", .has_offsets = true},
    [KIND_JSON] = {"JSON", "jsonb", .has_offsets = true},
    [KIND_BINARY] = {"binary", "bytea", .has_offsets = true},
    [KIND_FIXED_BINARY] = {"fixed-size binary", "bytea", ANY_WIDTH},
    [KIND_UUID] = {"uuid", "uuid", 16},
    [KIND_DATE] = {"date", "date", 4 + 8},
    [KIND_TIME] = {"time", "time", 4 + 8, .has_unit = true},
    [KIND_TIMESTAMP] = {"timestamp", "timestamp", 8, .has_unit = true},
    [KIND_TIMESTAMPTZ] = {"timestamp with a zone", "timestamptz", 8, .has_unit = true},
    [KIND_DURATION] = {"duration", "interval", 8, .has_unit = true},
    [KIND_INTERVAL] = {"interval", "interval", 4 + 8 + 16},
    [KIND_LIST] = {"list", "jsonb", .has_offsets = true},
    [KIND_MAP] = {"map", "jsonb", .has_offsets = true},
    [KIND_STRUCT] = {"struct", "jsonb"},
};

bool
arrow_buffer_grow(arrow_buffer *bytes, size_t size)
{
    size_t capacity = bytes->length + size + bytes->capacity / 2 + 256;
    char *data = NULL;

    if (!bytes->failed && size <= ARROW_MAX_BYTES && bytes->length + size <= ARROW_MAX_BYTES)
        data = realloc(bytes->data, capacity + HAUL_PADDING);
    bytes->failed = data == NULL;
    bytes->capacity = bytes->failed ? bytes->length : capacity;
    bytes->data = bytes->failed ? bytes->data : data;
    return !bytes->failed;
}

void
arrow_append(arrow_buffer *bytes, const void *data, size_t length)
{
    char *room = arrow_extend(bytes, length);

    if (room != NULL && length > 0)
        memcpy(room, data, length);
}

void
arrow_append_padded(arrow_buffer *bytes, const void *data, size_t length)
{
    arrow_append(bytes, data, length);
    arrow_append(bytes, &(uint64_t){0}, arrow_padded(length) - length);
}

void
arrow_append_field(arrow_buffer *schema, arrow_type type, const char *name)
{
    type.name_size = (uint32_t) strlen(name) + 1;
    arrow_append(schema, &type, sizeof(type));
    arrow_append_padded(schema, name, type.name_size);
}

/* Whether the kind is known, and the width and the scale are possible for it. */
static bool
is_valid_type(const arrow_type *type)
{
    uint32_t widths;

    if (type->kind >= KIND_COUNT || type->scale < -LARGEST_SCALE || type->scale > LARGEST_SCALE)
        return false;
    if (arrow_kinds[type->kind].has_unit &&
        (type->scale < 0 || type->scale > 9 || type->scale % 3 != 0))
        return false;
    widths = arrow_kinds[type->kind].widths;
    if (widths == 0)
        return type->width == 0;
    return widths == ANY_WIDTH ||
           ((type->width & widths) != 0 && (type->width & (type->width - 1)) == 0);
}

/*
 * Counts the fields that, with their descendants, exactly fill [field, end).  Returns -1 if a type
 * is invalid or has the wrong children: a list has one child, and a map has one child that is a
 * struct of at least two fields.
 */
static int64_t
count_siblings(const arrow_field *field, const arrow_field *end, int depth)
{
    int64_t count = 0;

    for (; field < end; field = arrow_sibling(field), count++)
    {
        arrow_kind kind = field->type.kind;
        int64_t children;

        if (depth > ARROW_MAX_DEPTH || !is_valid_type(&field->type) ||
            field->type.descendants >= end - field)
            return -1;
        children = count_siblings(field + 1, arrow_sibling(field), depth + 1);
        if (kind == KIND_STRUCT ? children < 0 : children != (kind >= KIND_LIST))
            return -1;
        if (kind == KIND_MAP &&
            (field[1].type.kind != KIND_STRUCT || field[1].type.descendants == 0 ||
             arrow_sibling(field + 2) == arrow_sibling(field)))
            return -1;
    }
    return count;
}

arrow_field *
arrow_read_schema(const char *data, size_t length, size_t *count)
{
    arrow_field *fields = calloc(length / sizeof(arrow_type) + 1, sizeof(arrow_field));
    size_t at = 0;

    for (*count = 0; fields != NULL && length - at >= sizeof(arrow_type); ++*count)
    {
        arrow_field *field = &fields[*count];
        size_t size;

        memcpy(&field->type, data + at, sizeof(arrow_type));
        field->name = data + at + sizeof(arrow_type);
        size = field->type.name_size;
        if (size == 0 || arrow_padded(size) > length - at - sizeof(arrow_type) ||
            field->name[size - 1] != '\0')
            break;
        at += sizeof(arrow_type) + arrow_padded(size);
    }
    if (fields != NULL && at == length && count_siblings(fields, fields + *count, 0) >= 0)
        return fields;
    free(fields);
    return NULL;
}

/* Whether a field's buffers have the sizes that its type and its number of values call for. */
static bool
has_valid_sizes(const arrow_type *type, const arrow_sizes *sizes)
{
    size_t length = sizes->length;
    size_t bitmap = (length + 7) / 8;

    if (type->kind == KIND_UNSUPPORTED ||
        (sizes->validity != 0 && (sizes->validity != bitmap || type->kind == KIND_NULL)))
        return false;
    if (arrow_kinds[type->kind].has_offsets)
        return sizes->offsets == (length + 1) * 4;
    return sizes->offsets == 0 &&
           sizes->data == (type->kind == KIND_BOOL ? bitmap : length * type->width);
}

/* Whether no offset of the field is less than the one before it. */
static bool
offsets_ascend(const arrow_field *field)
{
    bool descends = false;

    for (size_t row = 0; row < field->length; row++)
        descends |= arrow_offset(field, row) > arrow_offset(field, row + 1);
    return !descends;
}

/*
 * Whether each of the siblings in [field, end) has `length` values, and each of their descendants
 * has as many as its parent calls for.
 */
static bool
lengths_agree(const arrow_field *field, const arrow_field *end, size_t length)
{
    for (; field < end; field = arrow_sibling(field))
        if (field->length != length ||
            (field->type.descendants > 0 &&
             !lengths_agree(field + 1, arrow_sibling(field),
                            field->type.kind == KIND_STRUCT ? length
                                                            : arrow_offset(field, length))))
            return false;
    return true;
}

int64_t
arrow_read_batch(const char *data, size_t length, arrow_field *fields, size_t count,
                 bool check_offsets)
{
    size_t at = sizeof(uint64_t);
    uint64_t rows = length >= at ? arrow_unsigned(data, at, 0) : 0;

    if (rows == 0 || rows > ARROW_MAX_ROWS)
        return -1;
    for (arrow_field *field = fields; field < fields + count; field++)
    {
        arrow_sizes sizes;
        size_t offsets_at;
        size_t data_at;

        if (length - at < sizeof(sizes))
            return -1;
        memcpy(&sizes, data + at, sizeof(sizes));
        at += sizeof(sizes);
        offsets_at = at + arrow_padded(sizes.validity);
        data_at = offsets_at + arrow_padded(sizes.offsets);
        if (data_at + arrow_padded(sizes.data) > length || !has_valid_sizes(&field->type, &sizes))
            return -1;
        field->length = sizes.length;
        field->validity = sizes.validity > 0 ? data + at : NULL;
        field->offsets = data + offsets_at;
        field->data = data + data_at;
        at = data_at + arrow_padded(sizes.data);

        if (sizes.offsets > 0 &&
            ((field->type.descendants == 0 && arrow_offset(field, sizes.length) != sizes.data) ||
             (check_offsets && !offsets_ascend(field))))
            return -1;
    }
    return at == length && lengths_agree(fields, fields + count, rows) ? (int64_t) rows : -1;
}
