/*
 * encode.c: lays a column of cells out as Arrow's buffers.
 *
 * A value that Arrow's type cannot hold is an error, never a wrapped or rounded one.  An array is
 * first split into cells for its elements, which are then laid out like any others.
 */
#include "encode.h"

#include <stdio.h>
#include <stdlib.h>

#include "number.h"
#include "support/array_literal.h"

/* A binary array starts with its dimensions, flags and type, then a length and a lower bound. */
#define ARRAY_HEADER 12
#define DIMENSION_HEADER 8

#define PROBLEM_NOT_A_LIST "an array with several dimensions or a lower bound other than 1"

/*
 * By the column's type: Arrow's type, and the form in which the host is to give the cells.  Types
 * that are not listed are written as their text, except for what choose_decimal() does for numeric.
 */
static const struct
{
    arrow_type type;
    haul_form form;
} targets[HAUL_TYPE_LIMIT] = {
    [HAUL_TYPE_BOOL] = {{KIND_BOOL}, HAUL_FORM_WORD},
    [HAUL_TYPE_INT2] = {{KIND_INT, 2}, HAUL_FORM_WORD},
    [HAUL_TYPE_INT4] = {{KIND_INT, 4}, HAUL_FORM_WORD},
    [HAUL_TYPE_INT8] = {{KIND_INT, 8}, HAUL_FORM_WORD},
    [HAUL_TYPE_FLOAT4] = {{KIND_FLOAT, 4}, HAUL_FORM_WORD},
    [HAUL_TYPE_FLOAT8] = {{KIND_FLOAT, 8}, HAUL_FORM_WORD},
    [HAUL_TYPE_DATE] = {{KIND_DATE, 4}, HAUL_FORM_WORD},
    [HAUL_TYPE_TIME] = {{KIND_TIME, 8, .scale = MICROSECOND_DIGITS}, HAUL_FORM_WORD},
    [HAUL_TYPE_TIMESTAMP] = {{KIND_TIMESTAMP, 8, .scale = MICROSECOND_DIGITS}, HAUL_FORM_WORD},
    [HAUL_TYPE_TIMESTAMPTZ] = {{KIND_TIMESTAMPTZ, 8, .scale = MICROSECOND_DIGITS}, HAUL_FORM_WORD},
    [HAUL_TYPE_UUID] = {{KIND_UUID, 16}, HAUL_FORM_BINARY},
    [HAUL_TYPE_BYTEA] = {{KIND_BINARY}, HAUL_FORM_BINARY},
    [HAUL_TYPE_JSON] = {{KIND_JSON}},
    [HAUL_TYPE_JSONB] = {{KIND_JSON}},
};

/* One call of arrow_encode_column(). */
typedef struct column_encoder
{
    const haul_host *host;
    const arrow_target *target;
    haul_buffer *out;
    const char *problem; /* what kind of value was refused; NULL when memory ran out */
} column_encoder;

/*
 * Makes the target a decimal, if the numeric has a precision and a scale that a decimal can hold.
 * Parquet needs a scale from 0 up to the precision, while numeric allows others, so the precision
 * and scale may be widened.
 */
static void
choose_decimal(arrow_target *target, int32_t typmod)
{
    int precision;
    int scale;

    if (!arrow_numeric_bounds(typmod, &precision, &scale))
        return;
    precision = scale < 0 ? precision - scale : precision > scale ? precision : scale;
    if (precision > DECIMAL256_DIGITS)
        return;
    target->type = (arrow_type){KIND_DECIMAL, precision > DECIMAL128_DIGITS ? 32 : 16, precision,
                                scale > 0 ? scale : 0};
    target->form = HAUL_FORM_BINARY;
}

/*
 * An array of a type that the host does not know is written as one text, since its elements might
 * be separated by something other than commas.
 */
arrow_target
arrow_target_for(haul_column *column)
{
    bool is_list = column->type == HAUL_TYPE_ARRAY && column->element_type != HAUL_TYPE_OTHER;
    haul_type type = is_list ? column->element_type : column->type;
    arrow_target target = {column, is_list, targets[type].type, targets[type].form};

    if (target.type.kind == KIND_UNSUPPORTED)
        target.type.kind = KIND_STRING;
    if (type == HAUL_TYPE_NUMERIC)
        choose_decimal(&target, column->typmod);
    column->form = is_list && target.form == HAUL_FORM_WORD ? HAUL_FORM_BINARY : target.form;
    return target;
}

/* Notes what kind of value cannot be written, and returns false. */
static bool
refuse(column_encoder *self, const char *problem)
{
    self->problem = problem;
    return false;
}

/*
 * Appends a field's sizes, its validity, and zeroed room for its offsets and `data` bytes.  Returns
 * where that room starts, or NULL with self->problem set.
 */
