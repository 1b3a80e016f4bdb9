/*
 * value.c: the table of types, and the way from a column to its converter.
 */
#include "core/value/convert.h"

#define DENSE_CELLS 256

static const haul_type_info other_info = {0};

static const haul_type_info *const types[HAUL_TYPE_ARRAY + 1] = {
    [HAUL_TYPE_BOOL] = &haul_bool_info,
    [HAUL_TYPE_INT2] = &haul_int2_info,
    [HAUL_TYPE_INT4] = &haul_int4_info,
    [HAUL_TYPE_INT8] = &haul_int8_info,
    [HAUL_TYPE_FLOAT4] = &haul_float4_info,
    [HAUL_TYPE_FLOAT8] = &haul_float8_info,
    [HAUL_TYPE_NUMERIC] = &haul_numeric_info,
    [HAUL_TYPE_DATE] = &haul_date_info,
    [HAUL_TYPE_TIME] = &haul_time_info,
    [HAUL_TYPE_TIMESTAMP] = &haul_timestamp_info,
    [HAUL_TYPE_TIMESTAMPTZ] = &haul_timestamp_info,
    [HAUL_TYPE_INTERVAL] = &haul_interval_info,
    [HAUL_TYPE_UUID] = &haul_uuid_info,
    [HAUL_TYPE_TEXT] = &haul_text_info,
    [HAUL_TYPE_VARCHAR] = &haul_text_info,
    [HAUL_TYPE_BPCHAR] = &haul_text_info,
    [HAUL_TYPE_BYTEA] = &haul_bytea_info,
    [HAUL_TYPE_JSON] = &haul_json_info,
    [HAUL_TYPE_JSONB] = &haul_jsonb_info,
    [HAUL_TYPE_INET] = &haul_inet_info,
    [HAUL_TYPE_ENUM] = &haul_enum_info,
    [HAUL_TYPE_ARRAY] = &haul_array_info,
};

const haul_type_info *
haul_type_info_of(haul_type type)
{
    return (size_t) type < haul_lengthof(types) && types[type] != NULL ? types[type] : &other_info;
}

size_t
haul_value_left(const haul_cell *cells, size_t count, haul_cell_state from)
{
    size_t stored = 0;

    for (size_t i = 0; i < count; i++)
        stored += cells[i].state == HAUL_CELL_STORED;
    return from == HAUL_CELL_STORED ? stored : count - stored;
}

size_t
haul_convert_carefully(const haul_codec *codec, haul_cell *cells, size_t count, haul_arena *arena,
                       haul_cell_state from, haul_careful careful)
{
    size_t converted = 0;

    for (haul_cell *cell = cells; cell < cells + count; cell++)
    {
        if (cell->state != from || !careful(codec, cell, arena))
            continue;
        cell->state = from == HAUL_CELL_VALUE ? HAUL_CELL_STORED : HAUL_CELL_VALUE;
        converted++;
    }
    return converted;
}

size_t
haul_convert_densely(const haul_codec *codec, haul_cell *cells, size_t count, haul_arena *arena,
                     haul_cell_state from, haul_converter converter)
{
    haul_cell dense[DENSE_CELLS];
    haul_cell *origins[DENSE_CELLS];
    size_t absent = 0;
    size_t left = 0;

    for (haul_cell *cell = cells, *end = cells + count; cell < end;)
    {
        size_t taken = 0;

        for (; cell < end && taken < DENSE_CELLS; cell++)
        {
            dense[taken] = *cell;
            origins[taken] = cell;
            taken += cell->state == from;
            absent += (cell->state == HAUL_CELL_NULL) | (cell->state == HAUL_CELL_DEFAULT);
        }
        left += converter(codec, dense, taken, arena);
        for (size_t i = 0; i < taken; i++)
            *origins[i] = dense[i];
    }
    return from == HAUL_CELL_VALUE ? absent + left : left;
}

size_t
haul_value_parse(const haul_codec *codec, haul_form form, haul_cell *cells, size_t count,
                 haul_arena *arena)
{
    haul_converter parse = haul_type_info_of(codec->type)->parse[form];

    if (parse == NULL)
        return haul_value_left(cells, count, HAUL_CELL_VALUE);
    return parse(codec, cells, count, arena);
}

size_t
haul_value_print(const haul_codec *codec, haul_form form, haul_cell *cells, size_t count,
                 haul_arena *arena)
{
    haul_converter print = haul_type_info_of(codec->type)->print[form];

    if (print == NULL)
        return haul_value_left(cells, count, HAUL_CELL_STORED);
    return print(codec, cells, count, arena);
}
