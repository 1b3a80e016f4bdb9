/*
 * list.c: converts Arrow's lists to PostgreSQL's arrays.
 *
 * The elements take their own route to cells.  Those are then put together in the array's binary
 * form, or in its text form if they are text.
 */
#include "route.h"

#include <stdlib.h>

#define MAX_DIMENSIONS 6

/* A binary array names its elements' type, by an OID that never changes.  width: of a word. */
static const struct
{
    uint32_t oid;
    uint32_t width;
} element_types[HAUL_TYPE_ARRAY] = {
    [HAUL_TYPE_BOOL] = {16, 1},          [HAUL_TYPE_BYTEA] = {17},
    [HAUL_TYPE_INT8] = {20, 8},          [HAUL_TYPE_INT2] = {21, 2},
    [HAUL_TYPE_INT4] = {23, 4},          [HAUL_TYPE_FLOAT4] = {700, 4},
    [HAUL_TYPE_FLOAT8] = {701, 8},       [HAUL_TYPE_DATE] = {1082, 4},
    [HAUL_TYPE_TIME] = {1083, 8},        [HAUL_TYPE_TIMESTAMP] = {1114, 8},
    [HAUL_TYPE_TIMESTAMPTZ] = {1184, 8}, [HAUL_TYPE_INTERVAL] = {1186},
    [HAUL_TYPE_NUMERIC] = {1700},        [HAUL_TYPE_UUID] = {2950},
};

/* The most elements that an array can have. */
#define MAX_ELEMENTS 134217727

typedef struct shape
{
    int dimensions; /* 0 if it is empty */
    size_t extents[MAX_DIMENSIONS];
    size_t first; /* of the elements, in their field */
    size_t count;
} shape;

static bool
measure(const arrow_route *route, const wire_field *field, size_t row, shape *shape,
        arrow_work *work)
{
    *shape = (struct shape){.first = row, .count = 1};
    for (; shape->dimensions < route->dimensions && shape->count > 0; field++)
    {
        size_t first = shape->first;
        size_t extent = wire_offset(field, first + 1) - wire_offset(field, first);

        if (shape->dimensions == MAX_DIMENSIONS)
            return arrow_refuse(work, "has too many dimensions");
        for (size_t i = first; i < first + shape->count; i++)
            if (wire_is_null(field, i) ||
                wire_offset(field, i + 1) - wire_offset(field, i) != extent)
                return arrow_refuse(work, "is too ragged");
        shape->extents[shape->dimensions++] = extent;
        shape->first = wire_offset(field, first);
        shape->count *= extent;
    }
    if (shape->count == 0)
        shape->dimensions = 0;
    return shape->count <= MAX_ELEMENTS || arrow_refuse(work, "is too long");
}

static void
append_network(wire_bytes *text, uint64_t value, size_t width)
{
    char *room = wire_extend(text, width);

    if (room != NULL)
        arrow_put_network(room, value, width);
}

static uint64_t
word_bits(haul_type type, const haul_cell *cell)
{
    float narrow = (float) cell->real;
    uint32_t bits;

    memcpy(&bits, &narrow, sizeof(bits));
    if (type == HAUL_TYPE_DATE && (cell->word == INT64_MAX || cell->word == INT64_MIN))
        return (uint64_t) (cell->word >> 32);
    return type == HAUL_TYPE_FLOAT4 ? bits : (uint64_t) cell->word;
}

static void
put_binary(const arrow_route *route, const shape *shape, const haul_cell *cells, wire_bytes *text)
{
    size_t width = element_types[route->type].width;
    bool has_nulls = false;

    for (size_t i = 0; i < shape->count; i++)
        has_nulls |= cells[i].state == HAUL_CELL_NULL;
    append_network(text, (uint64_t) shape->dimensions, 4);
    append_network(text, has_nulls, 4);
    append_network(text, element_types[route->type].oid, 4);
    for (int i = 0; i < shape->dimensions; i++)
    {
        append_network(text, shape->extents[i], 4);
        append_network(text, 1, 4);
    }
    for (const haul_cell *cell = cells; cell < cells + shape->count; cell++)
        if (cell->state == HAUL_CELL_NULL)
            append_network(text, UINT32_MAX, 4);
        else if (route->element_form == HAUL_FORM_WORD)
        {
            append_network(text, width, 4);
            append_network(text, word_bits(route->type, cell), width);
        }
        else
        {
            append_network(text, cell->length, 4);
            wire_append(text, cell->data, cell->length);
        }
}

static void
put_element(const haul_cell *cell, wire_bytes *text)
{
    size_t done = 0;

    if (cell->state == HAUL_CELL_NULL)
    {
        wire_append(text, "NULL", 4);
        return;
    }
    wire_append(text, "\"", 1);
    for (size_t i = 0; i < cell->length; i++)
        if (cell->data[i] == '"' || cell->data[i] == '\\')
        {
            wire_append(text, cell->data + done, i - done);
            wire_append(text, "\\", 1);
            done = i;
        }
    wire_append(text, cell->data + done, cell->length - done);
    wire_append(text, "\"", 1);
}

/* Returns the cell after those that it has used. */
static const haul_cell *
put_text(const shape *shape, int dimension, const haul_cell *cell, wire_bytes *text)
{
    wire_append(text, "{", 1);
    for (size_t i = 0; shape->count > 0 && i < shape->extents[dimension]; i++)
    {
        wire_append(text, ",", i > 0);
        if (dimension + 1 < shape->dimensions)
            cell = put_text(shape, dimension + 1, cell, text);
        else
            put_element(cell++, text);
    }
    wire_append(text, "}", 1);
    return cell;
}

static bool
convert_list(const arrow_route *route, const wire_field *field, size_t row, wire_bytes *scratch,
             haul_cell *cell, arrow_work *work)
{
    haul_cell *elements;
    shape shape;

    if (!measure(route, field, row, &shape, work))
        return route->skips && arrow_spell_refusal(field, row, cell, work);
    scratch->length = 0;
    if ((elements = (haul_cell *) wire_extend(scratch, shape.count * sizeof(haul_cell))) == NULL)
        return arrow_refuse(work, "is too long");
    if (route->run_elements(route, field + route->dimensions, shape.first, shape.count, elements,
                            work) < shape.count)
        return false;
    if (route->form == HAUL_FORM_TEXT)
        put_text(&shape, 0, elements, &work->text);
    else
        put_binary(route, &shape, elements, &work->text);
    return arrow_keep_text(work, cell);
}

size_t
arrow_run_array(const arrow_route *route, const wire_field *field, size_t from, size_t count,
                haul_cell *cells, arrow_work *work)
{
    wire_bytes scratch = {0};
    size_t done = 0;

    for (; done < count; done++)
        if (wire_is_null(field, from + done))
            cells[done] = (haul_cell){.state = HAUL_CELL_NULL};
        else if (!convert_list(route, field, from + done, &scratch, &cells[done], work))
            break;
    free(scratch.data);
    return done;
}
