/*
 * route.c: converts Arrow's scalar values to cells, and chooses how for each column.
 *
 * A converter handles one value that is not null.  RUN() makes a loop over a column of it.
 */
#include "route.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "number.h"

/* PostgreSQL's ranges, from its epoch: 4714-11-24 BC up to the years 5874898 and 294277. */
#define FIRST_DATE (-2451545)
#define END_DATE 2145031949
#define FIRST_TIMESTAMP (FIRST_DATE * DAY_MICROSECONDS)
#define END_TIMESTAMP INT64_C(9223371331200000000)

#define OUT_OF_RANGE "is out of range"
#define INEXACT "has too many digits"

#define CONVERTER(name)                                                                            \
    wire_inline bool name(const arrow_route *route, const wire_field *field, size_t row,           \
                          haul_cell *cell, arrow_work *work)

typedef bool (*converter)(const arrow_route *, const wire_field *, size_t, haul_cell *,
                          arrow_work *);

/* Working on copies lets the compiler keep them in registers while cells are stored. */
wire_inline size_t
convert_rows(converter convert, arrow_route route, wire_field field, size_t from, size_t count,
             haul_cell *cells, arrow_work *work)
{
    for (size_t i = 0; i < count; i++)
    {
        cells[i] = (haul_cell){.state = HAUL_CELL_VALUE};
        if (field.validity != NULL && !wire_bit(field.validity, from + i))
            cells[i].state = HAUL_CELL_NULL;
        else if (!convert(&route, &field, from + i, &cells[i], work))
            return i;
    }
    return count;
}

#define RUN(name)                                                                                  \
    static size_t run_##name(const arrow_route *route, const wire_field *field, size_t from,       \
                             size_t count, haul_cell *cells, arrow_work *work)                     \
    {                                                                                              \
        return convert_rows(name, *route, *field, from, count, cells, work);                       \
    }

bool
arrow_keep_text(arrow_work *work, haul_cell *cell)
{
    size_t length = work->text.length;
    bool whole = !work->text.failed;
    char *copy = whole ? haul_arena_take(work->arena, length) : NULL;

    work->text.length = 0;
    work->text.failed = false;
    if (copy == NULL)
        return arrow_refuse(work, whole ? NULL : "is too long");
    if (length > 0)
        memcpy(copy, work->text.data, length);
    *cell = (haul_cell){.data = copy, .length = (uint32_t) length};
    return true;
}

/* ---- Numbers ---- */

CONVERTER(boolean)
{
    cell->word = wire_bit(field->data, row);
    return true;
}

/* Takes a value of either signedness if it fits in 64 signed bits. */
wire_inline bool
get_integer(const wire_field *field, size_t row, int64_t *value)
{
    if (field->type.kind != WIRE_UINT)
        *value = wire_integer(field->data, field->type.width, row);
    else if ((*value = (int64_t) wire_unsigned(field->data, field->type.width, row)) < 0)
        return false;
    return true;
}

wire_inline bool
fits_integer(haul_type type, int64_t value)
{
    return type == HAUL_TYPE_INT8 ||
           value == (type == HAUL_TYPE_INT4 ? (int32_t) value : (int16_t) value);
}

CONVERTER(integer)
{
    return (get_integer(field, row, &cell->word) && fits_integer(route->type, cell->word)) ||
           arrow_refuse(work, OUT_OF_RANGE);
}

CONVERTER(integer_as_float)
{
    __int128 value = field->type.kind == WIRE_UINT
                         ? (__int128) wire_unsigned(field->data, field->type.width, row)
                         : wire_integer(field->data, field->type.width, row);

    cell->real = route->type == HAUL_TYPE_FLOAT4 ? (float) value : (double) value;
    return (__int128) cell->real == value || arrow_refuse(work, INEXACT);
}

CONVERTER(real)
{
    cell->real = arrow_float(field, row);
    return route->type == HAUL_TYPE_FLOAT8 || (float) cell->real == cell->real ||
           isnan(cell->real) || arrow_refuse(work, INEXACT);
}

CONVERTER(float_as_integer)
{
    double value = arrow_float(field, row);

    if (!(value >= -0x1p63 && value < 0x1p63) || !fits_integer(route->type, (int64_t) value))
        return arrow_refuse(work, OUT_OF_RANGE);
    cell->word = (int64_t) value;
    return (double) cell->word == value || arrow_refuse(work, INEXACT);
}

/* A float stands for the shortest decimal that reads back as it. */
CONVERTER(float_as_numeric)
{
    const char *point;
    const char *exponent;
    long scale = 0;

    arrow_render_text(field, row, work);
    wire_append(&work->text, "", 1);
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
    return scale <= route->scale || arrow_float(field, row) == 0 || arrow_refuse(work, INEXACT);
}

/* For types of at most 18 digits, none of them more than the column keeps. */
CONVERTER(small_numeric)
{
    size_t words = field->type.width / 8;

    cell->length = (uint32_t) field->type.scale;
    if (words <= 1)
        return get_integer(field, row, &cell->word);
    cell->word = wire_integer(field->data, 8, row * words);
    return wire_integer(field->data, 8, row * words + 1) == cell->word >> 63 ||
           arrow_refuse(work, OUT_OF_RANGE);
}

