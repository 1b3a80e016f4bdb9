/*
 * convert.c: converts Arrow's scalar values to cells, and chooses how for each column.
 *
 * CONVERTER(name) defines a function for one value that is not null, which fills in the cell or
 * returns false through arrow_refuse().  "Gives X" in its comment means that the cell gets X.  The
 * macro also defines convert_name(), a loop over a column that inlines the function.  The table at
 * the end says which loop serves each pair of types.
 */
#include "convert.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "number.h"

/* The server's first timestamp, 4714-11-24 BC. */
#define FIRST_TIMESTAMP (HAUL_EARLIEST_DAY * HAUL_MICROS_PER_DAY)

/* Reasons for arrow_refuse(), which follow "the value" in the message. */
#define OUT_OF_RANGE "is out of range"
#define INEXACT "has too many digits"

/* Converts the field's value in that row, which is not null.  Returns false if it is refused. */
typedef bool value_converter(const arrow_conversion *self, const arrow_field *field, size_t row,
                             haul_cell *cell, arrow_workspace *work);

/*
 * The body of every arrow_converter.  Unless may_nest is set, it works on copies of the conversion
 * and the field, so that the compiler can keep them in registers while cells are stored.  A field
 * that may have children cannot be copied, because they are found at field + 1.
 */
haul_inline size_t
convert_rows(value_converter convert, bool may_nest, const arrow_conversion *self,
             const arrow_field *field, size_t from, size_t count, haul_cell *cells,
             arrow_workspace *work)
{
    const arrow_conversion conversion = *self;
    const arrow_field copy = *field;

    for (size_t i = 0; i < count; i++)
    {
        cells[i] = (haul_cell){.state = HAUL_CELL_VALUE};
        if (may_nest ? arrow_is_null(field, from + i)
                     : copy.validity != NULL && !arrow_bit(copy.validity, from + i))
            cells[i].state = HAUL_CELL_NULL;
        else if (!convert(may_nest ? self : &conversion, may_nest ? field : &copy, from + i,
                          &cells[i], work))
            return i;
    }
    return count;
}

/* Defines the arrow_converter `name`, which calls a value_converter for each row. */
#define COLUMN_CONVERTER(name, convert, may_nest)                                                  \
    static size_t name(const arrow_conversion *self, const arrow_field *field, size_t from,        \
                       size_t count, haul_cell *cells, arrow_workspace *work)                      \
    {                                                                                              \
        return convert_rows(convert, may_nest, self, field, from, count, cells, work);             \
    }