static char *
begin_field(column_encoder *self, const haul_cell *cells, size_t count, bool has_offsets,
            size_t data)
{
    size_t offsets = has_offsets ? 4 * (count + 1) : 0;
    arrow_sizes sizes = {(uint32_t) count, 0, (uint32_t) offsets, (uint32_t) data};
    uint32_t states = 0;
    size_t size;
    char *to;

    for (size_t i = 0; i < count; i++)
        states |= cells[i].state;
    if (states != HAUL_CELL_VALUE)
        sizes.validity = (uint32_t) (count + 7) / 8;
    size =
        sizeof(sizes) + arrow_padded(sizes.validity) + arrow_padded(offsets) + arrow_padded(data);
    self->problem = size > ARROW_MAX_BYTES ? "so much data in so few rows" : NULL;
    if (size > ARROW_MAX_BYTES || (to = self->host->reserve(self->out, size)) == NULL)
        return NULL;
    self->out->length += size;
    memset(to, 0, size);
    memcpy(to, &sizes, sizeof(sizes));
    to += sizeof(sizes);
    for (size_t i = 0; sizes.validity > 0 && i < count; i++)
        to[i / 8] = (char) (to[i / 8] | (cells[i].state != HAUL_CELL_NULL) << i % 8);
    return to + arrow_padded(sizes.validity);
}

/* Appends a field of strings or binary values: their offsets, then their bytes. */
static bool
put_strings(column_encoder *self, const haul_cell *cells, size_t count)
{
    size_t total = 0;
    uint32_t end = 0;
    char *offsets;
    char *data;

    for (size_t i = 0; i < count; i++)
        total += cells[i].state != HAUL_CELL_NULL ? cells[i].length : 0;
    if ((offsets = begin_field(self, cells, count, /* has_offsets = */ true, total)) == NULL)
        return false;
    data = offsets + arrow_padded(4 * (count + 1));
    for (size_t i = 0; i < count; i++)
    {
        size_t length = cells[i].state != HAUL_CELL_NULL ? cells[i].length : 0;

        if (length > 0)
            haul_copy_padded(data + end, cells[i].data, length);
        end += (uint32_t) length;
        memcpy(offsets + 4 * (i + 1), &end, 4);
    }
    return true;
}

/*
 * Moves a date or timestamp to Arrow's epoch, and returns false if it would overflow.  `largest`
 * and its negative stand for the infinities.
 */
haul_inline bool
shift_epoch(int64_t *value, int64_t epoch, int64_t largest)
{
    if (*value == INT64_MAX || *value == INT64_MIN)
        *value = *value > 0 ? largest : -largest;
    else if (*value < largest - epoch)
        *value += epoch;
    else
        return false;
    return true;
}

/* Writes one value of fixed width into its row of the data at `to`, or refuses the value. */
haul_inline bool
put_value(column_encoder *self, arrow_kind kind, size_t width, const haul_cell *cell, size_t row,
          char *to)
{
    int64_t word = cell->word;
    float narrow;

    switch (kind)
    {
        case KIND_BOOL:
            to[row / 8] = (char) (to[row / 8] | (word != 0) << row % 8);
            return true;
        case KIND_DECIMAL:
            return arrow_numeric_to_decimal(cell, &self->target->type, to + row * width) ||
                   refuse(self, "NaN, or any value outside the declared precision,");
        case KIND_UUID:
            memcpy(to + row * width, cell->data, width);
            return true;
        case KIND_FLOAT:
            narrow = (float) cell->real;
            memcpy(to + row * width, width == 4 ? (void *) &narrow : &word, width);
            return true;
        case KIND_DATE:
            (void) shift_epoch(&word, EPOCH_DAYS, INT32_MAX); /* every date fits */
            break;
        case KIND_TIME:
            if (word >= HAUL_MICROS_PER_DAY)
                return refuse(self, "the time 24:00:00");
            break;
        case KIND_TIMESTAMP:
            if (!shift_epoch(&word, EPOCH_MICROSECONDS, INT64_MAX))
                return refuse(self, "a timestamp after 294247-01-10");
            break;
        default:
            break;
    }
    memcpy(to + row * width, &word, width);
    return true;
}

/* Appends a field whose values have a fixed width. */
haul_inline bool
put_fixed(column_encoder *self, arrow_kind kind, size_t width, const haul_cell *cells, size_t count)
{
    char *to = begin_field(self, cells, count, /* has_offsets = */ false,
                           kind == KIND_BOOL ? (count + 7) / 8 : count * width);

    for (size_t i = 0; to != NULL && i < count; i++)
        if (cells[i].state != HAUL_CELL_NULL && !put_value(self, kind, width, &cells[i], i, to))
            return false;
    return to != NULL;
}

/*
 * Appends a field of the target's type.  Each case is inlined into a loop of its own, for one kind
 * and width.
 */