CONVERTER(numeric)
{
    char *room = haul_arena_reserve(work->arena, NUMERIC_BYTES);
    arrow_number number;

    if (room == NULL)
        return arrow_refuse(work, NULL);
    arrow_number_of(field, row, &number);
    if (arrow_number_needed_scale(&number) > route->scale)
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
                                  fits_integer(route->type, cell->word))) ||
           arrow_refuse(work, OUT_OF_RANGE);
}

/* ---- Times ---- */

/* Rounds down.  The result is wide, so that the caller can see it out of range. */
wire_inline __int128
microseconds(int64_t ticks, int scale)
{
    return scale == 9 ? arrow_floor_divide(ticks, 1000)
                      : (__int128) ticks * arrow_powers_of_ten[6 - scale];
}

wire_inline bool
set_time(haul_cell *cell, int infinity, __int128 value, int64_t first, int64_t end,
         arrow_work *work)
{
    cell->word = infinity == 0 ? (int64_t) value : infinity > 0 ? INT64_MAX : INT64_MIN;
    return infinity != 0 || (value >= first && value < end) || arrow_refuse(work, OUT_OF_RANGE);
}

CONVERTER(date)
{
    int64_t stored = wire_integer(field->data, field->type.width, row);
    int64_t days = field->type.width == 4 ? stored : arrow_floor_divide(stored, 86400000);
    int infinity = arrow_infinity(&field->type, stored);

    if (route->type == HAUL_TYPE_DATE)
        return set_time(cell, infinity, days - EPOCH_DAYS, FIRST_DATE, END_DATE, work);
    return set_time(cell, infinity, (__int128) (days - EPOCH_DAYS) * DAY_MICROSECONDS,
                    FIRST_TIMESTAMP, END_TIMESTAMP, work);
}

CONVERTER(time_of_day)
{
    int64_t stored = wire_integer(field->data, field->type.width, row);

    return set_time(cell, 0, microseconds(stored, field->type.scale), 0, DAY_MICROSECONDS + 1,
                    work);
}

CONVERTER(timestamp)
{
    int64_t stored = wire_integer(field->data, 8, row);

    return set_time(cell, arrow_infinity(&field->type, stored),
                    microseconds(stored, field->type.scale) - EPOCH_MICROSECONDS, FIRST_TIMESTAMP,
                    END_TIMESTAMP, work);
}

CONVERTER(interval)
{
    arrow_interval value = arrow_interval_of(field, row);
    __int128 time = microseconds(value.ticks, value.scale);
    char *room = haul_arena_take(work->arena, 16);

    if (room == NULL || time != (int64_t) time)
        return arrow_refuse(work, room != NULL ? OUT_OF_RANGE : NULL);
    *cell = (haul_cell){.data = room, .length = 16};
    room = arrow_put_network(room, (uint64_t) time, 8);
    room = arrow_put_network(room, (uint64_t) value.days, 4);
    arrow_put_network(room, (uint64_t) value.months, 4);
    return true;
}

/* ---- Bytes and text ---- */

CONVERTER(bytes)
{
    *cell = arrow_bytes(field, row);
    return true;
}

RUN(boolean)
RUN(integer)
RUN(integer_as_float)
RUN(real)
RUN(float_as_integer)
RUN(float_as_numeric)
RUN(small_numeric)
RUN(numeric)
RUN(decimal_as_integer)
RUN(date)
RUN(time_of_day)
RUN(timestamp)
RUN(interval)
RUN(bytes)

/* The field is not copied here, since its children must follow it. */
static size_t
run_rendered(const arrow_route *route, const wire_field *field, size_t from, size_t count,
             haul_cell *cells, arrow_work *work)
{
    bool as_json = route->type == HAUL_TYPE_JSON || route->type == HAUL_TYPE_JSONB;

    for (size_t i = 0; i < count; i++)
    {
        cells[i] = (haul_cell){.state = HAUL_CELL_NULL};
        if (wire_is_null(field, from + i))
            continue;
        (as_json ? arrow_render_json : arrow_render_text)(field, from + i, work);
        if (!arrow_keep_text(work, &cells[i]))
            return i;
    }
    return count;
}

/* ---- The choice ---- */

#define FROM(kind) (1U << WIRE_##kind)
#define FROM_INTEGER (FROM(INT) | FROM(UINT))
#define FROM_BINARY (FROM(BINARY) | FROM(FIXED_BINARY))
#define FROM_ANY (~FROM(UNSUPPORTED))

#define TO(type) (1U << HAUL_TYPE_##type)
#define TO_INTEGER (TO(INT2) | TO(INT4) | TO(INT8))
#define TO_FLOAT (TO(FLOAT4) | TO(FLOAT8))
#define TO_TEXT (TO(TEXT) | TO(VARCHAR) | TO(BPCHAR))
#define TO_ANY (~0U)

