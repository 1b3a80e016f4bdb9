/*
 * list.c: converts Arrow's lists to PostgreSQL's arrays.
 *
 * The elements are converted to cells first.  Those are then put together in the array's binary
 * form, or in its text form if they are text.
 */
#include "convert.h"

#include "support/array_literal.h"

/* The server's MAXDIM. */
#define MAX_DIMENSIONS 6

/*
 * By the elements' type: the OID that a binary array names, which never changes for a built-in
 * type.  `width` is the size of the binary form, for the types whose cells come in HAUL_FORM_WORD.
 */
static const struct
{
    uint32_t oid;
    uint32_t width;
} element_types[HAUL_TYPE_LIMIT] = {
    [HAUL_TYPE_BOOL] = {16, 1},          [HAUL_TYPE_BYTEA] = {17},
    [HAUL_TYPE_INT8] = {20, 8},          [HAUL_TYPE_INT2] = {21, 2},
    [HAUL_TYPE_INT4] = {23, 4},          [HAUL_TYPE_FLOAT4] = {700, 4},
    [HAUL_TYPE_FLOAT8] = {701, 8},       [HAUL_TYPE_DATE] = {1082, 4},
    [HAUL_TYPE_TIME] = {1083, 8},        [HAUL_TYPE_TIMESTAMP] = {1114, 8},
    [HAUL_TYPE_TIMESTAMPTZ] = {1184, 8}, [HAUL_TYPE_INTERVAL] = {1186},
    [HAUL_TYPE_NUMERIC] = {1700},        [HAUL_TYPE_UUID] = {2950},
};

/* The most elements that an array can have: the server's MaxArraySize. */
#define MAX_ELEMENTS 134217727

/* The dimensions of one array, and where its elements are. */
typedef struct shape
{
    int dimensions; /* 0 if it is empty */
    size_t extents[MAX_DIMENSIONS];
    size_t first; /* the index of the first element in the elements' field */
    size_t count;
} shape;

/* Finds the shape of the nested lists in a row.  Refuses them unless they are rectangular. */
static bool
find_shape(const arrow_conversion *self, const arrow_field *field, size_t row, shape *shape,
           arrow_workspace *work)
{
    *shape = (struct shape){.first = row, .count = 1};
    for (; shape->dimensions < self->dimensions && shape->count > 0; field++)
    {
        size_t first = shape->first;
        size_t extent = arrow_offset(field, first + 1) - arrow_offset(field, first);

        if (shape->dimensions == MAX_DIMENSIONS)
            return arrow_refuse(work, "has too many dimensions");
        for (size_t i = first; i < first + shape->count; i++)
            if (arrow_is_null(field, i) ||
                arrow_offset(field, i + 1) - arrow_offset(field, i) != extent)
                return arrow_refuse(work, "is too ragged");
        shape->extents[shape->dimensions++] = extent;
        shape->first = arrow_offset(field, first);
        shape->count *= extent;
    }
    if (shape->count == 0)
        shape->dimensions = 0;
    return shape->count <= MAX_ELEMENTS || arrow_refuse(work, "is too long");
}

/* Appends a big-endian integer of that many bytes. */
static void
append_big_endian(arrow_buffer *text, uint64_t value, size_t width)
{
    char *room = arrow_extend(text, width);

    if (room != NULL)
        haul_write_big_endian(room, (int64_t) value, width);
}

/*
 * The binary form, as an integer, of a cell in HAUL_FORM_WORD.  A date's infinities and a real must
 * be narrowed to 32 bits.
 */
static uint64_t
word_bits(haul_type type, const haul_cell *cell)
{
    float narrow = (float) cell->real;

    if (type == HAUL_TYPE_DATE && (cell->word == INT64_MAX || cell->word == INT64_MIN))
        return (uint64_t) (cell->word >> 32);
    return type == HAUL_TYPE_FLOAT4 ? haul_read32(&narrow) : (uint64_t) cell->word;
}

/* Appends the array's binary form, as array_recv() reads it.  Every lower bound is 1. */
static void
put_binary(const arrow_conversion *self, const shape *shape, const haul_cell *cells,
           arrow_buffer *text)
{
    size_t width = element_types[self->type].width;
    bool has_nulls = false;

    for (size_t i = 0; i < shape->count; i++)
        has_nulls |= cells[i].state == HAUL_CELL_NULL;
    append_big_endian(text, (uint64_t) shape->dimensions, 4);
    append_big_endian(text, has_nulls, 4);
    append_big_endian(text, element_types[self->type].oid, 4);
    for (int i = 0; i < shape->dimensions; i++)
    {
        append_big_endian(text, shape->extents[i], 4);
        append_big_endian(text, 1, 4);
    }
    for (const haul_cell *cell = cells; cell < cells + shape->count; cell++)
        if (cell->state == HAUL_CELL_NULL)
            append_big_endian(text, UINT32_MAX, 4);
        else if (self->element_form == HAUL_FORM_WORD)
        {
            append_big_endian(text, width, 4);
            append_big_endian(text, word_bits(self->type, cell), width);
        }
        else
        {
            append_big_endian(text, cell->length, 4);
            arrow_append(text, cell->data, cell->length);
        }
}

/* Appends an element of the text form: NULL, or its text in quotes. */
static void
put_element(const haul_cell *cell, arrow_buffer *text)
{
    size_t size = 2 + (size_t) cell->length;
    char *room;

    for (size_t i = 0; i < cell->length; i++)
        size += cell->data[i] == '"' || cell->data[i] == '\\';
    if (cell->state == HAUL_CELL_NULL)
        arrow_append(text, "NULL", 4);
    else if ((room = arrow_extend(text, size)) != NULL)
        haul_array_quote(room, cell->data, cell->length);
}

/* Appends one dimension of the text form, and returns the cell after those that it has used. */
static const haul_cell *
put_text(const shape *shape, int dimension, const haul_cell *cell, arrow_buffer *text)
{
    arrow_append(text, "{", 1);
    for (size_t i = 0; shape->count > 0 && i < shape->extents[dimension]; i++)
    {
        /* The comma has a length of 0 before the first item. */
        arrow_append(text, ",", i > 0);
        if (dimension + 1 < shape->dimensions)
            cell = put_text(shape, dimension + 1, cell, text);
        else
            put_element(cell++, text);
    }
    arrow_append(text, "}", 1);
    return cell;
}

bool
arrow_list_to_array(const arrow_conversion *self, const arrow_field *field, size_t row,
                    haul_cell *cell, arrow_workspace *work)
{
    haul_cell *elements;
    shape shape;

    if (!find_shape(self, field, row, &shape, work))
        return self->skips_rows && arrow_refusal_to_text(field, row, cell, work);
    work->elements.length = 0;
    work->elements.failed = false; /* an earlier column may have had a list that was too long */
    elements = (haul_cell *) arrow_extend(&work->elements, shape.count * sizeof(haul_cell));
    if (elements == NULL)
        return arrow_refuse(work, "is too long");
    if (self->convert_elements(self, field + self->dimensions, shape.first, shape.count, elements,
                               work) < shape.count)
        return false;
    if (self->form == HAUL_FORM_TEXT)
        put_text(&shape, 0, elements, &work->text);
    else
        put_binary(self, &shape, elements, &work->text);
    return arrow_keep_text(work, cell);
}