#define CONVERTER(name)                                                                            \
    haul_inline value_converter name;                                                              \
    COLUMN_CONVERTER(convert_##name, name, false)                                                  \
    haul_inline bool name(const arrow_conversion *self, const arrow_field *field, size_t row,      \
                          haul_cell *cell, arrow_workspace *work)

/* ---- Numbers ---- */

CONVERTER(boolean)
{
    cell->word = arrow_bit(field->data, row);
    return true;
}

/* Reads a signed or unsigned integer.  Returns false if it does not fit in 64 signed bits. */
haul_inline bool
get_integer(const arrow_field *field, size_t row, int64_t *value)
{
    if (field->type.kind != KIND_UINT)
        *value = arrow_signed(field->data, field->type.width, row);
    else if ((*value = (int64_t) arrow_unsigned(field->data, field->type.width, row)) < 0)
        return false;
    return true;
}

/* Whether the value is in the range of `type`, which is smallint, integer or bigint. */
haul_inline bool
fits_integer(haul_type type, int64_t value)
{
    return type == HAUL_TYPE_INT8 ||
           value == (type == HAUL_TYPE_INT4 ? (int32_t) value : (int16_t) value);
}

CONVERTER(integer)
{
    return (get_integer(field, row, &cell->word) && fits_integer(self->type, cell->word)) ||
           arrow_refuse(work, OUT_OF_RANGE);
}

CONVERTER(integer_as_float)
{
    __int128 value = field->type.kind == KIND_UINT
                         ? (__int128) arrow_unsigned(field->data, field->type.width, row)
                         : arrow_signed(field->data, field->type.width, row);

    cell->real = self->type == HAUL_TYPE_FLOAT4 ? (float) value : (double) value;
    return (__int128) cell->real == value || arrow_refuse(work, INEXACT);
}

CONVERTER(real)
{
    cell->real = arrow_float_of(field, row);
    return self->type == HAUL_TYPE_FLOAT8 || (float) cell->real == cell->real ||
           isnan(cell->real) || arrow_refuse(work, INEXACT);
}

CONVERTER(float_as_integer)
{
    double value = arrow_float_of(field, row);

    if (!(value >= -0x1p63 && value < 0x1p63) || !fits_integer(self->type, (int64_t) value))
        return arrow_refuse(work, OUT_OF_RANGE);
    cell->word = (int64_t) value;
    return (double) cell->word == value || arrow_refuse(work, INEXACT);
}

/*
 * Gives a float's text, unless the column's scale would round it.  A float stands for the shortest
 * decimal that reads back as the float.
 */
CONVERTER(float_as_numeric)
{
    const char *point;
    const char *exponent;
    long scale = 0;

    arrow_print_text(field, row, work);
    arrow_append(&work->text, "", 1);
    if (!arrow_keep_text(work, cell))
        return false;
    cell->length--;
    point = strchr(cell->data, '.');
    exponent = strchrnul(cell->data, 'e');
    if (point != NULL)
        scale = exponent - point - 1;
    for (const char *last = exponent - 1; last > cell->data && *last == '0'; last--)
        scale--;
    if (*exponent != '\0')
        scale -= strtol_l(exponent + 1, NULL, 10, work->c_locale);
    return scale <= self->scale || arrow_float_of(field, row) == 0 || arrow_refuse(work, INEXACT);
}

/*
 * Gives a numeric in HAUL_FORM_WORD, with its scale in the cell's length.  This is for types of at
 * most 18 digits whose scale the column keeps.  The upper half of a 128-bit decimal must be nothing
 * but the sign.
 */
CONVERTER(small_numeric)
{
    size_t words = field->type.width / 8;

    cell->length = (uint32_t) field->type.scale;
    if (words <= 1)
        return get_integer(field, row, &cell->word);
    cell->word = arrow_signed(field->data, 8, row * words);
    return arrow_signed(field->data, 8, row * words + 1) == cell->word >> 63 ||
           arrow_refuse(work, OUT_OF_RANGE);
}

/* Gives numeric's binary form, unless the column's scale would round the value. */
CONVERTER(numeric)
{
    char *room = haul_arena_reserve(work->arena, NUMERIC_BYTES);
    arrow_number number;

    if (room == NULL)
        return arrow_refuse(work, NULL);
    arrow_number_of(field, row, &number);
    if (arrow_number_needed_scale(&number) > self->scale)
        return arrow_refuse(work, INEXACT);
    work->arena->next = arrow_number_to_numeric(&number, room);
    *cell = (haul_cell){.data = room, .length = (uint32_t) (work->arena->next - room)};
    return true;
}

CONVERTER(decimal_as_integer)
{
    arrow_number number;
    __int128 value = 0;

    arrow_number_of(field, row, &number);
    if (arrow_number_needed_scale(&number) > 0)
        return arrow_refuse(work, INEXACT);
    for (int i = 0; i < number.count - number.scale && value <= INT64_MAX; i++)
        value = value * 10 + (i < number.count ? number.digits[i] - '0' : 0);
    value = number.negative ? -value : value;
    cell->word = (int64_t) value;
    return (number.count == 0 || (number.count - number.scale <= 19 && cell->word == value &&
                                  fits_integer(self->type, cell->word))) ||
           arrow_refuse(work, OUT_OF_RANGE);
}

/* ---- Times ---- */

/*
 * Converts ticks of 10^-scale seconds to microseconds, rounding down.  The result has 128 bits, so
 * that the caller can see that it is out of range.
 */
haul_inline __int128
microseconds(int64_t ticks, int scale)
{
    return scale == 9 ? arrow_floor_divide(ticks, 1000)
                      : (__int128) ticks * (int64_t) haul_powers_of_ten[6 - scale];
}

/*
 * Sets the cell to infinity if `infinity` is 1, to -infinity if it is -1, and otherwise to `value`.
 * Refuses a finite value outside [first, end).
 */
haul_inline bool
set_time(haul_cell *cell, int infinity, __int128 value, int64_t first, int64_t end,
         arrow_workspace *work)
{
    cell->word = infinity == 0 ? (int64_t) value : infinity > 0 ? INT64_MAX : INT64_MIN;
    return infinity != 0 || (value >= first && value < end) || arrow_refuse(work, OUT_OF_RANGE);
}

CONVERTER(date)
{
    int64_t stored = arrow_signed(field->data, field->type.width, row);
    int64_t days = field->type.width == 4
                       ? stored
                       : arrow_floor_divide(stored, HAUL_SECONDS_PER_DAY * INT64_C(1000));
    int infinity = arrow_infinity(&field->type, stored);

    if (self->type == HAUL_TYPE_DATE)
        return set_time(cell, infinity, days - EPOCH_DAYS, HAUL_EARLIEST_DAY, HAUL_END_OF_DATES,
                        work);
    return set_time(cell, infinity, (__int128) (days - EPOCH_DAYS) * HAUL_MICROS_PER_DAY,
                    FIRST_TIMESTAMP, HAUL_END_OF_TIMESTAMPS, work);
}

CONVERTER(time_of_day)
{
    int64_t stored = arrow_signed(field->data, field->type.width, row);

    return set_time(cell, /* infinity = */ 0, microseconds(stored, field->type.scale),
                    /* first = */ 0, HAUL_MICROS_PER_DAY + 1, work);
}

CONVERTER(timestamp)
{
    int64_t stored = arrow_signed(field->data, 8, row);

    return set_time(cell, arrow_infinity(&field->type, stored),
                    microseconds(stored, field->type.scale) - EPOCH_MICROSECONDS, FIRST_TIMESTAMP,
                    HAUL_END_OF_TIMESTAMPS, work);
}

/* Gives interval's binary form: microseconds, days and months, as interval_recv() reads them. */
CONVERTER(interval)
{
    arrow_interval value = arrow_interval_of(field, row);
    __int128 time = microseconds(value.ticks, value.scale);
    char *room = haul_arena_take(work->arena, 16);

    if (room == NULL || time != (int64_t) time)
        return arrow_refuse(work, room != NULL ? OUT_OF_RANGE : NULL);
    *cell = (haul_cell){.data = room, .length = 16};
    room = haul_write_big_endian(room, (int64_t) time, 8);
    room = haul_write_big_endian(room, value.days, 4);
    haul_write_big_endian(room, value.months, 4);
    return true;
}

/* ---- Bytes and text ---- */

CONVERTER(bytes)
{
    *cell = arrow_bytes_of(field, row);
    return true;
}

/* Gives a value of any kind as JSON if the column is json or jsonb, and otherwise as text. */
haul_inline bool
print_value(const arrow_conversion *self, const arrow_field *field, size_t row, haul_cell *cell,
            arrow_workspace *work)
{
    bool as_json = self->type == HAUL_TYPE_JSON || self->type == HAUL_TYPE_JSONB;

    (as_json ? arrow_print_json : arrow_print_text)(field, row, work);
    return arrow_keep_text(work, cell);
}

COLUMN_CONVERTER(convert_by_printing, print_value, /* may_nest = */ true)
COLUMN_CONVERTER(convert_lists, arrow_list_to_array, /* may_nest = */ true)
COLUMN_CONVERTER(convert_vectors, arrow_list_to_vector, /* may_nest = */ true)
COLUMN_CONVERTER(convert_to_text, arrow_value_to_text, /* may_nest = */ true)

/* ---- The choice ---- */

/* Sets of Arrow's kinds, and of the columns' types. */
#define FROM(kind) (1U << KIND_##kind)
#define FROM_INTEGER (FROM(INT) | FROM(UINT))
#define FROM_BINARY (FROM(BINARY) | FROM(FIXED_BINARY))
#define FROM_ANY (~FROM(UNSUPPORTED))

#define TO(type) (1U << HAUL_TYPE_##type)
#define TO_INTEGER (TO(INT2) | TO(INT4) | TO(INT8))
#define TO_FLOAT (TO(FLOAT4) | TO(FLOAT8))
#define TO_TEXT (TO(TEXT) | TO(VARCHAR) | TO(BPCHAR))
#define TO_ANY (~0U)

/*
 * The conversions, of which the first that fits is used.  `from` is a set of the field's kinds, and
 * `to` a set of the column's types.  `width` is the width that the field must have, or 0 for any.
 */
static const struct
{
    unsigned from;
    unsigned to;
    arrow_converter convert;
    haul_form form;
    uint32_t width;
} conversions[] = {
    {FROM(BOOL), TO(BOOL), convert_boolean, HAUL_FORM_WORD},
    {FROM_INTEGER, TO_INTEGER, convert_integer, HAUL_FORM_WORD},
    {FROM_INTEGER, TO_FLOAT, convert_integer_as_float, HAUL_FORM_WORD},
    {FROM_INTEGER | FROM(DECIMAL), TO(NUMERIC), convert_numeric, HAUL_FORM_BINARY},
    {FROM(DECIMAL), TO_INTEGER, convert_decimal_as_integer, HAUL_FORM_WORD},
    {FROM(FLOAT), TO_FLOAT, convert_real, HAUL_FORM_WORD},
    {FROM(FLOAT), TO_INTEGER, convert_float_as_integer, HAUL_FORM_WORD},
    {FROM(FLOAT), TO(NUMERIC), convert_float_as_numeric, HAUL_FORM_TEXT},
    {FROM(DATE), TO(DATE) | TO(TIMESTAMP) | TO(TIMESTAMPTZ), convert_date, HAUL_FORM_WORD},
    {FROM(TIME), TO(TIME), convert_time_of_day, HAUL_FORM_WORD},
    {FROM(TIMESTAMP) | FROM(TIMESTAMPTZ), TO(TIMESTAMP) | TO(TIMESTAMPTZ), convert_timestamp,
     HAUL_FORM_WORD},
    {FROM(DURATION) | FROM(INTERVAL), TO(INTERVAL), convert_interval, HAUL_FORM_BINARY},
    {FROM(FIXED_BINARY), TO(INTERVAL), convert_interval, HAUL_FORM_BINARY, 12},
    {FROM(UUID) | FROM(FIXED_BINARY), TO(UUID), convert_bytes, HAUL_FORM_BINARY, 16},
    {FROM_BINARY | FROM(UUID), TO(BYTEA), convert_bytes, HAUL_FORM_BINARY},
    {FROM_BINARY, TO_TEXT, convert_bytes, HAUL_FORM_TEXT},
    {FROM(STRING) | FROM(JSON), TO_ANY, convert_bytes, HAUL_FORM_TEXT},
    {FROM(NULL), TO_ANY, convert_by_printing, HAUL_FORM_TEXT},
    {FROM_ANY, TO_TEXT | TO(JSON) | TO(JSONB) | TO(OTHER), convert_by_printing, HAUL_FORM_TEXT},
};

/*
 * Sets the converter and the form from conversions[], for self->type, or returns false if no entry
 * fits.  If the host skips bad rows, the converter is wrapped so that it gives text, unless it
 * gives text already and refuses no value: see to_text.c.
 */
static bool
find_scalar_conversion(arrow_conversion *self, const arrow_type *type)
{
    for (size_t i = 0; i < haul_lengthof(conversions); i++)
        if ((conversions[i].from >> type->kind & 1) && (conversions[i].to >> self->type & 1) &&
            (conversions[i].width == 0 || conversions[i].width == type->width))
        {
            self->convert = conversions[i].convert;
            self->form = conversions[i].form;
            if (self->skips_rows &&
                (self->form != HAUL_FORM_TEXT || self->convert == convert_float_as_numeric))
            {
                self->convert_exactly = self->convert;
                self->convert = convert_to_text;
                self->form = HAUL_FORM_TEXT;
            }
            return true;
        }
    return false;
}

/*
 * Chooses the conversion of a list into an array.  Each level of lists is a dimension, except that
 * in an array of json or jsonb the inner lists are elements.
 */
static bool
find_array_conversion(arrow_conversion *self, const arrow_field *field)
{
    bool of_json = self->type == HAUL_TYPE_JSON || self->type == HAUL_TYPE_JSONB;

    do
        self->dimensions++;
    while (field[self->dimensions].type.kind == KIND_LIST && !of_json);
    if (!find_scalar_conversion(self, &field[self->dimensions].type))
        return false;
    self->convert_elements = self->convert;
    self->element_form = self->form;
    self->convert = convert_lists;
    self->form = self->form == HAUL_FORM_TEXT ? HAUL_FORM_TEXT : HAUL_FORM_BINARY;
    return true;
}

/* Whether every value of an integer or decimal type fits in a cell's word. */
static bool
is_small_number(const arrow_type *type)
{
    if (type->kind == KIND_DECIMAL)
        return type->precision <= 18 && type->width <= 16 && type->scale >= 0 && type->scale <= 18;
    return type->scale == 0 && (type->kind == KIND_INT || type->width < 8);
}

/* Whether the field has lists of floats, and the column is one of pgvector's. */
static bool
is_list_for_vector(const arrow_field *field, const haul_column *column)
{
    return column->type == HAUL_TYPE_OTHER &&
           (column->vector_width == 2 || column->vector_width == 4) &&
           field->type.kind == KIND_LIST && field[1].type.kind == KIND_FLOAT;
}

bool
arrow_find_conversion(arrow_conversion *self, const arrow_field *field, const haul_column *column,
                      bool skips_rows)
{
    bool is_array = column->type == HAUL_TYPE_ARRAY && field->type.kind == KIND_LIST;
    int precision;

    *self = (arrow_conversion){.type = is_array ? column->element_type : column->type,
                               .scale = INT_MAX,
                               .skips_rows = skips_rows};
    if (self->type == HAUL_TYPE_NUMERIC)
        (void) arrow_numeric_bounds(column->typmod, &precision, &self->scale);
    if (is_array)
        return find_array_conversion(self, field);
    if (is_list_for_vector(field, column) && !skips_rows)
    {
        self->convert = convert_vectors;
        self->form = HAUL_FORM_BINARY;
        self->vector_width = column->vector_width;
        return true;
    }
    if (!find_scalar_conversion(self, &field->type))
        return false;
    if (self->convert == convert_numeric && is_small_number(&field->type) &&
        field->type.scale <= self->scale)
    {
        self->convert = convert_small_numeric;
        self->form = HAUL_FORM_WORD;
    }
    return true;
}