/* The first row that fits counts.  width is the one that the field must have, or 0. */
static const struct
{
    unsigned from;
    unsigned to;
    arrow_run run;
    haul_form form;
    uint32_t width;
} routes[] = {
    {FROM(BOOL), TO(BOOL), run_boolean, HAUL_FORM_WORD},
    {FROM_INTEGER, TO_INTEGER, run_integer, HAUL_FORM_WORD},
    {FROM_INTEGER, TO_FLOAT, run_integer_as_float, HAUL_FORM_WORD},
    {FROM_INTEGER | FROM(DECIMAL), TO(NUMERIC), run_numeric, HAUL_FORM_BINARY},
    {FROM(DECIMAL), TO_INTEGER, run_decimal_as_integer, HAUL_FORM_WORD},
    {FROM(FLOAT), TO_FLOAT, run_real, HAUL_FORM_WORD},
    {FROM(FLOAT), TO_INTEGER, run_float_as_integer, HAUL_FORM_WORD},
    {FROM(FLOAT), TO(NUMERIC), run_float_as_numeric, HAUL_FORM_TEXT},
    {FROM(DATE), TO(DATE) | TO(TIMESTAMP) | TO(TIMESTAMPTZ), run_date, HAUL_FORM_WORD},
    {FROM(TIME), TO(TIME), run_time_of_day, HAUL_FORM_WORD},
    {FROM(TIMESTAMP) | FROM(TIMESTAMPTZ), TO(TIMESTAMP) | TO(TIMESTAMPTZ), run_timestamp,
     HAUL_FORM_WORD},
    {FROM(DURATION) | FROM(INTERVAL), TO(INTERVAL), run_interval, HAUL_FORM_BINARY},
    {FROM(FIXED_BINARY), TO(INTERVAL), run_interval, HAUL_FORM_BINARY, 12},
    {FROM(UUID) | FROM(FIXED_BINARY), TO(UUID), run_bytes, HAUL_FORM_BINARY, 16},
    {FROM_BINARY | FROM(UUID), TO(BYTEA), run_bytes, HAUL_FORM_BINARY},
    {FROM_BINARY, TO_TEXT, run_bytes, HAUL_FORM_TEXT},
    {FROM(STRING) | FROM(JSON), TO_ANY, run_bytes, HAUL_FORM_TEXT},
    {FROM(NULL), TO_ANY, run_rendered, HAUL_FORM_TEXT},
    {FROM_ANY, TO_TEXT | TO(JSON) | TO(JSONB) | TO(OTHER), run_rendered, HAUL_FORM_TEXT},
};

static bool
find_scalar_route(arrow_route *route, const wire_type *type)
{
    for (size_t i = 0; i < wire_lengthof(routes); i++)
        if ((routes[i].from >> type->kind & 1) && (routes[i].to >> route->type & 1) &&
            (routes[i].width == 0 || routes[i].width == type->width))
        {
            route->run = routes[i].run;
            route->form = routes[i].form;
            if (route->skips &&
                (route->form != HAUL_FORM_TEXT || route->run == run_float_as_numeric))
            {
                route->run_exactly = route->run;
                route->run = arrow_run_spelled;
                route->form = HAUL_FORM_TEXT;
            }
            return true;
        }
    return false;
}

/* A list is a dimension, except that within the first one it is a value to an array of JSON. */
static bool
find_array_route(arrow_route *route, const wire_field *field)
{
    bool of_json = route->type == HAUL_TYPE_JSON || route->type == HAUL_TYPE_JSONB;

    do
        route->dimensions++;
    while (field[route->dimensions].type.kind == WIRE_LIST && !of_json);
    if (!find_scalar_route(route, &field[route->dimensions].type))
        return false;
    route->run_elements = route->run;
    route->element_form = route->form;
    route->run = arrow_run_array;
    route->form = route->form == HAUL_FORM_TEXT ? HAUL_FORM_TEXT : HAUL_FORM_BINARY;
    return true;
}

static bool
is_small_number(const wire_type *type)
{
    if (type->kind == WIRE_DECIMAL)
        return type->precision <= 18 && type->width <= 16 && type->scale >= 0 && type->scale <= 18;
    return type->scale == 0 && (type->kind == WIRE_INT || type->width < 8);
}

bool
arrow_route_find(arrow_route *route, const wire_field *field, const haul_column *column, bool skips)
{
    bool is_array = column->type == HAUL_TYPE_ARRAY && field->type.kind == WIRE_LIST;
    int precision;

    *route = (arrow_route){
        .type = is_array ? column->element_type : column->type, .scale = INT_MAX, .skips = skips};
    if (route->type == HAUL_TYPE_NUMERIC)
        (void) arrow_numeric_bounds(column->typmod, &precision, &route->scale);
    if (is_array)
        return find_array_route(route, field);
    if (!find_scalar_route(route, &field->type))
        return false;
    if (route->run == run_numeric && is_small_number(&field->type) &&
        field->type.scale <= route->scale)
    {
        route->run = run_small_numeric;
        route->form = HAUL_FORM_WORD;
    }
    return true;
}