static bool
put_values(column_encoder *self, const haul_cell *cells, size_t count)
{
    size_t width = self->target->type.width;

    switch (self->target->type.kind)
    {
        case KIND_BOOL:
            return put_fixed(self, KIND_BOOL, 0, cells, count);
        case KIND_INT:
            return width == 8   ? put_fixed(self, KIND_INT, 8, cells, count)
                   : width == 4 ? put_fixed(self, KIND_INT, 4, cells, count)
                                : put_fixed(self, KIND_INT, 2, cells, count);
        case KIND_FLOAT:
            return width == 8 ? put_fixed(self, KIND_FLOAT, 8, cells, count)
                              : put_fixed(self, KIND_FLOAT, 4, cells, count);
        case KIND_DECIMAL:
            return put_fixed(self, KIND_DECIMAL, width, cells, count);
        case KIND_UUID:
            return put_fixed(self, KIND_UUID, 16, cells, count);
        case KIND_DATE:
            return put_fixed(self, KIND_DATE, 4, cells, count);
        case KIND_TIME:
            return put_fixed(self, KIND_TIME, 8, cells, count);
        case KIND_TIMESTAMP:
        case KIND_TIMESTAMPTZ:
            return put_fixed(self, KIND_TIMESTAMP, 8, cells, count);
        default:
            return put_strings(self, cells, count);
    }
}

/* Changes an element's cell, in place, from HAUL_FORM_BINARY to HAUL_FORM_WORD. */
static void
binary_to_word(const arrow_type *type, haul_cell *cell)
{
    int64_t word = haul_read_big_endian(cell->data, cell->length);
    float narrow;

    memcpy(&narrow, &word, sizeof(narrow));
    cell->word = word;
    if (type->kind == KIND_FLOAT && type->width == 4)
        cell->real = narrow;
    else if (type->kind == KIND_DATE && (word == INT32_MAX || word == INT32_MIN))
        cell->word = word > 0 ? INT64_MAX : INT64_MIN;
}

/* Appends a cell to `elements` for each element of an array in binary form; see array_send(). */
static bool
split_binary(column_encoder *self, const haul_cell *array, arrow_buffer *elements)
{
    int64_t dimensions = haul_read_big_endian(array->data, 4);

    if (dimensions == 0)
        return true;
    if (dimensions > 1 || haul_read_big_endian(array->data + ARRAY_HEADER + 4, 4) != 1)
        return refuse(self, PROBLEM_NOT_A_LIST);
    for (size_t at = ARRAY_HEADER + DIMENSION_HEADER; at < array->length;)
    {
        int64_t length = haul_read_big_endian(array->data + at, 4);
        haul_cell cell = {.state = HAUL_CELL_NULL};

        if (length >= 0)
            cell = (haul_cell){.data = array->data + at + 4, .length = (uint32_t) length};
        at += 4 + (size_t) cell.length;
        if (length >= 0 && self->target->form == HAUL_FORM_WORD)
            binary_to_word(&self->target->type, &cell);
        arrow_append(elements, &cell, sizeof(cell));
    }
    return true;
}

/*
 * Appends a cell to `elements` for each element of an array in text form.  Quoted elements are
 * copied to the arena.
 */
static bool
split_text(column_encoder *self, const haul_cell *array, haul_arena *arena, arrow_buffer *elements)
{
    const char *end = array->data + array->length - 1;
    char *to = haul_arena_take(arena, array->length);

    if (array->data[0] != '{' || array->data[1] == '{')
        return refuse(self, PROBLEM_NOT_A_LIST);
    if (to == NULL)
        return refuse(self, NULL);
    for (const char *at = array->data + 1; at < end; at++)
    {
        haul_cell cell;

        at = haul_array_read_printed(at, end, to, &cell);
        to += cell.length;
        arrow_append(elements, &cell, sizeof(cell));
    }
    return true;
}

/* Appends a column of arrays as two fields: the lists' offsets, and then all their elements. */
static bool
put_lists(column_encoder *self, const haul_cell *cells, size_t count, haul_arena *arena)
{
    char *offsets = begin_field(self, cells, count, /* has_offsets = */ true, /* data = */ 0);
    arrow_buffer elements = {0};
    uint32_t total = 0;
    bool good = offsets != NULL;

    for (size_t i = 0; good && i < count; i++)
    {
        if (cells[i].state != HAUL_CELL_NULL)
            good = self->target->form == HAUL_FORM_TEXT
                       ? split_text(self, &cells[i], arena, &elements)
                       : split_binary(self, &cells[i], &elements);
        total = (uint32_t) (elements.length / sizeof(haul_cell));
        memcpy(offsets + 4 * (i + 1), &total, 4);
    }
    good = good && !elements.failed && put_values(self, (const haul_cell *) elements.data, total);
    free(elements.data);
    return good;
}

bool
arrow_encode_column(const haul_host *host, const arrow_target *target, const haul_cell *cells,
                    size_t count, haul_arena *arena, haul_buffer *out, haul_error *error)
{
    column_encoder self = {host, target, out, NULL};

    if (target->is_list ? put_lists(&self, cells, count, arena) : put_values(&self, cells, count))
        return true;
    if (self.problem == NULL)
        return haul_out_of_memory(host, error);
    host->fail(error, HAUL_ERROR_DATA, "cannot write column \"%s\": %s has no %s form",
               target->column->name, self.problem, arrow_this_variant.title);
    (void) snprintf(error->hint, sizeof(error->hint),
                    "Copy from a query that casts the column to text.");
    return false;
}
